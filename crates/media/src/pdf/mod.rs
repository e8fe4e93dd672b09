//! The text of a PDF, page by page, within limits on memory and time.

mod content;
mod font;
mod lines;

use std::sync::Arc;
use std::time::Duration;

use lopdf::{DecompressError, Document, LoadOptions};
use serde::{Deserialize, Serialize};
use subagent_protocol::Attachment;

use self::content::Reader;
use crate::problem::Problem;

pub(crate) const MEDIA_TYPE: &str = "application/pdf";
pub(crate) const MAX_PAGES: usize = 2000;
pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_TEXT_BYTES: usize = 16 << 20;
/// The most that a page, or one stream of the file's structure, may unpack to.
const MAX_STREAM_BYTES: usize = 16 << 20;

/// What providers take as a file.
const MAX_NATIVE_PAGES: usize = 100;
const MAX_NATIVE_BYTES: usize = 10 << 20;
/// A provider shows the model a picture of each page, beside its text.
const TOKENS_PER_PAGE: u64 = 1600;

#[derive(Serialize, Deserialize)]
pub(crate) struct Pdf {
    pages: Vec<String>,
    is_encrypted: bool,
}

pub(crate) fn read(bytes: &[u8]) -> Result<Pdf, Problem> {
    let options = LoadOptions::with_max_decompressed_size(MAX_STREAM_BYTES);
    let document = Document::load_mem_with_options(bytes, options)?;
    if document.is_encrypted() {
        return Err(Problem::Locked);
    }
    let ids = document.get_pages();
    if ids.is_empty() {
        return Err(Problem::damaged("it has no pages"));
    }
    if ids.len() > MAX_PAGES {
        return Err(Problem::TooManyPages(ids.len()));
    }
    let mut reader = Reader::new(&document);
    let mut pages = Vec::new();
    let mut size = 0;
    for id in ids.into_values() {
        let text = reader.page(id)?;
        size += text.len();
        if size > MAX_TEXT_BYTES {
            return Err(Problem::TooMuchMemory);
        }
        pages.push(text);
    }
    Ok(Pdf { pages, is_encrypted: document.was_encrypted() })
}

impl Pdf {
    pub(crate) fn into_attachment(
        self,
        name: &str,
        bytes: Arc<[u8]>,
    ) -> Result<Attachment, Problem> {
        let obstacle = self.obstacle_to_sending(bytes.len());
        let mut attachment = Attachment::new(name, MEDIA_TYPE, bytes);
        attachment.tokens = self.pages.len() as u64 * TOKENS_PER_PAGE;
        if self.pages.iter().any(|page| !page.is_empty()) {
            attachment.text = self.text();
        }
        if let Some(obstacle) = obstacle {
            if attachment.text.is_empty() {
                return Err(Problem::NoText(obstacle));
            }
            attachment.bytes = None;
        }
        Ok(attachment)
    }

    fn obstacle_to_sending(&self, size: usize) -> Option<String> {
        if self.is_encrypted {
            Some("is encrypted".to_owned())
        } else if self.pages.len() > MAX_NATIVE_PAGES {
            Some(format!("has over {MAX_NATIVE_PAGES} pages"))
        } else if size > MAX_NATIVE_BYTES {
            Some(format!("is over {} MiB", MAX_NATIVE_BYTES >> 20))
        } else {
            None
        }
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for (index, page) in self.pages.iter().enumerate() {
            let page = if page.is_empty() { "[no text on this page]" } else { page };
            text += &format!("[page {} of {}]\n{page}\n", index + 1, self.pages.len());
        }
        text
    }
}

impl From<lopdf::Error> for Problem {
    fn from(error: lopdf::Error) -> Self {
        match error {
            lopdf::Error::Decompress(DecompressError::MemoryLimitExceeded { .. }) => {
                Self::TooMuchMemory
            }
            lopdf::Error::InvalidPassword => Self::Locked,
            error => Self::damaged(error),
        }
    }
}
