//! From a config to a runtime's builder.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::IndexSet;
use subagent_core::RuntimeBuilder;
use subagent_exec::{Shell, ShellBuilder};
use subagent_memory::Library;
use subagent_plan::{Agent, SandboxMode};
use subagent_protocol::{Task, Tool};
use subagent_store::Store;
use subagent_worktree::GitWorktrees;

use crate::model_source::Models;
use crate::optional::local::Local;
use crate::optional::telemetry::{self, Telemetry};
use crate::services::{Inner, McpOutcome};
use crate::{Config, ConfigError, Services, trust};

/// Receives the bytes done and the bytes in all.
pub type OnDownload = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// What a command needs of [`Config::wire`].
#[derive(Clone)]
#[non_exhaustive]
pub struct Wiring {
    /// Whether to start the MCP servers, which is the default. A command that only reads the store needs none.
    pub connect_mcp: bool,
    /// The tasks that the runtime is for, if they are known. Only the MCP servers that one could use are then started.
    pub only_for: Option<Vec<Task>>,
    /// Follows the download of the embedded model.
    pub on_download: Option<OnDownload>,
}

impl Default for Wiring {
    fn default() -> Self {
        Self { connect_mcp: true, only_for: None, on_download: None }
    }
}

/// A runtime that is ready to build.
#[non_exhaustive]
pub struct Wired {
    /// Has all that the config says. The caller adds what is its own, such as channels and approvals.
    pub builder: RuntimeBuilder,
    /// What could not be set up. These add to [`Config::warnings`].
    pub warnings: Vec<String>,
    /// What lives beside the runtime.
    pub services: Services,
}

impl Config {
    /// Sets a runtime up. It returns when each MCP server has listed its tools or failed.
    pub async fn wire(&self, store: Arc<dyn Store>, wiring: Wiring) -> Result<Wired, ConfigError> {
        let mut warnings = Vec::new();
        // Their schemas take as long to make as all the other tools, so another thread makes them meanwhile.
        let harnesses = self.offered_harnesses();
        let session_tools = tokio::task::spawn_blocking(move || {
            subagent_delegation::tools_with_acp(&Vec::from_iter(
                harnesses.iter().map(String::as_str),
            ))
        });
        let wanted = self.wanted_servers(&store, &wiring).await;
        let models = Arc::new(self.model_source(wiring.on_download));
        let shell = self.shell(&mut warnings);
        let probed = shell.clone();
        let mut builder = RuntimeBuilder::new(store)
            .model_source(models.clone())
            .guard(self.tools.guard.clone())
            .tools(self.built_in_tools(&mut warnings))
            .tools(shell.tools())
            .tools(models.harnesses.tools())
            .session_tools(
                session_tools.await.map_err(|error| ConfigError::Choice(error.to_string()))?,
            )
            .sandbox_problem(move || probed.probe().err().map(|problem| problem.to_string()))
            .secrets(&self.secrets)
            .max_concurrent(self.max_concurrent());
        #[cfg(feature = "media")]
        {
            builder = builder.decoder(subagent_media::Media::new());
        }
        #[cfg(feature = "workflow")]
        {
            builder = subagent_workflow::attach(builder);
        }
        if let Some(home) = self.home.clone() {
            builder = builder
                .transcripts(home.join("transcripts"))
                .workspace_rules(move |folder| trust::elsewhere::rules(&home, folder));
        }
        if let Some(worktrees) = self.worktrees() {
            builder = builder.worktrees(worktrees);
        }
        if !self.hooks.is_empty() {
            builder = builder.extension(self.hooks.clone());
        }
        let telemetry = self.telemetry.clone().map(Telemetry::start);
        builder = telemetry.iter().fold(builder, telemetry::attach);
        builder = self.agents().iter().cloned().fold(builder, RuntimeBuilder::agent);
        builder = self
            .limits
            .delivery_timeout
            .into_iter()
            .fold(builder, RuntimeBuilder::delivery_timeout);
        builder = self.store.lease.into_iter().fold(builder, RuntimeBuilder::lease);

        let attempts = join_all(self.mcp_servers.iter().map(async |server| {
            match wanted.contains(&server.prefix()) {
                true => server.connect(&self.tools.browser_addresses).await,
                false => None,
            }
        }));
        let mut mcp = Vec::new();
        for (server, connection) in self.mcp_servers.iter().zip(attempts.await) {
            let (summary, tools) = match &connection {
                Some(Ok(connection)) => (connection.summary(), server.filtered(connection.tools())),
                _ => ("Not available.", Vec::new()),
            };
            if !server.is_browser() {
                builder = builder.toolset(server.set(), summary);
            }
            if connection.is_none() && server.is_enabled() {
                builder = builder.unlisted_tools(server.prefix(), server.set());
            }
            let tool_count = tools.len();
            builder = builder.tools(tools);
            if let Some(connection) = connection {
                warnings.extend(connection.as_ref().err().cloned());
                mcp.push(McpOutcome { name: server.name.clone(), connection, tool_count });
            }
        }
        let services = Services(Arc::new(Inner {
            agents: self.agents().to_vec(),
            models,
            shell,
            telemetry,
            mcp,
            acp: self.acp.clone(),
            unmasked: self.unmasked.clone(),
        }));
        Ok(Wired { builder, warnings, services })
    }

