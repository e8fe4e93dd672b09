//! What one durable run costs, beside a bare HTTP loop and a peer.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::json;
use subagent_lab::{Result, window_settings};
use subagent_testkit::Gate;

use crate::Bench;
use crate::figure::{Figure, Target, median};
use crate::workload::{Client, PARALLEL, Shape, Workload, cpu_ms};

const FLOOR: &str = "a bare HTTP loop";
const PEER: &str = "rig";
const CPU_SAMPLES: usize = 5;
const STEPS_SAMPLES: usize = 3;
const MEMORY_SAMPLES: usize = 3;
const START_SAMPLES: usize = 21;
const LONG_RUN: Shape = Shape { reads: 100, file_bytes: 4096, ..Shape::USUAL };
const LONG_RUNS_AT_ONCE: usize = 8;

/// The median for each client.
struct Field {
    ours: f64,
    floor: f64,
    peer: Option<f64>,
}

impl Field {
    /// The clients take turns, so that a change in the machine's load falls on all.
    async fn measure(
        bench: &Bench,
        samples: usize,
        sample: impl AsyncFn(&Client) -> Result<f64>,
    ) -> Result<Self> {
        let (mut ours, mut floor, mut peer) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..samples {
            ours.push(sample(&Client::Subagent).await?);
            floor.push(sample(&Client::Floor).await?);
            if let Some(program) = &bench.peer {
                peer.push(sample(&Client::Peer(program.clone())).await?);
            }
        }
        let peer = bench.peer.as_ref().map(|_| median(&peer));
        Ok(Self { ours: median(&ours), floor: median(&floor), peer })
    }

    /// `share` is the most that ours may be of the peer's.
    fn figures(&self, what: &str, unit: &'static str, target: Target, share: f64) -> Vec<Figure> {
        let mut figures =
            vec![Figure::new(what, self.ours, unit, target).against(FLOOR, self.floor)];
        if let Some(peer) = self.peer {
            figures.push(Figure::new(PEER, peer, unit, Target::None));
            figures.push(Figure::times(format!("against {PEER}"), self.ours / peer, share));
        }
        figures
    }
}

pub(crate) async fn cpu(bench: &Bench) -> Result<Vec<Figure>> {
    let (few, many) = (bench.scaled(1000), bench.scaled(6000));
    let total = async |client: &Client, runs| -> Result<f64> {
        let workload = Workload::new(bench, json!({}), |reply, _| reply)?;
        let time = cpu_ms(workload.start(client, runs, PARALLEL)?).await?;
        workload.check(runs).map(|()| time)
    };
    let slope = async |client: &Client| {
        Ok((total(client, many).await? - total(client, few).await?) / (many - few) as f64)
    };
    let field = Field::measure(bench, CPU_SAMPLES, slope).await?;
    Ok(field.figures("CPU per durable run", "ms", Target::AtMost(1.0), 0.5))
}

pub(crate) async fn steps(bench: &Bench) -> Result<Vec<Figure>> {
    let few = bench.scaled(LONG_RUNS_AT_ONCE);
    let many = 3 * few;
    // The peer sends every result with every later request, so ours gets a window that holds them all.
    let mut settings = window_settings(1_000_000);
    settings["agents"] =
        json!({"defaults": {"subagents": {"maxLoopIterations": LONG_RUN.reads + 2}}});
    let least_bytes = (1..=LONG_RUN.reads).sum::<usize>() * LONG_RUN.file_bytes;
    let total = async |client: &Client, runs: usize| -> Result<f64> {
        let workload = Workload::shaped(bench, LONG_RUN, settings.clone(), |reply, _| reply)?;
        let time = cpu_ms(workload.start(client, runs, few)?).await?;
        workload.check(runs)?;
        if workload.bytes() < runs * least_bytes {
            return Err("the requests left out earlier tool results".into());
        }
        Ok(time)
    };
    let slope = async |client: &Client| {
        Ok((total(client, many).await? - total(client, few).await?) / (many - few) as f64)
    };
    let field = Field::measure(bench, STEPS_SAMPLES, slope).await?;
    let what = format!("CPU per durable run of {} steps", LONG_RUN.reads);
    Ok(field.figures(&what, "ms", Target::None, 0.25))
}

pub(crate) async fn memory(bench: &Bench) -> Result<Vec<Figure>> {
    let live = bench.scaled(1000);
    let per_run = async |client: &Client| {
        let alone = resident_kib(bench, client, 1).await?;
        Ok((resident_kib(bench, client, live).await? - alone) / (live - 1) as f64)
    };
    let field = Field::measure(bench, MEMORY_SAMPLES, per_run).await?;
    let what = format!("per live run, of {live}");
    let mut figures = field.figures(&what, "KiB", Target::AtMost(100.0), 0.5);
    let alone = resident_kib(bench, &Client::Subagent, 1).await? / 1024.0;
    figures.push(Figure::new("the process with one live run", alone, "MiB", Target::None));
    Ok(figures)
}

/// With every run waiting for its last reply.
async fn resident_kib(bench: &Bench, client: &Client, live: usize) -> Result<f64> {
    let gate = Gate::new();
    let held = gate.clone();
    let pace = move |reply: subagent_testkit::Reply, turn| match turn {
        2 => reply.when(&held),
        _ => reply,
    };
    let workload = Workload::new(bench, json!({}), pace)?;
    let mut process = workload.start(client, live, live)?;
    process.runs_until("all runs to be live", || gate.arrivals() >= live).await?;
    let resident = process.resident_kib()?;
    gate.open();
    process.output().await?;
    workload.check(live).map(|()| resident)
}

pub(crate) async fn start(bench: &Bench) -> Result<Vec<Figure>> {
    let asked_at = Arc::new(Mutex::new(None));
    let noted = asked_at.clone();
    let workload = Workload::new(bench, json!({}), move |reply, _| {
        noted.lock().get_or_insert_with(Instant::now);
        reply
    })?;
    let stored = bench.scaled(1000);
    workload.start(&Client::Subagent, stored, PARALLEL)?.output().await?;
    let wait = async |client: &Client| {
        *asked_at.lock() = None;
        let start = Instant::now();
        workload.start(client, 1, 1)?.output().await?;
        let asked = asked_at.lock().ok_or("the model was not asked")?;
        Ok(asked.duration_since(start).as_secs_f64() * 1000.0)
    };
    let field = Field::measure(bench, START_SAMPLES, wait).await?;
    workload.check(stored + START_SAMPLES * (2 + usize::from(bench.peer.is_some())))?;
    Ok(field.figures("start to first request", "ms", Target::None, 1.0))
}
