//! `channels.discord`.

mod bindings;

use std::collections::HashMap;
use std::fmt;

use subagent_protocol::ThreadSettings;
use subagent_tool_policy::Layer;

use super::policy::PolicyReader;
use super::thread_bindings;
use super::unenforced::{warn_if_off, warn_if_set};
use crate::document::{Node, Value};
use crate::error::Result;
use crate::reader::Entry;
use bindings::Binding;

const OURS: &str = "enabled token allowFrom dm dmPolicy groupPolicy guilds threadBindings commands \
                    apiUrl gatewayUrl accounts actions";
const SKIPPED: &str = "name allowBots historyLimit dmHistoryLimit mediaMaxMb replyToMode \
                       textChunkLimit chunkMode maxLinesPerMessage streaming blockStreaming retry \
                       intents execApprovals voice ui pluralkit configWrites markdown ackReaction \
                       activity status heartbeat responsePrefix slashCommand \
                       applicationId defaultAccount mentionAliases capabilities defaultTo \
                       mentionPatterns contextVisibility dms heartbeatVisibility healthMonitor \
                       joinIntro activities proxy botLoopProtection dangerouslyAllowNameMatching \
                       suppressEmbeds thread agentComponents ackReactionScope autoPresence \
                       activityType activityUrl inboundWorker";
const SKIPPED_IN_A_PLACE: &str = "slug reactionNotifications skills systemPrompt autoThread \
                                  includeThreadStarter ignoreOtherMentions presenceEvents \
                                  autoThreadName autoArchiveDuration";
const TOKEN_VARIABLE: &str = "DISCORD_BOT_TOKEN";
const DEFAULT_ACCOUNT: &str = "default";
const ANY: &str = "*";

/// The Discord bot, and whom it answers where.
#[derive(Clone)]
#[non_exhaustive]
pub struct Discord {
    /// The bot's token.
    pub token: String,
    /// The ids of the only users who are answered.
    pub allow_from: Vec<String>,
    /// How threads are bound to sessions, unless that is off.
    pub threads: Option<ThreadSettings>,
    /// Whether to put the slash commands in Discord's menu.
    pub command_menu: bool,
    /// The REST API, in place of Discord's.
    pub api_url: Option<String>,
    /// The gateway, in place of Discord's.
    pub gateway_url: Option<String>,
    direct_messages: bool,
    servers: Places,
    bindings: Vec<Binding>,
    /// The tool policies that hold everywhere on Discord.
    restrictions: Vec<Layer>,
}

/// The terms on which a user is answered in one channel.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiscordTerms {
    /// Whether a message must mention the bot.
    pub require_mention: bool,
    /// The tool policies of the server and the channel.
    pub restrictions: Vec<Layer>,
}

/// Servers, or the channels of one, by id or as `*`. One that matches neither is closed.
type Places = HashMap<String, Place>;

#[derive(Clone, Default)]
struct Place {
    is_closed: bool,
    require_mention: Option<bool>,
    users: Option<Vec<String>>,
    tools: Option<Layer>,
    /// `None` admits them all.
    channels: Option<Places>,
}

impl Discord {
    /// `None` if `user` gets no answer there. A direct message has no `server`; a thread counts as its channel.
    pub fn terms(&self, user: &str, server: Option<&str>, channel: &str) -> Option<DiscordTerms> {
        let is_among = |users: &Vec<String>| users.iter().any(|allowed| allowed == user);
        if !is_among(&self.allow_from) {
            return None;
        }
        let mut terms =
            DiscordTerms { require_mention: false, restrictions: self.restrictions.clone() };
        for binding in &self.bindings {
            if binding.covers(user, server, channel) {
                terms.restrictions.push(Layer::new(&binding.key).deny([ANY]));
            }
        }
        let Some(server) = server else { return self.direct_messages.then_some(terms) };
        let server = find(&self.servers, server)?;
        let channel = match &server.channels {
            Some(channels) => Some(find(channels, channel)?),
            None => None,
        };
        for place in std::iter::once(server).chain(channel) {
            if place.is_closed || !place.users.as_ref().is_none_or(is_among) {
                return None;
            }
            terms.require_mention = place.require_mention.unwrap_or(terms.require_mention);
            terms.restrictions.extend(place.tools.clone());
        }
        Some(terms)
    }
}

