//! What passes between a worker and the store.

use subagent_protocol::{Attachment, Outgoing, RunId, RunResult, SessionKey, Status, Usage};

use crate::{DocumentEdit, OutboxEntry, RunRecord, SessionRecord};

/// Says what work a worker can take, for [`Store::claim`](crate::Store::claim).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ClaimRequest {
    /// The worker's id.
    pub worker: String,
    /// Limits the claim to this scope. Sessions that are stopping are taken from any scope.
    pub scope: Option<String>,
    /// Limits the claim to this session and those below it. Sessions that are stopping are taken from anywhere.
    pub subtree: Option<SessionKey>,
    /// How many more child sessions the worker has room for.
    pub slots: usize,
    /// Whether the worker takes top-level sessions and sessions whose timer is due. These need no slot.
    pub unslotted: bool,
    /// The [requirements](SessionRecord::needs) that the worker cannot meet. It takes no ready session that has one of
    /// them.
    pub unmet: Vec<String>,
    /// Sessions that the worker cannot read. It does not take them when they are ready or their timer is due, but it
    /// does take one that has been ordered to stop.
    pub skip: Vec<SessionKey>,
    /// Whether a claim's journal may start at its last [checkpoint](Commit::checkpoint).
    pub from_checkpoint: bool,
    /// The channels to which the worker can deliver outgoing messages.
    pub channels: Vec<String>,
}

impl ClaimRequest {
    /// Creates a request for any session, with room for `slots` children.
    pub fn new(worker: impl Into<String>, slots: usize) -> Self {
        Self { worker: worker.into(), slots, unslotted: true, ..Self::default() }
    }
}

/// The work that a claim gave to a worker.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Claimed {
    /// The sessions that the worker now owns.
    pub sessions: Vec<Claim>,
    /// All runs that are stopping, with their sessions, whoever owns them.
    pub stopping: Vec<(SessionKey, RunId)>,
    /// The oldest outgoing message of each route. The worker delivers it, and reports the result with
    /// [`Store::settle`](crate::Store::settle).
    pub messages: Vec<OutboxEntry>,
    /// The sessions that this call archived.
    pub archived: Vec<SessionRecord>,
    /// How many milliseconds remain until the next timer is due, if there is one.
    pub next_due_ms: Option<u64>,
}

/// A session that a worker owns, with all that the worker needs to go on with it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Claim {
    /// The session that was claimed.
    pub session: SessionRecord,
    /// A number that grows whenever the session changes hands. The store refuses a commit with an older one.
    pub epoch: i64,
    /// Whether the claim used one of the request's slots.
    pub slotted: bool,
    /// The session's journal, oldest entry first. It is whole unless the request says `from_checkpoint`.
    pub journal: Vec<String>,
    /// The inbox and the time, as a commit would return them.
    pub state: Committed,
    /// How many claims have ended in their worker's death, or were abandoned, since the session last made progress.
    ///
    /// A store may lower this when it learns that something else kills workers.
    pub crashes: u32,
    /// When the session last got a message or a commit.
    pub touched_at: i64,
    /// How many more crashes than usual the session is allowed before its run is given up, since it may not have caused
    /// those so far.
    pub retrials: u32,
}

/// A message that waits in a session's inbox.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredMessage {
    /// The message's number. Those of one session count up from 1.
    pub id: i64,
    /// The run that the message is for, or that it comes from.
    pub run: Option<RunId>,
    /// The content, which the store does not read.
    pub body: String,
}

impl StoredMessage {
    /// Creates a message as a store returns it.
    pub fn new(id: i64, run: Option<RunId>, body: String) -> Self {
        Self { id, run, body }
    }
}

