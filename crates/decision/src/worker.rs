use std::collections::HashMap;

use subagent_announce::Secrets;
use subagent_plan::Agent;
use subagent_protocol::ToolSpec;
use subagent_session::estimate_tokens;

/// What the decisions know of the worker that carries them out. It is the same for all of that worker's sessions.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Worker {
    /// The agents that it can run as.
    pub agents: Vec<Agent>,
    /// The credentials to keep out of journals, results and replies.
    pub secrets: Secrets,
    /// Whether it works on its own tree only. No other worker is then expected, so a run that it cannot do fails.
    pub works_alone: bool,
    /// Whether extensions want to see requests, tool calls and answers before they go ahead.
    pub has_reviewers: bool,
    tools: HashMap<String, KnownTool>,
}

/// How the worker runs a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolKind {
    /// A call is made once and gives a result, which is cut if it is long.
    Plain,
    /// A call acts on sessions. It may park its caller, and is then made again at each wake.
    Session,
}

#[derive(Debug)]
pub(crate) struct KnownTool {
    pub(crate) spec: ToolSpec,
    pub(crate) kind: ToolKind,
    /// About how many tokens it adds to a request.
    pub(crate) tokens: u64,
}

impl Worker {
    /// Adds a tool, in place of any of the same name.
    pub fn add_tool(&mut self, spec: &ToolSpec, kind: ToolKind) {
        let tokens = estimate_tokens(&spec.name)
            + estimate_tokens(&spec.description)
            + estimate_tokens(&spec.parameters.to_string());
        self.tools.insert(spec.name.clone(), KnownTool { spec: spec.clone(), kind, tokens });
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&KnownTool> {
        self.tools.get(name)
    }

    pub(crate) fn agent(&self, id: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.id.eq_ignore_ascii_case(id))
    }
}
