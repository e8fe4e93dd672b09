//! The server itself: health, login, metrics, the live stream and the API's description.

use axum::Json;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use subagent_typed_tool::NonBlank;

use super::operation::Operation;
use super::operation::Verb::{Get, Post};
use super::reply::{OpenMetrics, WithHeader};
use super::request::NoQuery;
use super::{Call, openapi};
use crate::error::Result;
use crate::{access, events};

pub(super) fn operations() -> Vec<Operation> {
    vec![
        Get.at("/healthz", "getHealth", health)
            .does("Check that the server answers."),
        Get.at("/v1/openapi.json", "getOpenApi", document)
            .does("Get this document."),
        Get.at("/metrics", "getMetrics", metrics)
            .does("Get Prometheus metrics."),
        Get.at("/v1/events", "followEvents", events::live::follow)
            .does("Follow what this server does. The event `missed` says that it cannot resume without a gap.")
            .resumes(),
        Post.at("/v1/login", "logIn", log_in)
            .does("Trade the token for a cookie."),
        Post.at("/v1/logout", "logOut", log_out).does("Remove the cookie."),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Health {
    /// Always `ok`.
    status: &'static str,
}

async fn health(_: Call) -> Result<Json<Health>> {
    Ok(Json(Health { status: "ok" }))
}

async fn document(_: Call) -> Result<Json<&'static Map<String, Value>>> {
    Ok(Json(&openapi::DOCUMENT))
}

async fn metrics(call: Call) -> Result<OpenMetrics> {
    let backlog = call.app.runtime.store().backlog(None).await?;
    Ok(OpenMetrics(call.app.metrics.render(backlog)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Login {
    token: NonBlank,
}

async fn log_in(call: Call<NoQuery, Login>) -> Result<WithHeader<NoContent>> {
    let cookie = call.app.access.log_in(&call.body.token, &call.headers)?;
    Ok((cookie, NoContent))
}

async fn log_out(call: Call) -> Result<WithHeader<NoContent>> {
    Ok((access::log_out(&call.headers), NoContent))
}
