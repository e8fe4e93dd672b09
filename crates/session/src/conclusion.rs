//! How a run's state becomes its result.

use std::fmt::Write;

use subagent_protocol::{Message, Reason, RunResult, Status, StepStatus, ToolResult};

use crate::state::{Phase, Run};
use crate::{Entry, Facts, Mail, OpenCall, Role, Session};

const PARTIAL_TEXT_BYTES: usize = 2000;
const PARTIAL_RESULT_BYTES: usize = 600;
const PARTIAL_STEPS: usize = 12;

/// Why a run ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    status: Status,
    reason: Option<Reason>,
    message: Option<String>,
}

impl Ending {
    pub(crate) fn new(status: Status, reason: Option<Reason>, message: impl Into<String>) -> Self {
        Self { status, reason, message: Some(message.into()) }
    }

    pub(crate) fn success() -> Self {
        Self { status: Status::Success, reason: None, message: None }
    }

    /// Whether the run has answered.
    pub fn is_success(&self) -> bool {
        self.status == Status::Success
    }

    /// An ending with the status `error`.
    pub fn error(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(Status::Error, Some(reason), message)
    }
}

/// All that the end of a run changes. It is committed as a whole or not at all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Conclusion {
    /// The outcome, but for the session key, which a session does not know.
    pub result: RunResult,
    /// Results for the calls that are still open, then the end.
    pub entries: Vec<Entry>,
    /// The letters that mean nothing any more.
    pub discarded: Vec<i64>,
    /// The children's results that no one here will read, and that go to this run's requester.
    pub forwarded: Vec<i64>,
    /// Whether the requester is to hear nothing, and only be woken.
    pub silent: bool,
}

impl Session {
    /// The open run so far, but for its status and session key.
    pub fn progress(&self, now: i64) -> RunResult {
        let mut result = RunResult::default();
        if let Some(run) = &self.run {
            let opening = run.opening.clone();
            (result.run_id, result.slug, result.title) = (opening.run, opening.slug, opening.title);
            (result.key, result.warnings) = (opening.key, opening.warnings);
            (result.steps, result.usage) = (run.steps.clone(), run.usage);
            result.model = self.model().to_owned();
            result.duration_ms =
                run.started_at.map_or(0, |at| now.saturating_sub(at).try_into().unwrap_or(0));
        }
        result
    }

    /// What ending the open run comes to. The session itself changes only when the entries are applied.
    pub fn conclude(&self, mut ending: Ending, facts: &Facts) -> Conclusion {
        let Some(run) = &self.run else { return Conclusion::default() };
        // The last call only fills `partial`, so its failure is not why the run ends.
        if run.wrapping_up && ending.reason == Some(Reason::Provider) {
            ending = self.out_of_iterations();
        }
        let mut result = self.progress(facts.now);
        for step in result.steps.iter_mut().filter(|step| step.status == StepStatus::Running) {
            step.status = StepStatus::Error;
        }
        (result.status, result.reason, result.error) =
            (ending.status, ending.reason, ending.message);
        let answer = (!run.answer_is_blank).then(|| run.answer.trim().to_owned());
        match (ending.status, ending.reason) {
            (Status::Success, _) => result.output = answer.unwrap_or_default(),
            (_, Some(Reason::MaxIterations | Reason::Truncated | Reason::Schema))
                if run.phase != Phase::Prompted =>
            {
                result.partial = answer.or_else(|| self.partial(run));
            }
            (_, Some(Reason::Provider | Reason::EmptyOutput | Reason::Invalid)) => {}
            _ => result.partial = self.partial(run),
        }

        let silent = facts.inbox.iter().any(|letter| {
            matches!(letter.mail, Mail::KillSilently) && letter.addresses(&run.opening.run)
        });
        let mut conclusion = Conclusion { result, silent, ..Conclusion::default() };
        conclusion
            .entries
            .extend(run.open_calls.iter().map(interrupted).chain([Entry::End(ending.status)]));
        for letter in &facts.inbox {
            if letter.addresses(&run.opening.run) {
                conclusion.discarded.push(letter.id);
            } else if letter.completion().is_some() && self.setup.role != Role::TopLevel {
                let fate =
                    if silent { &mut conclusion.discarded } else { &mut conclusion.forwarded };
                fate.push(letter.id);
            }
        }
        conclusion
    }

    /// The text of the open run's last answer.
    pub fn answer(&self) -> &str {
        self.run.as_ref().map_or("", |run| &run.answer)
    }

    /// The open run's last tool result that was no error.
    pub fn last_tool_result(&self) -> Option<&str> {
        let answered =
            self.steps().iter().filter(|step| step.status != StepStatus::Running).count();
        let results = self.messages().iter().rev().filter_map(|message| match message {
            Message::Tool(result) => Some(result),
            _ => None,
        });
        results.take(answered).find(|result| !result.is_error).map(|result| result.content.as_str())
    }

    fn partial(&self, run: &Run) -> Option<String> {
        let mut partial = String::new();
        let said = format!("{}{}", run.said, if run.answer_is_blank { "" } else { &run.answer });
        let said = said.trim();
        if !said.is_empty() {
            let (earlier, tail) = said
                .split_at(said.ceil_char_boundary(said.len().saturating_sub(PARTIAL_TEXT_BYTES)));
            let _ = writeln!(partial, "Said so far: {}{tail}", ellipsis(earlier));
        }
        if !run.steps.is_empty() {
            let latest = run.steps.iter().skip(run.steps.len().saturating_sub(PARTIAL_STEPS));
            let latest: Vec<_> = latest
                .map(|step| {
                    let status = if step.status == StepStatus::Running {
                        "unfinished"
                    } else {
                        step.status.as_str()
                    };
                    format!("{} {} ({status})", step.name, step.title)
                })
                .collect();
            let _ = writeln!(
                partial,
                "Last {} of {} steps: {}",
                latest.len(),
                run.steps.len(),
                latest.join("; ")
            );
        }
        if let Some(result) = self.last_tool_result() {
            let (head, rest) = result.split_at(result.floor_char_boundary(PARTIAL_RESULT_BYTES));
            let _ = writeln!(partial, "Last tool result: {head}{}", ellipsis(rest));
        }
        Some(partial.trim_end().to_owned()).filter(|partial| !partial.is_empty())
    }
}

fn ellipsis(left_out: &str) -> &'static str {
    if left_out.is_empty() { "" } else { "…" }
}

fn interrupted(open: &OpenCall) -> Entry {
    let text = if open.started {
        "The run ended during this call, so its outcome is unknown."
    } else {
        "The run ended before this call finished."
    };
    Entry::Result(ToolResult::error(&open.call.id, text))
}
