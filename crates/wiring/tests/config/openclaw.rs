//! Configs of OpenClaw 2026.9.6: its keys load, and none that restricts is lost.

use serde_json::{Value, json};
use subagent_plan::Conversation;
use subagent_protocol::{Task, Thinking};
use subagent_testkit::{MockServer, Reply};
use subagent_wiring::{Config, Wiring};

use crate::{home_with, load_among, read};

/// The keys of its schema, by the object that has them.
const KEYS: &[(&str, &str)] = &[
    ("agents", "ownership"),
    (
        "agents.defaults",
        "params model modelSelectionScope utilityModel decisionModel imageModel mediaModels voiceModel \
         pdfModel pdfMaxMb pdfMaxPages models modelPolicy workspace cwd skills silentReply repoRoot \
         skipBootstrap skipOptionalBootstrapFiles contextInjection bootstrapMaxChars \
         bootstrapTotalMaxChars experimental userTimezone startupContext contextPruning compaction \
         embeddedAgent thinkingDefault fastModeDefault verboseDefault toolProgressDetail \
         reasoningDefault elevatedDefault blockStreamingDefault blockStreamingBreak timeoutSeconds \
         mediaMaxMb imageMaxDimensionPx imageQuality typingIntervalSeconds systemAgent authInheritance \
         sessionStore maxConcurrent subagents contextLimits blockStreamingChunk blockStreamingCoalesce \
         humanDelay typingMode heartbeat sandbox",
    ),
    (
        "agents.defaults.compaction",
        "enabled mode provider thinkingLevel keepRecentTokens identifierPolicy recentTurnsPreserve \
         qualityGuard midTurnPrecheck postIndexSync postCompactionSections model timeoutSeconds \
         memoryFlush maxActiveTranscriptBytes notifyUser",
    ),
    (
        "agents.defaults.subagents",
        "delegationMode allowAgents maxConcurrent maxSpawnDepth maxChildrenPerAgent archiveAfterMinutes \
         model thinking runTimeoutSeconds announceTimeoutMs requireAgentId",
    ),
    (
        "agents.defaults.sandbox",
        "mode backend workspaceAccess sessionToolsVisibility scope workspaceRoot docker ssh browser prune",
    ),
    (
        "agents.entries.main",
        "name description workspace cwd agentDir model utilityModel decisionModel models modelPolicy \
         thinkingDefault verboseDefault toolProgressDetail reasoningDefault fastModeDefault \
         contextInjection bootstrapMaxChars bootstrapTotalMaxChars experimental skills subagents \
         embeddedAgent params runtime memory humanDelay typingMode tts skillsLimits contextLimits \
         heartbeat identity groupChat sandbox tools",
    ),
    (
        "tools",
        "profile allow alsoAllow deny byProvider toolsBySender web github media links sessions \
         loopDetection toolSearch codeMode swarm message agentToAgent elevated exec fs subagents sandbox \
         sessions_spawn updatePlan",
    ),
    (
        "tools.exec",
        "host mode security ask node pathPrepend safeBins strictInlineEval commandHighlighting \
         grantExpiryDays safeBinTrustedDirs safeBinProfiles reviewer backgroundMs approvalRunningNoticeMs \
         timeoutSeconds cleanupMs notifyOnExit notifyOnExitEmptySuccess applyPatch",
    ),
    (
        "tools.web.fetch",
        "enabled provider maxChars maxCharsCap maxResponseBytes timeoutSeconds cacheTtlMinutes \
         maxRedirects userAgent headers readability useTrustedEnvProxy ssrfPolicy",
    ),
    (
        "tools.web.fetch.ssrfPolicy",
        "dangerouslyAllowPrivateNetwork allowRfc2544BenchmarkRange allowIpv6UniqueLocalRange \
         allowedHostnames blockedHostnames",
    ),
    ("tools.web.search", "enabled provider maxResults timeoutSeconds cacheTtlMinutes openaiCodex"),
    ("mcp", "sessionIdleTtlMs servers apps"),
    ("acp", "enabled dispatch backend fallbacks defaultAgent allowedAgents stream runtime"),
    (
        "gateway",
        "port mode bind customBindHost publicOrigin portals controlUi cliAgents terminal auth roles \
         trustedProxies allowRealIpFallback tools tailscale remote reload tls http push nodes",
    ),
    ("gateway.auth", "mode token password allowTailscale identityScopes rateLimit trustedProxy"),
    ("models", "mode providers catalogRefresh"),
    ("session.threadBindings", "enabled idleHours maxAgeHours spawnSessions defaultSpawnContext"),
    (
        "channels.discord",
        "name capabilities markdown configWrites enabled dmPolicy allowFrom defaultTo groupPolicy \
         mentionPatterns contextVisibility historyLimit dmHistoryLimit dms textChunkLimit streaming \
         heartbeatVisibility healthMonitor responsePrefix mediaMaxMb replyToMode joinIntro commands token \
         applicationId activities proxy allowBots botLoopProtection dangerouslyAllowNameMatching \
         mentionAliases suppressEmbeds maxLinesPerMessage actions thread dm guilds execApprovals \
         agentComponents slashCommand threadBindings intents voice pluralkit ackReaction ackReactionScope \
         activity status autoPresence activityType activityUrl inboundWorker accounts defaultAccount",
    ),
    ("channels.discord.dm", "enabled groupEnabled groupChannels"),
    (
        "channels.discord.threadBindings",
        "enabled idleHours maxAgeHours spawnSessions defaultSpawnContext",
    ),
];
/// The keys of a server, and of one of its channels. They are read only if there is a bot.
const DISCORD_PLACES: [(&str, &str); 2] = [
    (
        "guilds.10",
        "requireMention tools toolsBySender slug ignoreOtherMentions reactionNotifications users roles \
         presenceEvents channels",
    ),
    (
        "guilds.10.channels.20",
        "requireMention tools toolsBySender skills enabled systemPrompt ignoreOtherMentions users roles \
         includeThreadStarter autoThread autoThreadName autoArchiveDuration",
    ),
];
/// Its top-level sections in which some key is read, enforced or warned of. The tests below have those keys.
const HEEDED: &str = "acp agents bindings browser channels commands cron env gateway logging mcp memory models \
    plugins proxy secrets session skills tools";
