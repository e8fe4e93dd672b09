//! What a person has trusted in a workspace other than this process's, for a job that fires there.

use std::path::Path;

use subagent_tool_policy::Layer;

use crate::{Config, Sources, TrustItem, TrustKind};

/// The deny and ask rules that are trusted in `workspace` now.
///
/// Its hooks are not this process's, and no run may go without them, so a workspace that has any is an error.
pub(crate) fn rules(home: &Path, workspace: &Path) -> Result<Vec<Layer>, String> {
    let folder = workspace.display();
    // Under an empty config, all that restricts the agent comes from the workspace.
    let sources = Sources {
        embedded: true,
        text: Some("{}".to_owned()),
        home: Some(home.to_owned()),
        workspace: Some(workspace.to_owned()),
        ..Sources::default()
    };
    let config = Config::load_with(&sources, |_| None)
        .map_err(|error| format!("the rules of {folder} cannot be read: {error}"))?;

    // Settings that cannot be read have their hooks off in that workspace too.
    if let Ok(trust) = config.review_trust()
        && trust.items().intersection(trust.trusted()).any(binds_every_run)
    {
        return Err(format!(
            "{folder} has a trusted hook, which is not set here; fire the job from that folder"
        ));
    }
    Ok(config.agents().iter().flat_map(|agent| agent.restrictions.clone()).collect())
}

/// A hook in a settings file does. One in an agent file binds only that profile's children.
fn binds_every_run(item: &TrustItem) -> bool {
    item.kind == TrustKind::Hook && item.file.ends_with(".json")
}
