//! Starting, finding, awaiting and controlling runs.

use std::time::Duration;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Serialize;
use serde_json::json;
use subagent_core::{Runtime, Spawn};
use subagent_protocol::{RunId, RunResult, SessionKey, Status, Task};
use subagent_store::{RunKind, RunQuery, RunRecord};

use super::operation::Operation;
use super::operation::Verb::{Get, Post};
use super::schemas::{choice, flag, integer, list, named, object, page, text};
use super::{Answer, Call, no_content, ok};
use crate::access::digest;
use crate::error::{ApiError, Result};
use crate::events;

const MAX_WAIT: Duration = Duration::from_secs(3600);
const MAX_KEY_BYTES: usize = 255;
/// How many runs one request looks through for the filters that the store has no index for.
const MAX_SCAN: usize = 1000;
/// Runs are numbered in the order of their times, but for transactions that overlap.
const DISORDER_MS: i64 = 60_000;

pub(super) fn operations() -> Vec<Operation> {
    let wait = json!({"type": "number", "minimum": 0, "maximum": MAX_WAIT.as_secs()});
    vec![
        Post.at("/v1/runs", "createRun", create)
            .does("Hand a task to a child. When this answers, the run is stored and will be finished.")
            .header("Idempotency-Key", "Requests with one key are one run. Another task with that key is a 409.")
            .for_agent()
            .query("background", flag(), "Start it as `sessions_spawn` does, so that it may have children.")
            .takes(named("Task"))
            .gives(202, named("RunResult")),
        Get.at("/v1/runs", "listRuns", find)
            .does("List runs, newest first, without their answers and steps. Only a null `next` marks the end.")
            .paged()
            .query("status", choice(Status::NAMES), "Only this status.")
            .query("kind", choice(&["child", "turn"]), "Only children, or only turns of conversations.")
            .query("live", flag(), "Only runs that are not over.")
            .query("session", text(), "Only the runs of this session.")
            .query("root", text(), "Only the runs in the tree of this session.")
            .query("since", integer(), "Only runs accepted at this time or later.")
            .query("slug", text(), "Only this profile.")
            .query("q", text(), "Only runs with this text in their title, id, or the start of their goal.")
            .gives(200, page("runs", "Run")),
        Get.at("/v1/runs/{id}", "getRun", get)
            .does("Get a run's outcome, or its progress while it is live.")
            .query("wait", wait, "Wait up to this many seconds for the run to end.")
            .gives(200, named("RunResult")),
        Get.at("/v1/runs/{id}/tree", "getTree", tree)
            .does("Get a run and all below it, parents first.")
            .gives(200, object(json!({"runs": list(named("Run"))}))),
        Get.at("/v1/runs/{id}/events", "followRun", events::stored::follow)
            .does("Follow a run and all below it to their end. Resumes exactly, also after a restart.")
            .streams()
            .gives_nothing(),
        Post.at("/v1/runs/{id}/kill", "killRun", kill)
            .does("Kill a run and all below it, and get its outcome.")
            .gives(200, named("RunResult")),
        Post.at("/v1/runs/{id}/steer", "steerRun", steer)
            .does("Get a message into a live run's next model request.")
            .takes(object(json!({"message": text()})))
            .gives_nothing(),
    ]
}

/// A result, with the run's place in the audit.
#[derive(Serialize)]
pub(super) struct Run {
    #[serde(flatten)]
    result: RunResult,
    kind: RunKind,
    agent: String,
    task: String,
    requester: Option<SessionKey>,
    parent_run: Option<RunId>,
    tool_call_id: Option<String>,
    created_at: i64,
    started_at: Option<i64>,
    ended_at: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    depth: Option<usize>,
}

impl Run {
    fn new(run: RunRecord, depth: Option<usize>) -> Self {
        let RunRecord { result, kind, agent, task, requester, parent_run, tool_call_id, .. } = run;
        let RunRecord { created_at, started_at, ended_at, .. } = run;
        Self {
            result,
            kind,
            agent,
            task,
            requester,
            parent_run,
            tool_call_id,
            created_at,
            started_at,
            ended_at,
            depth,
        }
    }

    /// Without what can be long.
    pub(super) fn brief(mut run: RunRecord) -> Self {
        (run.result.output, run.result.partial, run.result.steps) = Default::default();
        run.result.structured = None;
        Self::new(run, None)
    }
}

