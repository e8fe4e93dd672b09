use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    ArgumentError, Attachment, BoxFuture, Cancellation, Decoder, NoDecoder, Preview, RunId, Scopes,
    SessionKey, Subject, ToolNotes,
};

/// Something that a model can call.
pub trait Tool: Send + Sync {
    /// What the model and the policy know about the tool.
    fn spec(&self) -> &ToolSpec;

    /// Runs one call. On a kill or a timeout the future is dropped and the context's cancellation fires.
    fn call(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<String, ToolError>>;

    /// Runs one call whose output may hold images or PDFs. The runtime calls this, and by default it is [`call`](Self::call).
    fn call_with_attachments(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<ToolOutput, ToolError>> {
        let calling = self.call(context, arguments);
        Box::pin(async move { calling.await.map(ToolOutput::new) })
    }

    /// Whether this call needs a person's approval even if the grant does not ask for one.
    fn needs_approval(&self, _context: &ToolContext, _arguments: &Value) -> bool {
        false
    }

    /// What a person who approves this call is shown in place of its arguments. It may block, and changes nothing.
    fn preview(&self, _context: &ToolContext, _arguments: &Value) -> Option<Preview> {
        None
    }

    /// Whether this call, which has just returned, only waited for something that is still under way.
    ///
    /// Repeating such a call with the same result does not count as a loop.
    fn is_waiting(&self, _context: &ToolContext, _arguments: &Value) -> bool {
        false
    }

    /// What this call would touch, for scoped entries such as `write(src/**)`. It is asked only under a grant that has
    /// some or before an approval, and must read the arguments as the call does.
    ///
    /// A tool that names nothing is never allowed by a scope, and is refused by any deny that has one for it.
    fn subjects(
        &self,
        _context: &ToolContext,
        _arguments: &Value,
    ) -> Result<Vec<Subject>, ToolError> {
        Ok(Vec::new())
    }

    /// Whether [`end_run`](Self::end_run) has anything to free for `run`. Override the two together.
    ///
    /// A run that parks while this is true goes on with the same worker, if that still lives.
    fn holds(&self, _run: &RunId) -> bool {
        false
    }

    /// Frees what the tool holds for a run that called it. The run ends after this returns.
    fn end_run<'a>(&'a self, _run: &'a RunId) -> BoxFuture<'a, ()> {
        Box::pin(std::future::ready(()))
    }
}

/// The text that a call returns, and the files that go with it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolOutput {
    /// What the model reads.
    pub text: String,
    /// The images and PDFs. [`ToolContext::decoder`] makes them of files.
    pub attachments: Vec<Attachment>,
}

impl ToolOutput {
    /// An output that is only text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), attachments: Vec::new() }
    }

    /// Adds a file.
    #[must_use]
    pub fn attach(mut self, attachment: Attachment) -> Self {
        self.attachments.push(attachment);
        self
    }

    /// The text, with a note for each file, for a caller that takes only text.
    pub fn into_text(mut self) -> String {
        for attachment in self.attachments {
            self.text += &format!("\n[{attachment} is left out: only text can be shown here]");
        }
        self.text
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

/// Describes a tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name that policies and models use.
    pub name: String,
    /// Tells the model when and how to use it.
    pub description: String,
    /// The JSON Schema of the arguments.
    pub parameters: Value,
    /// The sets that it belongs to, without `@`.
    pub sets: Vec<String>,
    /// Whether it is safe to repeat, and to run beside other calls.
    pub effect: Effect,
    /// How long one call may take. `None` means the runtime's default.
    pub timeout: Option<Duration>,
    /// What a [small model](crate::ModelInfo::is_small) is offered in its place, if that differs.
    pub short_form: Option<Box<Self>>,
    /// Which sessions it is for.
    pub audience: Audience,
    /// Another tool, if denying or gating that one does the same to this one.
    pub covered_by: Option<String>,
    /// Each alias of an argument, with the advertised name.
    pub(crate) aliases: Vec<(String, String)>,
}

impl ToolSpec {
    /// A tool with no arguments and no sets, which is taken to have side effects.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            parameters: json!({"type": "object", "properties": {}}),
            sets: Vec::new(),
            effect: Effect::Once,
            timeout: None,
            short_form: None,
            audience: Audience::Any,
            covered_by: None,
            aliases: Vec::new(),
        }
    }

    /// Sets the JSON Schema of the arguments.
    #[must_use]
    pub fn parameters(mut self, schema: Value) -> Self {
        self.parameters = schema;
        self
    }

    /// Adds the tool to a set.
    #[must_use]
    pub fn set(mut self, name: impl Into<String>) -> Self {
        self.sets.push(name.into());
        self
    }

    /// Declares what a call does to the world.
    #[must_use]
    pub fn effect(mut self, effect: Effect) -> Self {
        self.effect = effect;
        self
    }

    /// Sets how long one call may take.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Says which sessions the tool is for.
    #[must_use]
    pub fn audience(mut self, audience: Audience) -> Self {
        self.audience = audience;
        self
    }

    /// Makes denying or gating `tool` do the same to this one, which could otherwise stand in for it.
    #[must_use]
    pub fn covered_by(mut self, tool: impl Into<String>) -> Self {
        self.covered_by = Some(tool.into());
        self
    }

    /// Offers small models this description and only these arguments. Call it after [`parameters`](Self::parameters).
    #[must_use]
    pub fn short_form(mut self, description: &str, required: &[&str], optional: &[&str]) -> Self {
        let names = required.iter().chain(optional);
        let all = &self.parameters["properties"];
        let properties: Value = names.map(|name| (*name, all[*name].clone())).collect();
        let schema = json!({"type": "object", "properties": properties, "required": required});
        self.short_form = Some(Box::new(Self::new(&self.name, description).parameters(schema)));
        self
    }
}

