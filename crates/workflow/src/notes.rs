//! What a workflow writes in its journal. It must stay readable, so fields are only ever added, with defaults.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use subagent_core::Error;
use subagent_protocol::{Reason, RunId, RunResult, Status, Usage, Worktree};
use subagent_session::Entry;
use subagent_store::StoreError;

use crate::{Meta, Script, ScriptError};

/// A replay gives the script `Began`, `Budget` and `Answered` again, in this order. The rest says what it did then.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    Plan(Box<Plan>),
    /// An earlier run got this answer to a call with this digest.
    Reusable {
        digest: String,
        answer: Answer,
    },
    Began,
    /// The tightest limit on tokens, and what is left of it.
    Budget {
        total: u64,
        remaining: u64,
    },
    Answered {
        id: u64,
        answer: Answer,
    },
    /// The script called `agent`.
    Called {
        id: u64,
        digest: String,
        label: String,
        phase: Option<String>,
    },
    Sleeps {
        id: u64,
        until: i64,
    },
    Asked {
        id: u64,
    },
    Phase(String),
    Log(String),
    /// An item of `parallel` or `pipeline` threw this.
    Dropped(String),
    /// A promise that nothing awaited was rejected with this.
    Unhandled(String),
}

/// All that is settled when a workflow is accepted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub(crate) script: Script,
    pub(crate) meta: Meta,
    /// Why the script cannot run, if it cannot.
    pub(crate) fault: Option<ScriptError>,
    pub(crate) args: Option<Value>,
    /// Task fields for the calls that do not set them.
    pub(crate) defaults: Map<String, Value>,
    pub(crate) parallel: usize,
    pub(crate) max_calls: u64,
    pub(crate) resumes: Option<RunId>,
}

/// What a call, a timer, a question or the loading of a script came to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Answer {
    pub(crate) value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run: Option<RunId>,
    /// Why there is no value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) failure: Option<String>,
    /// Whether the script gets the failure as an exception.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) throws: bool,
    /// Whether a budget stopped the child, or kept it from starting.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) over_budget: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) reused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) worktree: Option<Worktree>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<String>,
}

impl Answer {
    pub(crate) fn value(value: impl Into<Value>) -> Self {
        Self { value: value.into(), ..Self::default() }
    }

    pub(crate) fn failure(reason: impl ToString) -> Self {
        Self { failure: Some(reason.to_string()), ..Self::default() }
    }

    pub(crate) fn exception(message: impl ToString) -> Self {
        Self { throws: true, ..Self::failure(message) }
    }

    /// The answer that a child's outcome makes.
    pub(crate) fn of_child(result: RunResult) -> Self {
        let error = result.error.unwrap_or_default();
        let answer = match (result.status, result.reason) {
            (Status::Success, _) => {
                Self::value(result.structured.unwrap_or(Value::String(result.output)))
            }
            // It never started, and nor will any other. A script that asks until it gets an answer must stop.
            (_, Some(Reason::Budget)) if result.model.is_empty() => {
                Self::exception(error.split(';').next().unwrap_or_default())
            }
            (_, Some(reason)) => Self::failure(format_args!("{reason}: {error}")),
            (status, None) => Self::failure(format_args!("{status}: {error}")),
        };
        Self {
            over_budget: result.reason == Some(Reason::Budget),
            run: Some(result.run_id),
            usage: Some(result.usage),
            worktree: result.worktree,
            warnings: result.warnings,
            ..answer
        }
    }
}

/// What a session's journal holds about one of its runs. A retry is a later run of the same session.
pub(crate) struct History {
    pub(crate) plan: Plan,
    /// The run whose answers this one may reuse.
    pub(crate) previous: Option<RunId>,
    pub(crate) notes: Vec<Note>,
}

impl History {
    pub(crate) fn of(run: &RunId, journal: Vec<Entry>) -> Result<Self, Error> {
        let mut plan = None;
        let mut previous = None;
        let mut open = None;
        let mut notes = Vec::new();
        for entry in journal {
            match entry {
                Entry::Open(_) if open.as_ref() == Some(run) => break,
                Entry::Open(header) => previous = open.replace(header.run),
                Entry::Note(note) => match serde_json::from_str(note.get())? {
                    Note::Plan(first) => plan = Some(*first),
                    note if open.as_ref() == Some(run) => notes.push(note),
                    _ => {}
                },
                _ => {}
            }
        }
        let plan = plan.ok_or_else(|| StoreError::Damaged(format!("run {run} has no script")))?;
        Ok(Self { previous: previous.or_else(|| plan.resumes.clone()), plan, notes })
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.notes.iter().any(|note| matches!(note, Note::Began))
    }
}
