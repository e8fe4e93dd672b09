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
        /// Also remove runs, transcripts, batches and clients' declarations older than this, such as 30d or 12h
        #[arg(long, value_name = "DURATION", value_parser = duration)]
        prune_older_than: Option<Duration>,
        /// Also remove the conversations that have been silent for that long, with all their messages
        #[arg(long, requires = "prune_older_than")]
        prune_conversations: bool,
    },
}

#[derive(Serialize)]
struct Report {
    applied: bool,
    stale: Vec<RunResult>,
    pruned: Option<Pruning>,
}

pub(crate) async fn execute(globals: &Globals, command: Command) -> Outcome {
    let Command::Maintenance { apply, prune_older_than, prune_conversations } = command;
    let report = App::with_store(globals, async |app| {
        // Pruning comes first, since retiring a run waits for space on a full disk.
        let pruned = match (prune_older_than, apply, prune_conversations) {
            (Some(age), true, true) => Some(app.prune_with_conversations(age).await?),
            (Some(age), true, false) => Some(app.prune(age).await?),
            (Some(age), false, true) => Some(app.count_prunable_with_conversations(age).await?),
            (Some(age), false, false) => Some(app.count_prunable(age).await?),
            (None, ..) => None,
        };
        let stale = if apply {
            app.retire_stale_runs().await?
        } else {
            app.runtime().stale_runs().await?.into_iter().map(|run| run.result).collect()
        };
        Ok(Report { applied: apply, stale, pruned })
    });
    let report = report.await?;
    terminal::print_either(globals.json, &report, || render(&report))?;
    if let Some(warning) = report.pruned.as_ref().and_then(|pruned| pruned.warning.as_ref()) {
        terminal::warn(warning);
    }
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
    let conversations = pruned.as_ref().and_then(|pruned| pruned.conversations);
    lines.extend(conversations.map(|count| format!("{prune} conversations: {count}")));
    let clients = pruned.as_ref().map_or(0, |pruned| pruned.clients);
    if clients > 0 {
        lines.push(format!("{prune} declarations of clients: {clients}"));
    }
    let prunes = clients > 0
        || conversations.is_some_and(|count| count > 0)
        || pruned.as_ref().is_some_and(|pruned| pruned.runs > 0 || pruned.batches > 0);
    if !applied && (prunes || !stale.is_empty()) {
        lines.push("add --apply to make these changes".to_owned());
    }
    lines.join("\n")
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let span: Option<jiff::Span> = text.trim().to_lowercase().parse().ok();
    let length =
        span.and_then(|span| span.to_duration(&jiff::ZonedDateTime::now()).ok()?.try_into().ok());
    length.ok_or("give a number and a unit, such as 30d, 12h or 2w")
}
