//! `agents.defaults.worktree`.

use std::path::{Component, Path};

use crate::error::Result;
use crate::reader::Entry;

/// The further folders that a worktree gets copies of, and the exceptions.
pub(crate) fn dependencies(root: &Entry) -> Result<Vec<String>> {
    let section = root.get("agents").get("defaults").get("worktree").section("dependencies", "")?;
    let entry = section.get("dependencies");
    let names = entry.names()?.unwrap_or_default();
    for name in &names {
        let folder = name.trim().trim_start_matches('!').trim_start_matches("./");
        let is_inside =
            Path::new(folder).components().all(|step| matches!(step, Component::Normal(_)));
        if folder.is_empty() || !is_inside || folder.contains(['*', '?']) {
            return Err(entry.error(format!(
                "{name:?} must be a folder's name, or its path from the top of the repository, with no wildcards"
            )));
        }
    }
    Ok(names)
}
