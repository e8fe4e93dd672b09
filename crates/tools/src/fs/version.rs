//! Which version of each file a session's model has seen, so that `write` replaces nothing unseen.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

use super::Call;

/// A larger file is known by its size and time, so that reading one page of it stays cheap.
const MAX_HASHED_BYTES: u64 = 1 << 20;

/// The version of an open file, which is left at its start.
pub(super) fn of_file(file: &mut File) -> io::Result<String> {
    let metadata = file.metadata()?;
    if metadata.len() > MAX_HASHED_BYTES {
        let modified = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        return Ok(format!("{}@{}", metadata.len(), modified.as_nanos()));
    }
    let mut bytes = Vec::new();
    Read::by_ref(file).take(MAX_HASHED_BYTES + 1).read_to_end(&mut bytes)?;
    file.rewind()?;
    Ok(hash(&bytes))
}

fn hash(content: &[u8]) -> String {
    hex::encode(&Sha256::digest(content)[..12])
}

impl Call {
    /// The version of the workspace's `path` that the model last read or wrote.
    pub(super) fn seen_version(&self, path: &Path) -> Option<String> {
        self.notes.get(&self.version_key(path)?)
    }

    pub(super) fn note_version(&self, path: &Path, version: String) {
        if let Some(key) = self.version_key(path) {
            self.notes.set(key, version);
        }
    }

    /// The version of `path`, which is known to hold `content`.
    pub(super) fn version_holding(&self, path: &Path, content: &str) -> Option<String> {
        if content.len() as u64 <= MAX_HASHED_BYTES {
            return Some(hash(content.as_bytes()));
        }
        of_file(&mut self.workspace.open(path).ok()?).ok()
    }

    /// A skill's files have no key, since they cannot be written.
    fn version_key(&self, path: &Path) -> Option<String> {
        if !self.shown_root.as_os_str().is_empty() {
            return None;
        }
        Some(format!("file:{}", self.workspace.resolve(path).ok()?.display()))
    }
}
