//! The few events of Discord's gateway that matter here.

use serde::Deserialize;
use serde_json::value::RawValue;

/// The types of message that a person writes: a plain one, and a reply.
const WRITTEN: [u8; 2] = [0, 19];
const APPLICATION_COMMAND: u8 = 2;

pub(crate) enum Event {
    Ready(Ready),
    Resumed,
    Said(Said),
}

#[derive(Deserialize)]
pub(crate) struct Ready {
    pub(crate) user: Named,
    pub(crate) application: Named,
}

/// A message, or a command from the menu.
pub(crate) struct Said {
    pub(crate) id: String,
    pub(crate) user: String,
    pub(crate) server: Option<String>,
    /// A channel or a thread.
    pub(crate) place: String,
    pub(crate) text: String,
    pub(crate) mentioned: Vec<String>,
    /// What a command from the menu is acknowledged with.
    pub(crate) interaction_token: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Named {
    pub(crate) id: String,
    #[serde(default)]
    bot: bool,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    t: Option<&'a str>,
    #[serde(borrow)]
    d: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Message {
    id: String,
    r#type: u8,
    channel_id: String,
    guild_id: Option<String>,
    webhook_id: Option<String>,
    author: Named,
    content: String,
    #[serde(default)]
    mentions: Vec<Named>,
}

#[derive(Deserialize)]
struct Interaction {
    id: String,
    r#type: u8,
    token: String,
    channel: Option<Named>,
    /// Deprecated in favour of `channel`.
    channel_id: Option<String>,
    guild_id: Option<String>,
    /// In a server. A direct message has `user`.
    member: Option<Member>,
    user: Option<Named>,
    data: serde_json::Value,
}

#[derive(Deserialize)]
struct Member {
    user: Named,
}

/// `None` for an event that does not matter, such as what a bot or the system wrote.
pub(crate) fn parse(text: &str) -> serde_json::Result<Option<Event>> {
    let Envelope { t: name, d: data } = serde_json::from_str(text)?;
    let data = data.map_or("null", RawValue::get);
    Ok(match name {
        Some("READY") => Some(Event::Ready(serde_json::from_str(data)?)),
        Some("RESUMED") => Some(Event::Resumed),
        Some("MESSAGE_CREATE") => written(serde_json::from_str(data)?).map(Event::Said),
        Some("INTERACTION_CREATE") => chosen(serde_json::from_str(data)?).map(Event::Said),
        _ => None,
    })
}

fn written(message: Message) -> Option<Said> {
    let is_from_a_person = !message.author.bot && message.webhook_id.is_none();
    (is_from_a_person && WRITTEN.contains(&message.r#type)).then(|| Said {
        id: message.id,
        user: message.author.id,
        server: message.guild_id,
        place: message.channel_id,
        text: message.content,
        mentioned: message.mentions.into_iter().map(|user| user.id).collect(),
        interaction_token: None,
    })
}

fn chosen(command: Interaction) -> Option<Said> {
    let name = command.data["name"].as_str().filter(|_| command.r#type == APPLICATION_COMMAND)?;
    let arguments = command.data["options"][0]["value"].as_str().unwrap_or_default();
    Some(Said {
        text: format!("/{name} {arguments}"),
        id: command.id,
        user: command.member.map(|member| member.user).or(command.user)?.id,
        server: command.guild_id,
        place: command.channel.map(|channel| channel.id).or(command.channel_id)?,
        mentioned: Vec::new(),
        interaction_token: Some(command.token),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_command_names_its_channel_in_either_way() {
        for (key, value) in [("channel", json!({"id": "7"})), ("channel_id", json!("7"))] {
            let command = json!({
                "id": "1", "type": 2, "token": "t", "user": {"id": "2"}, "data": {"name": "stop"},
                key: value,
            });
            let event = parse(&json!({"t": "INTERACTION_CREATE", "d": command}).to_string());
            assert!(matches!(event, Ok(Some(Event::Said(said))) if said.place == "7"), "{key}");
        }
    }
}
