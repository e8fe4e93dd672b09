//! `runs show`: the whole audit of one run.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use subagent_announce::format_duration;
use subagent_tool_policy::ScopedRule;

use subagent_plan::{Permissions, run_to_retry};
use subagent_protocol::{
    Budget, RunId, RunResult, Sampling, SessionKey, Status, Thinking, Tier, Usage,
};
use subagent_session::{Entry, Setup};
use subagent_store::RunKind;

use super::Target;
use crate::app::App;
use crate::commands::foreground::{retry_command, status_text, worktree_text};
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal::{self, fields, local_time, step_line};

/// A RunResult, with more fields beside its own.
#[derive(Serialize)]
struct Audit {
    #[serde(flatten)]
    result: RunResult,
    kind: RunKind,
    agent: String,
    task: String,
    requester: Option<SessionKey>,
    tool_call_id: Option<String>,
    /// The batch or blocking call.
    group: Option<String>,
    /// Its own. Those of the runs above it bind it too.
    budget: Option<Budget>,
    created_at: i64,
    started_at: Option<i64>,
    ended_at: Option<i64>,
    /// `None` for a run that failed to start.
    #[serde(flatten)]
    terms: Option<Terms>,
    /// As sent. A value that repeats is listed once.
    sampling: Vec<Sampling>,
    /// The command that goes on from it, if one does.
    #[serde(skip)]
    retry: Option<String>,
}

#[derive(Serialize)]
struct Terms {
    profile: Option<Value>,
    grant: Grant,
    tier: Tier,
    thinking: Option<Thinking>,
    max_loop_iterations: u32,
    timeout_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<String>,
}

#[derive(Serialize)]
struct Grant {
    tools: Vec<String>,
    ask: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scopes: Vec<ScopedRule>,
    workspace: PathBuf,
    read_only: bool,
    sandboxed: bool,
}

pub(super) async fn show(app: &App, run: &Target, json: bool) -> Outcome {
    let runtime = app.runtime();
    let record = run.find(app).await?;
    let journal = match runtime.journal(&record.result.session_key).await {
        Err(subagent_core::Error::Journal(error)) => {
            terminal::warn(format_args!("its grant and settings are not shown: {error}"));
            Vec::new()
        }
        journal => journal?,
    };
    let status = record.result.status;
    let can_retry = status.is_terminal()
        && status != Status::Success
        && run_to_retry(&journal).as_ref() == Some(record.id());
    let (setup, sampling) = as_it_ran(journal, record.id());
    let own = record.accounts.iter().find(|account| account.run == *record.id());
    let retry = if can_retry { Some(retry_command(runtime, &record.result).await) } else { None };
    let audit = Audit {
        retry,
        budget: own.map(|account| account.budget).filter(|budget| *budget != Budget::default()),
        result: runtime.result(record.id()).await?,
        kind: record.kind,
        agent: record.agent,
        task: record.task,
        requester: record.requester,
        tool_call_id: record.tool_call_id,
        group: record.group,
        created_at: record.created_at,
        started_at: record.started_at,
        ended_at: record.ended_at,
        terms: setup.as_ref().map(terms).transpose()?,
        sampling,
    };
    terminal::print_either(json, &audit, || render(&audit))?;
    Ok(Exit::Success)
}

/// A session may have had other runs, under other setups.
fn as_it_ran(journal: Vec<Entry>, run: &RunId) -> (Option<Setup>, Vec<Sampling>) {
    let (mut setup, mut sent, mut is_open) = (None, Vec::new(), false);
    for entry in journal {
        match entry {
            Entry::Setup(new) => setup = Some(new),
            Entry::Open(opening) => is_open = opening.run == *run,
            Entry::Reply { sampling, .. } if is_open => sent.push(sampling),
            Entry::End(_) if is_open => break,
            _ => {}
        }
    }
    sent.dedup();
    (setup, sent)
}

fn terms(setup: &Setup) -> Result<Terms, Failure> {
    let Permissions { grant, workspace, sandboxed, profile, check, .. } = Permissions::of(setup)?;
    let asking = grant.tools().iter().filter(|tool| grant.needs_approval(tool));
    Ok(Terms {
        profile: profile.map(|raw| serde_json::from_str(raw.get())).transpose()?,
        grant: Grant {
            tools: grant.tools().to_vec(),
            ask: asking.cloned().collect(),
            scopes: grant.scoped_rules(),
            workspace: Arc::as_ref(&workspace).to_owned(),
            read_only: grant.read_only(),
            sandboxed,
        },
        tier: setup.tier,
        thinking: setup.thinking,
        max_loop_iterations: setup.max_iterations,
        timeout_ms: setup.timeout_ms,
        check,
    })
}

