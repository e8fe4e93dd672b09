//! Keeps the links that lead to the runtime's own files from being pointed elsewhere.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use subagent_workspace::Guard;

use super::scan::Findings;

/// Freezes each folder of the workspace that holds such a link.
pub(super) fn freeze(guard: &Guard, root: &Path, findings: &mut Findings) -> io::Result<()> {
    let own = guard.withheld().iter().map(PathBuf::as_path).chain(guard.home());
    let links = passed(own.map(std::path::absolute).collect::<Result<_, _>>()?);
    for folder in links.iter().filter_map(|link| link.parent()) {
        if folder.starts_with(root) {
            for entry in folder.read_dir()? {
                let entry = entry?;
                findings.thawed.extend(entry.file_type()?.is_dir().then(|| entry.path()));
            }
            findings.frozen.push(folder.to_owned());
        }
    }
    Ok(())
}

/// The real place of each link that is passed on the way to one of `paths`.
fn passed(mut paths: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    let mut links = BTreeSet::new();
    while let Some(path) = paths.pop() {
        for step in path.ancestors() {
            if let Ok(target) = step.read_link()
                && let Some((folder, name)) = step.parent().zip(step.file_name())
                && let Ok(folder) = folder.canonicalize()
                && links.insert(folder.join(name))
            {
                paths.push(folder.join(target).components().collect());
            }
        }
    }
    links
}
