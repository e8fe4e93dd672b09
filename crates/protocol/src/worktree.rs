use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::BoxFuture;

/// Gives children git worktrees of their own.
pub trait Worktrees: Send + Sync {
    /// Chooses the place and branch for the session `id`, from `workspace`'s current commit. It creates nothing.
    fn plan<'a>(
        &'a self,
        workspace: &'a Path,
        id: &'a str,
    ) -> BoxFuture<'a, Result<Checkout, WorktreeError>>;

    /// Makes the worktree unless it is there, also after a crash in the middle of making it.
    fn ensure<'a>(&'a self, checkout: &'a Checkout) -> BoxFuture<'a, Result<(), WorktreeError>>;

    /// Commits what a run changed, and reports it. An unchanged worktree is removed unless it is still `in_use`.
    ///
    /// It is safe to repeat, and for a worktree that was never made.
    fn settle<'a>(
        &'a self,
        checkout: &'a Checkout,
        in_use: bool,
    ) -> BoxFuture<'a, Result<Worktree, WorktreeError>>;
}

/// A worktree that cannot be planned, made or settled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct WorktreeError {
    /// What is wrong, where, and what to do.
    pub message: String,
}

impl WorktreeError {
    /// An error that reads as `message` does.
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string() }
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
