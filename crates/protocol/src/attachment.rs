//! Images and PDFs in a transcript.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{BoxFuture, Inputs};

/// About what the largest image costs that a provider does not scale down.
const DEFAULT_TOKENS: u64 = 1600;

/// An image or a PDF. A journal holds only this description, and the store keeps the bytes under their hash.
///
/// A model gets an attachment only if its [`Inputs`] say that it reads that kind, and then always with the bytes.
#[derive(Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attachment {
    /// What the model and people know it as, such as its file's name.
    pub name: String,
    /// The media type, such as `image/png`.
    pub media_type: String,
    /// The SHA-256 of the bytes, in hexadecimal.
    pub hash: String,
    /// How many bytes it has.
    pub size: u64,
    /// About how many tokens it takes in a request, besides those of its text.
    pub tokens: u64,
    /// The text in it, which a model gets if it cannot read the file itself. An image has none.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The bytes, if they are loaded.
    #[serde(skip)]
    pub bytes: Option<Arc<[u8]>>,
}

impl Attachment {
    /// The most bytes in a file that is attached or decoded.
    pub const MAX_BYTES: usize = 32 << 20;

    /// Describes bytes that are sent as they are. A [`Decoder`] also checks them, and scales an image down.
    pub fn new(
        name: impl Into<String>,
        media_type: impl Into<String>,
        bytes: impl Into<Arc<[u8]>>,
    ) -> Self {
        let bytes = bytes.into();
        Self {
            name: name.into(),
            media_type: media_type.into(),
            hash: hex::encode(Sha256::digest(&bytes)),
            size: bytes.len() as u64,
            tokens: DEFAULT_TOKENS,
            text: String::new(),
            bytes: Some(bytes),
        }
    }

    /// The media type of a PNG, JPEG, GIF, WebP or PDF file that begins with `start`. Twelve bytes are enough.
    pub fn media_type_of(start: &[u8]) -> Option<&'static str> {
        match start {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            [b'%', b'P', b'D', b'F', b'-', ..] => Some("application/pdf"),
            _ => None,
        }
    }

    /// Whether it is an image.
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    /// Whether it is a PDF.
    pub fn is_pdf(&self) -> bool {
        self.media_type == "application/pdf"
    }

    /// Whether a model with these `inputs` reads the file itself.
    pub fn suits(&self, inputs: Inputs) -> bool {
        (self.is_image() && inputs.image) || (self.is_pdf() && inputs.pdf)
    }

    /// The bytes in Base64, if they are loaded.
    pub fn base64(&self) -> Option<String> {
        self.bytes.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes))
    }
}

/// Names it in a sentence, as in `the image "cat.png"`.
impl fmt::Display for Attachment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.is_image() { "image" } else { "file" };
        write!(formatter, "the {kind} {:?}", self.name)
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{self} ({}, {} bytes, {})", self.media_type, self.size, self.hash)
    }
}

/// Whether the bytes are loaded makes no difference.
impl PartialEq for Attachment {
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash
            && self.name == other.name
            && self.media_type == other.media_type
            && self.tokens == other.tokens
            && self.text == other.text
    }
}

impl Eq for Attachment {}

/// Makes attachments of files that anyone may have written.
pub trait Decoder: fmt::Debug + Send + Sync + RefUnwindSafe {
    /// Checks an image and scales it down where needed, or reads the text of a PDF. The bytes decide which it is.
    ///
    /// A PDF that no provider would take as a file comes back with its text, and without its bytes.
    fn decode<'a>(
        &'a self,
        name: &'a str,
        bytes: Arc<[u8]>,
    ) -> BoxFuture<'a, Result<Attachment, DecodeError>>;
}

/// The decoder of a runtime that was given none. It refuses every file.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoDecoder;

impl Decoder for NoDecoder {
    fn decode<'a>(
        &'a self,
        name: &'a str,
        _bytes: Arc<[u8]>,
    ) -> BoxFuture<'a, Result<Attachment, DecodeError>> {
        let problem =
            "this program has no decoder for images and PDFs; build it with the `media` feature";
        Box::pin(std::future::ready(Err(DecodeError::new(name, problem))))
    }
}

/// A file that is damaged, too large, or of a kind that cannot be attached.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read {name:?}: {problem}")]
#[non_exhaustive]
pub struct DecodeError {
    /// The file's name.
    pub name: String,
    /// What is wrong with it, and what to do.
    pub problem: String,
}

impl DecodeError {
    /// Says that the file `name` has this `problem`.
    pub fn new(name: impl Into<String>, problem: impl ToString) -> Self {
        Self { name: name.into(), problem: problem.to_string() }
    }
}
