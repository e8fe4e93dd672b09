#![doc = include_str!("../README.md")]

mod helper;
mod image;
mod pdf;
mod problem;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use helper::serve_if_helper;
use subagent_protocol::{Attachment, BoxFuture, DecodeError, Decoder};
use tokio::sync::{Semaphore, oneshot};

use crate::problem::Problem;

/// One file can take some hundred megabytes while it is decoded, so a process decodes only two at once.
static TURNS: Semaphore = Semaphore::const_new(2);
/// The PDF parser goes down a call for each level of nesting.
const STACK_BYTES: usize = 16 << 20;

/// The [`Decoder`] for PNG, JPEG, GIF, WebP and PDF files. Its calls need a Tokio runtime.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Media;

impl Media {
    /// Creates the decoder. That costs nothing.
    pub fn new() -> Self {
        Self
    }
}

impl Decoder for Media {
    fn decode<'a>(
        &'a self,
        name: &'a str,
        bytes: Arc<[u8]>,
    ) -> BoxFuture<'a, Result<Attachment, DecodeError>> {
        Box::pin(async move {
            decode(name, bytes).await.map_err(|problem| DecodeError::new(name, problem))
        })
    }
}

async fn decode(name: &str, bytes: Arc<[u8]>) -> Result<Attachment, Problem> {
    if bytes.len() > Attachment::MAX_BYTES {
        return Err(Problem::TooManyBytes);
    }
    let media_type = Attachment::media_type_of(&bytes).ok_or(Problem::UnknownKind)?;
    let is_pdf = media_type == pdf::MEDIA_TYPE;
    let turn = TURNS.acquire().await.map_err(Problem::unavailable)?;
    if is_pdf && let Some(program) = helper::program() {
        return helper::read_pdf(program, &bytes).await?.into_attachment(name, bytes);
    }
    let name = name.to_owned();
    on_own_thread(move || {
        // The turn lasts as long as the work, even if the caller has given up.
        let _turn = turn;
        if is_pdf {
            pdf::read(&bytes)?.into_attachment(&name, bytes)
        } else {
            image::prepare(&name, media_type, bytes)
        }
    })
    .await
}

/// Runs a parser where its panic is only an error.
async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let (sender, receiver) = oneshot::channel();
    let thread = std::thread::Builder::new().name("decoder".to_owned()).stack_size(STACK_BYTES);
    thread.spawn(move || drop(sender.send(work()))).map_err(Problem::unavailable)?;
    receiver.await.unwrap_or_else(|_| Err(Problem::damaged("the parser gave up")))
}
