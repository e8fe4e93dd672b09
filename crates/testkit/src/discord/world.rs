//! All that the mock remembers.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Fault, MockDiscord, Permission, Thread};

const FIRST_ID: u64 = 1_000_000_000_000_000_000;
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(41_250);
const GUILD_MESSAGES: u64 = 1 << 9;
const DIRECT_MESSAGES: u64 = 1 << 12;
pub(super) const MESSAGE_CONTENT: u64 = 1 << 15;

pub(super) enum Kind {
    Text,
    Forum,
    Direct,
    Thread(Thread),
}

impl Kind {
    pub(super) fn thread(&self) -> Option<&Thread> {
        if let Self::Thread(thread) = self { Some(thread) } else { None }
    }
}

/// What a connection to the gateway is to do.
#[derive(Clone)]
pub(super) enum Signal {
    Send(Value),
    Close(Option<u16>),
    Stall,
}

pub(super) struct Session {
    pub(super) intents: u64,
    /// Each has its place, from 1, as its sequence number.
    pub(super) events: Vec<Value>,
    pub(super) can_resume: bool,
    pub(super) connection: mpsc::UnboundedSender<Signal>,
}

impl Session {
    pub(super) fn dispatch(&mut self, name: &str, data: Value) {
        let event = json!({"op": 0, "t": name, "s": self.events.len() + 1, "d": data});
        let _ = self.connection.send(Signal::Send(event.clone()));
        self.events.push(event);
    }
}

/// A rate limit's current window.
pub(super) struct Bucket {
    pub(super) remaining: u32,
    pub(super) resets_at: Instant,
}

#[derive(Default)]
pub(super) struct World {
    pub(super) gateway_url: String,
    pub(super) allows_content: bool,
    pub(super) heartbeat_interval: Duration,
    pub(super) channels: BTreeMap<String, Kind>,
    pub(super) denied: Vec<(String, Permission)>,
    pub(super) sessions: Vec<Session>,
    pub(super) commands: Vec<String>,
    /// The channel of each command that has no answer yet.
    pub(super) interactions: HashMap<String, String>,
    pub(super) faults: VecDeque<Fault>,
    pub(super) buckets: HashMap<String, Bucket>,
    pub(super) closed_until: Option<Instant>,
    pub(super) nonces: HashMap<String, Value>,
    /// Channels and texts.
    pub(super) posts: Vec<(String, String)>,
    pub(super) pings: usize,
    pub(super) typing: HashSet<String>,
    pub(super) rejections: Vec<String>,
    ids: u64,
}

impl World {
    pub(super) fn new(gateway_url: String) -> Self {
        Self {
            gateway_url,
            allows_content: true,
            heartbeat_interval: HEARTBEAT_INTERVAL,
            ..Self::default()
        }
    }

    pub(super) fn next_id(&mut self) -> String {
        self.ids += 1;
        (FIRST_ID + self.ids).to_string()
    }

    pub(super) fn add(&mut self, kind: Kind) -> String {
        let id = self.next_id();
        self.channels.insert(id.clone(), kind);
        id
    }

    pub(super) fn add_thread(&mut self, parent: &str, name: &str) -> String {
        let (id, parent, name) = (self.next_id(), parent.into(), name.into());
        let thread = Thread { id: id.clone(), parent, name, archived: false, locked: false };
        self.channels.insert(id.clone(), Kind::Thread(thread));
        id
    }

    pub(super) fn server_of(&self, channel: &str) -> Option<&'static str> {
        (!matches!(self.channels.get(channel), Some(Kind::Direct))).then_some(MockDiscord::SERVER)
    }

    pub(super) fn create_message(&mut self, channel: &str, author: &str, text: &str) -> Value {
        if let Some(Kind::Thread(thread)) = self.channels.get_mut(channel) {
            thread.archived = false;
        }
        let (server, is_own) = (self.server_of(channel), author == MockDiscord::BOT);
        let bot = Some(MockDiscord::BOT).filter(|bot| text.contains(&format!("<@{bot}>")));
        let mut message = json!({
            "id": self.next_id(), "type": 0, "channel_id": channel, "content": text,
            "author": {"id": author, "bot": is_own},
            "mentions": Vec::from_iter(bot.map(|id| json!({"id": id, "bot": true}))),
        });
        if let Some(server) = server {
            message["guild_id"] = server.into();
        }
        let needed = if server.is_some() { GUILD_MESSAGES } else { DIRECT_MESSAGES };
        let is_always_readable = server.is_none() || is_own || bot.is_some();
        self.dispatch("MESSAGE_CREATE", |intents| {
            let mut seen = message.clone();
            if !is_always_readable && intents & MESSAGE_CONTENT == 0 {
                seen["content"] = "".into();
            }
            (intents & needed != 0).then_some(seen)
        });
        message
    }

    /// `data` says what a session with those intents gets.
    pub(super) fn dispatch(&mut self, name: &str, data: impl Fn(u64) -> Option<Value>) {
        for session in self.sessions.iter_mut().filter(|session| session.can_resume) {
            if let Some(data) = data(session.intents) {
                session.dispatch(name, data);
            }
        }
    }

    pub(super) fn signal(&mut self, signal: Signal) {
        for session in &mut self.sessions {
            session.can_resume &= !matches!(signal, Signal::Close(Some(4003 | 4007 | 4009)));
            let _ = session.connection.send(signal.clone());
        }
    }
}
