//! The files of a workspace that its commands would run, and whether they have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use digest_io::IoWrapper;
use sha2::{Digest, Sha256};

/// Every script here counts, since one that is named may load the others.
const HOOKS_FOLDER: &str = ".claude/hooks";
/// What interpreters and package managers make by themselves.
const GENERATED: &[&str] = &["__pycache__", "node_modules", ".venv"];
const SCRIPT_ENDINGS: &str =
    "sh bash zsh fish py js mjs cjs ts mts cts rb pl php lua jq awk sed ps1 nu go rs jar mk";
const MAX_ENTRIES: usize = 10_000;
const MAX_DEPTH: usize = 16;

/// The scripts in a workspace that some commands name, and those in its `.claude/hooks`, each with its digest.
///
/// A file is a script if it is executable, or its name has no ending or that of a scripting language. So a log that a
/// hook writes is none. What a script runs in turn is not followed.
#[derive(Clone, Debug)]
pub struct Scripts {
    workspace: PathBuf,
    /// The words of the commands that could be paths, relative to the workspace.
    words: BTreeSet<PathBuf>,
    digests: BTreeMap<String, String>,
}

/// A script, or a folder of them, that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{} cannot be read: {cause}", path.display())]
pub struct ScriptsError {
    path: PathBuf,
    cause: io::Error,
}

impl Scripts {
    /// Finds and reads the scripts that `commands` would run if they were started in `workspace`.
    pub fn find(
        workspace: &Path,
        commands: impl IntoIterator<Item = String>,
    ) -> Result<Self, ScriptsError> {
        let mut words = BTreeSet::new();
        for command in commands {
            words.extend(words_of(&command).iter().map(|word| as_path(word, workspace)));
        }
        let mut scripts = Self { workspace: workspace.into(), words, digests: BTreeMap::new() };
        scripts.digests = scripts.read()?;
        Ok(scripts)
    }

    /// The workspace that they are in.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The path of each in the workspace, and its SHA-256 when it was found.
    pub fn digests(&self) -> &BTreeMap<String, String> {
        &self.digests
    }

    /// The path of a script that has since changed, come or gone.
    pub(crate) fn first_change(&self) -> Result<Option<String>, ScriptsError> {
        let now = self.read()?;
        let mut paths = now.keys().chain(self.digests.keys());
        Ok(paths.find(|path| now.get(*path) != self.digests.get(*path)).cloned())
    }

    fn read(&self) -> Result<BTreeMap<String, String>, ScriptsError> {
        let mut paths = self.words.clone();
        // A command may change to a folder first.
        for folder in self.words.iter().filter(|word| self.workspace.join(word).is_dir()) {
            paths.extend(self.words.iter().map(|word| folder.join(word)));
        }
        self.list(Path::new(HOOKS_FOLDER), &mut paths)?;

        let mut digests = BTreeMap::new();
        for path in paths {
            let file = self.workspace.join(&path);
            if file.metadata().is_ok_and(|metadata| is_script(&path, &metadata)) {
                let digest = digest(&file).map_err(|cause| ScriptsError { path: file, cause })?;
                digests.insert(path.to_string_lossy().into_owned(), digest);
            }
        }
        Ok(digests)
    }

    /// Adds all that is below `folder` to `paths`.
    fn list(&self, folder: &Path, paths: &mut BTreeSet<PathBuf>) -> Result<(), ScriptsError> {
        let place = self.workspace.join(folder);
        if !place.is_dir() {
            return Ok(());
        }
        let failed = |cause| ScriptsError { path: place.clone(), cause };
        if paths.len() > MAX_ENTRIES || folder.iter().count() > MAX_DEPTH {
            let limit =
                format!("it is past the limit of {MAX_ENTRIES} files or {MAX_DEPTH} levels");
            return Err(failed(io::Error::other(limit)));
        }
        for entry in place.read_dir().map_err(failed)? {
            let name = entry.map_err(failed)?.file_name();
            if !GENERATED.iter().any(|generated| name == *generated) {
                self.list(&folder.join(&name), paths)?;
                paths.insert(folder.join(name));
            }
        }
        Ok(())
    }
}

