//! Giving a worker what is due. The column `keeper` names the worker to which a session is pinned.

use subagent_protocol::SessionKey;

use super::connection::{Result, Row, Sql, name_list, params};
use super::suspects::{self, SUSPECT_CRASHES};
use super::{inbox, outbox, queries, workers};
use crate::{Claim, ClaimRequest, Claimed, SessionRecord};

/// Bounds one claim of the work that needs no slot. The rest is due at once.
const UNSLOTTED_BATCH: i64 = 256;

/// Sessions whose timer is due. A stop order sets the timer to 0, and abandoning the session then moves it.
const TIMED: &str = "SELECT number, crashes FROM sessions s
    WHERE wake_at IS NOT NULL AND wake_at <= ?1 AND owner IS NULL AND (keeper IS NULL OR keeper = ?5)
      AND (wake_at = 0
           OR (?6 = 1 AND (?2 IS NULL OR scope = ?2) AND (?4 = '' OR replace(record, ?4, '') <> record)
               AND replace(?7, '|' || key || '|', '') = ?7)
           OR (SELECT COUNT(*) FROM runs r WHERE r.session = s.number AND r.stopping = 1) > 0)
    ORDER BY wake_at LIMIT ?3 /*lock or skip*/";

const READY: &str = "SELECT number, crashes FROM sessions
    WHERE ready_at IS NOT NULL AND owner IS NULL AND is_child = ?1 AND (?2 IS NULL OR scope = ?2)
      AND replace(?3, '|' || needs || '|', '') = ?3 AND (?5 = '' OR replace(record, ?5, '') <> record)
      AND (keeper IS NULL OR keeper = ?6) AND replace(?7, '|' || key || '|', '') = ?7 AND crashes < ?8
    ORDER BY ready_at, number LIMIT ?4 /*lock or skip*/";

/// A request, with its lists and its subtree in the form that the statements take.
struct Filter<'a> {
    request: &'a ClaimRequest,
    unmet: String,
    skip: String,
    subtree: String,
}

impl<'a> Filter<'a> {
    fn new(request: &'a ClaimRequest) -> Result<Self> {
        // A session's record holds its own key and those above it, as JSON strings.
        let subtree = request.subtree.as_ref().map(serde_json::to_string).transpose()?;
        Ok(Self {
            request,
            unmet: name_list(request.unmet.iter().map(String::as_str)),
            skip: name_list(request.skip.iter().map(SessionKey::as_str)),
            subtree: subtree.unwrap_or_default(),
        })
    }
}

/// A session that is due.
struct Due {
    number: i64,
    is_suspect: bool,
}

impl Due {
    fn read(mut row: Row) -> Result<Self> {
        Ok(Self { number: row.int()?, is_suspect: row.int()? >= SUSPECT_CRASHES })
    }
}

pub(super) fn claim(sql: &mut dyn Sql, request: &ClaimRequest) -> Result<Claimed> {
    workers::serialise_on(sql, &request.worker)?;
    let now = sql.now()?;
    let filter = Filter::new(request)?;
    let mut claimed = Claimed::default();

    let timed = pick_timed(sql, &filter, now)?;
    claimed.sessions.extend(take(sql, request, timed, false)?);
    if request.unslotted {
        let top_level = pick_ready(sql, &filter, false, UNSLOTTED_BATCH)?;
        claimed.sessions.extend(take(sql, request, top_level, false)?);
    }
    let more_is_due = claimed.sessions.len() as i64 >= UNSLOTTED_BATCH;
    if request.slots > 0 {
        let slots = i64::try_from(request.slots).unwrap_or(i64::MAX);
        let children = pick_ready(sql, &filter, true, slots)?;
        claimed.sessions.extend(take(sql, request, children, true)?);
    }

    let stopping = "SELECT (SELECT key FROM sessions s WHERE s.number = r.session), r.id FROM runs r WHERE r.stopping = 1";
    for mut row in sql.query(stopping, &[])? {
        claimed.stopping.push((row.text()?.into(), row.text()?.into()));
    }
    claimed.messages = outbox::take(sql, request)?;
    claimed.archived = archive(sql, now)?;
    claimed.next_due_ms =
        if more_is_due || !claimed.archived.is_empty() { Some(0) } else { next_due_ms(sql, now)? };
    Ok(claimed)
}

/// The sessions whose timer is due. A suspect among them joins the queue instead.
fn pick_timed(sql: &mut dyn Sql, filter: &Filter<'_>, now: i64) -> Result<Vec<i64>> {
    let Filter { request, skip, subtree, .. } = filter;
    let scope = request.scope.as_ref();
    let rows = sql.query(
        TIMED,
        params![now, scope, UNSLOTTED_BATCH, subtree, &request.worker, request.unslotted, skip],
    )?;
    let mut picked = Vec::new();
    for row in rows {
        let due = Due::read(row)?;
        let is_queued = due.is_suspect && suspects::enqueue(sql, due.number, now)?;
        if !is_queued {
            picked.push(due.number);
        }
    }
    Ok(picked)
}

