use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// What is hidden unless the host says otherwise: `.env` files and private keys.
pub const DEFAULT_HIDE: &[&str] = &[
    ".env",
    ".env.*",
    "*.env",
    ".envrc",
    "!.env.example",
    "!.env.sample",
    "!.env.template",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "*.ppk",
    "id_rsa",
    "id_dsa",
    "id_ecdsa",
    "id_ecdsa_sk",
    "id_ed25519",
    "id_ed25519_sk",
    ".ssh",
    ".gnupg",
];

/// A hide pattern that is not a valid glob.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad hide pattern {pattern:?}: {problem}")]
pub struct PatternError {
    pattern: String,
    problem: String,
}

impl PatternError {
    fn new(error: globset::Error) -> Self {
        Self { pattern: error.glob().unwrap_or_default().into(), problem: error.kind().to_string() }
    }
}

/// Patterns in the style of `.gitignore`, without regard to letter case.
#[derive(Debug)]
pub(crate) struct Hide {
    globs: GlobSet,
    is_exception: Vec<bool>,
}

impl Hide {
    pub(crate) fn new(patterns: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, PatternError> {
        let mut globs = GlobSetBuilder::new();
        let mut is_exception = Vec::new();
        for pattern in patterns {
            let pattern = pattern.as_ref().trim().to_lowercase();
            let excepts = pattern.starts_with('!');
            let pattern = pattern.trim_start_matches('!').trim_end_matches('/');
            // As a glob, a blank pattern would match every file.
            if pattern.is_empty() {
                continue;
            }
            is_exception.push(excepts);
            let glob = if pattern.contains('/') {
                pattern.trim_start_matches("./").trim_start_matches('/').to_owned()
            } else {
                format!("**/{pattern}")
            };
            let glob = GlobBuilder::new(&glob).literal_separator(true).build();
            globs.add(glob.map_err(PatternError::new)?);
        }
        Ok(Self { globs: globs.build().map_err(PatternError::new)?, is_exception })
    }

    /// Whether the last pattern that matches this folded path hides it.
    pub(crate) fn hides(&self, folded: &Path) -> bool {
        let last = self.globs.matches(folded).into_iter().max();
        last.is_some_and(|index| self.is_exception.get(index) == Some(&false))
    }
}

/// The path in lower case. Many file systems ignore case, so every guard does too.
pub(crate) fn fold(path: &Path) -> PathBuf {
    path.to_string_lossy().to_lowercase().into()
}
