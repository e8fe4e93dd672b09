//! Which workers live, and freeing what the others held.

use std::collections::HashSet;
use std::time::Duration;

use subagent_protocol::{SessionKey, milliseconds};

use super::connection::{Result, Sql, params};
use super::suspects::{self, Orphan};

/// Takes no lock that all workers share, so one that stalls here cannot make the others' leases lapse.
pub(super) fn heartbeat(sql: &mut dyn Sql, worker: &str, lease: Duration) -> Result<bool> {
    sql.show_presence(worker, lease)?;
    let now = sql.now()?;
    let lease = milliseconds(lease);
    let wanted = now.saturating_add(lease);
    let mut is_fresh = false;
    let mut dead = Vec::new();
    for mut row in sql.query("SELECT id, alive_until FROM workers", &[])? {
        let id = row.text()?;
        let alive_until = row.int()?;
        if id == worker {
            is_fresh = alive_until.abs_diff(wanted) <= lease.unsigned_abs() / 6;
        } else if sql.is_gone(&id) || alive_until < now {
            dead.push((id, alive_until));
        }
    }
    // Most heartbeats only look for the dead, and write nothing.
    if !is_fresh {
        sql.execute(
            "INSERT INTO workers (id, alive_until) VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET alive_until = ?2",
            params![worker, wanted],
        )?;
    }
    for (id, alive_until) in dead {
        // It may have renewed its lease since.
        sql.execute(
            "DELETE FROM workers WHERE id IN (SELECT id FROM workers WHERE id = ?1 AND alive_until = ?2 /*lock or skip*/)",
            params![&id, alive_until],
        )?;
    }
    free_orphans(sql, now)
}

/// Goes owner by owner. One statement for all could free a session that a worker it cannot see yet has just claimed.
fn free_orphans(sql: &mut dyn Sql, now: i64) -> Result<bool> {
    let owners = sql.query(
        "SELECT owner FROM sessions WHERE owner IS NOT NULL AND owner NOT IN (SELECT id FROM workers)
         UNION SELECT keeper FROM sessions WHERE keeper IS NOT NULL AND keeper NOT IN (SELECT id FROM workers)
         UNION SELECT owner FROM outbox WHERE owner IS NOT NULL AND owner NOT IN (SELECT id FROM workers)",
        &[],
    )?;
    let mut freed = false;
    for mut row in owners {
        let owner = row.text()?;
        let sessions = sql.query(
            "UPDATE sessions SET owner = NULL, epoch = epoch + 1, crashes = crashes + 1, ready_at = COALESCE(ready_at, ?2)
             WHERE number IN (SELECT number FROM sessions
                              WHERE owner = ?1 AND ?1 NOT IN (SELECT id FROM workers) /*lock or skip*/)
             RETURNING number, crashes, retrials",
            params![&owner, now],
        )?;
        let sessions = sessions.into_iter().map(Orphan::read).collect::<Result<Vec<_>>>()?;
        suspects::weigh_crash(sql, &sessions, now)?;
        let unpinned = sql.query(
            "UPDATE sessions SET keeper = NULL
             WHERE number IN (SELECT number FROM sessions
                              WHERE keeper = ?1 AND ?1 NOT IN (SELECT id FROM workers) /*lock or skip*/)
             RETURNING number",
            params![&owner],
        )?;
        let outgoing = sql.query(
            "UPDATE outbox SET owner = NULL
             WHERE number IN (SELECT number FROM outbox
                              WHERE owner = ?1 AND ?1 NOT IN (SELECT id FROM workers) /*lock or skip*/)
             RETURNING number",
            params![&owner],
        )?;
        freed |= !sessions.is_empty() || !unpinned.is_empty() || !outgoing.is_empty();
    }
    if freed {
        sql.wake_others();
    }
    Ok(freed)
}

/// Makes a hand-back wait for a claim whose reply was lost, and which may still be committing.
pub(super) fn serialise_on(sql: &mut dyn Sql, worker: &str) -> Result<()> {
    sql.serialise_on(&format!("worker {worker}"))
}

pub(super) fn hand_back(sql: &mut dyn Sql, worker: &str, keep: &[SessionKey]) -> Result<()> {
    serialise_on(sql, worker)?;
    let now = sql.now()?;
    let keep: HashSet<&str> = keep.iter().map(SessionKey::as_str).collect();
    let owned = "SELECT key FROM sessions WHERE owner = ?1 ORDER BY number + 0 DESC";
    for mut row in sql.query(owned, params![worker])? {
        let key = row.text()?;
        if !keep.contains(key.as_str()) {
            sql.execute(
                "UPDATE sessions SET owner = NULL, epoch = epoch + 1, ready_at = COALESCE(ready_at, ?3)
                 WHERE key = ?1 AND owner = ?2",
                params![&key, worker, now],
            )?;
            sql.wake_others();
        }
    }
    // Waiting for these rows could deadlock with a tree's writer. One that is skipped is freed when the worker is gone.
    let unpinned = sql.first(
        "UPDATE sessions SET keeper = NULL
         WHERE number IN (SELECT number FROM sessions WHERE keeper = ?1 /*lock or skip*/) RETURNING number",
        params![worker],
    )?;
    let outgoing = sql.first(
        "UPDATE outbox SET owner = NULL WHERE owner = ?1 RETURNING number",
        params![worker],
    )?;
    if unpinned.is_some() || outgoing.is_some() {
        sql.wake_others();
    }
    Ok(())
}

/// A commit that parks a session leaves `last_commit` above 0, so 0 is how the backlog tells this timer from others.
pub(super) fn abandon(
    sql: &mut dyn Sql,
    session: &SessionKey,
    epoch: i64,
    delay: Duration,
) -> Result<()> {
    let due_at = sql.now()?.saturating_add(milliseconds(delay));
    let freed = sql.first(
        "UPDATE sessions SET owner = NULL, epoch = epoch + 1, crashes = crashes + 1, last_commit = 0, retrying = 1,
             ready_at = NULL, wake_at = ?3
         WHERE key = ?1 AND epoch = ?2 AND owner || '' IS NOT NULL RETURNING number",
        params![session, epoch, due_at],
    )?;
    if freed.is_some() {
        sql.wake_others();
    }
    Ok(())
}
