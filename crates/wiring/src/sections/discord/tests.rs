use std::time::Duration;

use crate::{Config, Discord, Sources};

fn load(text: &str) -> Config {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("config.json5"), text).unwrap();
    Config::load_with(&Sources { home: Some(home.path().into()), ..Sources::default() }, |_| None)
        .unwrap()
}

/// The bot with these keys, which allows the users 1 and 2, and the warnings.
fn bot(keys: &str) -> (Discord, String) {
    let config =
        load(&format!("{{channels: {{discord: {{token: 't', allowFrom: ['1', '2'], {keys}}}}}}}"));
    (config.discord().unwrap().unwrap(), config.warnings().join("\n"))
}

#[test]
fn only_ids_admit() {
    let (discord, warnings) =
        bot("allowFrom: ['*', 'alice', 'user:3', '<@!4>', 5, 123456789012345678]");
    assert_eq!(discord.allow_from, ["1", "2", "3", "4", "5"]);
    assert_eq!(warnings.matches("is no user's id").count(), 2, "{warnings}");
    assert!(warnings.contains("put the id in quotes"), "{warnings}");
    assert!(discord.terms("6", None, "20").is_none());
    assert!(!discord.terms("1", Some("10"), "20").unwrap().require_mention);
}

#[test]
fn a_list_of_servers_or_channels_closes_the_others() {
    let (discord, warnings) = bot("dmPolicy: 'disabled', guilds: {'10': {tools: {deny: ['exec']}, channels: {
        '20': {requireMention: false, users: ['1', '9'], tools: {allow: ['read']}}, '21': {}, '22': {allow: false},
    }}}");
    assert_eq!(warnings, "");
    let terms = discord.terms("1", Some("10"), "20").unwrap();
    assert_eq!((terms.require_mention, terms.restrictions.len()), (false, 2));
    assert!(discord.terms("2", Some("10"), "21").unwrap().require_mention);
    let closed = [
        ("2", "10", "20"),
        ("9", "10", "20"),
        ("1", "10", "22"),
        ("1", "10", "23"),
        ("1", "11", "20"),
    ];
    for (user, server, channel) in closed {
        assert!(discord.terms(user, Some(server), channel).is_none(), "{user} {server} {channel}");
    }
    assert!(discord.terms("1", None, "30").is_none());
}

#[test]
fn a_restriction_that_cannot_be_matched_closes_its_place() {
    for keys in [
        "groupPolicy: 'open', guilds: {friends: {tools: {deny: ['exec']}}}",
        "guilds: {'10': {channels: {'*': {}, help: {tools: {deny: ['exec']}}}}}",
        "guilds: {'10': {roles: ['77']}}",
    ] {
        let (discord, warnings) = bot(keys);
        assert!(discord.terms("1", Some("10"), "20").is_none(), "{keys}");
        assert!(warnings.contains("channels.discord.guilds."), "{keys}");
    }
}

#[test]
fn the_channel_overrides_the_global_thread_settings() {
    let with = |own: &str| {
        let config = load(&format!(
            "{{session: {{dmScope: 'main', threadBindings: {{enabled: false, idleHours: 0.5, maxAgeHours: 2}}}},
              channels: {{discord: {{token: 't', threadBindings: {{{own}}}}}}}}}"
        ));
        assert_eq!(config.skipped_sections(), ["session.dmScope"]);
        config.discord().unwrap().unwrap().threads
    };
    assert_eq!(with(""), None);
    let threads = with("enabled: true, maxAgeHours: 0, spawnSessions: false").unwrap();
    assert_eq!((threads.idle, threads.max_age), (Duration::from_secs(1800), Duration::ZERO));
    assert!(!threads.spawn_sessions);
}

#[test]
fn the_token_is_a_secret_and_an_unset_one_matters_only_when_used() {
    let config = load("{channels: {discord: {token: 'Bot sesame-sesame'}}}");
    assert!(config.secrets.contains(&"sesame-sesame".to_owned()));
    assert!(!format!("{:?}", config.discord()).contains("sesame"));
    let error = load("{channels: {discord: {token: '${NONE}'}}}").discord().unwrap_err();
    assert!(error.to_string().contains("channels.discord.token: the environment variable NONE"));
    let off = load("{channels: {discord: {enabled: false, token: '${NONE}'}}}");
    assert!(off.discord().unwrap().is_none());
}
