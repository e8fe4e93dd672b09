//! The inbox's format. Like the journal's, it only ever grows.

use serde::{Deserialize, Serialize};
use subagent_protocol::{Account, Route, RunId, RunResult};

use crate::{Opening, Setup};

/// What a session can be told.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mail {
    /// Run like this from now on.
    Setup(Setup),
    /// Start a run when the current one is over.
    Open {
        /// The run.
        opening: Box<Opening>,
        /// Its input, as the model reads it.
        text: String,
    },
    /// Read this before the next model call.
    Steer(String),
    /// What a child has said so far. It goes into the transcript, and starts no turn.
    Progress(String),
    /// End now.
    Kill,
    /// End now, and only wake the requester.
    KillSilently,
    /// A person's answer about a call.
    Approval {
        /// The call's [`OpenCall::position`](crate::OpenCall::position).
        position: usize,
        /// The answer.
        allowed: bool,
    },
    /// A child has ended with no announce: an open call waits for it, or it was stopped in silence.
    Wake,
    /// A background child has ended.
    Completion(Box<Completion>),
}

impl Mail {
    /// The mail as one line of JSON.
    pub fn encode(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

/// The end of a background child.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Completion {
    /// Its outcome.
    pub result: RunResult,
    /// Its last tool result, for when it said nothing.
    pub last_tool_result: Option<String>,
    /// Its session's id.
    pub session_id: String,
    /// The file that holds its transcript.
    pub transcript: Option<String>,
    /// The route that asked for it.
    pub route: Option<Route>,
    /// The outermost account that it was charged to. A turn that it starts spawns from the same.
    pub account: Option<Account>,
    /// Whether it asked not to be announced.
    pub silent: bool,
}

/// Mail in an inbox.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Received {
    /// The store's id for it.
    pub id: i64,
    /// The run that it is for, or from.
    pub run: Option<RunId>,
    /// What it says.
    pub mail: Mail,
}

impl Received {
    /// The letter `id`.
    pub fn new(id: i64, run: Option<RunId>, mail: Mail) -> Self {
        Self { id, run, mail }
    }

    /// Whether it means something only to `run`.
    pub(crate) fn addresses(&self, run: &RunId) -> bool {
        matches!(
            self.mail,
            Mail::Steer(_) | Mail::Kill | Mail::KillSilently | Mail::Approval { .. }
        ) && self.run.as_ref() == Some(run)
    }

    /// The child's end that it reports, if it does.
    pub fn completion(&self) -> Option<&Completion> {
        match &self.mail {
            Mail::Completion(completion) => Some(completion),
            _ => None,
        }
    }
}
