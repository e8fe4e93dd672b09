//! The parts that live beside a runtime for as long as it serves.

use std::error::Error;

use subagent_protocol::{BoxFuture, Cancellation};

use crate::{Runtime, RuntimeBuilder};

/// Why a [`Service`] cannot go on. Its caller can downcast it to the service's own error type.
pub type ServiceError = Box<dyn Error + Send + Sync>;

/// A long-lived part that takes requests from outside and hands them to a runtime, such as an HTTP server or a chat bot.
pub trait Service: Send + Sync {
    /// Adds what the service needs before the runtime starts, such as the channel that carries its replies.
    fn attach(&self, builder: RuntimeBuilder) -> RuntimeBuilder {
        builder
    }

    /// Serves until `stop` fires or its input ends, and returns when it has finished with its clients.
    fn run(&self, runtime: Runtime, stop: Cancellation) -> BoxFuture<'_, Result<(), ServiceError>>;
}