/// Leaves out the token.
impl fmt::Debug for Discord {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Discord")
            .field("allow_from", &self.allow_from)
            .finish_non_exhaustive()
    }
}

fn find<'a>(places: &'a Places, id: &str) -> Option<&'a Place> {
    places.get(id).or_else(|| places.get(ANY))
}

/// The bot, which serves the agent `agent`.
pub(crate) fn read(root: &Entry, agent: &str, policy: &PolicyReader) -> Result<Option<Discord>> {
    let section = root.get("channels").get("discord").section(OURS, SKIPPED)?;
    if section.get("enabled").flag()? == Some(false) {
        return bot(root, &section, agent, policy);
    }
    let accounts = section.get("accounts").members()?;
    let mut enabled = Vec::new();
    for (name, account) in &accounts {
        // The token of an account that is not served is still a secret.
        drop(account.get("token").secret());
        if account.get("enabled").flag()? != Some(false) {
            enabled.push((*name, account.clone().section(OURS, SKIPPED)?));
        }
    }
    // The section's own token is that of the account `default`.
    let has_default = accounts.iter().any(|(name, _)| *name == DEFAULT_ACCOUNT);
    let serves_section = accounts.is_empty() || (section.get("token").is_set() && !has_default);
    let is_only = enabled.len() == 1;
    let mut served = None;
    for (name, account) in enabled {
        if !serves_section && (is_only || name == DEFAULT_ACCOUNT) {
            served = Some(overlaid(&section, &account));
        } else {
            account.warn("is not served, since there is one bot; disable the other accounts");
        }
    }
    match &served {
        Some(node) => bot(root, &section.with_node(node), agent, policy),
        None if serves_section => bot(root, &section, agent, policy),
        None => Ok(None),
    }
}

/// The section with each key of `account` in place of its own.
fn overlaid(section: &Entry, account: &Entry) -> Node {
    let mut node = section.to_node();
    if let (Value::Map(keys), Value::Map(own)) = (&mut node.value, account.value) {
        keys.extend(own.as_ref().clone());
    }
    node
}

fn bot(
    root: &Entry,
    section: &Entry,
    agent: &str,
    policy: &PolicyReader,
) -> Result<Option<Discord>> {
    let mut threads = thread_bindings::read(root, section)?;
    let actions = section.get("actions");
    if actions.get("threads").flag()? == Some(false) {
        threads = None;
    }
    let mut restrictions = Vec::new();
    let messages = actions.get("messages");
    if messages.flag()? == Some(false) {
        restrictions.push(Layer::new(&messages.key).deny(["message"]));
    }
    let token = section.get("token").secret();
    // The variable may be meant for another program, so it starts no bot without a section.
    let from_variable = section.reader.secret_variable(TOKEN_VARIABLE);
    if !section.is_set() || section.get("enabled").flag()? == Some(false) {
        return Ok(None);
    }
    let plugins = root.get("plugins");
    if plugins.get("entries").get("discord").get("enabled").flag()? == Some(false) {
        return Ok(None);
    }
    let Some(token) = token?.or(from_variable.map(|token| token.trim().to_owned())) else {
        section.get("token").warn(format!(
            "is missing or blank, so Discord is not started; set it, or {TOKEN_VARIABLE}"
        ));
        return Ok(None);
    };
    section.reader.hold(&section.get("token").key, token.trim_start_matches("Bot "));
    warn_of_lost_limits(root, section);
    let dm = section.get("dm").section("enabled policy allowFrom", "groupEnabled groupChannels")?;
    let dm_policies = [("allowlist", true), ("pairing", true), ("open", true), ("disabled", false)];
    let dm_policy = section.get("dmPolicy").or(dm.get("policy")).among(&dm_policies)?;
    let menu = section.get("commands").section("native", "nativeSkills")?.get("native");
    Ok(Some(Discord {
        token,
        allow_from: user_ids(&section.get("allowFrom").or(dm.get("allowFrom")))?,
        threads,
        command_menu: menu.among(&[("true", true), ("auto", true), ("false", false)])?
            != Some(false),
        api_url: section.get("apiUrl").url()?,
        gateway_url: section.get("gatewayUrl").url()?,
        direct_messages: dm_policy != Some(false) && dm.get("enabled").flag()? != Some(false),
        servers: servers(root, section, policy)?,
        bindings: bindings::read(root, agent)?,
        restrictions,
    }))
}