/// The others. What they limit does not exist here, or is allowed to no one.
const WITHOUT_COUNTERPART: &str = "accessGroups approvals attachments auth broadcast cloudWorkers desktop diagnostics \
    discovery hooks messages meta nodeHost security surfaces talk telemetry transcripts tts ui update wizard \
    worktreeAcceleration worktreeRoot";

/// A config that sets one key.
fn setting(key: &str, value: Value) -> Value {
    key.rsplit('.').fold(value, |inner, name| json!({name: inner}))
}

/// Which tools the agent has in a conversation.
async fn tools_of(config: &Config) -> Vec<String> {
    let mut wiring = Wiring::default();
    wiring.connect_mcp = false;
    let wired = config.wire(config.open_store().await.unwrap(), wiring).await.unwrap();
    let runtime = wired.builder.build().await.unwrap();
    let (_, setup, _) = runtime.planner().parent(&Conversation::default()).await.unwrap();
    runtime.shutdown().await;
    subagent_plan::Permissions::of(&setup).unwrap().grant.tools().to_vec()
}

async fn tools_with(mut config: Value) -> Vec<String> {
    config["store"]["url"] = json!(":memory:");
    config["agents"]["defaults"]["model"] = json!("lab/m");
    config["models"]["providers"]["lab"]["baseUrl"] = json!("http://lab.test/v1");
    config["env"]["BRAVE_API_KEY"] = json!("key-of-brave");
    config["tools"]["web"]["search"]["provider"] = json!("brave");
    let home = home_with(&[("config.json5", &config.to_string()), ("work/MEMORY.md", "notes")]);
    let mut config = load_among(home.path(), None, &[]).unwrap();
    config.agents_mut()[0].workspace = home.path().join("work");
    tools_of(&config).await
}

