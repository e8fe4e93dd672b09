//! What can be wrong with a file.

use serde::{Deserialize, Serialize};
use subagent_protocol::Attachment;

use crate::{image, pdf};

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum Problem {
    #[error("it is not a PNG, JPEG, GIF, WebP or PDF file; convert it to one of these")]
    UnknownKind,
    #[error("it is over the limit of {} MiB; make it smaller", Attachment::MAX_BYTES >> 20)]
    TooManyBytes,
    #[error(
        "it has {width}x{height} pixels, over the limit of {} million; scale it down",
        image::MAX_PIXELS / 1_000_000
    )]
    TooManyPixels { width: usize, height: usize },
    #[error("it has {0} pages, over the limit of {max}; split it", max = pdf::MAX_PAGES)]
    TooManyPages(usize),
    #[error("it needs a password; save a copy without one")]
    Locked,
    #[error("it has no text, as a scan has none, and {0}; attach the pages as images")]
    NoText(String),
    #[error("reading it takes too much memory; if it is sound, split it")]
    TooMuchMemory,
    #[error("reading it takes over {} s; if it is sound, split it", pdf::TIME_LIMIT.as_secs())]
    TooSlow,
    #[error("it is damaged ({0}); save it again")]
    Damaged(String),
    #[error("the decoder could not be started: {0}")]
    Unavailable(String),
}

impl Problem {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(subagent_protocol::excerpt(cause.to_string().trim(), 200))
    }

    pub(crate) fn unavailable(cause: impl ToString) -> Self {
        Self::Unavailable(cause.to_string())
    }
}
