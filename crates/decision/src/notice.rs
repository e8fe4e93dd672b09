use serde::Serialize;

/// One line about a run that a person should see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Notice {
    /// The run waits for its provider, or for space on the disk.
    Waiting(String),
    /// The run's older messages were summarised or left out.
    Compacted {
        /// What happened.
        text: String,
        /// The warning in the run's result that says the same, and need not be shown as well.
        warning: String,
    },
}

impl Notice {
    /// The line to show.
    pub fn text(&self) -> &str {
        match self {
            Self::Waiting(text) | Self::Compacted { text, .. } => text,
        }
    }
}
