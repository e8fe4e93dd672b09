//! One method on one path. Its handler's types say what it takes and gives, so the OpenAPI document cannot drift.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::routing::{MethodFilter, MethodRouter, on};
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use subagent_typed_tool::parameters;

use super::Call;
use super::reply::{Reply, json_content};
use super::request::Body;
use crate::access::is_open;
use crate::error::{ErrorReply, Result};
use crate::gateway::App;

#[derive(Clone, Copy)]
pub(super) enum Verb {
    Get,
    Post,
    Patch,
    Delete,
}

impl Verb {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Post => "post",
            Self::Patch => "patch",
            Self::Delete => "delete",
        }
    }

    fn filter(self) -> MethodFilter {
        match self {
            Self::Get => MethodFilter::GET,
            Self::Post => MethodFilter::POST,
            Self::Patch => MethodFilter::PATCH,
            Self::Delete => MethodFilter::DELETE,
        }
    }

    /// The operation `id` on `path`, with the query `Q`, the body `B` and the reply `R`.
    pub(super) fn at<Q, B, R, F>(
        self,
        path: &'static str,
        id: &'static str,
        handler: fn(Call<Q, B>) -> F,
    ) -> Operation
    where
        Q: DeserializeOwned + JsonSchema + Send + 'static,
        B: Body + Send + 'static,
        R: Reply + 'static,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        let answer = move |State(app): State<Arc<App>>, request: Request| async move {
            let call = Call::read(app, request).await?;
            handler(call).await
        };
        Operation {
            verb: self,
            path,
            route: on(self.filter(), answer),
            id,
            summary: "",
            headers: Vec::new(),
            describe_types: describe_types::<Q, B, R>,
        }
    }
}

pub(super) struct Operation {
    pub(super) verb: Verb,
    pub(super) path: &'static str,
    pub(super) route: MethodRouter<Arc<App>>,
    id: &'static str,
    summary: &'static str,
    /// Each with its description.
    headers: Vec<(&'static str, &'static str)>,
    describe_types: fn(Vec<Value>, &mut SchemaGenerator) -> Value,
}

impl Operation {
    pub(super) fn does(mut self, summary: &'static str) -> Self {
        self.summary = summary;
        self
    }

    pub(super) fn header(mut self, name: &'static str, about: &'static str) -> Self {
        self.headers.push((name, about));
        self
    }

    pub(super) fn resumes(self) -> Self {
        self.header("Last-Event-ID", "Resume after this event.")
    }

    /// An OpenAPI operation object. The schemas that it refers to are left in `generator`.
    pub(super) fn describe(&self, generator: &mut SchemaGenerator) -> Value {
        let text = generator.subschema_for::<String>().to_value();
        let mut parameters = Vec::new();
        if let Some(name) = self.path.split(['{', '}']).nth(1) {
            parameters.push(parameter("path", name, &text, ""));
        }
        for (name, about) in &self.headers {
            parameters.push(parameter("header", name, &text, about));
        }
        let mut description = (self.describe_types)(parameters, generator);
        description["operationId"] = self.id.into();
        description["summary"] = self.summary.into();
        if is_open(self.path) {
            description["security"] = json!([]);
        }
        description
    }
}

/// The part of an operation object that the handler's types give. The query's parameters follow `others`.
fn describe_types<Q: JsonSchema, B: Body, R: Reply>(
    others: Vec<Value>,
    generator: &mut SchemaGenerator,
) -> Value {
    let mut all = others;
    for (name, schema) in parameters::<Q>()["properties"].as_object_mut().into_iter().flatten() {
        let about = schema.as_object_mut().and_then(|keywords| keywords.remove("description"));
        let about = about.as_ref().and_then(Value::as_str).unwrap_or_default();
        all.push(parameter("query", name, schema, about));
    }

    let mut responses = json!({});
    R::describe(&mut responses, generator);
    for (status, about) in [
        ("4XX", "The request is refused, and `field` names the cause."),
        ("503", "The store is unavailable. Try again."),
    ] {
        responses[status] = json_content::<ErrorReply>(generator);
        responses[status]["description"] = about.into();
    }

    let mut description = json!({"parameters": all, "responses": responses});
    if B::IS_READ {
        let content = json!({"application/json": {"schema": B::schema(generator)}});
        description["requestBody"] = json!({"required": true, "content": content});
    }
    description
}

fn parameter(place: &str, name: &str, schema: &Value, about: &str) -> Value {
    json!({"in": place, "name": name, "schema": schema, "description": about, "required": place == "path"})
}
