//! Keeping workers busy with every kind of work, and killing them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::json;
use subagent_core::{Conversation, Error, Runtime, Spawn};
use subagent_exec::Shell;
use subagent_protocol::{RunId, Task};
use subagent_store::{Backlog, RunQuery};
use subagent_workspace::Guard;
use tokio::sync::watch;

use super::audit::Evidence;
use super::clients::Shop;
use super::provider::{Condition, Provider, WINDOW};
use super::schedules::Jobs;
use super::workers::Workers;
use super::{Fault, LEASE_SECONDS, Plan, Report, tree, workflows};
use crate::{Gateway, PATIENCE, Result, Rig, survivors, until, window_settings, within};

/// Each round has an empty store and an audit of its own.
const KILLS_PER_ROUND: usize = 250;
/// On a slow machine a round has fewer kills, since a job remembers only its last 200 due times.
const LONGEST_ROUND: Duration = Duration::from_secs(240);
const SLOTS: usize = 4;
const MOST_REQUESTS_PER_KILL: usize = 3 * SLOTS;
const KILLS_PER_PAUSE: usize = 10;
const KILLS_PER_RESTART: usize = 20;
const KILLS_PER_OUTAGE: usize = 17;
const KILLS_PER_CLIENT_TASK: usize = 3;
const SUBMISSIONS_PER_WORKFLOW: usize = 4;
/// A kill goes ahead after this long, even if the model has heard nothing.
const LONGEST_CALM: Duration = Duration::from_secs(10);

/// Kills workers while they run trees, workflows, scheduled jobs and a client's tasks, all on one store.
///
/// `progress` sees the report after each kill and each audit.
pub async fn mix(plan: &Plan, mut progress: impl FnMut(&Report)) -> Result<Report> {
    let (mut report, mut random) = (Report::default(), Rng::with_seed(plan.seed));
    let has_sandbox = Shell::builder(Guard::default()).build().probe().is_ok();
    let most_kills = plan.kills.div_ceil(plan.kills.div_ceil(KILLS_PER_ROUND).max(1));
    let mut kind = plan.seed % 4;
    while report.tally("kills") < plan.kills {
        let before = report.tally("kills");
        let round = Round {
            plan,
            kills: most_kills.min(plan.kills - before),
            is_sandboxed: has_sandbox && kind.is_multiple_of(2),
            knows_window: matches!(kind % 4, 0 | 3),
        };
        match round.run(random.fork(), &mut report, &mut progress).await {
            Ok(()) => {}
            Err(error) if report.tally("kills") == before => return Err(error),
            Err(error) => report.blame(Fault::Failed, [format!("a round broke off: {error}")]),
        }
        progress(&report);
        kind += 1;
    }
    Ok(report)
}

struct Round<'a> {
    plan: &'a Plan,
    kills: usize,
    is_sandboxed: bool,
    /// Whether the config gives the model's true window, and not one ten times as large.
    knows_window: bool,
}

