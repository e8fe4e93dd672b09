//! Killing a batch, and resuming it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use serde_json::json;
use subagent_protocol::{RunResult, Status};
use subagent_store::{RunQuery, Store};
use subagent_testkit::{MockServer, Reply};

use super::audit::judge_ending;
use super::{Fault, Plan, Report};
use crate::{Process, Result, Rig, survivors, tag};

const PARALLEL: usize = 8;

#[derive(Default)]
struct Ledger {
    /// The lines that had succeeded at the last kill.
    finished: HashSet<usize>,
    run_again: Vec<String>,
    furthest: usize,
    /// Lines from here on get no answer, so that the batch cannot end before its kill.
    barrier: usize,
}

/// The id that `run --tasks` has printed.
fn batch_id(process: &Process) -> Result<String> {
    let said = process.stderr();
    let id = said.lines().find_map(|line| line.strip_prefix("batch ")?.split(':').next());
    Ok(id.ok_or_else(|| format!("no batch id in: {said}"))?.to_owned())
}

/// Kills a batch of `lines` tasks once in each of as many stretches as there are kills, and resumes it each time.
pub async fn batch(plan: &Plan, lines: usize) -> Result<Report> {
    let stretch = lines / plan.kills.max(1);
    if stretch < 2 {
        return Err("a batch needs at least two lines for each kill".into());
    }
    let ledger = Arc::new(Mutex::new(Ledger::default()));
    let model = model(ledger.clone());
    let rig = Rig::new(&plan.binary, &model, json!({"store": plan.fresh_store()?}))?;
    let observer = rig.observer().await?;
    let (mut report, mut random) = (Report::default(), Rng::with_seed(plan.seed));
    let mut id: Option<String> = None;
    let start = |id: Option<&str>| match id {
        Some(id) => rig.start(&["run", "--json", "--resume", id]),
        None => rig.start_batch(lines, PARALLEL, ""),
    };
    for kill in 0..plan.kills {
        let barrier = (kill + 1) * stretch - 1;
        let point = barrier - random.usize(..stretch / 2);
        ledger.lock().barrier = barrier;
        let mut process = start(id.as_deref())?;
        process.runs_until("the batch to get on", || ledger.lock().furthest >= point).await?;
        std::thread::sleep(Duration::from_micros(random.u64(..5000)));
        process.kill()?;
        id = Some(batch_id(&process)?);
        let finished = successes(observer.store()).await?;
        ledger.lock().finished.extend(finished);
        report.add("kills", 1);
    }
    ledger.lock().barrier = lines;
    let mut last = start(id.as_deref())?;
    last.wait().await?;
    let results = last
        .stdout()
        .lines()
        .map(serde_json::from_str)
        .collect::<serde_json::Result<Vec<RunResult>>>()?;
    let is_right = |line: &usize| {
        results
            .get(*line)
            .is_some_and(|result| result.key == Some(json!(line)) && result.output == answer(*line))
    };
    report.blame(
        Fault::Lost,
        (0..lines).filter(|line| !is_right(line)).map(|line| format!("line {line}")),
    );
    report.blame(
        Fault::Doubled,
        results.iter().skip(lines).map(|result| format!("{:?} is extra", result.key)),
    );
    let mut seen = HashSet::new();
    let twice = successes(observer.store()).await?.into_iter().filter(|line| !seen.insert(*line));
    report.blame(Fault::Doubled, twice.map(|line| format!("line {line} succeeded twice")));
    for run in observer.store().runs(RunQuery::default()).await? {
        judge_ending(&run, &mut report);
    }
    report.blame(Fault::Survived, survivors(rig.folder()).await?);
    report.blame(Fault::Repeated, std::mem::take(&mut ledger.lock().run_again));
    report.add("results", results.len());
    report.add("model requests", model.request_count());
    Ok(report)
}

fn answer(line: usize) -> String {
    format!("the answer to line {line}")
}

fn model(ledger: Arc<Mutex<Ledger>>) -> MockServer {
    let server = MockServer::from_fn(move |request| {
        let (line, mut ledger) = (tag(request, "line").parse().unwrap_or(0), ledger.lock());
        if ledger.finished.contains(&line) {
            ledger.run_again.push(format!("line {line} was run again"));
        }
        ledger.furthest = ledger.furthest.max(line);
        if line < ledger.barrier { Reply::text(answer(line)) } else { Reply::hang() }
    });
    server.without_recording()
}

/// The line of each run that has succeeded.
async fn successes(store: &dyn Store) -> Result<Vec<usize>> {
    let runs = store.runs(RunQuery::with(|query| query.status = Some(Status::Success))).await?;
    Ok(runs.iter().map(|run| run.index as usize).collect())
}
