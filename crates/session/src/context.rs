//! The messages that a request carries, and the entries that change them.

mod first_format;

use serde::{Deserialize, Serialize};
use serde_json::json;
use subagent_protocol::{Assistant, Message, Part, RunId};

use crate::attachments::without_attachments;
use crate::tokens::message_tokens;

const STOPPED: &str =
    "[This turn was ended before it was finished. I will not go on with it unless I am asked to.]";
const REFUSED: &str = "[left out, since the provider refused the request that held it]";

/// What a message is, as far as that decides whether it may be left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    /// A child's role and first goal.
    Task,
    /// What the open run was asked.
    Goal,
    /// Any other order to the model, from a person, a requester or the runtime.
    Order,
    /// The result of this child run.
    Child(RunId),
    /// What stands for the messages that were compacted.
    Summary,
    /// A reply, a tool result, or a note that orders nothing.
    #[default]
    Other,
}

impl Origin {
    /// Whether the message stays word for word however long the session gets.
    pub(crate) fn is_pinned(&self) -> bool {
        matches!(self, Self::Task | Self::Goal)
    }
}

/// The transcript as requests show it. It only grows at the end, unless an entry says otherwise.
#[derive(Clone, Debug, Default)]
pub(crate) struct Context {
    pub(crate) messages: Vec<Message>,
    /// One for each message.
    pub(crate) origins: Vec<Origin>,
    /// No model has read the messages from this index on.
    pub(crate) read_until: usize,
    /// Our estimate of `messages`.
    pub(crate) tokens: u64,
    /// The server's count at the last reply, and our estimate at that time.
    pub(crate) measured: Option<(u64, u64)>,
    /// Whether the provider has refused a request since the last reply.
    pub(crate) was_refused: bool,
    marks: first_format::Marks,
}

impl Context {
    pub(crate) fn push(&mut self, message: Message, origin: Origin) {
        self.tokens += message_tokens(&message);
        self.messages.push(message);
        self.origins.push(origin);
    }

    pub(crate) fn mark_read(&mut self) {
        self.read_until = self.messages.len();
        self.was_refused = false;
    }

    pub(crate) fn measure(&mut self, server_tokens: u64) {
        self.measured = Some((server_tokens, self.tokens));
    }

    pub(crate) fn begin_run(&mut self) {
        self.marks.begin_run(self.messages.len());
        for origin in &mut self.origins {
            if *origin == Origin::Goal {
                *origin = Origin::Order;
            }
        }
    }

    /// The size of the next request. A server that cuts prompts silently counts too few, so its count only raises ours.
    pub(crate) fn request_tokens(&self, overhead: u64) -> u64 {
        let from_server = match self.measured {
            Some((server, ours)) => server.saturating_add(self.tokens).saturating_sub(ours),
            None => 0,
        };
        from_server.max(self.tokens + overhead)
    }

    /// Each message with its index and origin.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &Message, &Origin)> {
        let pairs = self.messages.iter().zip(&self.origins);
        pairs.enumerate().map(|(index, (message, origin))| (index, message, origin))
    }

    /// A signature covers all that came before it, so any change to the past ends in this.
    pub(crate) fn drop_blocks_from(&mut self, index: usize) {
        for message in self.messages.iter_mut().skip(index) {
            if let Message::Assistant(assistant) = message {
                assistant.parts.retain(|part| !matches!(part, Part::ProviderBlock(_)));
            }
        }
    }

    pub(crate) fn rewrite(&mut self, changes: Vec<(usize, Message)>) {
        let Some(first) = changes.iter().map(|(index, _)| *index).min() else { return };
        for (index, shorter) in changes {
            if let Some(message) = self.messages.get_mut(index) {
                self.tokens = self.tokens + message_tokens(&shorter) - message_tokens(message);
                *message = shorter;
            }
        }
        self.drop_blocks_from(first);
    }

    /// Puts `text` in place of the first `count` messages, but for the pinned ones.
    pub(crate) fn compact(&mut self, count: usize, text: String) {
        let unread = self.messages.len() - self.read_until;
        let server_tokens = self.request_tokens(0);
        let own_tokens = self.tokens;
        let kept = self.split_off(count);
        for (message, origin) in self.split_off(0) {
            if origin.is_pinned() {
                self.push(message, origin);
            }
        }
        self.push(Message::User(text), Origin::Summary);
        for (message, origin) in kept {
            self.push(message, origin);
        }
        self.read_until = self.messages.len().saturating_sub(unread);
        // What the server counted above our estimate has shrunk with the text.
        self.measure(server_tokens.saturating_mul(self.tokens) / own_tokens.max(1));
        self.drop_blocks_from(0);
    }

    /// Forgets everything but the children's results that no model has read.
    pub(crate) fn clear(&mut self) {
        let unread = self.split_off(self.read_until);
        *self = Self::default();
        for (message, origin) in unread {
            if matches!(origin, Origin::Child(_)) {
                self.push(message, origin);
            }
        }
    }

    /// Takes back what a run that did not finish was asked, so that the next request does not ask it again.
    ///
    /// If the provider `refused` the last request, any text that was new in it may be the cause, and is left out too.
    pub(crate) fn withdraw(&mut self, had_replied: bool, refused: bool, model: &str) {
        let unread = self.split_off(self.read_until);
        // A person's message is the first suspect. The children's results beside it get another chance.
        let has_order =
            unread.iter().any(|(_, origin)| matches!(origin, Origin::Goal | Origin::Order));
        let blames_results = refused && (!has_order || self.was_refused);
        self.was_refused |= refused;
        if refused {
            self.leave_out_goal();
        }
        let mut inputs = Vec::new();
        for (message, origin) in unread {
            match (message, origin) {
                (Message::Tool(mut result), origin) => {
                    if refused {
                        result.content = REFUSED.to_owned();
                        result.attachments.clear();
                    }
                    self.push(Message::Tool(result), origin);
                }
                (closing @ Message::Assistant(_), origin) => self.push(closing, origin),
                (_, Origin::Goal | Origin::Order) => {}
                (_, Origin::Child(run)) if blames_results => {
                    let call = json!({"action": "result", "target": run});
                    let note =
                        format!("A subagent's result is {REFUSED}. subagents {call} has it.");
                    inputs.push((Message::User(note), Origin::Other));
                }
                (_, Origin::Other) if refused => {}
                (file @ Message::Attachment(_), origin) if refused => {
                    let why = "the provider refused the request that held it";
                    inputs.push((without_attachments(&file, why), origin));
                }
                input => inputs.push(input),
            }
        }
        if had_replied && !matches!(self.messages.last(), Some(Message::Assistant(_))) {
            let closing = Assistant::new(model, vec![Part::Text(STOPPED.to_owned())]);
            self.push(Message::Assistant(closing), Origin::Other);
        }
        for (message, origin) in inputs {
            self.push(message, origin);
        }
    }

    /// A message that was accepted at first can still be what the provider refuses, together with what came of it.
    fn leave_out_goal(&mut self) {
        let goals = self.iter().filter(|(_, _, origin)| **origin == Origin::Goal);
        let notes = goals.map(|(index, _, _)| (index, Message::User(REFUSED.to_owned()))).collect();
        self.rewrite(notes);
    }

    fn split_off(&mut self, index: usize) -> Vec<(Message, Origin)> {
        let index = index.min(self.messages.len());
        let messages = self.messages.split_off(index);
        self.tokens -= messages.iter().map(message_tokens).sum::<u64>();
        messages.into_iter().zip(self.origins.split_off(index)).collect()
    }
}
