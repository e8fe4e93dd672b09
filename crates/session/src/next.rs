//! The decision: given a session and its inbox, what happens next.

use subagent_protocol::{Reason, Route, Status, Stop, ToolResult};

use crate::state::{Phase, Run};
use crate::{Approval, Ending, Entry, Mail, Received, Role, Session, Source};

const MAX_CONTINUATIONS: u32 = 2;
const MAX_CORRECTIONS: u32 = 2;
const MAX_RESUMES_WITHOUT_PROGRESS: u32 = 2;
const STALE_AFTER_MS: u64 = 2 * 60 * 60 * 1000;
const STALE_MARGIN_MS: u64 = 60 * 1000;

const CONTINUE: &str =
    "Your answer was cut off. Continue exactly where it stopped, and repeat nothing.";
const NUDGE: &str = "Your reply was empty. Give your complete answer now.";
const WRAP_UP: &str = "You have reached the limit on tool calls. Call no more tools. \
    Say briefly what you did, what you found, and what is left to do.";
const CHILDREN_DONE: &str =
    "All your subagents have ended, and no more results will come. Give your final answer.";
const DENIED: &str = "A person denied this call. Do not try it again; go on without it.";
const OUTCOME_UNKNOWN: &str = "The runtime restarted during this call, so its outcome is unknown: it may or may not \
    have taken effect. It was not repeated. Check before you try it again.";

/// What a session cannot know from its journal.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Facts {
    /// Unix milliseconds.
    pub now: i64,
    /// The unread mail, oldest first.
    pub inbox: Vec<Received>,
    /// The children that have yet to report, as of the same moment as the inbox.
    pub live_children: u32,
    /// How many owners have died since the last progress.
    pub crashes: u32,
    /// How long the session was silent before it was claimed.
    pub silent_ms: u64,
}

impl Facts {
    /// Whether a yield would ever be woken.
    pub fn expects_news(&self) -> bool {
        self.live_children > 0 || self.inbox.iter().any(|letter| letter.completion().is_some())
    }
}

/// The next step of a session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Next {
    /// Apply these entries, and remove this letter in the same commit.
    Record {
        /// The entries.
        entries: Vec<Entry>,
        /// The letter that they come from.
        letter: Option<i64>,
    },
    /// Put the completions in these letters into the journal, as [`Source::Announce`] inputs.
    Announce(Vec<i64>),
    /// Open a turn on this route, in which to hear of a child.
    OpenTurn(Option<Route>),
    /// Apply [`Entry::Start`], once a slot is free.
    Start,
    /// Call the model.
    CallModel,
    /// Run the open calls.
    RunTools,
    /// End the run.
    End(Ending),
    /// Hold nothing until mail comes, or the run's deadline.
    Park,
}

fn record(entry: Entry) -> Next {
    Next::Record { entries: vec![entry], letter: None }
}

fn read(letter: &Received, entries: Vec<Entry>) -> Next {
    Next::Record { entries, letter: Some(letter.id) }
}

impl Session {
    /// What to do now.
    pub fn next(&self, facts: &Facts) -> Next {
        if let Some(next) = facts.inbox.iter().find_map(|letter| self.read_at_any_time(letter)) {
            return next;
        }
        let Some(run) = &self.run else { return self.open_run(facts) };
        if let Some(ending) = self.forced_ending(run, facts) {
            return Next::End(ending);
        }
        if run.started_at.is_none() {
            return Next::Start;
        }
        let next = self.work(run, facts);
        let overdue = self.deadline().is_some_and(|deadline| facts.now >= deadline);
        // An answer that came in time counts, even if its commit is late.
        if overdue && (!run.open_calls.is_empty() || matches!(next, Next::CallModel | Next::Park)) {
            return Next::End(self.timeout(run));
        }
        next
    }

    /// After how much silence a started run that waits on nothing is retired instead of resumed.
    pub fn stale_after_ms(&self) -> u64 {
        STALE_AFTER_MS.max(self.setup.timeout_ms.saturating_add(STALE_MARGIN_MS))
    }

