//! Ordering the runs of a session, and of all sessions below it, to stop.

use subagent_protocol::RunId;

use super::connection::{Result, Sql, params};
use super::{inbox, queries};
use crate::{SessionRecord, StopOrder};

pub(super) fn stop(sql: &mut dyn Sql, order: &StopOrder) -> Result<Vec<RunId>> {
    let Some((_, target)) = queries::session(sql, &order.session)? else {
        return Ok(Vec::new());
    };
    sql.serialise_on(target.root().as_str())?;
    let live = sql.query(
        "SELECT r.id, r.stopping, r.report_to, (SELECT record FROM sessions s WHERE s.number = r.session)
         FROM runs r WHERE r.root = ?1 AND r.ended_at IS NULL ORDER BY r.session + 0 DESC, r.number DESC",
        params![target.root()],
    )?;
    let mut stopped = Vec::new();
    for mut row in live {
        let run = RunId::from(row.text()?);
        let already_stopping = row.flag()?;
        let mut report_to = row.maybe_text()?;
        let session: SessionRecord = row.json()?;
        let is_target = session.key == target.key;
        if !is_target && !session.lineage.contains(&target.key) {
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
        stopped.push(run);
    }
    stopped.reverse();
    Ok(stopped)
}
