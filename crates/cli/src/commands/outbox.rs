//! `outbox`: replies that have not reached their channel.

use serde_json::{Value, json};
use subagent_store::{Delivery, OutboxEntry, Store};

use super::only_match;
use crate::Globals;
use crate::app::App;
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal::{self, cell, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the messages that are not delivered, oldest first
    List,
    /// Have a message tried afresh by the process that serves its channel
    Retry {
        /// The message's key, or its start [default: every dead message]
        key: Option<String>,
    },
}

pub(crate) async fn execute(globals: &Globals, command: Command) -> Outcome {
    App::with_store(globals, async |runtime| {
        let (entries, if_none) = match &command {
            Command::List => (runtime.store().outbox().await?, "the outbox is empty"),
            Command::Retry { key } => {
                (retry(runtime.store(), key.as_deref()).await?, "no message is dead")
            }
        };
        if entries.is_empty() && !globals.json {
            terminal::note(if_none);
        } else {
            terminal::print_either(
                globals.json,
                &Vec::from_iter(entries.iter().map(to_json)),
                || table(["KEY", "STATE", "TRIES", "TO", "TEXT", "ERROR"], entries.iter().map(row)),
            )?;
        }
        Ok(Exit::Success)
    })
    .await
}

/// Returns the messages as they now stand.
async fn retry(store: &dyn Store, key: Option<&str>) -> Result<Vec<OutboxEntry>, Failure> {
    let mut chosen = store.outbox().await?;
    match key.map(str::trim) {
        None => chosen.retain(|entry| entry.dead),
        Some(key) => {
            let is_whole = chosen.iter().any(|entry| entry.message.idempotency_key == key);
            chosen.retain(|OutboxEntry { message, .. }| {
                let rest = message.idempotency_key.strip_prefix(key);
                rest.is_some_and(|rest| rest.is_empty() || !is_whole)
            });
            chosen = vec![only_match("message", key, chosen, "`outbox list` shows them")?];
        }
    }
    for entry in &mut chosen {
        store.settle(&entry.message.idempotency_key, Delivery::Retry).await?;
        (entry.dead, entry.attempts, entry.error) = (false, 0, None);
    }
    Ok(chosen)
}

fn to_json(OutboxEntry { message, attempts, dead, error, .. }: &OutboxEntry) -> Value {
    json!({
        "key": message.idempotency_key, "route": message.route, "text": message.text,
        "attempts": attempts, "dead": dead, "error": error,
    })
}

fn row(OutboxEntry { message, attempts, dead, error, .. }: &OutboxEntry) -> [String; 6] {
    [
        message.idempotency_key.clone(),
        if *dead { "dead" } else { "pending" }.to_owned(),
        attempts.to_string(),
        cell(&format!("{}:{}", message.route.channel, message.route.to), 30),
        cell(&message.text, 30),
        cell(error.as_deref().unwrap_or_default(), 80),
    ]
}
