//! Workflows whose children answer in a random order.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};
use subagent_core::Runtime;
use subagent_protocol::{RunId, Status, Usage};
use subagent_session::Entry;
use subagent_store::RunRecord;
use subagent_testkit::{Reply, Request};
use subagent_workflow::{Launch, Progress, Script};

use super::audit::Evidence;
use super::{Fault, Report, tagged};
use crate::{Result, tag};

const SCRIPT: &str = include_str!("workflow.js");
const ITEMS: usize = 4;
const STAGES: [&str; 4] = ["find", "left", "right", "sum"];
const PARALLEL: NonZeroUsize = NonZeroUsize::new(4).unwrap();
const LONGEST_DELAY_MS: u64 = 20;

/// When the model last got a request for each call, in Unix milliseconds.
pub(super) type LastAsked = HashMap<String, i64>;

pub(super) async fn submit(observer: &Runtime, number: usize) -> Result<RunId> {
    let args = json!({"job": number, "items": ITEMS});
    let mut launch = Launch::new(Script::new("chaos.js", SCRIPT)?).args(args);
    launch.parallel = PARALLEL;
    launch.budget.max_tokens = Some(1_000_000);
    // With none to spare, a child that is counted twice shows.
    launch.budget.max_runs = Some((ITEMS * STAGES.len()) as u64);
    Ok(launch.start(observer).await?.run_id)
}

pub(super) fn reply(request: &Request, random: &mut Rng) -> Reply {
    Reply::text(format!("{} {}", tag(request, "call"), tag(request, "turn")))
        .usage(Usage::new(30, 10))
        .after(Duration::from_millis(random.u64(..LONGEST_DELAY_MS)))
}

/// What the script returns if each call gets the answer to its own prompt.
fn expected() -> Value {
    (0..ITEMS).map(|item| json!(STAGES.map(|stage| format!("{item}.{stage}")))).collect()
}

pub(super) async fn audit(observer: &Runtime, evidence: &Evidence, report: &mut Report) -> Result {
    let workflows = evidence.runs.iter().filter(|run| run.program.is_some());
    for workflow in workflows.filter(|run| run.result.status == Status::Success) {
        let (run, value) = (workflow.id(), json!(workflow.result.structured));
        if value != expected() {
            report.blame(Fault::Lost, [format!("workflow {run} returned {value}")]);
        }
        let lines = Progress::read(observer, run).await?.log().len();
        if lines != ITEMS {
            report.blame(Fault::Failed, [format!("workflow {run} logged {lines} lines")]);
        }
        report.add("workflows", 1);
    }
    let mut started = HashSet::new();
    for (call, child) in tagged(&evidence.runs, "call") {
        if !started.insert(call) {
            report.blame(Fault::Doubled, [format!("call {call} has two children")]);
        }
        let journal = evidence.journals.get(&child.result.session_key).into_iter().flatten();
        if journal.filter(|entry| matches!(entry, Entry::Reply { .. })).count() > 1 {
            report.blame(Fault::Repeated, [format!("call {call} was answered twice")]);
        }
    }
    report.add("children of workflows", started.len());
    Ok(())
}

/// Checks that no child reached the model after its end.
pub(super) fn audit_requests(runs: &[RunRecord], last_asked: &LastAsked, report: &mut Report) {
    for (call, child) in tagged(runs, "call") {
        if child.ended_at.is_some_and(|end| last_asked.get(call).is_some_and(|last| *last > end)) {
            report.blame(Fault::Repeated, [format!("call {call} was run again")]);
        }
    }
}
