//! Models written with plain `async`.

use subagent_protocol::{BoxFuture, Model, ModelError, ModelInfo, ModelReply, ModelRequest};

/// A model of your own, for [`Builder::custom_model`](crate::Builder::custom_model). Every [`Model`] is one too.
///
/// ```
/// use subagent::prelude::*;
///
/// struct Oracle;
///
/// impl AsyncModel for Oracle {
///     fn info(&self) -> ModelInfo {
///         ModelInfo::new("my/oracle")
///     }
///
///     async fn complete(&self, _request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
///         Ok(reply::text("42"))
///     }
/// }
///
/// # #[tokio::main]
/// # async fn main() -> subagent::Result<()> {
/// let app = Subagent::builder().custom_model(Oracle).start().await?;
/// assert_eq!(app.ask("What is six times seven?").await?, "42");
/// # Ok(())
/// # }
/// ```
pub trait AsyncModel: Send + Sync + 'static {
    /// The model's name, as `provider/id`, and what is known of its limits and prices. It is asked once.
    fn info(&self) -> ModelInfo;

    /// Makes one attempt to reply. The runtime retries as the error's kind says, and cancels by dropping the future.
    ///
    /// To stream the reply, also pass each piece of its text to `request.on_text`.
    fn complete(
        &self,
        request: ModelRequest<'_>,
    ) -> impl Future<Output = Result<ModelReply, ModelError>> + Send;

    /// The context window in tokens, for a model that has to ask its server. The default is the one in `info`.
    fn context_window(&self) -> impl Future<Output = Option<u32>> + Send {
        std::future::ready(None)
    }
}

impl<M: Model + 'static> AsyncModel for M {
    fn info(&self) -> ModelInfo {
        Model::info(self).clone()
    }

    async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
        Model::complete(self, request).await
    }

    async fn context_window(&self) -> Option<u32> {
        Model::context_window(self).await
    }
}

/// An [`AsyncModel`] as the object-safe trait that the core holds.
pub(crate) struct Adapter<M> {
    info: ModelInfo,
    model: M,
}

impl<M: AsyncModel> Adapter<M> {
    pub(crate) fn new(model: M) -> Self {
        Self { info: model.info(), model }
    }
}

impl<M: AsyncModel> Model for Adapter<M> {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    fn context_window(&self) -> BoxFuture<'_, Option<u32>> {
        Box::pin(async { self.model.context_window().await.or(self.info.context_window) })
    }

    fn complete<'a>(
        &'a self,
        request: ModelRequest<'a>,
    ) -> BoxFuture<'a, Result<ModelReply, ModelError>> {
        Box::pin(async move {
            let mut reply = self.model.complete(request).await?;
            if reply.message.model.is_empty() {
                reply.message.model.clone_from(&self.info.name);
            }
            Ok(reply)
        })
    }
}

/// The usual replies of an [`AsyncModel`].
pub mod reply {
    use subagent_protocol::{Assistant, ModelReply, Part, ToolCall};

    /// A final answer.
    pub fn text(text: impl Into<String>) -> ModelReply {
        of(Part::Text(text.into()))
    }

    /// A call of the tool `name`.
    pub fn tool_call(name: impl Into<String>, arguments: serde_json::Value) -> ModelReply {
        let id = format!("call_{}", uuid::Uuid::new_v4().simple());
        of(Part::ToolCall(ToolCall::new(id, name, arguments.to_string())))
    }

    /// The adapter fills the model's name in.
    fn of(part: Part) -> ModelReply {
        ModelReply::new(Assistant::new("", vec![part]))
    }
}
