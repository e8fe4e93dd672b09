//! What a model is shown of the attachments in its request: the file if it reads that kind, and else a note.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use subagent_prompt::neutralise;
use subagent_protocol::{Attachment, Inputs, Message, ToolResult, excerpt};

use crate::{Action, State};

const NAME_CHARS: usize = 300;

/// The bytes that have been asked of the store, by hash. `None` means that it does not have them.
pub(crate) type Blobs = HashMap<String, Option<Arc<[u8]>>>;

/// Why a model does not get a file.
enum Obstacle {
    CannotRead,
    NotStored,
}

impl State {
    /// What must be looked up before the attachments of the next request can be sent.
    pub(crate) fn next_for_attachments(&self) -> Option<Action> {
        if self.session.attachments().next().is_none() || self.is_summarising() {
            return None;
        }
        let Some(inputs) = self.request.attempt.inputs else { return Some(Action::DescribeModel) };
        let mut hashes = Vec::new();
        for attachment in self.session.attachments() {
            let is_known = attachment.bytes.is_some() || self.blobs.contains_key(&attachment.hash);
            if attachment.suits(inputs) && !is_known && !hashes.contains(&attachment.hash) {
                hashes.push(attachment.hash.clone());
            }
        }
        if hashes.is_empty() { None } else { Some(Action::LoadBlobs(hashes)) }
    }

    /// Takes what the request's model reads besides text.
    pub fn model_described(&mut self, inputs: Inputs) {
        self.request.attempt.inputs = Some(inputs);
    }

    /// Takes the bytes that the store has under each hash of [`Action::LoadBlobs`].
    pub fn blobs_loaded(&mut self, blobs: Vec<(String, Option<Vec<u8>>)>) {
        let session = &self.session;
        self.blobs.retain(|hash, _| session.attachments().any(|file| file.hash == *hash));
        for (hash, bytes) in blobs {
            self.blobs.insert(hash, bytes.map(Arc::from));
        }
    }

    /// The messages of the next request. Each attachment in them has its bytes, and suits the model.
    pub fn request_messages(&self) -> Vec<Cow<'_, Message>> {
        self.session.messages().iter().map(|message| self.as_sent(message)).collect()
    }

    fn as_sent<'a>(&self, message: &'a Message) -> Cow<'a, Message> {
        match message {
            Message::Attachment(attachment) => Cow::Owned(match self.with_bytes(attachment) {
                Ok(attachment) => Message::Attachment(attachment),
                Err(obstacle) => Message::User(note(attachment, &obstacle)),
            }),
            Message::Tool(result) if !result.attachments.is_empty() => {
                let mut result = result.clone();
                for attachment in std::mem::take(&mut result.attachments) {
                    match self.with_bytes(&attachment) {
                        Ok(attachment) => result.attachments.push(attachment),
                        Err(obstacle) => {
                            result.content += &format!("\n{}", note(&attachment, &obstacle));
                        }
                    }
                }
                Cow::Owned(Message::Tool(result))
            }
            _ => Cow::Borrowed(message),
        }
    }

    fn with_bytes(&self, attachment: &Attachment) -> Result<Attachment, Obstacle> {
        if !attachment.suits(self.request.attempt.inputs.unwrap_or_default()) {
            return Err(Obstacle::CannotRead);
        }
        let stored = self.blobs.get(&attachment.hash).and_then(Option::as_ref);
        let bytes = attachment.bytes.as_ref().or(stored).ok_or(Obstacle::NotStored)?;
        let mut attachment = attachment.clone();
        attachment.bytes = Some(bytes.clone());
        Ok(attachment)
    }

    /// The warnings about the files of the request that the model got nothing of.
    pub(crate) fn attachment_warnings(&self) -> Vec<String> {
        let model = self.session.model();
        let mut warnings = Vec::new();
        for attachment in self.session.attachments().filter(|file| file.text.is_empty()) {
            let advice = "so it got a note in their place; choose a model that can, or correct its `input` in the config";
            warnings.push(match self.with_bytes(attachment) {
                Ok(_) => continue,
                Err(Obstacle::CannotRead) if attachment.is_image() => {
                    format!("{model} cannot see images, {advice}")
                }
                Err(Obstacle::CannotRead) => {
                    format!("{model} cannot read {} files, {advice}", attachment.media_type)
                }
                Err(Obstacle::NotStored) => {
                    format!(
                        "the store does not hold {attachment}, so the model got a note in its place"
                    )
                }
            });
        }
        warnings
    }

    /// Treats the names and texts of a result's attachments as its own text is treated.
    pub(crate) fn clean_attachments(&self, result: &mut ToolResult, limit: usize) {
        for attachment in &mut result.attachments {
            attachment.name = excerpt(&self.worker.secrets.mask(&attachment.name), NAME_CHARS);
            attachment.name = neutralise(&attachment.name).into_owned();
            attachment.text = self.shown_output(&attachment.text, limit);
        }
    }
}

fn note(attachment: &Attachment, obstacle: &Obstacle) -> String {
    if !attachment.text.is_empty() {
        return format!("The text of {attachment}:\n{}", neutralise(&attachment.text));
    }
    let why = match obstacle {
        Obstacle::CannotRead => "you cannot see such files",
        Obstacle::NotStored => "it is no longer stored",
    };
    let note =
        format!("[{attachment} is left out, since {why}. Say so; do not guess what it shows.]");
    neutralise(&note).into_owned()
}
