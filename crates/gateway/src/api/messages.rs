//! A session's happenings as messages that are safe to show.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use subagent_announce::{Secrets, sanitise, visible_reply};
use subagent_protocol::{RunId, Status, Step};
use subagent_session::Source;

use crate::trace::{Happening, What};

const TEXT_BYTES: usize = 256 << 10;
const TOOL_BYTES: usize = 16 << 10;

#[derive(Serialize, JsonSchema)]
pub(super) struct Message {
    pub(super) position: usize,
    pub(super) run_id: RunId,
    role: Role,
    pub(super) text: String,
    calls: Vec<ToolCall>,
    /// How the run ended, in a message of the role `failure`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) status: Option<Status>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Role {
    User,
    Assistant,
    Runtime,
    Failure,
}

#[derive(Serialize, JsonSchema)]
struct ToolCall {
    id: String,
    #[serde(flatten)]
    step: Step,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<String>,
}

/// A line that says that the model no longer reads the messages before it as they were.
#[derive(Serialize, JsonSchema)]
pub(super) struct Notice {
    /// Its place among the messages.
    pub(super) position: usize,
    run_id: RunId,
    text: String,
}

/// The notices before the position `before`, oldest first.
pub(super) fn notices<'a>(
    happenings: impl Iterator<Item = &'a Happening>,
    before: u64,
    secrets: &Secrets,
) -> Vec<Notice> {
    let mut notices = Vec::new();
    for Happening { position, run, what } in happenings {
        if let What::Shortened(text) = what
            && (*position as u64) < before
        {
            let text = secrets.mask_all(text).into_owned();
            notices.push(Notice { position: *position, run_id: run.clone(), text });
        }
    }
    notices
}

/// The messages before the position `before`. Only those that are taken are sanitised.
pub(super) fn newest_first<'a>(
    happenings: impl DoubleEndedIterator<Item = &'a Happening>,
    before: u64,
    detail: bool,
    secrets: &Secrets,
) -> impl Iterator<Item = Message> {
    // Going backwards, a call's answer is met before the call.
    let mut answers = HashMap::new();
    happenings.rev().filter_map(move |Happening { position, run, what }| {
        let position = *position;
        let masked = |text: &str, limit| cut(secrets.mask_all(text).into_owned(), limit);
        let (role, text, calls, status) = match what {
            What::Answered { index, step, content } => {
                answers.insert((run, *index), (step, content));
                return None;
            }
            _ if position as u64 >= before => return None,
            What::Heard(Source::Goal, text) => {
                (Role::User, masked(text, TEXT_BYTES), Vec::new(), None)
            }
            What::Heard(_, text) if detail => {
                (Role::Runtime, masked(text, TEXT_BYTES), Vec::new(), None)
            }
            What::Said { text, first_step, calls } => {
                let text = if detail {
                    Some(sanitise(text, secrets))
                } else {
                    visible_reply(text, secrets)
                };
                let calls = (*first_step..).zip(calls).map(|(index, (call, running))| {
                    let (step, result) = answers.remove(&(run, index)).unzip();
                    ToolCall {
                        step: step.unwrap_or(running).clone(),
                        arguments: detail.then(|| masked(&call.arguments, TOOL_BYTES)),
                        result: result.filter(|_| detail).map(|result| masked(result, TOOL_BYTES)),
                        id: call.id.clone(),
                    }
                });
                (Role::Assistant, cut(text.unwrap_or_default(), TEXT_BYTES), calls.collect(), None)
            }
            What::Ended(status) if *status != Status::Success => {
                (Role::Failure, String::new(), Vec::new(), Some(*status))
            }
            _ => return None,
        };
        let is_empty = text.is_empty() && calls.is_empty() && status.is_none();
        (!is_empty).then_some(Message { position, run_id: run.clone(), role, text, calls, status })
    })
}

fn cut(mut text: String, limit: usize) -> String {
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit));
        text.push_str("… [cut]");
    }
    text
}
