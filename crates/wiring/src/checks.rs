//! Findings for `doctor`.

use indexmap::IndexSet;
use subagent_plan::{Agent, ModelSource, SandboxMode};

use crate::Services;
use crate::services::McpOutcome;
use crate::wiring::models_of;

/// How a check came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// All is well.
    Pass,
    /// Work goes on, with less.
    Warn,
    /// Something that the config asks for cannot work.
    Fail,
}

/// One finding.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was checked, such as `sandbox` or `mcp tickets`.
    pub name: String,
    /// How it came out.
    pub verdict: Verdict,
    /// What was found.
    pub detail: String,
    /// What to do, unless it passed.
    pub advice: Option<String>,
}

impl Check {
    pub(crate) fn pass(name: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { name: name.into(), verdict: Verdict::Pass, detail: detail.into(), advice: None }
    }

    pub(crate) fn advise(self, verdict: Verdict, advice: &str) -> Self {
        Self { verdict, advice: Some(advice.into()), ..self }
    }
}

impl Services {
    /// Checks each agent's workspace and credentials, the sandbox, the MCP servers and the harnesses.
    ///
    /// No provider is called, so a key is known to be there but not to be valid.
    pub async fn checks(&self) -> Vec<Check> {
        let agents = &self.0.agents;
        let mut checks: Vec<_> = agents.iter().flat_map(|agent| self.check_agent(agent)).collect();
        checks.extend(check_masking(&self.0.unmasked));
        checks.push(self.check_sandbox().await);
        checks.extend(self.0.mcp.iter().map(check_mcp));
        checks.extend(self.0.acp.checks());
        checks
    }

    fn check_agent(&self, agent: &Agent) -> Vec<Check> {
        let mut checks = Vec::new();
        if !agent.workspace.is_dir() {
            let detail = format!("{} is not a folder", agent.workspace.display());
            let check = Check::pass(format!("workspace {}", agent.id), detail);
            checks.push(check.advise(Verdict::Warn, "create it, or correct the agent's workspace"));
        }
        let models = &self.0.models;
        for name in models_of(agent).collect::<IndexSet<_>>() {
            let check =
                |detail: &str| Check::pass(format!("credentials {} {name}", agent.id), detail);
            let is_primary =
                [agent.models.first(), agent.subagents.models.first()].contains(&Some(name));
            checks.push(match models.model(&agent.id, name) {
                Ok(_) if models.is_local(name) => {
                    check("the embedded model needs no key, and is small").advise(
                        Verdict::Warn,
                        "for real work, set agents.defaults.model, as `models use NAME` does",
                    )
                }
                Ok(_) => check("it has a key, or needs none"),
                Err(problem) if is_primary => {
                    check(&problem).advise(Verdict::Fail, "mend that, or choose another model")
                }
                Err(problem) => {
                    check(&problem).advise(Verdict::Warn, "mend that, or remove the fallback")
                }
            });
        }
        checks
    }

    async fn check_sandbox(&self) -> Check {
        if self.0.agents.iter().all(|agent| agent.sandbox == SandboxMode::Off) {
            return Check::pass(
                "sandbox",
                "it is off, so commands run on the host without approval",
            )
            .advise(Verdict::Warn, "set agents.defaults.sandbox.mode to \"non-main\" or \"all\"");
        }
        let shell = self.0.shell.clone();
        let probe =
            tokio::task::spawn_blocking(move || shell.probe().map_err(|error| error.to_string()));
        match probe.await.unwrap_or_else(|error| Err(error.to_string())) {
            Ok(()) => Check::pass("sandbox", "bubblewrap works"),
            Err(problem) => Check::pass("sandbox", problem)
                .advise(Verdict::Warn, "until bubblewrap works, each command needs approval"),
        }
    }
}

/// Names only the places, since an ordinary word may still be someone's real password.
fn check_masking(unmasked: &[String]) -> Option<Check> {
    if unmasked.is_empty() {
        return None;
    }
    let detail = format!("too short or too ordinary to be masked: {}", unmasked.join(", "));
    let advice = "if such a value is a real secret, change it to a long random one";
    Some(Check::pass("secrets", detail).advise(Verdict::Warn, advice))
}

fn check_mcp(server: &McpOutcome) -> Check {
    let name = format!("mcp {}", server.name);
    match &server.connection {
        Ok(_) => Check::pass(name, format!("tools: {}", server.tool_count)),
        Err(problem) => Check::pass(name, problem)
            .advise(Verdict::Fail, "correct its entry in the config, or set enabled: false there"),
    }
}