/// These limit what is said in a channel, so no tool can be removed in their place.
fn warn_of_lost_limits(root: &Entry, section: &Entry) {
    let commands = root.get("commands");
    let send_policy = root.get("session").get("sendPolicy");
    let approvers = section.get("execApprovals").get("approvers");
    for limit in [commands.get("allowFrom"), commands.get("ownerAllowFrom"), send_policy, approvers]
    {
        if limit.is_set() {
            limit.warn(
                "is not enforced; everyone in channels.discord.allowFrom is answered, \
                 may use the slash commands, and may approve calls",
            );
        }
    }
    warn_if_off(&commands.get("text"), "a message that starts with a slash is still a command");
    warn_if_set(&section.get("proxy"), "Discord is reached directly");
    let turn_timeout = section.get("inboundWorker").get("runTimeoutMs");
    warn_if_set(&turn_timeout, "a turn has no time limit");
}

fn servers(root: &Entry, section: &Entry, policy: &PolicyReader) -> Result<Places> {
    let setting =
        section.get("groupPolicy").or(root.get("channels").get("defaults").get("groupPolicy"));
    let setting = setting.among(&["open", "allowlist", "disabled"].map(|name| (name, name)))?;
    let guilds = section.get("guilds");
    let is_open = setting.map_or(!guilds.is_set(), |setting| setting == "open");
    let mut servers = places(&guilds, is_open, |entry| {
        let mut server = place(entry, "channels", policy)?;
        // As in OpenClaw, whose configs list their servers.
        server.require_mention.get_or_insert(true);
        let channels = entry.get("channels");
        if !channels.members()?.is_empty() {
            server.channels = Some(places(&channels, false, |entry| place(entry, "", policy))?);
        }
        Ok(server)
    })?;
    servers.retain(|_, _| setting != Some("disabled"));
    Ok(servers)
}

fn places(list: &Entry, is_open: bool, read: impl Fn(&Entry) -> Result<Place>) -> Result<Places> {
    let mut places = Places::from_iter(is_open.then(|| (ANY.to_owned(), Place::default())));
    let mut has_names = false;
    for (key, entry) in list.members()? {
        if key == ANY || is_id(key) {
            places.insert(key.into(), read(&entry)?);
        } else {
            entry.warn(
                "is no id, so only the entries with ids are answered; use Copy ID in Discord",
            );
            has_names = true;
        }
    }
    // The named place would fall to `*`, and lose its restrictions.
    places.retain(|key, _| key != ANY || !has_names);
    Ok(places)
}

fn place(entry: &Entry, more_keys: &str, policy: &PolicyReader) -> Result<Place> {
    let ours = format!("enabled allow requireMention users roles tools toolsBySender {more_keys}");
    let entry = entry.clone().section(&ours, SKIPPED_IN_A_PLACE)?;
    warn_if_set(&entry.get("skills"), "any skill can be loaded, and none adds a tool");
    let (roles, by_sender) = (entry.get("roles"), entry.get("toolsBySender"));
    let mut users = entry.get("users").optional(user_ids)?;
    if !roles.items()?.is_empty() {
        roles.warn("roles admit no one; list ids under users");
        users.get_or_insert_default();
    }
    let mut tools = entry.get("tools").optional(|tools| policy.layer(tools))?;
    if !by_sender.members()?.is_empty() {
        by_sender.warn("cannot be enforced, so there are no tools here; use tools");
        tools = Some(Layer::new(&by_sender.key).deny([ANY]));
    }
    Ok(Place {
        is_closed: [entry.get("enabled").flag()?, entry.get("allow").flag()?]
            .contains(&Some(false)),
        require_mention: entry.get("requireMention").flag()?,
        users,
        tools,
        channels: None,
    })
}

/// Leaves out, with a warning, what is not surely one user's id.
fn user_ids(list: &Entry) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for item in list.items()? {
        let text = item.scalar()?;
        let id = ["discord:", "user:", "<@", "!"]
            .iter()
            .fold(text.trim().trim_end_matches('>'), |id, mark| id.trim_start_matches(mark));
        match item.value {
            Value::Number(number) if *number >= 2_f64.powi(53) => {
                item.warn("is ignored, since so long a number loses digits; put the id in quotes");
            }
            _ if is_id(id) => ids.push(id.to_owned()),
            _ => item.warn("is no user's id, and is ignored; use Copy User ID in Discord"),
        }
    }
    Ok(ids)
}

fn is_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests;
