//! Making a session that is due a worker's, and reading all that the worker needs of it.

use super::connection::{Pending, Result, Row, Sql, params};
use super::inbox::PendingState;
use super::queries;
use super::suspects::SUSPECT_CRASHES;
use crate::{Claim, ClaimRequest, SessionRecord};

/// A session that is due, and whose row is locked.
pub(super) struct Due {
    pub(super) number: i64,
    crashes: u32,
    retrials: u32,
    epoch: i64,
    touched_at: i64,
    has_had_messages: bool,
    checkpoint: i64,
    session: SessionRecord,
}

impl Due {
    /// Reads the columns `number, crashes, retrials, epoch, touched_at, last_letter, checkpoint, record`.
    pub(super) fn read_all(sql: &mut dyn Sql, rows: Pending) -> Result<Vec<Self>> {
        rows.rows(sql)?.into_iter().map(Self::read).collect()
    }

    fn read(mut row: Row) -> Result<Self> {
        Ok(Self {
            number: row.int()?,
            crashes: row.count()?,
            retrials: row.count()?,
            epoch: row.int()?,
            touched_at: row.int()?,
            has_had_messages: row.flag()?,
            checkpoint: row.int()?,
            session: row.json()?,
        })
    }

    pub(super) fn is_suspect(&self) -> bool {
        i64::from(self.crashes) >= SUSPECT_CRASHES
    }
}

/// A session that is now the worker's, with its journal and its inbox on their way.
pub(super) struct Taken {
    due: Due,
    epoch: i64,
    slotted: bool,
    state: PendingState,
    journal: Pending,
}

impl Taken {
    pub(super) fn new(
        sql: &mut dyn Sql,
        request: &ClaimRequest,
        due: Due,
        slotted: bool,
    ) -> Result<Self> {
        let epoch = due.epoch + 1;
        sql.execute(
            "UPDATE sessions SET owner = ?2, keeper = NULL, epoch = ?3, last_commit = 0, retrying = 0 WHERE number = ?1",
            params![due.number, &request.worker, epoch],
        )?;
        let mut state = PendingState::ask(sql, &due.session.key)?;
        if due.has_had_messages {
            state.add_messages(sql, due.number, 0)?;
        }
        let from = if request.from_checkpoint { due.checkpoint } else { 0 };
        let journal = queries::ask_for_journal(sql, due.number, from)?;
        Ok(Self { due, epoch, slotted, state, journal })
    }

    pub(super) fn read(self, sql: &mut dyn Sql) -> Result<Claim> {
        Ok(Claim {
            session: self.due.session,
            epoch: self.epoch,
            slotted: self.slotted,
            journal: queries::read_journal(sql, self.journal)?,
            state: self.state.read(sql)?,
            crashes: self.due.crashes,
            retrials: self.due.retrials,
            touched_at: self.due.touched_at,
        })
    }
}
