//! Saving a model, the variable that names one, and offers.

use std::fs::read_to_string;
use std::path::Path;

use subagent_providers::Preset;
use subagent_wiring::Config;

use crate::{home_with, load_among, read};

const FILE: &str = "config.json5";
const KEY: (&str, &str) = ("ANTHROPIC_API_KEY", "key-of-anthropic");
const MODEL: &str = "anthropic/claude-sonnet-4-6";

fn with_key(home: &Path) -> Config {
    load_among(home, None, &[KEY]).unwrap()
}

#[test]
fn a_model_is_saved_at_the_key_that_decides_and_fallbacks_stay() {
    let part = "{defaults: {model: {primary: 'a/old', fallbacks: ['a/spare']}}}";
    for (text, key, fallbacks) in [
        ("", "agents.defaults.model", 0),
        ("{agents: {defaults: {model: 'a/old'}}}", "agents.defaults.model", 0),
        ("{agents: {defaults: {model: {fallbacks: ['a/b']}}}}", "agents.defaults.model.primary", 1),
        ("{agents: {$include: 'part.json5'}}", "agents.defaults.model.primary", 1),
        ("{agents: {list: [{id: 'b'}, {id: 'Main', model: 'a/old'}]}}", "agents.list[1].model", 0),
        ("{agents: {entries: {Main: {model: {}}}}}", "agents.entries.Main.model.primary", 0),
    ] {
        let home = home_with(&[(FILE, text), ("part.json5", part)]);
        let saved = with_key(home.path()).save_model("claude-sonnet-4-6").unwrap();
        assert_eq!((saved.model.as_str(), saved.key.as_str()), (MODEL, key));
        assert_eq!(saved.warnings, [""; 0]);
        let config = with_key(home.path());
        assert_eq!(config.agents()[0].models[0], MODEL, "{text}");
        assert_eq!(config.agents()[0].models.len(), 1 + fallbacks, "{text}");
        assert_eq!(read_to_string(home.path().join("part.json5")).unwrap(), part);
    }
}

#[test]
fn a_choice_that_cannot_work_changes_nothing() {
    let text = "{agents: {list: {$include: 'list.json5'}}}";
    let home = home_with(&[(FILE, text), ("list.json5", "[{id: 'main', model: 'a/old'}]")]);
    for (name, cause) in [
        ("nowhere/m", "unknown model"),
        ("openai/gpt-5", "set OPENAI_API_KEY"),
        (MODEL, "set agents.list[0].model to"),
    ] {
        let error = with_key(home.path()).save_model(name).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(read_to_string(home.path().join(FILE)).unwrap(), text);
    }
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link_and_the_file_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let home = home_with(&[("dotfiles/real.json5", "{}")]);
    let real = home.path().join("dotfiles/real.json5");
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, home.path().join(FILE)).unwrap();
    with_key(home.path()).save_model(MODEL).unwrap();
    assert!(home.path().join(FILE).is_symlink());
    assert!(read_to_string(&real).unwrap().contains(MODEL));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn the_variable_wins_over_the_config_but_not_over_the_model_policy() {
    let text = "{agents: {defaults: {model: {primary: 'a/old', fallbacks: ['a/spare']},
        subagents: {model: 'a/small'}, modelPolicy: {allow: ['a/*']}}}}";
    let home = home_with(&[(FILE, text)]);
    let config = load_among(home.path(), None, &[("SUBAGENT_MODEL", "a/new")]).unwrap();
    assert_eq!(config.agents()[0].models, ["a/new", "a/spare"]);
    assert_eq!(config.agents()[0].subagents.models[0], "a/new");
    let refused = load_among(home.path(), None, &[("SUBAGENT_MODEL", "b/new")]).unwrap_err();
    assert!(refused.to_string().starts_with("SUBAGENT_MODEL: b/new is not in modelPolicy.allow"));
}

#[test]
fn a_key_is_offered_and_never_chosen() {
    let folder = home_with(&[]);
    let home = folder.path().join("new");
    assert_eq!(load_among(&home, None, &[]).unwrap().model_offers(), []);
    let config = with_key(&home);
    assert!(config.uses_default_local_model());
    let offer = config.model_offers().remove(0);
    assert!(offer.model.starts_with("anthropic/claude-sonnet-") && !offer.is_declined);
    config.decline_offer(&offer).unwrap();
    assert!(with_key(&home).model_offers()[0].is_declined);
    config.save_model(&offer.model).unwrap();
    assert_eq!(with_key(&home).model_offers(), []);
}

#[test]
fn every_preset_that_needs_a_key_has_an_offer() {
    for preset in Preset::ALL.iter().filter(|preset| preset.needs_key) {
        let variables = [(preset.key_variables[0], "some-key")];
        let offers = load_among(home_with(&[]).path(), None, &variables).unwrap().model_offers();
        assert_eq!(offers.len(), 1, "{}", preset.name);
        assert!(!offers[0].model.ends_with("/sonnet"), "{offers:?}");
    }
}

