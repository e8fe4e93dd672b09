//! The typing mark, while a run works on an answer for Discord.

use std::collections::HashMap;
use std::time::Duration;

use subagent_core::{Event, EventKind, Runtime};
use subagent_discord::Discord;
use subagent_plan::Bindings;
use subagent_protocol::Route;
use tokio::task::JoinSet;

/// Discord shows the mark for ten seconds.
const RENEWAL: Duration = Duration::from_secs(8);

/// Returns when the runtime is gone.
pub(crate) async fn show(discord: &Discord, runtime: &Runtime) {
    let mut events = runtime.events();
    // Dropping a set ends its task.
    let mut marks: HashMap<_, JoinSet<()>> = HashMap::new();
    let mut missed = 0;
    while let Some(event) = events.next().await {
        // A missed event may have been the end of a run.
        if events.missed() != missed {
            missed = events.missed();
            marks.clear();
        }
        match event.kind {
            EventKind::Thinking(_) if is_from_discord(&event) => {
                let mark = marks.entry(event.run_id.clone()).or_default();
                if mark.is_empty() {
                    mark.spawn(keep_typing(discord.clone(), runtime.clone(), event));
                }
            }
            EventKind::Waiting | EventKind::Ended(_) => {
                marks.remove(&event.run_id);
            }
            _ => {}
        }
    }
}

fn is_from_discord(event: &Event) -> bool {
    event.lineage.first().unwrap_or(&event.session_key).as_str().contains(":discord:")
}

async fn keep_typing(discord: Discord, runtime: Runtime, event: Event) {
    let Some(route) = route_of(&runtime, &event).await else { return };
    // A fault that matters also meets the reply, and is reported then.
    while discord.show_typing(&route).await.is_ok() {
        tokio::time::sleep(RENEWAL).await;
    }
}

/// A child types only in a thread of its own.
async fn route_of(runtime: &Runtime, event: &Event) -> Option<Route> {
    let route = if event.lineage.is_empty() {
        runtime.record(&event.run_id).await.ok()?.route?
    } else {
        Bindings(runtime.store()).of_session(&event.session_key).await.ok()??.route
    };
    (route.channel == Discord::NAME).then_some(route)
}
