//! `outbox`: replies that have not reached their channel.

use serde_json::{Value, json};
use subagent_store::OutboxEntry;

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
    App::with_store(globals, async |app| {
        let (entries, if_none) = match &command {
            Command::List => (app.runtime().store().outbox().await?, "the outbox is empty"),
            Command::Retry { key } => {
                let unknown = |error| Failure::of_lookup(error, "`outbox list` shows them");
                (app.retry_replies(key.as_deref()).await.map_err(unknown)?, "no message is dead")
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
