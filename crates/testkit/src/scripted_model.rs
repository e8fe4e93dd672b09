use std::sync::Arc;

use serde_json::json;
use subagent_protocol::{
    Assistant, BoxFuture, Model, ModelError, ModelErrorKind, ModelInfo, ModelReply, ModelRequest,
    Part, Prices, Stop,
};

use crate::reply::{Action, Answer};
use crate::script::{Script, record_methods};
use crate::{Reply, Request};

/// An in-process model that says what the test tells it to. Clones share one script and one record.
///
/// Like a real provider, it fails a request whose tool calls and results are not paired and adjacent.
#[derive(Clone)]
pub struct ScriptedModel {
    info: ModelInfo,
    script: Arc<Script>,
}

impl ScriptedModel {
    /// A model named `test/scripted` that gives these replies in order, and then permanent errors.
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::with_script(Script::from_list(replies))
    }

    /// A model named `test/scripted` that asks `respond` for each reply.
    pub fn from_fn(respond: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::with_script(Script::from_fn(respond))
    }

    fn with_script(script: Script) -> Self {
        Self { info: ModelInfo::new("test/scripted"), script: Arc::new(script) }
    }

    /// Sets the name, `provider/id`.
    #[must_use]
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.info.name = name.into();
        self
    }

    /// Sets the context window in tokens.
    #[must_use]
    pub fn with_context_window(mut self, tokens: u32) -> Self {
        self.info.context_window = Some(tokens);
        self
    }

    /// Sets the output cap in tokens.
    #[must_use]
    pub fn with_max_output_tokens(mut self, tokens: u32) -> Self {
        self.info.max_output_tokens = Some(tokens);
        self
    }

    /// Sets what tokens cost.
    #[must_use]
    pub fn with_prices(mut self, prices: Prices) -> Self {
        self.info.prices = Some(prices);
        self
    }

    record_methods!();

    fn reply_from(&self, answer: Answer) -> ModelReply {
        let thinking =
            answer.thinking.map(|thought| Part::ProviderBlock(json!({"thinking": thought})));
        let text = (!answer.text.is_empty()).then_some(Part::Text(answer.text));
        let calls = answer.calls.into_iter().map(Part::ToolCall);
        let parts = thinking.into_iter().chain(text).chain(calls).collect();
        let mut reply = ModelReply::new(Assistant::new(&self.info.name, parts));
        reply.stop = if answer.cut_off { Stop::OutputCap } else { Stop::Finished };
        reply.usage = answer.usage;
        reply
    }
}

impl Model for ScriptedModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn complete<'a>(
        &'a self,
        request: ModelRequest<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        Box::pin(async move {
            let _in_flight = self.script.enter();
            let reply = self.script.reply_to(Request::snapshot(&self.info.name, &request));
            reply.wait().await;
            if !reply.answer.text.is_empty() {
                (request.on_text)(&reply.answer.text);
            }
            let (kind, message) = match reply.action {
                Action::Answer => return Ok(self.reply_from(reply.answer)),
                Action::Hang | Action::Silence | Action::KeepAlives => std::future::pending().await,
                Action::Error(kind, message) => (kind, message),
                Action::Status(429, body) => (ModelErrorKind::RateLimited, body),
                Action::Status(500.., body) => (ModelErrorKind::Transient, body),
                Action::Status(_, body) => (ModelErrorKind::Permanent, body),
                Action::HangUp => (ModelErrorKind::Transient, "the connection was closed".into()),
                Action::Break => (ModelErrorKind::Transient, "the stream broke off".into()),
                Action::Raw(..) => (ModelErrorKind::Permanent, "raw SSE needs a MockServer".into()),
            };
            let mut error = ModelError::new(kind, message);
            error.retry_after = reply.retry_after;
            Err(error)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use subagent_protocol::{Message, ToolResult};

    use super::*;
    use crate::Gate;

    #[tokio::test]
    async fn gated_replies_count_as_concurrent_until_released() {
        let gate = Gate::new();
        let replies = [Reply::text("One."), Reply::cut_off("Tw")].map(|reply| reply.when(&gate));
        let model = ScriptedModel::new(replies);
        let ask = || model.complete(ModelRequest::new("", &[]));
        let release = async {
            gate.reached_by(2).await;
            gate.open();
        };
        let (first, second, ()) = tokio::join!(ask(), ask(), release);
        assert_eq!([first.unwrap().stop, second.unwrap().stop], [Stop::Finished, Stop::OutputCap]);
        assert_eq!((model.peak_concurrency(), model.in_flight()), (2, 0));
        assert_eq!(ask().await.unwrap_err().message, "the script has no reply left");
    }

    #[tokio::test]
    async fn an_unpaired_result_is_rejected() {
        let model = ScriptedModel::new([Reply::text("Unreached.")]);
        let messages = [Cow::Owned(Message::Tool(ToolResult::ok("stray", "")))];
        let error = model.complete(ModelRequest::new("", &messages)).await.unwrap_err();
        assert_eq!(model.rejections(), [error.message]);
    }
}
