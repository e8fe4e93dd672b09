//! Telling a host how the runs that it waits for are getting on.

use std::collections::HashSet;

use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use subagent_core::{Error, Event, EventKind, Events, Runtime};
use subagent_delegation::printable;
use subagent_protocol::{RunId, Step, StepStatus, excerpt};

const LINE_CHARS: usize = 200;

/// Sends a notification for each event of `runs` and all below them, if the call asked for progress.
pub(crate) async fn report(
    runtime: &Runtime,
    call: &RequestContext<RoleServer>,
    runs: &[RunId],
    mut events: Events,
) -> Result<(), Error> {
    let Some(token) = call.meta.get_progress_token() else { return Ok(()) };
    let mut roots = HashSet::new();
    for run in runs {
        roots.insert(runtime.record(run).await?.result.session_key);
    }
    let mut count = 0.0;
    while let Some(event) = events.next().await {
        let root = event.lineage.first().unwrap_or(&event.session_key);
        if roots.contains(root)
            && let Some(message) = line(&event)
        {
            count += 1.0;
            let progress = ProgressNotificationParam::new(token.clone(), count);
            // If the host has gone, the call is about to be cancelled.
            let _ = call.peer.notify_progress(progress.with_message(message)).await;
        }
    }
    Ok(())
}

fn line(event: &Event) -> Option<String> {
    let what = match &event.kind {
        EventKind::Thinking(model) => format!("asking {model}"),
        EventKind::Step { step, .. } => step_text(step),
        EventKind::Retrying(why) => format!("retrying: {why}"),
        EventKind::Notice(notice) => notice.text().to_owned(),
        EventKind::Ended(result) => result.status.to_string(),
        _ => return None,
    };
    Some(excerpt(&printable(&format!("{}: {what}", event.title)), LINE_CHARS))
}

fn step_text(step: &Step) -> String {
    let mark = match step.status {
        StepStatus::Done => '✓',
        StepStatus::Error => '✗',
        _ => '●',
    };
    if step.title == step.name {
        format!("{mark} {}", step.name)
    } else {
        format!("{mark} {} {}", step.name, step.title)
    }
}
