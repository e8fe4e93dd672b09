//! How many requests a provider gets from runs that wait for it to come back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use serde_json::json;
use subagent_core::Spawn;
use subagent_lab::{PATIENCE, Result, Rig, tag, task};
use subagent_protocol::ModelErrorKind;
use subagent_session::Entry;
use subagent_testkit::{Gate, MockServer, Reply};

use crate::Bench;
use crate::figure::{Figure, Target};
use crate::workload::PARALLEL;

/// The quick tries take up to 18 s, and a shorter outage would park no run.
const LEAST_SECONDS: usize = 25;

#[derive(Default)]
struct Provider {
    is_down: bool,
    /// When each line's requests were refused, in Unix milliseconds.
    refusals: HashMap<String, Vec<i64>>,
}

pub(crate) async fn requests(bench: &Bench) -> Result<Vec<Figure>> {
    let runs = bench.scaled(1000);
    let (few_slots, all_at_once) = tokio::try_join!(
        wait_out(bench, runs, PARALLEL.min(runs), None),
        wait_out(bench, runs, runs, Some(Duration::from_secs(1))),
    )?;
    Ok(vec![few_slots, all_at_once])
}

async fn wait_out(
    bench: &Bench,
    runs: usize,
    slots: usize,
    retry_after: Option<Duration>,
) -> Result<Figure> {
    let provider = Arc::<Mutex<Provider>>::default();
    let gate = Gate::new();
    let model = model(provider.clone(), gate.clone(), retry_after);
    let settings = json!({"agents": {"defaults": {"subagents": {"maxConcurrent": slots}}}});
    let rig = Rig::new(&bench.binary, &model, settings)?;
    std::fs::write(rig.path("workspace/notes.txt"), "A note.")?;
    let observer = rig.observer().await?;
    let submit =
        async |line| observer.spawn(Spawn::blocking(task(format!("line={line}"), &["read"]))).await;
    let accepted = try_join_all((0..runs).map(submit)).await?;
    let mut worker = rig.start(&["worker"])?;
    worker.runs_until("every slot to be full", || gate.arrivals() == slots).await?;

    let outage = Duration::from_secs(bench.scaled(60).max(LEAST_SECONDS) as u64);
    provider.lock().is_down = true;
    gate.open();
    tokio::time::sleep(outage).await;
    provider.lock().is_down = false;

    let refusals = std::mem::take(&mut provider.lock().refusals);
    let mut after_parking = 0;
    for (line, run) in accepted.iter().enumerate() {
        let result = tokio::time::timeout(PATIENCE, observer.wait(&run.run_id)).await??;
        if result.output != "Done." {
            return Err(format!("a run ended as {}: {:?}", result.status, result.error).into());
        }
        let journal = observer.journal(&result.session_key).await?;
        let parked_at = first_wait(&journal).ok_or("a run never parked")?;
        let times = refusals.get(&line.to_string()).into_iter().flatten();
        after_parking += times.filter(|time| **time > parked_at).count();
    }
    let all: usize = refusals.values().map(Vec::len).sum();
    let header = if retry_after.is_some() { "with" } else { "with no" };
    let what = format!(
        "requests after parking (of {all} in all) by {runs} runs in {slots} slots, \
         in {outage:?} of 503 {header} Retry-After"
    );
    Ok(Figure::count(what, after_parking, Target::AtMost(99.0)))
}

/// While it is up, each run reads a file and answers. The first replies wait at `gate`.
fn model(provider: Arc<Mutex<Provider>>, gate: Gate, retry_after: Option<Duration>) -> MockServer {
    let server = MockServer::from_fn(move |request| {
        let mut provider = provider.lock();
        if provider.is_down {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
            provider.refusals.entry(tag(request, "line").to_owned()).or_default().push(now);
            let refusal = Reply::error(ModelErrorKind::Transient, "overloaded");
            return match retry_after {
                Some(wait) => refusal.retry_after(wait),
                None => refusal,
            };
        }
        match request.turn() {
            0 => Reply::call("read", json!({"path": "notes.txt"})).when(&gate),
            _ => Reply::text("Done."),
        }
    });
    server.without_recording()
}

fn first_wait(journal: &[Entry]) -> Option<i64> {
    journal.iter().find_map(|entry| match entry {
        Entry::Outage { at, .. } => Some(*at),
        _ => None,
    })
}
