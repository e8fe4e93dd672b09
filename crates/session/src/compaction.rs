//! Putting a summary in place of a session's older messages.

use serde::{Deserialize, Serialize};
use subagent_protocol::{Message, Part, Usage, excerpt};

use crate::attachments::without_attachments;
use crate::context::Origin;
use crate::tokens::{cut_middle, estimate_tokens, message_tokens};
use crate::{Entry, Session};

/// How many of the left-out orders a notice quotes, and how much of each.
const QUOTED_ORDERS: usize = 3;
const QUOTED_CHARS: usize = 100;
/// Notices pile up where no summary is ever made, and must not fill the window themselves.
const EARLIER_NOTICE_TOKENS: u64 = 500;
const SUMMARY_HEADING: &str = "[A summary of the earlier messages, which no longer fit the context window. \
    The instructions that it records still hold. Do not redo the work that it records as done.]";

/// One text in place of the oldest messages of the transcript. The role and the goal stay beside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Compaction {
    /// How many messages it covers, counted from the start of the transcript as requests showed it.
    pub messages: usize,
    /// Exactly what the model reads in their place.
    pub text: String,
    /// One line that tells a person what happened.
    pub notice: String,
    /// What the summary cost. It is `None` if there is no summary, and the messages are only left out.
    pub usage: Option<Usage>,
    /// Whether more is to be summarised, since the older part did not fit in one request.
    pub unfinished: bool,
}

/// As much of the older part as one request for a summary can hold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excerpt {
    /// The messages as labelled text.
    pub text: String,
    /// How many messages that is.
    pub messages: usize,
    /// Whether the older part goes on after them.
    pub unfinished: bool,
}

impl Session {
    /// How many of the oldest messages can be summarised while about `keep_recent` tokens stay, if any can.
    ///
    /// They include none that is unread, and no call without its result.
    pub fn older_part(&self, keep_recent: u64) -> Option<usize> {
        let context = &self.context;
        let mut kept = 0;
        let mut count = None;
        for index in (0..=context.messages.len()).rev() {
            kept += context.messages.get(index).map_or(0, message_tokens);
            if kept > keep_recent && count.is_some() {
                break;
            }
            if index <= context.read_until && self.can_split_at(index) {
                count = Some(index);
            }
        }
        count.filter(|count| self.replaceable(*count).next().is_some())
    }

    /// The start of the first `count` messages, within about `tokens`.
    pub fn excerpt(&self, count: usize, tokens: u64) -> Excerpt {
        let mut texts = Vec::new();
        let mut used = 0;
        let mut has_news = false;
        let mut last_split = None;
        for (index, message, origin) in self.context.iter().take(count) {
            if has_news && self.can_split_at(index) {
                last_split = Some(index);
            }
            // No one message may crowd out the others.
            let text = cut_middle(&labelled(message, origin), tokens / 2).into_owned();
            used += estimate_tokens(&text) + 1;
            if used > tokens
                && let Some(end) = last_split
            {
                texts.truncate(end);
                break;
            }
            has_news |= is_replaceable(origin);
            texts.push(text);
        }
        // One reply with all its results can still be too much.
        let text = cut_middle(&texts.join("\n\n"), tokens).into_owned();
        Excerpt { text, messages: texts.len(), unfinished: texts.len() < count }
    }

    /// The entry that puts `summary` in place of the messages of `excerpt`.
    pub fn summary_entry(&self, excerpt: &Excerpt, summary: &str, usage: Usage) -> Entry {
        let count = self.replaceable(excerpt.messages).count();
        Entry::Compact(Box::new(Compaction {
            messages: excerpt.messages,
            text: format!("{SUMMARY_HEADING}\n{summary}"),
            notice: format!(
                "{} summarised to make room in the context window.",
                older_messages(count)
            ),
            usage: Some(usage),
            unfinished: excerpt.unfinished,
        }))
    }

    /// The entry that leaves out the first `count` messages with no summary, and says what they were and `why`.
    pub fn leave_out(&self, count: usize, why: &str) -> Entry {
        let mut notice = format!(
            "{} left out to fit the context window, with no summary: {}.",
            older_messages(self.replaceable(count).count()),
            excerpt(why, 300)
        );
        let mut quotes = Vec::new();
        for (message, origin) in self.replaceable(count) {
            if let (Message::User(text), Origin::Order) = (message, origin)
                && quotes.len() < QUOTED_ORDERS
            {
                quotes.push(format!("{:?}", excerpt(text, QUOTED_CHARS)));
            }
        }
        if !quotes.is_empty() {
            notice += &format!(" The first requests in them were: {}.", quotes.join(", "));
        }
        let mut text = String::new();
        for (_, message, origin) in self.context.iter().take(count) {
            if let (Message::User(earlier), Origin::Summary) = (message, origin) {
                let limit =
                    if earlier.starts_with(SUMMARY_HEADING) { self.summary_tokens } else { 0 };
                text = format!("{}\n\n", cut_middle(earlier, limit + EARLIER_NOTICE_TOKENS));
            }
        }
        text += &format!("[{notice} If you need something from them, say so instead of guessing.]");
        Entry::Compact(Box::new(Compaction {
            messages: count,
            text,
            notice,
            ..Compaction::default()
        }))
    }

    pub(crate) fn compaction_is_unfinished(&self) -> bool {
        let last = self.run.as_ref().and_then(|run| run.compaction.as_ref());
        last.is_some_and(|last| last.unfinished)
    }

    fn can_split_at(&self, index: usize) -> bool {
        !matches!(self.context.messages.get(index), Some(Message::Tool(_)))
    }

    /// Those of the first `count` messages that a compaction takes away.
    fn replaceable(&self, count: usize) -> impl Iterator<Item = (&Message, &Origin)> {
        let first = self.context.iter().take(count);
        first
            .map(|(_, message, origin)| (message, origin))
            .filter(|(_, origin)| is_replaceable(origin))
    }
}

fn is_replaceable(origin: &Origin) -> bool {
    !origin.is_pinned() && *origin != Origin::Summary
}

fn older_messages(count: usize) -> String {
    if count == 1 {
        "1 older message was".to_owned()
    } else {
        format!("{count} older messages were")
    }
}

fn labelled(message: &Message, origin: &Origin) -> String {
    if !message.attachments().is_empty() {
        return labelled(&without_attachments(message, "only text is summarised"), origin);
    }
    match (message, origin) {
        (Message::User(text), Origin::Summary) => format!("## The summary so far\n{text}"),
        (Message::User(text), Origin::Child(_)) => format!("## A subagent's result\n{text}"),
        (Message::User(text), _) => format!("## User\n{text}"),
        (Message::Tool(result), _) if result.is_error => {
            format!("## Tool error\n{}", result.content)
        }
        (Message::Tool(result), _) => format!("## Tool result\n{}", result.content),
        (Message::Assistant(reply), _) => {
            let mut text = "## Assistant".to_owned();
            for part in &reply.parts {
                match part {
                    Part::Text(said) => text += &format!("\n{said}"),
                    Part::ToolCall(call) => {
                        text += &format!("\nCalled {} {}", call.name, call.arguments)
                    }
                    _ => {}
                }
            }
            text
        }
        _ => String::new(),
    }
}
