//! `tasks maintenance`: retiring stale runs, and pruning old ones.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use subagent_batch::Batch;
use subagent_core::{Runtime, Work};
use subagent_protocol::RunResult;
use subagent_store::SessionRecord;

use crate::Globals;
use crate::app::{App, Startup};
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal::{self, cell, short};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the runs that were abandoned too long ago to resume, and what pruning would remove
    Maintenance {
        /// Make the changes
        #[arg(long)]
        apply: bool,
        /// Also remove runs, transcripts and batches older than this, such as 30d or 12h
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        prune_older_than: Option<Duration>,
    },
}

#[derive(Serialize)]
struct Report {
    applied: bool,
    stale: Vec<RunResult>,
    pruned: Option<Pruning>,
}

#[derive(Serialize)]
struct Pruning {
    runs: u64,
    sessions: usize,
    transcripts: usize,
    batches: usize,
    /// Why it stopped early.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub(crate) async fn execute(globals: &Globals, command: Command) -> Outcome {
    let Command::Maintenance { apply, prune_older_than } = command;
    let report = App::with_store(globals, async |runtime| {
        let mut report = Report { applied: apply, stale: Vec::new(), pruned: None };
        for run in runtime.stale_runs().await? {
            report.stale.push(if apply { retire(globals, run.result).await? } else { run.result });
        }
        if let Some(age) = prune_older_than {
            report.pruned = Some(prune(runtime, age, apply).await?);
        }
        Ok(report)
    });
    let report = report.await?;
    terminal::print_either(globals.json, &report, || render(&report))?;
    match report.pruned.and_then(|pruned| pruned.error) {
        Some(error) => Err(Failure::failed(error).at("pruning stopped early")),
        None => Ok(Exit::Success),
    }
}

/// A worker that claims a stale run retires it. This one may claim nothing else.
async fn retire(globals: &Globals, run: RunResult) -> Result<RunResult, Failure> {
    let startup = Startup::with_config(globals.load_config()?, Work::Subtree(run.session_key));
    let (app, _) = startup.connect_mcp(false).start_quietly(|builder| builder).await?;
    Ok(app.closing(async |app| app.runtime.wait(&run.run_id).await).await?)
}

async fn prune(runtime: &Runtime, age: Duration, apply: bool) -> Result<Pruning, Failure> {
    let store = runtime.store();
    let mut batches = 0;
    // A batch goes before its runs do, since a resume without them would repeat finished work.
    for batch in Batch::prunable(store, age).await? {
        batches += 1;
        if apply {
            batch.remove(store).await?;
        }
    }
    let pruned = store.prune(age, apply).await?;
    let files = transcripts(runtime, &pruned.sessions).map_err(Failure::failed)?;
    for file in files.iter().filter(|_| apply) {
        if let Err(error) = std::fs::remove_file(file) {
            terminal::warn(format_args!("cannot remove {}: {error}", file.display()));
        }
    }
    let (sessions, error) =
        (pruned.sessions.len(), pruned.interrupted.map(|error| error.to_string()));
    Ok(Pruning { runs: pruned.runs, sessions, transcripts: files.len(), batches, error })
}

/// The sessions' files, archived ones included.
fn transcripts(runtime: &Runtime, sessions: &[SessionRecord]) -> io::Result<Vec<PathBuf>> {
    let example = sessions.first().and_then(|session| runtime.transcript_path(session));
    let Some(folder) = example.as_ref().and_then(|path| path.parent()).filter(|path| path.is_dir())
    else {
        return Ok(Vec::new());
    };
    let ids: HashSet<_> = sessions.iter().map(|session| session.id.as_str()).collect();
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        if name.to_string_lossy().split_once(".jsonl").is_some_and(|(id, _)| ids.contains(id)) {
            files.push(entry.path());
        }
    }
    Ok(files)
}

fn render(Report { applied, stale, pruned }: &Report) -> String {
    let (retire, prune) =
        if *applied { ("retired", "pruned") } else { ("would retire", "would prune") };
    let line = |run: &RunResult| {
        format!("{retire} {} {}", short(run.run_id.as_str()), cell(&run.title, 60))
    };
    let mut lines: Vec<_> = stale.iter().map(line).collect();
    lines.extend(stale.is_empty().then(|| "no run is stale".to_owned()));
    lines.extend(pruned.iter().map(|Pruning { runs, sessions, transcripts, batches, .. }| {
        format!("{prune} runs: {runs}, sessions: {sessions}, transcripts: {transcripts}, batches: {batches}")
    }));
    let prunes = pruned.as_ref().is_some_and(|pruned| pruned.runs > 0 || pruned.batches > 0);
    if !applied && (prunes || !stale.is_empty()) {
        lines.push("add --apply to make these changes".to_owned());
    }
    lines.join("\n")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let span: Option<jiff::Span> = text.trim().to_lowercase().parse().ok();
    let length = span.and_then(|span| span.to_duration(&jiff::Zoned::now()).ok()?.try_into().ok());
    length.ok_or("give a number and a unit, such as 30d, 12h or 2w")
}
