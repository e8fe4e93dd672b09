//! The messages that wait for a session. The column `last_letter` holds the id of the newest.

use subagent_protocol::{RunId, SessionKey};

use super::connection::{Pending, Result, Row, Sql, params};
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

/// The same, for a message that nobody is to read.
pub(super) fn discard(sql: &mut dyn Sql, session: i64, id: i64) -> Result<()> {
    sql.execute("DELETE FROM inbox WHERE session = ?1 AND id = ?2", params![session, id])
}

/// What a session's owner needs to know, on its way. It is asked for after the session's row is locked.
pub(super) struct PendingState {
    live_children: Pending,
    messages: Option<Pending>,
}

impl PendingState {
    pub(super) fn ask(sql: &mut dyn Sql, key: &SessionKey) -> Result<Self> {
        let count = "SELECT COUNT(*) FROM runs WHERE report_to = ?1";
        Ok(Self { live_children: sql.send(count, params![key])?, messages: None })
    }

    /// Also asks for the messages after `seen`.
    pub(super) fn add_messages(&mut self, sql: &mut dyn Sql, number: i64, seen: i64) -> Result<()> {
        self.messages = Some(sql.send(
            "SELECT id, run, body FROM inbox WHERE session = ?1 AND id > ?2 ORDER BY id",
            params![number, seen],
        )?);
        Ok(())
    }

    pub(super) fn read(self, sql: &mut dyn Sql) -> Result<Committed> {
        let rows = match self.messages {
            Some(messages) => messages.rows(sql)?,
            None => Vec::new(),
        };
        Ok(Committed {
            closed: false,
            letters: rows.into_iter().map(message).collect::<Result<_>>()?,
            live_children: self.live_children.number(sql)?.try_into().unwrap_or(u32::MAX),
            now: sql.now()?,
        })
    }
}

fn message(mut row: Row) -> Result<StoredMessage> {
    Ok(StoredMessage { id: row.int()?, run: row.maybe_text()?.map(RunId::from), body: row.text()? })
}
