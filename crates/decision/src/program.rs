//! Runs that a program directs: what it is told, and what comes of each of its steps.

use serde_json::Value;
use serde_json::value::RawValue;
use subagent_protocol::{Reason, RunId};
use subagent_session::{Ending, Entry, InboxMessage, UnreadMessage};

use crate::{Action, Call, Moment, State};

/// Something that has happened since a program's last step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum News {
    /// This child has ended.
    Ended(RunId),
    /// A person has answered a [question](Call::question).
    Decided {
        /// The question's position.
        position: usize,
        /// Whether the answer was yes.
        allowed: bool,
    },
}

/// What one step of a program comes to.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ProgramStep {
    /// What to add to the journal. It is stored before the next step, in the commit that takes the news from the inbox.
    pub notes: Vec<Box<RawValue>>,
    /// What to ask a person, made by [`Call::question`]. It is asked before the notes are stored.
    pub questions: Vec<Call>,
    /// How the run goes on.
    pub then: Then,
}

/// How a run goes on after a step of its program.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Then {
    /// Take another step, once the notes are stored.
    #[default]
    Continue,
    /// Park until there is news.
    Wait {
        /// Or until this time, in Unix milliseconds.
        until: Option<i64>,
        /// Whether the next step should be taken by this worker, as long as it lives.
        pinned: bool,
    },
    /// End the run. Its live children are killed.
    End(Box<ProgramEnd>),
}

/// How a program ends its run.
#[derive(Clone, Debug)]
pub struct ProgramEnd {
    ending: Ending,
    output: String,
    structured: Option<Value>,
    warnings: Vec<String>,
}

impl ProgramEnd {
    /// A success with this answer, as text and as a value.
    pub fn success(output: String, structured: Option<Value>) -> Self {
        Self { ending: Ending::success(), output, structured, warnings: Vec::new() }
    }

    /// An end with the status `error`.
    pub fn error(reason: Reason, message: String) -> Self {
        Self { ending: Ending::error(reason, message), ..Self::success(String::new(), None) }
    }

    /// Turns a success into an error. Its text is kept as the result's `partial`, and its value as it is.
    #[must_use]
    pub fn cut_short(self, reason: Reason, message: String) -> Self {
        Self { ending: Ending::error(reason, message), ..self }
    }

    /// Adds warnings to the result.
    #[must_use]
    pub fn with_warnings(mut self, warnings: Vec<String>) -> Self {
        self.warnings.extend(warnings);
        self
    }
}

fn news_in(unread: &UnreadMessage) -> Option<News> {
    match unread.mail {
        InboxMessage::Wake => unread.run.clone().map(News::Ended),
        InboxMessage::Approval { position, allowed } => Some(News::Decided { position, allowed }),
        InboxMessage::Denial { position, .. } => Some(News::Decided { position, allowed: false }),
        _ => None,
    }
}

impl State {
    pub(crate) fn next_for_program(&self, moment: Moment) -> Action {
        let news: Vec<_> = self.facts.inbox.iter().filter_map(news_in).collect();
        match &self.program {
            Then::End(end) => {
                let mut conclusion = self.conclude(end.ending.clone());
                let output = self.worker.secrets.mask(&end.output).into_owned();
                if end.ending.is_success() {
                    conclusion.result.output = output;
                } else if !output.is_empty() {
                    conclusion.result.partial = Some(output);
                }
                conclusion.result.structured.clone_from(&end.structured);
                conclusion.result.warnings.extend_from_slice(&end.warnings);
                // The end kills the live children, which a replay must not take for their own failure.
                let end = Action::End(conclusion);
                if self.facts.live_children > 0 { self.after_commit(end) } else { end }
            }
            Then::Wait { until, .. }
                if news.is_empty() && until.is_none_or(|until| self.facts.now < until) =>
            {
                Action::Park
            }
            _ => self
                .before_work(moment)
                .unwrap_or_else(|| self.after_commit(Action::RunProgram(news))),
        }
    }

    /// Takes the step that the program made with the news of [`Action::RunProgram`].
    pub fn program_stepped(&mut self, step: ProgramStep) {
        let read = self.facts.inbox.iter().filter(|unread| news_in(unread).is_some());
        for id in Vec::from_iter(read.map(|unread| unread.id)) {
            self.consume(id);
        }
        self.pending.progress |= !step.notes.is_empty();
        self.append_all(step.notes.into_iter().map(Entry::Note));
        // So a wake reads only the newest notes, however many there are.
        self.append_all(self.session.checkpoint_if_due());
        self.program = step.then;
    }

    /// The timer that the program has set, and whether it wants to stay with this worker.
    pub(crate) fn program_wait(&self) -> (Option<i64>, bool) {
        match self.program {
            Then::Wait { until, pinned } => (until, pinned),
            _ => (None, false),
        }
    }
}
