#![doc = include_str!("../README.md")]

mod command;
mod commit;
mod copy;
mod dependencies;
mod git;
mod naming;
mod place;
mod plan;
mod review;
mod sandbox_git;
mod site;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use subagent_protocol::{
    BoxFuture, Checkout, Merged, Scopes, Worktree, WorktreeError, WorktreeMount, Worktrees,
};
use subagent_workspace::Guard;

use crate::site::Site;

/// Keeps worktrees in one folder.
#[derive(Clone, Debug)]
pub struct GitWorktrees {
    folder: PathBuf,
    guard: Guard,
    dependencies: dependencies::Rules,
}

impl GitWorktrees {
    /// `folder` is made when it is first needed. No child should be able to write directly in it.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), guard: Guard::default(), dependencies: Default::default() }
    }

    /// Sets the guard that the tools have, so that git in a sandbox leaves hidden files alone, and none of the runtime's
    /// own files is copied.
    #[must_use]
    pub fn guard(mut self, guard: Guard) -> Self {
        self.guard = guard;
        self
    }

    /// Copies these untracked folders into each worktree, as `node_modules` and virtual environments always are.
    ///
    /// A name matches at any depth, a path starts at the top of the repository, and `!` makes an exception.
    #[must_use]
    pub fn dependencies(mut self, folders: impl IntoIterator<Item: AsRef<str>>) -> Self {
        for folder in folders {
            self.dependencies.add(folder.as_ref());
        }
        self
    }

    fn real_folder(&self) -> io::Result<PathBuf> {
        self.folder.canonicalize().or_else(|_| std::path::absolute(&self.folder))
    }
}

impl Worktrees for GitWorktrees {
    fn plan<'a>(
        &'a self,
        workspace: &'a Path,
        id: &'a str,
    ) -> BoxFuture<'a, Result<Checkout, WorktreeError>> {
        self.plan_titled(workspace, id, "")
    }

    fn plan_titled<'a>(
        &'a self,
        workspace: &'a Path,
        id: &'a str,
        title: &'a str,
    ) -> BoxFuture<'a, Result<Checkout, WorktreeError>> {
        let (settings, workspace) = (self.clone(), workspace.to_owned());
        let (id, title) = (id.to_owned(), title.to_owned());
        to_the_end(move || plan::plan(&settings, &workspace, &id, &title))
    }

    fn ensure<'a>(&'a self, checkout: &'a Checkout) -> BoxFuture<'a, Result<(), WorktreeError>> {
        let (checkout, guard) = (checkout.clone(), self.guard.clone());
        to_the_end(move || Site::lock(&checkout)?.ensure(&guard, None))
    }

    fn ensure_scoped<'a>(
        &'a self,
        checkout: &'a Checkout,
        scopes: Arc<dyn Scopes>,
    ) -> BoxFuture<'a, Result<(), WorktreeError>> {
        let (checkout, guard) = (checkout.clone(), self.guard.clone());
        to_the_end(move || Site::lock(&checkout)?.ensure(&guard, Some(&*scopes)))
    }

    fn settle<'a>(
        &'a self,
        checkout: &'a Checkout,
        in_use: bool,
    ) -> BoxFuture<'a, Result<Worktree, WorktreeError>> {
        let checkout = checkout.clone();
        to_the_end(move || Site::lock(&checkout)?.settle(in_use))
    }

    fn prepare_command(
        &self,
        workspace: &Path,
        environment: &mut BTreeMap<OsString, OsString>,
    ) -> Result<Vec<WorktreeMount>, WorktreeError> {
        command::prepare(self, workspace, environment).map_err(WorktreeError::new)
    }

    fn diff<'a>(&'a self, checkout: &'a Checkout) -> BoxFuture<'a, Result<String, WorktreeError>> {
        let checkout = checkout.clone();
        to_the_end(move || review::diff(&Site::lock_beside_child(&checkout)?))
    }

    fn merge<'a>(&'a self, checkout: &'a Checkout) -> BoxFuture<'a, Result<Merged, WorktreeError>> {
        let checkout = checkout.clone();
        to_the_end(move || review::merge(&Site::lock(&checkout)?))
    }

    fn discard<'a>(
        &'a self,
        checkout: &'a Checkout,
    ) -> BoxFuture<'a, Result<Option<String>, WorktreeError>> {
        let checkout = checkout.clone();
        to_the_end(move || review::discard(&Site::lock(&checkout)?))
    }
}

/// Dropping the future does not cut the work short.
fn to_the_end<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> BoxFuture<'static, Result<T, WorktreeError>> {
    Box::pin(async {
        let done = tokio::task::spawn_blocking(work).await.map_err(io::Error::other);
        done.flatten().map_err(|error| error.downcast().unwrap_or_else(WorktreeError::new))
    })
}

/// Puts `path` into an error.
fn at(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Names some paths in a sentence, and counts the rest.
fn listed(paths: &[PathBuf]) -> String {
    const MOST: usize = 20;
    let names: Vec<_> = paths.iter().take(MOST).map(|path| path.to_string_lossy()).collect();
    match paths.len().saturating_sub(MOST) {
        0 => names.join(", "),
        rest => format!("{} and {rest} more", names.join(", ")),
    }
}
