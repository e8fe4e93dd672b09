//! `serve` as a Discord bot, against a mock Discord.

mod conversation;
mod delivery;
mod setup;
mod threads;

use serde_json::{Value, json};
use subagent_protocol::Message;
use subagent_testkit::discord::MockDiscord;
use subagent_testkit::{Reply, Request};

use crate::support::{Process, World, wait_until};

/// The only user in `allowFrom`.
const OWNER: &str = "1234";

/// A server with one channel, and a config for its bot.
struct Guild {
    world: World,
    discord: MockDiscord,
    channel: String,
}

impl Guild {
    fn new() -> Self {
        Self::answering(respond)
    }

    fn answering(respond: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let discord = MockDiscord::start();
        let guild = Self { world: World::new(respond), channel: discord.add_channel(), discord };
        guild.configure(|_| {});
        guild
    }

    fn configure(&self, change: impl FnOnce(&mut Value)) {
        self.world.configure(|config| {
            config["channels"]["discord"] = json!({
                "token": MockDiscord::TOKEN, "allowFrom": [OWNER],
                "apiUrl": self.discord.api_url(), "gatewayUrl": self.discord.gateway_url(),
            });
            change(config);
        });
    }

    /// Returns once the bot has logged in.
    fn serve(&self) -> Process {
        let before = self.discord.logins();
        let server = self.world.spawn(&["serve", "--port", "0"]);
        wait_until(|| self.discord.logins() > before);
        server
    }

    /// The posts in `place`, once there are at least `count`.
    #[track_caller]
    fn posts(&self, place: &str, count: usize) -> Vec<String> {
        wait_until(|| self.discord.posts(place).len() >= count);
        self.discord.posts(place)
    }

    /// Writes as the owner, and returns the next post there.
    #[track_caller]
    fn ask(&self, place: &str, text: &str) -> String {
        let before = self.discord.posts(place).len();
        self.discord.say(place, OWNER, text);
        self.posts(place, before + 1).swap_remove(before)
    }

    /// Has the parent start a child in a thread, and returns the thread once the result is there.
    #[track_caller]
    fn spawn_in_thread(&self, name: &str) -> String {
        let before = self.discord.threads().len();
        self.discord.say(&self.channel, OWNER, &in_thread(name));
        wait_until(|| self.discord.threads().len() > before);
        let thread = self.discord.threads().swap_remove(before);
        assert_eq!((thread.name.as_str(), &thread.parent), (name, &self.channel));
        assert_eq!(self.posts(&thread.id, 1), [format!("parent retells: {name} is done")]);
        thread.id
    }

    fn outbox(&self) -> Vec<Value> {
        serde_json::from_value(self.world.json(&["outbox", "list"])).unwrap()
    }
}

fn doing(tool: &str, arguments: Value) -> String {
    format!("do {tool} {arguments}")
}

fn in_thread(name: &str) -> String {
    doing("sessions_spawn", json!({"task": name, "label": name, "thread": true}))
}

/// Makes the call of [`doing`], and otherwise repeats the news under the session's name.
fn respond(request: &Request) -> Reply {
    let goal_in = |message: &Message| match message {
        Message::User(text) => {
            Some(text.split_once("<subagent_goal>\n")?.1.lines().next()?.to_owned())
        }
        _ => None,
    };
    let name = request.messages.iter().rev().find_map(goal_in).unwrap_or("parent".into());
    let newest_first = request.messages.iter().rev();
    for message in newest_first.take_while(|message| !matches!(message, Message::Assistant(_))) {
        return match message {
            _ if goal_in(message).is_some() => Reply::text(format!("{name} is done")),
            Message::Tool(result) if result.content.contains("accepted") => Reply::text("NO_REPLY"),
            Message::Tool(result) => Reply::text(format!("{name} got: {}", result.content)),
            // On the wire, the list of live children shares a message with what comes before it.
            Message::User(text) => match text.split("<subagent_active>").next().unwrap().trim() {
                "" => continue,
                news => hear(&name, news),
            },
            _ => break,
        };
    }
    Reply::text("nothing is new")
}

fn hear(name: &str, text: &str) -> Reply {
    if let Some((_, result)) = text.split_once("<result>\n") {
        return Reply::text(format!("{name} retells: {}", result.lines().next().unwrap()));
    }
    match text.strip_prefix("do ").and_then(|call| call.split_once(' ')) {
        Some((tool, arguments)) => Reply::call(tool, arguments),
        None => Reply::text(format!("{name} heard: {text}")),
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in {text:?}");
}
