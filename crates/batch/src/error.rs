//! Why a batch cannot be saved, found or finished.

use std::io;
use std::path::PathBuf;

use subagent_core::{Error, PlanError};
use subagent_protocol::{ArgumentError, JsonError};
use subagent_store::StoreError;

const EXAMPLE: &str = r#"{"goal": "…"}"#;
const WHERE_IDS_ARE: &str = "`run --tasks` prints it, and so does `runs show`";

/// Why a batch cannot be saved, found or finished. A task that fails is no error, but a result with a status.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BatchError {
    /// The file of tasks cannot be opened.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Open {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A task could not start, so nothing was saved.
    #[error("{}: {source}", place(file.as_deref(), *line))]
    #[non_exhaustive]
    BadTask {
        /// The name of its file, if it came from one.
        file: Option<String>,
        /// Its line in the file, or its place in the iterator, from 1.
        line: u64,
        /// What is wrong with it.
        source: Box<TaskError>,
    },
    /// The file with this name has only blank lines.
    #[error("{0} has no tasks; write one on each line, such as {EXAMPLE}")]
    EmptyFile(String),
    /// The defaults have this field, which belongs to a single task.
    #[error("a batch's defaults cannot have a `{0}`; give it to each task")]
    NoDefault(&'static str),
    /// The checked tasks could not be set aside.
    #[error("cannot write a temporary file: {0}")]
    TemporaryFile(#[source] io::Error),
    /// The id to look for is blank.
    #[error("the batch id is blank; {WHERE_IDS_ARE}")]
    BlankId,
    /// No batch's id starts with this.
    #[error("no batch has the id {0:?}; {WHERE_IDS_ARE}")]
    UnknownId(String),
    /// Several ids start with this.
    #[error("more than one batch id starts with {0:?}; give more of it")]
    AmbiguousId(String),
    /// The runtime has another default agent or workspace than the one that saved the batch.
    #[error("this batch belongs to the agent {agent} in {}; run it there", workspace.display())]
    #[non_exhaustive]
    Elsewhere {
        /// The batch's agent.
        agent: String,
        /// The batch's workspace.
        workspace: PathBuf,
    },
    /// Saving was cut short, or the batch was removed while it ran.
    #[error("the store lacks the rest of this batch; start it again from its file")]
    Incomplete,
    /// The provider failed many tasks in a row, the last with this message. The batch can be resumed.
    #[error("the provider failed several tasks in a row: {0}")]
    ProviderDown(String),
    /// The runtime could not start or follow one task.
    #[error("line {line}: {source}")]
    #[non_exhaustive]
    Run {
        /// The task's line, from 1.
        line: u64,
        /// What the runtime said.
        source: Error,
    },
    /// The runtime or its store failed.
    #[error(transparent)]
    Runtime(#[from] Error),
}

impl BatchError {
    /// Whether the fault is in the tasks or the id that the caller gave.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::BadTask { source, .. } => {
                !matches!(**source, TaskError::Plan(PlanError::Store(_)))
            }
            Self::Open { .. }
            | Self::EmptyFile(_)
            | Self::NoDefault(_)
            | Self::BlankId
            | Self::UnknownId(_)
            | Self::AmbiguousId(_)
            | Self::Elsewhere { .. } => true,
            Self::TemporaryFile(_)
            | Self::Incomplete
            | Self::ProviderDown(_)
            | Self::Run { .. }
            | Self::Runtime(_) => false,
        }
    }

    pub(crate) fn bad_task(file: Option<&str>, line: u64, problem: TaskError) -> Self {
        Self::BadTask { file: file.map(str::to_owned), line, source: Box::new(problem) }
    }
}

fn place(file: Option<&str>, line: u64) -> String {
    match file {
        Some(file) => format!("{file}, line {line}"),
        None => format!("task {line}"),
    }
}

impl From<StoreError> for BatchError {
    fn from(error: StoreError) -> Self {
        Self::Runtime(error.into())
    }
}

impl From<PlanError> for BatchError {
    fn from(error: PlanError) -> Self {
        Self::Runtime(error.into())
    }
}

/// What is wrong with one task of a batch.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TaskError {
    /// Its line cannot be read.
    #[error(transparent)]
    Read(#[from] io::Error),
    /// Its line is over [`Task::MAX_BYTES`](subagent_protocol::Task::MAX_BYTES).
    #[error("is over the limit of 1 MiB; put long text in a file")]
    TooLong,
    /// Its line is in another encoding.
    #[error("is not UTF-8 text; save it as UTF-8")]
    NotUtf8,
    /// Its file ends lines with a carriage return and no line feed.
    #[error("has CR alone as a line end; save the file with LF or CRLF")]
    LoneCarriageReturn,
    /// Its line is not JSON.
    #[error("{0}; each line must be one whole JSON object, such as {EXAMPLE}")]
    Json(#[from] JsonError),
    /// Its line is JSON, but no object.
    #[error("each line must be one whole JSON object, such as {EXAMPLE}")]
    NotAnObject,
    /// A field is missing or wrong.
    #[error(transparent)]
    Field(#[from] ArgumentError),
    /// It names a profile, model, tool or skill that cannot be had.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// Its line starts a JSON array.
    #[error(
        "starts a JSON array, but each line must be one whole JSON object; `jq -c '.[]'` converts such a file"
    )]
    Array,
}
