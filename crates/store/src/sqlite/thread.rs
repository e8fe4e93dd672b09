//! A thread that owns a connection and runs whatever is queued as one transaction.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::database::{Database, Durability};
use crate::sql::{ForeignWrites, Job, Sql, Transaction, job};
use crate::{StoreError, StoreFuture};

/// SQLite cannot signal another process, so an idle writer looks this often.
const FOREIGN_WRITE_CHECK: Duration = Duration::from_millis(40);
const MAX_BATCH: usize = 512;
/// A batch of this many jobs shows that others are at work. A run that works alone never has one.
const BUSY_BATCH: usize = 4;
const GATHERING_PER_JOB: Duration = Duration::from_micros(250);
const LONGEST_GATHERING: Duration = Duration::from_millis(2);

struct Request {
    job: Box<dyn Job>,
    durability: Durability,
}

pub(super) enum Role {
    Reader,
    /// With the counter to raise when another process writes, if one can.
    Writer(Option<Arc<ForeignWrites>>),
    /// Runs statements that cannot be part of a transaction.
    Upkeep,
}

pub(super) struct DatabaseThread {
    jobs: Option<Sender<Request>>,
    thread: Option<JoinHandle<()>>,
    place: String,
}

impl DatabaseThread {
    pub(super) fn start(mut database: Database, role: Role) -> Result<Self, StoreError> {
        let (jobs, queue) = mpsc::channel();
        let place = database.place().to_owned();
        // Read before the store is handed out, so that no later write of another process is missed.
        let version =
            matches!(role, Role::Writer(Some(_))).then(|| data_version(&mut database)).flatten();
        let thread = std::thread::Builder::new().name("subagent-store".into());
        let thread = thread.spawn(move || serve(database, &queue, &role, version));
        Ok(Self {
            jobs: Some(jobs),
            thread: Some(thread.map_err(|error| StoreError::unavailable(&place, error))?),
            place,
        })
    }

    /// Queues the transaction at once. Dropping the future does not cancel it.
    pub(super) fn submit<T: Send + 'static>(
        &self,
        transaction: impl Transaction<T>,
        durability: Durability,
    ) -> StoreFuture<'_, T> {
        let (job, answer) = job(&self.place, transaction);
        if let Some(jobs) = &self.jobs {
            let _ = jobs.send(Request { job, durability });
        }
        answer
    }
}

impl Drop for DatabaseThread {
    fn drop(&mut self) {
        self.jobs = None;
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn serve(mut database: Database, queue: &Receiver<Request>, role: &Role, mut version: Option<i64>) {
    let (begin, foreign_writes) = match role {
        Role::Reader => {
            // The first statement loads the schema, which is best done before anyone waits.
            data_version(&mut database);
            ("BEGIN", None)
        }
        Role::Writer(foreign_writes) => ("BEGIN IMMEDIATE", foreign_writes.as_deref()),
        Role::Upkeep => {
            for Request { mut job, .. } in queue {
                let outcome = job.run(&mut database);
                job.answer(outcome);
            }
            return;
        }
    };
    let longest_wait = if foreign_writes.is_some() { FOREIGN_WRITE_CHECK } else { Duration::MAX };
    loop {
        match queue.recv_timeout(longest_wait) {
            Ok(first) => {
                let batch: Vec<_> =
                    std::iter::once(first).chain(queue.try_iter()).take(MAX_BATCH).collect();
                let pause = foreign_writes.and(gathering(batch.len()));
                run_batch(&mut database, begin, batch);
                if let Some(pause) = pause {
                    std::thread::sleep(pause);
                }
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return close(database),
        }
        if let Some(foreign_writes) = foreign_writes {
            let current = data_version(&mut database);
            if current != version {
                version = current;
                foreign_writes.raise();
            }
        }
    }
}

/// How long the next batch is given to fill after one of `jobs`, since a sync costs the same for one job as for many.
fn gathering(jobs: usize) -> Option<Duration> {
    let is_busy = (BUSY_BATCH..MAX_BATCH).contains(&jobs);
    is_busy.then(|| LONGEST_GATHERING.min(GATHERING_PER_JOB * jobs as u32))
}

/// The last connection to close removes the log, and a smaller reserve will then do.
fn close(mut database: Database) {
    let reserve = database.reserve.take();
    drop(database);
    if let Some(reserve) = reserve {
        reserve.trim();
    }
}

/// Changes only when another connection commits.
fn data_version(database: &mut Database) -> Option<i64> {
    database.number("PRAGMA data_version", &[]).ok()
}

fn run_batch(database: &mut Database, begin: &str, mut batch: Vec<Request>) {
    let outcome = transact(database, begin, &mut batch);
    if outcome.is_ok()
        && let Some(reserve) = &database.reserve
    {
        reserve.grow();
    }
    let one_job_may_be_at_fault = batch.len() > 1
        && outcome.as_ref().is_err_and(|error| !matches!(error, StoreError::Unavailable { .. }));
    for request in batch {
        if one_job_may_be_at_fault {
            run_batch(database, begin, vec![request]);
        } else {
            request.job.answer(outcome.clone());
        }
    }
}

fn transact(database: &mut Database, begin: &str, batch: &mut [Request]) -> Result<(), StoreError> {
    let strictest = batch.iter().map(|request| request.durability).max();
    database.set_durability(strictest.unwrap_or(Durability::Synced))?;
    database.transaction(begin, |sql| {
        for request in batch {
            request.job.run(sql)?;
        }
        Ok(())
    })
}

#[test]
fn only_a_busy_writer_that_keeps_up_waits_for_more_jobs() {
    let waits = [1, 3, 4, 8, 100, MAX_BATCH].map(|jobs| gathering(jobs).map(|it| it.as_millis()));
    assert_eq!(waits, [None, None, Some(1), Some(2), Some(2), None]);
}
