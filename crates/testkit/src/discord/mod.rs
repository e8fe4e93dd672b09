//! Discord's REST API and gateway, on loopback.

mod gateway;
mod http;
mod rest;
mod world;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use self::world::{Kind, Signal, World};

type Shared = Arc<Mutex<World>>;

/// One bot's view of Discord, with one server. It runs on its own thread until it is dropped.
///
/// It refuses what Discord's documentation says is refused: long or empty messages, long nonces and
/// thread names, requests past a rate limit, wrong tokens and intents, and locked or deleted threads.
/// What is the client's own fault is listed in [`rejections`](Self::rejections).
pub struct MockDiscord {
    api: SocketAddr,
    world: Shared,
    runtime: Option<Runtime>,
}

/// What goes wrong with one request that creates a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// Nothing; this places a later fault.
    None,
    /// A 429 that closes the channel for this long.
    RateLimit(Duration),
    /// A 429 that closes every route for this long.
    GlobalRateLimit(Duration),
    /// A 502, with nothing posted.
    BadGateway,
    /// The message is posted, and the connection breaks before the answer.
    LostAnswer,
    /// The message is posted, and no answer ever comes.
    NoAnswer,
}

/// A permission that a bot can lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Permission {
    /// To write in a channel. It has no effect in threads.
    SendMessages,
    /// To write in a channel's threads.
    SendMessagesInThreads,
    /// To start public threads.
    CreatePublicThreads,
}

/// A thread that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// Its id.
    pub id: String,
    /// The id of its channel.
    pub parent: String,
    /// Its name.
    pub name: String,
    /// Whether it is archived.
    pub archived: bool,
    /// Whether only moderators can write in it.
    pub locked: bool,
}

impl MockDiscord {
    /// The only token that is accepted.
    pub const TOKEN: &str = "mock-token-of-the-discord-bot";
    /// The id of the bot, and of its application.
    pub const BOT: &str = "900000000000000001";
    /// The id of the server.
    pub const SERVER: &str = "900000000000000002";

    /// Starts with no channels.
    ///
    /// # Panics
    /// If no loopback port or thread can be had.
    pub fn start() -> Self {
        Self::listen().unwrap_or_else(|error| panic!("cannot start a mock Discord: {error}"))
    }