/// Which sessions a tool is for. The policy's lists apply all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Audience {
    /// Conversations and children.
    Any,
    /// Only conversations. No child gets it.
    Conversations,
    /// Only children. A background child has it unasked, and any other only if its task or profile names it.
    Children,
}

/// What a call does to the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// Nothing. Calls run together, and again after a crash.
    Read,
    /// Something that is safe to repeat with the same idempotency key. Calls run in order.
    Idempotent,
    /// Something that must not happen twice. After a crash the model is told that the outcome is unknown.
    Once,
}

/// What a call knows about its caller.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolContext {
    /// The calling run.
    pub run_id: RunId,
    /// The calling session.
    pub session_key: SessionKey,
    /// The same when this call is repeated, and for no other call.
    pub idempotency_key: String,
    /// The folder that the caller is confined to.
    pub workspace: Arc<Path>,
    /// The folder where relative paths and commands start, relative to the workspace. It is empty for the workspace
    /// itself, and it confines nothing.
    pub cwd: PathBuf,
    /// The real paths of other folders that the caller may read, and never change: those of its skills.
    pub readable_folders: Vec<PathBuf>,
    /// Whether commands must run in a sandbox.
    pub sandboxed: bool,
    /// Whether commands must leave the workspace as it is.
    pub read_only: bool,
    /// The most bytes that the model will be shown. A tool with more returns a page and says how to get the next.
    pub output_limit: usize,
    /// The value that the host attached to the root run, or null.
    pub host_value: Arc<Value>,
    /// Fires when the call is given up.
    pub cancellation: Cancellation,
    /// Checks and scales images, and reads PDFs.
    pub decoder: Arc<dyn Decoder>,
    /// Whether the call is the run's [check](crate::Task::check). A command that fails must then be an error.
    pub is_check: bool,
    /// Whether the caller's model is [small](crate::ModelInfo::is_small), and so does best with bare output.
    pub small_model: bool,
    /// What tools have noted about the calling session.
    pub notes: ToolNotes,
    /// The scoped rules of the caller's grant, if it has any.
    pub scopes: Option<Arc<dyn Scopes>>,
    /// Whether the caller can only ever read, so that nothing need be noted for a later change.
    pub only_reads: bool,
}

impl ToolContext {
    /// The most bytes of one tool result that any model is shown.
    pub const MAX_OUTPUT: usize = 50 * 1024;

    /// A sandboxed context for calling a tool outside a runtime.
    pub fn new(workspace: impl AsRef<Path>) -> Self {
        Self {
            run_id: RunId::default(),
            session_key: SessionKey::default(),
            idempotency_key: String::new(),
            workspace: workspace.as_ref().into(),
            cwd: PathBuf::new(),
            readable_folders: Vec::new(),
            sandboxed: true,
            read_only: false,
            output_limit: Self::MAX_OUTPUT,
            host_value: Arc::default(),
            cancellation: Cancellation::default(),
            decoder: Arc::new(NoDecoder),
            is_check: false,
            small_model: false,
            notes: ToolNotes::default(),
            scopes: None,
            only_reads: false,
        }
    }
}

/// A failed call. The model reads the message, so it should say how to mend the call.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(String);

impl ToolError {
    /// An error with this message.
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

impl From<ArgumentError> for ToolError {
    fn from(error: ArgumentError) -> Self {
        Self::new(error)
    }
}

/// Makes a tool of an async closure.
pub fn tool_fn<F, Call>(spec: ToolSpec, call: F) -> impl Tool
where
    F: Fn(ToolContext, Value) -> Call + Send + Sync,
    Call: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    ClosureTool { spec, call }
}

struct ClosureTool<F> {
    spec: ToolSpec,
    call: F,
}

impl<F, Call> Tool for ClosureTool<F>
where
    F: Fn(ToolContext, Value) -> Call + Send + Sync,
    Call: Future<Output = Result<String, ToolError>> + Send + 'static,
{
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<String, ToolError>> {
        Box::pin((self.call)(context, arguments))
    }
}
