//! Reading sessions, journals, runs and the backlog.

use std::fmt::Write;

use subagent_protocol::{RunResult, SessionKey, Status};

use super::connection::{Param, Pending, Result, Row, Sql, params};
use crate::{Backlog, RunQuery, RunRecord, SessionRecord, StoreError};

const SILENT: &str =
    "EXISTS (SELECT 1 FROM sessions s WHERE s.number = runs.session AND s.touched_at < ?
    AND NOT EXISTS (SELECT 1 FROM inbox i WHERE i.session = s.number)
    AND NOT EXISTS (SELECT 1 FROM workers w WHERE w.id = s.owner AND w.alive_until >= ?))";

pub(super) fn session(sql: &mut dyn Sql, key: &SessionKey) -> Result<Option<(i64, SessionRecord)>> {
    let row =
        sql.first("SELECT number, archived, record FROM sessions WHERE key = ?1", params![key])?;
    let Some(mut row) = row else { return Ok(None) };
    let number = row.int()?;
    let session = SessionRecord { archived: row.flag()?, ..row.json()? };
    Ok(Some((number, session)))
}

pub(super) fn journal(sql: &mut dyn Sql, session: i64, from: i64) -> Result<Vec<String>> {
    let entries = ask_for_journal(sql, session, from)?;
    read_journal(sql, entries)
}

pub(super) fn ask_for_journal(sql: &mut dyn Sql, session: i64, from: i64) -> Result<Pending> {
    sql.send(
        "SELECT entry FROM journal WHERE session = ?1 AND position >= ?2 ORDER BY position",
        params![session, from],
    )
}

pub(super) fn read_journal(sql: &mut dyn Sql, entries: Pending) -> Result<Vec<String>> {
    entries.rows(sql)?.into_iter().map(|mut row| row.text()).collect()
}

pub(super) fn journal_from_checkpoint(sql: &mut dyn Sql, key: &SessionKey) -> Result<Vec<String>> {
    let row = sql.first("SELECT number, checkpoint FROM sessions WHERE key = ?1", params![key])?;
    let Some(mut row) = row else { return Ok(Vec::new()) };
    let number = row.int()?;
    let checkpoint = row.int()?;
    journal(sql, number, checkpoint)
}