    /// Whether the inbox holds a kill for the open run.
    pub fn is_killed(&self, facts: &Facts) -> bool {
        self.run
            .iter()
            .flat_map(|run| mail_for(run, facts))
            .any(|letter| matches!(letter.mail, Mail::Kill | Mail::KillSilently))
    }

    /// What to do in place of a successful end, when the answer has this `problem` with its schema.
    pub fn correct(&self, problem: &str) -> Next {
        if self.run.as_ref().is_some_and(|run| run.corrections < MAX_CORRECTIONS) {
            let text = format!(
                "Your answer does not fit the JSON Schema: {problem}. Reply with only the corrected JSON."
            );
            return record(Entry::input(Source::Correct, text));
        }
        let message = format!(
            "the answer does not fit the schema, after {MAX_CORRECTIONS} chances to correct it: {problem}"
        );
        Next::End(Ending::error(Reason::Schema, message))
    }

    fn read_at_any_time(&self, letter: &Received) -> Option<Next> {
        match &letter.mail {
            Mail::Setup(setup) => {
                let (new, old) = (Entry::Setup(setup.clone()), Entry::Setup(self.setup.clone()));
                Some(read(letter, if new.encode() == old.encode() { vec![] } else { vec![new] }))
            }
            Mail::Wake => Some(read(letter, vec![])),
            Mail::Progress(text)
                if self
                    .run
                    .as_ref()
                    .is_none_or(|run| run.open_calls.is_empty() && !mid_answer(run)) =>
            {
                Some(read(letter, vec![Entry::input(Source::Progress, text)]))
            }
            Mail::Completion(child) if child.silent && self.setup.role == Role::TopLevel => {
                Some(read(letter, vec![]))
            }
            _ => None,
        }
    }

    fn open_run(&self, facts: &Facts) -> Next {
        let Some(letter) = facts.inbox.first() else { return Next::Park };
        match &letter.mail {
            Mail::Open { opening, text } => read(
                letter,
                vec![Entry::Open((**opening).clone()), Entry::input(Source::Goal, text)],
            ),
            Mail::Completion(child) if self.setup.role == Role::TopLevel => {
                Next::OpenTurn(child.route.clone())
            }
            _ => read(letter, vec![]),
        }
    }

    fn forced_ending(&self, run: &Run, facts: &Facts) -> Option<Ending> {
        if self.is_killed(facts) {
            return Some(Ending::new(Status::Killed, None, "the run was killed"));
        }
        if facts.crashes > MAX_RESUMES_WITHOUT_PROGRESS {
            let message =
                "the runtime died each time that it resumed this run, so it was not resumed again";
            return Some(Ending::error(Reason::Wedged, message));
        }
        let stale_after = self.stale_after_ms();
        let waits_on_nothing = facts.live_children == 0 && facts.inbox.is_empty();
        (run.started_at.is_some() && waits_on_nothing && facts.silent_ms > stale_after).then(|| {
            let message = format!(
                "the run was abandoned {} minutes ago, so it was not resumed",
                facts.silent_ms / 60_000
            );
            Ending::new(Status::Unknown, None, message)
        })
    }

    fn timeout(&self, run: &Run) -> Ending {
        let awaited = match (run.open_calls.front(), run.phase) {
            (Some(open), _) if open.approval == Approval::Pending => {
                format!("approval of `{}`", open.call.name)
            }
            (Some(open), _) => format!("the tool `{}`", open.call.name),
            (None, Phase::Prompted) => format!("the model {}", self.model()),
            (None, _) => "its subagents".to_owned(),
        };
        let seconds = self.setup.timeout_ms as f64 / 1000.0;
        Ending::new(
            Status::Timeout,
            None,
            format!("timed out after {seconds} s, while waiting for {awaited}"),
        )
    }