/// Up to `limit` ready sessions, oldest first, such that the worker then holds at most one suspect.
///
/// The other suspects need no timer: a worker claims again when its own makes progress or is given up.
fn pick_ready(
    sql: &mut dyn Sql,
    filter: &Filter<'_>,
    is_child: bool,
    limit: i64,
) -> Result<Vec<i64>> {
    let oldest = ready(sql, filter, is_child, limit, i64::MAX)?;
    let Some(suspect) = oldest.iter().find(|due| due.is_suspect) else {
        return Ok(oldest.iter().map(|due| due.number).collect());
    };
    let mut picked = Vec::new();
    if !suspects::holds_one(sql, &filter.request.worker)? {
        picked.push(suspect.number);
    }
    let others = ready(sql, filter, is_child, limit - picked.len() as i64, SUSPECT_CRASHES)?;
    picked.extend(others.iter().map(|due| due.number));
    Ok(picked)
}

fn ready(
    sql: &mut dyn Sql,
    filter: &Filter<'_>,
    is_child: bool,
    limit: i64,
    crashes_below: i64,
) -> Result<Vec<Due>> {
    let Filter { request, unmet, skip, subtree } = filter;
    let scope = request.scope.as_ref();
    let rows = sql.query(
        READY,
        params![is_child, scope, unmet, limit, subtree, &request.worker, skip, crashes_below],
    )?;
    rows.into_iter().map(Due::read).collect()
}

fn take(
    sql: &mut dyn Sql,
    request: &ClaimRequest,
    numbers: Vec<i64>,
    slotted: bool,
) -> Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for number in numbers {
        let taken = sql.first(
            "UPDATE sessions SET owner = ?2, keeper = NULL, epoch = epoch + 1, last_commit = 0, retrying = 0
             WHERE number = ?1 RETURNING record, epoch, crashes, retrials, touched_at, last_letter, checkpoint",
            params![number, &request.worker],
        )?;
        let Some(mut taken) = taken else { continue };
        let session: SessionRecord = taken.json()?;
        let epoch = taken.int()?;
        let crashes = taken.count()?;
        let retrials = taken.count()?;
        let touched_at = taken.int()?;
        let has_had_messages = taken.flag()?;
        let checkpoint = taken.int()?;
        let state = inbox::state(sql, number, &session.key, has_had_messages.then_some(0))?;
        let journal =
            queries::journal(sql, number, if request.from_checkpoint { checkpoint } else { 0 })?;
        claims.push(Claim {
            session,
            epoch,
            slotted,
            journal,
            state,
            crashes,
            retrials,
            touched_at,
        });
    }
    Ok(claims)
}

/// Archives the sessions whose time has come, unless a child of theirs is live or their report is still unread.
fn archive(sql: &mut dyn Sql, now: i64) -> Result<Vec<SessionRecord>> {
    let due = sql.query(
        "SELECT number, record FROM sessions s WHERE archive_at IS NOT NULL AND archive_at <= ?1
           AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.requester = s.key AND r.ended_at IS NULL)
           AND NOT EXISTS (SELECT 1 FROM runs r JOIN inbox i ON i.run = r.id WHERE r.session = s.number)
         ORDER BY archive_at LIMIT ?2 /*lock or skip*/",
        params![now, UNSLOTTED_BATCH],
    )?;
    let mut archived = Vec::new();
    for mut row in due {
        sql.execute(
            "UPDATE sessions SET archive_at = NULL, archived = 1 WHERE number = ?1",
            params![row.int()?],
        )?;
        archived.push(SessionRecord { archived: true, ..row.json()? });
    }
    Ok(archived)
}

fn next_due_ms(sql: &mut dyn Sql, now: i64) -> Result<Option<u64>> {
    let timers = sql.first(
        "SELECT (SELECT MIN(wake_at) FROM sessions WHERE wake_at IS NOT NULL AND wake_at > ?1),
                (SELECT MIN(archive_at) FROM sessions WHERE archive_at IS NOT NULL AND archive_at > ?1),
                (SELECT MIN(due_at) FROM outbox WHERE due_at IS NOT NULL AND due_at > ?1)",
        params![now],
    )?;
    let Some(mut timers) = timers else { return Ok(None) };
    let next =
        [timers.maybe_int()?, timers.maybe_int()?, timers.maybe_int()?].into_iter().flatten().min();
    Ok(next.map(|at| at.abs_diff(now)))
}
