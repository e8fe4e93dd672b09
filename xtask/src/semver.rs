//! Checks that no library breaks a program written against an earlier commit.
//!
//! Left to itself, cargo-semver-checks builds the dependencies of each library afresh, twice. Here each side is
//! documented in one build, and the checker only compares.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::workspace::{Package, Workspace, run};

const RUSTDOC_FLAGS: &str = "-Z unstable-options --output-format=json --document-private-items \
    --document-hidden-items --cap-lints=allow";

/// Crates that only re-export all of another. The checker does not follow an item into another crate.
const FACADES: [(&str, &str); 1] = [("subagent_config", "subagent_wiring")];

pub(crate) fn semver(commit: &OsStr) -> Result {
    let current = Workspace::read()?;
    run(&mut current.cargo(["semver-checks", "--version"]))
        .map_err(|_| "install the checker first: cargo install --locked cargo-semver-checks")?;
    let scratch = tempfile::tempdir()?;
    let released = check_out(&current, commit, scratch.path())?;
    let target = current.target_directory.join("semver");
    let (old_docs, new_docs) = (scratch.path().join("old"), scratch.path().join("new"));
    // A wrapper that does nothing still keeps the two sides' own crates apart in one target folder.
    document(released.cargo([]).env("RUSTC_WORKSPACE_WRAPPER", "env"), &target, &old_docs)?;
    document(&mut current.cargo([]), &target, &new_docs)?;
    for (facade, source) in FACADES {
        stand_in(&new_docs, facade, source)?;
    }

    let mut breaks = Vec::new();
    for old in released.libraries() {
        let Some(new) = current.libraries().find(|new| new.name == old.name) else {
            breaks.push(format!("{} is gone", old.name));
            continue;
        };
        breaks.extend(lost_features(old, new));
        let file = format!("{}.json", old.name.replace('-', "_"));
        // Main is released whatever its version number, so no bump excuses a break.
        let mut check = current.cargo(["semver-checks", "--release-type=minor"]);
        check.arg("--baseline-rustdoc").arg(old_docs.join(&file));
        check.arg("--current-rustdoc").arg(new_docs.join(&file));
        if run(&mut check).is_err() {
            breaks.push(format!("{} fails the check above", old.name));
        }
    }
    if breaks.is_empty() {
        return Ok(());
    }
    Err(format!("programs would break:\n  {}", breaks.join("\n  ")).into())
}

fn check_out(workspace: &Workspace, commit: &OsStr, scratch: &Path) -> Result<Workspace> {
    let archive = scratch.join("released.tar");
    let mut git = Command::new("git");
    git.current_dir(&workspace.root).args(["archive", "--prefix=released/", "--output"]);
    run(git.arg(&archive).arg(commit))?;
    // With the commit's own times on the files, cargo would take another commit's build for theirs.
    run(Command::new("tar").current_dir(scratch).arg("-xmf").arg(&archive))?;
    Workspace::read_at(&scratch.join("released"))
}

/// Leaves the JSON documentation of every library in `folder`.
fn document(cargo: &mut Command, target: &Path, folder: &Path) -> Result {
    cargo.args(["doc", "--workspace", "--all-features", "--no-deps", "--lib", "--target-dir"]);
    // The JSON form of the documentation is not stable yet.
    run(cargo.arg(target).env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", RUSTDOC_FLAGS))?;
    run(Command::new("mv").arg(target.join("doc")).arg(folder))
}

/// Puts the documentation of `source` in the place of that of `facade`, under the latter's name.
fn stand_in(folder: &Path, facade: &str, source: &str) -> Result {
    let docs = std::fs::read_to_string(folder.join(format!("{source}.json")))?;
    Ok(std::fs::write(folder.join(format!("{facade}.json")), docs.replace(source, facade))?)
}

/// The features that are gone, or are no longer on by default.
fn lost_features(old: &Package, new: &Package) -> Vec<String> {
    let mut lost = Vec::new();
    for feature in old.features.keys() {
        if !new.features.contains_key(feature) {
            lost.push(format!("{} has lost the feature {feature}", old.name));
        }
    }
    for feature in old.features.get("default").into_iter().flatten() {
        if !new.features.get("default").is_some_and(|defaults| defaults.contains(feature)) {
            lost.push(format!("{} no longer has {feature} by default", old.name));
        }
    }
    lost
}
