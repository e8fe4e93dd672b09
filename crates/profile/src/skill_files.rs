//! The scripts, references and templates that lie beside a `SKILL.md`.

use std::io::Read;
use std::path::{Path, PathBuf};

use subagent_workspace::{Guard, Workspace};

use crate::Diagnostic;
use crate::skill::SKILL_FILE;

const MAX_ENTRIES: usize = 2_000;
const MAX_BYTES: u64 = 64 << 20;

/// The other files of a skill's folder.
pub(crate) struct SkillFiles {
    source: Workspace,
    /// Relative to the folder.
    files: Vec<PathBuf>,
    /// A sentence for each thing that cannot be copied.
    pub(crate) left_out: Vec<String>,
}

impl SkillFiles {
    /// Lists the files that `guard` lets through. A folder too large to be only a skill's is an error.
    pub(crate) fn list(guard: &Guard, folder: &Path) -> Result<Self, Diagnostic> {
        let source = guard.open(folder).map_err(|error| Diagnostic::new(folder, error.problem))?;
        let mut found = Self { source, files: Vec::new(), left_out: Vec::new() };
        let mut entries = 0;
        let mut bytes = 0;
        let mut pending = vec![PathBuf::new()];
        while let Some(inner) = pending.pop() {
            // The workspace's own listing would pass over hidden files in silence.
            let unreadable = |error| Diagnostic::new(folder.join(&inner), error);
            for entry in folder.join(&inner).read_dir().map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                let path = inner.join(entry.file_name());
                if path.as_os_str().eq_ignore_ascii_case(SKILL_FILE) || path.ends_with(".git") {
                    continue;
                }
                if path.ends_with("node_modules") {
                    found
                        .left_out
                        .push(format!("{} is not imported; install it again", path.display()));
                } else if entry.file_type().map_err(unreadable)?.is_dir() {
                    pending.push(path);
                } else {
                    bytes += found.add(path);
                }
                entries += 1;
                if entries > MAX_ENTRIES || bytes > MAX_BYTES {
                    return Err(Diagnostic::new(
                        folder,
                        "holds more than the limit of 2,000 files or 64 MiB",
                    ));
                }
            }
        }
        found.left_out.sort_unstable();
        Ok(found)
    }

    /// Takes the file if it can be read, and returns its size.
    fn add(&mut self, path: PathBuf) -> u64 {
        match self.source.open(&path) {
            Ok(file) => {
                self.files.push(path);
                file.metadata().map_or(0, |metadata| metadata.len())
            }
            Err(error) => {
                self.left_out.push(format!(
                    "{} is not imported: it {}",
                    path.display(),
                    error.problem
                ));
                0
            }
        }
    }

    /// Copies the files into `folder` of `shelf`. A script stays executable.
    pub(crate) fn copy(&self, shelf: &Workspace, folder: &Path) -> Result<(), Diagnostic> {
        for path in &self.files {
            let from = self.source.root().join(path);
            let mut file =
                self.source.open(path).map_err(|error| Diagnostic::new(&from, error.problem))?;
            let mut content = Vec::new();
            file.read_to_end(&mut content).map_err(|error| Diagnostic::new(&from, error))?;
            let copy = folder.join(path);
            let to = shelf.root().join(&copy);
            shelf.write(&copy, &content).map_err(|error| Diagnostic::new(&to, error.problem))?;
            keep_executable(&file, &to).map_err(|error| Diagnostic::new(&to, error))?;
        }
        Ok(())
    }
}

#[cfg(unix)]
fn keep_executable(original: &std::fs::File, copy: &Path) -> std::io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let executable = original.metadata()?.permissions().mode() & 0o111;
    let mode = copy.metadata()?.permissions().mode() | executable;
    std::fs::set_permissions(copy, PermissionsExt::from_mode(mode))
}

#[cfg(not(unix))]
fn keep_executable(_original: &std::fs::File, _copy: &Path) -> std::io::Result<()> {
    Ok(())
}
