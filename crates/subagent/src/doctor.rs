//! Checks of a set-up, which say what is wrong and what to do about it. No provider is called.
//!
//! [`Subagent::doctor`] makes all of them. [`check_config`] needs only a config, so it works when nothing starts.

use serde::Serialize;
use subagent_core::{PlanError, Spawn};
use subagent_protocol::{RunId, Status, Task};
use subagent_store::RunQuery;
use subagent_wiring::Config;
pub use subagent_wiring::Verdict;

use crate::{Result, Subagent};

const PAGE: u32 = 500;
const MEGABYTE: u64 = 1_000_000;
const LOW_SPACE: u64 = 200 * MEGABYTE;

/// How one check came out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// What was checked, such as `sandbox` or `mcp tickets`.
    pub name: String,
    /// Whether it passed.
    pub verdict: Verdict,
    /// What was found.
    pub detail: String,
    /// What to do about it.
    pub advice: Option<String>,
}

impl Finding {
    /// A finding without advice.
    pub fn new(verdict: Verdict, name: impl Into<String>, detail: impl ToString) -> Self {
        Self { name: name.into(), verdict, detail: detail.to_string(), advice: None }
    }
}

fn pass(name: &str, detail: impl ToString) -> Finding {
    Finding::new(Verdict::Pass, name, detail)
}

fn advise(name: &str, detail: impl ToString, advice: &str) -> Finding {
    Finding { advice: Some(advice.to_owned()), ..Finding::new(Verdict::Warn, name, detail) }
}

fn warn_of_each(name: &str, problems: &[impl ToString]) -> Vec<Finding> {
    problems.iter().map(|problem| Finding::new(Verdict::Warn, name, problem.to_string())).collect()
}

/// Says which file was read, what is wrong in it, and which of its sections were skipped.
pub fn check_config(config: &Config) -> Vec<Finding> {
    let source = match config.path() {
        Some(file) => file.display().to_string(),
        None if config.has_home() => {
            format!("none in {}, so the defaults apply", config.home().display())
        }
        None => "no file is read".to_owned(),
    };
    let mut findings = vec![pass("config", source)];
    findings.extend(warn_of_each("config", config.warnings()));
    if !config.skipped_sections().is_empty() {
        findings.push(pass("skipped sections", config.skipped_sections().join(", ")));
    }
    #[cfg(feature = "discord")]
    findings.extend(check_discord(config));
    findings
}

#[cfg(feature = "discord")]
fn check_discord(config: &Config) -> Option<Finding> {
    let bot = match subagent_discord_bot::Bot::from_config(config) {
        Ok(bot) => bot?,
        Err(error) => return Some(Finding::new(Verdict::Fail, "discord", error)),
    };
    Some(match bot.allowed_users().len() {
        0 => advise("discord", "allowFrom lists no one, so no one is answered", "add your user id"),
        users => pass("discord", format!("allowed users: {users}; `serve` tries the token")),
    })
}

impl Subagent {
    /// Checks the config, the store, credentials, the sandbox, MCP servers, tool lists, profiles, runs and replies.
    ///
    /// With `fix`, it also clears the marks of wedged runs, so that they can be sent to again.
    pub async fn doctor(&self, fix: bool) -> Vec<Finding> {
        let mut findings = check_config(self.config());
        findings.push(pass("store", self.config().store_label()));
        for check in self.0.resources.checks().await {
            let finding = Finding::new(check.verdict, check.name, check.detail);
            findings.push(Finding { advice: check.advice, ..finding });
        }
        if let Err(error) = self.check_store(fix, &mut findings).await {
            findings.push(Finding::new(Verdict::Fail, "start-up", error));
        }
        findings
    }

    async fn check_store(&self, fix: bool, findings: &mut Vec<Finding>) -> Result<()> {
        let runtime = self.runtime();
        findings.extend(runtime.store().free_space().await?.and_then(check_space));
        for agent in runtime.planner().agents() {
            findings.extend(self.check_agent(&agent.id).await?);
        }
        findings.push(self.check_wedged_runs(fix).await?);
        for (run, cause) in runtime.unreadable_runs().await? {
            let id = short(run.id());
            let advice = format!("let a newer version work on it, or end it with `runs kill {id}`");
            let finding = Finding::new(Verdict::Fail, format!("run {id}"), cause);
            findings.push(Finding { advice: Some(advice), ..finding });
        }
        let stale = runtime.stale_runs().await?.len();
        if stale > 0 {
            let advice = "retire them with `tasks maintenance --apply`";
            findings.push(advise("stale runs", stale, advice));
        }
        findings.push(match runtime.store().outbox().await?.iter().filter(|it| it.dead).count() {
            0 => pass("dead messages", "none"),
            dead => advise("dead messages", dead, "see `outbox list`, then `outbox retry`"),
        });
        #[cfg(feature = "schedule")]
        self.check_schedules(findings).await?;
        Ok(())
    }

