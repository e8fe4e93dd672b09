//! The grant of a child.

use super::{AgentPolicy, Placement};
use crate::{Catalogue, Grant, Layer, Policy, PolicyError, Resolution};

/// What no child gets.
pub const HARD_DENIES: &[&str] =
    &["toolset_*", "subagent_*", "sessions_send", "agents_list", "session_status"];

/// What a leaf does not get either.
pub const LEAF_DENIES: &[&str] =
    &["sessions_spawn", "sessions_yield", "subagents", "sessions_list", "sessions_history"];

/// What a delegation says about a child's tools. All of it binds the child's descendants too.
#[derive(Clone, Debug)]
#[must_use]
pub struct Child<'requester> {
    requester: &'requester Grant,
    own_agent: bool,
    orchestrator: bool,
    layers: Vec<Layer>,
    forbidden: Vec<String>,
    withheld: Vec<String>,
}

impl<'requester> Child<'requester> {
    /// A leaf of the requester's own agent, with no lists of its own.
    pub fn of(requester: &'requester Grant) -> Self {
        Self {
            requester,
            own_agent: true,
            orchestrator: false,
            layers: Vec::new(),
            forbidden: Vec::new(),
            withheld: Vec::new(),
        }
    }

    /// Says whether the child belongs to the requester's own agent. If not, its ceiling is the
    /// other agent's permitted tools. The caller checks that the requester may reach that agent.
    pub fn own_agent(self, own_agent: bool) -> Self {
        Self { own_agent, ..self }
    }

    /// Says whether the child may start children of its own.
    pub fn orchestrator(self, orchestrator: bool) -> Self {
        Self { orchestrator, ..self }
    }

    /// Adds a profile's `allowed_tools` and `denied_tools`. An empty `allow` means no tools.
    pub fn profile(
        self,
        allow: impl IntoIterator<Item: AsRef<str>>,
        deny: impl IntoIterator<Item: AsRef<str>>,
    ) -> Self {
        self.layer(Layer::new("profile").allow(allow).deny(deny))
    }

    /// Adds the call's `allowed_tools`, if it has them, and its `denied_tools`.
    pub fn call(self, allow: Option<&[String]>, deny: &[String]) -> Self {
        self.layer(Layer::new("call").maybe_allow(allow).deny(deny))
    }

    /// Adds a skill's `denied_tools`.
    pub fn skill(self, name: &str, deny: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.layer(Layer::new(format!("skill:{name}")).deny(deny))
    }

    /// Adds `tool` to the [hard denies](HARD_DENIES) of this child.
    pub fn forbid(mut self, tool: impl Into<String>) -> Self {
        self.forbidden.push(tool.into());
        self
    }

    /// Keeps `tool` from this child, though not from its descendants.
    pub fn withhold(mut self, tool: impl Into<String>) -> Self {
        self.withheld.push(tool.into());
        self
    }

    /// The grant of the session that asks for the child.
    pub fn requester(&self) -> &'requester Grant {
        self.requester
    }

    /// Adds any other restriction.
    pub fn layer(mut self, layer: Layer) -> Self {
        self.layers.push(layer);
        self
    }
}

impl AgentPolicy {
    /// The grant of a child that runs as this agent. `placement` is the child's own.
    ///
    /// The warnings include those about this agent's policy.
    ///
    /// # Errors
    /// When a deny or ask list names an unknown set.
    pub fn child_grant<'catalogue>(
        &self,
        catalogue: &'catalogue Catalogue,
        placement: &Placement,
        child: Child<'_>,
    ) -> Result<Resolution<'catalogue>, PolicyError> {
        let inherited = match child.own_agent {
            true => Policy::within(child.requester),
            false => Policy::across(child.requester),
        };
        let forbidden = child.forbidden.iter().map(String::as_str);
        let mut policy = inherited
            .layers(self.layers_for(catalogue, placement))
            .layers(child.layers)
            .hard_deny("hard", HARD_DENIES.iter().copied().chain(forbidden));
        if !child.withheld.is_empty() {
            policy = policy.hard_deny("hard:unless named", &child.withheld);
        }
        if !child.orchestrator {
            policy = policy.hard_deny("hard:leaf", LEAF_DENIES);
        }
        policy.resolve(catalogue)
    }
}
