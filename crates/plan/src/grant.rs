//! Feeding the tool policy with what a delegation says.

use subagent_protocol::Task;
use subagent_tool_policy::preset::{Child, Placement};
use subagent_tool_policy::{Explanation, Layer, Resolution};

use crate::models::model_overrides;
use crate::prompt_inputs::PromptInputs;
use crate::{Agent, Permissions, PlanError, Planner, SandboxMode, Spawn};

impl Planner {
    /// Explains why a child at `depth` would get each tool, or would not. Depth 0 stands for the agent itself.
    ///
    /// The goal is not looked at, and the model need not be usable.
    pub async fn explain(&self, spawn: &Spawn, depth: u8) -> Result<Explanation, PlanError> {
        Ok(self.explain_permissions(spawn, depth).await?.1)
    }

    /// As [`explain`](Self::explain), with the grant, workspace and sandbox that such a session would have.
    pub async fn explain_permissions(
        &self,
        spawn: &Spawn,
        depth: u8,
    ) -> Result<(Permissions, Explanation), PlanError> {
        let agent = self.agent(spawn.agent.as_deref())?;
        let resolution = self.resolve_at(agent, spawn, depth).await?;
        let explanation = resolution.explain();
        let workspace = agent.workspace.as_path().into();
        let mut permissions =
            self.child_permissions(spawn, agent, None, resolution.into_grant(), workspace);
        if depth == 0 {
            permissions.sandboxed = agent.sandbox == SandboxMode::All;
        }
        Ok((permissions, explanation))
    }

    async fn resolve_at(
        &self,
        agent: &Agent,
        spawn: &Spawn,
        depth: u8,
    ) -> Result<Resolution<'_>, PlanError> {
        let task = &spawn.task;
        let inputs = PromptInputs::gather(self, agent, spawn, &mut Vec::new()).await?;
        let configured = if depth == 0 { &agent.models } else { agent.child_models(&agent.models) };
        let overrides = model_overrides(task, inputs.profile.as_ref(), true, &[]);
        let models = match self.models.choose(agent, &overrides, configured, &mut Vec::new()) {
            Ok(models) => models,
            Err(_) => models_as_written(task, configured),
        };
        if depth == 0 {
            let call = Layer::new("call")
                .maybe_allow(task.allowed_tools.as_ref())
                .deny(&task.denied_tools);
            return self.agent_grant(agent, &models, Some(call));
        }
        let ceiling = self.agent_grant(agent, &models, None)?.into_grant();
        let orchestrator = spawn.background && depth < agent.subagents.max_spawn_depth;
        let child = Child::of(&ceiling).orchestrator(orchestrator);
        self.child_grant(agent, &models, child, spawn, &inputs)
    }

    /// What the agent itself may do, under the host's restrictions.
    pub(crate) fn agent_grant(
        &self,
        agent: &Agent,
        models: &[String],
        restrictions: impl IntoIterator<Item = Layer>,
    ) -> Result<Resolution<'_>, PlanError> {
        let placement = placement(models).sandboxed(agent.sandbox == SandboxMode::All);
        let layers =
            self.restrictions.iter().chain(&agent.restrictions).cloned().chain(restrictions);
        Ok(agent.policy.agent_grant(&self.catalogue, &placement, layers)?)
    }

    pub(crate) fn child_grant(
        &self,
        agent: &Agent,
        models: &[String],
        mut child: Child<'_>,
        spawn: &Spawn,
        inputs: &PromptInputs,
    ) -> Result<Resolution<'_>, PlanError> {
        let task = &spawn.task;
        let requester = child.requester();
        let completed = |list: &[String]| self.audiences.added_to(list, spawn, requester);
        child = self.audiences.restrict(child, spawn, inputs.profile.as_ref());
        for layer in &agent.restrictions {
            child = child.layer(layer.clone());
        }
        if let Some(profile) = &inputs.profile {
            child = child.profile(completed(&self.allowed_by(profile)), &profile.denied_tools);
        }
        let allowed = task.allowed_tools.as_deref().map(completed);
        child = child.call(allowed.as_deref(), &task.denied_tools);
        for skill in &inputs.skills {
            child = child.skill(&skill.name, &skill.denied_tools);
        }
        let placement = placement(models).sandboxed(agent.sandbox != SandboxMode::Off);
        Ok(agent.policy.child_grant(&self.catalogue, &placement, child)?)
    }
}

/// The task's model in place of the first configured one, without asking whether any can be used.
fn models_as_written(task: &Task, configured: &[String]) -> Vec<String> {
    let Some(model) = &task.model else { return configured.to_vec() };
    let mut models = vec![model.clone()];
    models.extend(configured.iter().skip(1).cloned());
    models
}

fn placement(models: &[String]) -> Placement {
    Placement::new(models.first().map_or("", String::as_str)).fallbacks(models.iter().skip(1))
}
