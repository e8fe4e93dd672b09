//! One command, and when it runs.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::Scripts;
use crate::event::Event;
use crate::matcher::Matcher;

/// A command that runs at one kind of step. It displays as a line that says all that decides what it does.
#[derive(Clone, Debug)]
pub struct Hook {
    pub(crate) event: Event,
    pub(crate) matcher: Matcher,
    pub(crate) program: Program,
    pub(crate) timeout: Duration,
    /// Whether the run goes on without waiting for it.
    pub(crate) is_async: bool,
    pub(crate) profile: Option<String>,
    pub(crate) scripts: Option<Arc<Scripts>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Program {
    Script(String),
    /// It starts with no shell.
    Direct {
        program: String,
        arguments: Vec<String>,
    },
}

impl Hook {
    /// Binds only the children of the profile `slug`, and all below them. `Stop` then means `SubagentStop`.
    #[must_use]
    pub fn for_profile(mut self, slug: impl Into<String>) -> Self {
        self.profile = Some(slug.into());
        if self.event == Event::Stop {
            self.event = Event::SubagentStop;
        }
        self
    }

    /// Makes it a hook of the workspace of `scripts`, which starts only while those are unchanged.
    #[must_use]
    pub fn tied_to(mut self, scripts: Arc<Scripts>) -> Self {
        self.scripts = Some(scripts);
        self
    }

    /// The command, as it would be typed.
    pub fn command(&self) -> String {
        match &self.program {
            Program::Script(text) => text.clone(),
            Program::Direct { program, arguments } => {
                let words = [program].into_iter().chain(arguments);
                words.map(|word| format!("{word:?}")).collect::<Vec<_>>().join(" ")
            }
        }
    }

    /// What messages call it. The command is left out, since it may hold a credential.
    pub(crate) fn name(&self) -> String {
        match self.matcher.text() {
            Some(matcher) => format!("the {} hook on {matcher}", self.event),
            None => format!("the {} hook", self.event),
        }
    }

    /// Its name with a digest, which tells it from any hook that does something else.
    pub(crate) fn unique_name(&self) -> String {
        let workspace = self.scripts.as_ref().map(|scripts| scripts.workspace().display());
        let workspace = workspace.map(|folder| format!(" of {folder}")).unwrap_or_default();
        let digest = hex::encode(Sha256::digest(self.to_string()));
        format!("{}{workspace} (id {})", self.name(), &digest[..12])
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.event)?;
        if let Some(matcher) = self.matcher.text() {
            write!(formatter, " on {matcher}")?;
        }
        if let Some(profile) = &self.profile {
            write!(formatter, ", in and below {profile}")?;
        }
        if let Program::Direct { .. } = self.program {
            write!(formatter, ", with no shell")?;
        }
        if self.is_async {
            write!(formatter, ", in the background")?;
        }
        write!(formatter, ": {}", self.command())
    }
}