    fn listen() -> io::Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let bind = || {
            let _context = runtime.enter();
            let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            listener.set_nonblocking(true)?;
            TcpListener::from_std(listener)
        };
        let (rest, sockets) = (bind()?, bind()?);
        let api = rest.local_addr()?;
        let world = Arc::new(Mutex::new(World::new(format!("ws://{}", sockets.local_addr()?))));
        runtime.spawn(accept(rest, world.clone(), http::serve));
        runtime.spawn(accept(sockets, world.clone(), gateway::serve));
        Ok(Self { api, world, runtime: Some(runtime) })
    }

    /// The base of the REST API, with its version.
    pub fn api_url(&self) -> String {
        format!("http://{}/api/v10", self.api)
    }

    /// The address of the gateway.
    pub fn gateway_url(&self) -> String {
        self.world.lock().gateway_url.clone()
    }

    /// Adds a text channel to the server, and returns its id.
    pub fn add_channel(&self) -> String {
        self.world.lock().add(Kind::Text)
    }

    /// Adds a forum to the server, and returns its id. A thread there must start with a message.
    pub fn add_forum(&self) -> String {
        self.world.lock().add(Kind::Forum)
    }

    /// Adds a channel for direct messages, and returns its id.
    pub fn add_direct_channel(&self) -> String {
        self.world.lock().add(Kind::Direct)
    }

    /// Adds a thread that a person started, and returns its id.
    pub fn add_thread(&self, parent: &str, name: &str) -> String {
        self.world.lock().add_thread(parent, name)
    }

    /// Deletes a channel or a thread.
    pub fn delete(&self, channel: &str) {
        self.world.lock().channels.remove(channel);
    }

    /// Archives a thread. The next message opens it again, unless it is `locked`.
    pub fn archive(&self, thread: &str, locked: bool) {
        if let Some(Kind::Thread(thread)) = self.world.lock().channels.get_mut(thread) {
            (thread.archived, thread.locked) = (true, locked);
        }
    }

    /// Takes a permission in `channel` from the bot.
    pub fn deny(&self, channel: &str, permission: Permission) {
        self.world.lock().denied.push((channel.into(), permission));
    }

    /// Gives a permission in `channel` back.
    pub fn grant(&self, channel: &str, permission: Permission) {
        self.world.lock().denied.retain(|denied| *denied != (channel.into(), permission));
    }

    /// Turns the Message Content intent off, as in the Developer Portal.
    pub fn disallow_message_content(&self) {
        self.world.lock().allows_content = false;
    }

    /// Writes as `user` in a channel or thread. A session that is cut off gets it when it resumes.
    pub fn say(&self, channel: &str, user: &str, text: &str) {
        self.world.lock().create_message(channel, user, text);
    }

    /// Picks a command from the menu as `user`.
    ///
    /// # Panics
    /// If the bot has not registered it.
    pub fn choose_command(&self, channel: &str, user: &str, name: &str, arguments: &str) {
        let mut world = self.world.lock();
        assert!(world.commands.iter().any(|known| known == name), "/{name} is not registered");
        let id = world.next_id();
        let options = json!([{"type": 3, "name": "arguments", "value": arguments}]);
        let mut event = json!({
            "id": id, "type": 2, "token": format!("token-{id}"), "channel_id": channel,
            "data": {"name": name, "options": options},
        });
        match world.server_of(channel) {
            Some(server) => {
                (event["guild_id"], event["member"]) =
                    (server.into(), json!({"user": {"id": user}}));
            }
            None => event["user"] = json!({"id": user}),
        }
        world.interactions.insert(id, channel.into());
        world.dispatch("INTERACTION_CREATE", |_| Some(event.clone()));
    }

    /// Queues faults, one for each of the next requests that create a message.
    pub fn fail(&self, faults: impl IntoIterator<Item = Fault>) {
        self.world.lock().faults.extend(faults);
    }

    /// Forgets the nonces, as Discord does after a few minutes.
    pub fn forget_nonces(&self) {
        self.world.lock().nonces.clear();
    }

    /// Ends the gateway's connections with a close code, or with `None` by breaking them.
    pub fn disconnect(&self, code: Option<u16>) {
        self.world.lock().signal(Signal::Close(code));
    }

    /// Asks the gateway's clients to reconnect, as Discord does before it takes a server down.
    pub fn ask_to_reconnect(&self) {
        self.world.lock().signal(Signal::Send(json!({"op": 7, "t": null, "s": null, "d": null})));
    }

    /// Leaves the gateway's connections open but dead, which only an unanswered heartbeat shows.
    pub fn stall(&self) {
        self.world.lock().signal(Signal::Stall);
    }

    /// Sets how often new connections are to send a heartbeat. It starts at Discord's 41.25 seconds.
    pub fn set_heartbeat_interval(&self, interval: Duration) {
        self.world.lock().heartbeat_interval = interval;
    }

    /// What the bot has posted in a channel or thread, oldest first.
    pub fn posts(&self, channel: &str) -> Vec<String> {
        let world = self.world.lock();
        let here = world.posts.iter().filter(|(place, _)| place == channel);
        here.map(|(_, text)| text.clone()).collect()
    }

    /// The threads, oldest first.
    pub fn threads(&self) -> Vec<Thread> {
        self.world.lock().channels.values().filter_map(Kind::thread).cloned().collect()
    }

    /// How many of the bot's posts would have notified someone.
    pub fn pings(&self) -> usize {
        self.world.lock().pings
    }

    /// Whether the bot has ever shown that it is typing in `channel`.
    pub fn saw_typing(&self, channel: &str) -> bool {
        self.world.lock().typing.contains(channel)
    }

    /// The names in the command menu.
    pub fn commands(&self) -> Vec<String> {
        self.world.lock().commands.clone()
    }

    /// How many sessions have been started. To resume starts none.
    pub fn logins(&self) -> usize {
        self.world.lock().sessions.len()
    }

    /// The rules that the client has broken.
    pub fn rejections(&self) -> Vec<String> {
        self.world.lock().rejections.clone()
    }
}

impl Drop for MockDiscord {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

async fn accept<F>(listener: TcpListener, world: Shared, serve: fn(TcpStream, Shared) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    while let Ok((socket, _)) = listener.accept().await {
        tokio::spawn(serve(socket, world.clone()));
    }
}
