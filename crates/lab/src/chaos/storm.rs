//! Keeping workers busy with trees, and killing them.

use std::collections::HashMap;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use subagent_core::{Conversation, Error, Runtime, Spawn};
use subagent_exec::Shell;
use subagent_protocol::{RunId, Task};
use subagent_store::RunQuery;
use subagent_workspace::Guard;

use super::audit::Evidence;
use super::provider::{Condition, Provider, WINDOW};
use super::{Fault, LEASE_SECONDS, Plan, Report, tree};
use crate::{PATIENCE, Process, Result, Rig, survivors, until, window_settings, within};

/// Each round has an empty store and an audit of its own. Every other one runs its commands in the sandbox.
const KILLS_PER_ROUND: usize = 50;
const SLOTS: usize = 4;
const KILLS_PER_PAUSE: usize = 10;
const KILLS_PER_RESTART: usize = 20;
const KILLS_PER_OUTAGE: usize = 17;
/// A kill goes ahead after this long, even if the model has heard nothing.
const LONGEST_CALM: Duration = Duration::from_secs(10);

/// Kills workers while they work on trees of depth 3. `progress` sees the report after each round.
pub async fn trees(plan: &Plan, mut progress: impl FnMut(&Report)) -> Result<Report> {
    let (mut report, mut random) = (Report::default(), Rng::with_seed(plan.seed));
    let has_sandbox = Shell::builder(Guard::default()).build().probe().is_ok();
    let rounds = plan.kills.div_ceil(KILLS_PER_ROUND).max(2).min(plan.kills);
    for round in 0..rounds {
        let kills = (plan.kills + round) / rounds;
        let sandboxed = has_sandbox && round % 2 == 0;
        let knows_window = matches!(round % 4, 0 | 3);
        let mut storm = Storm::new(plan, sandboxed, knows_window, random.fork()).await?;
        storm.rage(kills, &mut report).await?;
        storm.audit(&mut report).await?;
        report.add("kills with the sandbox on", if sandboxed { kills } else { 0 });
        progress(&report);
    }
    Ok(report)
}

struct Storm<'a> {
    plan: &'a Plan,
    random: Rng,
    provider: Provider,
    observer: Runtime,
    trees: usize,
    accepted: Vec<RunId>,
    rig: Rig,
}

impl<'a> Storm<'a> {
    async fn new(
        plan: &'a Plan,
        sandboxed: bool,
        knows_window: bool,
        mut random: Rng,
    ) -> Result<Self> {
        let provider = Provider::start(random.fork());
        let defaults = json!({
            "sandbox": {"mode": if sandboxed { "all" } else { "off" }},
            "subagents": {"maxSpawnDepth": tree::DEPTH, "maxConcurrent": SLOTS},
            // So little that only the rule against it keeps an unread result out of a summary.
            "compaction": {"keepRecentTokens": 100},
        });
        let mut settings = window_settings(if knows_window { WINDOW } else { 10 * WINDOW });
        settings["store"] = plan.fresh_store()?;
        settings["agents"] = json!({"defaults": defaults});
        let rig = Rig::new(&plan.binary, &provider.server, settings)?;
        let observer = rig.observer().await?;
        Ok(Self { plan, random, provider, observer, trees: 0, accepted: Vec::new(), rig })
    }

    async fn rage(&mut self, kills: usize, report: &mut Report) -> Result {
        let workers = (0..self.plan.workers).map(|_| self.rig.start(&["worker"]));
        let mut workers = workers.collect::<Result<Vec<_>>>()?;
        for kill in 0..kills {
            self.wait_for_an_instant().await?;
            if let Some(server) = &self.plan.postgres {
                if kill % KILLS_PER_PAUSE == 0 {
                    // The oldest is the likeliest to be at work.
                    self.pause(&mut workers[0]).await?;
                    report.add("pauses past the lease", 1);
                }
                if kill % KILLS_PER_RESTART == 1 {
                    server.restart()?;
                    report.add("database restarts", 1);
                    self.wait_for_an_instant().await?;
                }
            }
            let begins_outage = kill % KILLS_PER_OUTAGE == 0;
            if begins_outage {
                self.begin_outage().await?;
                report.add("outages", 1);
            }
            for worker in &mut workers {
                self.revive(worker)?;
            }
            workers.remove(self.random.usize(..workers.len())).kill()?;
            report.add("kills", 1);
            // Half of the outages go on into a process that has never had an answer.
            if !begins_outage || self.random.bool() {
                self.provider.set(Condition::Flaky);
            }
            workers.push(self.rig.start(&["worker"])?);
        }
        for mut worker in workers {
            // One that is still starting has no handler yet, and dies of this too.
            self.revive(&mut worker)?;
            worker.terminate()?;
            worker.wait().await?;
        }
        Ok(())
    }

