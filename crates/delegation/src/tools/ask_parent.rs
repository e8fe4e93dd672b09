//! `ask_parent`: a child's question, which parks it until its requester answers.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use subagent_announce::sanitise;
use subagent_core::{Answer, Caller, Error, Question};
use subagent_protocol::{ArgumentError, Audience, Effect};
use subagent_session::RunHeader;
use subagent_store::DocumentQuery;
use subagent_typed_tool::NonBlank;

use super::{Answered, DelegationTool, handler, spec};

pub(super) const NAME: &str = "ask_parent";
/// A parent's model may ignore a question, and then wait for the child that waits for it.
const PATIENCE_MS: i64 = 60 * 60 * 1000;
const MAX_CHARS: usize = 2000;
const GO_ON: &str = "Decide for yourself, and say in your answer what you assumed.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    question: NonBlank,
}

pub(super) fn tool() -> DelegationTool {
    let description = "Ask whoever gave you the task, and wait for the answer. \
                       Only for what you can neither find out nor safely assume.";
    DelegationTool::typed(
        spec("sessions", NAME, Effect::Idempotent, description).audience(Audience::Children),
        handler!(ask),
    )
}

async fn ask(caller: Caller<'_>, arguments: Arguments) -> Answered {
    let text = sanitise(&arguments.question, caller.runtime.secrets());
    if text.is_empty() || text.chars().count() > MAX_CHARS {
        let problem = format!("must have 1 to {MAX_CHARS} characters that a person can read");
        return Err(ArgumentError::new("question", problem).into());
    }
    let Some(run) = caller.requester.session.header() else { return Ok(no_answer()) };
    let wait = |for_parent, since: i64| {
        let wait = Question::wait(&run.run, caller.position, &text, for_parent);
        Ok(Answer::Await(Box::new(wait.until(since + PATIENCE_MS))))
    };
    if let Some(waited) = caller.waited {
        return match waited.answer {
            Some(Value::String(answer)) => Ok(Answer::Text(answer.clone())),
            None if caller.now < waited.since + PATIENCE_MS => wait(false, waited.since),
            None => stop_waiting(caller, waited.id).await,
            Some(_) => Ok(no_answer()),
        };
    }
    if run.replies {
        return Ok(Answer::Error("A person reads your answer, so ask the question there.".into()));
    }
    let for_parent = parent_can_answer(caller, run).await?;
    if !for_parent && !caller.requester.frozen.takes_questions {
        return Ok(Answer::Error(format!("No one is here to answer. {GO_ON}")));
    }
    wait(for_parent, caller.now)
}

/// Answers the question with null. Only the first answer counts, so one that is accepted at this moment is still read.
async fn stop_waiting(caller: Caller<'_>, id: &str) -> Answered {
    for call in caller.runtime.waiting_calls(DocumentQuery::one(Question::COLLECTION, id)).await? {
        caller.runtime.answer_call(&call, Value::Null).await?;
    }
    Ok(Answer::Wait)
}

fn no_answer() -> Answer {
    Answer::Error(format!("No answer came. {GO_ON}"))
}

/// Whether the run reports to a model that has the tool with which to answer.
async fn parent_can_answer(caller: Caller<'_>, run: &RunHeader) -> Result<bool, Error> {
    let Some(parent) = caller.requester.record.lineage.last() else { return Ok(false) };
    if caller.runtime.record(&run.run).await?.requester.as_ref() != Some(parent) {
        return Ok(false);
    }
    let parent = caller.runtime.snapshot(parent).await?;
    let is_there = parent.record.depth == 0 || parent.session.header().is_some();
    let tool = if run.background { "subagents" } else { "subagent_run" };
    Ok(is_there && parent.frozen.grant.allows(tool))
}
