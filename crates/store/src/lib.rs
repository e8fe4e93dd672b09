#![doc = include_str!("../README.md")]

#[cfg(feature = "conformance")]
pub mod conformance;
mod documents;
mod error;
mod outbox;
#[cfg(feature = "postgres")]
mod postgres;
mod records;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod work;

use std::sync::Arc;
use std::time::Duration;

pub use documents::{Document, DocumentEdit, DocumentQuery};
pub use error::StoreError;
pub use outbox::{Delivery, OutboxEntry};
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use records::{
    Admission, NewMessage as Post, NewMessage, NewSession, Pruned, RunKind, RunQuery, RunRecord,
    SessionRecord, StopOrder as Stop, StopOrder,
};
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;
pub use subagent_protocol as protocol;
use subagent_protocol::{BoxFuture, Outgoing, RunId, SessionKey, Spent};
pub use work::{
    Backlog, Claim, ClaimRequest, Claimed, Commit, Committed, Release, RunEnd,
    StoredMessage as Letter, StoredMessage,
};

/// What a store's methods return.
pub type StoreFuture<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

/// Keeps sessions, runs, the outbox and small documents.
///
/// Every write is one transaction, is durable when it returns, and is safe to repeat if its reply was lost, except
/// `claim` (see [`Store::hand_back`]) and a `post` that opens no run, which delivers again.
/// All times are Unix milliseconds on the store's clock.
///
/// A later release adds only methods with a default. A store that meets a variant it does not know, in a [`Release`], a
/// [`Delivery`] or a [`DocumentEdit`], fails with [`StoreError::Invalid`].
pub trait Store: Send + Sync {
    /// Creates a session, with its first run and journal entries.
    fn create(&self, session: NewSession) -> StoreFuture<'_, Admission>;

    /// Puts a letter in a session's inbox, and makes the session ready.
    ///
    /// A repeat that opens the same run gives [`Admission::Exists`]. Any other letter has no id, and is delivered again
    /// unless it [redeems](NewMessage::redeems) a document.
    fn post(&self, post: NewMessage) -> StoreFuture<'_, Admission>;

    /// Marks the live runs of a session and of all below it as stopping, and returns them.
    ///
    /// From then on none of them can start a child, and a worker can claim them without a slot.
    ///
    /// The session's own run still reports to its requester. No run reports to one that is stopping.
    fn stop(&self, stop: StopOrder) -> StoreFuture<'_, Vec<RunId>>;

    /// Takes the work that is due.
    fn claim(&self, request: ClaimRequest) -> StoreFuture<'_, Claimed>;

    /// Records a claimed session's progress, or fails with [`StoreError::Fenced`].
    fn commit(&self, commit: Arc<Commit>) -> StoreFuture<'_, Committed>;

    /// Says that `worker` lives for `lease` more, and frees what dead workers held. Returns whether it freed anything.
    fn heartbeat(&self, worker: &str, lease: Duration) -> StoreFuture<'_, bool>;

    /// Frees what `worker` holds, but for the claims in `keep`: at shutdown, or after a claim whose reply was lost.
    fn hand_back(&self, worker: &str, keep: Vec<SessionKey>) -> StoreFuture<'_, ()>;

    /// Gives up a claim whose work failed, so that the session is tried again after `delay`.
    ///
    /// It counts as a [crash](Claim::crashes). Until the delay is over the session waits on its timer, and still counts
    /// in [`Backlog::sessions`]. A new message or a new stop order wakes it sooner. If the session is no longer claimed
    /// at `epoch`, nothing changes.
    ///
    /// Returns `false` if the store does not support this. The worker then uses [`Store::hand_back`].
    fn abandon(&self, session: &SessionKey, epoch: i64, delay: Duration) -> StoreFuture<'_, bool> {
        let _ = (session, epoch, delay);
        Box::pin(async { Ok(false) })
    }

    /// Waits until another process may have written since the count was `seen`, and returns the new count. Start at 0.
    fn changed(&self, seen: u64) -> BoxFuture<'_, u64>;

    /// The runs that match, newest first.
    fn runs(&self, query: RunQuery) -> StoreFuture<'_, Vec<RunRecord>>;

    /// One session.
    fn session(&self, key: &SessionKey) -> StoreFuture<'_, Option<SessionRecord>>;

    /// A session's journal, oldest first.
    fn journal(&self, key: &SessionKey) -> StoreFuture<'_, Vec<String>>;

    /// What has been charged to a run's account, if anything has.
    fn spent(&self, account: &RunId) -> StoreFuture<'_, Option<Spent>>;

    /// What is left to do in one scope, or in all.
    fn backlog(&self, scope: Option<&str>) -> StoreFuture<'_, Backlog>;

    /// Puts a message that no commit carries in the outbox of `scope`, unless its key is there.
    fn enqueue(&self, scope: &str, message: Outgoing) -> StoreFuture<'_, ()>;

    /// Records what became of an outbox message. Returns whether the outbox holds that key.
    fn settle(&self, key: &str, delivery: Delivery) -> StoreFuture<'_, bool>;

    /// The messages that are not delivered yet, oldest first.
    fn outbox(&self) -> StoreFuture<'_, Vec<OutboxEntry>>;

    /// Makes all the edits or, if one's condition fails, none. Returns which.
    fn edit_documents(&self, edits: Vec<DocumentEdit>) -> StoreFuture<'_, bool>;

    /// The documents that match, in the byte order of their keys.
    fn documents(&self, query: DocumentQuery) -> StoreFuture<'_, Vec<Document>>;

    /// Counts the runs that ended longer ago than `older_than` or, with `apply`, removes them in short transactions.
    ///
    /// A run whose report is unread stays. A child session goes with its last run, journal included; both stay while
    /// the session has work, a run that stays, or a live descendant. Top-level sessions always stay.
    fn prune(&self, older_than: Duration, apply: bool) -> StoreFuture<'_, Pruned>;
}
