//! Whether a session may give more work to a child that it started earlier.
//!
//! A conversation can be opened again with fewer rights. A child's are frozen, and must not be a way round that.

use subagent_store::RunRecord;
use subagent_tool_policy::{Grant, Layer, Policy};

use crate::child::forbidden;
use crate::{Permissions, PlanError, Planner, Requester};

impl Planner {
    /// Refuses to let `requester` steer or send to the `child` of `run`, if it could not start such a child today.
    pub fn check_follow_up(
        &self,
        requester: Requester<'_>,
        run: &RunRecord,
        child: &Permissions,
    ) -> Result<(), PlanError> {
        let agent = &requester.record.agent;
        if self.bridge(&run.result.model).is_some() {
            return self.check_requester(self.agent(Some(agent))?, Some(requester));
        }
        let own = &requester.frozen.grant;
        let elsewhere = self.most(Policy::across(own))?;
        let limit = if run.agent == *agent { &self.most(Policy::within(own))? } else { &elsewhere };
        let mut excess = self.excess(&child.grant, limit);
        if excess.is_none() && child.grant.allows("sessions_spawn") {
            let below = self.excess(&self.most(Policy::across(&child.grant))?, &elsewhere);
            excess = below.map(|right| format!("children that can get {right}"));
        }
        if requester.frozen.sandboxed && !child.sandboxed {
            excess = Some("access outside the sandbox".to_owned());
        }
        excess.map_or(Ok(()), |right| {
            forbidden(format!(
                "that subagent has {right}, which this session can no longer give; start a new one"
            ))
        })
    }

    fn most(&self, policy: Policy<'_>) -> Result<Grant, PlanError> {
        Ok(policy.layer(Layer::new("any").allow(["*"])).resolve(&self.catalogue)?.into_grant())
    }

    /// The first right of `held` that is above `limit`.
    fn excess(&self, held: &Grant, limit: &Grant) -> Option<String> {
        let mut tools = self.catalogue.tools().iter().filter(|tool| held.allows(tool));
        let above = tools.find_map(|tool| {
            let skips_approval = limit.needs_approval(tool) && !held.needs_approval(tool);
            let how = if skips_approval { " without approval" } else { "" };
            (skips_approval || !limit.allows(tool)).then(|| format!("`{tool}`{how}"))
        });
        let writes = limit.read_only() && !held.read_only();
        above.or_else(|| writes.then(|| "a workspace that it may change".to_owned()))
    }
}
