//! The handle that a program holds.

use std::fmt;
use std::sync::Arc;

use subagent_core::{Events, Runtime, Service};
use subagent_protocol::{RunId, Task};
use subagent_store::Store;
use subagent_wiring::{Config, Services};
use tokio::sync::OnceCell;

use crate::{Ask, Builder, ChatBuilder, Result, Run};

/// A running runtime, with its config, its store and its MCP servers. Clones are cheap and share all of it.
///
/// End it with [`shutdown`](Self::shutdown). Dropping the last clone stops the work too, but nothing waits for that.
#[derive(Clone)]
pub struct Subagent(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) runtime: Runtime,
    pub(crate) config: Config,
    pub(crate) store: Arc<dyn Store>,
    /// The MCP servers, the models and the sandbox.
    pub(crate) resources: Services,
    pub(crate) resources_closed: OnceCell<()>,
    pub(crate) services: Vec<Box<dyn Service>>,
    #[cfg(feature = "schedule")]
    pub(crate) scheduler: Option<subagent_schedule::Scheduler>,
    pub(crate) warnings: Vec<String>,
    #[cfg(feature = "gateway")]
    pub(crate) endpoint: Option<crate::Endpoint>,
}

impl Subagent {
    /// Starts setting one up.
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// Hands `goal` to a child with a fresh context. Await the returned value for the answer.
    ///
    /// The child has no tools until [`allow`](Ask::allow) or a [`profile`](Ask::profile) gives it some.
    pub fn ask(&self, goal: impl Into<String>) -> Ask {
        self.ask_task(Task::new(goal))
    }

    /// Like [`ask`](Self::ask), for a whole task, which has the rarer settings too.
    pub fn ask_task(&self, task: Task) -> Ask {
        Ask::new(self.clone(), task)
    }

    /// Opens the conversation called `name`, which goes on where it stopped if the store has it.
    pub fn conversation(&self, name: impl Into<String>) -> ChatBuilder {
        ChatBuilder::new(self.clone(), name.into())
    }

    /// A handle to a run in the store, such as one that an earlier process started. It fails if there is no such run.
    pub async fn run(&self, id: impl Into<RunId>) -> Result<Run> {
        let id = id.into();
        let events = self.events();
        self.runtime().record(&id).await?;
        Ok(Run::new(self.clone(), id, events, crate::run::read_text))
    }

    /// What happens to all runs in this process from now on.
    pub fn events(&self) -> Events {
        self.runtime().events()
    }

    /// What the config gets wrong and what could not be set up, such as an unknown key or a failed MCP server.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The config in use.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// The core, for all that this type has no method for, such as approvals, journals and queries of the store.
    pub fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }

    /// Downloads and loads the embedded model if `name` means it, so that no run's timeout counts that time.
    pub async fn prepare_model(&self, name: &str) -> Result<()> {
        Ok(self.0.resources.prepare_model(name).await?)
    }

    /// Hands unfinished runs back to the store, then stops the MCP servers and sends the last traces.
    pub async fn shutdown(&self) {
        self.runtime().shutdown().await;
        self.0.resources_closed.get_or_init(|| self.0.resources.close()).await;
    }
}

impl fmt::Debug for Subagent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let store = self.config().store_label();
        formatter.debug_struct("Subagent").field("store", &store).finish_non_exhaustive()
    }
}
