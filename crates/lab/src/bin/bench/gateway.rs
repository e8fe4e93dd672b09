//! The HTTP API under load, and over a large store.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use subagent_lab::{Gateway, Result};
use subagent_protocol::Status;
use subagent_store::RunQuery;

use crate::figure::{Figure, Target, median, milliseconds_since};
use crate::workload::{Shape, Workload};
use crate::{Bench, history};

const SLOTS: usize = 64;
const MEMORY_SAMPLES: u32 = 6;
const LIST_SAMPLES: usize = 11;

/// One client, which submits a run and awaits it until `end`.
async fn use_until(gateway: &Gateway, end: Instant) -> Tally {
    let task =
        json!({"goal": "Read the notes.", "instructions": "Be brief.", "allowed_tools": ["read"]});
    let mut tally = Tally::default();
    while Instant::now() < end {
        let run = async {
            let id = gateway.submit("/v1/runs", &task).await?;
            tally.accepted += 1;
            let ended = gateway.outcome(&id).await?;
            tally.answered +=
                usize::from(ended.run_id.as_str() == id && ended.output == Shape::USUAL.answer());
            Result::Ok(())
        };
        if let Err(error) = run.await {
            tally.errors.push(error.to_string());
        }
    }
    tally
}

#[derive(Default)]
struct Tally {
    accepted: usize,
    answered: usize,
    errors: Vec<String>,
}

async fn prepare(bench: &Bench, ended_runs: Option<usize>) -> Result<(Gateway, Workload)> {
    let settings = json!({"agents": {"defaults": {"subagents": {"maxConcurrent": SLOTS}}}});
    let workload = Workload::new(bench, Gateway::settings(settings), |reply, _| reply)?;
    if let Some(runs) = ended_runs {
        history::fill(&workload.rig, runs).await?;
    }
    Ok((Gateway::start(&workload.rig).await?, workload))
}

pub(crate) async fn load(bench: &Bench) -> Result<Vec<Figure>> {
    let (clients, time) = (bench.scaled(200), Duration::from_secs(bench.scaled(60) as u64));
    let (gateway, workload) = prepare(bench, None).await?;
    let start = Instant::now();
    let watch_memory = async {
        let mut samples = Vec::new();
        for sample in 1..=MEMORY_SAMPLES {
            tokio::time::sleep_until((start + time * sample / MEMORY_SAMPLES).into()).await;
            samples.push(gateway.process.resident_kib()? / 1024.0);
        }
        Result::Ok(samples)
    };
    let (tallies, memory) = tokio::join!(
        join_all((0..clients).map(|_| use_until(&gateway, start + time))),
        watch_memory
    );
    let (seconds, memory) = (start.elapsed().as_secs_f64(), memory?);
    let sum = |part: fn(&Tally) -> usize| tallies.iter().map(part).sum::<usize>();
    let (accepted, answered) = (sum(|tally| tally.accepted), sum(|tally| tally.answered));
    if let Some(error) = tallies.iter().find_map(|tally| tally.errors.first()) {
        return Err(format!(
            "{} requests failed, such as: {error}",
            sum(|tally| tally.errors.len())
        )
        .into());
    }
    if answered != accepted {
        return Err(format!("{} of {accepted} accepted runs were lost", accepted - answered).into());
    }
    workload.check(accepted)?;
    let over_time = memory.iter().map(|size| format!("{size:.0}")).collect::<Vec<_>>().join(", ");
    // The first third fills caches and pools.
    let growth = (memory[memory.len() - 1] / memory[1] - 1.0) * 100.0;
    Ok(vec![
        Figure::new(
            format!(
                "{clients} clients for {time:?}, with no error and none of {accepted} runs lost"
            ),
            answered as f64 / seconds,
            "runs/s",
            Target::None,
        ),
        Figure::new(
            format!("memory ({over_time} MiB), growth after the first third"),
            growth,
            "%",
            Target::AtMost(10.0),
        ),
    ])
}

pub(crate) async fn lists(bench: &Bench) -> Result<Vec<Figure>> {
    let runs = bench.scaled(history::ENDED_RUNS);
    let (gateway, workload) = prepare(bench, Some(runs)).await?;
    let oldest =
        RunQuery::with(|query| (query.before, query.status) = (Some(2), Some(Status::Success)));
    let oldest = workload
        .rig
        .observer()
        .await?
        .store()
        .runs(oldest)
        .await?
        .pop()
        .ok_or("the store is empty")?;
    let time = async |path: &str, expected: &str| -> Result<f64> {
        let mut times = Vec::new();
        for _ in 0..LIST_SAMPLES {
            let start = Instant::now();
            let body = gateway.get(path).await?;
            times.push(milliseconds_since(start));
            if !body.contains(expected) {
                return Err(format!("the answer to {path} lacks {expected:?}").into());
            }
        }
        Ok(median(&times))
    };
    let health = time("/healthz", "").await?;
    let answer = Shape::USUAL.answer();
    let queries = [
        ("the newest page", "/v1/runs?limit=50".to_owned(), "explorer"),
        ("the oldest page", "/v1/runs?limit=50&before=2".to_owned(), oldest.id().as_str()),
        ("a status that no run has", "/v1/runs?limit=50&status=error".to_owned(), "[]"),
        ("conversations, where there are none", "/v1/sessions".to_owned(), "[]"),
        ("one run by id", format!("/v1/runs/{}", oldest.id()), &answer),
        ("a text that no run has", "/v1/runs?limit=50&q=herons".to_owned(), "[]"),
    ];
    let mut figures = Vec::new();
    for (what, path, expected) in queries {
        let figure = Figure::new(
            format!("{what}, of {runs} runs"),
            time(&path, expected).await?,
            "ms",
            Target::AtMost(50.0),
        );
        figures.push(figure.against("/healthz", health));
    }
    Ok(figures)
}
