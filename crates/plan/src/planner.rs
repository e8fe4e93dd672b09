//! The agents, models and tools that planning draws on.

use std::path::Path;
use std::sync::Arc;

use subagent_announce::Secrets;
use subagent_protocol::{Decoder, Model, NoDecoder, ToolSpec, Worktrees};
use subagent_store::Store;
use subagent_tool_policy::{Catalogue, CatalogueBuilder, Layer, preset};
use subagent_workspace::Guard;

use crate::audiences::Audiences;
use crate::models::Models;
use crate::{Agent, BRIDGE_SET, Client, ModelSource, PlanError, Profiles, Requester, Requirement};

type WorkspaceRules = dyn Fn(&Path) -> Result<Vec<Layer>, String> + Send + Sync;

/// Knows the agents, models and tools, and plans sessions with them.
#[derive(Clone)]
#[non_exhaustive]
pub struct Planner {
    /// Says which files no workspace may show, and where the user's own skills are.
    pub guard: Guard,
    /// Rules that take tools away from every conversation and outside task, and so from all sessions below them.
    pub restrictions: Vec<Layer>,
    /// The rules that this host's extensions enforce.
    pub requirements: Vec<Requirement>,
    /// The credentials to keep out of prompts and records.
    pub secrets: Secrets,
    /// Whether anyone can answer the requests for approval of the trees that start here.
    pub attended: bool,
    /// Whether anyone answers the questions of those trees that no parent can.
    pub takes_questions: bool,
    /// Says why commands cannot be sandboxed here, if they cannot. It may block.
    pub sandbox_problem: Arc<dyn Fn() -> Option<String> + Send + Sync>,
    /// Reads the rules of a folder that is not its agent's workspace here, for a child whose
    /// [ceiling](crate::Spawn::ceiling) places it there. An error says why no child can start there. It may block.
    pub workspace_rules: Arc<WorkspaceRules>,
    /// Makes worktrees. Without it, a task that asks for a worktree is refused.
    pub worktrees: Option<Arc<dyn Worktrees>>,
    /// Checks and scales images, and reads PDFs. The default refuses them all.
    pub decoder: Arc<dyn Decoder>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) models: Arc<Models>,
    pub(crate) catalogue: Catalogue,
    pub(crate) bridge_tools: Catalogue,
    pub(crate) audiences: Audiences,
    /// What the catalogue is built from, for adding a client's tools.
    pub(crate) own_tools: Arc<CatalogueBuilder>,
    /// The client whose tools this copy of the planner has.
    pub(crate) client: Option<Client>,
    toolsets: Vec<Toolset>,
    /// The prefix and the set of each group of tools that were not listed.
    unlisted: Vec<(String, String)>,
    pub(crate) agents: Vec<Agent>,
}

/// A set of tools that a conversation loads on demand.
#[derive(Clone)]
struct Toolset {
    name: String,
    summary: String,
    tools: Vec<String>,
}

