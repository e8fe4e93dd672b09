//! The transcript files of background runs. They are a convenience, so a failure only warns.

use std::io::{self, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use subagent_session::{Entry, transcript};
use subagent_store::{SessionRecord, StoreError};

use super::driver::Driver;
use crate::Runtime;

impl Driver {
    /// Writes the session's messages as JSON Lines, up to these last entries, and returns the file's path.
    pub(super) async fn write_transcript(
        &self,
        last: &[String],
    ) -> Result<Option<String>, StoreError> {
        let (lease, shared) = (&self.lease, &self.lease.shared);
        let Some(path) = self.runtime.transcript_path(&lease.record) else { return Ok(None) };
        let mut journal = shared.persist(|| shared.store.journal(&lease.record.key)).await?;
        journal.extend(lease.pending.entries.iter().chain(last).cloned());
        let written = tokio::task::spawn_blocking(move || match write(&path, &journal) {
            Ok(()) => Some(path.display().to_string()),
            Err(error) => {
                tracing::warn!("cannot write the transcript {}: {error}", path.display());
                None
            }
        });
        Ok(written.await.ok().flatten())
    }
}

fn write(path: &Path, journal: &[String]) -> io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    // A transcript is as private as the store that it comes from.
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = io::BufWriter::new(options.write(true).create(true).truncate(true).open(path)?);
    for message in transcript(Entry::decode_all(journal).map_err(io::Error::other)?) {
        serde_json::to_writer(&mut file, &message)?;
        file.write_all(b"\n")?;
    }
    file.flush()
}

/// Renames the files of sessions that were archived.
pub(super) async fn archive(runtime: &Runtime, sessions: &[SessionRecord]) {
    let paths: Vec<_> =
        sessions.iter().filter_map(|session| runtime.transcript_path(session)).collect();
    if paths.is_empty() {
        return;
    }
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let rename = move || {
        for path in paths {
            let renamed =
                std::fs::rename(&path, path.with_added_extension(format!("deleted.{now}")));
            if let Some(error) =
                renamed.err().filter(|error| error.kind() != io::ErrorKind::NotFound)
            {
                tracing::warn!("cannot archive the transcript {}: {error}", path.display());
            }
        }
    };
    let _ = tokio::task::spawn_blocking(rename).await;
}
