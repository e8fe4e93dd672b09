//! Configs as users write them, through to the requests that a server receives.
#![cfg(test)]

mod model_choice;
mod openclaw;

use std::path::Path;

use subagent_protocol::Task;
use subagent_testkit::{MockServer, Reply};
use subagent_wiring::{Config, ConfigError, Sources, Verdict, Wiring};
use tempfile::{TempDir, tempdir};

fn home_with(files: &[(&str, &str)]) -> TempDir {
    let home = tempdir().unwrap();
    for (name, text) in files {
        let path = home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    home
}

fn load(home: &Path, agent: Option<&str>, url: &str) -> Result<Config, ConfigError> {
    load_among(home, agent, &[("HOME", "/nowhere"), ("LAB_KEY", "key-of-lab"), ("LAB_URL", url)])
}

fn load_among(
    home: &Path,
    agent: Option<&str>,
    variables: &[(&str, &str)],
) -> Result<Config, ConfigError> {
    let mut sources = Sources::default();
    sources.home = Some(home.into());
    sources.agent = agent.map(String::from);
    Config::load_with(&sources, |name| {
        variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into())
    })
}

fn read(text: &str) -> Result<Config, ConfigError> {
    load(home_with(&[("config.json5", text)]).path(), None, "")
}

#[test]
fn no_config_creates_nothing_and_means_the_local_model() {
    let folder = tempdir().unwrap();
    let config = load(&folder.path().join("home"), None, "").unwrap();
    assert!(
        config.uses_default_local_model() && config.path().is_none() && !config.home().exists()
    );
}

#[test]
fn the_manuals_example_loads_also_as_windows_saves_it() {
    let manual = std::fs::read_to_string("../../docs/config.md").unwrap();
    let example = manual.split("```").nth(1).unwrap().trim_start_matches("json5");
    for text in [example.into(), format!("\u{feff}{}", example.replace('\n', "\r\n"))] {
        let config = read(&text).unwrap();
        assert_eq!(config.warnings(), [""; 0]);
        assert_eq!(config.agents()[1].subagents.max_spawn_depth, 2);
    }
}

#[test]
fn bad_input_names_its_place_and_cause() {
    for (text, expected) in [
        (
            "{agents:{defaults:{subagents:{maxSpawnDepth:9}}}}",
            "maxSpawnDepth: must be a whole number from 1 to 5",
        ),
        ("{agents:{defaults:{subagents:{budget:{max_runs:1}}}}}", "a budget has maxTokens"),
        ("{agents:{defaults:{subagents:{budget:{maxCostUsd:0}}}}}", "must be above 0"),
        ("{agents:{defaults:{workspace:'gone'}}}", "is not a folder"),
        ("{tools:{allow:[]}}", "tools.allow: an empty list is ambiguous"),
        ("{tools:{deny:['@wbe']}}", "tools.deny: unknown set"),
        ("{$include:'config.json5'}", "includes itself"),
        ("{} x", "is not valid JSON5"),
        (&"[".repeat(100_000), "limit of 128"),
        (&" ".repeat(2 << 20), "limit of 1 MiB"),
    ] {
        let message = read(text).unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("config.json5"), "{message}");
    }
}

#[test]
fn includes_keep_every_deny_and_a_slip_names_its_own_file() {
    let main = "{tools:{$include:'t.json5',deny:['exec']},store:{url:'postgres://me:p%40ss@db.test/runs'}}";
    let home = home_with(&[("config.json5", main), ("t.json5", "{deny:['write'],alow:[]}")]);
    let config = load(home.path(), None, "").unwrap();
    assert_eq!(config.agents()[0].policy.global.rules.deny, ["write", "exec"]);
    assert!(config.warnings()[0].ends_with(
        "t.json5: tools.alow: unknown key, which is ignored; the nearest key is \"allow\""
    ));
    assert_eq!(config.store_label(), "postgres://db.test/runs");
}

#[tokio::test]
async fn doctor_names_the_values_that_are_too_ordinary_to_mask() {
    let text = "{env:{DB_PASSWORD:'postgres',SHOP_KEY:'k9-Xq2-vT7m'},store:{url:':memory:'},\
        models:{providers:{lab:{baseUrl:'http://lab.test/v1',apiKey:'sk-no-key-required'}}}}";
    let home = home_with(&[("config.json5", text)]);
    let config = load(home.path(), None, "").unwrap();
    let wired = config.wire(config.open_store().await.unwrap(), Wiring::default()).await.unwrap();
    let checks = wired.services.checks().await;
    let check = checks.iter().find(|check| check.name == "secrets").unwrap();
    let detail = "too short or too ordinary to be masked: models.providers.lab.apiKey, DB_PASSWORD";
    assert_eq!((check.verdict, &*check.detail), (Verdict::Warn, detail));

    let runtime = wired.builder.build().await.unwrap();
    assert_eq!(runtime.secrets().mask("postgres:16 k9-Xq2-vT7m"), "postgres:16 [redacted]");
    runtime.shutdown().await;
}

