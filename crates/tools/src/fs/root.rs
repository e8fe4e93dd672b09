//! The folder that a call is confined to: the workspace, or a skill's folder that may only be read.

use std::path::{Path, PathBuf};

use serde_json::Value;
use subagent_protocol::{Effect, ToolContext, ToolError, ToolSpec};
use subagent_workspace::{Guard, Workspace};

/// The readable folder that the call's path leads into, if it leads into one.
pub(super) fn readable_folder(
    tool: &ToolSpec,
    context: &ToolContext,
    arguments: &Value,
) -> Result<Option<PathBuf>, ToolError> {
    let mut path = arguments["path"].as_str().unwrap_or_default();
    if tool.name == "glob"
        && let Some(pattern) = arguments["pattern"].as_str()
        && Path::new(pattern.trim()).is_absolute()
    {
        path = pattern;
    }
    let mut folders = context.readable_folders.iter();
    let Some(folder) = folders.find(|folder| Path::new(path.trim()).starts_with(folder)) else {
        return Ok(None);
    };
    if tool.effect != Effect::Read {
        return Err(ToolError::new(format_args!(
            "{path}: is a skill's file, which can only be read; write a copy in the workspace"
        )));
    }
    Ok(Some(folder.clone()))
}

/// Opens `other_folder` if there is one, and else the workspace.
pub(super) fn open(
    guard: &Guard,
    context: &ToolContext,
    other_folder: Option<&Path>,
) -> Result<Workspace, ToolError> {
    let Some(folder) = other_folder else {
        let opened = guard.open(&context.workspace);
        return opened
            .map_err(|error| ToolError::new(format_args!("cannot open the workspace {error}")));
    };
    let opened = guard.open(folder).map_err(ToolError::new)?;
    // A link that was put there since the grant could lead anywhere.
    if opened.root() != folder {
        return Err(ToolError::new(format_args!(
            "{}: has been replaced by a link",
            folder.display()
        )));
    }
    Ok(opened)
}
