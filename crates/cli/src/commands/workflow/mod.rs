//! `workflow`: scripts that direct many children.

mod flags;
mod run;

use std::path::Path;

use serde_json::json;
use subagent::workflow::{CallState, Library, Progress, Script};
use subagent_core::Runtime;
use subagent_protocol::RunId;

use super::foreground::status_text;
use crate::Globals;
use crate::app::App;
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal::{self, cell, fields, local_time, phase_table, short, table};

const LOOKUP_HINT: &str = "`runs list` shows them";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a script, and print what it returns
    Run(Box<run::Args>),
    /// List the workflows that can be run by name
    List,
    /// Check a script's syntax and meta, without running it
    Check {
        /// A file, or the name of a saved workflow
        #[arg(value_name = "FILE|NAME")]
        script: String,
    },
    /// Show a workflow's run by phase, with its log and the calls that failed
    Show {
        /// A run id or its start
        id: String,
        /// Print the script as it was stored instead
        #[arg(long)]
        script: bool,
    },
}

pub(crate) async fn execute(globals: &Globals, command: Command) -> Outcome {
    let json = globals.json;
    match command {
        Command::Run(args) => run::execute(globals, *args).await,
        Command::List => App::with_store(globals, async |app| list(app, json).await).await,
        Command::Check { script } => {
            App::with_store(globals, async |app| check(app, &script, json).await).await
        }
        Command::Show { id, script } => {
            App::with_store(globals, async |app| show(app, &id, script, json).await).await
        }
    }
}

/// A word with a folder or an extension is a file. Any other is a name, unless only a file has it.
async fn find_script(runtime: &Runtime, word: &str) -> Result<Script, Failure> {
    let path = Path::new(word);
    let is_script =
        path.extension().is_some_and(|extension| extension == "js" || extension == "mjs");
    if !is_script && path.components().count() == 1 {
        match Library::of(runtime, None)?.find(word).await {
            Err(_) if path.is_file() => {}
            found => return Ok(found?),
        }
    }
    Script::read(path).map_err(Failure::usage)
}

/// The command that goes on from `run` with its script as that is now, if it is the run of a workflow.
pub(super) async fn resume_command(runtime: &Runtime, run: &RunId) -> Option<String> {
    let progress = Progress::read(runtime, run).await.ok()?;
    let file = progress.script()?.file();
    let id = short(run.as_str());
    for word in [progress.meta().name.as_str(), file] {
        if find_script(runtime, word).await.is_ok_and(|script| script.file() == file) {
            return Some(format!("subagent workflow run {} --resume {id}", shell_word(word)));
        }
    }
    // It came as text, or from another folder.
    Some(format!(
        "subagent workflow show {id} --script > {id}.js && subagent workflow run {id}.js --resume {id}"
    ))
}

fn shell_word(word: &str) -> String {
    if word.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c)) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

async fn find_progress(
    app: &App,
    id: &str,
) -> Result<(subagent_store::RunRecord, Progress), Failure> {
    let record = app.find_run(id).await.map_err(|error| Failure::of_lookup(error, LOOKUP_HINT))?;
    let progress = Progress::read(app.runtime(), record.id()).await?;
    Ok((record, progress))
}

async fn list(app: &App, json: bool) -> Outcome {
    let listing = Library::of(app.runtime(), None)?.list().await;
    listing.problems.iter().for_each(terminal::warn);
    terminal::print_either(json, &listing.workflows, || {
        let rows = listing.workflows.iter().map(|saved| {
            [cell(&saved.meta.name, 40), cell(&saved.file, 60), cell(&saved.meta.description, 100)]
        });
        table(["NAME", "FILE", "DESCRIPTION"], rows)
    })?;
    Ok(Exit::Success)
}

async fn check(app: &App, word: &str, json: bool) -> Outcome {
    let meta = find_script(app.runtime(), word).await?.check().await.map_err(Failure::failed)?;
    terminal::print_either(json, &meta, || {
        let phases = Vec::from_iter(meta.phases.iter().map(|phase| phase.title.as_str()));
        fields([
            ("Name", meta.name.clone()),
            ("Does", meta.description.clone()),
            ("Use", meta.when_to_use.clone().unwrap_or_default()),
            ("Phases", phases.join(", ")),
        ])
    })?;
    Ok(Exit::Success)
}

async fn show(app: &App, id: &str, script: bool, json: bool) -> Outcome {
    let (record, progress) = find_progress(app, id).await?;
    if script {
        terminal::print(progress.script().map_or("", Script::source))?;
        return Ok(Exit::Success);
    }
    let result = app.runtime().result(record.id()).await?;
    let phases = progress.phases();
    let all = json!({
        "run": result,
        "meta": progress.meta(),
        "args": progress.args(),
        "phases": phases,
        "calls": Vec::from_iter(progress.calls()),
        "log": progress.log(),
        "sleeps_until": progress.sleeps_until(),
    });
    terminal::print_either(json, &all, || {
        let mut failed = Vec::new();
        for call in progress.calls().filter(|call| call.state == CallState::Failed) {
            let run = call.run_id.as_ref().map_or("-", |run| short(run.as_str()));
            failed.push(format!(
                "{run} {}: {}",
                call.label,
                call.error.as_deref().unwrap_or_default()
            ));
        }
        fields([
            ("Run", result.run_id.to_string()),
            ("Workflow", progress.meta().name.clone()),
            ("File", progress.script().map_or("", Script::file).to_owned()),
            ("Status", status_text(&result)),
            ("Error", result.error.clone().unwrap_or_default()),
            ("Sleeps to", progress.sleeps_until().map(local_time).unwrap_or_default()),
            ("Phases", phase_table(&phases).unwrap_or_default()),
            ("Failed", failed.join("\n")),
            ("Log", progress.log().join("\n")),
            ("Warnings", result.warnings.join("\n")),
            ("Output", result.output.clone()),
        ])
    })?;
    Ok(Exit::Success)
}