#[tokio::test]
async fn an_openclaw_config_runs_each_agent_with_its_own_key() {
    let profiles = r#"{"version":1,"profiles":{"a":{"provider":"lab","type":"api_key","key":"key-of-coder"}}}"#;
    let home = home_with(&[
        ("config.json5", include_str!("openclaw.json")),
        ("agents/coder/agent/auth-profiles.json", profiles),
    ]);
    for (agent, key) in [(None, "key-of-lab"), (Some("Coder"), "key-of-coder")] {
        let server = MockServer::new([Reply::text("Done.")]);
        let config = load(home.path(), agent, &server.base_url()).unwrap();
        assert!(matches!(config.warnings(), [only] if only.contains("tools.exec.security")));
        assert!(config.skipped_sections().contains(&"channels".into()));
        assert!(config.gateway().unwrap_err().to_string().contains("GATEWAY_TOKEN"));
        let wired =
            config.wire(config.open_store().await.unwrap(), Wiring::default()).await.unwrap();
        assert!(wired.warnings[0].contains("tickets"));
        let checks = wired.services.checks().await;
        let failed = checks.iter().filter(|check| check.verdict == Verdict::Fail);
        assert_eq!(
            failed.map(|check| &check.name).collect::<Vec<_>>(),
            ["credentials guest lab/big", "mcp tickets"]
        );

        let runtime = wired.builder.build().await.unwrap();
        let task = Task::new("Go.").instructions("Work.").allow(["*"]);
        assert_eq!(runtime.run(task).await.unwrap().output, "Done.");
        let request = &server.requests()[0];
        assert_eq!(request.header("authorization"), Some(&*format!("Bearer {key}")));
        assert!(
            request.offers("read")
                && !request.offers("exec")
                && request.body.get("temperature").is_none()
        );
        assert_eq!(runtime.secrets().mask(key), "[redacted]");
        runtime.shutdown().await;
    }
}

#[test]
fn a_harness_that_cannot_run_as_described_is_left_out_with_a_warning() {
    let config = read(
        r#"{
          acp: { enabled: true, backend: "acpx", defaultAgent: "Mine", allowedAgents: ["mine", "codex", "gemini"],
            agents: { mine: { command: "mine" }, gemini: { env: { KEY: "${UNSET}" } } } },
          agents: { entries: {
            plain: { runtime: { type: "acp" } },
            codex: { runtime: { type: "acp" }, tools: { deny: ["exec"] } },
            other: { runtime: { type: "acp", acp: { agent: "claude" } } },
          } },
        }"#,
    )
    .unwrap();
    let targets = config.agents()[0].subagents.harnesses.iter();
    let targets: Vec<_> = targets.map(|it| (it.id.as_str(), it.model.as_str())).collect();
    assert_eq!(targets, [("plain", "acp/mine"), ("mine", "acp/mine")]);
    let warnings = config.warnings().join("\n");
    for cause in ["UNSET is not set", "cannot bind a harness", "open no harness \"claude\""] {
        assert!(warnings.contains(cause), "{warnings}");
    }
    let error = read("{acp: {enabled: true, agents: {mine: {}}}}").unwrap_err().to_string();
    assert!(error.contains("acp.agents.mine: needs a command"), "{error}");
}

#[test]
fn a_harness_and_the_browser_are_known_in_any_letter_case() {
    let config = read("{agents: {entries: {main: {}, codex: {runtime: {type: 'ACP'}}}}}").unwrap();
    assert_eq!(config.agents().len(), 1);
    let error =
        read("{mcp: {servers: {Browser: {command: 'b'}}}, tools: {deny: ['@mcp_browser']}}");
    assert!(error.unwrap_err().to_string().contains("unknown set"));
}

