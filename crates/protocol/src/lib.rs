#![doc = include_str!("../README.md")]

mod aliases;
mod arguments;
mod attached_file;
mod attachment;
mod budget;
mod cancellation;
mod channel;
mod excerpt;
mod ids;
mod json;
mod message;
mod model;
mod notes;
mod outcome;
mod preview;
mod settings;
mod subject;
mod task;
mod task_json;
mod time;
mod tool;
mod worktree;

pub use arguments::{ArgumentError, Arguments};
pub use attached_file::AttachedFile;
pub use attachment::{Attachment, DecodeError, Decoder, NoDecoder};
pub use budget::{Account, Budget, Spent};
pub use cancellation::Cancellation;
pub use channel::{Channel, ChannelError, Outgoing, Recipient, Route, ThreadSettings};
pub use excerpt::excerpt;
pub use ids::{RunId, SessionKey};
pub use json::{JsonError, parse_json};
pub use message::{Assistant, Message, Part, ToolCall, ToolResult};
pub use model::{
    Inputs, Model, ModelError, ModelErrorKind, ModelInfo, ModelReply, ModelRequest, Prices,
    Sampling, Stop, WrittenRequest,
};
pub use notes::ToolNotes;
pub use outcome::{Reason, RunResult, Status, Step, StepStatus, Usage};
pub use preview::{Preview, PreviewKind};
pub use settings::{Include, Thinking, Tier, UnknownName};
pub use subject::{Invocation, Place, Scopes, Subject};
pub use task::Task;
pub use time::milliseconds;
pub use tool::{Audience, Effect, Tool, ToolContext, ToolError, ToolOutput, ToolSpec, tool_fn};
pub use worktree::{Checkout, Merged, Worktree, WorktreeError, WorktreeMount, Worktrees};

/// The future that the object-safe traits of this crate return.
pub type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;
