use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use subagent_announce::Secrets;
use subagent_plan::{Agent, ModelSource, Planner};
use subagent_protocol::{Channel, Model, Route, RunResult, SessionKey, Tool, Worktrees};
use subagent_store::{SessionRecord, Store};
use subagent_tool_policy::Layer;
use subagent_workspace::Guard;
use tokio::sync::{Notify, broadcast, watch};

use crate::shared::{AnyTool, Life, Settings, Shared};
use crate::{ApprovalRequest, Error, Event, Runtime, SessionTool, worker};

const EVENT_BACKLOG: usize = 2048;

/// Which of the store's work a runtime does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    /// Whatever it has the agent, workspace and tools for, orphans included.
    #[default]
    All,
    /// Only this scope: the conversation with this key, or the runs that runtimes with this scope have started.
    Scope(String),
    /// Only this session and those below it, whatever else their scope holds.
    Subtree(SessionKey),
    /// Only the ending of killed runs, which is enough for [`Runtime::kill`].
    Kills,
    /// None. It reads the store, and leaves what it starts to others. `settled` and `drained` wait until shutdown.
    Nothing,
}

impl Work {
    /// Whether `session` is inside the scope or subtree, if there is one.
    pub(crate) fn covers(&self, session: &SessionRecord) -> bool {
        match self {
            Self::Scope(scope) => *scope == session.scope,
            Self::Subtree(top) => session.key == *top || session.lineage.contains(top),
            Self::All | Self::Kills | Self::Nothing => true,
        }
    }
}

/// Sets a [`Runtime`] up.
#[must_use]
pub struct RuntimeBuilder {
    store: Arc<dyn Store>,
    planner: Planner,
    tools: Vec<AnyTool>,
    settings: Settings,
}

