//! From a program's choices to a running [`Subagent`].

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use subagent_core::{
    ApprovalAnswer, ApprovalRequest, Event, Extension, Question, RuntimeBuilder, Service, Work,
};
use subagent_protocol::{Channel, Task, Tool};
use subagent_wiring::{Config, ConfigError, Sources, Wiring};

use crate::app::Inner;
use crate::model::Adapter;
use crate::{AsyncModel, Result, Subagent};

/// A change to the core's builder, which exists only once the config is read and the store is open.
type Step = Box<dyn FnOnce(RuntimeBuilder) -> RuntimeBuilder + Send>;

/// Sets a [`Subagent`] up. Nothing is read, opened or started before [`start`](Self::start).
///
/// It uses only the files that you name. With none there is no config and no home folder, and runs are kept in
/// memory. Providers' keys come from their usual variables, such as `ANTHROPIC_API_KEY`.
#[must_use]
pub struct Builder {
    sources: Sources,
    /// A config that was loaded from sources of its own.
    loaded: Option<Config>,
    store: Option<OsString>,
    model: Option<String>,
    parallel: Option<NonZeroUsize>,
    work: Work,
    connect_mcp: Option<bool>,
    wiring: Wiring,
    steps: Vec<Step>,
    services: Vec<Box<dyn Service>>,
    #[cfg(feature = "schedule")]
    pub(crate) scheduling: crate::schedules::Scheduling,
    #[cfg(feature = "gateway")]
    gateway: Option<crate::Listen>,
    #[cfg(feature = "discord")]
    discord: bool,
}

impl Builder {
    pub(crate) fn new() -> Self {
        let mut sources = Sources::default();
        sources.embedded = true;
        Self {
            sources,
            loaded: None,
            store: None,
            model: None,
            parallel: None,
            work: Work::All,
            connect_mcp: None,
            wiring: Wiring::default(),
            steps: Vec::new(),
            services: Vec::new(),
            #[cfg(feature = "schedule")]
            scheduling: Default::default(),
            #[cfg(feature = "gateway")]
            gateway: None,
            #[cfg(feature = "discord")]
            discord: false,
        }
    }