pub(super) fn runs(sql: &mut dyn Sql, query: &RunQuery) -> Result<Vec<RunRecord>> {
    let past_prefix = query.id_prefix.as_ref().map(|prefix| format!("{prefix}{}", char::MAX));
    let ended_after = match query.recent_ms {
        Some(window) if window > 0 => Some(sql.now()?.saturating_sub(window).max(0)),
        _ => None,
    };
    let only_live = (query.recent_ms.is_some() && ended_after.is_none())
        || query.status.is_some_and(|status| !status.is_terminal());
    // When an index picks out a few rows, the planner must not walk the whole table in the order of numbers.
    let by_key = [&query.session, &query.requester, &query.root].iter().any(|key| key.is_some());
    let picks_few = by_key || only_live || ended_after.is_some() || past_prefix.is_some();
    let number = if picks_few { "number + 0" } else { "number" };
    let before = format!("{number} < ?");
    let silent_since = match query.silent_ms {
        Some(silence) => Some(sql.now()?.saturating_sub(silence)),
        None => None,
    };
    let filters: [(&str, Param<'_>); 12] = [
        ("id = ?", query.id.as_ref().into()),
        ("id >= ?", query.id_prefix.as_ref().into()),
        ("id < ?", past_prefix.as_ref().into()),
        ("session = (SELECT number FROM sessions WHERE key = ?)", query.session.as_ref().into()),
        ("requester = ?", query.requester.as_ref().into()),
        ("root = ?", query.root.as_ref().into()),
        ("run_group = ?", query.group.as_ref().into()),
        ("status = ?", query.status.map(|status| status.as_str()).into()),
        ("created_at >= ?", query.created_from.into()),
        ("created_at <= ?", query.created_until.into()),
        (&before, query.before.into()),
        (SILENT, silent_since.into()),
    ];
    let mut statement = String::from(
        "SELECT number, status, created_at, started_at, ended_at, result, record FROM runs WHERE 1 = 1",
    );
    let mut params = Vec::new();
    for (filter, param) in filters {
        if !matches!(param, Param::Int(None) | Param::Text(None)) {
            params.push(param);
            let _ =
                write!(statement, " AND {}", filter.replace('?', &format!("?{}", params.len())));
        }
    }
    if query.children_only {
        statement.push_str(" AND is_child = 1");
    }
    if query.turns_only {
        statement.push_str(" AND is_child = 0");
    }
    if !picks_few && query.status.is_some_and(|status| status != Status::Success) {
        // A planner uses a partial index only for a query that repeats its condition.
        statement.push_str(" AND status <> 'success' AND ended_at IS NOT NULL");
    }
    // Only the forms with COALESCE can use the index of all runs by their end.
    let has_better_index = by_key || query.group.is_some() || query.id.is_some();
    let live = if has_better_index { "ended_at IS NULL" } else { "COALESCE(ended_at, 0) = 0" };
    let end = if has_better_index { "ended_at" } else { "COALESCE(ended_at, 0)" };
    if only_live {
        let _ = write!(statement, " AND {live}");
    } else if ended_after.is_some() {
        // With OR in place of the union, both planners read a requester's whole history.
        params.push(ended_after.into());
        statement = format!(
            "SELECT * FROM ({statement} AND {live} UNION ALL {statement} AND {end} > ?{}
                AND (SELECT archived FROM sessions s WHERE s.number = session) = 0) recent",
            params.len()
        );
    }
    params.push(query.limit.map_or(i64::MAX, i64::from).into());
    let _ = write!(statement, " ORDER BY {number} DESC LIMIT ?{}", params.len());
    sql.query(&statement, &params)?.into_iter().map(run_record).collect()
}

fn run_record(mut row: Row) -> Result<RunRecord> {
    let number = row.int()?;
    let status = row.text()?.parse().map_err(|error| StoreError::Damaged(format!("{error}")))?;
    let created_at = row.int()?;
    let started_at = row.maybe_int()?;
    let ended_at = row.maybe_int()?;
    let mut result: RunResult = row.json()?;
    result.status = status;
    Ok(RunRecord { result, number, created_at, started_at, ended_at, ..row.json()? })
}

pub(super) fn backlog(sql: &mut dyn Sql, scope: Option<&str>) -> Result<Backlog> {
    let row = sql.first(
        "SELECT (SELECT COUNT(*) FROM sessions WHERE owner IS NOT NULL AND (?1 IS NULL OR scope = ?1)),
                (SELECT COUNT(*) FROM sessions
                 WHERE ready_at IS NOT NULL AND owner IS NULL AND (?1 IS NULL OR scope = ?1)),
                (SELECT COUNT(*) FROM sessions
                 WHERE retrying = 1 AND ready_at IS NULL AND (?1 IS NULL OR scope = ?1)),
                (SELECT COUNT(*) FROM runs r WHERE COALESCE(r.ended_at, 0) = 0
                 AND (?1 IS NULL OR (SELECT scope FROM sessions s WHERE s.number = r.session) = ?1)),
                (SELECT COUNT(*) FROM outbox WHERE due_at IS NOT NULL AND (?1 IS NULL OR scope = ?1))",
        params![scope],
    )?;
    let Some(mut row) = row else { return Ok(Backlog::default()) };
    let claimed = u64::from(row.count()?);
    let ready = u64::from(row.count()?);
    let retrying = u64::from(row.count()?);
    Ok(Backlog {
        sessions: claimed + ready + retrying,
        claimed,
        retrying,
        runs: row.count()?.into(),
        messages: row.count()?.into(),
    })
}
