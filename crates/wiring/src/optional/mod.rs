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
