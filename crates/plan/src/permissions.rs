use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use subagent_protocol::{Checkout, RunId};
use subagent_session::{Session, Setup};
use subagent_store::{SessionRecord, StoreError};
use subagent_tool_policy::Grant;

/// The set of the tools that load other sets. A session with nothing to load has it as its only unloaded set, which
/// hides those tools.
pub(crate) const LOADER_SET: &str = "toolset";

/// What a session may do, and on whose terms. It is stored with the session's [`Setup`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Permissions {
    /// Its tools.
    pub grant: Grant,
    /// The folder that they are confined to.
    pub workspace: Arc<Path>,
    /// Whether its commands run in a sandbox.
    pub sandboxed: bool,
    /// Whether only a worker whose sandbox works may take it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requires_sandbox: bool,
    /// Whether anyone can answer its requests for approval.
    pub attended: bool,
    /// Whether those requests are posted on the run's route.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_on_route: bool,
    /// Its worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkout: Option<Checkout>,
    /// The JSON Schema that its answers must fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// How many milliseconds after a background run it is archived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive_after_ms: Option<i64>,
    /// The granted sets that are not offered until they are loaded.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unloaded: Vec<String>,
    /// The value that the host attached to its root.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub host_value: Arc<Value>,
    /// Its profile as it was, for the audit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Box<serde_json::value::RawValue>>,
}

impl Default for Permissions {
    /// No tool, no folder, and no one to ask.
    fn default() -> Self {
        Self {
            grant: Grant::default(),
            workspace: Path::new("").into(),
            sandboxed: true,
            requires_sandbox: false,
            attended: false,
            asks_on_route: false,
            checkout: None,
            output_schema: None,
            archive_after_ms: None,
            unloaded: Vec::new(),
            host_value: Arc::default(),
            profile: None,
        }
    }
}

impl Permissions {
    /// Reads what is frozen in `setup`.
    pub fn of(setup: &Setup) -> Result<Self, StoreError> {
        Ok(serde_json::from_str(setup.frozen.get())?)
    }

    /// `setup`, with this frozen in it.
    pub fn into_setup(self, mut setup: Setup) -> Result<Setup, StoreError> {
        setup.frozen = serde_json::value::to_raw_value(&self)?;
        Ok(setup)
    }

    /// These permissions, with no right that `other` lacks.
    ///
    /// The grant is [what both allow](Grant::narrowed_by). The result is sandboxed if either is, and attended only if
    /// both are. All else comes from `self`.
    #[must_use]
    pub fn narrowed_by(&self, other: &Permissions) -> Permissions {
        Permissions {
            grant: self.grant.narrowed_by(&other.grant),
            sandboxed: self.sandboxed || other.sandboxed,
            requires_sandbox: self.requires_sandbox || other.requires_sandbox,
            attended: self.attended && other.attended,
            ..self.clone()
        }
    }

    /// Marks as loaded the tool sets that were loaded under `before`, the session's earlier permissions.
    pub fn keep_loaded_sets(&mut self, before: &Permissions) {
        if self.has_nothing_to_load() || before.has_nothing_to_load() {
            return;
        }
        self.unloaded.retain(|set| before.unloaded.contains(set));
    }

    fn has_nothing_to_load(&self) -> bool {
        self.unloaded == [LOADER_SET]
    }
}

/// The session that asks for a child.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Requester<'a> {
    /// Its place in its tree.
    pub record: &'a SessionRecord,
    /// Its settings and transcript.
    pub session: &'a Session,
    /// Its grant, which is the child's ceiling.
    pub frozen: &'a Permissions,
    /// The run and the id of the tool call that ask. `None` when a person asks in its name.
    pub call: Option<(&'a RunId, &'a str)>,
}

impl<'a> Requester<'a> {
    /// A session in whose name a person asks.
    pub fn new(record: &'a SessionRecord, session: &'a Session, frozen: &'a Permissions) -> Self {
        Self { record, session, frozen, call: None }
    }

    /// The same session, asking by itself in the tool call `call` of `run`.
    #[must_use]
    pub fn in_call(self, run: &'a RunId, call: &'a str) -> Self {
        Self { call: Some((run, call)), ..self }
    }
}
