//! Giving a worker what is due. The column `keeper` names the worker to which a session is pinned.
//!
//! A usual claim waits for the database four times, however much it takes: for the clock, for what is due, for the
//! journals and inboxes of that, and for its commit.

use subagent_protocol::SessionKey;

use super::connection::{Pending, Result, Sql, name_list, params};
use super::suspects::{self, SUSPECT_CRASHES};
use super::take::{Due, Taken};
use super::{outbox, workers};
use crate::{ClaimRequest, Claimed, SessionRecord};

/// Bounds one claim of the work that needs no slot. The rest is due at once.
const UNSLOTTED_BATCH: i64 = 256;

/// Sessions whose timer is due. A stop order sets the timer to 0, and abandoning the session then moves it.
const TIMED: &str = "SELECT number, crashes, retrials, epoch, touched_at, last_letter, checkpoint, record
    FROM sessions s
    WHERE wake_at IS NOT NULL AND wake_at <= ?1 AND owner IS NULL AND (keeper IS NULL OR keeper = ?5)
      AND (wake_at = 0
           OR (?6 = 1 AND (?2 IS NULL OR scope = ?2) AND (?4 = '' OR replace(record, ?4, '') <> record)
               AND replace(?7, '|' || key || '|', '') = ?7)
           OR (SELECT COUNT(*) FROM runs r WHERE r.session = s.number AND r.stopping = 1) > 0)
    ORDER BY wake_at LIMIT ?3 /*lock or skip*/";

const READY: &str = "SELECT number, crashes, retrials, epoch, touched_at, last_letter, checkpoint, record
    FROM sessions
    WHERE ready_at IS NOT NULL AND owner IS NULL AND is_child = ?1 AND (?2 IS NULL OR scope = ?2)
      AND replace(?3, '|' || needs || '|', '') = ?3 AND (?5 = '' OR replace(record, ?5, '') <> record)
      AND (keeper IS NULL OR keeper = ?6) AND replace(?7, '|' || key || '|', '') = ?7 AND crashes < ?8
    ORDER BY ready_at, number LIMIT ?4 /*lock or skip*/";

const STOPPING: &str = "SELECT (SELECT key FROM sessions s WHERE s.number = r.session), r.id FROM runs r WHERE r.stopping = 1";

/// The sessions whose time has come, unless a child of theirs is live or their report is still unread.
const TO_ARCHIVE: &str =
    "SELECT number, record FROM sessions s WHERE archive_at IS NOT NULL AND archive_at <= ?1
      AND NOT EXISTS (SELECT 1 FROM runs r WHERE r.requester = s.key AND r.ended_at IS NULL)
      AND NOT EXISTS (SELECT 1 FROM runs r JOIN inbox i ON i.run = r.id WHERE r.session = s.number)
    ORDER BY archive_at LIMIT ?2 /*lock or skip*/";

const NEXT_TIMERS: &str =
    "SELECT (SELECT MIN(wake_at) FROM sessions WHERE wake_at IS NOT NULL AND wake_at > ?1),
    (SELECT MIN(archive_at) FROM sessions WHERE archive_at IS NOT NULL AND archive_at > ?1),
    (SELECT MIN(due_at) FROM outbox WHERE due_at IS NOT NULL AND due_at > ?1)";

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

/// The oldest ready children, which each take a slot, or the oldest ready sessions of the top level.
struct Queue {
    is_child: bool,
    limit: i64,
    oldest: Pending,
}

