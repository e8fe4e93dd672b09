//! A saved batch: finding it, running it and removing it.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use subagent_core::Runtime;
use subagent_protocol::milliseconds;
use subagent_store::{
    Document, DocumentEdit, DocumentQuery, RunQuery, RunRecord, Store, StoreError,
};

use crate::defaults::Defaults;
use crate::{BatchBuilder, BatchError, Results, pages};

/// The collection that has a document of settings for each batch.
pub(crate) const BATCHES: &str = "batches";

/// This is a stored format, so fields are only ever added, with defaults.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// Also the group of its runs.
    pub(crate) id: String,
    pub(crate) tasks: u64,
    pub(crate) defaults: Defaults,
    pub(crate) agent: String,
    pub(crate) workspace: PathBuf,
    pub(crate) parallel: NonZeroUsize,
    pub(crate) models: BTreeMap<String, bool>,
    pub(crate) created_at: i64,
}

impl Settings {
    pub(crate) fn document(&self) -> Result<Document, StoreError> {
        Ok(Document::new(BATCHES, &self.id, serde_json::to_string(self)?))
    }
}

/// A list of tasks that is saved in a store, and can be run until all have succeeded.
#[derive(Debug)]
pub struct Batch {
    pub(crate) settings: Settings,
    /// Whether it was saved just now, so that there are no earlier attempts to look for.
    pub(crate) is_new: bool,
}

impl Batch {
    /// Starts setting a new batch up.
    pub fn builder() -> BatchBuilder {
        BatchBuilder::new()
    }

    /// Finds the one batch whose id is `id`, or starts with it.
    pub async fn find(store: &dyn Store, id: &str) -> Result<Self, BatchError> {
        let prefix = id.trim().to_lowercase();
        if prefix.is_empty() {
            return Err(BatchError::BlankId);
        }
        let mut matches = Self::all(store).await?;
        matches.retain(|batch| batch.id().starts_with(&prefix));
        if matches.len() > 1 {
            return Err(BatchError::AmbiguousId(prefix));
        }
        matches.pop().ok_or(BatchError::UnknownId(prefix))
    }

    /// Every batch in the store.
    pub async fn all(store: &dyn Store) -> Result<Vec<Self>, StoreError> {
        let mut batches = Vec::new();
        for document in store.documents(DocumentQuery::all(BATCHES)).await? {
            batches.push(Self { settings: serde_json::from_str(&document.body)?, is_new: false });
        }
        Ok(batches)
    }

    /// The batches that were created at least `age` ago and have no live run.
    ///
    /// Remove them before their runs are pruned, since a batch without its runs would repeat finished work.
    pub async fn prunable(store: &dyn Store, age: Duration) -> Result<Vec<Self>, StoreError> {
        let cutoff = jiff::Timestamp::now().as_millisecond().saturating_sub(milliseconds(age));
        let mut prunable = Vec::new();
        for batch in Self::all(store).await? {
            if batch.settings.created_at <= cutoff && !batch.is_live(store).await? {
                prunable.push(batch);
            }
        }
        Ok(prunable)
    }

    /// A run that continues one of its tasks is in its scope, though not in its group.
    async fn is_live(&self, store: &dyn Store) -> Result<bool, StoreError> {
        let in_scope = store.backlog(Some(self.id())).await?.runs;
        Ok(in_scope > 0 || !self.live_runs(store).await?.is_empty())
    }

    /// Newest first.
    pub(crate) async fn live_runs(&self, store: &dyn Store) -> Result<Vec<RunRecord>, StoreError> {
        let mut query = RunQuery::default();
        query.group = Some(self.id().to_owned());
        query.recent_ms = Some(0);
        store.runs(query).await
    }

    /// Removes the batch and its tasks from the store. Its runs stay.
    pub async fn remove(self, store: &dyn Store) -> Result<(), StoreError> {
        pages::remove(store, self.id()).await?;
        for settings in store.documents(DocumentQuery::one(BATCHES, self.id())).await? {
            store.edit_documents(vec![DocumentEdit::Remove(settings)]).await?;
        }
        Ok(())
    }

    /// Runs the tasks that have not succeeded yet. Tasks start as the [`Results`] are read.
    ///
    /// The runtime's default agent and its workspace must be the batch's.
    pub fn run(self, runtime: &Runtime) -> Result<Results, BatchError> {
        let agent = runtime.planner().agent(None)?;
        if !agent.id.eq_ignore_ascii_case(self.agent()) || !self.is_in(&agent.workspace) {
            let Settings { agent, workspace, .. } = self.settings;
            return Err(BatchError::Elsewhere { agent, workspace });
        }
        Ok(Results::new(runtime.clone(), self))
    }

    /// Whether `folder` is the batch's workspace, under this or another path.
    pub fn is_in(&self, folder: &Path) -> bool {
        match (folder.canonicalize(), self.workspace().canonicalize()) {
            (Ok(folder), Ok(workspace)) => folder == workspace,
            _ => folder == self.workspace(),
        }
    }

    /// The id by which it is found again. Its runs have it as their group.
    pub fn id(&self) -> &str {
        &self.settings.id
    }

    /// How many tasks it has.
    pub fn task_count(&self) -> u64 {
        self.settings.tasks
    }

    /// The id of the agent that its tasks run as.
    pub fn agent(&self) -> &str {
        &self.settings.agent
    }

    /// The folder that its tasks work in.
    pub fn workspace(&self) -> &Path {
        &self.settings.workspace
    }

    /// The models that its tasks start with, and for each whether all of those tasks asked for it by name.
    pub fn models(&self) -> impl Iterator<Item = (&str, bool)> {
        self.settings.models.iter().map(|(model, is_named)| (model.as_str(), *is_named))
    }

    /// How many tasks it expects to work at once.
    pub fn parallel(&self) -> NonZeroUsize {
        self.settings.parallel
    }

    /// Changes [`parallel`](Self::parallel) for the next run only.
    pub fn set_parallel(&mut self, tasks: NonZeroUsize) {
        self.settings.parallel = tasks;
    }
}
