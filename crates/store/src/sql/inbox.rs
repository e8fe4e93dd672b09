//! The messages that wait for a session. The column `last_letter` holds the id of the newest.

use subagent_protocol::{RunId, SessionKey};

use super::connection::{Result, Row, Sql, params};
use crate::{Committed, StoredMessage};

/// Adds a message and makes its receiver ready. The caller has serialised on the tree.
pub(super) fn deliver(
    sql: &mut dyn Sql,
    to: &SessionKey,
    run: Option<&RunId>,
    body: &str,
) -> Result<()> {
    let now = sql.now()?;
    let receiver = sql.first(
        "UPDATE sessions SET last_letter = last_letter + 1, ready_at = COALESCE(ready_at, ?2), touched_at = ?2
         WHERE key = ?1 RETURNING number, last_letter",
        params![to, now],
    )?;
    if let Some(mut receiver) = receiver {
        sql.execute(
            "INSERT INTO inbox (session, id, run, body) VALUES (?1, ?2, ?3, ?4)",
            params![receiver.int()?, receiver.int()?, run, body],
        )?;
        sql.wake_others();
    }
    Ok(())
}

/// Takes a message out of an inbox.
pub(super) fn remove(sql: &mut dyn Sql, session: i64, id: i64) -> Result<Option<StoredMessage>> {
    let row = sql.first(
        "DELETE FROM inbox WHERE session = ?1 AND id = ?2 RETURNING id, run, body",
        params![session, id],
    )?;
    row.map(message).transpose()
}

/// What a session's owner needs to know, with the messages after `seen` if there can be any.
pub(super) fn state(
    sql: &mut dyn Sql,
    number: i64,
    key: &SessionKey,
    seen: Option<i64>,
) -> Result<Committed> {
    let rows = match seen {
        Some(seen) => sql.query(
            "SELECT id, run, body FROM inbox WHERE session = ?1 AND id > ?2 ORDER BY id",
            params![number, seen],
        )?,
        None => Vec::new(),
    };
    let messages = rows.into_iter().map(message).collect::<Result<_>>()?;
    let live_children =
        sql.number("SELECT COUNT(*) FROM runs WHERE report_to = ?1", params![key])?;
    Ok(Committed {
        closed: false,
        letters: messages,
        live_children: live_children.try_into().unwrap_or(u32::MAX),
        now: sql.now()?,
    })
}

fn message(mut row: Row) -> Result<StoredMessage> {
    Ok(StoredMessage { id: row.int()?, run: row.maybe_text()?.map(RunId::from), body: row.text()? })
}
