//! The store's transactions, written once in the SQL that every backend shares.

mod accounts;
mod admission;
mod blobs;
mod claim;
mod commit;
mod connection;
#[cfg(all(feature = "sqlite", feature = "postgres"))]
pub(crate) mod copy;
mod documents;
mod foreign_writes;
mod inbox;
mod job;
mod outbox;
mod prune;
mod queries;
#[cfg(test)]
pub(crate) mod query_costs;
mod stop;
mod suspects;
mod take;
mod workers;

use std::sync::Arc;
use std::time::Duration;

#[cfg(feature = "postgres")]
pub(crate) use connection::Pending;
pub(crate) use connection::{Cell, Param, Row, Sql, Transaction};
pub(crate) use foreign_writes::ForeignWrites;
pub(crate) use job::{Job, job};
use subagent_protocol::{BoxFuture, Outgoing, RunId, SessionKey, Spent};

use crate::*;

/// Each script leads from the format of its index to the next. A released one never changes.
pub(crate) const MIGRATIONS: &[&str] =
    &[include_str!("format-1.sql"), include_str!("format-2.sql")];

/// A database that can run the shared transactions. It may run one again after rolling it back.
pub(crate) trait Backend: Send + Sync {
    fn write<T: Send + 'static>(&self, transaction: impl Transaction<T>) -> StoreFuture<'_, T>;
    fn read<T: Send + 'static>(&self, transaction: impl Transaction<T>) -> StoreFuture<'_, T>;
    fn foreign_writes(&self, seen: u64) -> BoxFuture<'_, u64>;

    /// An [ownership write](Self::ownership_write) that should not queue behind those that wait for a lock.
    fn urgent_write<T: Send + 'static>(
        &self,
        transaction: impl Transaction<T>,
    ) -> StoreFuture<'_, T> {
        self.ownership_write(transaction)
    }

    /// A write that only says which worker holds what. It need not outlast those workers' machines.
    fn ownership_write<T: Send + 'static>(
        &self,
        transaction: impl Transaction<T>,
    ) -> StoreFuture<'_, T> {
        self.write(transaction)
    }

    /// Finds room on a full disk for a transaction that deletes.
    fn make_room(&self) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    fn shrink_files(&self) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    fn free_bytes(&self) -> Option<u64> {
        None
    }
}

