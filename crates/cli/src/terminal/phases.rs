//! A workflow by phase, with its counts and cost, and its children at work.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use subagent::workflow::{Phase, Progress};
use subagent_core::{Event, EventKind, Events, Runtime};
use subagent_protocol::RunId;

use super::notices::outage_notes;
use super::tree::Tree;
use super::{cell, is_live, local_time, note, progress, table};

const REFRESH: Duration = Duration::from_millis(250);
const TITLE_WIDTH: usize = 28;
const FINISHED_SHOWN: usize = 8;

/// The tree of a workflow. There can be thousands of children, so only the last few that finished stay in it.
#[derive(Default)]
struct Children {
    tree: Tree,
    finished: VecDeque<RunId>,
    has_dropped_any: bool,
}

impl Children {
    fn apply(&mut self, event: &Event) {
        self.tree.apply(event);
        if matches!(event.kind, EventKind::Ended(_)) && !event.lineage.is_empty() {
            self.finished.push_back(event.run_id.clone());
        }
        if self.finished.len() > FINISHED_SHOWN
            && let Some(oldest) = self.finished.pop_front()
        {
            self.tree.forget(&oldest);
            self.has_dropped_any = true;
        }
    }
}

/// One row for each phase, or nothing if there is none.
pub(crate) fn phase_table(phases: &[Phase]) -> Option<String> {
    if phases.is_empty() {
        return None;
    }
    Some(table(["PHASE", "DONE", "TOKENS", "COST", ""], phases.iter().map(row)))
}

fn row(phase: &Phase) -> [String; 5] {
    let Phase { queued, running, succeeded, reused, failed, stopped, usage, .. } = *phase;
    let others = [
        (running, "running"),
        (queued, "queued"),
        (failed, "failed"),
        (stopped, "stopped"),
        (reused, "reused"),
    ];
    let others = others
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, state)| format!("{count} {state}"));
    [
        cell(if phase.title.is_empty() { "(no phase)" } else { &phase.title }, TITLE_WIDTH),
        format!("{succeeded}/{}", queued + running + succeeded + failed + stopped),
        usage.input_tokens.saturating_add(usage.output_tokens).to_string(),
        usage.cost_usd.map_or("-".to_owned(), |cost| format!("${cost:.4}")),
        Vec::from_iter(others).join(", "),
    ]
}

/// Prints the script's log while `work` goes on, above a live table and tree on a terminal, and the table at the end.
pub(crate) async fn with_live_phases<T>(
    runtime: &Runtime,
    mut progress: Progress,
    mut events: Events,
    work: impl Future<Output = T>,
) -> T {
    let bar = progress::bar("{msg}", 0);
    let mut printed = 0;
    let mut print_log = |progress: &Progress| {
        progress.log().iter().skip(printed).for_each(note);
        printed = progress.log().len();
    };
    let children = Mutex::new(Children::default());
    let listening = async {
        let (tell_outage, is_live) = (outage_notes(), is_live());
        while let Some(event) = events.next().await {
            tell_outage(&event);
            if is_live {
                children.lock().apply(&event);
            }
        }
        std::future::pending().await
    };
    let showing = async {
        loop {
            print_log(&progress);
            if is_live() {
                bar.set_message(fitted(&progress, &children.lock().tree));
            }
            tokio::time::sleep(REFRESH).await;
            // The run itself says when the store is away.
            let _ = progress.refresh(runtime).await;
        }
    };
    let outcome = tokio::select! {
        biased;
        never = listening => never,
        outcome = work => outcome,
        never = showing => never,
    };
    drop(bar);
    let _ = tokio::time::timeout(20 * REFRESH, progress.refresh(runtime)).await;
    print_log(&progress);
    let Children { tree, has_dropped_any, .. } = children.into_inner();
    if !has_dropped_any && events.missed() == 0 {
        tree.lines().into_iter().for_each(note);
    }
    phase_table(&progress.phases()).into_iter().for_each(note);
    outcome
}

/// The last phases that fit the terminal, and as much of the tree as there is room for then.
fn fitted(progress: &Progress, tree: &Tree) -> String {
    let (rows, columns) = console::Term::stderr().size();
    let phases = progress.phases();
    let first = phases.len().saturating_sub(usize::from(rows).saturating_sub(4).max(1));
    let table = phase_table(&phases[first..]).unwrap_or_default();
    let sleep = progress.sleeps_until().map(|until| format!("sleeps until {}", local_time(until)));
    let tree = tree.lines();
    let lines = table.lines().chain(sleep.as_deref()).chain(tree.iter().map(String::as_str));
    let lines = lines.take(usize::from(rows).saturating_sub(2).max(2));
    let width = usize::from(columns).saturating_sub(1);
    Vec::from_iter(lines.map(|line| console::truncate_str(line, width, "…"))).join("\n")
}
