//! Running a round's tool calls: each is checked against the grant, and gets exactly one result.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use serde_json::Value;
use subagent_plan::{Requester, derive_run_id};
use subagent_prompt::neutralise;
use subagent_protocol::{
    Cancellation, Effect, Outgoing, Route, Status, Tool, ToolContext, ToolResult, excerpt,
};
use subagent_session::{Approval, Entry, OpenCall, output_limit};
use subagent_store::{DocumentEdit, StoreError};

use super::driver::{Driver, Flow};
use crate::shared::AnyTool;
use crate::{Answer, ApprovalRequest, Caller, Error, EventKind, SessionTool};

const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
const STORE_RETRY: Duration = Duration::from_millis(100);
/// A model can ask for any number of calls in one reply.
const MAX_CALLS_AT_ONCE: usize = 32;

/// A call that the grant allows.
struct Checked {
    open: OpenCall,
    tool: AnyTool,
    arguments: Value,
    context: ToolContext,
    needs_approval: bool,
}

impl Checked {
    fn only_reads(&self) -> bool {
        self.tool.spec().effect == Effect::Read && !self.needs_approval
    }
}

struct CancelOnDrop(Option<Cancellation>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.iter().for_each(Cancellation::cancel);
    }
}

impl Driver {
    /// Runs the first open call, together with those after it if all only read.
    pub(super) async fn run_tools(&mut self) -> Result<Flow, StoreError> {
        self.lease.set_status(Status::Running);
        let limit = self.output_limit().await;
        let Some(open) = self.lease.session.open_calls().next().cloned() else {
            return Ok(Flow::GoOn);
        };
        let first = match self.check(&open, limit) {
            Ok(first) if first.needs_approval => {
                return self.ask(&first).await.map(|()| Flow::GoOn);
            }
            Ok(first) => first,
            Err(refusal) => {
                return self
                    .answer(&open, Answer::Error(refusal), limit)
                    .await
                    .map(|()| Flow::GoOn);
            }
        };
        let effect = first.tool.spec().effect;
        if effect == Effect::Once {
            self.lease.record(Entry::Intent)?;
        }
        // Once its intent is stored a call goes ahead whatever mail has come, unless that ends the run.
        if !self.lease.flush().await?
            && (effect != Effect::Once || self.lease.session.is_killed(&self.lease.facts))
        {
            return Ok(Flow::GoOn);
        }

        let rest = self.lease.session.open_calls().skip(1).take(if first.only_reads() {
            MAX_CALLS_AT_ONCE - 1
        } else {
            0
        });
        let rest = rest.map_while(|open| self.check(open, limit).ok().filter(Checked::only_reads));
        let calls: Vec<_> = std::iter::once(first).chain(rest).collect();
        self.used_tools |= calls.iter().any(|call| matches!(call.tool, AnyTool::Plain(_)));
        calls.iter().for_each(|call| self.lease.emit_step(call.open.step));
        let grace = if effect == Effect::Once { SHUTDOWN_GRACE } else { Duration::ZERO };
        let answers = match self
            .guarded(grace, join_all(calls.iter().map(|call| self.execute(call))))
            .await
        {
            Ok(answers) => answers,
            Err(interruption) => return self.interrupted(interruption).await,
        };
        for (call, answer) in calls.iter().zip(answers) {
            match (answer, &call.tool) {
                (Answer::Wait, _) => return self.park().await,
                (answer, AnyTool::Plain(_)) => self.answer(&call.open, answer, limit).await?,
                // These page by themselves, and a cut would break their JSON.
                (answer, AnyTool::Session(_)) => {
                    self.answer(&call.open, answer, usize::MAX).await?
                }
            }
        }
        Ok(Flow::GoOn)
    }

    async fn output_limit(&self) -> usize {
        match self.lease.shared.planner.model(&self.lease.record.agent, self.lease.session.model())
        {
            Ok(model) => output_limit(model.context_window().await),
            Err(_) => output_limit(None),
        }
    }

