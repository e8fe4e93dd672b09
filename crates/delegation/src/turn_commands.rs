//! The slash commands that are turns of the conversation: `/retry`, `/compact` and `/new`.

use subagent_announce::failure_reply;
use subagent_core::{Error, Runtime, Snapshot};
use subagent_protocol::{ArgumentError, Route, RunId, Status};
use subagent_store::RunQuery;

use crate::commands::{split_command, usage};
use crate::threads::{binding_of, bound_child};

/// Starts the turn that `line` asks for, if it is `/retry`, `/compact` or `/new`. Its reply goes to `route`.
///
/// [`run_command`](crate::run_command) takes these commands too. This is for a front end that follows the turn itself.
pub async fn start_command(
    runtime: &Runtime,
    conversation: &Snapshot,
    line: &str,
    route: Option<&Route>,
) -> Option<Result<RunId, Error>> {
    let (name, rest) = split_command(line)?;
    let key = &conversation.record.key;
    Some(match (name.as_str(), rest) {
        ("retry", "") => retry(runtime, conversation, route).await,
        ("compact", focus) => runtime.compact(key, focus, route.cloned()).await,
        ("new", "") => runtime.clear(key, route.cloned()).await,
        ("retry" | "new", _) => Err(usage(&format!("/{name}"))),
        _ => return None,
    })
}

/// In a bound thread, what failed is a run of the subagent that answers there.
async fn retry(
    runtime: &Runtime,
    conversation: &Snapshot,
    route: Option<&Route>,
) -> Result<RunId, Error> {
    let accepted = match binding_of(runtime, route).await? {
        Some(binding) => {
            let child = bound_child(runtime, conversation, &binding).await?;
            runtime.retry_in(&child, route.cloned()).await?
        }
        None => runtime.retry_in(conversation, route.cloned()).await?,
    };
    Ok(accepted.run_id)
}

/// Runs `/compact` or `/new`, and returns what it came to. Behind other turns, it replies on `route` instead.
pub(crate) async fn run_upkeep(
    runtime: &Runtime,
    conversation: &Snapshot,
    line: &str,
    route: Option<&Route>,
) -> Result<String, Error> {
    let mut live = RunQuery::default();
    live.session = Some(conversation.record.key.clone());
    live.recent_ms = Some(0);
    if !runtime.store().runs(live).await?.is_empty() {
        start_command(runtime, conversation, line, route).await.transpose()?;
        return Ok("This is done after the turn in progress.".to_owned());
    }
    let Some(turn) = start_command(runtime, conversation, line, None).await.transpose()? else {
        return Err(ArgumentError::new("command", "starts no turn").into());
    };
    let result = runtime.wait(&turn).await?;
    if result.status == Status::Success {
        return Ok(result.output);
    }
    let reply = failure_reply(&result.error.unwrap_or_default(), runtime.secrets());
    Ok(format!("{reply}\n/retry tries it again."))
}
