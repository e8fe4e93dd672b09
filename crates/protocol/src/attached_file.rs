//! The files that come with a task.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{ArgumentError, Arguments};

const FIELDS: &[&str] = &["path", "name", "content", "encoding", "mimeType"];
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A text file, an image or a PDF that comes with a task. Its bytes decide which it is.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum AttachedFile {
    /// A file that the caller has read.
    Content {
        /// What the child knows it as.
        name: String,
        /// The whole file.
        bytes: Arc<[u8]>,
    },
    /// A file that the requester could open with its `read` tool.
    Path(String),
}

impl AttachedFile {
    /// A file with this name and these bytes.
    pub fn new(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self::Content { name: name.into(), bytes: bytes.into() }
    }

    /// A file whose bytes are given in Base64. Line breaks, a lack of padding and the head of a data URL are allowed.
    pub fn from_base64(name: impl Into<String>, content: &str) -> Result<Self, ArgumentError> {
        let mut content = content.trim();
        if content.starts_with("data:")
            && let Some((_, data)) = content.split_once(";base64,")
        {
            content = data;
        }
        let packed: String = content.split_ascii_whitespace().collect();
        match BASE64.decode(packed) {
            Ok(bytes) => Ok(Self::new(name, bytes)),
            Err(error) => {
                Err(ArgumentError::new("content", format_args!("is not Base64: {error}")))
            }
        }
    }

    /// Reads the field `attachments`: a list of `{path}` or `{name, content, encoding, mimeType}`.
    pub fn list_from(arguments: Arguments<'_>) -> Result<Vec<Self>, ArgumentError> {
        arguments.get("attachments").map_or(Ok(Vec::new()), Self::from_list)
    }

    /// Reads the value of that field. A path may also stand in the list as a string.
    pub fn from_list(list: &Value) -> Result<Vec<Self>, ArgumentError> {
        let Some(list) = list.as_array() else {
            let shape = "must be a list of {path} or {name, content, encoding}";
            return Err(ArgumentError::new("attachments", shape));
        };
        let mut files = Vec::new();
        for (index, item) in list.iter().enumerate() {
            let file = match item.as_str() {
                // Models fill unused fields with placeholders.
                Some(path) if path.trim().is_empty() => continue,
                Some(path) => Ok(Self::Path(path.to_owned())),
                None => Arguments::new(item).and_then(Self::from_arguments),
            };
            let in_list = |error| {
                ArgumentError::new("attachments", format_args!("item {}: {error}", index + 1))
            };
            files.push(file.map_err(in_list)?);
        }
        Ok(files)
    }

    fn from_arguments(arguments: Arguments<'_>) -> Result<Self, ArgumentError> {
        arguments.only(FIELDS)?;
        if let Some(path) = arguments.text("path")? {
            if arguments.get("content").is_some() {
                return Err(ArgumentError::new(
                    "path",
                    "cannot go with `content`; give one of them",
                ));
            }
            return Ok(Self::Path(path.to_owned()));
        }
        let content = arguments.content("content")?;
        let name = arguments.required_text("name")?;
        match arguments.text("encoding")?.unwrap_or_default().to_ascii_lowercase().as_str() {
            "base64" => Self::from_base64(name, content),
            "" | "utf8" | "utf-8" => {
                let media_type = arguments.text("mimeType")?.unwrap_or_default();
                if is_binary_type(&media_type.to_ascii_lowercase()) {
                    let advice = format_args!("must be \"base64\" for {media_type}");
                    return Err(ArgumentError::new("encoding", advice));
                }
                Ok(Self::new(name, content.as_bytes()))
            }
            _ => Err(ArgumentError::new("encoding", "must be \"utf8\" or \"base64\"")),
        }
    }
}

fn is_binary_type(media_type: &str) -> bool {
    media_type == "application/pdf"
        || (media_type.starts_with("image/") && !media_type.ends_with("+xml"))
}

/// Writes what [`AttachedFile::from_list`] reads.
impl Serialize for AttachedFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = match self {
            Self::Content { name, bytes } => {
                json!({"name": name, "content": BASE64.encode(bytes), "encoding": "base64"})
            }
            Self::Path(path) => json!({"path": path}),
        };
        fields.serialize(serializer)
    }
}

impl fmt::Debug for AttachedFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Content { name, bytes } => write!(formatter, "{name:?} ({} bytes)", bytes.len()),
            Self::Path(path) => write!(formatter, "{path:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(item: Value) -> Result<Vec<AttachedFile>, String> {
        let task = json!({"attachments": [item]});
        AttachedFile::list_from(Arguments::new(&task).unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn base64_is_read_as_programs_write_it() {
        for content in ["aGk/IQ==", "aGk/\r\nIQ==\n", "aGk/IQ", "data:text/plain;base64,aGk/IQ=="] {
            let item = json!({"name": "a", "content": content, "encoding": "Base64"});
            assert_eq!(parse(item), Ok(vec![AttachedFile::new("a", *b"hi?!")]));
        }
    }

    #[test]
    fn a_wrong_item_is_named_with_its_fault() {
        for (item, fault) in [
            (json!({"name": "a", "content": "!", "encoding": "base64"}), "not Base64"),
            (json!({"name": "a", "content": "iVBO", "mimeType": "image/png"}), "base64"),
            (json!({"path": "a", "content": "b"}), "give one of them"),
            (json!({"name": "a"}), "content"),
            (json!({"url": "a"}), "url"),
        ] {
            let error = parse(item).unwrap_err();
            assert!(error.contains("item 1") && error.contains(fault), "{error}");
        }
    }
}