impl<B: Backend> Store for B {
    fn create(&self, session: NewSession) -> StoreFuture<'_, Admission> {
        self.write(move |sql: &mut dyn Sql| admission::create(sql, &session))
    }

    fn post(&self, message: NewMessage) -> StoreFuture<'_, Admission> {
        self.write(move |sql: &mut dyn Sql| admission::post(sql, &message))
    }

    fn stop(&self, order: StopOrder) -> StoreFuture<'_, Vec<RunId>> {
        self.write(move |sql: &mut dyn Sql| stop::stop(sql, &order))
    }

    fn claim(&self, request: ClaimRequest) -> StoreFuture<'_, Claimed> {
        self.ownership_write(move |sql: &mut dyn Sql| claim::claim(sql, &request))
    }

    fn commit(&self, commit: Arc<Commit>) -> StoreFuture<'_, Committed> {
        // Being fenced is an answer, not a failure that rolls back the transactions beside it.
        let answer = self.write(move |sql: &mut dyn Sql| commit::commit(sql, &commit));
        Box::pin(async move { answer.await?.ok_or(StoreError::Fenced) })
    }

    fn heartbeat(&self, worker: &str, lease: Duration) -> StoreFuture<'_, bool> {
        let worker = worker.to_owned();
        self.urgent_write(move |sql: &mut dyn Sql| workers::heartbeat(sql, &worker, lease))
    }

    fn hand_back(&self, worker: &str, keep: Vec<SessionKey>) -> StoreFuture<'_, ()> {
        let worker = worker.to_owned();
        self.write(move |sql: &mut dyn Sql| workers::hand_back(sql, &worker, &keep))
    }

    fn abandon(&self, session: &SessionKey, epoch: i64, delay: Duration) -> StoreFuture<'_, bool> {
        let session = session.clone();
        self.write(move |sql: &mut dyn Sql| {
            workers::abandon(sql, &session, epoch, delay)?;
            Ok(true)
        })
    }

    fn changed(&self, seen: u64) -> BoxFuture<'_, u64> {
        self.foreign_writes(seen)
    }

    fn runs(&self, query: RunQuery) -> StoreFuture<'_, Vec<RunRecord>> {
        self.read(move |sql: &mut dyn Sql| queries::runs(sql, &query))
    }

    fn session(&self, key: &SessionKey) -> StoreFuture<'_, Option<SessionRecord>> {
        let key = key.clone();
        self.read(move |sql: &mut dyn Sql| {
            Ok(queries::session(sql, &key)?.map(|(_, session)| session))
        })
    }

    fn journal(&self, key: &SessionKey) -> StoreFuture<'_, Vec<String>> {
        self.journal_from(key, 0)
    }

    fn journal_from(&self, key: &SessionKey, position: usize) -> StoreFuture<'_, Vec<String>> {
        let key = key.clone();
        let position = i64::try_from(position).unwrap_or(i64::MAX);
        self.read(move |sql: &mut dyn Sql| match queries::session(sql, &key)? {
            Some((number, _)) => queries::journal(sql, number, position),
            None => Ok(Vec::new()),
        })
    }

    fn journal_from_checkpoint(&self, key: &SessionKey) -> StoreFuture<'_, Vec<String>> {
        let key = key.clone();
        self.read(move |sql: &mut dyn Sql| queries::journal_from_checkpoint(sql, &key))
    }

    fn blob(&self, hash: &str) -> StoreFuture<'_, Option<Vec<u8>>> {
        let hash = hash.to_owned();
        self.read(move |sql: &mut dyn Sql| blobs::read(sql, &hash))
    }

    fn spent(&self, account: &RunId) -> StoreFuture<'_, Option<Spent>> {
        let account = account.clone();
        self.read(move |sql: &mut dyn Sql| accounts::spent(sql, &account))
    }

    fn backlog(&self, scope: Option<&str>) -> StoreFuture<'_, Backlog> {
        let scope = scope.map(str::to_owned);
        self.read(move |sql: &mut dyn Sql| queries::backlog(sql, scope.as_deref()))
    }

    fn enqueue(&self, scope: &str, message: Outgoing) -> StoreFuture<'_, ()> {
        let scope = scope.to_owned();
        self.write(move |sql: &mut dyn Sql| outbox::enqueue(sql, &scope, &message))
    }

    fn settle(&self, key: &str, delivery: Delivery) -> StoreFuture<'_, bool> {
        let key = key.to_owned();
        self.write(move |sql: &mut dyn Sql| outbox::record_delivery(sql, &key, &delivery))
    }

    fn outbox(&self) -> StoreFuture<'_, Vec<OutboxEntry>> {
        self.read(outbox::list)
    }

    fn edit_documents(&self, edits: Vec<DocumentEdit>) -> StoreFuture<'_, bool> {
        self.write(move |sql: &mut dyn Sql| documents::edit(sql, &edits))
    }

    fn documents(&self, query: DocumentQuery) -> StoreFuture<'_, Vec<Document>> {
        self.read(move |sql: &mut dyn Sql| documents::select(sql, &query))
    }

    fn prune(&self, older_than: Duration, apply: bool) -> StoreFuture<'_, Pruned> {
        Box::pin(prune::in_pages(self, prune::runs, older_than, apply))
    }

    fn prune_conversations(&self, older_than: Duration, apply: bool) -> StoreFuture<'_, Pruned> {
        Box::pin(prune::in_pages(self, prune::conversations, older_than, apply))
    }

    fn shrink(&self) -> StoreFuture<'_, ()> {
        self.shrink_files()
    }

    fn free_space(&self) -> StoreFuture<'_, Option<u64>> {
        Box::pin(async { Ok(self.free_bytes()) })
    }
}
