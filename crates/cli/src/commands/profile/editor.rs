//! Editing a profile as a file.

use std::path::Path;
use std::process::Command;

use subagent_profile::{Imported, Importer, Profile, ProfilePatch};

use crate::exit::Failure;
use crate::terminal;

/// Opens `old` in the user's editor, and gives the result to `save`. An edit that is refused stays on disk.
pub(super) async fn edit(
    old: &Profile,
    importer: &Importer,
    save: impl AsyncFnOnce(ProfilePatch) -> Result<Profile, Failure>,
) -> Result<Profile, Failure> {
    let set = |name| std::env::var(name).ok().filter(|editor| !editor.trim().is_empty());
    let editor = set("VISUAL").or_else(|| set("EDITOR")).ok_or_else(|| {
        Failure::usage("set $EDITOR, or give the changes as flags; `--help` lists them")
    })?;
    let folder = tempfile::Builder::new().prefix("subagent-").tempdir().map_err(Failure::failed)?;
    let path = folder.path().join(format!("{}.md", old.slug));
    std::fs::write(&path, old.export()).map_err(Failure::failed)?;
    open(&editor, &path)?;
    let saved = async { save(read(importer, &path)?.into()).await }.await;
    if saved.is_err() {
        let _ = folder.keep();
        terminal::note(format_args!("nothing was saved; your text is in {}", path.display()));
    }
    saved
}

fn open(editor: &str, path: &Path) -> Result<(), Failure> {
    // As for git, the variable holds a command line, such as `code --wait`.
    let mut command = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    if cfg!(windows) {
        command.args(["/C", editor]);
    } else {
        command.args(["-c", &format!("{editor} \"$1\""), "sh"]);
    }
    match command.arg(path).status().map_err(|error| Failure::usage(error).at(editor))? {
        status if status.success() => Ok(()),
        status => Err(Failure::failed(format!("{editor} failed ({status}), so nothing was saved"))),
    }
}

fn read(importer: &Importer, path: &Path) -> Result<Profile, Failure> {
    let not_a_profile = || Failure::usage("the file no longer holds a profile");
    let report = importer.import([path]).pop().ok_or_else(not_a_profile)?;
    report.warnings.iter().for_each(terminal::warn);
    match report.outcome {
        Imported::Profile(profile) => Ok(*profile),
        Imported::Skipped(cause) | Imported::Failed(cause) => Err(Failure::usage(cause)),
        _ => Err(not_a_profile()),
    }
}