    fn check(&self, open: &OpenCall, output_limit: usize) -> Result<Checked, String> {
        let (lease, name) = (&self.lease, &open.call.name);
        let Some((tool, _)) = self.offered().find(|(tool, _)| tool.spec().name == *name) else {
            let offered: Vec<_> =
                self.offered().map(|(tool, _)| tool.spec().name.as_str()).collect();
            let advice = match offered.as_slice() {
                _ if lease.frozen.grant.allows(name) => "load its toolset first".to_owned(),
                [] => "you have no tools, so answer without them".to_owned(),
                offered => format!("your tools are: {}", offered.join(", ")),
            };
            return Err(format!("The tool {:?} is not available; {advice}.", excerpt(name, 80)));
        };
        let text = Some(open.call.arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}");
        let arguments = serde_json::from_str(text).map(Value::Object).map_err(|error| {
            format!("The arguments are not one complete JSON object ({error}). If they were cut off, send less.")
        })?;
        let mut context = ToolContext::new("");
        context.run_id = lease.session.opening().map(|run| run.run.clone()).unwrap_or_default();
        context.session_key = lease.record.key.clone();
        context.idempotency_key = self.idempotency_key(open);
        (context.workspace, context.host_value) =
            (lease.frozen.workspace.clone(), lease.frozen.host_value.clone());
        (context.sandboxed, context.read_only) =
            (lease.frozen.sandboxed, lease.frozen.grant.read_only());
        context.output_limit = output_limit;
        let tool_asks = |tool: &Arc<dyn Tool>| {
            std::panic::catch_unwind(AssertUnwindSafe(|| tool.needs_approval(&context, &arguments)))
                .unwrap_or(true)
        };
        let needs_approval = open.approval != Approval::Allowed
            && (lease.frozen.grant.needs_approval(name)
                || matches!(tool, AnyTool::Plain(tool) if tool_asks(tool)));
        if needs_approval && !lease.frozen.attended {
            return Err("This call needs a person's approval, and no one is here to give it. Go on without it.".into());
        }
        Ok(Checked { open: open.clone(), tool: tool.clone(), arguments, context, needs_approval })
    }

    /// Where the run's messages for a person go.
    async fn route(&self) -> Result<Option<Route>, StoreError> {
        Ok(self.bound_thread().await?.or_else(|| self.lease.session.opening()?.route.clone()))
    }

    fn idempotency_key(&self, open: &OpenCall) -> String {
        format!("{}/{}", self.lease.record.id, open.position)
    }

    async fn ask(&mut self, call: &Checked) -> Result<(), StoreError> {
        // The request must never name a call that a crash could take back.
        if !self.lease.flush().await? {
            return Ok(());
        }
        let route = self.route().await?;
        let lease = &mut self.lease;
        let request = ApprovalRequest {
            id: derive_run_id(&call.context.idempotency_key)
                .as_str()
                .replace('-', "")
                .chars()
                .take(12)
                .collect(),
            run_id: call.context.run_id.clone(),
            title: lease.session.opening().map(|run| run.title.clone()).unwrap_or_default(),
            session_key: lease.record.key.clone(),
            lineage: lease.record.lineage.clone(),
            tool: call.open.call.name.clone(),
            arguments: call.arguments.to_string(),
            position: call.open.position,
        };
        let edit = DocumentEdit::Put(request.document()?);
        lease.shared.persist(|| lease.shared.store.edit_documents(vec![edit.clone()])).await?;
        lease.record(Entry::Ask)?;
        if let Some(route) = route.filter(|_| lease.frozen.asks_on_route) {
            lease.pending.outgoing.push(Outgoing::new(
                format!("approval/{}", request.id),
                route,
                request.to_string(),
            ));
        }
        lease.emit(|| EventKind::Approval(Box::new(request.clone())));
        self.runtime.consult_approver(request);
        Ok(())
    }