pub(super) fn claim(sql: &mut dyn Sql, request: &ClaimRequest) -> Result<Claimed> {
    workers::serialise_on(sql, &request.worker)?;
    let now = sql.now()?;
    let filter = Filter::new(request)?;

    let timed = ask_for_timed(sql, &filter, now)?;
    let mut queues = ask_for_queues(sql, &filter)?;
    let stopping = sql.send(STOPPING, &[])?;
    let to_archive = sql.send(TO_ARCHIVE, params![now, UNSLOTTED_BATCH])?;
    let timers = sql.send(NEXT_TIMERS, params![now])?;
    let mut claimed = Claimed { messages: outbox::take(sql, request)?, ..Claimed::default() };

    let mut taken = Vec::new();
    let timed = Due::read_all(sql, timed)?;
    if !timed.is_empty() {
        for due in timed {
            // A suspect joins the queue instead.
            let is_queued = due.is_suspect() && suspects::enqueue(sql, due.number, now)?;
            if !is_queued {
                taken.push(Taken::new(sql, request, due, false)?);
            }
        }
        // Some of these have left a queue, or joined one.
        queues = ask_for_queues(sql, &filter)?;
    }
    for queue in queues {
        let slotted = queue.is_child;
        for due in pick(sql, &filter, queue)? {
            taken.push(Taken::new(sql, request, due, slotted)?);
        }
    }
    claimed.sessions = taken.into_iter().map(|taken| taken.read(sql)).collect::<Result<_>>()?;

    for mut row in stopping.rows(sql)? {
        claimed.stopping.push((row.text()?.into(), row.text()?.into()));
    }
    claimed.archived = archive(sql, to_archive)?;
    let unslotted = claimed.sessions.iter().filter(|claim| !claim.slotted).count();
    let more_is_due = unslotted as i64 >= UNSLOTTED_BATCH || !claimed.archived.is_empty();
    claimed.next_due_ms = if more_is_due { Some(0) } else { next_due_ms(sql, timers, now)? };
    Ok(claimed)
}

fn ask_for_timed(sql: &mut dyn Sql, filter: &Filter<'_>, now: i64) -> Result<Pending> {
    let Filter { request, skip, subtree, .. } = filter;
    let scope = request.scope.as_ref();
    sql.send(
        TIMED,
        params![now, scope, UNSLOTTED_BATCH, subtree, &request.worker, request.unslotted, skip],
    )
}

fn ask_for_queues(sql: &mut dyn Sql, filter: &Filter<'_>) -> Result<Vec<Queue>> {
    let top_level = if filter.request.unslotted { UNSLOTTED_BATCH } else { 0 };
    let slots = i64::try_from(filter.request.slots).unwrap_or(i64::MAX);
    let mut queues = Vec::new();
    for (is_child, limit) in [(false, top_level), (true, slots)] {
        if limit > 0 {
            let oldest = ask_for_ready(sql, filter, is_child, limit, i64::MAX)?;
            queues.push(Queue { is_child, limit, oldest });
        }
    }
    Ok(queues)
}

fn ask_for_ready(
    sql: &mut dyn Sql,
    filter: &Filter<'_>,
    is_child: bool,
    limit: i64,
    crashes_below: i64,
) -> Result<Pending> {
    let Filter { request, unmet, skip, subtree } = filter;
    let scope = request.scope.as_ref();
    sql.send(
        READY,
        params![is_child, scope, unmet, limit, subtree, &request.worker, skip, crashes_below],
    )
}

/// The sessions to take from a queue, oldest first, such that the worker then holds at most one suspect.
///
/// The other suspects need no timer: a worker claims again when its own makes progress or is given up.
fn pick(sql: &mut dyn Sql, filter: &Filter<'_>, queue: Queue) -> Result<Vec<Due>> {
    let mut oldest = Due::read_all(sql, queue.oldest)?;
    let Some(suspect) = oldest.iter().position(Due::is_suspect) else { return Ok(oldest) };
    let mut picked = Vec::new();
    if !suspects::holds_one(sql, &filter.request.worker)? {
        picked.push(oldest.swap_remove(suspect));
    }
    let room = queue.limit - picked.len() as i64;
    let others = ask_for_ready(sql, filter, queue.is_child, room, SUSPECT_CRASHES)?;
    picked.extend(Due::read_all(sql, others)?);
    Ok(picked)
}

fn archive(sql: &mut dyn Sql, due: Pending) -> Result<Vec<SessionRecord>> {
    let mut archived = Vec::new();
    for mut row in due.rows(sql)? {
        sql.execute(
            "UPDATE sessions SET archive_at = NULL, archived = 1 WHERE number = ?1",
            params![row.int()?],
        )?;
        archived.push(SessionRecord { archived: true, ..row.json()? });
    }
    Ok(archived)
}

fn next_due_ms(sql: &mut dyn Sql, timers: Pending, now: i64) -> Result<Option<u64>> {
    let Some(mut timers) = timers.first(sql)? else { return Ok(None) };
    let next =
        [timers.maybe_int()?, timers.maybe_int()?, timers.maybe_int()?].into_iter().flatten().min();
    Ok(next.map(|at| at.abs_diff(now)))
}