    fn work(&self, run: &Run, facts: &Facts) -> Next {
        if run.wrapping_up {
            return if run.phase == Phase::Prompted {
                Next::CallModel
            } else {
                Next::End(self.out_of_iterations())
            };
        }
        if let Some(next) = answer_open_call(run, facts) {
            return next;
        }
        if let Some(next) = self.admit_mail(run, facts) {
            return next;
        }
        let top_level = self.setup.role == Role::TopLevel;
        match run.phase {
            Phase::Prompted if run.rounds >= self.setup.max_iterations => {
                record(Entry::input(Source::WrapUp, WRAP_UP))
            }
            Phase::Prompted => Next::CallModel,
            Phase::Answered(Stop::OutputCap) if run.continuations < MAX_CONTINUATIONS => {
                record(Entry::input(Source::Continue, CONTINUE))
            }
            Phase::Answered(Stop::OutputCap) => Next::End(Ending::error(
                Reason::Truncated,
                "the model's output cap cut the answer off three times; raise its maxTokens, or ask for less",
            )),
            _ if !top_level && facts.live_children > 0 => Next::Park,
            Phase::Yielded if top_level => Next::End(Ending::success()),
            Phase::Yielded => record(Entry::input(Source::ChildrenDone, CHILDREN_DONE)),
            Phase::Answered(_) if !run.answer_is_blank || facts.expects_news() => {
                Next::End(Ending::success())
            }
            Phase::Answered(_) if !run.nudged => record(Entry::input(Source::Nudge, NUDGE)),
            Phase::Answered(_) if !run.was_asked => Next::End(Ending::success()),
            Phase::Answered(_) => Next::End(Ending::error(
                Reason::EmptyOutput,
                "the model gave an empty answer, also when asked again",
            )),
        }
    }

    /// Mail enters only between rounds, and never in the middle of an answer that is being continued.
    fn admit_mail(&self, run: &Run, facts: &Facts) -> Option<Next> {
        let steer = mail_for(run, facts).find_map(|letter| match &letter.mail {
            Mail::Steer(text) => Some(read(letter, vec![Entry::input(Source::Steer, text)])),
            _ => None,
        });
        if mid_answer(run) {
            return None;
        }
        let top_level = self.setup.role == Role::TopLevel;
        // A person gets the answer that is ready before the next result, and each route hears only of its own children.
        if steer.is_some() || (top_level && run.phase != Phase::Prompted) {
            return steer;
        }
        let (silent, spoken): (Vec<_>, Vec<_>) = (facts.inbox.iter())
            .filter_map(|letter| Some((letter, letter.completion()?)))
            .filter(|(_, child)| !top_level || child.route == run.opening.route)
            .partition(|(_, child)| child.silent);
        if let Some((letter, _)) = silent.first() {
            let is_last = facts.live_children == 0 && silent.len() == 1 && spoken.is_empty();
            return Some(read(
                letter,
                is_last
                    .then(|| Entry::input(Source::ChildrenDone, CHILDREN_DONE))
                    .into_iter()
                    .collect(),
            ));
        }
        (!spoken.is_empty())
            .then(|| Next::Announce(spoken.iter().map(|(letter, _)| letter.id).collect()))
    }

    pub(crate) fn out_of_iterations(&self) -> Ending {
        let limit = self.setup.max_iterations;
        let message = format!(
            "reached the limit of {limit} iterations; raise max_loop_iterations, or narrow the goal"
        );
        Ending::error(Reason::MaxIterations, message)
    }
}

fn mid_answer(run: &Run) -> bool {
    match run.phase {
        Phase::Prompted => run.continuations > 0,
        phase => phase == Phase::Answered(Stop::OutputCap),
    }
}

fn mail_for<'a>(run: &'a Run, facts: &'a Facts) -> impl Iterator<Item = &'a Received> {
    facts.inbox.iter().filter(|letter| letter.addresses(&run.opening.run))
}

fn answer_open_call(run: &Run, facts: &Facts) -> Option<Next> {
    let open = run.open_calls.front()?;
    let refusal = |text| Entry::Result(ToolResult::error(&open.call.id, text));
    if open.started {
        return Some(record(refusal(OUTCOME_UNKNOWN)));
    }
    if open.approval == Approval::Allowed {
        return Some(Next::RunTools);
    }
    // A request is stored before its `Ask`, so after a crash the answer can come first.
    let answer = mail_for(run, facts).find_map(|letter| match letter.mail {
        Mail::Approval { position, allowed } if position == open.position => {
            Some(read(letter, vec![if allowed { Entry::Allow } else { refusal(DENIED) }]))
        }
        _ => None,
    });
    answer.or(Some(if open.approval == Approval::Pending { Next::Park } else { Next::RunTools }))
}
