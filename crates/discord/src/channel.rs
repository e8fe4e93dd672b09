//! The way out: messages, threads and the typing mark.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use subagent_protocol::{
    BoxFuture, Channel, ChannelError, Outgoing, Route, ThreadSettings, excerpt,
};
use uuid::Uuid;

use crate::builder::Settings;
use crate::rest::{Endpoint, Rest, Subject, transient};
use crate::split::{prefix, split};

const NONCE_CHARS: usize = 25;
const THREAD_NAME_CHARS: usize = 100;
const PUBLIC_THREAD: u8 = 11;
/// Forum and media channels, which hold only threads.
const FORUM_TYPES: [u64; 2] = [15, 16];
const ARCHIVE_AFTER_MINUTES: u32 = 24 * 60;
/// A preview would make Discord fetch whatever address a model wrote.
const SUPPRESS_EMBEDS: u8 = 1 << 2;

/// A Discord bot. Clones share its connections and rate limits.
///
/// A route's `to` is the id of a channel, and its `thread` the id of a thread in that channel.
#[derive(Clone)]
pub struct Discord(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) settings: Settings,
    pub(crate) rest: Rest,
    /// How many parts of each unfinished message are posted, since a retry can outlast the nonces.
    pub(crate) progress: Mutex<HashMap<String, usize>>,
}

impl Discord {
    /// The name of this channel in routes.
    pub const NAME: &str = "discord";

    /// Shows that the bot is typing, for ten seconds or until its next message.
    pub async fn show_typing(&self, route: &Route) -> Result<(), ChannelError> {
        self.writing(route, "/typing").await?.call(Method::POST, Some(&json!({}))).await.map(drop)
    }

    async fn writing(&self, route: &Route, tail: &str) -> Result<Endpoint<'_>, ChannelError> {
        match &route.thread {
            Some(thread) => self.at("thread", thread, tail, "Send Messages in Threads").await,
            None => self.at("channel", &route.to, tail, "Send Messages").await,
        }
    }

    pub(crate) async fn at(
        &self,
        kind: &str,
        id: &str,
        tail: &str,
        permission: &'static str,
    ) -> Result<Endpoint<'_>, ChannelError> {
        // The id becomes part of a path.
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_digit()) {
            let id = excerpt(id, 40);
            return Err(ChannelError::Permanent(format!("{id:?} is no id of a Discord {kind}")));
        }
        let subject = Subject { place: format!("the {kind} {id}"), permission };
        Ok(self.0.rest.endpoint(&format!("/channels/{id}{tail}"), subject).await)
    }

    async fn post(&self, message: &Outgoing) -> Result<(), ChannelError> {
        let key = &message.idempotency_key;
        // Held for all the parts, so that no other message comes between them.
        let mut endpoint = self.writing(&message.route, "/messages").await?;
        let posted = self.0.progress.lock().get(key).copied().unwrap_or(0);
        for (index, part) in split(&message.text).iter().enumerate().skip(posted) {
            let mut body = quiet_message(part);
            (body["nonce"], body["enforce_nonce"]) = (nonce(key, index).into(), true.into());
            endpoint.call(Method::POST, Some(&body)).await?;
            self.0.progress.lock().insert(key.clone(), index + 1);
        }
        self.0.progress.lock().remove(key);
        Ok(())
    }

    async fn is_forum(&self, channel: &str) -> Result<bool, ChannelError> {
        let mut endpoint = self.at("channel", channel, "", "Create Public Threads").await?;
        let described = endpoint.call(Method::GET, None).await?;
        Ok(described["type"].as_u64().is_some_and(|kind| FORUM_TYPES.contains(&kind)))
    }

    async fn start_thread(&self, parent: &Route, name: &str) -> Result<Route, ChannelError> {
        let name = excerpt(name, THREAD_NAME_CHARS);
        let name = if name.is_empty() { "subagent" } else { prefix(&name, THREAD_NAME_CHARS) };
        let mut body = json!({"name": name, "auto_archive_duration": ARCHIVE_AFTER_MINUTES});
        let permission = if self.is_forum(&parent.to).await? {
            // A thread there is a post, which cannot be empty.
            body["message"] = quiet_message(name);
            "Send Messages"
        } else {
            body["type"] = PUBLIC_THREAD.into();
            "Create Public Threads"
        };
        let mut threads = self.at("channel", &parent.to, "/threads", permission).await?;
        let thread = threads.call(Method::POST, Some(&body)).await?;
        let id = thread["id"].as_str();
        let mut route = Route::new(Self::NAME, &parent.to);
        route.thread = Some(id.ok_or_else(|| transient("Discord named no thread".into()))?.into());
        Ok(route)
    }
}

impl Channel for Discord {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn send<'a>(&'a self, message: &'a Outgoing) -> BoxFuture<'a, Result<(), ChannelError>> {
        Box::pin(self.post(message))
    }

    fn threads(&self) -> Option<ThreadSettings> {
        self.0.settings.threads
    }

    fn create_thread<'a>(
        &'a self,
        parent: &'a Route,
        name: &'a str,
    ) -> BoxFuture<'a, Result<Route, ChannelError>> {
        Box::pin(self.start_thread(parent, name))
    }
}

/// Leaves out the token.
impl fmt::Debug for Discord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Discord").finish_non_exhaustive()
    }
}

/// A message that pings no one.
pub(crate) fn quiet_message(content: &str) -> Value {
    json!({"content": content, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS})
}

fn nonce(key: &str, part: usize) -> String {
    let hash = Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{part}/{key}").as_bytes());
    hash.simple().to_string().chars().take(NONCE_CHARS).collect()
}
