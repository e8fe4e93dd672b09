//! Starting and addressing runs. Every limit is checked in the transaction that it guards.

use subagent_protocol::{Account, Budget, RunId, SessionKey, Spent, Usage};

use super::connection::{Pending, Result, Sql, params};
use super::{accounts, blobs, documents, inbox, queries};
use crate::{Admission, DocumentEdit, NewMessage, NewSession, RunKind, RunRecord};

const SESSION_NUMBER: &str = "SELECT number FROM sessions WHERE key = ?1";

pub(super) fn create(sql: &mut dyn Sql, new: &NewSession) -> Result<Admission> {
    let session = &new.session;
    sql.serialise_on(session.root().as_str())?;
    // The children of an outside host are each a tree of their own, and still share one limit.
    if session.lineage.is_empty()
        && let Some(host) = new.run.as_ref().and_then(|run| run.requester.as_ref())
    {
        sql.serialise_on(host.as_str())?;
    }
    let existing = sql.send(SESSION_NUMBER, params![&session.key])?;
    let refusal = match &new.run {
        Some(run) => refusal(sql, run, new.max_children)?,
        None => None,
    };
    if existing.first(sql)?.is_some() {
        return Ok(Admission::Exists);
    }
    if let Some(refusal) = refusal {
        return Ok(refusal);
    }
    let now = sql.now()?;
    let has_work = new.run.as_ref().is_some_and(|run| !run.result.status.is_terminal());
    sql.execute(
        "INSERT INTO sessions (key, root, scope, needs, is_child, journal_length, touched_at, ready_at, record)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
        params![
            &session.key,
            session.root(),
            &session.scope,
            &session.needs,
            session.depth > 0,
            new.entries.len() as i64,
            now,
            has_work.then_some(now),
            &serde_json::to_string(session)?,
        ],
    )?;
    // The rows below find the session by its key, since waiting for its number would be a round trip.
    for (position, entry) in (0_i64..).zip(&new.entries) {
        sql.execute(
            "INSERT INTO journal (session, position, entry) VALUES ((SELECT number FROM sessions WHERE key = ?1), ?2, ?3)",
            params![&session.key, position, entry],
        )?;
    }
    if !new.attachments.is_empty() {
        let number = sql.number(SESSION_NUMBER, params![&session.key])?;
        blobs::keep(sql, number, &new.attachments)?;
    }
    if let Some(run) = &new.run {
        insert_run(sql, &session.key, session.root().as_str(), run)?;
        sql.wake_others();
    }
    Ok(Admission::Accepted)
}

pub(super) fn post(sql: &mut dyn Sql, message: &NewMessage) -> Result<Admission> {
    let Some((number, session)) = queries::session(sql, &message.session)? else {
        return Ok(Admission::NoSession);
    };
    sql.serialise_on(session.root().as_str())?;
    // Pruning may have taken the session since it was read.
    let lock = "SELECT number FROM sessions WHERE number = ?1 /*lock*/";
    if sql.first(lock, params![number])?.is_none() {
        return Ok(Admission::NoSession);
    }
    if let Some(run) = &message.run
        && ask_if_working(sql, run)?.first(sql)?.is_none()
    {
        return Ok(Admission::RunOver);
    }
    if let Some(run) = &message.opens {
        if sql.first("SELECT number FROM runs WHERE id = ?1", params![run.id()])?.is_some() {
            return Ok(Admission::Exists);
        }
        let live = "SELECT number FROM runs WHERE session = ?1 AND ended_at + 0 IS NULL";
        if session.depth > 0 && sql.first(live, params![number])?.is_some() {
            return Ok(Admission::Busy);
        }
        if let Some(refusal) = refusal(sql, run, message.max_children)? {
            return Ok(refusal);
        }
    }
    // The last condition, since it writes when it holds.
    if let Some(document) = &message.redeems {
        let mut edits = vec![DocumentEdit::Remove(document.clone())];
        edits.extend(message.leaves.clone().map(DocumentEdit::Put));
        if !documents::edit(sql, &edits)? {
            return Ok(Admission::NoDocument);
        }
    }
    if let Some(run) = &message.opens {
        insert_run(sql, &message.session, session.root().as_str(), run)?;
        sql.execute(
            "UPDATE sessions SET archive_at = NULL, archived = 0 WHERE number = ?1",
            params![number],
        )?;
    }
    blobs::keep(sql, number, &message.attachments)?;
    let run = message.run.as_ref().or(message.opens.as_ref().map(RunRecord::id));
    inbox::deliver(sql, &message.session, run, &message.body)?;
    Ok(Admission::Accepted)
}

/// There is a row if the run is neither over nor stopping.
fn ask_if_working(sql: &mut dyn Sql, run: &RunId) -> Result<Pending> {
    let working = "SELECT number FROM runs WHERE id = ?1 AND ended_at + 0 IS NULL AND stopping = 0";
    sql.send(working, params![run])
}

fn refusal(
    sql: &mut dyn Sql,
    run: &RunRecord,
    max_children: Option<u32>,
) -> Result<Option<Admission>> {
    let parent = run.parent_run.as_ref().map(|parent| ask_if_working(sql, parent)).transpose()?;
    let mut is_full = false;
    if let (Some(requester), Some(limit)) = (&run.requester, max_children) {
        let live = "SELECT COUNT(*) FROM runs WHERE requester = ?1 AND ended_at IS NULL AND is_background = 1";
        is_full = sql.number(live, params![requester])? >= i64::from(limit);
    }
    if let Some(parent) = parent
        && parent.first(sql)?.is_none()
    {
        return Ok(Some(Admission::RunOver));
    }
    if is_full {
        return Ok(Some(Admission::TooManyChildren));
    }
    for account in charged_for(run) {
        if account.budget == Budget::default() {
            continue;
        }
        let spent = accounts::spent(sql, &account.run)?.unwrap_or_default();
        if account.budget.refuses_run(&spent).is_some() {
            return Ok(Some(Admission::OverBudget));
        }
    }
    Ok(None)
}

/// Turns, and children that could not start, count against no budget.
fn charged_for(run: &RunRecord) -> &[Account] {
    if run.kind == RunKind::Turn || run.result.status.is_terminal() { &[] } else { &run.accounts }
}

pub(super) fn insert_run(
    sql: &mut dyn Sql,
    session: &SessionKey,
    root: &str,
    run: &RunRecord,
) -> Result<()> {
    let now = sql.now()?;
    let ended = run.result.status.is_terminal();
    let report_to = if ended { None } else { run.requester.as_ref() };
    for account in charged_for(run) {
        accounts::charge(sql, &account.run, &Spent::new(Usage::default(), 1))?;
    }
    sql.execute(
        "INSERT INTO runs (id, session, root, is_child, is_background, requester, report_to, run_group, status,
                           created_at, ended_at, record, result)
         VALUES (?1, (SELECT number FROM sessions WHERE key = ?2), ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)",
        params![
            run.id(),
            session,
            root,
            run.kind != RunKind::Turn,
            run.kind == RunKind::Background,
            run.requester.as_ref(),
            report_to,
            run.group.as_ref(),
            run.result.status.as_str(),
            now,
            ended.then_some(now),
            &serde_json::to_string(run)?,
            &serde_json::to_string(&run.result)?,
        ],
    )?;
    Ok(())
}
