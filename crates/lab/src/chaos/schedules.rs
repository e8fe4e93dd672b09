//! Jobs that are due again and again while the workers that fire them are killed.

use std::collections::HashSet;
use std::time::Duration;

use subagent_core::{Error, Runtime};
use subagent_schedule::{NewJob, Schedule, ScheduleError, Schedules};
use subagent_store::RunRecord;

use super::{Fault, Report, now, tagged};
use crate::{Result, task};

const JOBS: i64 = 6;
/// These share each due time, so that the workers race for them, and a kill can fall among them.
const JOBS_PER_TIME: i64 = 3;
const PERIOD: Duration = Duration::from_secs(2);
const PERIOD_MS: i64 = PERIOD.as_millis() as i64;

pub(super) struct Jobs<'a> {
    schedules: Schedules<'a>,
    /// Each job's name and first due time.
    first_times: Vec<(String, i64)>,
    /// Every due time up to this one must be accounted for.
    stopped_at: Option<i64>,
}

impl<'a> Jobs<'a> {
    pub(super) async fn add(observer: &'a Runtime) -> Result<Self> {
        let schedules = Schedules::new(observer);
        let mut first_times = Vec::new();
        let began = now();
        for number in 0..JOBS {
            let anchor = began + number / JOBS_PER_TIME * 1000;
            let name = format!("job-{number}");
            let schedule = Schedule::interval(PERIOD, Some(anchor))?;
            let job = NewJob::new(&name, schedule, task(format!("job={name}"), &[]));
            let first = schedules.add(job).await?.next_run_at_ms;
            first_times.push((name, first.ok_or("a new job has no time")?));
        }
        Ok(Self { schedules, first_times, stopped_at: None })
    }

    /// Disables each job whose times up to the first call have been dealt with. Returns whether no run is still to come.
    pub(super) async fn stop(&mut self) -> Result<bool> {
        let end = *self.stopped_at.get_or_insert_with(now);
        match self.stop_after(end).await {
            Err(ScheduleError::Runtime(Error::Store(error))) if error.is_transient() => Ok(false),
            outcome => Ok(outcome?),
        }
    }

    async fn stop_after(&self, end: i64) -> std::result::Result<bool, ScheduleError> {
        for (name, _) in &self.first_times {
            match self.schedules.get(name).await?.next_run_at_ms {
                Some(next) if next <= end => return Ok(false),
                Some(_) => drop(self.schedules.set_enabled(name, false).await?),
                None => {}
            }
        }
        for (name, _) in &self.first_times {
            let firings = self.schedules.firings(name).await?;
            if firings.first().is_some_and(|last| last.skipped.is_none() && last.result.is_none()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Holds the runs in the store, and the scheduler's own records, against the times that were due.
    pub(super) async fn audit(&self, runs: &[RunRecord], report: &mut Report) -> Result {
        let mut started = HashSet::new();
        for (name, run) in tagged(runs, "job") {
            let due = run.result.key.as_ref().and_then(|key| key["dueAtMs"].as_i64());
            let due = due.ok_or("a job's run has no due time")?;
            if !started.insert((name, due)) {
                report.blame(Fault::Doubled, [format!("{name} ran twice at {due}")]);
            }
        }
        report.add("due times that started a run", started.len());
        for (name, first) in &self.first_times {
            let mut due = *first;
            for firing in self.schedules.firings(name).await?.iter().rev() {
                if firing.due_at_ms != due {
                    report.blame(Fault::Lost, [format!("{name} at {due} has no firing")]);
                }
                due = firing.due_at_ms;
                if firing.skipped.is_some() {
                    report.add("due times that were skipped for a live run", 1);
                } else if !started.remove(&(name.as_str(), due)) {
                    report.blame(Fault::Lost, [format!("{name} at {due} has no run")]);
                }
                // A firing that is late stands for the times that have passed since, and says so.
                let passed = (firing.fired_at_ms - due) / PERIOD_MS;
                if i64::try_from(firing.missed) != Ok(passed) {
                    report.blame(Fault::Lost, [format!("{name} at {due} miscounts missed times")]);
                }
                report.add("due times that passed while no worker fired", firing.missed);
                due += (passed + 1) * PERIOD_MS;
            }
            if Some(due) <= self.stopped_at {
                report.blame(Fault::Lost, [format!("{name} at {due} has no firing")]);
            }
        }
        let unasked = started.iter().map(|(name, due)| format!("{name} at {due} ran unrecorded"));
        report.blame(Fault::Doubled, unasked);
        Ok(())
    }
}
