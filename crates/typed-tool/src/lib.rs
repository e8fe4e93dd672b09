#![doc = include_str!("../README.md")]

mod non_blank;
mod read;
mod schema;
mod tool;

pub use non_blank::NonBlank;
pub use read::read_arguments;
pub use schema::parameters;
pub use tool::{CallError, TypedTool, tool, tool_with_context};
