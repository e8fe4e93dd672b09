//! The allow and deny lists under `tools`, globally and in an agent.

use subagent_tool_policy::preset::{self, AgentPolicy, ProviderRules, Rules, Scope, ToolProfile};
use subagent_tool_policy::{Catalogue, Layer, Policy};

use super::mcp::McpServer;
use crate::error::Result;
use crate::reader::Entry;

const OURS: &str = "profile allow deny alsoAllow ask autoApprove byProvider toolsBySender sandbox subagents exec sessions fs web";
const SKIPPED: &str = "elevated media links message agentToAgent loopDetection sessions_spawn experimental \
    codeMode swarm github toolSearch updatePlan";

pub(crate) struct PolicyReader {
    /// Every set, and no tool.
    sets: Catalogue,
    /// `<server>__`, with which OpenClaw starts the names of MCP tools.
    mcp_prefixes: Vec<String>,
}

impl PolicyReader {
    pub(crate) fn new(servers: &[McpServer]) -> Self {
        let catalogue = preset::catalogue([("", [""]); 0]);
        let sets = servers.iter().fold(catalogue, |catalogue, server| catalogue.set(&server.set()));
        let prefixes = servers.iter().map(|server| format!("{}__", server.name.to_lowercase()));
        Self { sets: sets.build(), mcp_prefixes: prefixes.collect() }
    }

    pub(super) fn read(&self, root: &Entry, agent: &Entry) -> Result<AgentPolicy> {
        let global = root.get("tools").section(&format!("{OURS} docs"), SKIPPED)?;
        let own = agent.get("tools").section(OURS, SKIPPED)?;
        let mut policy = AgentPolicy::default();
        (policy.global, policy.agent) = (self.scope(&global)?, self.scope(&own)?);
        for tools in [&global, &own] {
            policy.ask.extend(self.restricting(&tools.get("ask"), Layer::ask)?);
            policy.auto_approve.extend(self.restricting(&tools.get("autoApprove"), Layer::ask)?);
            for (name, rules) in
                [("sandbox", &mut policy.sandbox), ("subagents", &mut policy.subagents)]
            {
                let lists = tools.get(name).section("tools", "model")?.get("tools");
                let Rules { allow, deny, .. } =
                    self.rules(&lists.section("allow deny", "alsoAllow")?)?;
                rules.allow = allow.or(rules.allow.take());
                rules.deny.extend(deny);
            }
        }
        Ok(policy)
    }

    /// A layer for each entry of `toolsBySender`, global or the agent's own.
    ///
    /// People share a conversation, and a child's result is retold on nobody's message. So what one sender may not
    /// use, no one may.
    pub(super) fn of_senders(&self, root: &Entry, agent: &Entry) -> Result<Vec<Layer>> {
        let own = agent.get("tools").get("toolsBySender");
        let mut entries = own.members()?;
        for (sender, entry) in root.get("tools").get("toolsBySender").members()? {
            if !own.get(sender).is_set() {
                entries.push((sender, entry));
            }
        }
        let mut layers = Vec::new();
        for (sender, entry) in entries {
            layers.push(self.layer(&entry)?);
            let restricts = entry.get("allow").is_set() || entry.get("deny").is_set();
            if restricts && sender != "*" {
                entry.warn("cannot be enforced for one sender, so it binds everyone");
            } else if !restricts {
                entry.warn("grants nothing, since the other senders' limits bind everyone");
            }
        }
        Ok(layers)
    }

    /// The `allow` and `deny` of a place, such as a chat channel, named by its key.
    pub(super) fn layer(&self, tools: &Entry) -> Result<Layer> {
        let rules = self.rules(&tools.clone().section("allow deny", "alsoAllow")?)?;
        Ok(Layer::new(&tools.key).maybe_allow(rules.allow).deny(rules.deny))
    }

    fn scope(&self, tools: &Entry) -> Result<Scope> {
        let profile =
            |owner: &Entry| owner.get("profile").choice(ToolProfile::NAMES, ToolProfile::from_name);
        let mut scope = Scope::default();
        scope.profile = profile(tools)?;
        scope.also_allow = self.list(&tools.get("alsoAllow"))?;
        scope.rules = self.rules(tools)?;
        for (key, entry) in tools.get("byProvider").members()? {
            let entry = entry.section("profile allow deny", "alsoAllow")?;
            let mut provider = ProviderRules::default();
            (provider.profile, provider.rules) = (profile(&entry)?, self.rules(&entry)?);
            scope.by_provider.insert(key.into(), provider);
        }
        Ok(scope)
    }

    fn rules(&self, owner: &Entry) -> Result<Rules> {
        let allow = self.list(&owner.get("allow"))?;
        if allow.as_ref().is_some_and(Vec::is_empty) {
            return Err(owner.get("allow").error(
                "an empty list is ambiguous; remove the key to allow everything, \
                 or write deny: [\"*\"] to allow nothing",
            ));
        }
        Ok(Rules::new(allow, self.restricting(&owner.get("deny"), Layer::deny)?))
    }

    /// A deny or ask list, in which an unknown set would lose the restriction.
    fn restricting(
        &self,
        entry: &Entry,
        add: fn(Layer, Vec<String>) -> Layer,
    ) -> Result<Vec<String>> {
        let Some(list) = self.list(entry)? else { return Ok(Vec::new()) };
        let policy = Policy::new().layers([add(Layer::new("config"), list.clone())]);
        let checked = policy.resolve(&self.sets).map(drop);
        checked.map_err(|error| entry.error(error.to_string().trim_start_matches("config: ")))?;
        Ok(list)
    }

    fn list(&self, entry: &Entry) -> Result<Option<Vec<String>>> {
        let ours = |name: String| match name.to_lowercase().as_str() {
            "bundle-mcp" | "group:plugins" => "@mcp".to_owned(),
            folded if folded.starts_with("mcp__") => name,
            folded if self.mcp_prefixes.iter().any(|prefix| folded.starts_with(prefix)) => {
                format!("mcp__{name}")
            }
            _ => name,
        };
        Ok(entry.names()?.map(|names| names.into_iter().map(ours).collect()))
    }
}
