//! Telling a session that kills its workers from one that was only there when they died.
//!
//! A death counts against every session that the worker held, until that session makes progress. After two, the session
//! is a *suspect*, and no worker holds two suspects at once. A third ends its run if it was the only work each time.
//! Otherwise it gets *retrials*, each after a longer wait. The waits are the control: if workers die during one too,
//! something else is killing them, and the retrials begin anew.

use super::connection::{Result, Row, Sql, params};

/// A session is a suspect from this many crashes on.
pub(super) const SUSPECT_CRASHES: i64 = 2;
/// The crash that the first retrial follows.
const FIRST_RETRIAL: i64 = SUSPECT_CRASHES + 1;
/// The wait before each retrial. To use them up, kills from outside must miss every wait and hit every try.
const RETRIAL_WAITS_MS: [i64; 5] = [500, 1_000, 2_000, 4_000, 8_000];
const RETRIALS: i64 = RETRIAL_WAITS_MS.len() as i64;

/// A session whose worker has died. That crash is already counted.
pub(super) struct Orphan {
    number: i64,
    crashes: i64,
    retrials: i64,
}

impl Orphan {
    /// Reads the columns `number, crashes, retrials`.
    pub(super) fn read(mut row: Row) -> Result<Self> {
        Ok(Self { number: row.int()?, crashes: row.int()?, retrials: row.int()? })
    }

    fn was_on_retrial(&self) -> bool {
        self.retrials > 0 && self.crashes > FIRST_RETRIAL
    }
}

/// How long a session waits after this many crashes, if it has a retrial left.
fn retrial_wait_ms(crashes: i64) -> Option<i64> {
    let index = usize::try_from(crashes - FIRST_RETRIAL).ok()?;
    RETRIAL_WAITS_MS.get(index).copied()
}

/// Draws the conclusions from the death of the worker that held `orphans`.
pub(super) fn weigh_crash(sql: &mut dyn Sql, orphans: &[Orphan], now: i64) -> Result<()> {
    if orphans.is_empty() {
        return Ok(());
    }
    // A death on a retrial excuses no one, or two guilty sessions would excuse each other for ever.
    if !orphans.iter().any(Orphan::was_on_retrial) {
        restart_retrials(sql)?;
    }
    let is_in_doubt = orphans.len() > 1 || has_other_work(sql)?;
    for orphan in orphans {
        if !is_in_doubt && orphan.retrials == 0 {
            continue;
        }
        sql.execute(
            "UPDATE sessions SET retrials = ?2 WHERE number = ?1",
            params![orphan.number, RETRIALS],
        )?;
        if let Some(wait_ms) = retrial_wait_ms(orphan.crashes) {
            // A timer of 0 is a stop order, which does not wait.
            sql.execute(
                "UPDATE sessions SET ready_at = NULL, wake_at = ?2, retrying = 1
                 WHERE number = ?1 AND COALESCE(wake_at, 1) <> 0",
                params![orphan.number, now.saturating_add(wait_ms)],
            )?;
        }
    }
    Ok(())
}

/// Gives the sessions that wait for a retrial all of their retrials back.
fn restart_retrials(sql: &mut dyn Sql) -> Result<()> {
    sql.execute(
        "UPDATE sessions SET crashes = ?1
         WHERE number IN (SELECT number FROM sessions
                          WHERE retrying = 1 AND retrials > 0 AND crashes > ?1 /*lock or skip*/)",
        params![FIRST_RETRIAL],
    )
}

/// Whether more than one session is claimed, ready, or waiting to try again. Each part reads the start of an index.
fn has_other_work(sql: &mut dyn Sql) -> Result<bool> {
    let at_work = sql.number(
        "SELECT (SELECT COUNT(*) FROM (SELECT 1 FROM sessions WHERE owner IS NOT NULL ORDER BY owner LIMIT 2) a)
              + (SELECT COUNT(*) FROM (SELECT 1 FROM sessions WHERE ready_at IS NOT NULL AND owner IS NULL
                                       ORDER BY is_child, ready_at, number LIMIT 2) b)
              + (SELECT COUNT(*) FROM (SELECT 1 FROM sessions WHERE retrying = 1 ORDER BY scope LIMIT 2) c)",
        &[],
    )?;
    Ok(at_work > 1)
}

pub(super) fn holds_one(sql: &mut dyn Sql, worker: &str) -> Result<bool> {
    let held = "SELECT number FROM sessions WHERE owner = ?1 AND crashes >= ?2 LIMIT 1";
    Ok(sql.first(held, params![worker, SUSPECT_CRASHES])?.is_some())
}

/// Moves a suspect whose timer is due to the queue, where suspects take turns. Returns false if it is being stopped.
pub(super) fn enqueue(sql: &mut dyn Sql, number: i64, now: i64) -> Result<bool> {
    let queued = sql.first(
        "UPDATE sessions SET ready_at = COALESCE(ready_at, ?2), wake_at = NULL
         WHERE number = ?1 AND wake_at + 0 <> 0
           AND (SELECT COUNT(*) FROM runs r WHERE r.session = ?1 AND r.stopping = 1) = 0
         RETURNING number",
        params![number, now],
    )?;
    if queued.is_some() {
        sql.wake_others();
    }
    Ok(queued.is_some())
}
