use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use subagent_announce::Secrets;
use subagent_decision::Worker;
use subagent_plan::{Agent, ModelSource, Planner};
use subagent_protocol::{Channel, Decoder, Model, Route, RunResult, SessionKey, Tool, Worktrees};
use subagent_store::{SessionRecord, Store};
use subagent_tool_policy::Layer;
use subagent_workspace::Guard;
use tokio::sync::{Notify, broadcast, watch};

use crate::extension::{self, Chain, Reroute, Transcripts};
use crate::shared::{AnyTool, Life, Observer, Settings, Shared};
use crate::{
    ApprovalAnswer, ApprovalRequest, Error, Event, EventKind, Extension, Program, Question,
    Runtime, SessionTool, worker,
};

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
    reroute: Option<Reroute>,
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
            channels: Vec::new(),
            approver: None,
            answerer: None,
            client_tools: None,
            observers: Vec::new(),
            programs: Vec::new(),
            built_in: Chain::default(),
            extensions: Chain::default(),
        };
        Self {
            planner: Planner::new(store.clone()),
            store,
            tools: Vec::new(),
            reroute: None,
            settings,
        }
    }

    /// Adds an agent. The first is the default; with none there is `main`, in the working folder.
    pub fn agent(mut self, agent: Agent) -> Self {
        self.planner.add_agent(agent);
        self
    }

    /// Adds a model. The first is the default.
    pub fn model(mut self, model: impl Model + 'static) -> Self {
        self.planner.add_model(Arc::new(model));
        self
    }

    /// Sets where the models come from that were not added.
    pub fn model_source(mut self, source: Arc<dyn ModelSource>) -> Self {
        self.planner.set_model_source(source);
        self
    }

    /// Adds a tool.
    pub fn tool(self, tool: impl Tool + 'static) -> Self {
        self.tools([Arc::new(tool) as Arc<dyn Tool>])
    }

    /// Adds tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Arc<dyn Tool>>) -> Self {
        self.tools.extend(tools.into_iter().map(AnyTool::Plain));
        self
    }

    /// Adds tools that act on sessions, such as those of `subagent-delegation`.
    pub fn session_tools(mut self, tools: impl IntoIterator<Item = Arc<dyn SessionTool>>) -> Self {
        self.tools.extend(tools.into_iter().map(AnyTool::Session));
        self
    }

    /// Sets what is called in place of each tool of a [`Client`](crate::Client), as `subagent-clients` does. Without
    /// it, a run that has such tools is left to other workers.
    pub fn client_tools(mut self, relay: impl SessionTool + 'static) -> Self {
        self.settings.client_tools = Some(AnyTool::Session(Arc::new(relay)));
        self
    }

    /// Adds a program, which can direct runs in place of a model.
    pub fn program(mut self, program: impl Program + 'static) -> Self {
        self.settings.programs.push(Arc::new(program));
        self
    }

    /// Declares a set that a parent is not offered until it loads it. The set is known even if it is empty.
    pub fn toolset(mut self, set: impl Into<String>, summary: impl Into<String>) -> Self {
        self.planner.add_toolset(set, summary);
        self
    }

    /// Declares that `set` has tools whose names start with `prefix`, which this runtime does without.
    ///
    /// Rules that name them are then not taken for typing errors.
    pub fn unlisted_tools(mut self, prefix: impl Into<String>, set: impl Into<String>) -> Self {
        self.planner.add_unlisted_tools(prefix, set);
        self
    }

    /// Adds a channel for replies.
    pub fn channel(mut self, channel: Arc<dyn Channel>) -> Self {
        self.settings.channels.push(channel);
        self
    }

    /// Takes tools away from every root that this runtime starts, and so from all below.
    pub fn restrict(mut self, layer: Layer) -> Self {
        self.planner.restrictions.push(layer);
        self
    }

    /// Sets how prompt files, skills and profiles are read from a workspace.
    pub fn guard(mut self, guard: Guard) -> Self {
        self.planner.guard = guard;
        self
    }

    /// Sets what says why commands cannot be sandboxed, if they cannot. It may block.
    pub fn sandbox_problem(
        mut self,
        probe: impl Fn() -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.planner.sandbox_problem = Arc::new(probe);
        self
    }

    /// Sets what [reads the rules](Planner::workspace_rules) of a folder that is not its agent's workspace here.
    pub fn workspace_rules(
        mut self,
        read: impl Fn(&Path) -> Result<Vec<Layer>, String> + Send + Sync + 'static,
    ) -> Self {
        self.planner.workspace_rules = Arc::new(read);
        self
    }

    /// Says whether someone will call [`Runtime::decide`]. By default no one will, so what needs approval is denied.
    pub fn attended(mut self, attended: bool) -> Self {
        self.planner.attended = attended;
        self
    }

    /// Decides each request for approval, also those that were pending at the start. `true` allows the call.
    pub fn on_approval<F>(
        self,
        decide: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.answer_approvals(move |request| {
            let deciding = decide(request);
            async move { ApprovalAnswer::from(deciding.await) }
        })
    }

    /// As [`on_approval`](Self::on_approval), for a callback that can also approve a scope or give a reason.
    pub fn answer_approvals<F>(
        mut self,
        answer: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ApprovalAnswer> + Send + 'static,
    {
        self.settings.approver = Some(Arc::new(move |request| Box::pin(answer(request))));
        self.attended(true)
    }

    /// Says whether someone will call [`Runtime::answer_question`]. By default no one will, so a child that has no
    /// parent to ask is told so at once.
    pub fn takes_questions(mut self, takes_questions: bool) -> Self {
        self.planner.takes_questions = takes_questions;
        self
    }

    /// Answers each question that is not for a parent, also those that were pending at the start. `None` is no answer.
    pub fn on_question<F>(mut self, answer: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        self.settings.answerer = Some(Arc::new(move |question| Box::pin(answer(question))));
        self.takes_questions(true)
    }

    /// Sets what gives children worktrees of their own.
    pub fn worktrees(mut self, worktrees: impl Worktrees + 'static) -> Self {
        self.planner.worktrees = Some(Arc::new(worktrees));
        self
    }

    /// Sets what checks and scales images, and reads PDFs. Without it they are refused, and only text can be attached.
    pub fn decoder(mut self, decoder: impl Decoder + 'static) -> Self {
        self.planner.decoder = Arc::new(decoder);
        self
    }

    /// Adds an extension, which is consulted before and after each step of a run.
    pub fn extension(mut self, extension: impl Extension) -> Self {
        self.settings.extensions.push(extension);
        self
    }

    /// Shows every event to `observer` as it happens, with none missed. It must not block, and a panic in it is only logged.
    pub fn observe(self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.observe_if(|_| true, observer)
    }

    /// Like [`observe`](Self::observe), for the kinds that it `wants`. An event that no one wants is never made.
    pub fn observe_if(
        mut self,
        wants: fn(&EventKind) -> bool,
        observer: impl Fn(&Event) + Send + Sync + 'static,
    ) -> Self {
        self.settings.observers.push(Observer { wants, observe: Box::new(observer) });
        self
    }

    /// Chooses where the reply to a child's announce goes, given the route that asked. A bound thread comes first.
    pub fn reroute(
        mut self,
        hook: impl Fn(&RunResult, Option<&Route>) -> Option<Route> + Send + Sync + 'static,
    ) -> Self {
        self.reroute = Some(Reroute(Box::new(hook)));
        self
    }

    /// Sets the credentials to keep out of journals, results and replies.
    pub fn secrets(mut self, secrets: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.planner.secrets = Secrets::new(secrets);
        self
    }

    /// Sets the folder to which a background run's transcript is written when it ends.
    pub fn transcripts(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.transcripts = Some(folder.into());
        self
    }

    /// Sets which work this runtime does.
    pub fn work(mut self, work: Work) -> Self {
        self.settings.work = work;
        self
    }

    /// Sets how many children work at once in this runtime: 8 by default. A waiting one does not count.
    pub fn max_concurrent(mut self, slots: usize) -> Self {
        self.settings.slots = slots.max(1);
        self
    }

    /// Sets how long after this process falls silent others take its work: 30 s by default.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// Sets how long a call of a tool with no limit of its own may take: 5 minutes by default.
    pub fn tool_timeout(mut self, timeout: Duration) -> Self {
        self.settings.tool_timeout = timeout;
        self
    }

    /// Sets how long one attempt to deliver to a channel may take: 2 minutes by default.
    pub fn delivery_timeout(mut self, timeout: Duration) -> Self {
        self.settings.delivery_timeout = timeout;
        self
    }

    /// Seeds the built-in profiles, and starts working.
    pub async fn build(self) -> Result<Runtime, Error> {
        let runtime = Runtime::owning(Arc::new(self.into_shared()?));
        let preparing = async {
            for agent in runtime.planner().agents() {
                runtime.planner().profiles(Some(&agent.id))?.seed().await?;
            }
            runtime.consult_approver_on_pending().await?;
            runtime.consult_answerer_on_pending().await
        };
        worker::start(runtime.borrowed(), preparing).await?;
        Ok(runtime)
    }

    fn into_shared(self) -> Result<Shared, Error> {
        let Self { store, mut planner, tools: mut tool_list, reroute, mut settings } = self;
        if planner.agents().is_empty() {
            planner.add_agent(Agent::new("main", "."));
        }
        let firm = tool_list.iter().filter(|tool| !tool.gives_way());
        let taken: Vec<_> = firm.map(|tool| tool.spec().name.clone()).collect();
        tool_list.retain(|tool| !(tool.gives_way() && taken.contains(&tool.spec().name)));
        planner.set_tools(tool_list.iter().map(AnyTool::spec));

        planner.requirements = settings.extensions.requirements();

        settings.built_in.push(extension::Worktrees);
        settings.built_in.push(Transcripts);
        if let Some(reroute) = reroute {
            settings.built_in.push(reroute);
        }

        let mut worker = Worker::default();
        worker.agents = planner.agents().to_vec();
        worker.secrets = planner.secrets.clone();
        worker.works_alone = matches!(settings.work, Work::Scope(_) | Work::Subtree(_));
        worker.has_reviewers = !settings.extensions.is_empty();
        let mut tools = HashMap::new();
        for tool in tool_list {
            let name = tool.spec().name.clone();
            worker.add_tool(tool.spec(), tool.kind());
            if tools.insert(name.clone(), tool).is_some() {
                return Err(Error::DuplicateTool(name));
            }
        }

        Ok(Shared {
            store,
            planner,
            tools,
            worker: Arc::new(worker),
            settings,
            worker_id: uuid::Uuid::new_v4().simple().to_string(),
            work_is_due: Notify::new(),
            waits_changed: watch::Sender::new(()),
            busy: watch::Sender::new(true),
            life: watch::Sender::new(Life::Running),
            waiters: Default::default(),
            provider_pauses: Default::default(),
            model_health: Default::default(),
            events: broadcast::Sender::new(EVENT_BACKLOG),
        })
    }
}
