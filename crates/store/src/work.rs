//! What passes between a worker and the store.

use subagent_protocol::{Outgoing, RunId, RunResult, SessionKey, Status, Usage};

use crate::{OutboxEntry, RunRecord, SessionRecord};

/// What a worker can take.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ClaimRequest {
    /// The worker's id.
    pub worker: String,
    /// Only this scope. Stopping sessions are taken from any.
    pub scope: Option<String>,
    /// Only this session and those below it. Stopping sessions are taken from anywhere.
    pub subtree: Option<SessionKey>,
    /// How many child sessions it has room for.
    pub slots: usize,
    /// Whether it takes top-level sessions and timers, which need no slot.
    pub unslotted: bool,
    /// The [`SessionRecord::needs`] that it cannot meet.
    pub unmet: Vec<String>,
    /// Sessions that the worker cannot read. It does not take them when they are ready or their timer is due, but it
    /// does take one that has been ordered to stop.
    pub skip: Vec<SessionKey>,
    /// The channels that it can deliver to.
    pub channels: Vec<String>,
}

impl ClaimRequest {
    /// A request for any work, with room for `slots` children.
    pub fn new(worker: impl Into<String>, slots: usize) -> Self {
        Self { worker: worker.into(), slots, unslotted: true, ..Self::default() }
    }
}

/// The work that was due.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Claimed {
    /// Sessions that are now this worker's.
    pub sessions: Vec<Claim>,
    /// Runs that are stopping, whoever owns them.
    pub stopping: Vec<(SessionKey, RunId)>,
    /// Messages to deliver and then settle: the oldest of each route.
    pub messages: Vec<OutboxEntry>,
    /// Sessions that this call archived.
    pub archived: Vec<SessionRecord>,
    /// Milliseconds until the next timer.
    pub next_due_ms: Option<u64>,
}

/// A session under a worker's lease.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Claim {
    /// The session.
    pub session: SessionRecord,
    /// The fence: it grows whenever the session changes hands.
    pub epoch: i64,
    /// Whether the claim used one of the request's slots.
    pub slotted: bool,
    /// The journal.
    pub journal: Vec<String>,
    /// The inbox and the time, as a commit would return them.
    pub state: Committed,
    /// How many owners have died since the last progress.
    pub crashes: u32,
    /// When the session last got a letter or a commit.
    pub touched_at: i64,
}

/// A letter in an inbox.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredMessage {
    /// Counts up from 1 within a session.
    pub id: i64,
    /// The run that it is for, or from.
    pub run: Option<RunId>,
    /// The text.
    pub body: String,
}

impl StoredMessage {
    /// The letter `id`.
    pub fn new(id: i64, run: Option<RunId>, body: String) -> Self {
        Self { id, run, body }
    }
}

/// One atomic step of a session.
///
/// `end` and `release` are *closing*: they take effect only if no letter has come after `seen`, so a session never
/// ends or sleeps past a message. The rest always takes effect.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Commit {
    /// The session.
    pub session: SessionKey,
    /// The top session of its tree.
    pub root: SessionKey,
    /// The claim's fence.
    pub epoch: i64,
    /// Counts up from 1 within a claim. Repeating the last one changes nothing and gives its answer again.
    pub sequence: i64,
    /// The id of the last letter that the worker has seen.
    pub seen: i64,
    /// Entries to append.
    pub entries: Vec<String>,
    /// Letters to remove.
    pub consumed: Vec<i64>,
    /// Whether the entries are progress, which resets [`Claim::crashes`].
    pub progress: bool,
    /// A run that the session starts by itself.
    pub opens: Option<RunRecord>,
    /// A live run's new status.
    pub status: Option<(RunId, Status)>,
    /// Usage to add to accounts.
    pub charges: Vec<(RunId, Usage)>,
    /// Messages for the outbox.
    pub outgoing: Vec<Outgoing>,
    /// Ends a run.
    pub end: Option<RunEnd>,
    /// Gives up the lease.
    pub release: Option<Release>,
}

impl Commit {
    /// The first commit under `claim`, with nothing in it.
    pub fn first_of(claim: &Claim) -> Self {
        Self {
            session: claim.session.key.clone(),
            root: claim.session.root().clone(),
            epoch: claim.epoch,
            sequence: 1,
            seen: claim.state.letters.last().map_or(0, |letter| letter.id),
            ..Self::default()
        }
    }

    /// The commit after this one, with nothing in it.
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
    /// The outcome.
    pub result: RunResult,
    /// The last entries of the run.
    pub entries: Vec<String>,
    /// The letter for the requester, if there is one to report to.
    pub report: String,
    /// Letters to remove from the inbox.
    pub discarded: Vec<i64>,
    /// Letters to move to the requester's inbox.
    pub forwarded: Vec<i64>,
    /// The reply for a person.
    pub outgoing: Option<Outgoing>,
    /// Archive the session after this many milliseconds.
    pub archive_after_ms: Option<i64>,
}

/// How a session is left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Release {
    /// Until a letter comes, or this time does.
    Park(Option<i64>),
    /// As `Park`, but only this worker can claim it next, unless it dies or hands its work back.
    Keep(Option<i64>),
    /// With work to do, for whoever can do it.
    Ready,
}

/// What a commit found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Committed {
    /// Whether the closing parts took effect.
    pub closed: bool,
    /// The letters after `seen`.
    pub letters: Vec<StoredMessage>,
    /// The live runs that will report to this session. One that is not counted has its letter in the inbox.
    pub live_children: u32,
    /// The store's clock.
    pub now: i64,
}

/// What is left to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// How many sessions are ready, claimed, or waiting to be tried again after [`abandon`](crate::Store::abandon).
    pub sessions: u64,
    /// Those of them that are claimed.
    pub claimed: u64,
    /// Runs that have not ended.
    pub runs: u64,
    /// Outbox messages that are neither delivered nor dead.
    pub messages: u64,
}
