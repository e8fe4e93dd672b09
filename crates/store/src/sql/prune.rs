//! Removing old runs and conversations, a page at a time.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use subagent_protocol::SessionKey;

use super::connection::{Result, Sql, params};
use super::{Backend, blobs};
use crate::{Pruned, SessionRecord, StoreError};

/// How many runs or sessions one transaction looks at, while the disk has room.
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

const IDLE_CONVERSATION: &str = "SELECT journal_length, archived, record FROM sessions s
    WHERE number = ?1 AND touched_at < ?2 AND owner IS NULL AND ready_at IS NULL AND wake_at IS NULL
      AND NOT EXISTS (SELECT 1 FROM inbox i WHERE i.session = ?1)
      AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.root = s.key AND (r.ended_at IS NULL OR r.ended_at >= ?2))";

/// The work of one transaction.
#[derive(Clone, Copy)]
pub(super) struct Page {
    /// The number of the last row of the page before.
    pub(super) after: i64,
    pub(super) size: i64,
    pub(super) cutoff: i64,
    pub(super) apply: bool,
}

/// Prunes a page, if it has any rows, and returns the last one's number too.
type PrunePage = fn(&mut dyn Sql, Page) -> Result<Option<(i64, Pruned)>>;

pub(super) async fn in_pages(
    store: &impl Backend,
    prune_page: PrunePage,
    older_than: Duration,
    apply: bool,
) -> Result<Pruned> {
    let age = older_than.as_millis().try_into().unwrap_or(i64::MAX);
    let cutoff = store.read(|sql: &mut dyn Sql| sql.now()).await?.saturating_sub(age);
    let mut total = Pruned::default();
    let mut page = Page { after: 0, size: PAGE, cutoff, apply };
    loop {
        let answer = if apply {
            remove(store, prune_page, &mut page).await
        } else {
            store.read(move |sql: &mut dyn Sql| prune_page(sql, page)).await
        };
        match answer {
            Ok(Some((last, pruned))) => {
                page.after = last;
                total.runs += pruned.runs;
                total.entries += pruned.entries;
                total.sessions.extend(pruned.sessions);
            }
            Ok(None) => {
                if apply {
                    total.interrupted = remove_unused_blobs(store).await.err();
                }
                return Ok(total);
            }
            // The caller must still learn which sessions are gone.
            Err(error) if apply && total != Pruned::default() => {
                return Ok(Pruned { interrupted: Some(error), ..total });
            }
            Err(error) => return Err(error),
        }
    }
}

/// Writes a page. On a full disk it makes room, and then tries ever smaller pages.
async fn remove(
    store: &impl Backend,
    prune_page: PrunePage,
    page: &mut Page,
) -> Result<Option<(i64, Pruned)>> {
    let mut has_made_room = false;
    loop {
        let attempt = *page;
        let answer = store.write(move |sql: &mut dyn Sql| prune_page(sql, attempt)).await;
        if !matches!(answer, Err(StoreError::Full { .. })) || (has_made_room && page.size == 1) {
            return answer;
        }
        if has_made_room {
            page.size /= 2;
        }
        store.make_room().await?;
        has_made_room = true;
    }
}

async fn remove_unused_blobs(store: &impl Backend) -> Result<()> {
    match blobs::remove_unused(store).await {
        Err(StoreError::Full { .. }) => {
            store.make_room().await?;
            blobs::remove_unused(store).await
        }
        outcome => outcome,
    }
}

pub(super) fn conversations(sql: &mut dyn Sql, page: Page) -> Result<Option<(i64, Pruned)>> {
    let numbers = "SELECT number FROM sessions WHERE number > ?1 AND is_child + 0 = 0 ORDER BY number LIMIT ?2";
    let mut last = None;
    let mut pruned = Pruned::default();
    for mut row in sql.query(numbers, params![page.after, page.size])? {
        let session = row.int()?;
        last = Some(session);
        if page.apply && !try_lock(sql, session)? {
            continue;
        }
        let Some(mut idle) = sql.first(IDLE_CONVERSATION, params![session, page.cutoff])? else {
            continue;
        };
        let entries = idle.count()?;
        let record = SessionRecord { archived: idle.flag()?, ..idle.json()? };
        if page.apply {
            // A child's id follows from its place in the journal, so a new conversation of this name would find it.
            let child = "SELECT number FROM runs WHERE root = ?1 AND session + 0 <> ?2 LIMIT 1";
            if sql.first(child, params![&record.key, session])?.is_some() {
                continue;
            }
            delete_session(sql, session)?;
        }
        pruned.entries += u64::from(entries);
        pruned.sessions.push(record);
    }
    Ok(last.map(|last| (last, pruned)))
}

/// The lock comes before any check, so that the check sees what its last holder did.
fn try_lock(sql: &mut dyn Sql, session: i64) -> Result<bool> {
    let lock = "SELECT number FROM sessions WHERE number = ?1 /*lock or skip*/";
    Ok(sql.first(lock, params![session])?.is_some())
}

pub(super) fn runs(sql: &mut dyn Sql, page: Page) -> Result<Option<(i64, Pruned)>> {
    let Page { after, size, cutoff, apply } = page;
    let numbers = "SELECT number FROM runs WHERE number > ?1 ORDER BY number LIMIT ?2";
    let Some(mut last) = sql.query(numbers, params![after, size])?.pop() else { return Ok(None) };
    let last = last.int()?;
    let mut pruned = Pruned::default();
    let mut trees = LiveTrees::default();
    for mut row in sql.query(OLD_RUNS, params![after, last, cutoff])? {
        let run = row.int()?;
        let session = row.int()?;
        let is_last_run_of_child = row.maybe_int()? == Some(1);
        if is_last_run_of_child {
            if apply && !try_lock(sql, session)? {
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
