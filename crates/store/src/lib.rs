#![doc = include_str!("../README.md")]

#[cfg(feature = "conformance")]
pub mod conformance;
mod documents;
mod error;
mod outbox;
#[cfg(feature = "postgres")]
mod postgres;
mod records;
mod requests;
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
pub use records::{Pruned, RunKind, RunQuery, RunRecord, SessionRecord};
pub use requests::{
    Admission, NewMessage, NewMessage as Post, NewSession, StopOrder, StopOrder as Stop,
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
///
/// All times are Unix milliseconds on the store's clock.
///
/// A later release adds only methods with a default. A store that meets a variant it does not know, in a [`Release`], a
/// [`Delivery`] or a [`DocumentEdit`], fails with [`StoreError::Invalid`].
pub trait Store: Send + Sync {
    /// Creates a session, with its first run and journal entries.
    fn create(&self, session: NewSession) -> StoreFuture<'_, Admission>;

    /// Puts a message in a session's inbox, and makes the session ready to be claimed.
    ///
    /// A repeat that opens the same run gives [`Admission::Exists`]. Any other message has no id, and is delivered
    /// again unless it [uses up a document](NewMessage::redeems).
    fn post(&self, message: NewMessage) -> StoreFuture<'_, Admission>;

    /// Marks the live runs of a session and of all below it as stopping, and returns them.
    ///
    /// From then on none of them can start a child, and a worker can claim them without a slot.
    ///
    /// The session's own run still reports to its requester. No run reports to one that is stopping.
    fn stop(&self, order: StopOrder) -> StoreFuture<'_, Vec<RunId>>;

    /// Gives a worker the sessions and outgoing messages that are due. No other worker gets them while it lives.
    fn claim(&self, request: ClaimRequest) -> StoreFuture<'_, Claimed>;

    /// Records a claimed session's progress. Fails with [`StoreError::Fenced`] if the claim is no longer valid.
    fn commit(&self, commit: Arc<Commit>) -> StoreFuture<'_, Committed>;

    /// Renews the lease of `worker`, and frees what dead workers held. Returns whether it freed anything.
    fn heartbeat(&self, worker: &str, lease: Duration) -> StoreFuture<'_, bool>;

    /// Frees all that `worker` holds, except the sessions in `keep`. This does not count as a crash. A worker calls it
    /// at shutdown, and after a claim whose reply was lost.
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

    /// Lists the runs that match the query, newest first.
    fn runs(&self, query: RunQuery) -> StoreFuture<'_, Vec<RunRecord>>;

    /// Looks up a session by its key.
    fn session(&self, key: &SessionKey) -> StoreFuture<'_, Option<SessionRecord>>;

    /// Reads a session's journal, oldest entry first. An unknown session has an empty one.
    fn journal(&self, key: &SessionKey) -> StoreFuture<'_, Vec<String>>;

    /// Reads a session's journal from the entry at `position` on. The first entry is at 0.
    fn journal_from(&self, key: &SessionKey, position: usize) -> StoreFuture<'_, Vec<String>> {
        let whole = self.journal(key);
        Box::pin(async move { Ok(whole.await?.into_iter().skip(position).collect()) })
    }

    /// Reads a session's journal from its last [checkpoint](Commit::checkpoint) on, or all of it if none is known.
    fn journal_from_checkpoint(&self, key: &SessionKey) -> StoreFuture<'_, Vec<String>> {
        self.journal(key)
    }

    /// Reads the bytes of the attachment with this hash, which came with a [`NewSession`] or a [`Commit`].
    ///
    /// A store that keeps none returns `None`. The model then gets a note in their place, and the run a warning.
    fn blob(&self, hash: &str) -> StoreFuture<'_, Option<Vec<u8>>> {
        let _ = hash;
        Box::pin(async { Ok(None) })
    }

    /// Returns what has been charged to a run's account, if anything has.
    fn spent(&self, account: &RunId) -> StoreFuture<'_, Option<Spent>>;

    /// Counts the work that is left in one scope, or in all.
    fn backlog(&self, scope: Option<&str>) -> StoreFuture<'_, Backlog>;

    /// Puts an outgoing message in the outbox of `scope` without a commit, unless the outbox already holds its key.
    fn enqueue(&self, scope: &str, message: Outgoing) -> StoreFuture<'_, ()>;

    /// Records the result of an attempt to deliver an outgoing message. Returns whether the outbox held that key.
    fn settle(&self, key: &str, delivery: Delivery) -> StoreFuture<'_, bool>;

    /// Lists the outgoing messages that have not been delivered, oldest first.
    fn outbox(&self) -> StoreFuture<'_, Vec<OutboxEntry>>;

    /// Makes all the edits and returns `true`. If the condition of any edit fails, makes none and returns `false`.
    fn edit_documents(&self, edits: Vec<DocumentEdit>) -> StoreFuture<'_, bool>;

    /// Lists the documents that match the query, in the byte order of their keys.
    fn documents(&self, query: DocumentQuery) -> StoreFuture<'_, Vec<Document>>;

    /// Counts the runs that ended longer ago than `older_than` or, with `apply`, removes them in short transactions.
    ///
    /// A run is kept until its requester has read its report. A child session and its journal are removed with its last
    /// run, unless the session has work, a run that is kept, or a live descendant. Top-level sessions are always kept.
    fn prune(&self, older_than: Duration, apply: bool) -> StoreFuture<'_, Pruned>;

    /// Counts the top-level sessions in which nothing has happened for `older_than` or, with `apply`, removes them.
    ///
    /// Call [`Store::prune`] with the same age first: a session is removed only once its children's runs are gone.
    /// [`Pruned::runs`] is 0, since that call counts the turns.
    fn prune_conversations(&self, older_than: Duration, apply: bool) -> StoreFuture<'_, Pruned> {
        let _ = (older_than, apply);
        Box::pin(async { Err(StoreError::Invalid("this store cannot prune conversations".into())) })
    }

    /// Returns to the file system the space that the store no longer uses, if the store can.
    ///
    /// It fails with [`StoreError::Full`] if that takes more room than there is. The store still reuses the space.
    fn shrink(&self) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Returns how many bytes are free on the store's disk, if the store can tell.
    fn free_space(&self) -> StoreFuture<'_, Option<u64>> {
        Box::pin(async { Ok(None) })
    }
}
