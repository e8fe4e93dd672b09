//! From the global flags to a runtime, and back down.

use std::num::NonZeroUsize;
use std::sync::Arc;

use subagent_config::{Config, Services, Sources, Wiring};
use subagent_core::{Runtime, RuntimeBuilder, Work};

use crate::Globals;
use crate::exit::Failure;
use crate::terminal;

const LOCAL_MODEL: &str = "local";

impl Globals {
    /// Reads the config, and leaves its warnings to the caller.
    pub(crate) fn load_config(&self) -> Result<Config, Failure> {
        let mut sources = Sources::default();
        (sources.config, sources.home) = (self.config.clone(), self.home.clone());
        (sources.store, sources.agent) = (self.store.clone(), self.agent.clone());
        sources.workspace.clone_from(&self.workspace);
        Ok(Config::load(&sources)?)
    }
}

/// The choices that a command makes before its runtime starts.
#[must_use]
pub(crate) struct Startup {
    pub(crate) config: Config,
    work: Work,
    connect_mcp: bool,
    slots: Option<usize>,
}

impl Startup {
    /// Loads the config and prints its warnings. MCP servers start only if `work` may call tools.
    pub(crate) fn new(globals: &Globals, work: Work) -> Result<Self, Failure> {
        let config = globals.load_config()?;
        config.warnings().iter().for_each(terminal::warn);
        Ok(Self::with_config(config, work))
    }

    pub(crate) fn with_config(config: Config, work: Work) -> Self {
        let connect_mcp = !matches!(work, Work::Nothing | Work::Kills);
        Self { config, work, connect_mcp, slots: None }
    }

    pub(crate) fn connect_mcp(self, connect_mcp: bool) -> Self {
        Self { connect_mcp, ..self }
    }

    /// Sets both concurrency limits.
    pub(crate) fn parallel(mut self, limit: Option<NonZeroUsize>) -> Self {
        if let Some(limit) = limit.map(NonZeroUsize::get) {
            let agents = self.config.agents_mut().iter_mut();
            agents.for_each(|agent| agent.subagents.max_parallel = limit);
            self.slots = Some(limit);
        }
        self
    }

    pub(crate) async fn start(self) -> Result<App, Failure> {
        self.start_with(|builder| builder).await
    }

    /// `adjust` adds what only this command needs, such as a channel or an approver.
    pub(crate) async fn start_with(
        self,
        adjust: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder,
    ) -> Result<App, Failure> {
        let (app, warnings) = self.start_quietly(adjust).await?;
        warnings.iter().for_each(terminal::warn);
        Ok(app)
    }

    /// Returns the warnings instead of printing them.
    pub(crate) async fn start_quietly(
        self,
        adjust: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder,
    ) -> Result<(App, Vec<String>), Failure> {
        let Self { config, work, connect_mcp, slots } = self;
        let mut wiring = Wiring::default();
        wiring.connect_mcp = connect_mcp;
        wiring.on_download = Some(Arc::new(terminal::download_bar()));
        let wired = config.wire(config.open_store().await?, wiring).await?;
        let builder =
            wired.builder.work(work).max_concurrent(slots.unwrap_or(config.max_concurrent()));
        match adjust(builder).build().await {
            Ok(runtime) => Ok((App { runtime, config, services: wired.services }, wired.warnings)),
            Err(error) => {
                wired.services.close().await;
                Err(error.into())
            }
        }
    }
}

/// A running runtime, with the config and the servers behind it.
pub(crate) struct App {
    pub(crate) runtime: Runtime,
    pub(crate) config: Config,
    pub(crate) services: Services,
}

impl App {
    /// For commands that only read or write the store.
    pub(crate) async fn with_store<T>(
        globals: &Globals,
        work: impl AsyncFnOnce(&Runtime) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let app = Startup::new(globals, Work::Nothing)?.start().await?;
        app.closing(async |app| work(&app.runtime).await).await
    }

    /// Does `work`, and closes however that ends.
    pub(crate) async fn closing<T>(self, work: impl AsyncFnOnce(&Self) -> T) -> T {
        let outcome = work(&self).await;
        self.close().await;
        outcome
    }

    /// Hands unfinished work back to the store, and stops the MCP servers.
    pub(crate) async fn close(self) {
        self.runtime.shutdown().await;
        self.services.close().await;
    }

    /// Gets the model `name` ready before any run's clock starts. `asked_for` says whether a flag or task named it.
    pub(crate) async fn prepare_model(&self, name: &str, asked_for: bool) {
        let is_local = name.split('/').next() == Some(LOCAL_MODEL);
        if is_local && !asked_for && self.config.uses_default_local_model() {
            terminal::note(
                "note: using the small built-in model; choose a stronger one with \
                 --model PROVIDER/ID, or agents.defaults.model in the config",
            );
        }
        // The run meets the same failure, and then has its fallbacks and its place in the audit.
        if let Err(error) = self.services.prepare_model(name).await {
            terminal::warn(error);
        }
    }
}