    #[cfg(feature = "schedule")]
    async fn check_schedules(&self, findings: &mut Vec<Finding>) -> Result<()> {
        if self.schedules().lack_a_scheduler().await? {
            let advice = "keep `subagent worker` or `subagent serve` running, with cron.enabled on";
            findings.push(advise("schedules", "no process is there to start jobs", advice));
        }
        findings.extend(warn_of_each("webhooks", self.config().webhook_problem().as_slice()));
        Ok(())
    }

    async fn check_agent(&self, id: &str) -> Result<Vec<Finding>> {
        let catalogue = self.runtime().planner().profiles(Some(id))?;
        let (profiles, unreadable) = catalogue.list().await?;
        let skills = catalogue.library().skills();
        let counts = format!("profiles: {}, skills: {}", profiles.len(), skills.items.len());
        let mut findings = vec![pass(&format!("agent {id}"), counts)];
        findings.extend(warn_of_each("profile file", &unreadable));
        findings.extend(warn_of_each("skill file", &skills.diagnostics));

        let name = format!("policy of {id}");
        let mut known = Vec::new();
        for depth in [0, 1] {
            match self.policy_warnings(id, Task::default(), depth).await {
                Ok(warnings) => known.extend(warnings),
                Err(error) => {
                    findings.push(Finding::new(Verdict::Fail, name, error));
                    return Ok(findings);
                }
            }
        }
        known.sort();
        known.dedup();
        if known.is_empty() {
            findings.push(pass(&name, "its tool lists are sound"));
        }
        findings.extend(warn_of_each(&name, &known));

        for profile in profiles {
            let warnings =
                self.policy_warnings(id, Task::default().profile(&profile.slug), 1).await;
            let mut problems = warnings.unwrap_or_else(|error| vec![error.to_string()]);
            problems.retain(|problem| !known.contains(problem));
            findings.extend(warn_of_each(&format!("profile {}", profile.slug), &problems));
        }
        Ok(findings)
    }

    async fn policy_warnings(
        &self,
        agent: &str,
        task: Task,
        depth: u8,
    ) -> Result<Vec<String>, PlanError> {
        let mut spawn = Spawn::background(task);
        spawn.agent = Some(agent.to_owned());
        let explanation = self.runtime().planner().explain(&spawn, depth).await?;
        Ok(explanation.warnings.iter().map(ToString::to_string).collect())
    }

    async fn check_wedged_runs(&self, fix: bool) -> Result<Finding> {
        let wedged = self.wedged_runs().await?;
        if wedged.is_empty() {
            return Ok(pass("wedged runs", "none"));
        }
        let ids = wedged.iter().map(short).collect::<Vec<_>>().join(", ");
        if !fix {
            return Ok(advise("wedged runs", ids, "mend the cause, then run `doctor --fix`"));
        }
        for run in &wedged {
            self.runtime().clear_wedge(run).await?;
        }
        Ok(pass("wedged runs", format!("cleared {ids}")))
    }

    async fn wedged_runs(&self) -> Result<Vec<RunId>> {
        let mut query = RunQuery::default();
        query.status = Some(Status::Error);
        query.limit = Some(PAGE);
        let mut wedged = Vec::new();
        loop {
            let page = self.runtime().store().runs(query.clone()).await?;
            let Some(last) = page.last() else { return Ok(wedged) };
            query.before = Some(last.number);
            for run in page {
                if self.runtime().is_wedged(&run).await? {
                    wedged.push(run.result.run_id);
                }
            }
        }
    }
}

fn check_space(free: u64) -> Option<Finding> {
    let detail = match free {
        ..MEGABYTE => "the store's disk is full, so runs wait for space".to_owned(),
        MEGABYTE..LOW_SPACE => {
            format!("the store's disk is nearly full: {} MB are free", free / MEGABYTE)
        }
        _ => return None,
    };
    let advice = "free some space, or run `tasks maintenance --prune-older-than 30d --apply`";
    Some(advise("disk", detail, advice))
}

/// The start of a run's id, which [`Subagent::find_run`] accepts for the whole.
fn short(run: &RunId) -> &str {
    run.as_str().get(..8).unwrap_or(run.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_or_nearly_full_disk_is_a_warning() {
        assert!(check_space(4096).unwrap().detail.contains("is full"));
        assert!(check_space(30 * MEGABYTE).unwrap().detail.contains("nearly full: 30 MB"));
        assert_eq!(check_space(LOW_SPACE), None);
    }
}
