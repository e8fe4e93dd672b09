//! A workspace's own hooks, MCP servers and rules, which apply only with a person's consent.

mod apply;
mod consent;
mod declared;
pub(crate) mod elsewhere;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::apply::apply;
use self::consent::Consent;
use self::declared::Declared;
use crate::{Config, ConfigError};

/// What a workspace's files would start, restrict or approve, as they were when they were read, and what was trusted before.
#[derive(Clone, Debug)]
pub struct Trust {
    consent: Consent,
    workspace: PathBuf,
    items: BTreeSet<TrustItem>,
    trusted: BTreeSet<TrustItem>,
    left_out: Vec<String>,
}

/// One thing that consent covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TrustItem {
    /// What it does.
    pub kind: TrustKind,
    /// The file that it comes from, relative to the workspace.
    pub file: String,
    /// The hook, the server's name and settings, the script's SHA-256, or the rule. It is the workspace's text.
    pub text: String,
}

/// What a [`TrustItem`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TrustKind {
    /// A command that runs at a step of a run.
    Hook,
    /// An MCP server.
    Server,
    /// A file that a hook or a server would run.
    Script,
    /// An entry of a deny list.
    Deny,
    /// An entry of an ask list.
    Ask,
    /// An entry whose calls need no approval.
    Allow,
}

impl Config {
    /// Reads what the chosen agent's workspace asks to have trusted. It starts nothing.
    pub fn review_trust(&self) -> Result<Trust, ConfigError> {
        let (workspace, consent) = self.consent()?;
        let declared = Declared::read(workspace, &self.tools.guard)?;
        Ok(Trust {
            // Loading the config has warned of a record that cannot be read, and new consent replaces it.
            trusted: consent.read().unwrap_or_default(),
            consent,
            workspace: workspace.into(),
            items: declared.items,
            left_out: declared.left_out,
        })
    }

    /// Takes back the consent for the chosen agent's workspace, and returns whether there was any.
    pub fn revoke_trust(&self) -> Result<bool, ConfigError> {
        self.consent()?.1.remove()
    }

    fn consent(&self) -> Result<(&Path, Consent), ConfigError> {
        let (Some(home), Some(agent)) = (&self.home, self.agents().first()) else {
            let problem = "consent is kept in the home folder, and there is none; name one";
            return Err(ConfigError::Choice(problem.into()));
        };
        Ok((&agent.workspace, Consent::of(home, &agent.workspace)))
    }
}

impl Trust {
    /// The workspace.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// All that would apply, in the order of kinds.
    pub fn items(&self) -> &BTreeSet<TrustItem> {
        &self.items
    }

    /// What was last consented to. It is empty if the workspace was never trusted.
    pub fn trusted(&self) -> &BTreeSet<TrustItem> {
        &self.trusted
    }

    /// Whether nothing waits for consent.
    pub fn is_settled(&self) -> bool {
        self.items == self.trusted
    }

    /// What the files set that never applies here, each with its file and key.
    pub fn left_out(&self) -> &[String] {
        &self.left_out
    }

    /// Records consent for these [`items`](Self::items), and not for what the files may hold by now.
    ///
    /// It counts for each config that is loaded from here on.
    pub fn grant(&mut self) -> Result<(), ConfigError> {
        self.consent.write(&self.items)?;
        self.trusted = self.items.clone();
        Ok(())
    }
}
