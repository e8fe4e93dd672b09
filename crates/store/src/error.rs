/// Why a store call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The claim is no longer this worker's.
    #[error("another worker has taken over this session")]
    Fenced,
    /// The store cannot be used now, and may be later.
    #[error("the store {place} is unavailable: {cause}")]
    Unavailable {
        /// The file or server.
        place: String,
        /// What the database said.
        cause: String,
    },
    /// There is no room to write.
    #[error(
        "the disk that holds the store {place} is full; free some space, and work goes on where it stopped \
         (`subagent tasks maintenance --prune-older-than 30d --apply` removes old runs; if that fails too, \
         first move 20 MB of other files off the disk)"
    )]
    Full {
        /// The file or server.
        place: String,
    },
    /// The file or database belongs to something else.
    #[error("{place} is not a subagent store, and was left as it is; choose another with --store")]
    NotAStore {
        /// The file or server.
        place: String,
    },
    /// A later version wrote the store.
    #[error(
        "the store {place} has format {found}, and this version reads up to {known}; upgrade subagent"
    )]
    NewerFormat {
        /// The file or server.
        place: String,
        /// The store's format.
        found: i64,
        /// The newest format that this version knows.
        known: i64,
    },
    /// The store's URL, or a value, is one that the store can never take.
    #[error("{0}")]
    Invalid(String),
    /// Stored data cannot be read.
    #[error("the store is damaged: {0}; restore it from a backup")]
    Damaged(String),
}

impl StoreError {
    #[cfg(any(feature = "sqlite", feature = "postgres"))]
    pub(crate) fn unavailable(place: &str, cause: impl std::fmt::Display) -> Self {
        Self::Unavailable { place: place.to_owned(), cause: cause.to_string() }
    }

    /// Whether the same call may work later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::Full { .. })
    }
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}