#[test]
fn every_key_is_read_or_knowingly_skipped() {
    for (owner, keys) in KEYS {
        for key in keys.split_whitespace() {
            let config =
                read(&setting(&format!("{owner}.{key}"), Value::Null).to_string()).unwrap();
            // A section for Discord with one key has no token.
            let mut warnings = config.warnings().to_vec();
            warnings.retain(|warning| !warning.contains("so Discord is not started"));
            assert_eq!(warnings, [""; 0], "{owner}.{key}");
        }
    }
}

#[test]
fn every_section_loads_and_one_without_a_counterpart_is_listed_as_skipped() {
    for name in HEEDED.split_whitespace() {
        let empty = if name == "bindings" { json!([]) } else { json!({}) };
        assert_eq!(read(&setting(name, empty).to_string()).unwrap().warnings(), [""; 0]);
    }
    for name in WITHOUT_COUNTERPART.split_whitespace() {
        let config = read(&setting(name, json!({})).to_string()).unwrap();
        assert_eq!(config.skipped_sections(), [name]);
    }
}

/// The config of a bot that answers the user 1, with one more key.
fn with_bot(key: &str, value: Value) -> Config {
    let mut config = setting(key, value);
    config["channels"]["discord"]["token"] = json!("token-of-the-bot");
    config["channels"]["discord"]["allowFrom"] = json!(["1"]);
    read(&config.to_string()).unwrap()
}

#[test]
fn every_key_of_a_discord_place_is_read_or_knowingly_skipped() {
    for (place, keys) in DISCORD_PLACES {
        for key in keys.split_whitespace() {
            let config = with_bot(&format!("channels.discord.{place}.{key}"), Value::Null);
            assert_eq!(config.warnings(), [""; 0]);
        }
    }
}

#[test]
fn each_restriction_on_discord_closes_its_place_or_takes_tools_away() {
    let terms = |key: &str, value: Value, server: Option<&str>| {
        let bot = with_bot(&format!("channels.discord.{key}"), value).discord().unwrap();
        bot.and_then(|bot| bot.terms("1", server, "20"))
    };
    for server in [None, Some("10")] {
        assert!(terms("name", json!("bot"), server).unwrap().restrictions.is_empty());
        assert!(terms("enabled", json!(false), server).is_none());
        let no_messages = terms("actions.messages", json!(false), server).unwrap();
        assert_eq!(no_messages.restrictions.len(), 1);
    }
    assert!(terms("dmPolicy", json!("disabled"), None).is_none());
    assert!(terms("dm.enabled", json!(false), None).is_none());
    for (key, value) in [
        ("groupPolicy", json!("disabled")),
        ("groupPolicy", json!("allowlist")),
        ("guilds.11", json!({})),
        ("guilds.10.users", json!(["2"])),
        ("guilds.10.roles", json!(["7"])),
        ("guilds.10.channels.21", json!({})),
        ("guilds.10.channels.20.enabled", json!(false)),
        ("guilds.10.channels.20.users", json!(["2"])),
        ("guilds.10.channels.20.roles", json!(["7"])),
    ] {
        assert!(terms(key, value, Some("10")).is_none(), "{key}");
    }
    for (place, _) in DISCORD_PLACES {
        for key in ["tools", "toolsBySender.*"] {
            let terms = terms(&format!("{place}.{key}"), json!({"deny": ["exec"]}), Some("10"));
            assert_eq!(terms.unwrap().restrictions.len(), 1, "{place}.{key}");
        }
    }
    for key in ["actions.threads", "threadBindings.enabled"] {
        let config = with_bot(&format!("channels.discord.{key}"), json!(false));
        assert!(config.discord().unwrap().unwrap().threads.is_none(), "{key}");
    }
}

