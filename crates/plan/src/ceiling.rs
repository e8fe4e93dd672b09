//! Holding a child that starts later to the rights that it would have got earlier.

use std::borrow::Cow;

use subagent_session::Entry;
use subagent_store::{NewSession, StoreError};

use crate::planner::run_blocking;
use crate::{Agent, Permissions, PlanError, Planner, Requester, Spawn};

impl Planner {
    /// The [ceiling](Spawn::ceiling) that `planned` sets: what that child of `requester` was granted, and where.
    pub fn ceiling_of(
        &self,
        planned: &NewSession,
        requester: Option<Requester<'_>>,
    ) -> Result<Permissions, PlanError> {
        let first = planned.entries.first().map(|entry| serde_json::from_str(entry)).transpose()?;
        let Some(Entry::Setup(setup)) = first else {
            return Err(
                StoreError::Invalid("a child that never started has no rights".into()).into()
            );
        };
        let mut ceiling = Permissions::of(&setup)?;
        // A worktree belongs to the one child that was planned.
        ceiling.checkout = None;
        ceiling.profile = None;
        ceiling.workspace = match requester {
            Some(requester) if requester.record.agent == planned.session.agent => {
                requester.frozen.workspace.clone()
            }
            _ => self.agent(Some(&planned.session.agent))?.workspace.as_path().into(),
        };
        Ok(ceiling)
    }

    /// `agent` in the workspace of the ceiling, whose profiles, skills, instructions and rules then apply.
    ///
    /// A program that was started under a ceiling hands that workspace on to its children.
    pub(crate) async fn placed<'a>(
        &self,
        spawn: &Spawn,
        agent: &'a Agent,
        requester: Option<Requester<'_>>,
    ) -> Result<Cow<'a, Agent>, PlanError> {
        let program = requester.filter(|requester| {
            requester.session.setup().program.is_some() && requester.record.agent == agent.id
        });
        let place = spawn.ceiling.as_deref().or(program.map(|program| program.frozen));
        let Some(place) = place.filter(|place| *place.workspace != *agent.workspace) else {
            return Ok(Cow::Borrowed(agent));
        };
        let mut moved = Agent { workspace: place.workspace.to_path_buf(), ..agent.clone() };
        // A program's children have the rules from its grant.
        if spawn.ceiling.is_some() {
            let (read, workspace) = (self.workspace_rules.clone(), place.workspace.clone());
            let rules = run_blocking(move || read(&workspace)).await;
            moved.restrictions.extend(rules.map_err(PlanError::Forbidden)?);
        }
        Ok(Cow::Owned(moved))
    }
}
