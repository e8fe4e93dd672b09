//! Seeing one run through to its end, and printing what it came to.

use parking_lot::Mutex;
use subagent_core::{Events, Runtime};
use subagent_protocol::{Reason, RunId, RunResult, Status, Worktree};

use crate::Globals;
use crate::exit::{Exit, Outcome};
use crate::signals::{Signal, Signals};
use crate::terminal::{self, short};

/// Ctrl-C kills the run's tree. SIGTERM leaves it for a worker.
pub(super) async fn follow(
    globals: &Globals,
    runtime: &Runtime,
    run: &RunId,
    events: Events,
    mut signals: Signals,
) -> Outcome {
    let mut interrupted = false;
    let ending = async {
        match signals.race(runtime.wait(run)).await {
            Err(Signal::Interrupt) => {
                interrupted = true;
                signals.race(runtime.kill(run)).await
            }
            ending => ending,
        }
    };
    let notices = Mutex::default();
    let Ok(result) = with_live_view(runtime, run, events, &notices, ending).await else {
        let id = short(run.as_str());
        terminal::note(format_args!(
            "run {id} is left in the store; `subagent worker --drain` finishes it"
        ));
        return Ok(Exit::Interrupted);
    };
    let result = result?;
    for warning in &result.warnings {
        if !notices.lock().has_told(run, warning) {
            terminal::warn(warning);
        }
    }
    if let Some(worktree) = &result.worktree {
        terminal::note(format_args!("worktree: {}", worktree_text(worktree)));
        if worktree.changes > 0 {
            let id = short(run.as_str());
            terminal::note(format_args!(
                "to see, take or drop it: subagent runs diff|merge|discard {id}"
            ));
        }
    }
    let succeeded = result.status == Status::Success;
    // What a program returned is printed even if a limit cut its work short.
    let has_returned = result.structured.is_some()
        && runtime.record(run).await.is_ok_and(|record| record.program.is_some());
    if !succeeded {
        terminal::note(if has_returned { cause_text(&result) } else { failure_text(&result) });
        terminal::note(format_args!("to go on: {}", retry_command(runtime, &result).await));
    }
    let printed = match &result.structured {
        _ if globals.json => terminal::print_json(&result),
        _ if !succeeded && !has_returned => Ok(()),
        // A program's text, such as a report, is printed as it is.
        Some(value) if !(has_returned && value.is_string()) => terminal::print_json(value),
        _ => terminal::print_line(result.partial.as_ref().unwrap_or(&result.output)),
    };
    match printed {
        Err(failure) if !failure.is_closed_pipe() => Err(failure),
        _ if interrupted => Ok(Exit::Interrupted),
        _ => Ok(Exit::success_if(succeeded)),
    }
}

/// Shows the run as a tree, and a workflow by phase too.
#[cfg_attr(not(feature = "workflow"), expect(unused_variables))]
async fn with_live_view<T>(
    runtime: &Runtime,
    run: &RunId,
    events: Events,
    notices: &Mutex<terminal::Notices>,
    work: impl Future<Output = T>,
) -> T {
    #[cfg(feature = "workflow")]
    if let Ok(progress) = subagent::workflow::Progress::read(runtime, run).await {
        return terminal::with_live_phases(runtime, progress, events, work).await;
    }
    terminal::with_live_tree(events, notices, work).await
}

/// The command that goes on from a run that did not succeed.
#[cfg_attr(not(feature = "workflow"), expect(unused_variables))]
pub(super) async fn retry_command(runtime: &Runtime, result: &RunResult) -> String {
    // A retry would have the same script and the same limits.
    #[cfg(feature = "workflow")]
    if matches!(result.reason, Some(Reason::Script | Reason::Budget))
        && let Some(command) = super::workflow::resume_command(runtime, &result.run_id).await
    {
        return command;
    }
    let flag =
        if result.reason == Some(Reason::MaxIterations) { " [--max-iterations N]" } else { "" };
    format!("subagent runs retry {}{flag}", short(result.run_id.as_str()))
}

/// The status, with the reason if there is one.
pub(super) fn status_text(result: &RunResult) -> String {
    match result.reason {
        Some(reason) => format!("{} ({reason})", result.status),
        None => result.status.to_string(),
    }
}

pub(super) fn worktree_text(worktree: &Worktree) -> String {
    let (branch, path) = (&worktree.branch, worktree.path.display());
    match worktree.changes {
        _ if worktree.removed => "unchanged, and removed".to_owned(),
        0 => format!("no change on the branch {branch}, but {path} is kept for what else it holds"),
        1 => format!("1 changed file on the branch {branch}, in {path}"),
        count => format!("{count} changed files on the branch {branch}, in {path}"),
    }
}

/// Why a run did not succeed, and how far it got.
pub(super) fn failure_text(result: &RunResult) -> String {
    match &result.partial {
        Some(partial) => format!("{}\npartial result:\n{partial}", cause_text(result)),
        None => cause_text(result),
    }
}

fn cause_text(result: &RunResult) -> String {
    let mut text =
        format!("run {} ended as {}", short(result.run_id.as_str()), status_text(result));
    if let Some(error) = &result.error {
        text += ": ";
        if result.reason == Some(Reason::MaxIterations) {
            text += &error.replace("max_loop_iterations", "--max-iterations");
        } else {
            text += error;
        }
    }
    text
}
