//! Taking one message from the outbox to its channel.

use std::sync::Arc;
use std::time::Duration;

use subagent_plan::Bindings;
use subagent_protocol::{Channel, ChannelError, Outgoing, Route, milliseconds};
use subagent_store::{Delivery, OutboxEntry, StoreError};

use super::dispatcher::StillHeld;
use crate::panics::contain;
use crate::shared::{Life, Shared};

const LONGEST_WAIT: Duration = Duration::from_secs(300);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub(super) async fn deliver(shared: Arc<Shared>, entry: OutboxEntry) -> Result<(), StillHeld> {
    let message = &entry.message;
    let shut_down = async {
        shared.reaches(Life::Stopping).await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    };
    let delivery = tokio::select! {
        delivery = attempt(&shared, &entry) => delivery?,
        () = shut_down => return Err(StillHeld),
    };
    tracing::debug!(channel = message.route.channel, ?delivery, "tried to deliver a message");
    if let Delivery::Dead(error) = &delivery {
        tracing::warn!("a message for {} stays in the outbox: {error}", message.route.channel);
        if let Err(error) = leave_thread(&shared, message, error).await {
            tracing::warn!("its thread may still be bound: {error}");
        }
    }
    match shared.retry(|| shared.store.settle(&message.idempotency_key, delivery.clone())).await {
        Ok(_) => Ok(()),
        Err(_) => Err(StillHeld),
    }
}

async fn attempt(shared: &Shared, entry: &OutboxEntry) -> Result<Delivery, StillHeld> {
    let channel = shared.channel(&entry.message.route.channel).ok_or(StillHeld)?;
    let masked = |error: &str| shared.planner.secrets.mask(error).into_owned();
    let sending = contain(async { channel.send(&entry.message).await });
    let Ok(outcome) = tokio::time::timeout(shared.settings.delivery_timeout, sending).await else {
        let error = "the channel did not answer in time".to_owned();
        return Ok(after_failure(channel, error, entry.attempts, None));
    };
    Ok(match outcome {
        Ok(Ok(())) => Delivery::Sent,
        Ok(Err(ChannelError::Transient { message, retry_after })) => {
            after_failure(channel, masked(&message), entry.attempts, retry_after)
        }
        Ok(Err(error)) => Delivery::Dead(masked(&error.to_string())),
        Err(_) => Delivery::Dead("the channel panicked".to_owned()),
    })
}

/// Unbinds a thread that takes no messages, and says so once in its conversation.
async fn leave_thread(shared: &Shared, message: &Outgoing, why: &str) -> Result<(), StoreError> {
    let Outgoing { idempotency_key: key, route, text, .. } = message;
    let bindings = Bindings(&*shared.store);
    let Some(binding) = bindings.of_thread(route).await? else { return Ok(()) };
    let text =
        format!("A subagent's thread cannot be reached, and is no longer bound: {why}\n\n{text}");
    let parent = Route::new(&route.channel, &route.to);
    // The notice goes first: after a crash it can be queued again, while the binding is still there.
    shared.enqueue(Outgoing::new(format!("{key}/unbound"), parent, text)).await?;
    bindings.unbind(&binding).await?;
    Ok(())
}

fn after_failure(
    channel: &dyn Channel,
    error: String,
    earlier_attempts: u32,
    asked: Option<Duration>,
) -> Delivery {
    if earlier_attempts + 1 >= channel.max_attempts() {
        return Delivery::Dead(error);
    }
    let doubled = Duration::from_secs(2u64.saturating_pow(earlier_attempts));
    let wait = asked.unwrap_or(LONGEST_WAIT.min(doubled));
    Delivery::Failed { error, retry_in_ms: milliseconds(wait) }
}