#[tokio::test]
async fn tools_cannot_touch_a_config_its_keys_or_a_store_in_the_workspace() {
    let server = MockServer::from_fn(|request| match request.turn() {
        0 => Reply::call("read", r#"{"path": "notes.txt"}"#)
            .and_call("read", r#"{"path": "agent.json5"}"#)
            .and_call("read", r#"{"path": "agents/main/agent/auth-profiles.json"}"#)
            .and_call("write", r#"{"path": "more/tools.json5", "content": "{}"}"#)
            .and_call("write", r#"{"path": "runs.db-wal", "content": "x"}"#),
        _ => Reply::text("Done."),
    });
    let main = "{$include: 'more/tools.json5', store: {url: 'runs.db'},
        agents: {defaults: {model: 'lab/big'}}, models: {providers: {lab: {baseUrl: '${URL}'}}}}";
    let workspace = home_with(&[
        ("notes.txt", "Open to all."),
        ("agent.json5", main),
        ("more/tools.json5", "{tools: {deny: ['exec'], fs: {hide: ['!*.json5']}}}"),
        ("agents/main/agent/auth-profiles.json", "{}"),
    ]);
    let (home, mut sources) = (tempdir().unwrap(), Sources::default());
    sources.home = Some(home.path().into());
    sources.config = Some(workspace.path().join("agent.json5"));
    sources.workspace = Some(workspace.path().into());
    let config = Config::load_with(&sources, |name| (name == "URL").then(|| server.base_url()));
    let config = config.unwrap();
    let wired = config.wire(config.open_store().await.unwrap(), Wiring::default()).await.unwrap();
    let runtime = wired.builder.build().await.unwrap();
    runtime.run(Task::new("Go.").instructions("Work.").allow(["@fs"])).await.unwrap();

    let requests = server.requests();
    let results = requests[1].tool_results();
    let hidden: Vec<_> =
        results.iter().map(|result| result.content.contains("is hidden")).collect();
    assert_eq!(hidden, [false, true, true, true, true], "{results:?}");
    runtime.shutdown().await;
}

#[test]
fn a_short_name_resolves_where_it_means_one_model() {
    let resolve = |providers: &str, name: &str| {
        read(&format!("{{models:{{providers:{{{providers}}}}}}}")).unwrap().resolve_model(name)
    };
    let lab =
        |name: &str| format!("{name}:{{baseUrl:'http://lab.test/v1',models:[{{id:'gpt-5.2'}}]}},");
    for (providers, name, expected) in [
        ("", "sonnet", "anthropic/claude-sonnet-5-5"),
        ("", "gpt-5.2", "openai/gpt-5.2"),
        ("", "a/b", "a/b"),
        ("openrouter:{apiKey:'k'}", "Opus", "openrouter/anthropic/claude-opus-5.5"),
        ("openrouter:{apiKey:'k'},anthropic:{apiKey:'k'}", "opus", "anthropic/claude-opus-5-5"),
        ("anthropic:{models:[{id:'claude-haiku-4-5'}]}", "haiku", "anthropic/claude-haiku-4-5"),
        (&lab("lab"), "gpt-5.2", "lab/gpt-5.2"),
    ] {
        assert_eq!(resolve(providers, name).unwrap(), expected);
    }
    let choices = resolve(&(lab("a") + &lab("b")), "gpt-5.2").unwrap_err().choices;
    assert_eq!(choices, ["a/gpt-5.2", "b/gpt-5.2"]);
    let error = resolve("", "sonet").unwrap_err().to_string();
    assert_eq!(error, r#"unknown model "sonet"; write provider/id, or one of: local"#);
}

#[test]
fn usable_models_have_a_key_and_what_the_config_says_of_them() {
    let config = read(
        "{models:{providers:{
            anthropic:{apiKey:'k',models:[
                {id:'claude-sonnet-5',contextWindow:50000,input:['text'],cost:{input:10}},
            ]},
            groq:{baseUrl:'http://lab.test/v1',models:[
                {id:'claude-x',input:['text','Image','smell'],cost:{input:10,output:20}},
            ]},
        }}}",
    )
    .unwrap();
    assert!(config.warnings()[0].contains(r#""smell" is ignored"#));
    let models = config.usable_models();
    let facts = |name: &str| {
        let model = models.iter().find(|model| model.name == name).unwrap();
        let prices = model.prices.unwrap();
        let prices = [prices.input, prices.output, prices.cache_read, prices.cache_write];
        (model.context_window.unwrap(), model.inputs.image, prices)
    };
    assert_eq!(facts("anthropic/claude-opus-5"), (1_000_000, true, [5.0, 25.0, 0.5, 6.25]));
    assert_eq!(facts("anthropic/claude-sonnet-5"), (50_000, false, [10.0, 10.0, 1.0, 12.5]));
    // A server of one's own needs no key for having a preset's name.
    assert_eq!(facts("groq/claude-x"), (128_000, true, [10.0, 20.0, 1.0, 12.5]));
    assert_eq!(models.iter().filter(|model| model.provider() != "anthropic").count(), 1);
}

#[test]
fn the_examples_about_models_load() {
    let manual = std::fs::read_to_string("../../docs/models.md").unwrap();
    for example in manual.split("```").filter_map(|block| block.strip_prefix("json5")) {
        let config = read(&example.replace("AZURE_OPENAI_API_KEY", "LAB_KEY")).unwrap();
        assert_eq!(config.warnings(), [""; 0]);
        assert!(config.usable_models()[0].prices.is_some(), "{example}");
    }
}
