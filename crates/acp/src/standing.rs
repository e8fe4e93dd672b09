//! Where a session stands with its harness. The transcript says it all, so any worker comes to the same.

use serde::{Deserialize, Serialize};
use subagent_plan::PROGRESS_TOOL;
use subagent_protocol::{Assistant, Message, RunId, ToolResult};

pub(crate) const START: &str = "acp_start";
pub(crate) const PROMPT: &str = "acp_prompt";
pub(crate) const STEP: &str = "acp_step";
pub(crate) const PERMIT: &str = "acp_permit";

/// The one failure of [`PROMPT`] after which the same text may be sent again.
pub(crate) const NOT_SENT: &str = "The harness is not running here, so nothing was sent.";

/// The result of [`START`].
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Started {
    pub(crate) session_id: String,
    /// The run that the harness's process belongs to.
    pub(crate) run_id: RunId,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Standing<'a> {
    /// The latest start.
    pub(crate) started: Option<Started>,
    /// The latest session that was prompted. Harnesses do not keep an empty one.
    pub(crate) session: Option<String>,
    /// The messages that no prompt has carried.
    pub(crate) unsent: Vec<&'a str>,
    /// Whether the latest prompt has had no answer.
    pub(crate) mid_turn: bool,
    /// Why starting or prompting failed, unless a message has come since.
    pub(crate) failure: Option<&'a str>,
    /// How often the requester has heard of this turn.
    pub(crate) notes: usize,
}

impl<'a> Standing<'a> {
    pub(crate) fn of(messages: impl IntoIterator<Item = &'a Message>) -> Self {
        let (mut standing, mut reply) = (Self::default(), None::<&Assistant>);
        for message in messages {
            match message {
                Message::User(text) => {
                    standing.unsent.push(text);
                    standing.failure = None;
                }
                Message::Assistant(assistant) => {
                    standing.mid_turn &= assistant.tool_calls().next().is_some();
                    reply = Some(assistant);
                }
                Message::Tool(result) => {
                    let mut calls = reply.into_iter().flat_map(Assistant::tool_calls);
                    if let Some(call) = calls.find(|call| call.id == result.call_id) {
                        standing.learn(&call.name, result);
                    }
                }
                _ => {}
            }
        }
        standing
    }

    fn learn(&mut self, tool: &str, result: &'a ToolResult) {
        let content = result.content.as_str();
        match tool {
            START => {
                self.started = serde_json::from_str(content).ok();
                self.failure = self.started.is_none().then_some(content);
            }
            PROMPT if content == NOT_SENT => self.started = None,
            PROMPT => {
                self.unsent.clear();
                self.session = self.started.as_ref().map(|started| started.session_id.clone());
                (self.mid_turn, self.notes) = (true, 0);
                self.failure = result.is_error.then_some(content);
            }
            PROGRESS_TOOL => self.notes += 1,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use subagent_protocol::{Part, ToolCall};

    use super::*;

    /// A goal, a start, and a prompt with this result.
    fn transcript(prompted: ToolResult) -> Vec<Message> {
        let call = |name| {
            Message::Assistant(Assistant::new(
                "",
                vec![Part::ToolCall(ToolCall::new("1", name, ""))],
            ))
        };
        let started = ToolResult::ok("1", r#"{"sessionId": "s", "runId": "r"}"#);
        let goal = Message::User("goal".into());
        vec![goal, call(START), Message::Tool(started), call(PROMPT), Message::Tool(prompted)]
    }

    #[test]
    fn a_prompt_that_may_have_been_sent_is_never_due_again() {
        let mut messages = transcript(ToolResult::error("1", "Its outcome is unknown."));
        let standing = Standing::of(&messages);
        assert_eq!((standing.unsent, standing.failure), (vec![], Some("Its outcome is unknown.")));

        messages.push(Message::User("go on".into()));
        let standing = Standing::of(&messages);
        assert_eq!((standing.unsent, standing.failure), (vec!["go on"], None));
        assert_eq!((standing.session.as_deref(), standing.mid_turn), (Some("s"), true));
    }

    #[test]
    fn a_prompt_that_found_no_harness_is_due_in_a_new_session() {
        let messages = transcript(ToolResult::error("1", NOT_SENT));
        assert_eq!(
            Standing::of(&messages),
            Standing { unsent: vec!["goal"], ..Standing::default() }
        );
    }
}
