//! Freeing what tools hold for a run, such as its processes and browser pages.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use subagent_protocol::{RunId, Tool};

use super::driver::Driver;
use crate::panics::{contain, contain_call};
use crate::shared::AnyTool;

const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(15);

/// The plain tools that a run has called.
pub(super) struct CalledTools {
    run: RunId,
    tools: Vec<Arc<dyn Tool>>,
}

impl CalledTools {
    fn hold_something(&self) -> bool {
        self.tools.iter().any(|tool| contain_call(|| tool.holds(&self.run)).unwrap_or(true))
    }

    async fn free(&self) {
        let ends = self.tools.iter().map(|tool| contain(async { tool.end_run(&self.run).await }));
        if tokio::time::timeout(CLEAN_UP_TIMEOUT, join_all(ends)).await.is_err() {
            tracing::warn!("a tool did not finish cleaning up after run {}", self.run);
        }
    }
}

impl Driver {
    /// Looks at all tools, since the run may have lost one from its grant after it called it.
    fn called_tools(&self) -> Option<CalledTools> {
        let session = self.state.session();
        let run = session.header()?.run.clone();
        let mut names: Vec<_> = session.steps().iter().map(|step| &step.name).collect();
        names.sort_unstable();
        names.dedup();
        let mut tools = Vec::new();
        for name in names {
            if let Some(AnyTool::Plain(tool)) = self.shared().tools.get(name) {
                tools.push(tool.clone());
            }
        }
        Some(CalledTools { run, tools })
    }

    /// The called tools, if one of them holds something for the run.
    pub(super) fn holding_tools(&self) -> Option<CalledTools> {
        self.called_tools().filter(CalledTools::hold_something)
    }

    pub(super) async fn free_tools(&mut self) {
        self.used_tools = false;
        if let Some(called) = self.called_tools() {
            called.free().await;
        }
    }

    /// If this worker is taken for dead, another ends the run, and only this one can free what its tools hold.
    pub(super) fn free_tools_later(&self) {
        if self.used_tools
            && let Some(called) = self.holding_tools()
        {
            let runtime = self.runtime.clone();
            tokio::spawn(async move {
                let _ = runtime.wait(&called.run).await;
                called.free().await;
            });
        }
    }
}
