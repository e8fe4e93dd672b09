//! Between the paths that a model sees, which start at its working folder, and those of the workspace.

use std::path::{Path, PathBuf};

/// The working folder, relative to the workspace.
#[derive(Default)]
pub(super) struct Cwd(pub(super) PathBuf);

impl Cwd {
    /// The workspace's path for one that the model gave. An absolute path stays as it is.
    pub(super) fn locate(&self, given: impl AsRef<Path>) -> PathBuf {
        self.0.join(given)
    }

    /// The path that the model must give to reach the workspace's `path`.
    pub(super) fn show(&self, path: &Path) -> PathBuf {
        if path.is_absolute() || self.0.as_os_str().is_empty() {
            return path.to_owned();
        }
        let shared = self.0.iter().zip(path).take_while(|(ours, theirs)| ours == theirs).count();
        let mut shown: PathBuf = self.0.iter().skip(shared).map(|_| "..").collect();
        shown.extend(path.iter().skip(shared));
        if shown.as_os_str().is_empty() { ".".into() } else { shown }
    }
}
