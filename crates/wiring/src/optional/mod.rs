//! The parts that a Cargo feature can leave out. Each has a stand-in in `without`, with the same items.
//!
//! A stand-in whose section of the config is set says which feature is missing.

#[cfg_attr(not(feature = "acp"), path = "without/acp.rs")]
pub(crate) mod acp;
#[cfg_attr(not(feature = "schedule"), path = "without/cron.rs")]
pub(crate) mod cron;
#[cfg_attr(not(feature = "local-model"), path = "without/local.rs")]
pub(crate) mod local;
#[cfg_attr(not(feature = "mcp"), path = "without/mcp.rs")]
pub(crate) mod mcp;
#[cfg_attr(not(feature = "telemetry"), path = "without/telemetry.rs")]
pub(crate) mod telemetry;
#[cfg_attr(not(feature = "web"), path = "without/web.rs")]
pub(crate) mod web;

/// `cargo xtask crates` runs this, since the workspace's own build has every feature.
#[cfg(not(any(feature = "acp", feature = "mcp", feature = "schedule", feature = "web")))]
#[tokio::test]
async fn each_section_that_needs_a_missing_feature_names_it() {
    let text = "{
        acp: {enabled: true},
        agents: {defaults: {model: 'ollama/qwen3'}},
        cron: {maxModelJobs: 1},
        mcpServers: {tickets: {command: 'tickets'}},
        tools: {deny: ['@web', '@mcp'], web: {fetch: {timeoutSeconds: 5}, search: {apiKey: 'key'}}},
    }";
    let sources = crate::Sources { text: Some(text.into()), embedded: true, ..Default::default() };
    let config = crate::Config::load_with(&sources, |_| None).unwrap();
    let store = config.open_store().await.unwrap();
    let wired = config.wire(store, Default::default()).await.unwrap();
    let warnings = [config.warnings(), &wired.warnings].concat();
    let features = Vec::from_iter(warnings.iter().map(|warning| warning.split('`').nth_back(1)));
    assert_eq!(features, ["acp", "web", "schedule", "web", "mcp"].map(Some), "{warnings:#?}");

    let runtime = wired.builder.build().await.unwrap();
    assert!(runtime.tool("read").is_some() && runtime.tool("web_fetch").is_none());
}
