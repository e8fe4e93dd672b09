//! How soon a worker starts a run and wakes a parent, and how workers add up.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde_json::json;
use subagent_core::Spawn;
use subagent_lab::{Result, Rig, round_trips_to_first_request, tag, task, until};
use subagent_protocol::{Status, Task};
use subagent_store::RunQuery;
use subagent_testkit::{Gate, MockServer, PostgresServer, Reply};

use crate::Bench;
use crate::figure::{Figure, Target, median, milliseconds_since, percentile};
use crate::workload::Workload;

const SLOTS: usize = 8;
const MODEL_TIME: Duration = Duration::from_millis(200);
/// Long enough for the parent to park.
const CHILD_TIME: Duration = Duration::from_millis(25);

pub(crate) async fn wake(bench: &Bench) -> Result<Vec<Figure>> {
    let woken_at = Arc::new(Mutex::new(None));
    let noted = woken_at.clone();
    let model = MockServer::from_fn(move |request| match (tag(request, "role"), request.turn()) {
        ("child", _) => Reply::text("forty-two").after(CHILD_TIME),
        (_, 0) => Reply::call("sessions_spawn", json!({"task": "role=child"}))
            .and_call("sessions_yield", json!({})),
        _ => {
            *noted.lock() = request.mentions("forty-two").then(SystemTime::now);
            Reply::text("The child has answered.")
        }
    });
    let rig = Rig::new(
        &bench.binary,
        &model,
        json!({"agents": {"defaults": {"subagents": {"maxSpawnDepth": 2}}}}),
    )?;
    let (observer, mut worker) = (rig.observer().await?, rig.start(&["worker"])?);
    let (mut waits, mut syncs) = (Vec::new(), Vec::new());
    let mut file = std::fs::File::create(rig.path("synced"))?;
    for _ in 0..bench.scaled(200) {
        let parent = observer.spawn(Spawn::background(Task::new("role=parent"))).await?;
        worker.runs_until("the parent to wake", || woken_at.lock().is_some()).await?;
        let woken = woken_at.lock().take().unwrap_or(UNIX_EPOCH).duration_since(UNIX_EPOCH)?;
        observer.wait(&parent.run_id).await?;
        let children = RunQuery::with(|query| query.requester = Some(parent.session_key));
        let committed =
            observer.store().runs(children).await?.pop().and_then(|child| child.ended_at);
        waits.push(
            woken.as_secs_f64() * 1000.0 - committed.ok_or("the child has not ended")? as f64,
        );

        let start = Instant::now();
        file.write_all(&[1; 4096])?;
        file.sync_all()?;
        syncs.push(milliseconds_since(start));
    }
    let figure = |(name, percent)| {
        let what = format!("a child's commit to its parent's request, {name} of {}", waits.len());
        Figure::new(what, percentile(&waits, percent), "ms", Target::AtMost(10.0))
            .against("an fsync at that percentile", percentile(&syncs, percent))
    };
    Ok([("median", 50), ("p99", 99)].map(figure).into())
}

pub(crate) async fn round_trips(bench: &Bench) -> Result<Vec<Figure>> {
    let server = PostgresServer::start()?;
    let counts = round_trips_to_first_request(&bench.binary, &server, bench.scaled(21)).await?;
    let counts: Vec<_> = counts.into_iter().map(|count| count as f64).collect();
    let what = "round trips to PostgreSQL from posting a run to its first model request";
    Ok(vec![Figure::new(what, median(&counts), "", Target::AtMost(8.0))])
}

pub(crate) async fn scaling(bench: &Bench) -> Result<Vec<Figure>> {
    let server = PostgresServer::start()?;
    let (one, four) =
        (runs_a_second(bench, &server, 1).await?, runs_a_second(bench, &server, 4).await?);
    Ok(vec![
        Figure::new("one worker", one, "runs/s", Target::None),
        Figure::new("four workers", four, "runs/s", Target::None),
        Figure::new("four against one", four / one, "times", Target::AtLeast(3.5)),
    ])
}

/// The clock starts when every slot waits for its first reply, so it leaves out start-up.
async fn runs_a_second(bench: &Bench, server: &PostgresServer, workers: usize) -> Result<f64> {
    let gate = Gate::new();
    let held = gate.clone();
    let settings = json!({
        "store": {"url": server.fresh_database()?},
        "agents": {"defaults": {"subagents": {"maxConcurrent": SLOTS}}},
    });
    let workload =
        Workload::new(bench, settings, move |reply, _| reply.when(&held).after(MODEL_TIME))?;
    let observer = workload.rig.observer().await?;
    let runs = workers * SLOTS * bench.scaled(12);
    for _ in 0..runs {
        observer.spawn(Spawn::blocking(task("Read the notes.", &["read"]))).await?;
    }
    let mut processes = Vec::new();
    for count in 1..=workers {
        let mut worker = workload.rig.start(&["worker"])?;
        worker
            .runs_until("a worker to fill its slots", || gate.arrivals() >= count * SLOTS)
            .await?;
        processes.push(worker);
    }
    let start = Instant::now();
    gate.open();
    // The store is asked only at the end, since that costs it CPU.
    until("the last request", async || {
        Ok((workload.model.request_count() >= 3 * runs).then_some(()))
    })
    .await?;
    until("the last run", async || {
        Ok((observer.store().backlog(None).await?.runs == 0).then_some(()))
    })
    .await?;
    let seconds = start.elapsed().as_secs_f64();
    workload.check(runs)?;
    let succeeded =
        observer.store().runs(RunQuery::with(|query| query.status = Some(Status::Success))).await?;
    Ok(succeeded.len() as f64 / seconds)
}
