//! Applying one step of a claimed session.

use subagent_protocol::{RunId, SessionKey, Spent, Status};

use super::admission::insert_run;
use super::connection::{Result, Row, Sql, params};
use super::inbox::PendingState;
use super::{accounts, blobs, documents, inbox, outbox};
use crate::{Commit, Committed, Release, RunEnd};

struct SessionRow {
    number: i64,
    is_child: bool,
    scope: String,
    owned: bool,
    last_commit: i64,
    last_commit_closed: bool,
    journal_length: i64,
    last_message: i64,
}

/// `None` means that the claim is fenced.
pub(super) fn commit(sql: &mut dyn Sql, commit: &Commit) -> Result<Option<Committed>> {
    sql.serialise_on(commit.root.as_str())?;
    let row = sql.send(
        "SELECT number, is_child, scope, owner, last_commit, last_commit_closed, journal_length, last_letter
         FROM sessions WHERE key = ?1 AND epoch = ?2 /*lock*/",
        params![&commit.session, commit.epoch],
    )?;
    let mut state = PendingState::ask(sql, &commit.session)?;
    let Some(session) = row.first(sql)?.map(session_row).transpose()? else { return Ok(None) };
    if session.last_message > commit.seen {
        state.add_messages(sql, session.number, commit.seen)?;
    }
    let mut state = state.read(sql)?;
    if session.last_commit == commit.sequence {
        state.closed = session.last_commit_closed;
    } else if session.owned && session.last_commit + 1 == commit.sequence {
        state.closed = state.letters.is_empty();
        apply(sql, &session, commit, state.closed)?;
    } else {
        return Ok(None);
    }
    Ok(Some(state))
}

fn session_row(mut row: Row) -> Result<SessionRow> {
    Ok(SessionRow {
        number: row.int()?,
        is_child: row.flag()?,
        scope: row.text()?,
        owned: row.maybe_text()?.is_some(),
        last_commit: row.int()?,
        last_commit_closed: row.flag()?,
        journal_length: row.int()?,
        last_message: row.int()?,
    })
}

fn apply(sql: &mut dyn Sql, session: &SessionRow, commit: &Commit, closes: bool) -> Result<()> {
    let now = sql.now()?;
    let end = if closes { commit.end.as_ref() } else { None };
    let release = if closes { commit.release } else { None };
    let mut length = append(sql, session.number, session.journal_length, &commit.entries)?;
    blobs::keep(sql, session.number, &commit.attachments)?;
    if let Some(position) = commit.checkpoint {
        let position = i64::try_from(position).unwrap_or(0);
        sql.execute(
            "UPDATE sessions SET checkpoint = ?2 WHERE number = ?1",
            params![session.number, position],
        )?;
    }
    for id in &commit.consumed {
        inbox::discard(sql, session.number, *id)?;
    }
    if let Some(run) = &commit.opens {
        insert_run(sql, &commit.session, commit.root.as_str(), run)?;
    }
    if let Some((run, status)) = &commit.status {
        // A session that fails to park is not waiting.
        if closes || *status != Status::Waiting {
            set_status(sql, run, *status)?;
        }
    }
    for (account, usage) in &commit.charges {
        accounts::charge(sql, account, &Spent::new(*usage, 0))?;
    }
    for message in &commit.outgoing {
        outbox::enqueue(sql, &session.scope, message)?;
    }
    if !commit.documents.is_empty() {
        documents::edit(sql, &commit.documents)?;
    }
    if let Some((run, report)) = &commit.interim_report
        && let Some(requester) = reports_to(sql, run)?
    {
        inbox::deliver(sql, &requester, Some(run), report)?;
    }
    if let Some(end) = end {
        length = append(sql, session.number, length, &end.entries)?;
        end_run(sql, session, &commit.session, end)?;
    }
    sql.execute(
        "UPDATE sessions SET last_commit = ?2, last_commit_closed = ?3, journal_length = ?4, touched_at = ?5,
             crashes = CASE WHEN ?6 = 1 THEN 0 ELSE crashes END, retrials = CASE WHEN ?6 = 1 THEN 0 ELSE retrials END
         WHERE number = ?1",
        params![session.number, commit.sequence, closes, length, now, commit.progress || end.is_some()],
    )?;
    if let Some(release) = release {
        release_claim(sql, session, release, commit.retries)?;
    }
    let changes_a_run = end.is_some() || commit.opens.is_some() || commit.status.is_some();
    if changes_a_run || release.is_some() {
        sql.wake_others();
    }
    Ok(())
}

