//! Jobs that start runs at set times.

use std::sync::Arc;

use subagent_core::SessionTool;
use subagent_schedule::{CronTool, Scheduler, Schedules};
use subagent_store::Store;
use subagent_wiring::Config;

use crate::{Builder, Result, Subagent};

/// Which of the two a builder was asked for.
#[derive(Default)]
pub(crate) struct Scheduling {
    scheduler: bool,
    cron_tool: bool,
}

impl Scheduling {
    pub(crate) fn scheduler(
        &self,
        config: &Config,
        store: &Arc<dyn Store>,
        warnings: &mut Vec<String>,
    ) -> Option<Scheduler> {
        if !self.scheduler {
            return None;
        }
        let problem = config.webhook_problem();
        warnings.extend(problem.map(|why| format!("no webhooks are sent from here: {why}")));
        Some(Scheduler::new(store.clone(), config.cron()))
    }

    pub(crate) fn cron_tool(&self, config: &Config) -> Option<Arc<dyn SessionTool>> {
        let settings = config.cron();
        let is_offered = self.cron_tool && settings.enabled && settings.max_model_jobs > 0;
        is_offered.then(|| Arc::new(CronTool::new(settings)) as _)
    }
}

impl Builder {
    /// Adds the scheduler, which [`Subagent::serve`] runs, and the channels for the results of jobs and for webhooks.
    pub fn scheduler(mut self) -> Self {
        self.scheduling.scheduler = true;
        self
    }

    /// Offers conversations the tool `cron`, with which a model manages jobs of its own.
    pub fn cron_tool(mut self) -> Self {
        self.scheduling.cron_tool = true;
        self
    }
}

impl Subagent {
    /// The store's jobs. They fire while some process with a [scheduler](crate::Builder::scheduler) serves.
    pub fn schedules(&self) -> Schedules<'_> {
        Schedules::new(self.runtime())
    }

    /// Fires the jobs that are due now, for a program that does not stay to [serve](Self::serve).
    ///
    /// It does nothing unless the builder was given a [scheduler](crate::Builder::scheduler).
    pub async fn fire_due_jobs(&self) -> Result<()> {
        match &self.0.scheduler {
            Some(scheduler) => Ok(scheduler.fire_due(self.runtime()).await?),
            None => Ok(()),
        }
    }
}
