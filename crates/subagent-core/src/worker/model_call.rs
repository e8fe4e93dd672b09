//! The effects that make up a request to a model.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use subagent_protocol::{
    Message, Model, ModelError, ModelErrorKind, ModelInfo, ModelReply, ModelRequest, RunId,
    ToolSpec,
};
use subagent_store::StoreError;
use tokio::time::Instant;

use super::driver::{Driver, Halt};
use super::interruption::Interruption;
use crate::EventKind;
use crate::audit::live_children_of;
use crate::panics::{Panic, contain};

impl Driver {
    pub(super) async fn list_children(&mut self) -> Result<(), StoreError> {
        let shared = self.shared();
        let live_children = live_children_of(&self.state.record().key);
        let children = shared.retry(|| shared.store.runs(live_children.clone())).await?;
        self.state.children_listed(&children);
        Ok(())
    }

    pub(super) async fn load_model(&mut self) -> Result<(), Interruption> {
        let info = self.guarded(self.model_info()).await?;
        self.state.model_loaded(info);
        Ok(())
    }

    /// What is known of the run's model, with the window that its server gives.
    pub(super) async fn model_info(&self) -> Result<ModelInfo, ModelError> {
        let model = self.model()?;
        let asking = contain(async {
            let mut info = model.info().clone();
            info.context_window = model.context_window().await;
            info
        });
        asking.await.map_err(|panic| self.model_panicked(&panic))
    }

    pub(super) async fn sleep(&mut self, pause: Duration) -> Result<(), Interruption> {
        tracing::debug!(?pause, "keeping away from the provider");
        self.guarded(tokio::time::sleep(pause)).await?;
        self.state.slept();
        Ok(())
    }

    pub(super) async fn read_spending(&mut self, accounts: &[RunId]) -> Result<(), StoreError> {
        let mut spending = Vec::new();
        for account in accounts {
            spending.push(self.runtime.spent(account).await?.unwrap_or_default());
        }
        self.state.spending_read(&spending);
        Ok(())
    }

    pub(super) async fn review_request(&mut self) -> Result<(), Halt> {
        let (messages, tools) = self.request_parts();
        let request = self.request(&messages, &tools);
        let review = self.shared().settings.extensions.before_model_call(self.context()?, request);
        let verdict = self.guarded(review).await?;
        self.state.request_reviewed(verdict);
        Ok(())
    }

    pub(super) async fn call_model(&mut self) -> Result<(), Interruption> {
        let began = Instant::now();
        match self.guarded(self.complete()).await? {
            Ok(reply) => {
                let usage = self.state.model_replied(reply);
                tracing::debug!(
                    elapsed = ?began.elapsed(),
                    input_tokens = usage.input_tokens,
                    output_tokens = usage.output_tokens,
                    "the model replied"
                );
                self.emit(|| EventKind::Answered(Ok(usage)));
            }
            Err(error) => self.model_failed(&error),
        }
        Ok(())
    }

    async fn complete(&self) -> Result<ModelReply, ModelError> {
        let (messages, tools) = self.request_parts();
        let on_text = |text: &str| self.emit(|| EventKind::Text(text.to_owned()));
        let mut request = self.request(&messages, &tools);
        request.on_text = &on_text;
        let name = self.state.session().model();
        tracing::debug!(
            model = name,
            messages = messages.len(),
            tools = tools.len(),
            "calling the model"
        );
        self.emit(|| EventKind::Thinking(name.to_owned()));
        let model = self.model()?;
        let reply = contain(async { model.complete(request).await }).await;
        reply.map_err(|panic| self.model_panicked(&panic))?
    }

    fn model_failed(&mut self, error: &ModelError) {
        let message = self.runtime.secrets().mask(&error.message).into_owned();
        tracing::debug!(kind = ?error.kind, "the model call failed: {message}");
        self.emit(|| EventKind::Answered(Err(message.clone())));
        let Some(pause) = self.state.model_failed(error, fastrand::f64()) else { return };
        if let Some(model) = self.state.model() {
            let until = Instant::now() + pause;
            let pauses = &self.shared().provider_pauses;
            let mut latest = pauses.entry(model.provider().to_owned()).or_insert(until);
            *latest = until.max(*latest);
        }
        self.emit(|| EventKind::Retrying(message));
    }

    fn model(&self) -> Result<Arc<dyn Model>, ModelError> {
        let name = self.state.session().model();
        let model = self.runtime.planner().model(&self.state.record().agent, name);
        model.map_err(|error| ModelError::new(ModelErrorKind::Permanent, error.to_string()))
    }

    fn model_panicked(&self, panic: &Panic) -> ModelError {
        let message = format!("{} panicked: {panic}", self.state.session().model());
        ModelError::new(ModelErrorKind::Permanent, message)
    }

    fn request_parts(&self) -> (Vec<Cow<'_, Message>>, Vec<&ToolSpec>) {
        let messages = self.state.session().messages().iter().map(Cow::Borrowed).collect();
        (messages, self.state.offered_tools().collect())
    }

    fn request<'a>(
        &'a self,
        messages: &'a [Cow<'a, Message>],
        tools: &'a [&'a ToolSpec],
    ) -> ModelRequest<'a> {
        let session = self.state.session();
        let mut request = ModelRequest::new(&session.setup().system, messages);
        request.tools = tools;
        request.may_call_tools = session.may_call_tools();
        request.tier = session.setup().tier;
        request.thinking = session.setup().thinking;
        request
    }
}