/// Writes entries from position `length` on, and returns the new length.
fn append(sql: &mut dyn Sql, session: i64, length: i64, entries: &[String]) -> Result<i64> {
    for (position, entry) in (length..).zip(entries) {
        sql.execute(
            "INSERT INTO journal (session, position, entry) VALUES (?1, ?2, ?3)",
            params![session, position, entry],
        )?;
    }
    Ok(length + entries.len() as i64)
}

fn release_claim(
    sql: &mut dyn Sql,
    session: &SessionRow,
    release: Release,
    retries: bool,
) -> Result<()> {
    let (ready_at, wake_at) = match release {
        Release::Park(wake_at) | Release::Keep(wake_at) => (None, wake_at),
        Release::Ready => (Some(sql.now()?), None),
    };
    let pins_worker = matches!(release, Release::Keep(_));
    sql.execute(
        "UPDATE sessions SET keeper = CASE WHEN ?4 = 1 THEN owner END, owner = NULL, ready_at = ?2, wake_at = ?3,
             retrying = ?5
         WHERE number = ?1",
        params![session.number, ready_at, wake_at, pins_worker, retries],
    )
}

fn set_status(sql: &mut dyn Sql, run: &RunId, status: Status) -> Result<()> {
    let now = sql.now()?;
    sql.execute(
        "UPDATE runs SET status = ?2, started_at = COALESCE(started_at, ?3) WHERE id = ?1 AND ended_at + 0 IS NULL",
        params![run, status.as_str(), now],
    )?;
    Ok(())
}

fn reports_to(sql: &mut dyn Sql, run: &RunId) -> Result<Option<SessionKey>> {
    match sql.first("SELECT report_to FROM runs WHERE id = ?1", params![run])? {
        Some(mut row) => Ok(row.maybe_text()?.map(SessionKey::from)),
        None => Ok(None),
    }
}

fn end_run(sql: &mut dyn Sql, session: &SessionRow, key: &SessionKey, end: &RunEnd) -> Result<()> {
    let now = sql.now()?;
    let run = &end.result.run_id;
    let requester = reports_to(sql, run)?;
    sql.execute(
        "UPDATE runs SET status = ?2, ended_at = ?3, result = ?4, report_to = NULL, stopping = 0 WHERE id = ?1",
        params![run, end.result.status.as_str(), now, &serde_json::to_string(&end.result)?],
    )?;
    if let Some(requester) = &requester {
        inbox::deliver(sql, requester, Some(run), &end.report)?;
    }
    for id in &end.discarded {
        inbox::discard(sql, session.number, *id)?;
    }
    for id in &end.forwarded {
        let Some(message) = inbox::remove(sql, session.number, *id)? else { continue };
        if let Some(requester) = &requester {
            inbox::deliver(sql, requester, message.run.as_ref(), &message.body)?;
        }
    }
    if session.is_child {
        sql.execute(
            "UPDATE runs SET report_to = ?2 WHERE report_to = ?1",
            params![key, requester.as_ref()],
        )?;
    }
    if let Some(message) = &end.outgoing {
        outbox::enqueue(sql, &session.scope, message)?;
    }
    if let Some(delay) = end.archive_after_ms {
        let archive_at = now.saturating_add(delay);
        sql.execute(
            "UPDATE sessions SET archive_at = ?2 WHERE number = ?1",
            params![session.number, archive_at],
        )?;
    }
    Ok(())
}
