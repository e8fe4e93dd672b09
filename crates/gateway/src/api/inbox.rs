//! What waits for a person: calls that need approval, and replies that could not be delivered.

use axum::http::StatusCode;
use serde_json::{Value, json};
use subagent_core::Error;
use subagent_store::OutboxEntry;

use super::operation::Operation;
use super::operation::Verb::{Get, Post};
use super::schemas::{flag, integer, list, named, object, or_null, text};
use super::{Answer, Call, no_content, ok};
use crate::error::ApiError;

pub(super) fn operations() -> Vec<Operation> {
    let route = object(json!({"channel": text(), "to": text(), "thread?": text()}));
    let message = object(json!({
        "key": text(), "route": route, "text": text(), "attempts": integer(), "dead": flag(), "error": or_null(text()),
    }));
    vec![
        Get.at("/v1/approvals", "listApprovals", approvals)
            .does("List the tool calls that wait for a person.")
            .gives(200, object(json!({"approvals": list(named("Approval"))}))),
        Post.at("/v1/approvals/{id}", "decideApproval", decide)
            .does("Allow or deny a call. The first answer counts.")
            .takes(object(json!({"allow": flag()})))
            .gives(200, named("Approval")),
        Get.at("/v1/outbox", "listOutbox", outbox)
            .does("List the replies that are not delivered yet.")
            .gives(200, object(json!({"messages": list(message)}))),
        Post.at("/v1/outbox/{key}/retry", "retryMessage", retry)
            .does("Try to deliver a reply afresh.")
            .gives_nothing(),
    ]
}

async fn approvals(call: Call) -> Answer {
    ok(json!({"approvals": call.app.runtime.approvals().await?}))
}

async fn decide(call: Call) -> Answer {
    call.body()?.only(&["allow"])?;
    let allow = call.body()?.flag("allow")?;
    let allow = allow.ok_or_else(|| ApiError::invalid("allow", "is required: true or false"))?;
    match call.app.runtime.decide(&call.id, allow).await {
        Err(Error::Invalid(unknown)) => {
            Err(ApiError::new(StatusCode::NOT_FOUND, unknown).field("id"))
        }
        decided => ok(decided?),
    }
}

async fn outbox(call: Call) -> Answer {
    let row = |OutboxEntry { message, attempts, dead, error, .. }| {
        json!({
            "key": message.idempotency_key, "route": message.route, "text": message.text,
            "attempts": attempts, "dead": dead, "error": error,
        })
    };
    ok(
        json!({"messages": Value::from_iter(call.app.runtime.store().outbox().await?.into_iter().map(row))}),
    )
}

async fn retry(call: Call) -> Answer {
    if call.app.runtime.redeliver(&call.id).await? {
        return no_content();
    }
    Err(ApiError::about(StatusCode::NOT_FOUND, "key", "names no message in the outbox"))
}
