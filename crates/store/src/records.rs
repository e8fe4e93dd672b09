//! Sessions and runs, and the requests that start and stop them.

use serde::{Deserialize, Serialize};
use subagent_protocol::{Account, Route, RunId, RunResult, SessionKey, Status};

use crate::Document;

/// What is fixed when a session is created.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SessionRecord {
    /// Its key.
    pub key: SessionKey,
    /// An id that is safe as a file name.
    pub id: String,
    /// The agent that it runs as.
    pub agent: String,
    /// 0 for a session that talks to a person, and one more for each level below.
    pub depth: u8,
    /// The sessions above it, root first.
    pub lineage: Vec<SessionKey>,
    /// Shared by a whole tree or batch, so that a process can work on its own only.
    pub scope: String,
    /// Equal for sessions that need the same of a worker. It must not contain `|`.
    pub needs: String,
    /// Whether it has been archived since. Set by the store.
    #[serde(skip)]
    pub archived: bool,
}

impl SessionRecord {
    /// A child of an outside caller, in a scope of its own.
    pub fn new(key: SessionKey, agent: impl Into<String>) -> Self {
        Self { scope: key.to_string(), key, agent: agent.into(), depth: 1, ..Self::default() }
    }

    /// The top session of its tree.
    pub fn root(&self) -> &SessionKey {
        self.lineage.first().unwrap_or(&self.key)
    }
}

/// Where a run's answer goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunKind {
    /// To a person: a turn of a top-level session.
    Turn,
    /// To the requester's open tool call, or to an outside caller.
    #[default]
    Blocking,
    /// To the requester's inbox.
    Background,
}

/// A run, as the audit holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunRecord {
    /// Its ids, names and status and, once it has ended, its outcome.
    #[serde(skip)]
    pub result: RunResult,
    /// Where its answer goes.
    pub kind: RunKind,
    /// The agent that it runs as.
    pub agent: String,
    /// The session that started it. `None` for an outside caller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requester: Option<SessionKey>,
    /// The requester's run at the time. It must be live and not stopping for this one to be admitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_run: Option<RunId>,
    /// The id of the tool call that started it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// Shared by the runs of one blocking call or batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Its place in that group.
    pub index: u64,
    /// The requester's handle for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_name: Option<String>,
    /// The accounts that it is charged to, outermost first. A child is admitted only if each has room.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accounts: Vec<Account>,
    /// The start of its goal.
    pub task: String,
    /// The route that asked for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    /// A digest of the request that started it, to tell a repeat from another use of its idempotency key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// Its place among all runs, for paging. Set by the store, like the times.
    #[serde(skip)]
    pub number: i64,
    /// When it was accepted.
    #[serde(skip)]
    pub created_at: i64,
    /// When it first ran.
    #[serde(skip)]
    pub started_at: Option<i64>,
    /// When it ended.
    #[serde(skip)]
    pub ended_at: Option<i64>,
}

impl RunRecord {
    /// A queued run of `session`.
    pub fn new(id: RunId, session: &SessionRecord) -> Self {
        let mut result = RunResult::default();
        result.run_id = id;
        result.session_key = session.key.clone();
        Self { result, agent: session.agent.clone(), ..Self::default() }
    }

    /// Whether it was refused before it had a journal, and so is only in the audit.
    pub fn never_started(&self) -> bool {
        self.result.status == Status::Error
            && self.started_at.is_none()
            && self.result.model.is_empty()
    }

    /// Its id.
    pub fn id(&self) -> &RunId {
        &self.result.run_id
    }
}

/// A session to create.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewSession {
    /// The session.
    pub session: SessionRecord,
    /// Its first run. One that is already terminal only enters the audit.
    pub run: Option<RunRecord>,
    /// The start of its journal.
    pub entries: Vec<String>,
    /// Refuse if the requester already has this many live background runs.
    pub max_children: Option<u32>,
}

impl NewSession {
    /// A session with no limit on its siblings.
    pub fn new(session: SessionRecord, run: Option<RunRecord>, entries: Vec<String>) -> Self {
        Self { session, run, entries, max_children: None }
    }
}

/// A letter to post.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewMessage {
    /// The receiver.
    pub session: SessionKey,
    /// The text.
    pub body: String,
    /// The run that it is for, which must be live.
    pub run: Option<RunId>,
    /// The run that it asks for. A child session admits one live run at a time.
    pub opens: Option<RunRecord>,
    /// As [`NewSession::max_children`].
    pub max_children: Option<u32>,
    /// A document that the letter uses up. It must be there with this body, so only one such letter is delivered.
    pub redeems: Option<Document>,
}

impl NewMessage {
    /// A letter that is about no run.
    pub fn new(session: SessionKey, body: String) -> Self {
        Self { session, body, run: None, opens: None, max_children: None, redeems: None }
    }
}

/// The answer to a request that starts or addresses a run. Anything but `Accepted` changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Admission {
    /// It is stored.
    Accepted,
    /// The session or run was there already.
    Exists,
    /// There is no such session.
    NoSession,
    /// The run that was addressed, or the requester's, is over or stopping.
    RunOver,
    /// The child session already has a live run.
    Busy,
    /// The requester is at its limit of live children.
    TooManyChildren,
    /// A budget above the run is spent.
    OverBudget,
    /// The document to redeem is gone, or has changed.
    NoDocument,
}

/// An order to stop a session's runs and all below them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StopOrder {
    /// The session.
    pub session: SessionKey,
    /// The letter that each run gets.
    pub body: String,
}

impl StopOrder {
    /// An order with these fields.
    pub fn new(session: SessionKey, body: String) -> Self {
        Self { session, body }
    }
}

/// Selects runs. Every field that is set must match.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunQuery {
    /// This id.
    pub id: Option<RunId>,
    /// Ids that start so.
    pub id_prefix: Option<String>,
    /// Runs of this session.
    pub session: Option<SessionKey>,
    /// Runs that this session started.
    pub requester: Option<SessionKey>,
    /// Runs in the tree under this root session.
    pub root: Option<SessionKey>,
    /// Runs of this blocking call or batch.
    pub group: Option<String>,
    /// This status.
    pub status: Option<Status>,
    /// No turns of top-level sessions.
    pub children_only: bool,
    /// Only turns of top-level sessions.
    pub turns_only: bool,
    /// Runs accepted at this time or later.
    pub created_from: Option<i64>,
    /// Runs accepted at this time or earlier.
    pub created_until: Option<i64>,
    /// Live runs and, unless this is zero, those that ended within this many milliseconds and are not archived.
    pub recent_ms: Option<i64>,
    /// Runs whose session has no mail, and has had neither a commit nor a live owner for this many milliseconds.
    pub silent_ms: Option<i64>,
    /// Runs older than the one with this [`RunRecord::number`].
    pub before: Option<i64>,
    /// At most this many.
    pub limit: Option<u32>,
}

impl RunQuery {
    /// The query that `narrow` makes of one for all runs.
    pub fn with(narrow: impl FnOnce(&mut Self)) -> Self {
        let mut query = Self::default();
        narrow(&mut query);
        query
    }
}

/// What pruning removed, or would remove.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// How many runs.
    pub runs: u64,
    /// How many journal entries.
    pub entries: u64,
    /// The sessions. Files that belong to them are the caller's to delete.
    pub sessions: Vec<SessionRecord>,
    /// Why pruning stopped early, if it did. What is counted here was done all the same.
    pub interrupted: Option<crate::StoreError>,
}
