//! Scopes for paths, such as `src/**`, in the style of `.gitignore`.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

use super::{Doubt, Folders};

#[derive(Clone, Debug)]
pub(super) struct PathScope {
    start: Start,
    /// `None` if the scope is no glob, even when read as plain text.
    exact: Option<GlobSet>,
    any_case: Option<GlobSet>,
}

/// The folder that a scope starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Start {
    Workspace,
    /// `/x`, which in Claude Code starts at the project, and which others take for an absolute path.
    WorkspaceOrRoot,
    /// The folder this many steps above the workspace.
    Above(usize),
    Root,
    Home,
}

/// The file systems of other systems mostly take any letter case for the same name.
const IGNORES_CASE: bool = !cfg!(target_os = "linux");

impl PathScope {
    pub(super) fn new(scope: &str) -> Self {
        let starts = [
            ("//", Start::Root),
            ("/", Start::WorkspaceOrRoot),
            ("~/", Start::Home),
            ("$HOME/", Start::Home),
            ("./", Start::Workspace),
        ];
        let anchored =
            starts.into_iter().find_map(|(mark, start)| Some((start, scope.strip_prefix(mark)?)));
        let (mut start, rest) = anchored.unwrap_or((Start::Workspace, scope));
        let mut is_name = anchored.is_none() && !rest.trim_end_matches('/').contains('/');
        let mut steps = plain_steps(rest);
        let steps_up = steps.iter().take_while(|step| **step == "..").count();
        if start == Start::Workspace && steps_up > 0 {
            (start, is_name) = (Start::Above(steps_up), false);
            steps.drain(..steps_up);
        }
        // What matches a folder matches all that is in it, and `x/**` should hide the folder too.
        let glob = match steps.join("/").as_str() {
            "" => "**".to_owned(),
            name if is_name => format!("**/{name}"),
            path => path.strip_suffix("/**").unwrap_or(path).to_owned(),
        };
        let any_case = if IGNORES_CASE { compile(&glob, true) } else { None };
        Self { start, exact: compile(&glob, false), any_case }
    }

    /// `path` is relative to the workspace, or absolute.
    pub(super) fn matches(&self, path: &Path, folders: &Folders, doubt: Doubt) -> bool {
        let glob = self.any_case.as_ref().filter(|_| doubt == Doubt::Matches);
        let Some(glob) = glob.or(self.exact.as_ref()) else { return doubt == Doubt::Matches };
        let fits = |path: &Path| {
            path.ancestors().any(|path| !path.as_os_str().is_empty() && glob.is_match(path))
        };
        let fits_below =
            |folder: &Path| folders.workspace.join(path).strip_prefix(folder).is_ok_and(fits);
        let fits_in_workspace = || path.is_relative() && fits(path);
        match self.start {
            Start::Workspace => fits_in_workspace(),
            Start::WorkspaceOrRoot => {
                fits_in_workspace() || (doubt == Doubt::Matches && fits_below(Path::new("/")))
            }
            Start::Above(steps) => {
                fits_below(folders.workspace.ancestors().nth(steps).unwrap_or(Path::new("/")))
            }
            Start::Root => fits_below(Path::new("/")),
            Start::Home => folders.home.as_deref().is_some_and(fits_below),
        }
    }
}

/// Paths arrive without empty steps, `.` or `..`, so a scope that kept one would match nothing.
fn plain_steps(scope: &str) -> Vec<&str> {
    let mut steps = Vec::new();
    for step in scope.split('/') {
        match step {
            "" | "." => {}
            ".." if steps.last().is_some_and(|last| !matches!(*last, ".." | "**")) => {
                steps.pop();
            }
            step => steps.push(step),
        }
    }
    steps
}

/// A name such as `[id]` or `a{` is also a name, so the text itself matches beside the glob.
fn compile(glob: &str, ignores_case: bool) -> Option<GlobSet> {
    let mut literal = String::new();
    for letter in glob.chars() {
        if "[]{}\\".contains(letter) {
            literal.push('\\');
        }
        literal.push(letter);
    }
    let build = |text: &str| {
        let mut builder = GlobBuilder::new(text);
        builder.literal_separator(true).backslash_escape(true).case_insensitive(ignores_case);
        builder.build().ok()
    };
    let globs: Vec<_> = build(glob).into_iter().chain(build(&literal)).collect();
    GlobSet::new(globs).ok().filter(|set| !set.is_empty())
}
