//! Making, committing and removing one worktree, under its lock.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use subagent_protocol::{Checkout, Scopes, Worktree};
use subagent_workspace::Guard;

use crate::git::{Git, entries};
use crate::{at, commit, dependencies, place, sandbox_git};

const MESSAGE: &str = "Save a child agent's changes";

pub(crate) struct Site<'a> {
    pub(crate) checkout: &'a Checkout,
    git_folder: PathBuf,
    pub(crate) reference: String,
    /// Keeps the branch's tip once it is merged and removed, for a diff or a later run.
    pub(crate) merged_reference: String,
    lock: File,
}

impl<'a> Site<'a> {
    /// Waits for the lock, and clears away what a crash has left.
    pub(crate) fn lock(checkout: &'a Checkout) -> io::Result<Self> {
        let site = Self::lock_beside_child(checkout)?;
        let own = ["index", "HEAD"].map(|name| site.git_folder.join(name));
        for file in own.iter().chain([&checkout.repository.join(&site.reference)]) {
            remove(&file.with_added_extension("lock"), |path| fs::remove_file(path))?;
        }
        Ok(site)
    }

    /// Like [`lock`](Self::lock), but leaves git's own locks, which a child at work may hold.
    pub(crate) fn lock_beside_child(checkout: &'a Checkout) -> io::Result<Self> {
        let Checkout { repository, path, branch, .. } = checkout;
        let lock = place::lock(path);
        lock.parent().map(fs::create_dir_all).transpose().map_err(at(&lock))?;
        let site = Self {
            checkout,
            git_folder: place::git_folder(repository, path),
            reference: format!("refs/heads/{branch}"),
            merged_reference: format!("refs/subagent/merged/{branch}"),
            lock: locked(&lock)?,
        };
        if place::partial_mark(path).exists() {
            site.remove_folders()?;
        }
        remove(&place::staging(path), |path| fs::remove_dir_all(path))?;
        Ok(site)
    }

    pub(crate) fn ensure(&self, guard: &Guard, scopes: Option<&dyn Scopes>) -> io::Result<()> {
        let path = &self.checkout.path;
        if !path.try_exists().map_err(at(path))? {
            self.create()?;
        }
        dependencies::copy_missing(self.checkout)?;
        sandbox_git::ensure(self, guard, scopes)
    }

    fn create(&self) -> io::Result<()> {
        let Checkout { repository, path, branch, base, origin, .. } = self.checkout;
        // The branch outlives a folder that its user has removed.
        if self.tip()?.is_none() {
            let merged = self.commit_at(&self.merged_reference)?;
            let start = merged.as_ref().unwrap_or(base);
            self.repository().text(&["update-ref", &self.reference, start, ""])?;
        }
        self.remove_folders()?;
        let (mark, record) = (place::partial_mark(path), place::record(path));
        fs::write(&mark, "").map_err(at(&mark))?;
        fs::write(&record, repository.as_os_str().as_encoded_bytes()).map_err(at(&record))?;
        if let Some(origin) = origin {
            let record = place::origin_record(path);
            fs::write(&record, origin.as_os_str().as_encoded_bytes()).map_err(at(&record))?;
        }
        let add = ["worktree", "add", "--no-checkout", &path.to_string_lossy(), branch];
        Git::repository(repository).holding(&self.lock_list()?).text(&add)?;
        self.work_tree()?.text(&["read-tree", "--reset", "-u", &self.reference])?;
        fs::remove_file(&mark).map_err(at(&mark))
    }

    pub(crate) fn settle(&self, in_use: bool) -> io::Result<Worktree> {
        let Checkout { path, branch, base, .. } = self.checkout;
        let work_tree = path.try_exists()?.then(|| self.work_tree()).transpose()?;
        let mut tip = self.tip()?;
        if let Some(git) = &work_tree {
            tip = self.commit(git, tip)?;
            if !in_use {
                self.remove_run_files()?;
            }
        }
        let mut worktree = Worktree::default();
        (worktree.path, worktree.branch) = (path.clone(), branch.clone());
        if let Some(tip) = tip.as_ref().filter(|tip| *tip != base) {
            worktree.changes = self.count_changes(base, tip)?;
            return Ok(worktree);
        }
        if let Some(git) = &work_tree
            && (in_use || commit::has_untracked_files(git, path)?)
        {
            return Ok(worktree);
        }
        self.remove_folders()?;
        if tip.is_some() {
            let delete = ["update-ref", "-d", &self.reference, base];
            Git::repository(&self.checkout.repository).holding(&self.lock_list()?).text(&delete)?;
        }
        worktree.removed = true;
        Ok(worktree)
    }

