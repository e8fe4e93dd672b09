//! What a server says of its own models.

mod model_list;
pub(crate) mod ollama;

use std::time::Duration;

use reqwest::Url;
use serde_json::Value;
use subagent_protocol::ModelErrorKind;
use tokio::time::timeout;

use crate::facts::Facts;
use crate::failure::Failure;
use crate::preset::Dialect;
use crate::{Provider, transport};

/// A run waits for the answer, and can do without it.
const PATIENCE: Duration = Duration::from_secs(5);
/// OpenRouter's list of models is about a megabyte.
const ANSWER_BYTES: usize = 16 << 20;

/// Asks about the model `id`. An error means that the server is not ready, and is worth asking again.
pub(crate) async fn ask(provider: &Provider, id: &str) -> Result<Facts, Failure> {
    if provider.server.dialect() == Dialect::Ollama {
        return ollama::context_window(provider, id).await;
    }
    match timeout(PATIENCE, model_list::ask(provider, id)).await {
        Ok(Ok(facts)) => Ok(facts),
        Ok(Err(failure)) if is_not_ready(&failure) => Err(failure),
        _ => Ok(Facts::default()),
    }
}

/// It cannot be reached, or is still loading its model.
fn is_not_ready(failure: &Failure) -> bool {
    failure.kind == ModelErrorKind::Transient && matches!(failure.status, None | Some(503))
}

/// Posts `body`, or gets if there is none. An answer that is not JSON reads as null.
async fn fetch(provider: &Provider, url: Url, body: Option<Value>) -> Result<Value, Failure> {
    let body = body.map(|body| body.to_string().into_bytes());
    let response = transport::send(provider, url, body).await?;
    let answer = transport::read_body(provider, response, ANSWER_BYTES).await;
    Ok(serde_json::from_slice(&answer).unwrap_or_default())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn tokens(count: &Value) -> Option<u32> {
    count.as_u64().filter(|count| *count > 0)?.try_into().ok()
}
