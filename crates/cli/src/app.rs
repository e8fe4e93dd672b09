//! From the global flags to the library's builder, with what a person at a terminal should be told.

use std::num::NonZeroUsize;
use std::ops::Deref;

use subagent::{Builder, Subagent};
use subagent_core::{RuntimeBuilder, Work};
use subagent_protocol::{SessionKey, Task};
use subagent_session::Role;
use subagent_wiring::{Config, Sources};

use crate::Globals;
use crate::commands::models;
use crate::exit::Failure;
use crate::terminal;

const LOCAL_MODEL: &str = "local";

impl Globals {
    /// Reads the config, and leaves its warnings to the caller.
    pub(crate) fn load_config(&self) -> Result<Config, Failure> {
        let mut sources = Sources::default();
        sources.config.clone_from(&self.config);
        sources.home.clone_from(&self.home);
        sources.store.clone_from(&self.store);
        sources.agent.clone_from(&self.agent);
        sources.workspace.clone_from(&self.workspace);
        Ok(Config::load(&sources)?)
    }
}

/// The choices that a command makes before its runtime starts.
#[must_use]
pub(crate) struct Startup {
    pub(crate) config: Config,
    builder: Builder,
}

impl Startup {
    /// Loads the config and prints its warnings.
    pub(crate) fn new(globals: &Globals, work: Work) -> Result<Self, Failure> {
        let config = globals.load_config()?;
        config.warnings().iter().for_each(terminal::warn);
        Ok(Self::with_config(config, work))
    }

    pub(crate) fn with_config(config: Config, work: Work) -> Self {
        let builder =
            Subagent::builder().cron_tool().work(work).on_download(terminal::download_bar());
        Self { config, builder }
    }

    pub(crate) fn with(self, change: impl FnOnce(Builder) -> Builder) -> Self {
        Self { builder: change(self.builder), ..self }
    }

    /// Offers a hosted model, unless the command has `named` one.
    pub(crate) fn offer_model(mut self, globals: &Globals, named: bool) -> Result<Self, Failure> {
        if !named {
            self.config = models::offer(globals, self.config)?;
        }
        Ok(self)
    }

    pub(crate) fn connect_mcp(self, connect: bool) -> Self {
        self.with(|builder| builder.connect_mcp(connect))
    }

    pub(crate) fn connect_mcp_for(self, tasks: impl IntoIterator<Item = Task>) -> Self {
        self.with(|builder| builder.connect_mcp_for(tasks))
    }

    /// For going on with a stored session. It starts only the MCP servers whose tools that session has.
    pub(crate) async fn for_session(
        globals: &Globals,
        session: &SessionKey,
        work: Work,
    ) -> Result<Self, Failure> {
        let startup = Self::with_config(globals.load_config()?, work);
        if !startup.config.has_mcp_servers() {
            return Ok(startup);
        }
        let reader = Self::with_config(globals.load_config()?, Work::Nothing);
        let reader = reader.start_quietly(|runtime| runtime).await?;
        let stored = reader.closing(async |app| app.runtime().snapshot(session).await).await;
        match stored {
            // A child of another agent can have tools that its requester lacks.
            Ok(stored) if stored.session.setup().role == Role::Leaf => {
                Ok(startup.connect_mcp_for([Task::default().allow(stored.frozen.grant.tools())]))
            }
            _ => Ok(startup),
        }
    }

    pub(crate) fn parallel(self, limit: Option<NonZeroUsize>) -> Self {
        match limit {
            Some(limit) => self.with(|builder| builder.parallel(limit)),
            None => self,
        }
    }

    pub(crate) async fn start(self) -> Result<App, Failure> {
        self.start_with(|runtime| runtime).await
    }

    /// `adjust` adds what only this command needs, such as a channel or an approver.
    pub(crate) async fn start_with(
        self,
        adjust: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder,
    ) -> Result<App, Failure> {
        let app = self.start_quietly(adjust).await?;
        for warning in app.warnings() {
            // The config's own were printed when it was loaded.
            if !app.config().warnings().contains(warning) {
                terminal::warn(warning);
            }
        }
        Ok(app)
    }

    /// Prints no warnings.
    pub(crate) async fn start_quietly(
        self,
        adjust: impl FnOnce(RuntimeBuilder) -> RuntimeBuilder,
    ) -> Result<App, Failure> {
        let app = self.builder.config(self.config).start_with(adjust).await?;
        terminal::mask_in_logs(app.runtime().secrets());
        Ok(App(app))
    }
}

/// A running [`Subagent`], for the length of one command.
pub(crate) struct App(Subagent);

impl Deref for App {
    type Target = Subagent;

    fn deref(&self) -> &Subagent {
        &self.0
    }
}

impl App {
    /// For commands that only read or write the store.
    pub(crate) async fn with_store<T>(
        globals: &Globals,
        work: impl AsyncFnOnce(&Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        Startup::new(globals, Work::Nothing)?.start().await?.closing(work).await
    }

    /// Does `work`, and shuts down however that ends.
    pub(crate) async fn closing<T>(self, work: impl AsyncFnOnce(&Self) -> T) -> T {
        let outcome = work(&self).await;
        self.shutdown().await;
        outcome
    }

    /// Gets the model `name` ready before any run's clock starts. `asked_for` says whether a flag or task named it.
    pub(crate) async fn prepare_model(&self, name: &str, asked_for: bool) {
        let is_local = name.split('/').next() == Some(LOCAL_MODEL);
        if is_local && !asked_for && self.config().uses_default_local_model() {
            models::note_embedded_model(self.config());
        }
        // The run meets the same failure, and then has its fallbacks and its place in the audit.
        if let Err(error) = self.0.prepare_model(name).await {
            terminal::warn(error);
        }
    }
}
