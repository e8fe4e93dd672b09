//! `read` of an image or a PDF.

use std::io::Read;

use subagent_protocol::{Attachment, ToolError, ToolOutput};
use tokio::runtime::Handle;

use super::Call;

pub(super) fn decode(call: &Call, path: &str, file: impl Read) -> Result<Attachment, ToolError> {
    let mut bytes = Vec::new();
    // The one byte more lets the decoder see that the file is too large.
    let read = file.take(Attachment::MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    read.map_err(|error| ToolError::new(format_args!("{path}: {error}")))?;
    Handle::current().block_on(async {
        tokio::select! {
            decoded = call.decoder.decode(path, bytes.into()) => decoded.map_err(ToolError::new),
            () = call.cancellation.cancelled() => Err(ToolError::new("cancelled")),
        }
    })
}

/// The output for a file that has no text to give.
pub(super) fn show(attachment: Attachment) -> ToolOutput {
    let text = if attachment.is_image() {
        format!("This is {attachment}.")
    } else {
        format!("There is no text in {attachment}, so it may be a scan.")
    };
    ToolOutput::new(text).attach(attachment)
}
