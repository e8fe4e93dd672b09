//! The shared SQL's view of a connection.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio_postgres::types::Type;

use super::connection::Connection;
use super::failure::Failure;
use super::listener::CHANNEL;
use super::{CONNECTIONS, Shared, dialect};
use crate::StoreError;
use crate::sql::{Cell, Param, Row, Sql};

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
    /// The clock is asked for along with the next query, which saves a round trip.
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
            return self.connection.answer().map(drop);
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
            connection.answer().map(drop)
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

    fn keep_clock(&mut self, rows: &[tokio_postgres::Row]) -> Result<i64> {
        let clock =
            rows.first().ok_or_else(|| StoreError::Damaged("the clock gave no time".into()))?;
        self.wants_clock = false;
        let now = row(clock)?.int()?;
        self.now = Some(now);
        Ok(now)
    }
}

impl Sql for Attempt<'_> {
    fn execute(&mut self, statement: &str, params: &[Param<'_>]) -> Result<()> {
        // Nothing is written before the server has confirmed the transaction's start.
        self.now()?;
        self.on_connection(|connection| connection.send(statement, params))
    }

    fn query(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        let with_clock = self.wants_clock;
        let (rows, clock) = self.on_connection(|connection| {
            if with_clock {
                connection.prepare(CLOCK, &[])?;
            }
            connection.send(statement, params)?;
            if !with_clock {
                return Ok((connection.answer()?, None));
            }
            connection.send(CLOCK, &[])?;
            Ok((connection.answer_all_but(1)?, Some(connection.answer()?)))
        })?;
        if let Some(clock) = clock {
            self.keep_clock(&clock)?;
        }
        rows.iter().map(row).collect()
    }

    fn now(&mut self) -> Result<i64> {
        if let Some(now) = self.now {
            return Ok(now);
        }
        let clock = self.on_connection(|connection| {
            connection.send(CLOCK, &[]).and_then(|()| connection.answer())
        })?;
        self.keep_clock(&clock)
    }

    fn serialise_on(&mut self, name: &str) -> Result<()> {
        // The wait may be long.
        self.now = None;
        self.wants_clock = true;
        self.on_connection(|connection| connection.send(LOCK, &[name.into()]))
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

fn row(row: &tokio_postgres::Row) -> Result<Row> {
    let cells = row.columns().iter().enumerate().map(|(index, column)| {
        let cell = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<_>>(index)?.map(Cell::Int),
            Type::BYTEA => row.try_get::<_, Option<_>>(index)?.map(Cell::Bytes),
            _ => row.try_get::<_, Option<_>>(index)?.map(dialect::unescape).map(Cell::Text),
        };
        Ok(cell.unwrap_or(Cell::Null))
    });
    let cells: std::result::Result<_, tokio_postgres::Error> = cells.collect();
    cells.map(Row::new).map_err(|error| StoreError::Damaged(error.to_string()))
}