    pub(crate) fn model_source(&self, on_download: Option<OnDownload>) -> Models {
        Models {
            settings: self.models.clone(),
            credentials: self.credentials.clone(),
            local: Local::new(on_download),
            harnesses: self.acp.harnesses(),
            configured: self.agents().iter().flat_map(models_of).cloned().collect(),
            by_agent: Default::default(),
        }
    }

    /// A model is told only of the harnesses that someone could start, and that are configured or installed.
    fn offered_harnesses(&self) -> IndexSet<String> {
        let usable = self.acp.wanted_models();
        let unsandboxed = self.agents().iter().filter(|agent| agent.sandbox != SandboxMode::All);
        let open = unsandboxed.flat_map(Agent::open_harnesses);
        open.filter(|target| usable.contains(&target.model)).map(|it| it.id.clone()).collect()
    }

    fn built_in_tools(&self, warnings: &mut Vec<String>) -> Vec<Arc<dyn Tool>> {
        let settings = &self.tools;
        let mut tools = subagent_tools::fs::tools(settings.guard.clone());
        tools.extend(settings.fetch.clone());
        match &settings.search {
            Ok(search) => tools.extend(search.clone()),
            Err(error) => warnings.push(format!("web_search is not offered: {error}")),
        }
        for library in [&Library::memory(settings.guard.clone()), &settings.docs] {
            if self.agents().iter().any(|agent| library.has_content(&agent.workspace)) {
                tools.extend(library.tools());
            }
        }
        tools
    }

    fn worktrees(&self) -> Option<GitWorktrees> {
        let worktrees = GitWorktrees::new(self.home.as_ref()?.join("worktrees"));
        Some(worktrees.guard(self.tools.guard.clone()).dependencies(&self.worktree_dependencies))
    }

    fn shell(&self, warnings: &mut Vec<String>) -> Shell {
        let is_off = |agent: &Agent| agent.sandbox == SandboxMode::Off;
        let all_off = self.agents().iter().all(is_off);
        if let Some(agent) = self.agents().first().filter(|agent| is_off(agent) && !all_off) {
            warnings.push(format!(
                "the commands of the agent {} still need approval, since sandbox.mode is not \"off\" for every agent",
                agent.id
            ));
        }
        let mut builder = Shell::builder(self.tools.guard.clone()).network(self.sandbox.network);
        if let Some(most) = self.sandbox.memory_mb {
            builder = builder.memory_mb(most);
        }
        if let Some(most) = self.sandbox.max_processes {
            builder = builder.max_processes(most);
        }
        if let Some(worktrees) = self.worktrees() {
            builder = builder.worktrees(worktrees);
        }
        self.sandbox
            .mounts
            .iter()
            .cloned()
            .fold(builder, ShellBuilder::mount)
            .mode_off(all_off)
            .build()
    }
}

pub(crate) fn models_of(agent: &Agent) -> impl Iterator<Item = &String> {
    agent.models.iter().chain(&agent.subagents.models).chain(&agent.compaction.model)
}
