use std::path::PathBuf;

use subagent_store::StoreError;

pub(crate) type Result<T, E = ConfigError> = std::result::Result<T, E>;

/// Why a config cannot be read or used. The message never holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// A file or folder cannot be read, made or parsed.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong.
        problem: String,
    },
    /// A key has a bad value.
    #[error("{}: {key}: {problem}", file.display())]
    #[non_exhaustive]
    Value {
        /// The file that holds the value, which may be an included one.
        file: PathBuf,
        /// The key's whole path.
        key: String,
        /// What is wrong, and what is allowed.
        problem: String,
    },
    /// A value is well formed but cannot be used here, such as an unset `${VAR}`.
    #[error("{}: {key}: {problem}", file.display())]
    #[non_exhaustive]
    Unusable {
        /// The file that holds the value.
        file: PathBuf,
        /// The key's whole path.
        key: String,
        /// What is missing.
        problem: String,
    },
    /// The agent, workspace, store or model that was asked for cannot be had.
    #[error("{0}")]
    Choice(String),
    /// The store cannot be opened.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// A part of the config whose error is reported only if the part is used.
pub(crate) type Deferred<T> = Result<T>;

/// Keeps an unusable value for later, and fails now on a bad one.
pub(crate) fn defer<T>(result: Result<T>) -> Result<Deferred<T>> {
    match result {
        Ok(_) | Err(ConfigError::Unusable { .. }) => Ok(result),
        Err(error) => Err(error),
    }
}
