//! Tools made of async functions.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use subagent_protocol::{ArgumentError, BoxFuture, Effect, Tool, ToolContext, ToolError, ToolSpec};

use crate::{parameters, read_arguments};

/// Why a call failed. `?` makes one of any error, and `.into()` of a string. The model reads it, with its causes.
pub type CallError = Box<dyn Error + Send + Sync>;

type Call = BoxFuture<'static, Result<String, CallError>>;
type Start = dyn Fn(ToolContext, &Value) -> Result<Call, ArgumentError> + Send + Sync;

/// A tool that [`tool`] or [`tool_with_context`] made.
#[must_use]
pub struct TypedTool {
    spec: ToolSpec,
    start: Box<Start>,
}

/// Makes a tool of an async function or closure. Its argument type gives the tool's schema.
///
/// Each call runs on a clone of the closure, so put state that calls share in an `Arc`:
///
/// ```
/// use std::sync::Arc;
/// use std::sync::atomic::{AtomicU64, Ordering};
///
/// let tickets = Arc::new(AtomicU64::new(1));
/// let ticket = subagent_typed_tool::tool("ticket", "Draws a ticket.", async move |(): ()| {
///     Ok(tickets.fetch_add(1, Ordering::Relaxed).to_string())
/// });
/// ```
pub fn tool<T, F>(name: impl Into<String>, description: impl Into<String>, function: F) -> TypedTool
where
    T: DeserializeOwned + JsonSchema + 'static,
    F: AsyncFn(T) -> Result<String, CallError> + SendCall<(T,)> + Clone + Send + Sync + 'static,
{
    TypedTool {
        spec: ToolSpec::new(name, description).parameters(parameters::<T>()),
        start: Box::new(move |_, arguments| {
            Ok(function.clone().start((read_arguments(arguments)?,)))
        }),
    }
}

/// Like [`tool`], for a function that also needs to know about its caller, such as its workspace.
pub fn tool_with_context<T, F>(
    name: impl Into<String>,
    description: impl Into<String>,
    function: F,
) -> TypedTool
where
    T: DeserializeOwned + JsonSchema + 'static,
    F: AsyncFn(ToolContext, T) -> Result<String, CallError>,
    F: SendCall<(ToolContext, T)> + Clone + Send + Sync + 'static,
{
    TypedTool {
        spec: ToolSpec::new(name, description).parameters(parameters::<T>()),
        start: Box::new(move |context, arguments| {
            Ok(function.clone().start((context, read_arguments(arguments)?)))
        }),
    }
}

/// A function whose future can move between threads, which an `AsyncFn` bound cannot yet say.
///
/// A plain `FnOnce` bound would say it too, but would let a closure change its own clone and lose the change.
pub trait SendCall<Inputs> {
    /// Calls the function.
    fn start(self, inputs: Inputs) -> Call;
}

impl<F, A, Running> SendCall<(A,)> for F
where
    F: FnOnce(A) -> Running,
    Running: Future<Output = Result<String, CallError>> + Send + 'static,
{
    fn start(self, (only,): (A,)) -> Call {
        Box::pin(self(only))
    }
}

impl<F, A, B, Running> SendCall<(A, B)> for F
where
    F: FnOnce(A, B) -> Running,
    Running: Future<Output = Result<String, CallError>> + Send + 'static,
{
    fn start(self, (first, second): (A, B)) -> Call {
        Box::pin(self(first, second))
    }
}

impl TypedTool {
    /// Declares what a call does to the world. The default is [`Effect::Once`], which is safe for any tool.
    pub fn effect(mut self, effect: Effect) -> Self {
        self.spec = self.spec.effect(effect);
        self
    }

    /// Adds the tool to a set, which a policy names as `@name`.
    pub fn set(mut self, name: impl Into<String>) -> Self {
        self.spec = self.spec.set(name);
        self
    }

    /// Accepts the argument `name` under these names too. They are not advertised.
    pub fn alias(mut self, name: &str, aliases: &[&str]) -> Self {
        self.spec = self.spec.alias(name, aliases);
        self
    }

    /// Sets how long one call may take, in place of the runtime's default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec = self.spec.timeout(timeout);
        self
    }
}

impl fmt::Debug for TypedTool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TypedTool").field("spec", &self.spec).finish_non_exhaustive()
    }
}

impl Tool for TypedTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<String, ToolError>> {
        Box::pin(async move {
            let call = (self.start)(context, &self.spec.normalise(arguments)?)?;
            call.await.map_err(|error| with_causes(&*error))
        })
    }
}

/// An error's message, followed by each cause that it does not already quote.
fn with_causes(error: &dyn Error) -> ToolError {
    let mut message = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        let words = cause.to_string();
        if !message.contains(&words) {
            message = format!("{message}: {words}");
        }
        next = cause.source();
    }
    ToolError::new(message)
}
