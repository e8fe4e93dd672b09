//! What can go wrong.

use std::io;
use std::path::PathBuf;

use subagent_batch::BatchError;
use subagent_core::{PlanError, ServiceError};
use subagent_protocol::{Reason, RunResult};
use subagent_store::StoreError;
use subagent_wiring::ConfigError;

use crate::LookupError;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The config cannot be read or used.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The runtime refused the request, or its store failed.
    #[error(transparent)]
    Runtime(#[from] subagent_core::Error),
    /// The run ended without success. Its result has the reason, the steps, the cost and any partial answer.
    #[error("{}", describe_failure(.0))]
    Run(Box<RunResult>),
    /// The run succeeded, but the type that was asked for refuses its answer.
    #[error("the answer of run {} fits the schema but not the type: {source}", result.run_id)]
    #[non_exhaustive]
    Answer {
        /// The run's result, with the answer as JSON.
        result: Box<RunResult>,
        /// What the type objects to.
        source: serde_json::Error,
    },
    /// A batch cannot be saved, found or finished.
    #[error(transparent)]
    Batch(#[from] BatchError),
    /// An id, or the start of one, does not stand for exactly one thing.
    #[error(transparent)]
    Lookup(#[from] LookupError),
    /// A file or folder cannot be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// The gateway cannot listen on its port.
    #[error("cannot listen on port {port}: {source}")]
    #[non_exhaustive]
    Listen {
        /// The port on loopback.
        port: u16,
        /// What the system said.
        source: io::Error,
    },
    /// The file that should hold the gateway's token is empty.
    #[error("{}: is empty; remove it, and a new token is made", .0.display())]
    EmptyToken(PathBuf),
    /// A [`Service`](crate::Service) cannot start or go on.
    #[error(transparent)]
    Service(ServiceError),
    /// A job cannot be added, found, changed or fired.
    #[cfg(feature = "schedule")]
    #[error(transparent)]
    Schedule(#[from] subagent_schedule::ScheduleError),
}

impl Error {
    /// The result of the run, if the error is about one that has ended.
    pub fn result(&self) -> Option<&RunResult> {
        match self {
            Self::Run(result) | Self::Answer { result, .. } => Some(result),
            _ => None,
        }
    }
}

fn describe_failure(result: &RunResult) -> String {
    let mut text = format!("run {} ended as {}", result.run_id, result.status);
    if let Some(reason) = result.reason {
        text += &format!(" ({reason})");
    }
    if let Some(error) = &result.error {
        text += &format!(": {error}");
    }
    if result.reason != Some(Reason::Invalid) {
        text += "; `retry` goes on from there";
    }
    text
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        Self::Runtime(error.into())
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Runtime(error.into())
    }
}