    /// Chooses the model of the default agent and its children: `provider/id`, an alias from the config, or `local`.
    ///
    /// It takes the place of the config's model, whose fallbacks stay.
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.model = Some(name.into());
        self
    }

    /// Adds a model of your own. The first is the default, unless [`model`](Self::model) or the config names another.
    pub fn custom_model(self, model: impl AsyncModel) -> Self {
        self.step(|runtime| runtime.model(Adapter::new(model)))
    }

    /// Adds a tool. A run can call it only if the run is [allowed](crate::Ask::allow) to.
    pub fn tool(self, tool: impl Tool + 'static) -> Self {
        self.step(|runtime| runtime.tool(tool))
    }

    /// Adds an extension, which is consulted around each model call and tool call, and can wait and refuse.
    pub fn extension(self, extension: impl Extension) -> Self {
        self.step(|runtime| runtime.extension(extension))
    }

    /// Chooses where runs are kept: the path of a SQLite file, `:memory:`, or a `postgres://` URL.
    ///
    /// The default is the config's `store.url`, else a file in the home folder, else memory.
    pub fn store(mut self, place: impl AsRef<OsStr>) -> Self {
        self.store = Some(place.as_ref().to_owned());
        self
    }

    /// Chooses the folder to which the built-in tools are confined. The default is the config's, else the working folder.
    pub fn workspace(mut self, folder: impl Into<PathBuf>) -> Self {
        self.sources.workspace = Some(folder.into());
        self
    }

    /// Names a folder for the store, transcripts, worktrees, installed skills and the gateway's token.
    ///
    /// A `config.json5` in it is read, unless another config is given.
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.sources.home = Some(folder.into());
        self
    }

    /// Chooses which of the config's agents is the default.
    pub fn agent(mut self, id: impl Into<String>) -> Self {
        self.sources.agent = Some(id.into());
        self
    }

    /// Reads this JSON5 config file, which has the same keys as the `subagent` command's.
    pub fn config_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.sources.config = Some(file.into());
        self
    }

    /// Reads the config from JSON5 text. Its relative paths start from the working folder.
    pub fn config_text(mut self, text: impl Into<String>) -> Self {
        self.sources.text = Some(text.into());
        self
    }

    /// Uses a config that is loaded already. `Config::load(&Sources::default())` gives the `subagent` command's own.
    ///
    /// Its store, workspace, home folder and agent are settled, so choosing any of them here too is an error.
    pub fn config(mut self, config: Config) -> Self {
        self.loaded = Some(config);
        self
    }

    /// Sets how many children work at once, both in this process and for one call or batch.
    pub fn parallel(mut self, limit: NonZeroUsize) -> Self {
        self.parallel = Some(limit);
        self
    }

    /// Sets which of the store's work this process does. The default is all that it can, including unfinished runs.
    pub fn work(mut self, work: Work) -> Self {
        self.work = work;
        self
    }

    /// Says whether to start the config's MCP servers. By default they start unless the [work](Self::work) calls no tool.
    pub fn connect_mcp(mut self, connect: bool) -> Self {
        self.connect_mcp = Some(connect);
        self
    }

    /// Starts only the MCP servers that one of `tasks` could use, going by its profile and its allowed tools.
    ///
    /// Other tasks can still be run, but do not get the tools of the other servers.
    pub fn connect_mcp_for(mut self, tasks: impl IntoIterator<Item = Task>) -> Self {
        self.wiring.only_for = Some(tasks.into_iter().collect());
        self
    }

    /// Decides on each call that needs a person's approval. `true` allows it. Without this, such calls are denied.
    pub fn on_approval<F>(
        self,
        decide: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.step(|runtime| runtime.on_approval(decide))
    }

    /// Answers each question of a child that has no parent to ask. Without this, the child is told that no one is there.
    pub fn on_question<F>(self, answer: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<String>> + Send + 'static,
    {
        self.step(|runtime| runtime.on_question(answer))
    }

    /// As [`on_approval`](Self::on_approval), for a callback that can also approve a scope or give a reason.
    pub fn answer_approvals<F>(
        self,
        answer: impl Fn(ApprovalRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = ApprovalAnswer> + Send + 'static,
    {
        self.step(|runtime| runtime.answer_approvals(answer))
    }

    /// Shows every event of every run to `observer`, with none missed. It must not block.
    pub fn on_event(self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.step(|runtime| runtime.observe(observer))
    }

    /// Reports the download of the embedded model, as the bytes done and the bytes in all.
    pub fn on_download(mut self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.wiring.on_download = Some(Arc::new(report));
        self
    }

    /// Adds a place to which a conversation's replies can be [sent](crate::ChatBuilder::reply_to).
    pub fn channel(self, channel: impl Channel + 'static) -> Self {
        self.step(|runtime| runtime.channel(Arc::new(channel)))
    }

    /// Adds a long-lived part, which [`Subagent::serve`] runs.
    pub fn service(mut self, service: impl Service + 'static) -> Self {
        self.services.push(Box::new(service));
        self
    }

    /// Adds the HTTP API and the web pages, which [`Subagent::serve`] runs.
    #[cfg(feature = "gateway")]
    pub fn gateway(mut self, listen: crate::Listen) -> Self {
        self.gateway = Some(listen);
        self
    }

    /// Adds the config's Discord bot, which [`Subagent::serve`] runs. Starting fails if the config has none.
    #[cfg(feature = "discord")]
    pub fn discord(mut self) -> Self {
        self.discord = true;
        self
    }

    fn step(
        mut self,
        step: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder + Send + 'static,
    ) -> Self {
        self.steps.push(Box::new(step));
        self
    }

    /// Reads the config, opens the store, starts the MCP servers and begins to work.
    pub async fn start(self) -> Result<Subagent> {
        self.start_with(|runtime| runtime).await
    }

    /// Like [`start`](Self::start), but `adjust` has the last word on the core's builder, which has rarer settings.
    pub async fn start_with(
        mut self,
        adjust: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder,
    ) -> Result<Subagent> {
        let config = self.settled_config()?;
        tracing::debug!(config = ?config.path(), store = config.store_label(), "starting");
        #[cfg(feature = "discord")]
        if self.discord {
            self.services.push(Box::new(discord_bot(&config)?));
        }
        // The port is taken before the runtime starts, so that a second server takes no work.
        #[cfg(feature = "gateway")]
        let mut endpoint = None;
        #[cfg(feature = "gateway")]
        if let Some(listen) = self.gateway {
            let (service, bound) = listen.bind(&config)?;
            self.services.push(Box::new(service));
            endpoint = Some(bound);
        }

        let calls_tools = !matches!(self.work, Work::Nothing | Work::Kills);
        self.wiring.connect_mcp = self.connect_mcp.unwrap_or(calls_tools);
        let store = config.open_store().await?;
        #[cfg_attr(not(feature = "schedule"), expect(unused_mut))]
        let mut wired = config.wire(store.clone(), self.wiring).await?;
        let mut runtime = subagent_clients::attach(wired.builder).work(self.work);
        if let Some(limit) = self.parallel {
            runtime = runtime.max_concurrent(limit.get());
        }
        #[cfg(feature = "schedule")]
        let scheduler = self.scheduling.scheduler(&config, &store, &mut wired.warnings);
        #[cfg(feature = "schedule")]
        {
            runtime = runtime.session_tools(self.scheduling.cron_tool(&config));
            self.services.extend(scheduler.clone().map(|it| Box::new(it) as Box<dyn Service>));
        }
        for service in &self.services {
            runtime = service.attach(runtime);
        }
        for step in self.steps {
            runtime = step(runtime);
        }
        let runtime = match adjust(runtime).build().await {
            Ok(runtime) => runtime,
            Err(error) => {
                wired.services.close().await;
                return Err(error.into());
            }
        };
        Ok(Subagent(Arc::new(Inner {
            warnings: [config.warnings(), &wired.warnings].concat(),
            runtime,
            config,
            store,
            resources: wired.services,
            resources_closed: Default::default(),
            services: self.services,
            #[cfg(feature = "schedule")]
            scheduler,
            #[cfg(feature = "gateway")]
            endpoint,
        })))
    }

    /// The config, with this builder's choices in place of its own.
    fn settled_config(&mut self) -> Result<Config, ConfigError> {
        if let Some(place) = self.store.take() {
            let not_text =
                |_| ConfigError::Choice("the store's path is not UTF-8; rename it".into());
            self.sources.store = Some(place.into_string().map_err(not_text)?);
        }
        let mut config = match self.loaded.take() {
            Some(_) if names_a_source(&self.sources) => {
                return Err(ConfigError::Choice(
                    "a loaded config has its own file, home folder, store, workspace and agent; \
                     choose them in the `Sources` that it is loaded from"
                        .into(),
                ));
            }
            Some(config) => config,
            None => Config::load(&self.sources)?,
        };
        if let Some(name) = &self.model
            && let Some(agent) = config.agents_mut().first_mut()
        {
            replace_first(&mut agent.models, name);
            // With no list of their own, children take the agent's.
            if !agent.subagents.models.is_empty() {
                replace_first(&mut agent.subagents.models, name);
            }
        }
        if let Some(limit) = self.parallel {
            for agent in config.agents_mut() {
                agent.subagents.max_parallel = limit.get();
            }
        }
        Ok(config)
    }
}

#[cfg(feature = "discord")]
fn discord_bot(config: &Config) -> Result<subagent_discord_bot::Bot> {
    match subagent_discord_bot::Bot::from_config(config) {
        Ok(Some(bot)) => Ok(bot),
        Ok(None) => {
            let problem = "the config has no Discord bot; set channels.discord.token";
            Err(ConfigError::Choice(problem.into()).into())
        }
        Err(error) => Err(crate::Error::Service(error.into())),
    }
}

fn names_a_source(sources: &Sources) -> bool {
    let paths = [&sources.config, &sources.home, &sources.workspace];
    let texts = [&sources.text, &sources.store, &sources.agent];
    paths.iter().any(|path| path.is_some()) || texts.iter().any(|text| text.is_some())
}

fn replace_first(models: &mut Vec<String>, name: &str) {
    match models.first_mut() {
        Some(first) => *first = name.to_owned(),
        None => models.push(name.to_owned()),
    }
}
