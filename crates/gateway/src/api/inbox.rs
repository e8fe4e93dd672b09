//! What waits for a person: calls that need approval, and replies that could not be delivered.

use axum::Json;
use axum::http::StatusCode;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subagent_core::{ApprovalRequest, Error};
use subagent_protocol::{Route, RunId, SessionKey};
use subagent_store::OutboxEntry;

use super::Call;
use super::operation::Operation;
use super::operation::Verb::{Get, Post};
use super::request::NoQuery;
use crate::error::{ApiError, Result};

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Get.at("/v1/approvals", "listApprovals", approvals)
            .does("List the tool calls that wait for a person."),
        Post.at("/v1/approvals/{id}", "decideApproval", decide)
            .does("Allow or deny a call. The first answer counts."),
        Get.at("/v1/outbox", "listOutbox", outbox)
            .does("List the replies that are not delivered yet."),
        Post.at("/v1/outbox/{key}/retry", "retryMessage", retry)
            .does("Try to deliver a reply afresh."),
    ]
}

/// A tool call that waits for a person's answer.
#[derive(Serialize, JsonSchema)]
struct Approval {
    id: String,
    run_id: RunId,
    /// The run's name in lists.
    title: String,
    session_key: SessionKey,
    /// The sessions above the run's, root first.
    lineage: Vec<SessionKey>,
    tool: String,
    /// The call's arguments, as JSON text.
    arguments: String,
    /// The call's place among all calls of the session.
    position: usize,
}

impl From<ApprovalRequest> for Approval {
    fn from(request: ApprovalRequest) -> Self {
        Self {
            id: request.id,
            run_id: request.run_id,
            title: request.title,
            session_key: request.session_key,
            lineage: request.lineage,
            tool: request.tool,
            arguments: request.arguments,
            position: request.position,
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct ApprovalList {
    approvals: Vec<Approval>,
}

async fn approvals(call: Call) -> Result<Json<ApprovalList>> {
    let requests = call.app.runtime.approvals().await?;
    Ok(Json(ApprovalList { approvals: requests.into_iter().map(Approval::from).collect() }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Verdict {
    #[schemars(required)]
    allow: Option<bool>,
}

async fn decide(call: Call<NoQuery, Verdict>) -> Result<Json<Approval>> {
    let Some(allow) = call.body.allow else {
        return Err(ApiError::invalid("allow", "is required: true or false"));
    };
    match call.app.runtime.decide(&call.id, allow).await {
        Err(Error::Invalid(unknown)) => {
            Err(ApiError::new(StatusCode::NOT_FOUND, unknown).field("id"))
        }
        decided => Ok(Json(decided?.into())),
    }
}

/// A reply to a person that is not delivered yet.
#[derive(Serialize, JsonSchema)]
struct OutboxMessage {
    /// Names the message, in every attempt.
    key: String,
    route: Route,
    text: String,
    /// How many attempts have failed.
    attempts: u32,
    /// Whether attempts have stopped.
    dead: bool,
    /// Why the last one failed.
    error: Option<String>,
}

impl From<OutboxEntry> for OutboxMessage {
    fn from(entry: OutboxEntry) -> Self {
        Self {
            key: entry.message.idempotency_key,
            route: entry.message.route,
            text: entry.message.text,
            attempts: entry.attempts,
            dead: entry.dead,
            error: entry.error,
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Outbox {
    messages: Vec<OutboxMessage>,
}

async fn outbox(call: Call) -> Result<Json<Outbox>> {
    let entries = call.app.runtime.store().outbox().await?;
    Ok(Json(Outbox { messages: entries.into_iter().map(OutboxMessage::from).collect() }))
}

async fn retry(call: Call) -> Result<NoContent> {
    if call.app.runtime.redeliver(&call.id).await? {
        return Ok(NoContent);
    }
    Err(ApiError::about(StatusCode::NOT_FOUND, "key", "names no message in the outbox"))
}
