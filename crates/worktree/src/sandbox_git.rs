//! The git folder that sandboxed commands see in place of the repository.
//!
//! It has the worktree's branch and an index, and borrows the repository's objects. Commands may do what they like to
//! it, since git on the host never reads it: the runtime commits from the worktree's files alone.

use std::fs;
use std::io;
use std::path::Path;

use subagent_protocol::{Place, Scopes, Subject};
use subagent_workspace::Guard;

use crate::git::entries;
use crate::site::Site;
use crate::{at, place};

/// The settings that decide whether a file counts as changed. Any other could hold a credential.
const SHARED_SETTINGS: &str = r"^core\.(autocrlf|eol|filemode|ignorecase|symlinks)$";
const SHARED_FILES: [&str; 3] = ["shallow", "info/exclude", "info/attributes"];
const SHA256_DIGITS: usize = 64;

pub(crate) fn ensure(
    site: &Site<'_>,
    guard: &Guard,
    scopes: Option<&dyn Scopes>,
) -> io::Result<()> {
    let checkout = site.checkout;
    let folder = place::sandbox_git(&checkout.path);
    if checkout.workspace != checkout.path || folder.exists() {
        return Ok(());
    }
    let staging = place::staging(&checkout.path);
    let write = |name: &str, content: &[u8]| {
        let file = staging.join(name);
        file.parent().map(fs::create_dir_all).transpose()?;
        fs::write(&file, content).map_err(at(&file))
    };
    let tip = site.tip()?.unwrap_or_else(|| checkout.base.clone());
    write("HEAD", format!("ref: {}\n", site.reference).as_bytes())?;
    write(&site.reference, format!("{tip}\n").as_bytes())?;
    write("config", config(site)?.as_bytes())?;
    let objects = checkout.repository.join("objects").canonicalize()?;
    write("objects/info/alternates", objects.as_os_str().as_encoded_bytes())?;
    for name in SHARED_FILES {
        if let Ok(content) = fs::read(checkout.repository.join(name)) {
            write(name, &content)?;
        }
    }
    let index = staging.join("index");
    site.copy_index(&index)?;
    skip_hidden_files(site, guard, scopes, &index)?;
    fs::rename(&staging, &folder).map_err(at(&folder))
}

fn config(site: &Site<'_>) -> io::Result<String> {
    let mut config =
        String::from("[user]\nname = subagent\nemail = subagent@localhost\n[core]\nbare = false\n");
    // It fails if none is set.
    let shared =
        site.repository().output(&["config", "--get-regexp", SHARED_SETTINGS], &[])?.stdout;
    for line in String::from_utf8_lossy(&shared).lines() {
        config += &line.trim_start_matches("core.").replacen(' ', " = ", 1);
        config.push('\n');
    }
    if site.checkout.base.len() == SHA256_DIGITS {
        config += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n";
    }
    Ok(config)
}

/// A command cannot open a hidden or denied file, so git would call it changed, and `git add -A` would fail.
fn skip_hidden_files(
    site: &Site<'_>,
    guard: &Guard,
    scopes: Option<&dyn Scopes>,
    index: &Path,
) -> io::Result<()> {
    let workspace = guard.open(&site.checkout.path).map_err(io::Error::other)?;
    let git = site.work_tree()?.with_index(index);
    let tracked = git.run(&["ls-files", "-z"], &[])?;
    let scopes = scopes.filter(|scopes| scopes.restricts_paths());
    let is_hidden = |path: &Path| {
        workspace.hides(path)
            || scopes.is_some_and(|scopes| scopes.restricts(&Subject::Search(Place::new(path))))
    };
    let hidden =
        entries(&tracked).filter(|path| is_hidden(Path::new(&*String::from_utf8_lossy(path))));
    let paths: Vec<u8> = hidden.flat_map(|path| path.iter().chain(&[0])).copied().collect();
    if !paths.is_empty() {
        git.run(&["update-index", "--skip-worktree", "-z", "--stdin"], &paths)?;
    }
    Ok(())
}