impl Planner {
    /// Creates a planner that keeps profiles in `store`, and has no agent, model or tool yet.
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self {
            guard: Guard::default(),
            restrictions: Vec::new(),
            requirements: Vec::new(),
            secrets: Secrets::default(),
            attended: false,
            takes_questions: false,
            worktrees: None,
            decoder: Arc::new(NoDecoder),
            sandbox_problem: Arc::new(|| Some("this host has no sandbox".to_owned())),
            workspace_rules: Arc::new(|_| Ok(Vec::new())),
            store,
            models: Arc::default(),
            catalogue: Catalogue::builder().build(),
            bridge_tools: Catalogue::builder().build(),
            audiences: Audiences::default(),
            own_tools: Arc::default(),
            client: None,
            toolsets: Vec::new(),
            unlisted: Vec::new(),
            agents: Vec::new(),
        }
    }

    /// Adds an agent. The first is the default.
    pub fn add_agent(&mut self, mut agent: Agent) {
        // A stored run must find its workspace from any working folder.
        agent.workspace = std::path::absolute(&agent.workspace).unwrap_or(agent.workspace);
        self.agents.push(agent);
    }

    /// Adds a model under its own name. The first is the default.
    pub fn add_model(&mut self, model: Arc<dyn Model>) {
        Arc::make_mut(&mut self.models).fixed.push(model);
    }

    /// Sets the source that is asked for any model that was not added.
    pub fn set_model_source(&mut self, source: Arc<dyn ModelSource>) {
        Arc::make_mut(&mut self.models).source = Some(source);
    }

    /// Declares a set that a parent is not offered until it loads it. The set is known even if it is empty.
    ///
    /// Call it before [`set_tools`](Self::set_tools).
    pub fn add_toolset(&mut self, set: impl Into<String>, summary: impl Into<String>) {
        self.toolsets.push(Toolset {
            name: set.into(),
            summary: summary.into(),
            tools: Vec::new(),
        });
    }

    /// Declares that `set` has tools whose names start with `prefix`, though they were not listed.
    ///
    /// Call it before [`set_tools`](Self::set_tools).
    pub fn add_unlisted_tools(&mut self, prefix: impl Into<String>, set: impl Into<String>) {
        self.unlisted.push((prefix.into(), set.into()));
    }

    /// Sets all the tools that there are.
    pub fn set_tools<'a>(&mut self, tools: impl IntoIterator<Item = &'a ToolSpec>) {
        let mut bridge_tools = Catalogue::builder();
        let mut own_tools = Vec::new();
        for tool in tools {
            if tool.sets.iter().any(|set| set == BRIDGE_SET) {
                bridge_tools = bridge_tools.tool(&tool.name, [""; 0]);
            } else {
                own_tools.push(tool);
            }
        }
        self.bridge_tools = bridge_tools.build();
        self.audiences = Audiences::of(&own_tools);

        let mut catalogue =
            preset::catalogue(own_tools.iter().map(|tool| (&tool.name, &tool.sets)));
        for tool in &own_tools {
            if let Some(other) = &tool.covered_by {
                catalogue = catalogue.covers(other, &tool.name);
            }
        }
        for set in &mut self.toolsets {
            catalogue = catalogue.set(set.name.as_str());
            let members = own_tools.iter().filter(|tool| tool.sets.contains(&set.name));
            set.tools = members.map(|tool| tool.name.clone()).collect();
        }
        for (prefix, set) in &self.unlisted {
            catalogue = preset::with_unlisted(catalogue, prefix, set);
        }
        self.catalogue = catalogue.clone().build();
        self.own_tools = Arc::new(catalogue);
    }

    /// Lists the name, summary and tools of each set that is loaded on demand.
    pub fn toolsets(&self) -> impl Iterator<Item = (&str, &str, &[String])> {
        self.toolsets
            .iter()
            .map(|set| (set.name.as_str(), set.summary.as_str(), set.tools.as_slice()))
    }

    /// Returns the catalogue of every tool and its sets.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// Returns the agents, with the default one first.
    pub fn agents(&self) -> &[Agent] {
        &self.agents
    }

    /// Finds the agent `id`, in any letter case. `None` means the default agent.
    pub fn agent(&self, id: Option<&str>) -> Result<&Agent, PlanError> {
        let found = self
            .agents
            .iter()
            .find(|agent| id.is_none_or(|id| agent.id.eq_ignore_ascii_case(id.trim())));
        found.ok_or_else(|| PlanError::UnknownAgent {
            id: subagent_protocol::excerpt(id.unwrap_or("main"), 64),
            known: self.agents.iter().map(|agent| agent.id.clone()).collect(),
        })
    }

    /// The requester's agent, or the default one for an outside caller.
    pub(crate) fn agent_of(&self, requester: Option<Requester<'_>>) -> Result<&Agent, PlanError> {
        self.agent(requester.map(|requester| requester.record.agent.as_str()))
    }

    /// Finds the model `name`, with the credentials of the agent `agent`.
    pub fn model(&self, agent: &str, name: &str) -> Result<Arc<dyn Model>, PlanError> {
        match self.bridge(name) {
            Some(bridge) => Ok(bridge),
            None => self.models.get(agent, name),
        }
    }

    pub(crate) fn bridge(&self, name: &str) -> Option<Arc<dyn Model>> {
        self.models.source.as_ref()?.bridge(name)
    }

    /// Returns the name of the model for an agent that has none of its own.
    pub fn default_model(&self) -> Option<&str> {
        self.models.fixed.first().map(|model| model.info().name.as_str())
    }

    /// Gives access to the profiles and skills of the agent `id`, or of the default one.
    pub fn profiles(&self, id: Option<&str>) -> Result<Profiles, PlanError> {
        Ok(Profiles::new(self, self.agent(id)?))
    }
}

/// Runs work that may block, such as reading files, off the async threads.
pub(crate) async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The async runtime is shutting down, and drops this task next.
        Err(_) => std::future::pending().await,
    }
}
