//! What a worker keeps of the sessions that are parked in its store, and of those that it has parked itself.

use futures_util::{TryStreamExt, stream};
use serde_json::json;
use subagent_core::{Runtime, Spawn};
use subagent_lab::{Process, Result, Rig, task, until};
use subagent_testkit::{MockServer, Reply};

use crate::figure::{Figure, Target};
use crate::{Bench, history};

const SESSIONS: usize = 1_000_000;
const TARGET_MIB: f64 = 50.0;
const SUBMITTERS: usize = 256;
/// So many are submitted before the worker must catch up.
const ROUND: usize = 5000;

pub(crate) async fn memory(bench: &Bench) -> Result<Vec<Figure>> {
    // Parking them all would take half an hour. The first that the worker parks fill its caches.
    let (sessions, first, later) =
        (bench.scaled(SESSIONS), bench.scaled(10_000), bench.scaled(50_000));
    let copies = sessions - first - later;
    let none = Parking::start(&Site::new(bench)?).await?.resident_after_one_run().await?;

    let site = Site::new(bench)?;
    let mut parking = Parking::start(&site).await?;
    parking.park(1).await?;
    parking.stop().await;
    history::copy_only_run(&site.rig, copies).await?;

    let mut parking = Parking::start(&site).await?;
    let warm = parking.park(first).await?;
    let all = parking.park(later).await?;
    let parked = parking.observer.store().backlog(None).await?.runs;
    if parked != sessions as u64 {
        return Err(format!("{parked} of {sessions} runs wait for approval").into());
    }
    parking.finish_copy(copies).await?;

    let what = format!("{sessions} parked sessions, {} by this worker, add", first + later);
    let each = format!("each of the last {later} that it parked adds");
    let share = TARGET_MIB * 1024.0 * 1024.0 / SESSIONS as f64;
    Ok(vec![
        Figure::new(what, (all - none) / 1024.0, "MiB", Target::AtMost(TARGET_MIB)),
        Figure::new(each, (all - warm) * 1024.0 / later as f64, "bytes", Target::AtMost(share)),
    ])
}

/// A rig whose model reads a file, and then asks to write one if it may.
struct Site {
    rig: Rig,
    model: MockServer,
}

impl Site {
    fn new(bench: &Bench) -> Result<Self> {
        let model = MockServer::from_fn(|request| match request.turn() {
            0 => Reply::call("read", json!({"path": "notes.txt"})),
            1 if request.offers("write") => {
                Reply::call("write", json!({"path": "copy.txt", "content": "A note."}))
            }
            _ => Reply::text("Done."),
        });
        let settings = json!({
            "tools": {"ask": ["write"]},
            "agents": {"defaults": {"subagents": {"maxConcurrent": 64}}},
        });
        let rig = Rig::new(&bench.binary, &model, settings)?;
        std::fs::write(rig.path("workspace/notes.txt"), "A note.")?;
        Ok(Self { rig, model: model.without_recording() })
    }
}

/// A worker, and a runtime in this process that gives it runs.
struct Parking<'a> {
    site: &'a Site,
    observer: Runtime,
    worker: Process,
}

impl<'a> Parking<'a> {
    async fn start(site: &'a Site) -> Result<Self> {
        let observer = site.rig.builder().await?.attended(true).build().await?;
        Ok(Self { site, observer, worker: site.rig.start(&["worker"])? })
    }

    async fn resident_after_one_run(&self) -> Result<f64> {
        self.observer.run(task("Read the notes.", &["read"])).await?;
        self.worker.resident_kib()
    }

    /// Has the worker park so many new runs, and returns its resident memory in KiB.
    async fn park(&mut self, runs: usize) -> Result<f64> {
        let (model, observer) = (&self.site.model, &self.observer);
        let asked = model.request_count();
        let spawn = Spawn::blocking(task("Copy the notes.", &["read", "write"]));
        for first in (0..runs).step_by(ROUND) {
            let last = runs.min(first + ROUND);
            let submit = async |_| observer.spawn(spawn.clone()).await.map(drop);
            stream::iter((first..last).map(Ok)).try_for_each_concurrent(SUBMITTERS, submit).await?;
            let have_asked = || model.request_count() >= asked + 2 * last;
            self.worker.runs_until("the runs to ask", have_asked).await?;
        }
        until("the runs to park", async || {
            Ok((observer.store().backlog(None).await?.sessions == 0).then_some(()))
        })
        .await?;
        self.worker.resident_kib()
    }

    /// Shows that a copy is a real parked session: once approved, it goes on.
    async fn finish_copy(&mut self, number: usize) -> Result {
        self.observer.decide(&history::approval_id(number), true).await?;
        let written = self.site.rig.path("workspace/copy.txt");
        self.worker.runs_until("an approved copy to write its file", || written.exists()).await
    }

    async fn stop(self) {
        self.observer.shutdown().await;
    }
}