#[test]
fn a_place_that_is_bound_to_another_agent_has_no_tools() {
    let binding = |agent: &str, mut place: Value| {
        place["channel"] = json!("discord");
        with_bot("bindings", json!([{"agentId": agent, "match": place}]))
    };
    let places = [(None, "30"), (Some("10"), "20"), (Some("10"), "21"), (Some("11"), "22")];
    for (agent, place, expected) in [
        ("guest", json!({}), [1, 1, 1, 1]),
        ("guest", json!({"guildId": "10"}), [0, 1, 1, 0]),
        ("guest", json!({"peer": {"kind": "channel", "id": "21"}}), [0, 0, 1, 0]),
        ("guest", json!({"peer": {"kind": "direct", "id": "1"}}), [1, 0, 0, 0]),
        ("guest", json!({"peer": {"kind": "channel", "id": "*"}}), [1, 1, 1, 1]),
        ("Main", json!({}), [0, 0, 0, 0]),
    ] {
        let config = binding(agent, place.clone());
        assert_eq!(config.warnings().len(), usize::from(agent == "guest"));
        let bot = config.discord().unwrap().unwrap();
        let layers = places
            .map(|(server, channel)| bot.terms("1", server, channel).unwrap().restrictions.len());
        assert_eq!(layers, expected, "{place}");
    }
}

#[tokio::test]
async fn each_restriction_on_tools_takes_its_tool_away() {
    let unrestricted = tools_with(json!({})).await;
    let no_write = json!({"deny": ["write"]});
    for (key, value, tool) in [
        ("tools.profile", json!("minimal"), "write"),
        ("tools.allow", json!(["read"]), "write"),
        ("tools.deny", json!(["group:fs"]), "write"),
        ("tools.byProvider.lab", no_write.clone(), "write"),
        ("tools.toolsBySender.*", no_write.clone(), "write"),
        ("tools.toolsBySender", json!({"id:1": {}, "id:2": {"allow": ["read"]}}), "write"),
        ("agents.entries.main.tools.toolsBySender.name:guest", no_write.clone(), "write"),
        ("agents.entries.main.tools", no_write.clone(), "write"),
        ("tools.exec.mode", json!("ask"), "exec"),
        ("tools.exec.security", json!("allowlist"), "exec"),
        ("tools.exec.host", json!("node"), "exec"),
        ("tools.sessions.visibility", json!("self"), "sessions_history"),
        ("tools.web.fetch.enabled", json!(false), "web_fetch"),
        ("tools.web.search.enabled", json!(false), "web_search"),
        ("tools.message.actions.allow", json!(["react"]), "message"),
        ("proxy.proxyUrl", json!("http://proxy.test"), "web_fetch"),
        ("plugins.enabled", json!(false), "web_search"),
        ("plugins.allow", json!(["other"]), "web_search"),
        ("plugins.deny", json!(["brave"]), "web_search"),
        ("plugins.entries.brave.enabled", json!(false), "web_search"),
        ("plugins.slots.memory", json!("none"), "memory_search"),
        ("memory.search.enabled", json!(false), "memory_search"),
        ("agents.entries.main.memory.search.enabled", json!(false), "memory_search"),
        ("agents.defaults.sandbox", json!({"mode": "all", "workspaceAccess": "ro"}), "write"),
        ("agents.defaults.sandbox", json!({"mode": "all", "workspaceAccess": "none"}), "read"),
    ] {
        assert!(unrestricted.contains(&tool.into()), "{tool}: {unrestricted:?}");
        assert!(!tools_with(setting(key, value)).await.contains(&tool.into()), "{key}");
    }
}

#[test]
fn a_browser_that_cannot_be_kept_from_blocked_hosts_is_removed() {
    for (server, is_removed) in [("url: 'http://browser.test/'", true), ("command: 'b'", false)] {
        let text = format!(
            "{{browser: {{ssrfPolicy: {{blockedHostnames: ['ads.test']}}}},
              mcp: {{servers: {{browser: {{{server}}}}}}}}}"
        );
        let config = read(&text).unwrap();
        let denied = &config.agents()[0].policy.agent.rules.deny;
        assert_eq!(denied.contains(&"@browser".into()), is_removed);
    }
}