impl Round<'_> {
    fn rig(&self, provider: &Provider) -> Result<Rig> {
        let defaults = json!({
            "sandbox": {"mode": if self.is_sandboxed { "all" } else { "off" }},
            "subagents": {"maxSpawnDepth": tree::DEPTH, "maxConcurrent": SLOTS},
            // So little that only the rule against it keeps an unread result out of a summary.
            "compaction": {"keepRecentTokens": 100},
        });
        let mut settings = window_settings(if self.knows_window { WINDOW } else { 10 * WINDOW });
        settings["store"] = self.plan.fresh_store()?;
        settings["agents"] = json!({"defaults": defaults});
        Rig::new(&self.plan.binary, &provider.server, Gateway::settings(settings))
    }

    async fn run(
        &self,
        mut random: Rng,
        report: &mut Report,
        progress: &mut impl FnMut(&Report),
    ) -> Result {
        let provider = Provider::start(random.fork());
        let rig = self.rig(&provider)?;
        let observer = rig.observer().await?;
        let mut jobs = Jobs::add(&observer).await?;
        let workers = Workers::start(self.plan, &rig)?;
        let client_tasks = watch::Sender::new(None);
        let mut shop = Shop::new(random.fork(), client_tasks.subscribe())?;
        let gateway = workers.gateway();
        let mut storm = Storm {
            round: self,
            random,
            provider: &provider,
            observer: &observer,
            workers,
            client_tasks,
            submissions: 0,
            accepted: Vec::new(),
        };
        let raging = async {
            storm.rage(report, progress).await?;
            storm.subside(&rig, &mut jobs, report).await
        };
        tokio::select! {
            outcome = raging => outcome?,
            () = shop.work(gateway) => {}
        }
        let Storm { workers, mut accepted, .. } = storm;
        drop(workers);

        report.blame(Fault::Survived, survivors(rig.folder()).await?);
        let store = observer.store();
        let runs =
            until("the store", async || Ok(store.runs(RunQuery::default()).await.ok())).await?;
        let mut journals = HashMap::new();
        for key in runs.iter().map(|run| &run.result.session_key) {
            journals.insert(key.clone(), observer.journal(key).await?);
        }
        let effects = rig.path("workspace").join(tree::EFFECTS);
        let effects = std::fs::read_to_string(effects).unwrap_or_default();
        let (readings, last_asked) = provider.finish(report);
        accepted.extend_from_slice(shop.accepted_runs());
        let evidence = Evidence { accepted, runs, journals, effects, readings };
        evidence.judge(report);
        shop.audit(&evidence.runs, report);
        jobs.audit(&evidence.runs, report).await?;
        workflows::audit(&observer, &evidence, report).await?;
        // A worker that was taken for dead may still ask about a child that another has finished.
        if self.plan.postgres.is_none() {
            workflows::audit_requests(&evidence.runs, &last_asked, report);
        }
        Ok(())
    }
}

struct Storm<'a> {
    round: &'a Round<'a>,
    random: Rng,
    provider: &'a Provider,
    observer: &'a Runtime,
    workers: Workers<'a>,
    /// How many tasks the client should have submitted by now, while the storm lasts.
    client_tasks: watch::Sender<Option<usize>>,
    submissions: usize,
    accepted: Vec<RunId>,
}

