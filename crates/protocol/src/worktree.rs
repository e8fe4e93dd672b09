use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{BoxFuture, Scopes};

/// Gives children git worktrees of their own.
pub trait Worktrees: Send + Sync {
    /// Chooses the place and branch for the session `id`, from `workspace`'s current commit. It creates nothing.
    fn plan<'a>(
        &'a self,
        workspace: &'a Path,
        id: &'a str,
    ) -> BoxFuture<'a, Result<Checkout, WorktreeError>>;

    /// Like [`plan`](Self::plan), with the branch and its commits named after `title`. The runtime calls this.
    fn plan_titled<'a>(
        &'a self,
        workspace: &'a Path,
        id: &'a str,
        _title: &'a str,
    ) -> BoxFuture<'a, Result<Checkout, WorktreeError>> {
        self.plan(workspace, id)
    }

    /// Makes the worktree unless it is there, also after a crash in the middle of making it.
    fn ensure<'a>(&'a self, checkout: &'a Checkout) -> BoxFuture<'a, Result<(), WorktreeError>>;

    /// Like [`ensure`](Self::ensure), for a child whose `scopes` may keep it from reading some files.
    fn ensure_scoped<'a>(
        &'a self,
        checkout: &'a Checkout,
        _scopes: Arc<dyn Scopes>,
    ) -> BoxFuture<'a, Result<(), WorktreeError>> {
        self.ensure(checkout)
    }

    /// Commits what a run changed, and reports it. An unchanged worktree is removed unless it is still `in_use`.
    ///
    /// It is safe to repeat, and for a worktree that was never made.
    fn settle<'a>(
        &'a self,
        checkout: &'a Checkout,
        in_use: bool,
    ) -> BoxFuture<'a, Result<Worktree, WorktreeError>>;

    /// If `workspace` is in a worktree, points a command's variables there instead of at the checkout, and returns
    /// what a sandbox must show beside the workspace. It may block.
    fn prepare_command(
        &self,
        _workspace: &Path,
        _environment: &mut BTreeMap<OsString, OsString>,
    ) -> Result<Vec<WorktreeMount>, WorktreeError> {
        Ok(Vec::new())
    }

    /// All changes since the worktree's start as a unified diff, with those that are not committed yet.
    fn diff<'a>(&'a self, _checkout: &'a Checkout) -> BoxFuture<'a, Result<String, WorktreeError>> {
        unsupported("compare")
    }

    /// Brings the changes into the checkout, and removes the worktree. A conflict leaves both as they were.
    fn merge<'a>(
        &'a self,
        _checkout: &'a Checkout,
    ) -> BoxFuture<'a, Result<Merged, WorktreeError>> {
        unsupported("merge")
    }

    /// Removes the worktree and its branch. Returns the branch's last commit, if there was a branch.
    fn discard<'a>(
        &'a self,
        _checkout: &'a Checkout,
    ) -> BoxFuture<'a, Result<Option<String>, WorktreeError>> {
        unsupported("discard")
    }
}

fn unsupported<'a, T: Send + 'a>(verb: &str) -> BoxFuture<'a, Result<T, WorktreeError>> {
    let error = WorktreeError::new(format_args!("this host cannot {verb} worktrees; use git"));
    Box::pin(std::future::ready(Err(error)))
}

/// A folder that sandboxed commands in a worktree need.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorktreeMount {
    /// Its real path on the host.
    pub source: PathBuf,
    /// Its path in the sandbox.
    pub place: PathBuf,
    /// Whether a command that may change the workspace may change it too.
    pub writable: bool,
}

impl WorktreeMount {
    /// Shows `source` at its own path.
    pub fn read_only(source: PathBuf) -> Self {
        Self { place: source.clone(), source, writable: false }
    }

    /// Shows `source` at `place`.
    pub fn writable(source: PathBuf, place: PathBuf) -> Self {
        Self { source, place, writable: true }
    }
}

/// Why something could not be done with a worktree.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct WorktreeError {
    /// What is wrong, where, and what to do.
    pub message: String,
    /// The files that kept a merge from happening, relative to the top of the repository.
    pub conflicts: Vec<PathBuf>,
}

impl WorktreeError {
    /// An error that reads as `message` does.
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), conflicts: Vec::new() }
    }
}

/// Where a session's worktree is, or will be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Checkout {
    /// The repository that it belongs to.
    pub repository: PathBuf,
    /// Its top folder.
    pub path: PathBuf,
    /// The folder in it that stands for the requester's workspace.
    pub workspace: PathBuf,
    /// Its branch.
    pub branch: String,
    /// The commit that it starts from.
    pub base: String,
    /// The first line of its commits' messages.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The top folder of the user's checkout, which its dependencies come from and its changes are merged into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<PathBuf>,
    /// The folders that it gets copies of, relative to the top.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<PathBuf>,
    /// What the run's requester should know, such as that the worktree lacks uncommitted work. This is not stored.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// What a run left in its worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Worktree {
    /// Its top folder.
    pub path: PathBuf,
    /// Its branch.
    pub branch: String,
    /// How many files differ from the commit that it started from.
    pub changes: u64,
    /// Whether it was unchanged, and so is gone with its branch.
    pub removed: bool,
}

/// What merging a worktree came to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Merged {
    /// The top folder of the checkout.
    pub checkout: PathBuf,
    /// The commit that the checkout is now at.
    pub commit: String,
    /// How many of its files changed. It is 0 if it had the changes already.
    pub changes: u64,
    /// Whether the worktree is gone. It is kept while it holds files that git ignores.
    pub removed: bool,
}