    /// Only a worker that started while the database was away may have ended by itself.
    fn revive(&self, worker: &mut Process) -> Result {
        if self.plan.postgres.is_some()
            && worker.exited()?.is_some()
            && worker.stderr().contains("unavailable")
        {
            *worker = self.rig.start(&["worker"])?;
        }
        worker.check_alive()
    }

    /// Counting model requests, not time, spreads the kills over the work however slow the machine is.
    async fn wait_for_an_instant(&mut self) -> Result {
        let during_start_up = self.random.u8(..10) == 0;
        if !during_start_up {
            let requests = self.random.usize(2..=5 * SLOTS);
            self.feed_until(self.provider.server.request_count() + requests).await?;
        }
        let longest = if during_start_up { 80_000 } else { 30_000 };
        std::thread::sleep(Duration::from_micros(self.random.u64(..longest)));
        Ok(())
    }

    /// Makes the provider fail until several runs have parked.
    async fn begin_outage(&mut self) -> Result {
        let is_down = self.random.u8(..3) > 0;
        self.provider.set(if is_down { Condition::Down } else { Condition::RateLimited });
        self.feed_until(usize::MAX).await
    }

    /// Keeps the workers busy until the model has had this many `requests`, or several more runs have parked.
    ///
    /// A worker that takes the model for down sends none, and parks all that it is fed.
    async fn feed_until(&mut self, requests: usize) -> Result {
        let mut fewest_parked = u64::MAX;
        within(LONGEST_CALM, async || {
            let parked = match self.feed().await {
                Err(Error::Store(error)) if error.is_transient() => return Ok(None),
                outcome => outcome?,
            };
            fewest_parked = fewest_parked.min(parked);
            let have_parked = parked >= fewest_parked + SLOTS as u64;
            Ok((have_parked || self.provider.server.request_count() >= requests).then_some(()))
        })
        .await?;
        Ok(())
    }

    /// Stops a worker until others have taken its sessions, then lets it go on with what it believes it holds.
    async fn pause(&mut self, worker: &mut Process) -> Result {
        self.revive(worker)?;
        worker.pause()?;
        tokio::time::sleep(Duration::from_secs(LEASE_SECONDS + 1)).await;
        self.wait_for_an_instant().await?;
        worker.resume()?;
        self.wait_for_an_instant().await
    }

    /// Submits a tree if the workers are about to run out of work. Returns how many sessions wait on a timer.
    async fn feed(&mut self) -> std::result::Result<u64, Error> {
        let backlog = self.observer.store().backlog(None).await?;
        if backlog.sessions > backlog.claimed + backlog.retrying {
            return Ok(backlog.retrying);
        }
        self.trees += 1;
        let name = self.trees.to_string();
        let run = if self.random.bool() {
            let mut conversation = Conversation::default();
            conversation.name = Some(format!("tree-{name}"));
            let (session, _) = self.observer.open(&conversation).await?;
            self.observer.say(&session.record.key, &tree::goal(&name), None).await?
        } else {
            let task = Task::new(tree::goal(&format!("{name}.0")));
            self.observer.spawn(Spawn::background(task)).await?.run_id
        };
        self.accepted.push(run);
        Ok(backlog.retrying)
    }

    async fn audit(self, report: &mut Report) -> Result {
        self.provider.set(Condition::Sound);
        let mut drain = self.rig.start(&["worker", "--drain"])?;
        let status = within(PATIENCE, async || drain.exited()).await?;
        if !status.is_some_and(|status| status.success()) {
            report.blame(
                Fault::Failed,
                [format!("`worker --drain` did not succeed: {}", drain.stderr())],
            );
        }
        drain.kill()?;
        let store = self.observer.store();
        let runs =
            until("the store", async || Ok(store.runs(RunQuery::default()).await.ok())).await?;
        let mut journals = HashMap::new();
        for key in runs.iter().map(|run| &run.result.session_key) {
            journals.insert(key.clone(), self.observer.journal(key).await?);
        }
        report.blame(Fault::Survived, survivors(self.rig.folder()).await?);
        report.blame(Fault::Failed, self.provider.server.rejections());
        let effects = std::fs::read_to_string(self.rig.path("workspace").join(tree::EFFECTS))
            .unwrap_or_default();
        report.add("trees", self.accepted.len());
        let readings = self.provider.finish(report);
        Evidence { accepted: self.accepted, runs, journals, effects, readings }.judge(report);
        Ok(())
    }
}