    async fn execute(&self, call: &Checked) -> Answer {
        let answer = async {
            match &call.tool {
                AnyTool::Plain(tool) => self.call_plain(&**tool, call).await,
                AnyTool::Session(tool) => self.call_session(&**tool, call).await,
            }
        };
        AssertUnwindSafe(answer).catch_unwind().await.unwrap_or_else(|panic| {
            let message = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Answer::Error(format!("The tool panicked: {}", message.unwrap_or("it gave no reason")))
        })
    }

    async fn call_plain(&self, tool: &dyn Tool, call: &Checked) -> Answer {
        let timeout = tool.spec().timeout.unwrap_or(self.lease.shared.settings.tool_timeout);
        let mut unfinished = CancelOnDrop(Some(call.context.cancellation.clone()));
        let Ok(outcome) =
            tokio::time::timeout(timeout, tool.call(call.context.clone(), call.arguments.clone()))
                .await
        else {
            return Answer::Error(format!(
                "The tool gave no answer in {} s, and was stopped.",
                timeout.as_secs_f64()
            ));
        };
        unfinished.0 = None;
        outcome.map_or_else(|error| Answer::Error(error.to_string()), Answer::Text)
    }

    async fn call_session(&self, tool: &dyn SessionTool, call: &Checked) -> Answer {
        let lease = &self.lease;
        let caller = Caller {
            runtime: &self.runtime,
            requester: Requester::new(&lease.record, &lease.session, &lease.frozen)
                .in_call(&call.context.run_id, &call.open.call.id),
            idempotency_key: &call.context.idempotency_key,
            output_limit: call.context.output_limit,
            expects_news: lease.facts.expects_news(),
        };
        loop {
            match tool.call(caller, &call.arguments).await {
                Err(Error::Store(error))
                    if error.is_transient() && tool.spec().effect != Effect::Once =>
                {
                    tokio::time::sleep(STORE_RETRY).await;
                }
                outcome => return outcome.unwrap_or_else(|error| Answer::Error(error.to_string())),
            }
        }
    }

    async fn answer(
        &mut self,
        open: &OpenCall,
        answer: Answer,
        limit: usize,
    ) -> Result<(), StoreError> {
        let key = self.idempotency_key(open);
        let route = if matches!(answer, Answer::Message(_)) { self.route().await? } else { None };
        let lease = &mut self.lease;
        let (text, failed) = match answer {
            Answer::Text(text) => (text, false),
            Answer::Error(text) => (text, true),
            Answer::Wait => return Ok(()),
            Answer::Yield(text) => lease.record(Entry::Yield).map(|()| (text, false))?,
            Answer::Message(text) => match route {
                Some(route) => {
                    lease.pending.outgoing.push(Outgoing::new(key, route, text));
                    ("The message is on its way.".to_owned(), false)
                }
                None => (
                    "No person is reachable from this run; put it in your answer.".to_owned(),
                    true,
                ),
            },
            Answer::Unload { sets, text } => {
                let mut frozen = lease.frozen.clone();
                frozen.unloaded = sets;
                lease
                    .record(Entry::Setup(frozen.into_setup(lease.session.setup().clone())?))
                    .map(|()| (text, false))?
            }
        };
        // Masking comes before the cut, which could leave half a secret.
        let masked = lease.shared.settings.secrets.mask(&text);
        let (shown, rest) = masked.split_at(masked.floor_char_boundary(limit));
        let mut content = neutralise(shown).into_owned();
        if !rest.is_empty() {
            content
                .push_str(&format!("\n[cut: {} more bytes; ask for a smaller part]", rest.len()));
        }
        let result = if failed {
            ToolResult::error(&open.call.id, content)
        } else {
            ToolResult::ok(&open.call.id, content)
        };
        lease.record(Entry::Result(result))
    }
}
