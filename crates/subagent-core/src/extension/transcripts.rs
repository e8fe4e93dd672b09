use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use subagent_session::{Entry, transcript};
use subagent_store::SessionRecord;

use super::{Extension, RunContext, RunOutcome};
use crate::Runtime;

/// Writes a background run's messages as JSON Lines when it ends. The file is a convenience, so a failure only warns.
pub(crate) struct Transcripts;

impl Extension for Transcripts {
    async fn at_run_end(&self, run: RunContext<'_>, outcome: &mut RunOutcome) {
        if !run.header().background {
            return;
        }
        let Some(path) = run.runtime().transcript_path(run.session()) else { return };
        match save(run, outcome, path.clone()).await {
            Ok(()) => outcome.set_transcript(path.display().to_string()),
            Err(error) => tracing::warn!("cannot write the transcript {}: {error}", path.display()),
        }
    }

    async fn after_archive(&self, runtime: &Runtime, sessions: &[SessionRecord]) {
        for path in sessions.iter().filter_map(|session| runtime.transcript_path(session)) {
            let _ = tokio::task::spawn_blocking(move || mark_as_deleted(&path)).await;
        }
    }
}

async fn save(run: RunContext<'_>, outcome: &RunOutcome, path: PathBuf) -> io::Result<()> {
    let mut journal = run.journal().await.map_err(io::Error::other)?;
    journal.extend_from_slice(outcome.last_entries());
    tokio::task::spawn_blocking(move || write(&path, journal)).await?
}

fn write(path: &Path, journal: Vec<Entry>) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    // A transcript is as private as the store that it comes from.
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = io::BufWriter::new(options.write(true).create(true).truncate(true).open(path)?);
    for message in transcript(journal) {
        serde_json::to_writer(&mut file, &message)?;
        file.write_all(b"\n")?;
    }
    file.flush()
}

fn mark_as_deleted(path: &Path) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    if let Err(error) = std::fs::rename(path, path.with_added_extension(format!("deleted.{now}")))
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!("cannot archive the transcript {}: {error}", path.display());
    }
}
