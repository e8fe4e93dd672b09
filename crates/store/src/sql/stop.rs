//! Ordering runs to stop: those of a session and of all sessions below it, or one turn and what it started.

use std::collections::HashMap;

use subagent_protocol::{RunId, RunResult, Status};

use super::connection::{Result, Sql, params};
use super::{inbox, queries};
use crate::{RunRecord, SessionRecord, StopOrder};

pub(super) fn stop(sql: &mut dyn Sql, order: &StopOrder) -> Result<Vec<RunId>> {
    let Some((_, target)) = queries::session(sql, &order.session)? else {
        return Ok(Vec::new());
    };
    sql.serialise_on(target.root().as_str())?;
    let live = sql.query(
        "SELECT r.id, r.stopping, r.report_to, r.status, (SELECT record FROM sessions s WHERE s.number = r.session)
         FROM runs r WHERE r.root = ?1 AND r.ended_at IS NULL ORDER BY r.session + 0 DESC, r.number DESC",
        params![target.root()],
    )?;
    let mut parents = HashMap::new();
    let mut stopped = Vec::new();
    for mut row in live {
        let run = RunId::from(row.text()?);
        let already_stopping = row.flag()?;
        let mut report_to = row.maybe_text()?;
        let is_queued = row.text()? == Status::Queued.as_str();
        let session: SessionRecord = row.json()?;
        let is_target = session.key == target.key;
        if !is_target && !session.lineage.contains(&target.key) {
            continue;
        }
        if let Some(turn) = &order.turn
            && !descends_from(sql, &run, turn, &mut parents)?
        {
            continue;
        }
        // An orphan that reports past the target has a requester that goes on, and that may be waiting for it.
        let reports_past_target =
            target.lineage.iter().any(|ancestor| report_to.as_deref() == Some(ancestor.as_str()));
        if !is_target && !reports_past_target {
            report_to = None;
        }
        sql.execute(
            "UPDATE runs SET stopping = 1, report_to = ?2 WHERE id = ?1",
            params![&run, report_to.as_ref()],
        )?;
        if !already_stopping {
            inbox::deliver(sql, &session.key, Some(&run), &order.body)?;
            sql.execute("UPDATE sessions SET wake_at = 0 WHERE key = ?1", params![&session.key])?;
        }
        if is_queued && order.turn.as_ref() == Some(&run) {
            end_queued_turn(sql, &run)?;
        }
        stopped.push(run);
    }
    stopped.reverse();
    Ok(stopped)
}

/// Whether `run` is `turn`, or was started by it or by one of its descendants. `parents` remembers what was read.
fn descends_from(
    sql: &mut dyn Sql,
    run: &RunId,
    turn: &RunId,
    parents: &mut HashMap<RunId, Option<RunId>>,
) -> Result<bool> {
    let mut next = Some(run.clone());
    while let Some(run) = next {
        if run == *turn {
            return Ok(true);
        }
        if !parents.contains_key(&run) {
            let parent = match sql.first("SELECT record FROM runs WHERE id = ?1", params![&run])? {
                Some(mut row) => row.json::<RunRecord>()?.parent_run,
                None => None,
            };
            parents.insert(run.clone(), parent);
        }
        next = parents.get(&run).cloned().flatten();
    }
    Ok(false)
}

/// A turn that waits behind another must not wait for that to be killed. Its worker ends it again, before any effect.
fn end_queued_turn(sql: &mut dyn Sql, turn: &RunId) -> Result<()> {
    let Some(mut row) = sql.first("SELECT result FROM runs WHERE id = ?1", params![turn])? else {
        return Ok(());
    };
    let mut result: RunResult = row.json()?;
    result.status = Status::Killed;
    result.error = Some("the run was killed".to_owned());
    let now = sql.now()?;
    sql.execute(
        "UPDATE runs SET status = ?2, ended_at = ?3, result = ?4, stopping = 0 WHERE id = ?1",
        params![turn, result.status.as_str(), now, &serde_json::to_string(&result)?],
    )?;
    sql.wake_others();
    Ok(())
}