#[test]
fn a_browser_that_must_run_no_scripts_is_removed() {
    let text = "{browser: {evaluateEnabled: false}, mcp: {servers: {browser: {command: 'b'}}}}";
    assert!(read(text).unwrap().agents()[0].policy.agent.rules.deny.contains(&"@browser".into()));
}

#[tokio::test]
async fn a_blocked_host_is_not_fetched_and_geminis_api_is_reached_at_its_compatible_path() {
    let server = MockServer::from_fn(|request| match request.tool_results().first() {
        Some(result) => Reply::text(&result.content),
        None => Reply::call("web_fetch", json!({"url": "http://127.0.0.1:1/"})),
    });
    let config = json!({
        "store": {"url": ":memory:"},
        "models": {"providers": {"lab": {"baseUrl": server.base_url(), "api": "google-generative-ai"}}},
        "agents": {"defaults": {"model": "lab/m"}},
        "tools": {"web": {"fetch": {"ssrfPolicy": {"blockedHostnames": ["127.0.0.1"]}}}},
    });
    let config = read(&config.to_string()).unwrap();
    let wired = config.wire(config.open_store().await.unwrap(), Wiring::default()).await.unwrap();
    let runtime = wired.builder.build().await.unwrap();
    let result = runtime.run(Task::new("g").instructions("i").allow(["web_fetch"])).await.unwrap();
    assert!(format!("{result:?}").contains("listed in blockedHostnames"), "{result:?}");
    assert_eq!(server.requests()[0].path, "/v1beta/openai/chat/completions");
}

#[test]
fn the_model_policy_takes_aliases_and_an_agents_own_replaces_it() {
    let config = read(
        "{agents: {entries: {main: {}, free: {modelPolicy: {allow: []}}}, defaults: {
            thinkingDefault: 'ultra', models: {'a/big': {alias: 'big'}},
            modelPolicy: {allow: ['big', 'b/team/*']}}}}",
    )
    .unwrap();
    let [main, free] = config.agents() else { panic!() };
    let names = ["a/big", "b/team/x", "b/x", "c/big"];
    assert_eq!(names.map(|name| main.allows_model(name)), [true, true, false, false]);
    assert!(free.allows_model("c/big"));
    assert_eq!(main.thinking, Some(Thinking::Max));
}

#[tokio::test]
async fn search_settings_are_found_in_their_plugins() {
    for plugin in [
        "brave: {config: {webSearch: {apiKey: 'key-of-brave'}}}",
        "searxng: {config: {webSearch: {baseUrl: 'http://search.test'}}}",
    ] {
        let text = format!(
            "{{store: {{url: ':memory:'}}, agents: {{defaults: {{model: 'ollama/m'}}}},
              plugins: {{entries: {{{plugin}}}}}}}"
        );
        assert!(tools_of(&read(&text).unwrap()).await.contains(&"web_search".into()), "{plugin}");
    }
}

#[test]
fn discord_takes_its_variable_or_its_one_account() {
    let bot = |section: &str| {
        let home = home_with(&[("config.json5", &format!("{{channels: {{{section}}}}}"))]);
        load_among(home.path(), None, &[("DISCORD_BOT_TOKEN", "from-env")]).unwrap().discord()
    };
    assert!(bot("").unwrap().is_none());
    assert_eq!(bot("discord: {enabled: true}").unwrap().unwrap().token, "from-env");
    let section = "discord: {allowFrom: ['1', '2'], dmPolicy: 'disabled', accounts: {
        work: {token: 'of-work', allowFrom: ['2']}, old: {enabled: false}}}";
    let one = bot(section).unwrap().unwrap();
    assert_eq!((one.token.as_str(), &one.allow_from[..]), ("of-work", &["2".to_owned()][..]));
    assert!(one.terms("2", None, "9").is_none());
    let two = bot("discord: {accounts: {a: {token: 'a'}, b: {token: 'b'}}}");
    assert!(two.unwrap().is_none());
    let own = bot("discord: {token: 'own', accounts: {a: {token: 'a'}}}");
    assert_eq!(own.unwrap().unwrap().token, "own");
}

