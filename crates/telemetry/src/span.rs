//! Spans as the GenAI conventions name them, with ids that any process can work out.

use std::time::{SystemTime, UNIX_EPOCH};

use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue};
pub(crate) use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::Status as SpanStatus;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use serde_json::json;
use subagent_core::Event;
use subagent_protocol::{RunId, RunResult, Status, Step, StepStatus, Usage, excerpt};
use uuid::Uuid;

const NAME_CHARS: usize = 128;
const CONTENT_CHARS: usize = 8192;

/// Nanoseconds since 1970.
pub(crate) fn now() -> u64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    elapsed.as_nanos().try_into().unwrap_or(u64::MAX)
}

fn digest(text: &str) -> Uuid {
    Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes())
}

fn trace_id(event: &Event) -> Uuid {
    digest(event.ancestors.first().unwrap_or(&event.run_id).as_str())
}

fn span_id(id: Uuid) -> Vec<u8> {
    id.as_u64_pair().0.to_be_bytes().into()
}

fn run_span_id(run: &RunId) -> Vec<u8> {
    span_id(digest(run.as_str()))
}

/// Every process decides alike for a whole tree, by the last 56 bits of its trace id.
pub(crate) fn is_sampled(event: &Event, ratio: f64) -> bool {
    const RANGE: u128 = 1 << 56;
    ratio >= 1.0 || ((trace_id(event).as_u128() % RANGE) as f64) < ratio * RANGE as f64
}

fn attribute(key: &str, value: Value) -> KeyValue {
    let mut attribute = KeyValue::default();
    (attribute.key, attribute.value) = (key.to_owned(), Some(AnyValue { value: Some(value) }));
    attribute
}

pub(crate) fn text(key: &str, value: impl Into<String>) -> KeyValue {
    attribute(key, Value::StringValue(value.into()))
}

fn count(key: &str, count: u64) -> KeyValue {
    attribute(key, Value::IntValue(count.try_into().unwrap_or(i64::MAX)))
}

fn usage_attributes(usage: &Usage) -> impl Iterator<Item = KeyValue> {
    let counts = [
        count("gen_ai.usage.input_tokens", usage.input_tokens),
        count("gen_ai.usage.output_tokens", usage.output_tokens),
        count("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens),
        count("gen_ai.usage.cache_write.input_tokens", usage.cache_write_tokens),
        // The earlier name, which many backends still read.
        count("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens),
    ];
    let cost = usage.cost_usd.map(|cost| attribute("subagent.cost_usd", Value::DoubleValue(cost)));
    counts.into_iter().chain(cost)
}

/// The provider and the model in `provider/id`.
fn split_model(name: &str) -> (&str, &str) {
    match name.split_once('/').unwrap_or((name, name)) {
        ("google", model) => ("gcp.gemini", model),
        parts => parts,
    }
}

fn model_attributes(name: &str) -> [KeyValue; 2] {
    let (provider, model) = split_model(name);
    [text("gen_ai.provider.name", provider), text("gen_ai.request.model", model)]
}

/// How a model call ended.
pub(crate) enum Answer<'a> {
    Given(&'a Usage),
    Failed(&'a str),
    Interrupted,
}

/// Makes the spans that end with one event.
pub(crate) struct Spans<'a> {
    pub(crate) event: &'a Event,
    pub(crate) end: u64,
    pub(crate) capture_content: bool,
}

impl Spans<'_> {
    pub(crate) fn run(&self, result: &RunResult, start: u64) -> Span {
        let Event { run_id, ancestors, agent, .. } = self.event;
        let name = if result.slug.is_empty() { agent } else { &result.slug };
        let mut span = self.begin("invoke_agent", name, start);
        span.span_id = run_span_id(run_id);
        span.parent_span_id = ancestors.last().map(run_span_id).unwrap_or_default();
        span.attributes.extend([
            text("gen_ai.agent.id", agent),
            text("gen_ai.agent.name", name),
            text("subagent.run.status", result.status.as_str()),
        ]);
        span.attributes.extend(model_attributes(&result.model));
        span.attributes.extend(usage_attributes(&result.usage));
        span.attributes.extend(self.content(&result.title).map(|t| text("subagent.title", t)));
        if result.status != Status::Success {
            let kind = result.reason.map_or(result.status.as_str(), |reason| reason.as_str());
            self.fail(&mut span, kind, result.error.as_deref().unwrap_or_default());
        } else if let Some(output) = self.content(&result.output) {
            let parts = json!([{"type": "text", "content": output}]);
            let messages = json!([{"role": "assistant", "parts": parts, "finish_reason": "stop"}]);
            span.attributes.push(text("gen_ai.output.messages", messages.to_string()));
        }
        span
    }

    pub(crate) fn model_call(&self, model: &str, start: u64, answer: Answer) -> Span {
        let mut span = self.begin("chat", split_model(model).1, start);
        span.set_kind(SpanKind::Client);
        span.attributes.extend(model_attributes(model));
        match answer {
            Answer::Given(usage) => span.attributes.extend(usage_attributes(usage)),
            Answer::Failed(why) => self.fail(&mut span, "provider", why),
            Answer::Interrupted => self.fail(&mut span, "interrupted", ""),
        }
        span
    }

    pub(crate) fn tool_call(&self, step: &Step, start: u64) -> Span {
        let name = excerpt(&step.name, NAME_CHARS);
        let mut span = self.begin("execute_tool", &name, start);
        span.attributes
            .extend([text("gen_ai.tool.name", name), text("gen_ai.tool.type", "function")]);
        span.attributes.extend(self.content(&step.title).map(|t| text("subagent.title", t)));
        match step.status {
            StepStatus::Done => {}
            StepStatus::Error => self.fail(&mut span, "tool_error", ""),
            _ => self.fail(&mut span, "interrupted", ""),
        }
        span
    }

    /// A span under the event's run.
    fn begin(&self, operation: &str, subject: &str, start: u64) -> Span {
        Span {
            trace_id: trace_id(self.event).into_bytes().into(),
            span_id: span_id(Uuid::new_v4()),
            parent_span_id: run_span_id(&self.event.run_id),
            name: format!("{operation} {subject}"),
            kind: SpanKind::Internal.into(),
            start_time_unix_nano: start.min(self.end),
            end_time_unix_nano: self.end,
            attributes: vec![
                text("gen_ai.operation.name", operation),
                text("gen_ai.conversation.id", self.event.session_key.as_str()),
                text("subagent.run.id", self.event.run_id.as_str()),
            ],
            ..Span::default()
        }
    }

    /// An error's message can quote a prompt, so it counts as content.
    fn fail(&self, span: &mut Span, kind: &str, message: &str) {
        span.attributes.push(text("error.type", kind));
        let message = self.content(message).unwrap_or_default();
        span.status = Some(SpanStatus { message, code: StatusCode::Error.into() });
    }

    fn content(&self, text: &str) -> Option<String> {
        self.capture_content.then(|| excerpt(text, CONTENT_CHARS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cache_writes_have_both_their_names() {
        let mut usage = Usage::new(100, 5);
        usage.cache_write_tokens = 30;
        let attributes: Vec<_> = usage_attributes(&usage).collect();
        for name in ["cache_write", "cache_creation"] {
            let expected = count(&format!("gen_ai.usage.{name}.input_tokens"), 30);
            assert!(attributes.contains(&expected), "{name}");
        }
    }
}
