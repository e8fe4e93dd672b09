#![doc = include_str!("../README.md")]

mod commit;
mod git;
mod place;
mod plan;
mod site;

use std::io;
use std::path::{Path, PathBuf};

use subagent_protocol::{BoxFuture, Checkout, Worktree, WorktreeError, Worktrees};

use crate::site::Site;

/// Keeps worktrees in one folder.
#[derive(Clone, Debug)]
pub struct GitWorktrees {
    folder: PathBuf,
}

impl GitWorktrees {
    /// `folder` is made when it is first needed. No child should be able to write directly in it.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }
}

impl Worktrees for GitWorktrees {
    fn plan<'a>(
        &'a self,
        workspace: &'a Path,
        id: &'a str,
    ) -> BoxFuture<'a, Result<Checkout, WorktreeError>> {
        let (folder, workspace, id) = (self.folder.clone(), workspace.to_owned(), id.to_owned());
        to_the_end(move || plan::plan(&folder, &workspace, &id))
    }

    fn ensure<'a>(&'a self, checkout: &'a Checkout) -> BoxFuture<'a, Result<(), WorktreeError>> {
        let checkout = checkout.clone();
        to_the_end(move || Site::lock(&checkout)?.ensure())
    }

    fn settle<'a>(
        &'a self,
        checkout: &'a Checkout,
        in_use: bool,
    ) -> BoxFuture<'a, Result<Worktree, WorktreeError>> {
        let checkout = checkout.clone();
        to_the_end(move || Site::lock(&checkout)?.settle(in_use))
    }
}

/// Dropping the future does not cut the work short.
fn to_the_end<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> BoxFuture<'static, Result<T, WorktreeError>> {
    Box::pin(async {
        let done = tokio::task::spawn_blocking(work).await.map_err(io::Error::other);
        done.flatten().map_err(WorktreeError::new)
    })
}

/// Puts `path` into an error.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
