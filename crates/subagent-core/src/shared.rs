//! What the handles and the worker of one runtime have in common.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use dashmap::DashMap;
use subagent_decision::{ModelHealth, ToolKind, Worker};
use subagent_plan::Planner;
use subagent_protocol::{Channel, Outgoing, RunId, RunResult, Tool, ToolSpec};
use subagent_session::RunHeader;
use subagent_store::{SessionRecord, Store, StoreError, StoreFuture};
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::Instant;

use crate::approvals::Approver;
use crate::extension::Chain;
use crate::panics::contain_call;
use crate::questions::Answerer;
use crate::{Event, EventKind, Program, SessionTool, Work};

const FIRST_STORE_RETRY: Duration = Duration::from_millis(20);
const LONGEST_STORE_RETRY: Duration = Duration::from_secs(1);

pub(crate) struct Observer {
    pub(crate) wants: fn(&EventKind) -> bool,
    pub(crate) observe: Box<dyn Fn(&Event) + Send + Sync>,
}

pub(crate) struct Settings {
    pub(crate) work: Work,
    pub(crate) slots: usize,
    pub(crate) lease: Duration,
    pub(crate) tool_timeout: Duration,
    pub(crate) delivery_timeout: Duration,
    pub(crate) transcripts: Option<PathBuf>,
    pub(crate) channels: Vec<Arc<dyn Channel>>,
    pub(crate) approver: Option<Approver>,
    pub(crate) answerer: Option<Answerer>,
    /// What is called in place of each tool of a client.
    pub(crate) client_tools: Option<AnyTool>,
    pub(crate) observers: Vec<Observer>,
    pub(crate) programs: Vec<Arc<dyn Program>>,
    /// The extensions behind the builder's own methods. They only prepare and finish runs.
    pub(crate) built_in: Chain,
    /// The host's extensions.
    pub(crate) extensions: Chain,
}

pub(crate) struct Shared {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) planner: Planner,
    pub(crate) tools: HashMap<String, AnyTool>,
    /// What the decisions know of this runtime.
    pub(crate) worker: Arc<Worker>,
    pub(crate) settings: Settings,
    pub(crate) worker_id: String,
    /// Tells the dispatcher that this process has made something due.
    pub(crate) work_is_due: Notify,
    /// Sent when this process has stored, changed or withdrawn a waiting call.
    pub(crate) waits_changed: watch::Sender<()>,
    /// Sent after each look for work, with whether this process has any.
    pub(crate) busy: watch::Sender<bool>,
    pub(crate) life: watch::Sender<Life>,
    pub(crate) waiters: DashMap<RunId, watch::Sender<Option<RunResult>>>,
    /// Until when each provider has asked to be left alone. Every action looks, so until one asks there is no map to lock.
    pub(crate) provider_pauses: OnceLock<DashMap<String, Instant>>,
    /// What this process has seen of each model, by agent and name: agents can have different keys.
    pub(crate) model_health: DashMap<(String, String), ModelHealth>,
    pub(crate) events: broadcast::Sender<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Life {
    Running,
    Stopping,
    Stopped,
}

#[derive(Clone)]
pub(crate) enum AnyTool {
    Plain(Arc<dyn Tool>),
    Session(Arc<dyn SessionTool>),
}

impl AnyTool {
    pub(crate) fn spec(&self) -> &ToolSpec {
        match self {
            Self::Plain(tool) => tool.spec(),
            Self::Session(tool) => tool.spec(),
        }
    }

    pub(crate) fn gives_way(&self) -> bool {
        matches!(self, Self::Session(tool) if tool.gives_way())
    }

    pub(crate) fn kind(&self) -> ToolKind {
        match self {
            Self::Plain(_) => ToolKind::Plain,
            Self::Session(_) => ToolKind::Session,
        }
    }
}

impl Shared {
    pub(crate) async fn reaches(&self, stage: Life) {
        let _ = self.life.subscribe().wait_for(|life| *life >= stage).await;
    }

    /// The only scope that this runtime works in, if it has one.
    pub(crate) fn scope(&self) -> Option<&str> {
        if let Work::Scope(scope) = &self.settings.work { Some(scope) } else { None }
    }

    /// Has whoever waits for `run` look in the store again.
    pub(crate) fn wake_waiter(&self, run: &RunId) {
        if let Some(waiter) = self.waiters.get(run) {
            waiter.send_modify(|_| {});
        }
    }

    pub(crate) fn channel(&self, name: &str) -> Option<&dyn Channel> {
        let mut channels = self.settings.channels.iter().map(AsRef::as_ref);
        channels.find(|channel| channel.name() == name)
    }

    pub(crate) async fn enqueue(&self, message: Outgoing) -> Result<(), StoreError> {
        let scope = self.scope().unwrap_or_default();
        self.retry(|| self.store.enqueue(scope, message.clone())).await?;
        self.work_is_due.notify_one();
        Ok(())
    }

    /// Repeats a store call until the store is back, or the runtime stops.
    pub(crate) async fn retry<'a, T>(
        &self,
        call: impl Fn() -> StoreFuture<'a, T>,
    ) -> Result<T, StoreError> {
        let mut wait = FIRST_STORE_RETRY;
        loop {
            match call().await {
                Err(error) if error.is_transient() && *self.life.borrow() == Life::Running => {
                    tokio::time::sleep(wait).await;
                    wait = LONGEST_STORE_RETRY.min(wait * 2);
                    tracing::debug!(%error, "trying the store again");
                }
                outcome => return outcome,
            }
        }
    }

    /// Shows an event to the observers and the readers. It is made only if one of them wants it.
    pub(crate) fn emit(
        &self,
        session: &SessionRecord,
        run: &RunHeader,
        kind: impl FnOnce() -> EventKind,
    ) {
        let observers = &self.settings.observers;
        let has_readers = self.events.receiver_count() > 0;
        if !has_readers && observers.is_empty() {
            return;
        }
        let kind = kind();
        let is_wanted = || observers.iter().any(|observer| (observer.wants)(&kind));
        // A panic comes again below, where it is logged.
        if !has_readers && matches!(contain_call(is_wanted), Ok(false)) {
            return;
        }
        let charged = run.accounts.iter().map(|account| account.run.clone());
        let event = Event {
            ancestors: charged.filter(|above| *above != run.run).collect(),
            agent: session.agent.clone(),
            run_id: run.run.clone(),
            session_key: session.key.clone(),
            lineage: session.lineage.clone(),
            tool_call_id: run.tool_call_id.clone(),
            title: run.title.clone(),
            kind,
        };
        for Observer { wants, observe } in observers {
            if let Err(panic) = contain_call(|| wants(&event.kind).then(|| observe(&event))) {
                tracing::error!("an observer panicked at an event of run {}: {panic}", run.run);
            }
        }
        let _ = self.events.send(event);
    }
}
