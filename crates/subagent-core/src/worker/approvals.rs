//! Asking a person about a call, unless a standing entry answers for them.

use std::borrow::Cow;

use serde_json::Value;
use subagent_decision::Call;
use subagent_protocol::{Outgoing, Preview, Subject, ToolContext};
use subagent_store::{DocumentEdit, StoreError};
use subagent_tool_policy::{Catalogue, Folders, GatedCall};

use super::driver::Driver;
use crate::approvals::{IN_SANDBOX, spelled_out};
use crate::shared::AnyTool;
use crate::{ApprovalRequest, EventKind, RunContext, scopes};

/// What a [`GatedCall`] borrows.
struct Asking<'a> {
    catalogue: Cow<'a, Catalogue>,
    subjects: Vec<Subject>,
    folders: Folders,
    tool_asks: bool,
    /// Whether the call is a command that the sandbox confines.
    in_sandbox: bool,
}

impl Driver {
    /// Whether `tools.autoApprove`, or an earlier answer, approves the call. A doubt means that it asks.
    pub(super) async fn is_answered(&self, call: &Call, context: &ToolContext) -> bool {
        let Some(asking) = self.asking(call, context) else { return false };
        let workspace = self.state.permissions().original_workspace();
        let (session, gated) = (self.state.record(), self.gated(call, &asking));
        let answered = self.runtime.is_answered(session, workspace, gated, asking.in_sandbox);
        answered.await.unwrap_or_else(|error| {
            tracing::warn!("cannot read which scopes are approved: {error}");
            false
        })
    }

    fn asking(&self, call: &Call, context: &ToolContext) -> Option<Asking<'_>> {
        let tool = self.tool(&call.tool);
        let permissions = self.state.permissions();
        let subjects =
            scopes::subjects(permissions, &call.tool, tool, context, &call.arguments).ok()?;
        let tool_asks = tool.is_some_and(|tool| scopes::asks(tool, context, &call.arguments));
        let is_command =
            |one: &Subject| matches!(one, Subject::Command(_) | Subject::Undecidable(_));
        // A shell asks where its sandbox does not work, and a client runs its tools itself.
        let is_confined =
            context.sandboxed && !tool_asks && permissions.client_tool(&call.tool).is_none();
        Some(Asking {
            catalogue: self.runtime.planner().catalogue_with(permissions.client.as_deref()),
            in_sandbox: is_confined && subjects.iter().any(is_command),
            subjects,
            folders: permissions.folders(),
            tool_asks,
        })
    }

    fn gated<'a>(&'a self, call: &'a Call, asking: &'a Asking<'_>) -> GatedCall<'a> {
        let Asking { catalogue, subjects, folders, .. } = asking;
        let grant = &self.state.permissions().grant;
        let mut gated = GatedCall::new(catalogue, grant, &call.tool, subjects, folders);
        gated.tool_asks = asking.tool_asks;
        gated
    }

    pub(super) async fn request_approval(&mut self, call: &Call) -> Result<(), StoreError> {
        let route = self.route().await?;
        let request = self.request_for(self.context()?, call).await;
        let edit = DocumentEdit::Put(request.document()?);
        let shared = self.shared();
        shared.retry(|| shared.store.edit_documents(vec![edit.clone()])).await?;
        tracing::debug!(tool = call.tool, request = request.id, "approval requested");

        self.state.approval_requested();
        if let Some(route) = route
            && self.state.permissions().asks_on_route
        {
            let key = format!("approval/{}", request.id);
            self.state.send(Outgoing::new(key, route, request.to_string()));
        }
        self.emit(|| EventKind::Approval(Box::new(request.clone())));
        self.runtime.consult_approver(request);
        Ok(())
    }

    async fn request_for(&self, run: RunContext<'_>, call: &Call) -> ApprovalRequest {
        let mut request = ApprovalRequest::new(run, call, &self.idempotency_key(call.position));
        let mut context = self.tool_context(run, call, self.state.output_limit());
        if !call.is_left_to_a_person() {
            request.scopes = self.offer(call, &context);
        }
        if self.judge(call, &mut context).is_ok() {
            request.preview = self.preview(&call.tool, context, (*call.arguments).clone()).await;
        }
        request
    }

    fn offer(&self, call: &Call, context: &ToolContext) -> Vec<String> {
        let Some(asking) = self.asking(call, context) else { return Vec::new() };
        let mut offer = self.gated(call, &asking).offer();
        if asking.in_sandbox {
            offer.iter_mut().for_each(|scope| scope.push_str(IN_SANDBOX));
        }
        let shows_as_it_is = |scope: &String| !scope.contains('`') && self.shown(scope) == *scope;
        if offer.iter().all(shows_as_it_is) { offer } else { Vec::new() }
    }

    async fn preview(&self, tool: &str, context: ToolContext, arguments: Value) -> Option<Preview> {
        let Some(AnyTool::Plain(tool)) = self.tool(tool) else { return None };
        let tool = tool.clone();
        let previewing = tokio::task::spawn_blocking(move || tool.preview(&context, &arguments));
        let mut preview = previewing.await.ok()??;
        preview.text = self.shown(&preview.text);
        Some(preview)
    }

    fn shown(&self, text: &str) -> String {
        spelled_out(&self.runtime.secrets().mask(text))
    }
}
