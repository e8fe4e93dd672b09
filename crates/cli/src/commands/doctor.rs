//! `doctor`: what is wrong, and what to do about it.

use serde_json::json;
use subagent::Work;
use subagent::doctor::{Finding, Verdict, check_config};

use crate::Globals;
use crate::app::Startup;
use crate::exit::{Exit, Outcome};
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Clear the marks of wedged runs, so that they can be sent to again
    #[arg(long)]
    fix: bool,
}

pub(crate) async fn execute(globals: &Globals, Args { fix }: Args) -> Outcome {
    let checks = examine(globals, fix).await;
    let healthy = checks.iter().all(|check| check.verdict != Verdict::Fail);
    terminal::print_either(globals.json, &json!({"ok": healthy, "checks": checks}), || {
        checks.iter().map(render).collect::<Vec<_>>().join("\n")
    })?;
    Ok(Exit::success_if(healthy))
}

async fn examine(globals: &Globals, fix: bool) -> Vec<Finding> {
    let config = match globals.load_config() {
        Ok(config) => config,
        Err(failure) => return vec![Finding::new(Verdict::Fail, "config", failure)],
    };
    let mut of_config = check_config(&config);
    let startup = Startup::with_config(config, Work::Nothing).connect_mcp(true);
    // The checks say all that the warnings do.
    match startup.start_quietly(|runtime| runtime).await {
        Ok(app) => app.closing(async |app| app.doctor(fix).await).await,
        Err(failure) => {
            of_config.push(Finding::new(Verdict::Fail, "start-up", failure));
            of_config
        }
    }
}

fn render(Finding { name, verdict, detail, advice, .. }: &Finding) -> String {
    let verdict = format!("{verdict:?}").to_lowercase();
    let advice = advice.as_ref().map(|advice| format!("\n      → {advice}")).unwrap_or_default();
    format!("{verdict:4}  {name}: {detail}{advice}")
}
