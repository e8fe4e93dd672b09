//! A request, read within its limits.

use std::sync::Arc;
use std::time::Duration;

use axum::RequestPartsExt;
use axum::body::Body;
use axum::extract::{Query, RawPathParams, Request};
use axum::http::{HeaderMap, StatusCode, Uri};
use futures_util::StreamExt;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use subagent_protocol::{excerpt, parse_json};
use subagent_typed_tool::{parameters, read_arguments};

use super::request::{self, NoBody, NoQuery};
use crate::error::{ApiError, Result};
use crate::gateway::App;

const MAX_BODY_BYTES: usize = 4 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// A request with the query `Q` and the body `B`.
pub(crate) struct Call<Q = NoQuery, B = NoBody> {
    pub(crate) app: Arc<App>,
    /// The path's parameter, if it has one.
    pub(crate) id: String,
    pub(super) headers: HeaderMap,
    pub(crate) query: Q,
    pub(super) body: B,
}

impl<Q: DeserializeOwned + JsonSchema + 'static, B: request::Body> Call<Q, B> {
    pub(super) async fn read(app: Arc<App>, request: Request) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let path = parts.extract::<RawPathParams>().await;
        let path = path.map_err(|error| ApiError::invalid("path", error.body_text()))?;
        let id = path.iter().next().map_or("", |(_, value)| value).to_owned();
        let query = query_object::<Q>(&parts.uri)?;
        let body = if B::IS_READ { json_object(body).await? } else { Value::Null };
        let body = B::read(body)?;
        Ok(Self { app, id, headers: parts.headers, query: read_arguments(&query)?, body })
    }

    pub(super) fn header(&self, name: &str) -> Result<Option<&str>> {
        let text = self.headers.get(name).map(|value| value.to_str()).transpose();
        Ok(text
            .map_err(|_| ApiError::invalid(name, "must be ASCII"))?
            .filter(|text| !text.is_empty()))
    }

    /// From the header or, since a new `EventSource` cannot send that, from the query.
    pub(crate) fn last_event_id<'a>(&'a self, after: Option<&'a str>) -> Result<Option<&'a str>> {
        Ok(self.header("Last-Event-ID")?.or(after))
    }
}

/// Refuses a parameter that `Q` does not have, even an empty one, since it could be a misspelt filter.
fn query_object<Q: JsonSchema>(uri: &Uri) -> Result<Value> {
    let pairs = Query::<Vec<(String, String)>>::try_from_uri(uri);
    let Query(pairs) = pairs.map_err(|error| ApiError::invalid("query", error.body_text()))?;
    let schema = parameters::<Q>();
    let fields = schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let known: Vec<&str> = fields.map(String::as_str).collect();
    let mut query = Map::new();
    for (name, value) in pairs {
        if !known.contains(&name.as_str()) {
            let problem = format!("is not a parameter here; these are: [{}]", known.join(", "));
            return Err(ApiError::invalid(&excerpt(&name, 64), problem));
        }
        if query.insert(name.clone(), value.into()).is_some() {
            return Err(ApiError::invalid(&name, "is given twice"));
        }
    }
    Ok(query.into())
}

async fn json_object(body: Body) -> Result<Value> {
    let late =
        |_| ApiError::about(StatusCode::REQUEST_TIMEOUT, "body", "did not arrive within 60 s");
    let bytes = tokio::time::timeout(BODY_TIMEOUT, bytes(body)).await.map_err(late)??;
    let text = str::from_utf8(&bytes).map_err(|_| ApiError::invalid("body", "must be UTF-8"))?;
    let value = parse_json(text).map_err(|error| ApiError::invalid("body", error))?;
    if value.is_object() {
        Ok(value)
    } else {
        Err(ApiError::invalid("body", "must be a JSON object"))
    }
}

async fn bytes(body: Body) -> Result<Vec<u8>> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| ApiError::invalid("body", error))?;
        if bytes.len() + chunk.len() > MAX_BODY_BYTES {
            let problem = "is over the limit of 4 MiB; put long text in a file";
            return Err(ApiError::about(StatusCode::PAYLOAD_TOO_LARGE, "body", problem));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
