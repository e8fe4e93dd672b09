//! The routes of the REST API, and their rules.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::world::{Bucket, Kind, World};
use super::{Fault, MockDiscord, Permission};
use crate::Request;

const BUCKET_SIZE: u32 = 5;
/// Discord's windows last seconds, which would only make tests slow.
const BUCKET_WINDOW: Duration = Duration::from_millis(300);
const INVALID_FORM: u32 = 50035;

pub(super) struct Answer {
    pub(super) status: u16,
    /// Whole lines.
    pub(super) headers: String,
    pub(super) body: Value,
}

type Outcome = Result<Answer, Answer>;

fn answer(status: u16, body: Value) -> Answer {
    Answer { status, headers: String::new(), body }
}

fn error(status: u16, code: u32, message: &str) -> Answer {
    answer(status, json!({"code": code, "message": message}))
}

fn too_many(wait: Duration, global: bool) -> Answer {
    let seconds = wait.as_secs_f64();
    let body =
        json!({"message": "You are being rate limited.", "retry_after": seconds, "global": global});
    Answer { status: 429, headers: format!("retry-after: {}\r\n", seconds.ceil()), body }
}

pub(super) fn respond(world: &mut World, method: &str, request: &Request) -> (Answer, Fault) {
    if let Err(refusal) = admit(world, method, request) {
        return (refusal, Fault::None);
    }
    let fault = request.path.ends_with("/messages").then(|| world.faults.pop_front());
    let fault = fault.flatten().unwrap_or(Fault::None);
    let mut answer = match fault {
        Fault::RateLimit(wait) => {
            let bucket = Bucket { remaining: 0, resets_at: Instant::now() + wait };
            world.buckets.insert(request.path.clone(), bucket);
            return (too_many(wait, false), fault);
        }
        Fault::GlobalRateLimit(wait) => {
            world.closed_until = Some(Instant::now() + wait);
            return (too_many(wait, true), fault);
        }
        Fault::BadGateway => answer(502, "Bad Gateway".into()),
        _ => route(world, method, request).unwrap_or_else(|refusal| refusal),
    };
    if [INVALID_FORM, 50006, 0].iter().any(|code| answer.body["code"] == *code) {
        world.rejections.push(format!("{method} {}: {}", request.path, answer.body["message"]));
    }
    if let Some(Bucket { remaining, resets_at }) = world.buckets.get(&request.path) {
        let wait = resets_at.saturating_duration_since(Instant::now()).as_secs_f64();
        answer.headers = format!(
            "x-ratelimit-limit: {BUCKET_SIZE}\r\nx-ratelimit-remaining: {remaining}\r\n\
             x-ratelimit-reset-after: {wait}\r\n"
        );
    }
    (answer, fault)
}

fn admit(world: &mut World, method: &str, request: &Request) -> Result<(), Answer> {
    let token = request.header("authorization").and_then(|value| value.strip_prefix("Bot "));
    if token != Some(MockDiscord::TOKEN) {
        return Err(error(401, 0, "401: Unauthorized"));
    }
    let now = Instant::now();
    let fresh = || Bucket { remaining: BUCKET_SIZE, resets_at: now + BUCKET_WINDOW };
    let bucket = world.buckets.entry(request.path.clone()).or_insert_with(fresh);
    if bucket.resets_at <= now {
        *bucket = fresh();
    }
    let is_named =
        request.header("user-agent").is_some_and(|name| name.starts_with("DiscordBot ("));
    let refusal = match world.closed_until.filter(|until| *until > now) {
        _ if !is_named => error(403, 40333, "the User-Agent is not a bot's"),
        Some(until) => too_many(until - now, true),
        None if bucket.remaining == 0 => too_many(bucket.resets_at - now, false),
        None => {
            bucket.remaining -= 1;
            return Ok(());
        }
    };
    world.rejections.push(format!("{method} {}: {}", request.path, refusal.body["message"]));
    Err(refusal)
}

fn route(world: &mut World, method: &str, request: &Request) -> Outcome {
    let path: Vec<_> = request.path.strip_prefix("/api/v10/").unwrap_or("").split('/').collect();
    let body = &request.body;
    if method != "GET" && request.header("content-type") != Some("application/json") {
        return Err(error(400, INVALID_FORM, "the body is not marked as JSON"));
    }
    match (method, path.as_slice()) {
        ("GET", ["channels", id]) => describe(world, id),
        ("POST", ["channels", id, "messages"]) => create_message(world, id, body),
        ("POST", ["channels", id, "threads"]) => create_thread(world, id, body),
        ("POST", ["channels", id, "typing"]) => {
            check_writable(world, id)?;
            world.typing.insert((*id).into());
            Ok(answer(204, Value::Null))
        }
        ("PUT", ["applications", MockDiscord::BOT, "commands"]) => register(world, body),
        ("POST", ["interactions", id, token, "callback"]) if *token == format!("token-{id}") => {
            let channel = world.interactions.remove(*id);
            let channel = channel.ok_or_else(|| error(404, 10062, "Unknown interaction"))?;
            post(world, &channel, &body["data"]).map(|_| answer(204, Value::Null))
        }
        _ => Err(error(404, 0, "404: Not Found")),
    }
}