fn render(audit: &Audit) -> String {
    let Audit { result, .. } = audit;
    let time = |at: Option<i64>| at.map(local_time).unwrap_or_default();
    let requester = audit.requester.as_ref().map_or("an outside caller", SessionKey::as_str);
    let group = if audit.requester.is_none() { "Batch" } else { "Group" };
    let mut rows = vec![
        ("Run", result.run_id.to_string()),
        ("Title", result.title.clone()),
        ("Task", audit.task.clone()),
        ("Status", status_text(result)),
        ("Waiting for", result.waiting_for.clone().unwrap_or_default()),
        ("Error", result.error.clone().unwrap_or_default()),
        ("To go on", audit.retry.clone().unwrap_or_default()),
        ("Kind", format!("{:?}", audit.kind).to_lowercase()),
        ("Agent", audit.agent.clone()),
        ("Session", result.session_key.to_string()),
        ("Requester", requester.to_owned()),
        ("Tool call", audit.tool_call_id.clone().unwrap_or_default()),
        (group, audit.group.clone().unwrap_or_default()),
        ("Key", result.key.as_ref().map(Value::to_string).unwrap_or_default()),
        ("Profile", result.slug.clone()),
    ];
    rows.extend(audit.terms.iter().flat_map(term_rows));
    rows.extend([
        ("Model", result.model.clone()),
        ("Sampling", audit.sampling.iter().map(sampling_text).collect::<Vec<_>>().join("; then ")),
        ("Created", time(Some(audit.created_at))),
        ("Started", time(audit.started_at)),
        ("Ended", time(audit.ended_at)),
        ("Duration", format_duration(result.duration_ms)),
        ("Budget", audit.budget.as_ref().map(budget_text).unwrap_or_default()),
        ("Usage", usage_text(&result.usage)),
        ("Tree usage", result.tree_usage.as_ref().map(usage_text).unwrap_or_default()),
        ("Worktree", result.worktree.as_ref().map(worktree_text).unwrap_or_default()),
        ("Steps", steps_text(result)),
        ("Warnings", result.warnings.join("\n")),
        ("Partial", result.partial.clone().unwrap_or_default()),
        ("Output", result.output.clone()),
        ("Structured", result.structured.as_ref().map(Value::to_string).unwrap_or_default()),
    ]);
    fields(rows)
}

/// The numbers are those that `runs fork --at` takes.
fn steps_text(result: &RunResult) -> String {
    let width = result.steps.len().to_string().len();
    let mut lines = Vec::new();
    for (number, step) in (1..).zip(&result.steps) {
        lines.push(format!("{number:>width$} {}", step_line(step)));
    }
    lines.join("\n")
}

fn term_rows(terms: &Terms) -> [(&'static str, String); 9] {
    let Terms { grant, .. } = terms;
    let role = terms.profile.as_ref().and_then(|profile| profile.get("content")?.as_str());
    let mut workspace = grant.workspace.display().to_string();
    workspace.extend(grant.read_only.then_some(", read-only"));
    workspace.extend(grant.sandboxed.then_some(", commands sandboxed"));
    let mut limits = format!("{} iterations", terms.max_loop_iterations);
    limits
        .extend((terms.timeout_ms > 0).then(|| format!(", {}", format_duration(terms.timeout_ms))));
    [
        ("Role", role.unwrap_or_default().to_owned()),
        ("Tools", if grant.tools.is_empty() { "none".to_owned() } else { grant.tools.join(", ") }),
        ("Ask first", grant.ask.join(", ")),
        ("Scopes", grant.scopes.iter().map(|it| it.rule.as_str()).collect::<Vec<_>>().join("; ")),
        ("Workspace", workspace),
        ("Limits", limits),
        ("Check", terms.check.clone().unwrap_or_default()),
        ("Tier", terms.tier.to_string()),
        ("Thinking", terms.thinking.map(|level| level.to_string()).unwrap_or_default()),
    ]
}

fn sampling_text(sampling: &Sampling) -> String {
    let keys = [("temperature", sampling.temperature), ("top_p", sampling.top_p)];
    let sent: Vec<_> =
        keys.iter().filter_map(|(key, value)| Some(format!("{key} {}", (*value)?))).collect();
    if sent.is_empty() { "none sent".to_owned() } else { sent.join(", ") }
}

fn budget_text(budget: &Budget) -> String {
    let limits = [
        budget.max_tokens.map(|tokens| format!("{tokens} tokens")),
        budget.max_cost_usd.map(|dollars| format!("${dollars}")),
        budget.max_runs.map(|runs| format!("{runs} runs")),
    ];
    Vec::from_iter(limits.into_iter().flatten()).join(", ")
}

fn usage_text(usage: &Usage) -> String {
    let mut text = format!("{} tokens in, {} out", usage.input_tokens, usage.output_tokens);
    let cache = [(usage.cache_read_tokens, "read from"), (usage.cache_write_tokens, "written to")];
    let cache = cache.iter().filter(|(count, _)| *count > 0);
    text.extend(cache.map(|(count, how)| format!(", {count} {how} the cache")));
    text.extend(usage.cost_usd.map(|cost| format!(", ${cost:.4}")));
    text.extend(usage.estimated.then_some(" (estimated)"));
    text
}
