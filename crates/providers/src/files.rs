//! Attachments as the wires carry them.

use subagent_protocol::Attachment;

/// An image or a PDF whose bytes are at hand.
pub(crate) struct File<'a> {
    pub(crate) attachment: &'a Attachment,
    pub(crate) base64: String,
}

impl<'a> File<'a> {
    /// `None` if the attachment has no bytes, or is of a kind that no wire takes.
    pub(crate) fn new(attachment: &'a Attachment) -> Option<Self> {
        if !attachment.is_image() && !attachment.is_pdf() {
            return None;
        }
        Some(Self { attachment, base64: attachment.base64()? })
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.attachment.media_type, self.base64)
    }

    /// The name of a PDF. OpenAI goes by its extension.
    pub(crate) fn pdf_name(&self) -> String {
        let name = self.attachment.name.rsplit(['/', '\\']).next().unwrap_or_default();
        format!("{}.pdf", name.strip_suffix(".pdf").unwrap_or(name))
    }
}
