use subagent_protocol::{RunId, SessionKey};

use super::connection::{Result, Sql, params};
use crate::{Committed, StoredMessage};

/// Adds a letter and makes its receiver ready. The caller has serialised on the tree.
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

/// Takes a letter out of an inbox.
pub(super) fn remove(sql: &mut dyn Sql, session: i64, id: i64) -> Result<Option<StoredMessage>> {
    let row = sql.first(
        "DELETE FROM inbox WHERE session = ?1 AND id = ?2 RETURNING run, body",
        params![session, id],
    )?;
    row.map(|mut row| Ok(StoredMessage::new(id, row.maybe_text()?.map(RunId::from), row.text()?)))
        .transpose()
}

/// What a session's owner needs to know, with the letters after `seen` if there can be any.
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
    let letters = rows
        .into_iter()
        .map(|mut row| {
            Ok(StoredMessage::new(row.int()?, row.maybe_text()?.map(RunId::from), row.text()?))
        })
        .collect::<Result<_>>()?;
    let live_children =
        sql.number("SELECT COUNT(*) FROM runs WHERE report_to = ?1", params![key])?;
    Ok(Committed {
        closed: false,
        letters,
        live_children: live_children.try_into().unwrap_or(u32::MAX),
        now: sql.now()?,
    })
}
