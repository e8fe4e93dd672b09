//! `read`, `glob`, `grep`, `write` and `edit`, confined to the caller's workspace.

mod change;
mod glob;
mod grep;
mod page;
mod read;
mod suggest;
mod walk;

use std::io::{self, Read};
use std::sync::Arc;

use serde_json::{Map, Value, json};
use subagent_protocol::{
    Arguments, BoxFuture, Cancellation, Effect, Tool, ToolContext, ToolError, ToolSpec,
};
use subagent_workspace::{AccessError, Guard, PROTECTED, Problem, Workspace};

/// The tools of the `fs` set. Their calls need a Tokio runtime.
pub fn tools(guard: Guard) -> Vec<Arc<dyn Tool>> {
    let tools: [(ToolSpec, Action); 5] = [
        (read::spec(), read::run),
        (glob::spec(), glob::run),
        (grep::spec(), grep::run),
        (change::write_spec(), change::write),
        (change::edit_spec(), change::edit),
    ];
    let tool = |(spec, action)| Arc::new(FileTool { spec, action, guard: guard.clone() }) as _;
    tools.into_iter().map(tool).collect()
}

type Action = fn(&Call, Arguments<'_>) -> Result<String, ToolError>;

struct FileTool {
    spec: ToolSpec,
    action: Action,
    guard: Guard,
}

impl Tool for FileTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<String, ToolError>> {
        let (action, guard) = (self.action, self.guard.clone());
        let work = move || {
            let call = Call {
                workspace: guard.open(&context.workspace).map_err(|error| {
                    ToolError::new(format_args!("cannot open the workspace {error}"))
                })?,
                output_limit: context.output_limit,
                cancellation: context.cancellation,
            };
            call.check_cancelled()?;
            action(&call, Arguments::new(&arguments)?)
        };
        Box::pin(async { tokio::task::spawn_blocking(work).await.map_err(ToolError::new)? })
    }

    fn needs_approval(&self, context: &ToolContext, arguments: &Value) -> bool {
        let Some(path) = arguments["path"].as_str().filter(|_| self.spec.effect != Effect::Read)
        else {
            return false;
        };
        // No one should be asked about a call that is refused anyway, as one into `.git` is.
        let is_protected = self.guard.open(&context.workspace).and_then(|workspace| {
            Ok(workspace.reaches(path, PROTECTED)? && !workspace.reaches(path, &[".git"])?)
        });
        is_protected.unwrap_or_else(|error| {
            !matches!(error.problem, Problem::Outside | Problem::Home | Problem::Hidden)
        })
    }
}

/// What one call works with, on its blocking thread.
struct Call {
    workspace: Workspace,
    output_limit: usize,
    cancellation: Cancellation,
}

impl Call {
    fn check_cancelled(&self) -> Result<(), ToolError> {
        if self.cancellation.is_cancelled() { Err(ToolError::new("cancelled")) } else { Ok(()) }
    }

    /// Opens a file whose reads fail once the call is given up.
    fn open(&self, path: impl AsRef<std::path::Path>) -> Result<impl Read, AccessError> {
        Ok(Cancellable { file: self.workspace.open(path)?, call: self })
    }

    /// The error for the model, with the nearest real path if this one leads nowhere.
    fn explain(&self, error: AccessError) -> ToolError {
        let is_lost = matches!(error.problem, Problem::NotFound | Problem::Outside);
        match is_lost.then(|| suggest::nearest(self, &error.path)).flatten() {
            Some(nearest) => ToolError::new(format_args!("{error}. Did you mean {nearest}?")),
            None => ToolError::new(error),
        }
    }
}

struct Cancellable<'a> {
    file: std::fs::File,
    call: &'a Call,
}

impl Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.call.check_cancelled().map_err(io::Error::other)?;
        self.file.read(buffer)
    }
}

/// A tool with required string arguments, and optional ones of the given JSON types.
fn spec(name: &str, description: &str, required: &[&str], optional: &[(&str, &str)]) -> ToolSpec {
    let all = required.iter().map(|name| (*name, "string")).chain(optional.iter().copied());
    let properties: Map<_, _> =
        all.map(|(name, kind)| (name.into(), json!({"type": kind}))).collect();
    ToolSpec::new(name, description)
        .parameters(json!({"type": "object", "properties": properties, "required": required}))
        .set("fs")
        .effect(Effect::Read)
}

/// A position that counts from 1, where 0 is a placeholder.
fn position(arguments: Arguments<'_>, field: &str) -> Result<u64, ToolError> {
    Ok(arguments.number(field)?.unwrap_or(1).max(1))
}
