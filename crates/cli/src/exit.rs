//! How a command ends.

use std::fmt::{self, Display};
use std::process::ExitCode;

use subagent::LookupError;
use subagent::discord::BotError;
use subagent_core::{Error, PlanError};
use subagent_protocol::ArgumentError;
use subagent_store::StoreError;
use subagent_wiring::ConfigError;

use crate::terminal;

pub(crate) type Outcome = Result<Exit, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    /// A run or a check did not succeed.
    Failed = 1,
    /// Bad usage, config or input.
    Usage = 2,
    Interrupted = 130,
}

impl Exit {
    pub(crate) fn success_if(succeeded: bool) -> Self {
        if succeeded { Self::Success } else { Self::Failed }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Why a command stopped short.
#[derive(Debug)]
pub(crate) struct Failure {
    exit: Exit,
    message: String,
}

impl Failure {
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { exit: Exit::Usage, message: message.to_string() }
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self { exit: Exit::Failed, message: message.to_string() }
    }

    /// The reader of stdout has seen enough, which is no fault.
    pub(crate) fn closed_pipe() -> Self {
        Self { exit: Exit::Success, message: "stdout was closed".to_owned() }
    }

    pub(crate) fn is_closed_pipe(&self) -> bool {
        self.exit == Exit::Success
    }

    /// Says where it happened.
    pub(crate) fn at(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// For an id that was looked up. `hint` says where to find the right one.
    pub(crate) fn of_lookup(error: subagent::Error, hint: &str) -> Self {
        match error {
            subagent::Error::Lookup(LookupError::Blank { .. } | LookupError::Unknown { .. }) => {
                Self::usage(format_args!("{error}; {hint}"))
            }
            _ => error.into(),
        }
    }

    pub(crate) fn report(self) -> Exit {
        if !self.is_closed_pipe() {
            terminal::note(format_args!("error: {self}"));
        }
        self.exit
    }
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<subagent::Error> for Failure {
    fn from(error: subagent::Error) -> Self {
        match error {
            subagent::Error::Config(error) => error.into(),
            subagent::Error::Runtime(error) => error.into(),
            subagent::Error::Batch(error) => error.into(),
            subagent::Error::Schedule(error) => error.into(),
            subagent::Error::Service(error) if error.is::<BotError>() => Self::usage(error),
            subagent::Error::Listen { .. } => {
                Self::usage(format_args!("{error}; choose another with --port"))
            }
            subagent::Error::Lookup(_) | subagent::Error::EmptyToken(_) => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => error.into(),
            Error::Invalid(PlanError::Argument(error)) => error.into(),
            Error::Invalid(_)
            | Error::UnknownRun(_)
            | Error::UnknownSession(_)
            | Error::DuplicateTool(_) => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::NotAStore { .. } | StoreError::NewerFormat { .. } => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}

impl From<PlanError> for Failure {
    fn from(error: PlanError) -> Self {
        Error::from(error).into()
    }
}

impl From<ArgumentError> for Failure {
    fn from(error: ArgumentError) -> Self {
        // On the command line a run's id is no named field.
        if error.field == "id" && error.problem.starts_with("is ") {
            return Self::usage(format_args!("that {}", error.problem));
        }
        Self::usage(error)
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        match error {
            ConfigError::Store(error) => error.into(),
            _ => Self::usage(error),
        }
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::failed(error)
    }
}
