//! `tasks maintenance`: retiring stale runs, and pruning old ones.

use std::time::Duration;

use serde::Serialize;
use subagent::{Pruning, RunResult};

use crate::Globals;
use crate::app::App;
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

pub(crate) async fn execute(globals: &Globals, command: Command) -> Outcome {
    let Command::Maintenance { apply, prune_older_than } = command;
    let report = App::with_store(globals, async |app| {
        let stale = if apply {
            app.retire_stale_runs().await?
        } else {
            app.runtime().stale_runs().await?.into_iter().map(|run| run.result).collect()
        };
        let pruned = match prune_older_than {
            Some(age) if apply => Some(app.prune(age).await?),
            Some(age) => Some(app.count_prunable(age).await?),
            None => None,
        };
        Ok(Report { applied: apply, stale, pruned })
    });
    let report = report.await?;
    terminal::print_either(globals.json, &report, || render(&report))?;
    match report.pruned.and_then(|pruned| pruned.error) {
        Some(error) => Err(Failure::failed(error).at("pruning stopped early")),
        None => Ok(Exit::Success),
    }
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