/// The words of a command, and the words within each, since a quoted one may be a command itself.
///
/// Too many words do no harm, so this need not be a shell's parser. The target of a redirection is left out.
fn words_of(command: &str) -> Vec<String> {
    let ends_word = |c: char| c.is_whitespace() || ";|&<>()`=".contains(c);
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut is_output = false;
    let mut letters = command.chars().chain([' ']);
    while let Some(letter) = letters.next() {
        match (letter, quote) {
            ('\'' | '"', None) => quote = Some(letter),
            (_, Some(open)) if letter == open => quote = None,
            ('\\', None) => word.extend(letters.next()),
            (_, None) if ends_word(letter) => {
                if !word.is_empty() && !std::mem::take(&mut is_output) {
                    words.push(word.clone());
                }
                is_output |= letter == '>';
                word.clear();
            }
            _ => word.push(letter),
        }
    }
    words.push(word);
    let is_separator = |c: char| ends_word(c) || c == '"' || c == '\'';
    let inner: Vec<_> =
        words.iter().flat_map(|it| it.split(is_separator)).map(String::from).collect();
    words.extend(inner);
    // The default of a variable, as in `${GUARD:-guard.sh}`.
    let defaults = words.iter().filter_map(|word| word.split_once(":-"));
    let defaults: Vec<_> = defaults.map(|(_, rest)| rest.replacen('}', "", 1)).collect();
    words.extend(defaults);
    words
}

/// The path in the workspace that a word may stand for. Any variable at its start is taken to be the workspace.
fn as_path(word: &str, workspace: &Path) -> PathBuf {
    let word = match word.split_once('/') {
        Some((start, rest)) if start.starts_with('$') => rest,
        _ => word,
    };
    let path = Path::new(word);
    let path = path.strip_prefix(workspace).unwrap_or(path);
    path.iter().filter(|step| *step != "." && *step != "/").collect()
}

fn is_script(path: &Path, metadata: &Metadata) -> bool {
    #[cfg(unix)]
    let is_executable = std::os::unix::fs::MetadataExt::mode(metadata) & 0o111 != 0;
    #[cfg(not(unix))]
    let is_executable = false;
    let is_named_like_one = path.extension().is_none_or(|ending| {
        SCRIPT_ENDINGS.split(' ').any(|known| ending.eq_ignore_ascii_case(known))
    });
    metadata.is_file() && (is_executable || is_named_like_one)
}

fn digest(file: &Path) -> io::Result<String> {
    let mut hasher = IoWrapper(Sha256::new());
    io::copy(&mut File::open(file)?, &mut hasher)?;
    Ok(hex::encode(hasher.0.finalize()))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    fn write(workspace: &TempDir, path: &str, content: &str) {
        let path = workspace.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    #[test]
    fn a_script_is_found_however_a_command_names_it() {
        let workspace = TempDir::new().unwrap();
        for path in ["tools/a.sh", "my tools/检查.py", "log", "notes.md"] {
            write(&workspace, path, "");
        }
        let absolute = format!("sh {}/tools/a.sh", workspace.path().display());
        for (command, found) in [
            ("./tools/a.sh >> log 2>&1; cat notes.md", "tools/a.sh"),
            (r#""$CLAUDE_PROJECT_DIR"/tools/a.sh"#, "tools/a.sh"),
            ("${CLAUDE_PROJECT_DIR:-.}/tools/a.sh", "tools/a.sh"),
            ("$(git rev-parse --show-toplevel)/tools/a.sh", "tools/a.sh"),
            ("bash -c 'true && tools/a.sh --fix'", "tools/a.sh"),
            ("sh ${GUARD:-tools/a.sh}", "tools/a.sh"),
            ("cd tools && ./a.sh", "tools/a.sh"),
            ("node --require=tools/a.sh", "tools/a.sh"),
            (&absolute, "tools/a.sh"),
            (r#"python3 "$CLAUDE_PROJECT_DIR/my tools/检查.py""#, "my tools/检查.py"),
            (r"python3 my\ tools/检查.py", "my tools/检查.py"),
        ] {
            let scripts = Scripts::find(workspace.path(), [command.to_owned()]).unwrap();
            assert_eq!(Vec::from_iter(scripts.digests().keys()), [found], "{command}");
        }
    }

    #[test]
    fn a_script_that_changes_or_comes_is_noticed_and_a_log_is_not() {
        let workspace = TempDir::new().unwrap();
        write(&workspace, ".claude/hooks/lib/rules.py", "strict");
        let scripts = Scripts::find(workspace.path(), ["sh later.sh".to_owned()]).unwrap();
        write(&workspace, ".claude/hooks/calls.log", "a call");
        write(&workspace, ".claude/hooks/lib/__pycache__/rules", "compiled");
        assert_eq!(scripts.first_change().unwrap(), None);

        write(&workspace, "later.sh", "");
        assert_eq!(scripts.first_change().unwrap().unwrap(), "later.sh");
        write(&workspace, ".claude/hooks/lib/rules.py", "lax");
        assert_eq!(scripts.first_change().unwrap().unwrap(), ".claude/hooks/lib/rules.py");
    }
}