#[test]
fn a_limit_that_no_tool_stands_for_gives_a_warning() {
    for key in [
        "agents.defaults.skills",
        "commands.allowFrom",
        "channels.discord.execApprovals.approvers",
        "channels.discord.guilds.10.channels.20.skills",
        "channels.discord.inboundWorker.runTimeoutMs",
        "channels.discord.proxy",
        "commands.ownerAllowFrom",
        "commands.text",
        "session.sendPolicy",
    ] {
        let mut config = setting(key, json!([]));
        config["channels"]["discord"]["token"] = json!("t");
        let config = read(&config.to_string()).unwrap();
        assert!(config.warnings()[0].contains(&format!("{key}: is not enforced")), "{key}");
    }
}

#[test]
fn a_restricting_value_is_enforced_or_warned_of() {
    for (key, value) in [
        ("acp.dispatch.enabled", json!(false)),
        ("agents.defaults.mediaMaxMb", json!(1)),
        ("agents.defaults.pdfMaxMb", json!(1)),
        ("agents.defaults.pdfMaxPages", json!(1)),
        ("agents.defaults.sandbox.docker.memory", json!("1g")),
        ("agents.defaults.sandbox.docker.pidsLimit", json!(64)),
        ("agents.defaults.timeoutSeconds", json!(60)),
        ("browser.ssrfPolicy.hostnameAllowlist", json!(["a.test"])),
        ("gateway.auth.password", json!("a-password")),
        ("gateway.auth.rateLimit", json!({"maxAttempts": 3})),
        ("gateway.auth.identityScopes", json!({})),
        ("gateway.auth.trustedProxy", json!({"allowUsers": []})),
        ("gateway.controlUi.enabled", json!(false)),
        ("gateway.roles", json!({"default": "guest"})),
        ("gateway.tls.enabled", json!(true)),
        ("gateway.tools.deny", json!(["exec"])),
        ("logging.redactPatterns", json!(["acct-[0-9]+"])),
        ("secrets.egressProxy.allowedHosts", json!(["a.test"])),
        ("session.agentToAgent.maxPingPongTurns", json!(0)),
        ("session.maintenance", json!({"pruneAfter": "7d"})),
        ("session.reset", json!({"mode": "daily"})),
        ("session.resetByChannel", json!({"discord": {"mode": "daily"}})),
        ("session.resetByType", json!({"group": {"mode": "daily"}})),
        ("skills.entries.deploy.enabled", json!(false)),
        ("skills.limits", json!({"maxSkillsInPrompt": 1})),
        ("tools.exec.timeoutSeconds", json!(5)),
        ("tools.sessions_spawn.attachments.enabled", json!(false)),
        ("tools.sessions_spawn.attachments.maxFileBytes", json!(1)),
        ("tools.sessions_spawn.attachments.maxFiles", json!(1)),
        ("tools.sessions_spawn.attachments.maxTotalBytes", json!(1)),
    ] {
        let warnings = read(&setting(key, value).to_string()).unwrap().warnings().join("\n");
        assert!(warnings.contains(key) && warnings.contains("enforced"), "{key}: {warnings}");
    }
    let config = read("{browser: {enabled: false}}").unwrap();
    assert!(config.agents()[0].policy.agent.rules.deny.contains(&"@browser".into()));
    for key in ["acp.dispatch.enabled", "skills.entries.deploy.enabled"] {
        assert_eq!(read(&setting(key, json!(true)).to_string()).unwrap().warnings(), [""; 0]);
    }
}
