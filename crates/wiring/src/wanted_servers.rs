//! Which MCP servers a runtime starts.

use std::sync::Arc;

use subagent_plan::{PlanError, Planner};
use subagent_protocol::Task;
use subagent_store::Store;

use crate::{Config, Wiring};

impl Config {
    /// Whether the config has an MCP server that is switched on.
    pub fn has_mcp_servers(&self) -> bool {
        self.mcp_servers.iter().any(|server| server.is_enabled())
    }

    /// The prefixes of the servers to start.
    pub(crate) async fn wanted_servers(
        &self,
        store: &Arc<dyn Store>,
        wiring: &Wiring,
    ) -> Vec<String> {
        if !wiring.connect_mcp || !self.has_mcp_servers() {
            return Vec::new();
        }
        let all = || self.mcp_servers.iter().map(|server| server.prefix()).collect();
        let Some(tasks) = &wiring.only_for else { return all() };
        match self.servers_within_reach(store, tasks).await {
            Ok(prefixes) => prefixes,
            // The task meets the same fault when it is planned, and reports it.
            Err(_) => all(),
        }
    }

    async fn servers_within_reach(
        &self,
        store: &Arc<dyn Store>,
        tasks: &[Task],
    ) -> Result<Vec<String>, PlanError> {
        let mut planner = Planner::new(store.clone());
        planner.guard = self.tools.guard.clone();
        for agent in self.agents() {
            planner.add_agent(agent.clone());
        }
        for server in &self.mcp_servers {
            planner.add_unlisted_tools(server.prefix(), server.set());
        }
        planner.set_tools([]);
        planner.profiles(None)?.seed().await?;
        Ok(planner.tools_within_reach(tasks).await?.into_iter().map(str::to_owned).collect())
    }
}
