use subagent_profile::{Diagnostic, SkillError};
use subagent_protocol::ArgumentError;
use subagent_store::StoreError;
use subagent_tool_policy::PolicyError;

use crate::RetryError;

/// Why a run cannot start, or a profile cannot be changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// A field is missing or wrong.
    #[error(transparent)]
    Argument(#[from] ArgumentError),
    /// No profile has this slug or id.
    #[error("unknown profile {name:?}; {hint}")]
    #[non_exhaustive]
    UnknownProfile {
        /// What was asked for.
        name: String,
        /// Advice that lists the profiles that there are.
        hint: String,
    },
    /// No agent has this id.
    #[error("unknown agent {id:?}; the agents are: {}", known.join(", "))]
    #[non_exhaustive]
    UnknownAgent {
        /// What was asked for.
        id: String,
        /// The ids that there are.
        known: Vec<String>,
    },
    /// The chosen model cannot be used.
    #[error("{0}")]
    Model(String),
    /// A rule on depth, the number of children, agents or sandboxes forbids the request.
    #[error("{0}")]
    Forbidden(String),
    /// A budget above the child is spent.
    #[error("{0}; start no more subagents, and answer with what you have")]
    OverBudget(String),
    /// A skill is unknown or unreadable.
    #[error(transparent)]
    Skill(#[from] SkillError),
    /// A profile's file is unreadable.
    #[error(transparent)]
    File(#[from] Diagnostic),
    /// The tool policy would lose a restriction.
    #[error(transparent)]
    Policy(#[from] PolicyError),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// No run can go on from the one that was named.
    #[error(transparent)]
    Retry(#[from] RetryError),
}

impl From<serde_json::Error> for PlanError {
    fn from(error: serde_json::Error) -> Self {
        Self::Store(error.into())
    }
}
