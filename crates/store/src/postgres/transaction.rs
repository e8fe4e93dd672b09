//! The shared SQL's view of a connection.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::connection::Connection;
use super::failure::Failure;
use super::listener::CHANNEL;
use super::{CONNECTIONS, Shared};
use crate::StoreError;
use crate::sql::{Param, Pending, Row, Sql};

type Result<T> = std::result::Result<T, StoreError>;

const CLOCK: &str = "SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint";
const LOCK: &str = "SELECT 1 FROM pg_advisory_xact_lock(hashtextextended(?1, 0))";

/// Each connection of a stalled process may get the same lock in turn, and all must be gone within the lease.
pub(super) fn stall_limit_ms(lease: Duration) -> u64 {
    (lease / (CONNECTIONS + 1)).as_millis().clamp(200, 6_000) as u64
}

/// One try at a transaction. It waits for the server only when it needs rows.
pub(super) struct Attempt<'a> {
    connection: &'a mut Connection,
    shared: &'a Shared,
    now: Option<i64>,
    /// The clock is asked for along with the next wait, which saves a round trip.
    wants_clock: bool,
    wakes_others: bool,
    failure: Option<Failure>,
    /// From then on, a lost connection leaves the outcome unknown.
    pub(super) commit_was_sent: bool,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(connection: &'a mut Connection, shared: &'a Shared) -> Self {
        Self {
            connection,
            shared,
            now: None,
            wants_clock: false,
            wakes_others: false,
            failure: None,
            commit_was_sent: false,
        }
    }

    /// Runs `body` with no transaction around it.
    pub(super) fn read<T>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<T>,
    ) -> std::result::Result<T, Failure> {
        body(self).map_err(|error| self.failure.take().unwrap_or_else(|| error.into()))
    }

    /// Runs `body` and commits. After a failure the caller rolls back, or drops the connection.
    pub(super) fn write(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> std::result::Result<(), Failure> {
        self.connection.limit_stalls(self.shared.stall_limit_ms.load(Ordering::Relaxed))?;
        self.connection.send_script("BEGIN ISOLATION LEVEL READ COMMITTED");
        self.wants_clock = true;
        self.read(body)?;
        self.commit_was_sent = true;
        self.connection.send_script("COMMIT");
        if !self.wakes_others {
            return self.connection.answer();
        }
        // Inside the transaction, NOTIFY would make all workers' commits sync one by one.
        self.connection.send_script(format!("NOTIFY {CHANNEL}, '{}'", self.shared.id));
        self.connection.answer_all_but(1)?;
        let _ = self.connection.answer();
        Ok(())
    }

    pub(super) fn script(&mut self, script: String) -> Result<()> {
        self.on_connection(|connection| {
            connection.send_script(script);
            connection.answer()
        })
    }

    fn on_connection<T>(
        &mut self,
        call: impl FnOnce(&mut Connection) -> std::result::Result<T, Failure>,
    ) -> Result<T> {
        match call(self.connection) {
            Ok(value) => Ok(value),
            Err(failure) => {
                // The shared SQL sees only the error. The pool needs the cause, to decide on a retry.
                let error = failure.error.clone();
                self.failure = Some(failure);
                Err(error)
            }
        }
    }
}

impl Sql for Attempt<'_> {
    fn execute(&mut self, statement: &str, params: &[Param<'_>]) -> Result<()> {
        // Nothing is written before the server has confirmed the transaction's start.
        self.now()?;
        self.send(statement, params).map(drop)
    }

    fn query(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        self.send(statement, params)?.rows(self)
    }

    fn send(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Pending> {
        self.on_connection(|connection| connection.send(statement, params))
    }

    fn wait(&mut self) -> Result<()> {
        if self.wants_clock {
            return self.now().map(drop);
        }
        self.on_connection(Connection::answer)
    }

    fn now(&mut self) -> Result<i64> {
        if let Some(now) = self.now {
            return Ok(now);
        }
        self.wants_clock = false;
        let now = self.number(CLOCK, &[])?;
        self.now = Some(now);
        Ok(now)
    }

    fn serialise_on(&mut self, name: &str) -> Result<()> {
        // The wait may be long.
        self.now = None;
        self.wants_clock = true;
        self.send(LOCK, &[name.into()]).map(drop)
    }

    fn wake_others(&mut self) {
        self.wakes_others = true;
    }

    fn show_presence(&mut self, _worker: &str, lease: Duration) -> Result<()> {
        self.shared.stall_limit_ms.store(stall_limit_ms(lease), Ordering::Relaxed);
        Ok(())
    }

    /// A lost connection proves nothing: a restart of the server ends those of the living too.
    fn is_gone(&mut self, _worker: &str) -> bool {
        false
    }
}