/// One atomic step of a session.
///
/// `end` and `release` are *closing*: they take effect only if no message has come after `seen`, so a session never
/// ends or parks past a message. The rest always takes effect.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Commit {
    /// The session that takes the step.
    pub session: SessionKey,
    /// The top session of that session's tree.
    pub root: SessionKey,
    /// The [epoch](Claim::epoch) of the claim under which the commit is made.
    pub epoch: i64,
    /// The commit's number, which counts up from 1 within a claim. Repeating the last commit changes nothing, and gives
    /// its answer again.
    pub sequence: i64,
    /// The id of the last message that the worker has seen.
    pub seen: i64,
    /// The entries to append to the journal.
    pub entries: Vec<String>,
    /// The ids of the messages to remove from the inbox.
    pub consumed: Vec<i64>,
    /// Whether the entries are progress, which resets [`Claim::crashes`].
    pub progress: bool,
    /// A run that the session starts by itself.
    pub opens: Option<RunRecord>,
    /// A live run's new status.
    pub status: Option<(RunId, Status)>,
    /// The usage to add to the accounts of these runs.
    pub charges: Vec<(RunId, Usage)>,
    /// The outgoing messages to put in the outbox.
    pub outgoing: Vec<Outgoing>,
    /// Ends a run.
    pub end: Option<RunEnd>,
    /// Gives up the claim.
    pub release: Option<Release>,
    /// Whether the timer of that release is for another try, so that the session counts in [`Backlog::retrying`].
    pub retries: bool,
    /// The journal position of one of these entries that holds all that came before it.
    pub checkpoint: Option<usize>,
    /// The attachments in the entries, which are kept as those of a [`NewSession`](crate::NewSession::attachments) are.
    pub attachments: Vec<Attachment>,
    /// The documents to put or discard. Edits that have a condition do not belong here.
    pub documents: Vec<DocumentEdit>,
    /// A message from this live run, for the inbox of the requester that it reports to, if it has one.
    pub interim_report: Option<(RunId, String)>,
}

impl Commit {
    /// Creates the first commit under `claim`, with nothing in it yet.
    pub fn first_of(claim: &Claim) -> Self {
        Self {
            session: claim.session.key.clone(),
            root: claim.session.root().clone(),
            epoch: claim.epoch,
            sequence: 1,
            seen: claim.state.letters.last().map_or(0, |message| message.id),
            ..Self::default()
        }
    }

    /// Creates the commit that follows this one, with nothing in it yet.
    #[must_use]
    pub fn following(&self) -> Self {
        Self {
            session: self.session.clone(),
            root: self.root.clone(),
            epoch: self.epoch,
            sequence: self.sequence + 1,
            seen: self.seen,
            ..Self::default()
        }
    }
}

/// The end of a run.
///
/// In a child session, live runs that would have reported to it report to its own requester from now on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunEnd {
    /// The run's outcome.
    pub result: RunResult,
    /// The last journal entries of the run.
    pub entries: Vec<String>,
    /// The message for the requester's inbox. It is not used if the run has no requester to report to.
    pub report: String,
    /// The ids of the messages to remove from the inbox.
    pub discarded: Vec<i64>,
    /// The ids of the messages to move to the requester's inbox.
    pub forwarded: Vec<i64>,
    /// The outgoing message that answers a person, if there is one.
    pub outgoing: Option<Outgoing>,
    /// If this is set, the session is archived after so many milliseconds.
    pub archive_after_ms: Option<i64>,
}

/// What happens to a session when its worker gives up the claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Release {
    /// The session waits until a message comes or, if a time is given, until that time.
    Park(Option<i64>),
    /// The session waits as with `Park`, and is pinned to this worker. No other can claim it next, unless the pinned
    /// worker dies or hands its work back.
    Keep(Option<i64>),
    /// The session has work to do, and any worker that can do it may claim it.
    Ready,
}

/// The store's answer to a commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Committed {
    /// Whether the worker had seen every message, so that [`Commit::end`] and [`Commit::release`] took effect.
    pub closed: bool,
    /// The messages that came after [`Commit::seen`].
    pub letters: Vec<StoredMessage>,
    /// How many live runs will report to this session. A child that is not counted has already put its report in the
    /// inbox.
    pub live_children: u32,
    /// The time on the store's clock.
    pub now: i64,
}

/// Counts of the work that is left to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// How many sessions are ready, claimed, or waiting to be tried again after [`abandon`](crate::Store::abandon).
    pub sessions: u64,
    /// How many of those sessions are claimed.
    pub claimed: u64,
    /// How many of them wait for a timer to be tried again, after a crash or in an outage.
    pub retrying: u64,
    /// How many runs have not ended.
    pub runs: u64,
    /// How many outgoing messages are neither delivered nor given up.
    pub messages: u64,
}
