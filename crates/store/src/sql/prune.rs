//! Removing old runs, a page at a time.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use subagent_protocol::SessionKey;

use super::connection::{Result, Sql, params};
use super::{Backend, blobs};
use crate::{Pruned, SessionRecord};

/// How many runs one transaction looks at.
const PAGE: i64 = 250;

/// The old runs of a page whose reports have been read, and for each whether it is a child session's last.
const OLD_RUNS: &str = "SELECT r.number, r.session,
        (SELECT is_child FROM sessions s WHERE s.number = r.session AND NOT EXISTS
            (SELECT 1 FROM runs later WHERE later.session = r.session AND later.number + 0 > r.number))
    FROM runs r WHERE r.number > ?1 AND r.number <= ?2 AND r.ended_at + 0 < ?3
      AND NOT EXISTS (SELECT 1 FROM inbox i WHERE i.run = r.id AND i.session <> r.session)
    ORDER BY r.number";

const IDLE_SESSION: &str = "SELECT journal_length, archived, record FROM sessions s
    WHERE number = ?1 AND owner IS NULL AND ready_at IS NULL AND wake_at IS NULL
      AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.session = ?1 AND (r.ended_at + 0 IS NULL OR r.ended_at + 0 >= ?2
          OR EXISTS (SELECT 1 FROM inbox i WHERE i.run = r.id AND i.session <> r.session)))";

pub(super) async fn prune(
    store: &impl Backend,
    older_than: Duration,
    apply: bool,
) -> Result<Pruned> {
    let age = older_than.as_millis().try_into().unwrap_or(i64::MAX);
    let cutoff = store.read(|sql: &mut dyn Sql| sql.now()).await?.saturating_sub(age);
    let mut total = Pruned::default();
    let mut after = 0;
    loop {
        let step = move |sql: &mut dyn Sql| page(sql, after, cutoff, apply);
        let answer = if apply { store.write(step) } else { store.read(step) };
        match answer.await {
            Ok(Some((last, pruned))) => {
                after = last;
                total.runs += pruned.runs;
                total.entries += pruned.entries;
                total.sessions.extend(pruned.sessions);
            }
            Ok(None) => {
                if apply {
                    total.interrupted = blobs::remove_unused(store).await.err();
                }
                return Ok(total);
            }
            // The caller must still learn which sessions are gone.
            Err(error) if apply && total.runs > 0 => {
                return Ok(Pruned { interrupted: Some(error), ..total });
            }
            Err(error) => return Err(error),
        }
    }
}

/// Prunes among the runs that follow `after`, if any do, and returns the last one's number too.
pub(super) fn page(
    sql: &mut dyn Sql,
    after: i64,
    cutoff: i64,
    apply: bool,
) -> Result<Option<(i64, Pruned)>> {
    let numbers = "SELECT number FROM runs WHERE number > ?1 ORDER BY number LIMIT ?2";
    let Some(mut last) = sql.query(numbers, params![after, PAGE])?.pop() else { return Ok(None) };
    let last = last.int()?;
    let mut pruned = Pruned::default();
    let mut trees = LiveTrees::default();
    for mut row in sql.query(OLD_RUNS, params![after, last, cutoff])? {
        let run = row.int()?;
        let session = row.int()?;
        let is_last_run_of_child = row.maybe_int()? == Some(1);
        if is_last_run_of_child {
            // The lock comes first, so that the check sees what its last holder did.
            let lock = "SELECT number FROM sessions WHERE number = ?1 /*lock or skip*/";
            if apply && sql.first(lock, params![session])?.is_none() {
                continue;
            }
            let Some(mut idle) = sql.first(IDLE_SESSION, params![session, cutoff])? else {
                continue;
            };
            let entries = idle.count()?;
            let record = SessionRecord { archived: idle.flag()?, ..idle.json()? };
            if trees.has_live_descendant(sql, &record)? {
                continue;
            }
            if apply {
                delete_session(sql, session)?;
            }
            pruned.entries += u64::from(entries);
            pruned.sessions.push(record);
        } else if apply {
            delete_run(sql, run)?;
        }
        pruned.runs += 1;
    }
    Ok(Some((last, pruned)))
}

fn delete_session(sql: &mut dyn Sql, session: i64) -> Result<()> {
    sql.execute("DELETE FROM journal WHERE session = ?1", params![session])?;
    sql.execute("DELETE FROM inbox WHERE session = ?1", params![session])?;
    blobs::release(sql, session)?;
    sql.execute(
        "DELETE FROM accounts WHERE run IN (SELECT id FROM runs WHERE session = ?1)",
        params![session],
    )?;
    sql.execute("DELETE FROM runs WHERE session = ?1", params![session])?;
    sql.execute("DELETE FROM sessions WHERE number = ?1", params![session])
}

fn delete_run(sql: &mut dyn Sql, run: i64) -> Result<()> {
    sql.execute(
        "DELETE FROM accounts WHERE run IN (SELECT id FROM runs WHERE number = ?1)",
        params![run],
    )?;
    sql.execute("DELETE FROM runs WHERE number = ?1", params![run])
}

/// For each root that was asked about, the sessions that have a live run below them.
#[derive(Default)]
struct LiveTrees(HashMap<SessionKey, HashSet<SessionKey>>);

impl LiveTrees {
    fn has_live_descendant(&mut self, sql: &mut dyn Sql, session: &SessionRecord) -> Result<bool> {
        let root = session.root();
        if !self.0.contains_key(root) {
            let live = "SELECT (SELECT record FROM sessions s WHERE s.number = r.session)
                        FROM runs r WHERE r.root = ?1 AND r.ended_at IS NULL";
            let mut ancestors = HashSet::new();
            for mut row in sql.query(live, params![root])? {
                ancestors.extend(row.json::<SessionRecord>()?.lineage);
            }
            self.0.insert(root.clone(), ancestors);
        }
        Ok(self.0.get(root).is_some_and(|ancestors| ancestors.contains(&session.key)))
    }
}