#[test]
fn an_empty_file_gives_a_warning() {
    for text in ["", "\u{feff}\r\n"] {
        assert!(read(text).unwrap().warnings()[0].ends_with("is empty, so it sets nothing"));
    }
}

/// The model and warnings of a child whose requester runs on `lab/m` or `own_model`, and asks for `asked`.
async fn child_model(
    mut config: serde_json::Value,
    own_model: Option<&str>,
    asked: &str,
) -> (String, String) {
    config["store"]["url"] = ":memory:".into();
    config["agents"]["defaults"]["model"]["primary"] = "lab/m".into();
    config["models"]["providers"]["lab"]["baseUrl"] = "http://lab.test/v1".into();
    let profile = format!("---\nname: asker\ndescription: Asks.\nmodel: {asked}\n---\nHelp.\n");
    let home =
        home_with(&[(FILE, &config.to_string()), ("work/.claude/agents/asker.md", &profile)]);
    let keys = [KEY, ("XAI_API_KEY", "key-of-xai"), ("OPENROUTER_API_KEY", "key-of-openrouter")];
    let mut config = load_among(home.path(), None, &keys).unwrap();
    assert_eq!(config.warnings(), [""; 0]);
    let agent = &mut config.agents_mut()[0];
    agent.workspace = home.path().join("work");
    if let Some(model) = own_model {
        agent.models = vec![model.into()];
    }
    let wired = config.wire(config.open_store().await.unwrap(), Default::default()).await.unwrap();
    let runtime = wired.builder.build().await.unwrap();
    let mut task = subagent_protocol::Task::new("g");
    task.profile = Some("asker".into());
    let spawn = subagent_plan::Spawn::background(task);
    let result = runtime.planner().child(&spawn, None).await.unwrap().run.unwrap().result;
    runtime.shutdown().await;
    (result.model, result.warnings.join("\n"))
}

#[tokio::test]
async fn a_profile_spends_no_key_that_the_user_did_not_choose() {
    use serde_json::json;
    for (asked, provider) in
        [("opus", "anthropic"), ("claude-opus-5", "anthropic"), ("xai/grok-4.5", "xai")]
    {
        let (model, warnings) = child_model(json!({}), None, asked).await;
        assert_eq!(model, "lab/m");
        assert!(warnings.contains(&format!("add `{provider}: {{}}`")), "{warnings}");
    }
    let opus = "anthropic/claude-opus-5-5";
    let entry = |name: &str| json!({"models": {"providers": {name: {}}}});
    let defaults = |defaults| json!({"agents": {"defaults": defaults}});
    for (config, own_model, asked, expected) in [
        (json!({}), None, MODEL, MODEL),
        (json!({}), Some("sonnet"), "opus", opus),
        (entry("anthropic"), None, "opus", opus),
        (entry("openrouter"), None, "opus", "openrouter/anthropic/claude-opus-5.5"),
        (entry("xai"), None, "xai/grok-4.5", "xai/grok-4.5"),
        (defaults(json!({"model": {"fallbacks": [MODEL]}})), None, "opus", opus),
        (defaults(json!({"models": {MODEL: {"alias": "mid"}}})), None, "opus", opus),
        (defaults(json!({"modelPolicy": {"allow": ["anthropic/*"]}})), None, "opus", opus),
    ] {
        assert_eq!(child_model(config, own_model, asked).await.0, expected);
    }
}

#[test]
fn the_model_policy_takes_short_names() {
    let config = read("{agents: {defaults: {modelPolicy: {allow: ['Sonnet']}}}}").unwrap();
    config.check_model_policy("sonnet").unwrap();
    config.check_model_policy("opus").unwrap_err();
}

#[test]
fn a_preset_at_another_address_stays_a_preset() {
    let home = home_with(&[(
        FILE,
        "{models: {providers: {xai: {baseUrl: 'https://eu-west-1.api.x.ai/v1'}}}}",
    )]);
    let keyless = load_among(home.path(), None, &[]).unwrap();
    let error = keyless.save_model("xai/grok-4.5").unwrap_err().to_string();
    assert!(error.contains("XAI_API_KEY"), "{error}");
    let config = load_among(home.path(), None, &[("XAI_API_KEY", "key-of-xai")]).unwrap();
    assert_eq!(config.resolve_model("grok-4.5").unwrap(), "xai/grok-4.5");
    assert!(config.usable_models().iter().any(|model| model.name == "xai/grok-4.5"));
}

#[test]
fn a_server_of_ones_own_may_have_the_name_of_a_later_preset() {
    let own = "{models: {providers: {mistral: {baseUrl: 'http://127.0.0.1:8000/v1'}}}}";
    let home = home_with(&[(FILE, own)]);
    let keyless = load_among(home.path(), None, &[]).unwrap();
    assert!(keyless.save_model("mistral/mine").is_ok());
}