    /// The copy keeps the index's time, by which git knows which files to read again.
    pub(crate) fn copy_index(&self, copy: &Path) -> io::Result<()> {
        let index = self.git_folder.join("index");
        let modified = index.metadata().map_err(at(&index))?.modified()?;
        fs::copy(&index, copy).map_err(at(copy))?;
        File::options().write(true).open(copy)?.set_modified(modified)
    }

    pub(crate) fn count_changes(&self, from: &str, to: &str) -> io::Result<u64> {
        let compare = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", from, to];
        Ok(entries(&self.repository().run(&compare, &[])?).count() as u64)
    }

    /// Removes what only a run needs, and the next one makes again.
    pub(crate) fn remove_run_files(&self) -> io::Result<()> {
        dependencies::remove_copies(self.checkout)?;
        let (git, staging) =
            (place::sandbox_git(&self.checkout.path), place::staging(&self.checkout.path));
        if git.exists() {
            fs::rename(&git, &staging).map_err(at(&git))?;
        }
        remove(&staging, |path| fs::remove_dir_all(path))
    }

    /// Returns the branch's tip, which is new if anything has changed.
    pub(crate) fn commit(&self, git: &Git, tip: Option<String>) -> io::Result<Option<String>> {
        let parent = tip.as_ref().unwrap_or(&self.checkout.base);
        let tree = commit::stage(git)?;
        if tree == git.text(&["rev-parse", &format!("{parent}^{{tree}}")])? {
            return Ok(tip);
        }
        let title = &self.checkout.title;
        let message = if title.is_empty() { MESSAGE } else { title };
        let new =
            git.text(&["commit-tree", "--no-gpg-sign", "-p", parent, "-m", message, &tree])?;
        git.text(&["update-ref", &self.reference, &new, tip.as_deref().unwrap_or_default()])?;
        Ok(Some(new))
    }

    pub(crate) fn tip(&self) -> io::Result<Option<String>> {
        self.commit_at(&self.reference)
    }

    pub(crate) fn commit_at(&self, reference: &str) -> io::Result<Option<String>> {
        let list = ["for-each-ref", "--format=%(objectname)", reference];
        Ok(Some(self.repository().text(&list)?).filter(|tip| !tip.is_empty()))
    }

    pub(crate) fn remove_folders(&self) -> io::Result<()> {
        let (path, mark) = (&self.checkout.path, place::partial_mark(&self.checkout.path));
        fs::write(&mark, "").map_err(at(&mark))?;
        {
            let _list = self.lock_list()?;
            remove(&self.git_folder, |path| fs::remove_dir_all(path))?;
        }
        remove(path, |path| fs::remove_dir_all(path))?;
        remove(&place::sandbox_git(path), |path| fs::remove_dir_all(path))?;
        for record in [place::record(path), place::origin_record(path)] {
            remove(&record, |path| fs::remove_file(path))?;
        }
        fs::remove_file(&mark).map_err(at(&mark))
    }

    /// `git worktree add` fails when it reads another worktree that is half made or half removed.
    pub(crate) fn lock_list(&self) -> io::Result<File> {
        locked(&self.checkout.repository.join("subagent-worktrees"))
    }

    pub(crate) fn repository(&self) -> Git<'_> {
        Git::repository(&self.checkout.repository).holding(&self.lock)
    }

    pub(crate) fn work_tree(&self) -> io::Result<Git<'_>> {
        Ok(Git::work_tree(&self.git_folder, &self.checkout.path)?.holding(&self.lock))
    }
}

fn locked(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path);
    file.and_then(|file| file.lock().map(|()| file)).map_err(at(path))
}

fn remove(path: &Path, how: fn(&Path) -> io::Result<()>) -> io::Result<()> {
    match how(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        outcome => outcome.map_err(at(path)),
    }
}
