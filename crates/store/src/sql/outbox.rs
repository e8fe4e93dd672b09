//! Outgoing messages, which wait until a channel has delivered them.

use subagent_protocol::Outgoing;

use super::connection::{Result, Row, Sql, name_list, params};
use crate::{ClaimRequest, Delivery, OutboxEntry};

pub(super) fn enqueue(sql: &mut dyn Sql, scope: &str, message: &Outgoing) -> Result<()> {
    let now = sql.now()?;
    sql.execute(
        "INSERT INTO outbox (key, scope, channel, route, due_at, message) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT (key) DO NOTHING",
        params![
            &message.idempotency_key,
            scope,
            &message.route.channel,
            &serde_json::to_string(&message.route)?,
            now,
            &serde_json::to_string(message)?,
        ],
    )?;
    sql.wake_others();
    Ok(())
}

pub(super) fn take(sql: &mut dyn Sql, request: &ClaimRequest) -> Result<Vec<OutboxEntry>> {
    if request.channels.is_empty() {
        return Ok(Vec::new());
    }
    let now = sql.now()?;
    let channels = name_list(request.channels.iter().map(String::as_str));
    let rows = sql.query(
        "UPDATE outbox SET owner = ?1 WHERE number IN (
             SELECT number FROM outbox
             WHERE number IN (SELECT MIN(number) FROM outbox WHERE due_at IS NOT NULL GROUP BY route)
               AND owner IS NULL AND due_at <= ?2 AND (?3 IS NULL OR scope = ?3)
               AND replace(?4, '|' || channel || '|', '') <> ?4 /*lock or skip*/)
         RETURNING message, attempts, due_at, error",
        params![&request.worker, now, request.scope.as_ref(), &channels],
    )?;
    rows.into_iter().map(entry).collect()
}

pub(super) fn record_delivery(sql: &mut dyn Sql, key: &str, delivery: &Delivery) -> Result<bool> {
    const FAILED: &str =
        "UPDATE outbox SET owner = NULL, attempts = attempts + 1, error = ?2, due_at = ?3
                          WHERE key = ?1 RETURNING number";
    let now = sql.now()?;
    let changed = match delivery {
        Delivery::Sent => {
            sql.first("DELETE FROM outbox WHERE key = ?1 RETURNING number", params![key])?
        }
        Delivery::Failed { error, retry_in_ms } => sql.first(
            FAILED,
            params![key, &serde_json::to_string(error)?, now.saturating_add(*retry_in_ms)],
        )?,
        Delivery::Dead(error) => {
            sql.first(FAILED, params![key, &serde_json::to_string(error)?, None::<i64>])?
        }
        Delivery::Retry => sql.first(
            "UPDATE outbox SET attempts = 0, due_at = ?2 WHERE key = ?1 RETURNING number",
            params![key, now],
        )?,
    };
    if changed.is_some() {
        sql.wake_others();
    }
    Ok(changed.is_some())
}

pub(super) fn list(sql: &mut dyn Sql) -> Result<Vec<OutboxEntry>> {
    let rows =
        sql.query("SELECT message, attempts, due_at, error FROM outbox ORDER BY number", &[])?;
    rows.into_iter().map(entry).collect()
}

fn entry(mut row: Row) -> Result<OutboxEntry> {
    Ok(OutboxEntry {
        message: row.json()?,
        attempts: row.count()?,
        dead: row.maybe_int()?.is_none(),
        error: row.maybe_text()?.as_deref().map(serde_json::from_str).transpose()?,
    })
}
