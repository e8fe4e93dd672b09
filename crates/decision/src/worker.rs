use std::collections::HashMap;
use std::sync::OnceLock;

use subagent_announce::Secrets;
use subagent_plan::{Agent, Permissions};
use subagent_prompt::neutralise;
use subagent_protocol::ToolSpec;
use subagent_session::estimate_tokens;
use subagent_tool_policy::Grant;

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
    /// A client runs the call while its caller is parked. Its result is treated as a plain tool's.
    Client,
}

#[derive(Debug)]
pub(crate) struct KnownTool {
    pub(crate) spec: ToolSpec,
    pub(crate) kind: ToolKind,
    /// About how many tokens it adds to a request, in full and in its short form. Most tools are never offered.
    tokens: OnceLock<u64>,
    short_tokens: OnceLock<u64>,
}

impl KnownTool {
    fn new(spec: ToolSpec, kind: ToolKind) -> Self {
        Self { spec, kind, tokens: OnceLock::new(), short_tokens: OnceLock::new() }
    }

    /// The tool as a model is offered it.
    pub(crate) fn shown(&self, to_small_model: bool) -> &ToolSpec {
        match &self.spec.short_form {
            Some(short) if to_small_model => short,
            _ => &self.spec,
        }
    }

    pub(crate) fn tokens(&self, for_small_model: bool) -> u64 {
        let tokens = if for_small_model { &self.short_tokens } else { &self.tokens };
        *tokens.get_or_init(|| spec_tokens(self.shown(for_small_model)))
    }
}

fn spec_tokens(spec: &ToolSpec) -> u64 {
    estimate_tokens(&spec.name)
        + estimate_tokens(&spec.description)
        + estimate_tokens(&spec.parameters.to_string())
}

/// The tools that a session has from its client.
pub(crate) fn client_tools(permissions: &Permissions) -> Vec<KnownTool> {
    let mut known = Vec::new();
    for tool in permissions.client.iter().flat_map(|client| &client.tools) {
        let mut spec = tool.spec();
        if let Some(scopes) = permissions.grant.describe_scopes(&tool.name) {
            spec.description += &format!("\n{}", neutralise(&scopes));
        }
        known.push(KnownTool::new(spec, ToolKind::Client));
    }
    known
}

impl Worker {
    /// Adds a tool, in place of any of the same name.
    pub fn add_tool(&mut self, spec: &ToolSpec, kind: ToolKind) {
        self.tools.insert(spec.name.clone(), KnownTool::new(spec.clone(), kind));
    }

    /// The tools that `grant` has only in part, with their scopes in their descriptions.
    pub(crate) fn scoped_tools(&self, grant: &Grant) -> Vec<KnownTool> {
        if !grant.has_scopes() {
            return Vec::new();
        }
        let mut scoped = Vec::new();
        for name in grant.tools() {
            let Some(scopes) = grant.describe_scopes(name) else { continue };
            let Some(tool) = self.tool(name) else { continue };
            let told = format!("\n{}", neutralise(&scopes));
            let mut spec = tool.spec.clone();
            spec.description += &told;
            if let Some(short) = &mut spec.short_form {
                short.description += &told;
            }
            scoped.push(KnownTool::new(spec, tool.kind));
        }
        scoped
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&KnownTool> {
        self.tools.get(name)
    }

    pub(crate) fn agent(&self, id: &str) -> Option<&Agent> {
        self.agents.iter().find(|agent| agent.id.eq_ignore_ascii_case(id))
    }
}
