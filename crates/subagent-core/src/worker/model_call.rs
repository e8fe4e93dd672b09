//! The effects that make up a request to a model.

use std::sync::Arc;
use std::time::Duration;

use subagent_protocol::{Model, ModelError, ModelErrorKind, ModelInfo, ModelReply, RunId};
use subagent_store::StoreError;
use tokio::time::Instant;

use super::driver::{Driver, Halt};
use super::interruption::Interruption;
use crate::EventKind;
use crate::audit::live_children_of;
use crate::panics::contain;
use crate::prompt::Prompt;

impl Driver {
    pub(super) async fn list_children(&mut self) -> Result<(), StoreError> {
        let shared = self.shared();
        let live_children = live_children_of(&self.state.record().key);
        let children = shared.retry(|| shared.store.runs(live_children.clone())).await?;
        self.state.children_listed(&children);
        Ok(())
    }

    pub(super) async fn load_model(&mut self, name: String) -> Result<(), Interruption> {
        let info = self.guarded(self.model_info(&name)).await?;
        // A model that cannot be used says why when it is called.
        let info = info.unwrap_or_else(|| ModelInfo::new(&name));
        self.state.model_loaded(name, info);
        Ok(())
    }

    /// What is known of a model. Its server is asked only if that alone knows the window.
    async fn model_info(&self, name: &str) -> Option<ModelInfo> {
        let model = self.model(name).ok()?;
        let info = async {
            let window = model.context_window().await;
            let is_known = window.is_some() && window == model.info().context_window;
            if is_known { model.info().clone() } else { model.describe().await }
        };
        contain(info).await.ok()
    }

    pub(super) fn check_outage(&mut self) {
        let moment = self.moment();
        let mut health = self.runtime.shared.model_health.entry(self.health_key()).or_default();
        self.state.outage_checked(&mut health, moment);
    }

    fn health_key(&self) -> (String, String) {
        (self.state.record().agent.clone(), self.state.model_name().to_owned())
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
        let prompt = Prompt::next(&self.state);
        let extensions = &self.shared().settings.extensions;
        let review = extensions.before_model_call(self.context()?, prompt.request());
        let verdict = self.guarded(review).await?;
        self.state.request_reviewed(verdict);
        Ok(())
    }

    pub(super) async fn call_model(&mut self) -> Result<(), Interruption> {
        let began = Instant::now();
        match self.guarded(self.complete()).await? {
            Ok(reply) => {
                self.shared()
                    .model_health
                    .entry(self.health_key())
                    .or_default()
                    .answered(self.now());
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
        let name = self.state.model_name();
        let model = self.model(name)?;
        let prompt = Prompt::next(&self.state);
        let on_text = |text: &str| self.emit(|| EventKind::Text(text.to_owned()));
        let mut request = prompt.request();
        // A summary is not the run's reply, and no one should see it grow as if it were.
        if !prompt.is_for_summary {
            request.on_text = &on_text;
        }
        tracing::debug!(
            model = name,
            messages = prompt.messages.len(),
            tools = prompt.tools.len(),
            for_summary = prompt.is_for_summary,
            "calling the model"
        );
        self.emit(|| EventKind::Thinking(name.to_owned()));
        let reply = contain(async { model.complete(request).await }).await;
        reply.map_err(|panic| unusable(format!("{name} panicked: {panic}")))?
    }

    fn model_failed(&mut self, error: &ModelError) {
        let message = self.runtime.secrets().mask(&error.message).into_owned();
        tracing::debug!(kind = ?error.kind, "the model call failed: {message}");
        self.emit(|| EventKind::Answered(Err(message.clone())));
        let moment = self.moment();
        let mut health = self.runtime.shared.model_health.entry(self.health_key()).or_default();
        let pause = self.state.model_failed(error, &mut health, moment);
        drop(health);
        let Some(pause) = pause else { return };
        if let Some(model) = self.state.model() {
            let until = Instant::now() + pause;
            let pauses = self.shared().provider_pauses.get_or_init(Default::default);
            let mut latest = pauses.entry(model.provider().to_owned()).or_insert(until);
            *latest = until.max(*latest);
        }
        self.emit(|| EventKind::Retrying(message));
    }

    pub(super) fn model(&self, name: &str) -> Result<Arc<dyn Model>, ModelError> {
        let model = self.runtime.planner().model(&self.state.record().agent, name);
        model.map_err(|error| unusable(error.to_string()))
    }
}

/// The error of a model that no request would get an answer from.
fn unusable(message: String) -> ModelError {
    let mut error = ModelError::new(ModelErrorKind::Permanent, message);
    error.about_account = true;
    error
}