fn find<'a>(world: &'a World, id: &str) -> Result<&'a Kind, Answer> {
    world.channels.get(id).ok_or_else(|| error(404, 10003, "Unknown Channel"))
}

fn describe(world: &World, id: &str) -> Outcome {
    let channel = match find(world, id)? {
        // Its parent is a category.
        Kind::Text => json!({"id": id, "type": 0, "parent_id": "900000000000000003"}),
        Kind::Forum => json!({"id": id, "type": 15}),
        Kind::Direct => json!({"id": id, "type": 1}),
        Kind::Thread(thread) => json!({"id": id, "type": 11, "parent_id": thread.parent}),
    };
    Ok(answer(200, channel))
}

fn require(world: &World, channel: &str, permission: Permission) -> Result<(), Answer> {
    match world.denied.contains(&(channel.into(), permission)) {
        true => Err(error(403, 50013, "Missing Permissions")),
        false => Ok(()),
    }
}

fn check_writable(world: &World, id: &str) -> Result<(), Answer> {
    match find(world, id)?.thread() {
        Some(thread) if thread.locked => Err(error(403, 160005, "Thread is locked")),
        Some(thread) => require(world, &thread.parent, Permission::SendMessagesInThreads),
        None => require(world, id, Permission::SendMessages),
    }
}

fn text<'a>(body: &'a Value, field: &str, chars: RangeInclusive<usize>) -> Result<&'a str, Answer> {
    let text = body[field].as_str().unwrap_or_default();
    match chars.contains(&text.chars().count()) {
        true => Ok(text),
        false => Err(error(400, INVALID_FORM, &format!("{field} must have {chars:?} characters"))),
    }
}

fn create_message(world: &mut World, id: &str, body: &Value) -> Outcome {
    check_writable(world, id)?;
    let nonce = text(body, "nonce", 0..=25)?;
    let is_enforced = body["enforce_nonce"] == true && !nonce.is_empty();
    let message = match world.nonces.get(nonce).filter(|_| is_enforced) {
        Some(earlier) => earlier.clone(),
        None => post(world, id, body)?,
    };
    world.nonces.insert(nonce.into(), message.clone());
    Ok(answer(200, message))
}

fn post(world: &mut World, channel: &str, body: &Value) -> Result<Value, Answer> {
    let content = text(body, "content", 0..=2000)?;
    if content.trim().is_empty() {
        return Err(error(400, 50006, "Cannot send an empty message"));
    }
    let allowed = body["allowed_mentions"].as_object();
    let allows_none = allowed.is_some_and(|lists| lists.values().all(|list| *list == json!([])));
    let mentions = ["@everyone", "@here", "<@"].iter().any(|mark| content.contains(mark));
    world.pings += usize::from(mentions && !allows_none);
    world.posts.push((channel.into(), content.into()));
    Ok(world.create_message(channel, MockDiscord::BOT, content))
}

fn create_thread(world: &mut World, parent: &str, body: &Value) -> Outcome {
    match find(world, parent)? {
        Kind::Text => {}
        Kind::Forum => return create_post(world, parent, body),
        _ => return Err(error(400, 50024, "Cannot execute action on this channel type")),
    }
    require(world, parent, Permission::CreatePublicThreads)?;
    let minutes = body["auto_archive_duration"].as_u64().unwrap_or(60);
    // Without a type, Discord makes a private thread.
    if body["type"] != 11 || ![60, 1440, 4320, 10080].contains(&minutes) {
        return Err(error(400, INVALID_FORM, "not a public thread with a valid archive time"));
    }
    let id = world.add_thread(parent, text(body, "name", 1..=100)?);
    Ok(Answer { status: 201, ..describe(world, &id)? })
}

fn create_post(world: &mut World, forum: &str, body: &Value) -> Outcome {
    require(world, forum, Permission::SendMessages)?;
    text(&body["message"], "content", 1..=2000)?;
    let id = world.add_thread(forum, text(body, "name", 1..=100)?);
    post(world, &id, &body["message"])?;
    Ok(Answer { status: 201, ..describe(world, &id)? })
}

fn register(world: &mut World, body: &Value) -> Outcome {
    let name = |entry: &Value| {
        text(entry, "description", 1..=100)?;
        let name = text(entry, "name", 1..=32)?;
        match name.chars().all(|c| c.is_lowercase() || c.is_numeric() || "-_".contains(c)) {
            true => Ok(name.to_owned()),
            false => Err(error(400, INVALID_FORM, "a name must be one word in lower case")),
        }
    };
    let mut names = Vec::new();
    for command in body.as_array().into_iter().flatten() {
        for option in command["options"].as_array().into_iter().flatten() {
            name(option)?;
        }
        let command = name(command)?;
        if names.contains(&command) {
            return Err(error(400, INVALID_FORM, "the names of commands must be unique"));
        }
        names.push(command);
    }
    world.commands = names;
    Ok(answer(200, body.clone()))
}
