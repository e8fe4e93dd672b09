//! What of Playwright's server a model may use.

use std::sync::Arc;

use rmcp::model::{JsonObject, Tool};
use serde_json::Value;
use subagent_protocol::ToolSpec;

use crate::Server;

/// No tool here runs code or reads a host file.
const PAGE_TOOLS: &[&str] = &[
    "browser_click",
    "browser_close",
    "browser_console_messages",
    "browser_drag",
    "browser_fill_form",
    "browser_find",
    "browser_handle_dialog",
    "browser_hover",
    "browser_navigate",
    "browser_navigate_back",
    "browser_network_requests",
    "browser_press_key",
    "browser_resize",
    "browser_select_option",
    "browser_snapshot",
    "browser_tabs",
    "browser_take_screenshot",
    "browser_type",
    "browser_wait_for",
];

const FILE_ARGUMENTS: &[&str] = &["filename", "path", "paths"];

/// Options that would share a browser between runs, or lead it around the guard.
const CONFLICTS: &[&str] =
    &["cdp-endpoint", "endpoint", "extension", "proxy-bypass", "proxy-server", "user-data-dir"];

/// The variable that stands for one of Playwright's command-line options.
pub(super) fn variable(option: &str) -> String {
    format!("PLAYWRIGHT_MCP_{}", option.replace('-', "_").to_uppercase())
}

pub(super) fn conflict(server: &Server) -> Option<&'static str> {
    let given = || server.args.iter().filter_map(|arg| arg.strip_prefix("--")?.split('=').next());
    CONFLICTS.iter().copied().find(|option| {
        given().any(|name| name == *option) || server.env.contains_key(&variable(option))
    })
}

pub(super) fn page_tools(listed: &[Tool]) -> Vec<Tool> {
    let without_files = |mut tool: Tool| {
        let properties = Arc::make_mut(&mut tool.input_schema).get_mut("properties");
        if let Some(Value::Object(properties)) = properties {
            properties.retain(|name, _| !FILE_ARGUMENTS.contains(&name.as_str()));
        }
        tool
    };
    let tools = listed.iter().filter(|tool| PAGE_TOOLS.contains(&&*tool.name));
    tools.cloned().map(without_files).collect()
}

/// Drops placeholders, and refuses any argument that the model was not offered.
pub(super) fn offered(spec: &ToolSpec, mut arguments: JsonObject) -> Result<JsonObject, String> {
    // An empty text to type clears a field, so required arguments stay.
    let required = spec.parameters["required"].as_array();
    let is_required = |name: &str| required.is_some_and(|all| all.iter().any(|one| one == name));
    arguments.retain(|name, value| is_required(name) || !(value.is_null() || value == ""));
    match arguments.keys().find(|name| spec.parameters["properties"].get(name).is_none()) {
        Some(name) => Err(format!("`{name}`: is not an argument of {}; leave it out", spec.name)),
        None => Ok(arguments),
    }
}
