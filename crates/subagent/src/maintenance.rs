//! Keeping the store in order: retiring stale runs, and pruning old ones.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use subagent_batch::Batch;
use subagent_clients::Clients;
use subagent_core::Work;
use subagent_protocol::RunResult;
use subagent_store::{SessionRecord, Store, StoreError};
use subagent_wiring::Wiring;

use crate::{Error, Result, Subagent};

/// What pruning removed, or would remove.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Pruning {
    /// How many runs.
    pub runs: u64,
    /// How many sessions, with their journals.
    pub sessions: usize,
    /// How many transcript files.
    pub transcripts: usize,
    /// How many batches.
    pub batches: usize,
    /// How many declarations of clients.
    pub clients: usize,
    /// How many conversations, with all their messages. It is `None` unless they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversations: Option<usize>,
    /// Why the store's file is as large as before, if it is. The store reuses the space all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Why pruning stopped early, if it did. What is counted here was removed all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Subagent {
    /// Ends as `unknown` each run that was abandoned too long ago to resume, and returns their results.
    ///
    /// It resumes no other run. [`Runtime::stale_runs`](subagent_core::Runtime::stale_runs) only lists them.
    pub async fn retire_stale_runs(&self) -> Result<Vec<RunResult>> {
        let mut retired = Vec::new();
        for run in self.runtime().stale_runs().await? {
            retired.push(self.retire(run.result).await?);
        }
        Ok(retired)
    }

    /// A worker that claims a stale run retires it. This one may claim nothing else.
    async fn retire(&self, run: RunResult) -> Result<RunResult> {
        let mut wiring = Wiring::default();
        wiring.connect_mcp = false;
        let wired = self.config().wire(self.0.store.clone(), wiring).await?;
        let retiring = async {
            let worker = wired.builder.work(Work::Subtree(run.session_key)).build().await?;
            let result = worker.wait(&run.run_id).await;
            worker.shutdown().await;
            result
        };
        let result = retiring.await;
        wired.services.close().await;
        Ok(result?)
    }

    /// Removes the runs that ended more than `age` ago, with their journals and transcript files.
    ///
    /// It also removes the batches that are as old and have no live run, and the declarations of clients that have
    /// been away for as long. It gives the space back to the disk.
    pub async fn prune(&self, age: Duration) -> Result<Pruning> {
        let pruning = self.prune_runs(age, true).await?;
        Ok(self.shrink_after(pruning).await)
    }

    /// Counts what [`prune`](Self::prune) would remove, and changes nothing.
    pub async fn count_prunable(&self, age: Duration) -> Result<Pruning> {
        self.prune_runs(age, false).await
    }

    /// Like [`prune`](Self::prune), and also removes the conversations in which nothing has happened for `age`.
    pub async fn prune_with_conversations(&self, age: Duration) -> Result<Pruning> {
        let mut pruning = self.prune_runs(age, true).await?;
        if pruning.error.is_none() {
            match self.runtime().store().prune_conversations(age, true).await {
                Ok(pruned) => {
                    self.forget_settings(&pruned.sessions).await;
                    pruning.conversations = Some(pruned.sessions.len());
                    pruning.error = pruned.interrupted.map(|error| error.to_string());
                }
                Err(error) => pruning.error = Some(error.to_string()),
            }
        }
        Ok(self.shrink_after(pruning).await)
    }

    /// Counts what [`prune_with_conversations`](Self::prune_with_conversations) would remove, and changes nothing.
    pub async fn count_prunable_with_conversations(&self, age: Duration) -> Result<Pruning> {
        let mut pruning = self.prune_runs(age, false).await?;
        let pruned = self.runtime().store().prune_conversations(age, false).await?;
        pruning.conversations = Some(pruned.sessions.len());
        Ok(pruning)
    }

    async fn shrink_after(&self, mut pruning: Pruning) -> Pruning {
        let cause = match self.runtime().store().shrink().await {
            Ok(()) => return pruning,
            Err(StoreError::Full { .. }) => {
                "that takes as much free space as the data that is kept; prune more, or free some"
                    .to_owned()
            }
            Err(error) => error.to_string(),
        };
        pruning.warning =
            Some(format!("the store will reuse the space, but its file could not shrink: {cause}"));
        pruning
    }

    async fn prune_runs(&self, age: Duration, remove: bool) -> Result<Pruning> {
        let store = self.runtime().store();
        // A batch goes before its runs do, since a resume without them would repeat finished work.
        let batches = Batch::prunable(store, age).await?.len();
        if remove {
            match remove_batches(store, age).await {
                Err(StoreError::Full { .. }) => {
                    // Even if the file cannot shrink, this empties the log, which leaves room to write.
                    let _ = store.shrink().await;
                    remove_batches(store, age).await?;
                }
                outcome => outcome?,
            }
        }
        let pruned = store.prune(age, remove).await?;
        let transcripts = self.transcripts(&pruned.sessions)?;
        if remove {
            self.forget_settings(&pruned.sessions).await;
            for file in &transcripts {
                if let Err(error) = std::fs::remove_file(file) {
                    tracing::warn!("cannot remove {}: {error}", file.display());
                }
            }
        }
        // What is gone by now must still be reported.
        let clients = Clients::new(self.runtime().clone(), Vec::new()).prune(age, remove).await;
        let clients_error = clients.as_ref().err().map(ToString::to_string);
        Ok(Pruning {
            runs: pruned.runs,
            sessions: pruned.sessions.len(),
            transcripts: transcripts.len(),
            batches,
            clients: clients.unwrap_or(0),
            conversations: None,
            warning: None,
            error: pruned.interrupted.map(|error| error.to_string()).or(clients_error),
        })
    }

    async fn forget_settings(&self, sessions: &[SessionRecord]) {
        let keys: Vec<_> = sessions.iter().map(|session| session.key.clone()).collect();
        if let Err(error) = self.runtime().forget_approved_scopes(&keys).await {
            tracing::warn!("cannot remove the approved scopes of the pruned sessions: {error}");
        }
        for conversation in sessions.iter().filter(|session| session.depth == 0) {
            let (planner, none) = (self.runtime().planner(), subagent_core::Choices::default());
            if let Err(error) = planner.keep_choices(&conversation.key, &none).await {
                tracing::warn!("cannot remove the choice of model of a pruned session: {error}");
            }
        }
    }

    /// The sessions' transcript files, including archived ones.
    fn transcripts(&self, sessions: &[SessionRecord]) -> Result<Vec<PathBuf>> {
        let example = sessions.first().and_then(|session| self.runtime().transcript_path(session));
        match example.as_deref().and_then(Path::parent) {
            Some(folder) if folder.is_dir() => files_of(sessions, folder)
                .map_err(|source| Error::File { path: folder.into(), source }),
            _ => Ok(Vec::new()),
        }
    }
}

async fn remove_batches(store: &dyn Store, age: Duration) -> Result<(), StoreError> {
    for batch in Batch::prunable(store, age).await? {
        batch.remove(store).await?;
    }
    Ok(())
}

fn files_of(sessions: &[SessionRecord], folder: &Path) -> io::Result<Vec<PathBuf>> {
    let ids: HashSet<_> = sessions.iter().map(|session| session.id.as_str()).collect();
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        if name.to_string_lossy().split_once(".jsonl").is_some_and(|(id, _)| ids.contains(id)) {
            files.push(entry.path());
        }
    }
    Ok(files)
}