impl RuntimeBuilder {
    /// Starts from a store that others may hold too.
    pub fn new(store: Arc<dyn Store>) -> Self {
        let settings = Settings {
            work: Work::All,
            slots: 8,
            lease: Duration::from_secs(30),
            tool_timeout: Duration::from_secs(300),
            delivery_timeout: Duration::from_secs(120),
            transcripts: None,
            secrets: Secrets::default(),
            channels: Vec::new(),
            approver: None,
            observers: Vec::new(),
            reroute: None,
        };
        Self { planner: Planner::new(store.clone()), store, tools: Vec::new(), settings }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Adds an agent. The first is the default; with none there is `main`, in the working folder.
    pub fn agent(self, agent: Agent) -> Self {
        self.with(|this| this.planner.add_agent(agent))
    }

    /// Adds a model. The first is the default.
    pub fn model(self, model: impl Model + 'static) -> Self {
        self.with(|this| this.planner.add_model(Arc::new(model)))
    }

    /// Sets where the models come from that were not added.
    pub fn model_source(self, source: Arc<dyn ModelSource>) -> Self {
        self.with(|this| this.planner.set_model_source(source))
    }

    /// Adds a tool.
    pub fn tool(self, tool: impl Tool + 'static) -> Self {
        self.tools([Arc::new(tool) as Arc<dyn Tool>])
    }

    /// Adds tools.
    pub fn tools(self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        self.with(|this| this.tools.extend(tools.into_iter().map(AnyTool::Plain)))
    }

    /// Adds tools that act on sessions, such as those of `subagent-delegation`.
    pub fn session_tools(self, tools: impl IntoIterator<Item = Arc<dyn SessionTool>>) -> Self {
        self.with(|this| this.tools.extend(tools.into_iter().map(AnyTool::Session)))
    }

    /// Declares a set that a parent is not offered until it loads it. The set is known even if it is empty.
    pub fn toolset(self, set: impl Into<String>, summary: impl Into<String>) -> Self {
        self.with(|this| this.planner.add_toolset(set, summary))
    }

    /// Adds a channel for replies.
    pub fn channel(self, channel: Arc<dyn Channel>) -> Self {
        self.with(|this| this.settings.channels.push(channel))
    }

    /// Takes tools away from every root that this runtime starts, and so from all below.
    pub fn restrict(self, layer: Layer) -> Self {
        self.with(|this| this.planner.restrictions.push(layer))
    }

    /// Sets how prompt files, skills and profiles are read from a workspace.
    pub fn guard(self, guard: Guard) -> Self {
        self.with(|this| this.planner.guard = guard)
    }

    /// Sets what says why commands cannot be sandboxed, if they cannot. It may block.
    pub fn sandbox_problem(
        self,
        probe: impl Fn() -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.with(|this| this.planner.sandbox_problem = Arc::new(probe))
    }

    /// Says whether someone will call [`Runtime::decide`]. By default no one will, so what needs approval is denied.
    pub fn attended(self, attended: bool) -> Self {
        self.with(|this| this.planner.attended = attended)
    }

    /// Decides each request for approval, also those that were pending at the start. `true` allows the call.
    pub fn on_approval<F>(
        self,
        decide: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.attended(true)
            .with(|this| this.settings.approver = Some(Arc::new(move |ask| Box::pin(decide(ask)))))
    }

    /// Sets what gives children worktrees of their own.
    pub fn worktrees(self, worktrees: impl Worktrees + 'static) -> Self {
        self.with(|this| this.planner.worktrees = Some(Arc::new(worktrees)))
    }

    /// Shows every event to `observer` as it happens, with none missed. It must not block.
    pub fn observe(self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.with(|this| this.settings.observers.push(Box::new(observer)))
    }

    /// Chooses where the reply to a child's announce goes, given the route that asked. A bound thread comes first.
    pub fn reroute(
        self,
        hook: impl Fn(&RunResult, Option<&Route>) -> Option<Route> + Send + Sync + 'static,
    ) -> Self {
        self.with(|this| this.settings.reroute = Some(Box::new(hook)))
    }

    /// Sets the credentials to keep out of journals, results and replies.
    pub fn secrets(self, secrets: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.with(|this| this.settings.secrets = Secrets::new(secrets))
    }

    /// Sets the folder to which a background run's transcript is written when it ends.
    pub fn transcripts(self, folder: impl Into<PathBuf>) -> Self {
        self.with(|this| this.settings.transcripts = Some(folder.into()))
    }

    /// Sets which work this runtime does.
    pub fn work(self, work: Work) -> Self {
        self.with(|this| this.settings.work = work)
    }

    /// Sets how many children work at once in this runtime: 8 by default. A waiting one does not count.
    pub fn max_concurrent(self, slots: usize) -> Self {
        self.with(|this| this.settings.slots = slots.max(1))
    }

    /// Sets how long after this process falls silent others take its work: 30 s by default.
    pub fn lease(self, lease: Duration) -> Self {
        self.with(|this| this.settings.lease = lease)
    }

    /// Sets how long a call of a tool with no limit of its own may take: 5 minutes by default.
    pub fn tool_timeout(self, timeout: Duration) -> Self {
        self.with(|this| this.settings.tool_timeout = timeout)
    }

    /// Sets how long one attempt to deliver to a channel may take: 2 minutes by default.
    pub fn delivery_timeout(self, timeout: Duration) -> Self {
        self.with(|this| this.settings.delivery_timeout = timeout)
    }

    /// Seeds the built-in profiles, and starts working.
    pub async fn build(self) -> Result<Runtime, Error> {
        let Self { store, mut planner, tools: tool_list, settings } = self;
        if planner.agents().is_empty() {
            planner.add_agent(Agent::new("main", "."));
        }
        planner.secrets = settings.secrets.clone();
        planner.set_tools(tool_list.iter().map(AnyTool::spec));
        let mut tools = HashMap::new();
        for tool in tool_list {
            let (name, tokens) = (tool.spec().name.clone(), tool.tokens());
            if tools.insert(name.clone(), (tool, tokens)).is_some() {
                return Err(Error::DuplicateTool(name));
            }
        }
        for agent in planner.agents() {
            planner.profiles(Some(&agent.id))?.seed().await?;
        }
        let shared = Arc::new(Shared {
            store,
            planner,
            tools,
            settings,
            worker_id: uuid::Uuid::new_v4().simple().to_string(),
            work_is_due: Notify::new(),
            busy: watch::Sender::new(true),
            life: watch::Sender::new(Life::Running),
            waiters: Default::default(),
            holds: Default::default(),
            events: broadcast::Sender::new(EVENT_BACKLOG),
        });
        let runtime = Runtime::owning(shared);
        if runtime.shared.settings.approver.is_some() {
            for request in runtime.approvals().await? {
                // The requests of other scopes are for their own people to answer.
                let session = runtime.session(&request.session_key).await?;
                if runtime.shared.settings.work.covers(&session) {
                    runtime.consult_approver(request);
                }
            }
        }
        worker::start(runtime.borrowed()).await?;
        Ok(runtime)
    }
}
