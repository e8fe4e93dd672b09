//! A request, read within its limits.

use std::sync::Arc;
use std::time::Duration;

use axum::RequestPartsExt;
use axum::body::Body;
use axum::extract::{Query, RawPathParams, Request};
use axum::http::{HeaderMap, StatusCode};
use futures_util::StreamExt;
use serde_json::{Map, Value};
use subagent_protocol::{Arguments, excerpt, parse_json};

use crate::error::{ApiError, Result};
use crate::gateway::App;

const MAX_BODY_BYTES: usize = 4 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
pub(super) const DEFAULT_PAGE: u64 = 50;
pub(super) const MAX_PAGE: u64 = 200;

pub(crate) struct Call {
    pub(crate) app: Arc<App>,
    /// The path's parameter, if it has one.
    pub(crate) id: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Value,
    query: Value,
}

impl Call {
    /// Refuses a query parameter that is not `known`, since it could be a misspelt filter.
    pub(super) async fn read(
        app: Arc<App>,
        request: Request,
        known: &[&str],
        has_body: bool,
    ) -> Result<Self> {
        let (mut parts, body) = request.into_parts();
        let path = parts.extract::<RawPathParams>().await;
        let path = path.map_err(|error| ApiError::invalid("path", error.body_text()))?;
        let id = path.iter().next().map_or("", |(_, value)| value).to_owned();
        let pairs = Query::<Vec<(String, String)>>::try_from_uri(&parts.uri);
        let mut query = Map::new();
        for (name, value) in pairs.map_err(|error| ApiError::invalid("query", error.body_text()))?.0
        {
            if !known.contains(&name.as_str()) {
                let problem = format!("is not a parameter here; these are: [{}]", known.join(", "));
                return Err(ApiError::invalid(&excerpt(&name, 64), problem));
            }
            if query.insert(name.clone(), value.into()).is_some() {
                return Err(ApiError::invalid(&name, "is given twice"));
            }
        }
        let body = if has_body { json_object(body).await? } else { Value::Null };
        Ok(Self { app, id, headers: parts.headers, body, query: query.into() })
    }

    pub(crate) fn query(&self) -> Result<Arguments<'_>> {
        Ok(Arguments::new(&self.query)?)
    }

    pub(super) fn body(&self) -> Result<Arguments<'_>> {
        Ok(Arguments::new(&self.body)?)
    }

    /// The one field of a body that has only text.
    pub(super) fn only_text(&self, field: &str) -> Result<&str> {
        self.body()?.only(&[field])?;
        Ok(self.body()?.required_text(field)?)
    }

    pub(super) fn agent(&self) -> Result<Option<&str>> {
        Ok(self.query()?.text("agent")?)
    }

    pub(super) fn limit(&self) -> Result<usize> {
        match self.query()?.number("limit")?.unwrap_or(DEFAULT_PAGE) {
            limit @ 1..=MAX_PAGE => Ok(limit as usize),
            _ => Err(ApiError::invalid("limit", format_args!("must be 1 to {MAX_PAGE}"))),
        }
    }

    /// A query parameter that is a place or a time in the store.
    pub(super) fn integer(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.query()?.number(name)?.map(|number| number.try_into().unwrap_or(i64::MAX)))
    }

    pub(super) fn header(&self, name: &str) -> Result<Option<&str>> {
        let text = self.headers.get(name).map(|value| value.to_str()).transpose();
        Ok(text
            .map_err(|_| ApiError::invalid(name, "must be ASCII"))?
            .filter(|text| !text.is_empty()))
    }

    /// From the header or, since a new `EventSource` cannot send that, from the query.
    pub(crate) fn last_event_id(&self) -> Result<Option<&str>> {
        Ok(self.header("Last-Event-ID")?.or(self.query()?.text("after")?))
    }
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