async fn create(mut call: Call) -> Answer {
    let task = Task::from_arguments(call.body()?)?;
    let background = call.query()?.flag("background")?.unwrap_or(false);
    let mut spawn = if background { Spawn::background(task) } else { Spawn::blocking(task) };
    spawn.agent = call.agent()?.map(str::to_owned);
    if let Some(key) = call.header("Idempotency-Key")? {
        if key.len() > MAX_KEY_BYTES {
            return Err(ApiError::invalid(
                "Idempotency-Key",
                "is over the limit of 255 characters",
            ));
        }
        // The prefix keeps a client's keys apart from those of tool calls and batches.
        spawn.idempotency_key = Some(format!("http/{key}"));
        call.body.sort_all_objects();
        spawn.fingerprint = Some(digest(&json!([call.body, spawn.agent, background]).to_string()));
    }
    let runtime = &call.app.runtime;
    let result = runtime.spawn(spawn.clone()).await?;
    if spawn.fingerprint.is_some()
        && runtime.record(&result.run_id).await?.fingerprint != spawn.fingerprint
    {
        let problem = format!("started run {} with another request; use a new key", result.run_id);
        return Err(ApiError::about(StatusCode::CONFLICT, "Idempotency-Key", problem));
    }
    let location = [(header::LOCATION, format!("/v1/runs/{}", result.run_id))];
    Ok((StatusCode::ACCEPTED, location, Json(result)).into_response())
}

async fn find(call: Call) -> Answer {
    let (given, mut query) = (call.query()?, RunQuery::default());
    (query.status, query.before) = (given.parsed("status")?, call.integer("before")?);
    query.recent_ms = (given.flag("live")? == Some(true)).then_some(0);
    query.created_from = call.integer("since")?;
    query.session = given.text("session")?.map(SessionKey::from);
    query.root = given.text("root")?.map(SessionKey::from);
    match given.text("kind")? {
        Some("child") => query.children_only = true,
        Some("turn") => query.turns_only = true,
        Some(_) => return Err(ApiError::invalid("kind", "must be `child` or `turn`")),
        None => {}
    }
    let lower = |name| given.text(name).map(|text| text.map(|text| text.trim().to_lowercase()));
    let (slug, words) = (lower("slug")?, lower("q")?);
    let matches = |run: &RunRecord| {
        let texts = [&run.result.title, &run.task, run.id().as_str()];
        slug.as_ref().is_none_or(|slug| run.result.slug == *slug)
            && words
                .as_ref()
                .is_none_or(|words| texts.iter().any(|text| text.to_lowercase().contains(words)))
    };
    let (runs, next) = scan(&call.app.runtime, query, call.limit()?, matches).await?;
    ok(json!({"runs": runs, "next": next}))
}

/// Up to `limit` runs that `keep` takes, and where to go on if there may be more.
pub(super) async fn scan(
    runtime: &Runtime,
    mut query: RunQuery,
    limit: usize,
    mut keep: impl FnMut(&RunRecord) -> bool,
) -> Result<(Vec<Run>, Option<i64>)> {
    let (mut kept, mut scanned, mut batch) = (Vec::new(), 0, limit + 1);
    // The store would go on through every older run, to be sure that none is left.
    let since = query.created_from.take().unwrap_or(0);
    while scanned < MAX_SCAN {
        query.limit = Some(batch as u32);
        let runs = runtime.store().runs(query.clone()).await?;
        let is_last = runs.len() < batch;
        for run in runs {
            if run.created_at < since.saturating_sub(DISORDER_MS) {
                return Ok((kept, None));
            }
            if kept.len() == limit {
                return Ok((kept, query.before));
            }
            query.before = Some(run.number);
            kept.extend((run.created_at >= since && keep(&run)).then(|| Run::brief(run)));
        }
        if is_last {
            return Ok((kept, None));
        }
        (scanned, batch) = (scanned + batch, MAX_SCAN / 4);
    }
    Ok((kept, query.before))
}

async fn get(call: Call) -> Answer {
    let (runtime, id) = (&call.app.runtime, RunId::from(call.id.as_str()));
    let wait = call.query()?.seconds("wait")?.unwrap_or_default();
    if wait > MAX_WAIT {
        return Err(ApiError::invalid("wait", "is over the limit of 3600 seconds"));
    }
    if !wait.is_zero() {
        tokio::select! {
            result = runtime.wait(&id) => return ok(result?),
            () = tokio::time::sleep(wait) => {}
            () = call.app.stopping() => {}
        }
    }
    ok(runtime.result(&id).await?)
}

async fn tree(call: Call) -> Answer {
    let (runtime, mut runs) = (&call.app.runtime, Vec::new());
    for (depth, mut run) in crate::tree::tree(runtime, &call.id.as_str().into()).await? {
        // A turn's children go on spending after it has ended.
        let may_have_grown = run.kind == RunKind::Turn && run.result.tree_usage.is_some();
        if may_have_grown || matches!(run.result.status, Status::Running | Status::Waiting) {
            run.result = runtime.result(run.id()).await?;
        }
        runs.push(Run::new(run, Some(depth)));
    }
    ok(json!({"runs": runs}))
}

async fn kill(call: Call) -> Answer {
    ok(call.app.runtime.kill(&call.id.as_str().into()).await?)
}

async fn steer(call: Call) -> Answer {
    call.app.runtime.steer(&call.id.as_str().into(), call.only_text("message")?).await?;
    no_content()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listed_run_has_no_answer_in_either_form() {
        let mut run = RunRecord::default();
        (run.result.output, run.result.structured) = ("[1]".into(), Some(json!([1])));
        let Run { result, .. } = Run::brief(run);
        assert_eq!((&*result.output, result.structured), ("", None));
    }
}
