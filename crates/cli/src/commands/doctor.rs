//! `doctor`: what is wrong, and what to do about it.

use serde::Serialize;
use serde_json::json;
use subagent_config::{Config, Verdict};
use subagent_core::{Runtime, Spawn, Work};
use subagent_discord_bot::Bot;
use subagent_protocol::{Status, Task};
use subagent_store::RunQuery;

use crate::Globals;
use crate::app::{App, Startup};
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal::{self, short};

const PAGE: u32 = 500;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Clear the marks of wedged runs, so that they can be sent to again
    #[arg(long)]
    fix: bool,
}

#[derive(Serialize)]
struct Finding {
    name: String,
    verdict: Verdict,
    detail: String,
    advice: Option<String>,
}

#[derive(Default)]
struct Findings(Vec<Finding>);

impl Findings {
    fn add(&mut self, verdict: Verdict, name: &str, detail: impl ToString) -> &mut Finding {
        let (name, detail) = (name.to_owned(), detail.to_string());
        self.0.push_mut(Finding { name, verdict, detail, advice: None })
    }

    fn warn(&mut self, name: &str, detail: impl ToString, advice: &str) {
        self.add(Verdict::Warn, name, detail).advice = Some(advice.to_owned());
    }

    fn warn_all(&mut self, name: &str, problems: impl IntoIterator<Item: ToString>) {
        problems.into_iter().for_each(|problem| _ = self.add(Verdict::Warn, name, problem));
    }
}

pub(crate) async fn execute(globals: &Globals, Args { fix }: Args) -> Outcome {
    let mut findings = Findings::default();
    match globals.load_config() {
        Err(failure) => _ = findings.add(Verdict::Fail, "config", failure),
        Ok(config) => {
            describe(&config, &mut findings);
            examine_discord(&config, &mut findings);
            if let Err(failure) = examine(config, fix, &mut findings).await {
                findings.add(Verdict::Fail, "start-up", failure);
            }
        }
    }
    let Findings(checks) = findings;
    let healthy = checks.iter().all(|check| check.verdict != Verdict::Fail);
    terminal::print_either(globals.json, &json!({"ok": healthy, "checks": checks}), || {
        checks.iter().map(render).collect::<Vec<_>>().join("\n")
    })?;
    Ok(Exit::success_if(healthy))
}

fn render(Finding { name, verdict, detail, advice }: &Finding) -> String {
    let verdict = format!("{verdict:?}").to_lowercase();
    let advice = advice.as_ref().map(|advice| format!("\n      → {advice}")).unwrap_or_default();
    format!("{verdict:4}  {name}: {detail}{advice}")
}

fn describe(config: &Config, findings: &mut Findings) {
    let defaults = || format!("none in {}, so the defaults apply", config.home().display());
    let file = config.path().map_or_else(defaults, |path| path.display().to_string());
    findings.add(Verdict::Pass, "config", file);
    findings.warn_all("config", config.warnings());
    if !config.skipped_sections().is_empty() {
        findings.add(Verdict::Pass, "skipped sections", config.skipped_sections().join(", "));
    }
}

fn examine_discord(config: &Config, findings: &mut Findings) {
    match Bot::from_config(config).map(|bot| bot.map(|bot| bot.allowed_users().len())) {
        Ok(None) => {}
        Ok(Some(0)) => findings.warn(
            "discord",
            "allowFrom lists no one, so no one is answered",
            "add your user id",
        ),
        Ok(Some(users)) => {
            let detail = format!("allowed users: {users}; `serve` tries the token");
            findings.add(Verdict::Pass, "discord", detail);
        }
        Err(failure) => _ = findings.add(Verdict::Fail, "discord", failure),
    }
}

async fn examine(config: Config, fix: bool, findings: &mut Findings) -> Result<(), Failure> {
    let startup = Startup::with_config(config, Work::Nothing).connect_mcp(true);
    // The checks say all that the warnings do.
    let (app, _) = startup.start_quietly(|builder| builder).await?;
    app.closing(async |App { runtime, config, services }| {
        findings.add(Verdict::Pass, "store", config.store_label());
        for check in services.checks().await {
            findings.add(check.verdict, &check.name, check.detail).advice = check.advice;
        }
        for agent in runtime.planner().agents() {
            examine_agent(runtime, &agent.id, findings).await?;
        }
        examine_wedges(runtime, fix, findings).await?;
        let stale = runtime.stale_runs().await?.len();
        if stale > 0 {
            findings.warn("stale runs", stale, "retire them with `tasks maintenance --apply`");
        }
        match runtime.store().outbox().await?.iter().filter(|entry| entry.dead).count() {
            0 => _ = findings.add(Verdict::Pass, "dead messages", "none"),
            dead => findings.warn("dead messages", dead, "see `outbox list`, then `outbox retry`"),
        }
        Ok(())
    })
    .await
}

async fn examine_agent(
    runtime: &Runtime,
    id: &str,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let planner = runtime.planner();
    let shelf = planner.profiles(Some(id))?;
    let ((profiles, unreadable), skills) = (shelf.list().await?, shelf.library().skills());
    let counts = format!("profiles: {}, skills: {}", profiles.len(), skills.items.len());
    findings.add(Verdict::Pass, &format!("agent {id}"), counts);
    findings.warn_all("profile file", unreadable);
    findings.warn_all("skill file", skills.diagnostics);

    let explain = async |task, depth| {
        let mut spawn = Spawn::background(task);
        spawn.agent = Some(id.to_owned());
        let warnings = planner.explain(&spawn, depth).await.map(|found| found.warnings);
        warnings.map(|warnings| warnings.iter().map(ToString::to_string).collect::<Vec<_>>())
    };
    let (name, mut known) = (format!("policy of {id}"), Vec::new());
    for depth in [0, 1] {
        match explain(Task::default(), depth).await {
            Ok(warnings) => known.extend(warnings),
            Err(error) => {
                findings.add(Verdict::Fail, &name, error);
                return Ok(());
            }
        }
    }
    known.sort();
    known.dedup();
    if known.is_empty() {
        findings.add(Verdict::Pass, &name, "its tool lists are sound");
    }
    findings.warn_all(&name, &known);
    for profile in profiles {
        let explained = explain(Task::default().profile(&profile.slug), 1).await;
        let mut problems = explained.unwrap_or_else(|error| vec![error.to_string()]);
        problems.retain(|problem| !known.contains(problem));
        findings.warn_all(&format!("profile {}", profile.slug), problems);
    }
    Ok(())
}

async fn examine_wedges(
    runtime: &Runtime,
    fix: bool,
    findings: &mut Findings,
) -> Result<(), Failure> {
    let mut query =
        RunQuery::with(|query| (query.status, query.limit) = (Some(Status::Error), Some(PAGE)));
    let mut wedged = Vec::new();
    loop {
        let page = runtime.store().runs(query.clone()).await?;
        let Some(last) = page.last() else { break };
        query.before = Some(last.number);
        for run in page {
            if runtime.is_wedged(&run).await? {
                wedged.push(run.result.run_id);
            }
        }
    }
    for run in wedged.iter().filter(|_| fix) {
        runtime.clear_wedge(run).await?;
    }
    let ids = wedged.iter().map(|run| short(run.as_str())).collect::<Vec<_>>().join(", ");
    match (wedged.is_empty(), fix) {
        (true, _) => _ = findings.add(Verdict::Pass, "wedged runs", "none"),
        (_, true) => _ = findings.add(Verdict::Pass, "wedged runs", format!("cleared {ids}")),
        _ => findings.warn("wedged runs", ids, "mend the cause, then run `doctor --fix`"),
    }
    Ok(())
}