impl Storm<'_> {
    async fn rage(&mut self, report: &mut Report, progress: &mut impl FnMut(&Report)) -> Result {
        let began = Instant::now();
        for kill in 0..self.round.kills {
            self.client_tasks.send_replace(Some(1 + kill / KILLS_PER_CLIENT_TASK));
            if let Some(server) = &self.round.plan.postgres {
                if kill % KILLS_PER_PAUSE == 1 {
                    self.pause_a_worker().await?;
                    report.add("pauses past the lease", 1);
                }
                if kill % KILLS_PER_RESTART == 2 {
                    self.wait_for_an_instant().await?;
                    server.restart()?;
                    report.add("database restarts", 1);
                }
            }
            self.wait_for_an_instant().await?;
            let begins_outage = kill % KILLS_PER_OUTAGE == 0;
            if begins_outage {
                self.begin_outage().await?;
                report.add("outages", 1);
            }
            self.kill_a_worker(report).await?;
            // Half of the outages go on into a process that has never had an answer.
            if !begins_outage || self.random.bool() {
                self.provider.set(Condition::Flaky);
            }
            progress(report);
            if began.elapsed() > LONGEST_ROUND {
                break;
            }
        }
        Ok(())
    }

    async fn kill_a_worker(&mut self, report: &mut Report) -> Result {
        let claimed = self.backlog().await?.claimed;
        let had_started = self.workers.replace(self.random.usize(..self.round.plan.workers))?;
        report.add("kills", 1);
        report.add("kills with the sandbox on", usize::from(self.round.is_sandboxed));
        if had_started {
            report.add("kills after start-up, with sessions claimed", usize::from(claimed > 0));
            report.add("sessions that were claimed at those kills", claimed.try_into()?);
        } else {
            report.add("kills during start-up", 1);
        }
        Ok(())
    }

    /// Counting model requests, not time, spreads the kills over the work however slow the machine is.
    async fn wait_for_an_instant(&mut self) -> Result {
        let comes_at_once = self.random.u8(..10) == 0;
        if !comes_at_once {
            let requests = self.random.usize(2..=MOST_REQUESTS_PER_KILL);
            self.feed_until(self.provider.server.request_count() + requests).await?;
        }
        tokio::time::sleep(Duration::from_millis(self.random.u64(..30))).await;
        Ok(())
    }

    /// Makes the provider fail until several runs have parked.
    async fn begin_outage(&mut self) -> Result {
        let is_down = self.random.u8(..3) > 0;
        self.provider.set(if is_down { Condition::Down } else { Condition::RateLimited });
        self.feed_until(usize::MAX).await
    }

    /// Stops a worker until others have taken its sessions, then lets it go on with what it believes it holds.
    async fn pause_a_worker(&mut self) -> Result {
        self.wait_for_an_instant().await?;
        self.workers.pause()?;
        tokio::time::sleep(Duration::from_secs(LEASE_SECONDS + 1)).await;
        self.wait_for_an_instant().await?;
        self.workers.resume()
    }

    /// Keeps the workers busy until the model has had this many `requests`, or several more runs have parked.
    ///
    /// A worker that takes the model for down sends none, and parks all that it is fed.
    async fn feed_until(&mut self, requests: usize) -> Result {
        let mut fewest_parked = u64::MAX;
        within(LONGEST_CALM, async || {
            self.workers.check()?;
            let backlog = self.backlog().await?;
            if backlog.sessions == backlog.claimed + backlog.retrying {
                match self.submit().await {
                    Ok(run) => self.accepted.push(run),
                    Err(error) if store_is_away(error.downcast_ref()) => {}
                    Err(error) => return Err(error),
                }
            }
            fewest_parked = fewest_parked.min(backlog.retrying);
            let have_parked = backlog.retrying >= fewest_parked + SLOTS as u64;
            Ok((have_parked || self.provider.server.request_count() >= requests).then_some(()))
        })
        .await?;
        Ok(())
    }

    /// The observer's connections may be those of a database that has crashed since.
    async fn backlog(&self) -> Result<Backlog> {
        until("the store", async || Ok(self.observer.store().backlog(None).await.ok())).await
    }

    /// Submits a workflow, or a tree that has a conversation or a task at its top.
    async fn submit(&mut self) -> Result<RunId> {
        self.submissions += 1;
        if self.submissions % SUBMISSIONS_PER_WORKFLOW == 2 {
            return workflows::submit(self.observer, self.submissions).await;
        }
        let name = self.submissions.to_string();
        if self.random.bool() {
            let mut conversation = Conversation::default();
            conversation.name = Some(format!("tree-{name}"));
            let (session, _) = self.observer.open(&conversation).await?;
            return Ok(self.observer.say(&session.record.key, &tree::goal(&name), None).await?);
        }
        let task = Task::new(tree::goal(&format!("{name}.0")));
        Ok(self.observer.spawn(Spawn::background(task)).await?.run_id)
    }

    /// Stops the faults and the new work, and lets `worker --drain` finish the rest, beside a server for the client.
    async fn subside(&mut self, rig: &Rig, jobs: &mut Jobs<'_>, report: &mut Report) -> Result {
        self.provider.set(Condition::Sound);
        self.client_tasks.send_replace(None);
        until("the jobs to stop", async || {
            self.workers.check()?;
            Ok(jobs.stop().await?.then_some(()))
        })
        .await?;
        self.workers.hand_over().await?;
        let mut drain = rig.start(&["worker", "--drain"])?;
        // What is still live when no run has ended for so long is stuck, and the audit names it.
        let mut live = self.backlog().await?;
        while live != Backlog::default() {
            let change = within(PATIENCE, async || {
                self.workers.check()?;
                tokio::time::sleep(Duration::from_millis(50)).await;
                let now = self.backlog().await?;
                Ok((now.runs != live.runs || now == Backlog::default()).then_some(now))
            });
            let Some(now) = change.await? else { break };
            live = now;
        }
        let status = within(PATIENCE, async || drain.exited()).await?;
        if !status.is_some_and(|status| status.success()) {
            let failure = format!("`worker --drain` did not succeed: {}", drain.stderr());
            report.blame(Fault::Failed, [failure]);
        }
        Ok(())
    }
}

fn store_is_away(error: Option<&Error>) -> bool {
    matches!(error, Some(Error::Store(error)) if error.is_transient())
}
