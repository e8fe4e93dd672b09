//! Threads that each own a connection, and take transactions from one queue.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use parking_lot::Mutex;

use super::connection::Connection;
use super::failure::{Cause, Failure};
use super::transaction::Attempt;
use super::{Shared, schema, spawn_thread};
use crate::sql::{Job, Transaction, job};
use crate::{StoreError, StoreFuture};

const MAX_ATTEMPTS: u32 = 5;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Read,
    Write,
}

struct Waiting {
    job: Box<dyn Job>,
    kind: Kind,
    since: Instant,
}

struct Queue {
    waiting: Mutex<Receiver<Waiting>>,
    /// When the server last failed to answer. What was queued by then fails too, or the waits would add up.
    silence: Mutex<Option<(Instant, StoreError)>>,
}

/// Its threads end once it is dropped and the queue is empty.
pub(super) struct Pool(Sender<Waiting>);

impl Pool {
    pub(super) fn start(shared: &Arc<Shared>, threads: u32) -> Result<Self, StoreError> {
        let (sender, waiting) = mpsc::channel();
        let queue = Arc::new(Queue { waiting: waiting.into(), silence: Mutex::default() });
        for _ in 0..threads {
            let queue = queue.clone();
            let for_thread = shared.clone();
            spawn_thread(&shared.target.place, move || serve(&queue, &for_thread))?;
        }
        Ok(Self(sender))
    }

    /// Queues the transaction at once.
    pub(super) fn submit<'a, T: Send + 'static>(
        &self,
        place: &'a str,
        kind: Kind,
        transaction: impl Transaction<T>,
    ) -> StoreFuture<'a, T> {
        let (job, answer) = job(place, transaction);
        let _ = self.0.send(Waiting { job, kind, since: Instant::now() });
        answer
    }
}

fn serve(queue: &Queue, shared: &Shared) {
    let mut connection = None;
    let next = || queue.waiting.lock().recv();
    while let Ok(Waiting { mut job, kind, since }) = next() {
        let silence = queue.silence.lock().clone();
        if let Some((silent_at, error)) = silence
            && silent_at > since
        {
            job.answer(Err(error));
            continue;
        }
        let outcome = run(&mut connection, shared, &mut *job, kind);
        if let Err(failure) = &outcome
            && failure.cause == Cause::Silence
        {
            *queue.silence.lock() = Some((Instant::now(), failure.error.clone()));
        }
        job.answer(outcome.map_err(|failure| failure.error));
    }
    if let Some(connection) = connection {
        connection.close();
    }
}

fn run(
    kept: &mut Option<Connection>,
    shared: &Shared,
    job: &mut dyn Job,
    kind: Kind,
) -> Result<(), Failure> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        let is_new = kept.is_none();
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => connect(shared)?,
        };
        let mut attempt = Attempt::new(&mut connection, shared);
        let outcome = match kind {
            Kind::Read => attempt.read(|sql| job.run(sql)),
            Kind::Write => attempt.write(|sql| job.run(sql)),
        };
        let Err(failure) = outcome else {
            *kept = Some(connection);
            return Ok(());
        };
        let is_worth_repeating = match failure.cause {
            Cause::Conflict => true,
            // A connection can die while it is idle.
            Cause::Disconnection => !is_new && !attempt.commit_was_sent,
            Cause::Refusal | Cause::Silence => false,
        };
        if matches!(failure.cause, Cause::Conflict | Cause::Refusal) {
            connection.send_script("ROLLBACK");
            if connection.answer().is_ok() {
                *kept = Some(connection);
            }
        }
        if !is_worth_repeating || attempts == MAX_ATTEMPTS {
            return Err(failure);
        }
    }
}

fn connect(shared: &Shared) -> Result<Connection, Failure> {
    let mut connection = Connection::open(&shared.target, |_| {})?;
    schema::check(&mut connection, shared)?;
    Ok(connection)
}
