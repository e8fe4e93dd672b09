//! Judging a call by what it touches.

use serde::Serialize;
use serde_json::Value;
use subagent_decision::{Clearance, Refusal};
use subagent_plan::{Permissions, Spawn};
use subagent_protocol::{ArgumentError, Subject, ToolContext, excerpt};
use subagent_tool_policy::{GatedCall, Judgement};

use crate::panics::contain_call;
use crate::shared::AnyTool;
use crate::{Error, Runtime};

/// What would become of one call, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CallExplanation {
    /// The tool's name.
    pub tool: String,
    /// Whether the call would run.
    pub access: Access,
    /// The layer that decides, if one does.
    pub layer: Option<String>,
    /// The rule that decides, in words.
    pub rule: String,
    /// The part of the call that a scoped rule is about.
    pub subject: Option<String>,
}

/// Whether a call would run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Access {
    /// It would run.
    Granted,
    /// It would wait for a person's approval.
    Ask,
    /// It would be refused.
    Denied,
}

/// What the call would touch. A session tool names nothing.
pub(crate) fn subjects(
    permissions: &Permissions,
    name: &str,
    tool: Option<&AnyTool>,
    context: &ToolContext,
    arguments: &Value,
) -> Result<Vec<Subject>, Refusal> {
    if let Some(tool) = permissions.client_tool(name) {
        return tool.subjects(&permissions.workspace, arguments).map_err(Refusal::new);
    }
    let Some(AnyTool::Plain(tool)) = tool else { return Ok(Vec::new()) };
    let named = contain_call(|| tool.subjects(context, arguments)).map_err(Refusal::new)?;
    named.map_err(Refusal::new)
}

/// Judges a call's arguments, as they are now, by the scoped entries of the grant. If it may go ahead, `context` gets
/// the rules that bind it as it runs.
pub(crate) fn judge(
    permissions: &Permissions,
    name: &str,
    tool: Option<&AnyTool>,
    context: &mut ToolContext,
    arguments: &Value,
) -> Result<Clearance, Refusal> {
    let grant = &permissions.grant;
    if !grant.has_scopes() {
        return Ok(Clearance::Run);
    }
    let subjects = subjects(permissions, name, tool, context, arguments)?;
    let folders = permissions.folders();
    let clearance = match grant.judge(name, &subjects, &folders) {
        Judgement::Pass => Clearance::Run,
        Judgement::Refuse(objection) => return Err(Refusal::new(format_args!("{objection}."))),
        _ => Clearance::AskFirst,
    };
    context.scopes = Some(grant.scopes_for(name, &subjects, folders));
    Ok(clearance)
}

impl Runtime {
    /// Decides one call of a child at `depth`, or of the agent itself at depth 0, and runs nothing. Extensions are not
    /// asked.
    pub async fn explain_call(
        &self,
        spawn: &Spawn,
        depth: u8,
        name: &str,
        arguments: &Value,
    ) -> Result<CallExplanation, Error> {
        let (permissions, explanation) = self.planner().explain_permissions(spawn, depth).await?;
        let mut decisions = explanation.granted.iter().chain(&explanation.denied);
        let decision = decisions.find(|decision| decision.tool == name).ok_or_else(|| {
            ArgumentError::new("call", format_args!("there is no tool {:?}", excerpt(name, 80)))
        })?;
        let explained = |access, layer: Option<&str>, rule: &str, subject| CallExplanation {
            tool: name.to_owned(),
            access,
            layer: layer.map(str::to_owned),
            rule: rule.to_owned(),
            subject,
        };
        let grant = &permissions.grant;
        let whole = decision.rule.to_string();
        if !grant.allows(name) {
            return Ok(explained(Access::Denied, Some(&decision.layer), &whole, None));
        }

        let mut context = ToolContext::new(&permissions.workspace);
        context.sandboxed = permissions.sandboxed;
        context.read_only = grant.read_only();
        let tool = self.shared.tools.get(name);
        let subjects = match subjects(&permissions, name, tool, &context, arguments) {
            Ok(subjects) => subjects,
            // The tool itself refuses the call, as it does for a hidden file.
            Err(refusal) => return Ok(explained(Access::Denied, None, &refusal.to_string(), None)),
        };
        let folders = permissions.folders();
        let mut gated =
            GatedCall::new(self.planner().catalogue(), grant, name, &subjects, &folders);
        gated.tool_asks = tool.is_some_and(|tool| asks(tool, &context, arguments));
        let agent = self.planner().agent(spawn.agent.as_deref())?;
        let standing = &agent.auto_approve_in(&permissions.workspace);
        let (access, objection) = match grant.judge(name, &subjects, gated.folders) {
            Judgement::Refuse(objection) => (Access::Denied, objection),
            _ if !gated.is_answered_by(&[]) && gated.is_answered_by(standing) => {
                return Ok(explained(Access::Granted, None, "tools.autoApprove has it", None));
            }
            Judgement::Ask(objection) => (Access::Ask, objection),
            _ if grant.needs_approval(name) => {
                return Ok(explained(Access::Ask, None, "an ask list has the tool", None));
            }
            _ if gated.tool_asks => {
                return Ok(explained(Access::Ask, None, "the tool itself asks", None));
            }
            _ => return Ok(explained(Access::Granted, None, "it passes every layer", None)),
        };
        Ok(explained(access, Some(&objection.layer), &objection.rule, Some(objection.subject)))
    }
}

/// Whether the tool wants approval for this call, whatever the grant says.
pub(crate) fn asks(tool: &AnyTool, context: &ToolContext, arguments: &Value) -> bool {
    let asks = contain_call(|| match tool {
        AnyTool::Plain(tool) => tool.needs_approval(context, arguments),
        AnyTool::Session(tool) => tool.needs_approval(arguments),
    });
    asks.unwrap_or(true)
}
