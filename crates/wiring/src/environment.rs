//! Environment variables, `${VAR}`, and the paths that depend on them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::error::{ConfigError, Result};

pub(crate) struct Environment<'a> {
    process: &'a dyn Fn(&str) -> Option<String>,
    /// From the config's `env` section. The process's own variables win.
    pub(crate) inline: HashMap<String, String>,
}

impl<'a> Environment<'a> {
    pub(crate) fn new(process: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { process, inline: HashMap::new() }
    }

    /// A blank variable counts as unset.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        let filled = |value: &String| !value.trim().is_empty();
        (self.process)(name)
            .filter(filled)
            .or_else(|| self.inline.get(name).cloned().filter(filled))
    }

    /// Replaces each `${VAR}`, and `$${VAR}` with that text. The error is the name of an unset variable.
    pub(crate) fn substitute<'t>(&self, mut text: &'t str) -> Result<String, &'t str> {
        let mut done = String::new();
        while let Some((before, after)) = text.split_once("${") {
            let in_name = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
            let (name, rest) = after.split_at(after.find(|c| !in_name(c)).unwrap_or(after.len()));
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit());
            text = match (rest.strip_prefix('}').filter(|_| is_name), before.strip_suffix('$')) {
                (Some(rest), None) => {
                    done.extend([before, &self.get(name).ok_or(name)?]);
                    rest
                }
                (Some(_), Some(unescaped)) => {
                    done.extend([unescaped, "${"]);
                    after
                }
                (None, _) => {
                    done.extend([before, "${"]);
                    after
                }
            };
        }
        Ok(done + text)
    }

    fn user_home(&self) -> Option<PathBuf> {
        self.get("HOME").or_else(|| self.get("USERPROFILE")).map(PathBuf::from)
    }

    /// `path` as an absolute one, with a leading `~` expanded and a relative one taken from `base`.
    pub(crate) fn locate(&self, path: &Path, base: &Path) -> Result<PathBuf> {
        let failed = |problem: String| ConfigError::File { path: path.into(), problem };
        let joined = match path.strip_prefix("~") {
            Ok(rest) => {
                self.user_home().ok_or_else(|| failed("HOME is not set".into()))?.join(rest)
            }
            Err(_) => base.join(path),
        };
        std::path::absolute(joined).map_err(|error| failed(error.to_string()))
    }

    /// Our folder in the platform's data folder.
    pub(crate) fn default_home(&self) -> Result<PathBuf> {
        let named = |name| self.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let below_home = |folder| self.user_home().map(|home| home.join(folder));
        let data = match std::env::consts::OS {
            "windows" => named("LOCALAPPDATA"),
            "macos" => below_home("Library/Application Support"),
            _ => named("XDG_DATA_HOME").or_else(|| below_home(".local/share")),
        };
        let problem = "there is no data folder, since HOME is not set; name one with --home";
        data.map(|data| data.join("subagent")).ok_or_else(|| ConfigError::Choice(problem.into()))
    }
}

/// Whether a variable, header or parameter of this name is likely to hold a credential.
pub(crate) fn names_a_secret(name: &str) -> bool {
    let words = "key pass pat auth authorization cookie credential credentials";
    // These count when joined to another word too, as in `PGPASSWORD` and `accessToken`.
    let endings = "apikey token secret password passwd";
    name.to_ascii_lowercase().split(['_', '-']).any(|part| {
        words.split(' ').any(|word| part == word)
            || endings.split(' ').any(|end| part.ends_with(end))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_known_by_name_also_without_separators() {
        assert_eq!(["X-Api-Key", "PGPASSWORD", "accessToken"].map(names_a_secret), [true; 3]);
        assert_eq!(["MAX_TOKENS", "PATH", "monkey"].map(names_a_secret), [false; 3]);
    }

    #[test]
    fn variables_are_replaced_once_and_can_be_escaped() {
        let process = |name: &str| (name == "A_1").then(|| "${B}".to_owned());
        let environment = Environment::new(&process);
        for (text, expected) in [
            ("键${A_1}/${A_1}", Ok("键${B}/${B}")),
            ("$${B} ${lower} ${1} ${} ${B", Ok("${B} ${lower} ${1} ${} ${B")),
            ("${A_1}${B}", Err("B")),
        ] {
            assert_eq!(environment.substitute(text), expected.map(String::from));
        }
    }
}
