//! From what an allowed person wrote to the runtime, and back with a command's answer.

use std::time::Duration;

use subagent_core::{Error, Runtime};
use subagent_delegation::receive;
use subagent_discord::{Discord, Incoming};
use subagent_plan::{Bindings, Conversation};
use subagent_protocol::Outgoing;
use subagent_wiring::DiscordTerms;

use crate::lanes::Lanes;
use crate::menu;

/// Discord takes the echo of a command from the menu for no longer than this.
const ECHO_DEADLINE: Duration = Duration::from_secs(3);
/// A command may wait for a child, and a shutdown must not.
const CLOSING_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Inbox {
    discord: Discord,
    runtime: Runtime,
    lanes: Lanes,
}

impl Inbox {
    pub(crate) fn new(discord: Discord, runtime: Runtime) -> Self {
        Self { discord, runtime, lanes: Lanes::default() }
    }

    pub(crate) fn take(&mut self, incoming: Incoming, terms: DiscordTerms) {
        let discord = self.discord.clone();
        let command = incoming.clone();
        // It has a deadline, so it waits in no lane.
        let echo = tokio::spawn(async move {
            if let Err(error) = discord.acknowledge(&command).await {
                tracing::warn!("{error}");
            }
        });
        let runtime = self.runtime.clone();
        self.lanes.queue(incoming.route.clone(), async move {
            // A command stands above whatever it leads to.
            let _ = tokio::time::timeout(ECHO_DEADLINE, echo).await;
            if let Err(error) = answer(&runtime, incoming, terms).await {
                tracing::warn!("a message from Discord got no answer: {error}");
            }
        });
    }

    /// Lets the messages that were taken reach the store, since Discord does not send them again.
    pub(crate) async fn close(self) {
        if tokio::time::timeout(CLOSING_TIME, self.lanes.finish()).await.is_err() {
            tracing::warn!("the bot stops before it has answered every message from Discord");
        }
    }
}

async fn answer(runtime: &Runtime, incoming: Incoming, terms: DiscordTerms) -> Result<(), Error> {
    let key = format!("discord:{}", incoming.id);
    let text = match hand_over(runtime, &incoming, terms, &key).await {
        Ok(Some(text)) => text,
        Ok(None) => return Ok(()),
        Err(error) => format!("Error: {error}"),
    };
    let text = runtime.secrets().mask(&text).into_owned();
    runtime.deliver(Outgoing::new(key, incoming.route, text)).await
}

/// Returns what to say at once. The agent's own replies come when its turn ends.
async fn hand_over(
    runtime: &Runtime,
    incoming: &Incoming,
    terms: DiscordTerms,
    key: &str,
) -> Result<Option<String>, Error> {
    let Incoming { route, text, user, .. } = incoming;
    let is_meant = !terms.require_mention
        || incoming.is_for_bot
        || menu::is_command(text)
        || Bindings(runtime.store()).of_thread(route).await?.is_some();
    if !is_meant {
        return Ok(None);
    }
    if text.is_empty() && incoming.is_for_bot {
        return Ok(Some("I can only read text, and found none.".to_owned()));
    }
    if text.is_empty() {
        return Ok(None);
    }
    let mut conversation = Conversation::default();
    conversation.name = Some(match incoming.server {
        Some(_) => format!("discord:channel:{}", route.to),
        None => format!("discord:direct:{user}"),
    });
    conversation.restrictions = terms.restrictions;
    receive(runtime, &conversation, text, route, Some(key)).await
}
