//! Given a session and its inbox, what happens next.

use subagent_protocol::{Reason, Route, Status, Stop, ToolResult};

use crate::run::{Phase, Run};
use crate::{
    Approval, Ending, Entry, Facts, InboxMessage, OpenCall, Purpose, Session, Setup, Source,
    UnreadMessage,
};

const MAX_CONTINUATIONS: u32 = 2;
const MAX_CORRECTIONS: u32 = 2;
const MAX_OBJECTIONS: u32 = 3;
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

/// The next step of a session.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Next {
    /// Apply these entries, and remove this message from the inbox in the same commit.
    Record {
        /// The entries to apply, in order.
        entries: Vec<Entry>,
        /// The id of the message that they come from.
        letter: Option<i64>,
    },
    /// Put the completions in the messages with these ids into the journal, as [`Source::Announce`] inputs.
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
    /// Hold nothing until a message comes, or the run's deadline or [time to retry](Session::retry_at).
    Park,
    /// Ask the session's [program](Setup::program), which reads the children's ends and the answers in the inbox.
    RunProgram,
}

fn record(entry: Entry) -> Next {
    Next::Record { entries: vec![entry], letter: None }
}

fn read(unread: &UnreadMessage, entries: Vec<Entry>) -> Next {
    Next::Record { entries, letter: Some(unread.id) }
}

fn discard(unread: &UnreadMessage) -> Next {
    read(unread, Vec::new())
}

impl Session {
    /// Says what to do now.
    pub fn next(&self, facts: &Facts) -> Next {
        if let Some(next) = facts.inbox.iter().find_map(|unread| self.read_at_any_time(unread)) {
            return next;
        }
        let Some(run) = &self.run else {
            return self.between_runs(facts);
        };
        if let Some(ending) = self.forced_ending(run, facts) {
            return Next::End(ending);
        }
        if run.started_at.is_none() {
            return Next::Start;
        }
        let next = self.work(run, facts);
        // An answer that came in time counts, even if its commit is late.
        let needs_time = !run.open_calls.is_empty()
            || matches!(next, Next::Announce(_) | Next::CallModel | Next::Park | Next::RunProgram);
        if needs_time && self.is_overdue(facts) {
            return Next::End(self.timeout(&self.holdup(run)));
        }
        if matches!(next, Next::CallModel) && self.retry_at(facts).is_some() {
            return Next::Park;
        }
        next
    }

    /// The ending of a run whose deadline has passed while it waits for `awaited`, or `None` if it still has time.
    pub fn overdue(&self, awaited: &str, facts: &Facts) -> Option<Ending> {
        if self.is_overdue(facts) { Some(self.timeout(awaited)) } else { None }
    }

    /// When the open run tries its model again, if it is in an outage and that time has not come.
    pub fn retry_at(&self, facts: &Facts) -> Option<i64> {
        self.outage().map(|outage| outage.retry_at).filter(|retry_at| facts.now < *retry_at)
    }

    fn is_overdue(&self, facts: &Facts) -> bool {
        self.deadline().is_some_and(|deadline| facts.now >= deadline)
    }

    /// After how much silence a started run that waits on nothing is retired instead of resumed.
    pub fn stale_after_ms(&self) -> u64 {
        STALE_AFTER_MS.max(self.setup.timeout_ms.saturating_add(STALE_MARGIN_MS))
    }

    /// Whether the inbox holds a kill for the open run.
    pub fn is_killed(&self, facts: &Facts) -> bool {
        let Some(run) = &self.run else { return false };
        facts.messages_for(&run.header.run).any(UnreadMessage::is_kill)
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

    /// What to do in place of a successful end, when the host refuses the answer for this `reason`.
    pub fn object(&self, reason: &str) -> Next {
        if self.run.as_ref().is_some_and(|run| run.objections < MAX_OBJECTIONS) {
            let text =
                format!("Your answer was not accepted. Mend this, then answer again:\n{reason}");
            return record(Entry::input(Source::Objection, text));
        }
        let message =
            format!("the answer was refused, after {MAX_OBJECTIONS} chances to mend it: {reason}");
        Next::End(Ending::error(Reason::Refused, message))
    }

    /// Reads a message that does not wait for its turn.
    fn read_at_any_time(&self, unread: &UnreadMessage) -> Option<Next> {
        match &unread.mail {
            InboxMessage::Wake if self.setup.program.is_some() && self.run.is_some() => None,
            InboxMessage::Wake => Some(discard(unread)),
            // An answer stays in the inbox until its call has a result.
            InboxMessage::Answer { position, .. }
                if self.open_calls().all(|open| open.position != *position) =>
            {
                Some(discard(unread))
            }
            InboxMessage::Progress(text) if self.is_between_rounds() => {
                Some(read(unread, vec![Entry::input(Source::Progress, text)]))
            }
            InboxMessage::Completion(child) if child.silent && self.is_top_level() => {
                Some(discard(unread))
            }
            _ => None,
        }
    }

    fn is_between_rounds(&self) -> bool {
        self.run.as_ref().is_none_or(|run| run.open_calls.is_empty() && !run.is_mid_answer())
    }

    /// With no run open, messages are read in order. So a new setup applies to no turn that was accepted before it.
    fn between_runs(&self, facts: &Facts) -> Next {
        let Some(unread) = facts.inbox.first() else { return Next::Park };
        if let Some(checkpoint) = self.checkpoint_if_due() {
            return record(checkpoint);
        }
        match &unread.mail {
            InboxMessage::Setup(setup) => read(unread, self.change_setup(setup)),
            InboxMessage::Open { opening, text } => {
                let mut header = (**opening).clone();
                let mut entries = match header.setup.take() {
                    Some(setup) => self.change_setup(&setup),
                    None => Vec::new(),
                };
                let attachments = std::mem::take(&mut header.attachments);
                entries.push(Entry::Open(header));
                if !text.is_empty() {
                    entries.push(Entry::input(Source::Goal, text));
                }
                entries.extend(attachments.into_iter().map(Entry::Attach));
                read(unread, entries)
            }
            InboxMessage::Completion(child) if self.is_top_level() => {
                Next::OpenTurn(child.route.clone())
            }
            _ => discard(unread),
        }
    }

    fn change_setup(&self, setup: &Setup) -> Vec<Entry> {
        if *setup == self.setup { Vec::new() } else { vec![Entry::Setup(setup.clone())] }
    }

    fn forced_ending(&self, run: &Run, facts: &Facts) -> Option<Ending> {
        if self.is_killed(facts) {
            return Some(Ending::killed());
        }
        if let Some(reason) = &run.reviews.stop {
            return Some(Ending::error(Reason::Refused, reason));
        }
        if facts.crashes > MAX_RESUMES_WITHOUT_PROGRESS {
            let message =
                "the runtime died each time that it resumed this run, so it was not resumed again";
            return Some(Ending::error(Reason::Wedged, message));
        }
        // A program may have set a timer of any length.
        let waits_on_nothing = facts.live_children == 0
            && facts.inbox.is_empty()
            && self.awaited().is_none()
            && self.setup.program.is_none();
        // A provider can ask for a wait of hours, and that is no abandonment.
        let silent_ms = match &run.outage {
            Some(outage) => {
                facts.silent_ms.min(facts.now.saturating_sub(outage.retry_at).max(0).unsigned_abs())
            }
            None => facts.silent_ms,
        };
        if run.started_at.is_some() && waits_on_nothing && silent_ms > self.stale_after_ms() {
            let minutes = facts.silent_ms / 60_000;
            let message =
                format!("the run was abandoned {minutes} minutes ago, so it was not resumed");
            return Some(Ending::new(Status::Unknown, None, message));
        }
        None
    }

    fn holdup(&self, run: &Run) -> String {
        if let Some(awaited) = self.awaited() {
            return awaited.what.clone();
        }
        if let Some(program) = &self.setup.program {
            return format!("the {program} to finish");
        }
        match (run.open_calls.front(), run.phase) {
            (Some(open), _) if open.approval == Approval::Pending => {
                format!("approval of `{}`", open.call.name)
            }
            (Some(open), _) if open.is_check => "its check".to_owned(),
            (Some(open), _) => format!("the tool `{}`", open.call.name),
            (None, Phase::Prompted) => format!("the model {}", self.model()),
            (None, _) => "its subagents".to_owned(),
        }
    }

    fn timeout(&self, awaited: &str) -> Ending {
        let seconds = self.setup.timeout_ms as f64 / 1000.0;
        let message = format!("timed out after {seconds} s, while waiting for {awaited}");
        Ending::new(Status::Timeout, None, message)
    }

    /// The steps of a turn that looks after its conversation.
    fn maintain(&self, run: &Run, purpose: &Purpose) -> Next {
        let has_compacted = run.compaction.as_ref().is_some_and(|last| !last.unfinished);
        match purpose {
            Purpose::Clear if !run.has_cleared => record(Entry::Clear),
            Purpose::Compact(_) if !has_compacted && self.older_part(0).is_some() => {
                Next::CallModel
            }
            _ => Next::End(Ending::success()),
        }
    }

    fn work(&self, run: &Run, facts: &Facts) -> Next {
        if self.setup.program.is_some() {
            return Next::RunProgram;
        }
        if let Some(purpose) = &run.header.purpose {
            return self.maintain(run, purpose);
        }
        if run.wrapping_up {
            return match run.phase {
                Phase::Prompted => Next::CallModel,
                _ => Next::End(self.out_of_iterations()),
            };
        }
        if let Some(open) = run.open_calls.front() {
            return answer_call(run, open, facts);
        }
        if let Some(next) = self.read_between_rounds(run, facts) {
            return next;
        }
        match run.phase {
            Phase::Prompted if run.rounds >= self.setup.max_iterations => {
                record(Entry::input(Source::WrapUp, WRAP_UP))
            }
            Phase::Prompted => self.break_loop(run, facts).unwrap_or(Next::CallModel),
            Phase::Answered(Stop::OutputCap) => continue_answer(run),
            _ if !self.is_top_level() && facts.live_children > 0 => Next::Park,
            Phase::Yielded if self.is_top_level() => Next::End(Ending::success()),
            Phase::Yielded => record(Entry::input(Source::ChildrenDone, CHILDREN_DONE)),
            Phase::Answered(_) => accept_answer(run, facts),
        }
    }

    /// Steers and children's results enter only between rounds, and never in the middle of a continued answer.
    fn read_between_rounds(&self, run: &Run, facts: &Facts) -> Option<Next> {
        if run.is_mid_answer() {
            return None;
        }
        if !run.reviews.context.is_empty() {
            return Some(record(Entry::input(Source::Context, run.reviews.context.join("\n\n"))));
        }
        for unread in facts.messages_for(&run.header.run) {
            if let InboxMessage::Steer(text) = &unread.mail {
                return Some(read(unread, vec![Entry::input(Source::Steer, text)]));
            }
        }
        // A person gets the answer that is ready before the next result.
        if facts.request_is_full || (self.is_top_level() && run.phase != Phase::Prompted) {
            return None;
        }
        self.read_results(run, facts)
    }

    fn read_results(&self, run: &Run, facts: &Facts) -> Option<Next> {
        let mut silent = Vec::new();
        let mut announced = Vec::new();
        for unread in &facts.inbox {
            let Some(child) = unread.completion() else { continue };
            // Each route hears only of its own children.
            if self.is_top_level() && child.route != run.header.route {
                continue;
            }
            if child.silent {
                silent.push(unread);
            } else {
                announced.push(unread.id);
            }
        }
        match silent.as_slice() {
            [] if announced.is_empty() => None,
            [] => Some(Next::Announce(announced)),
            [last] if announced.is_empty() && facts.live_children == 0 => {
                Some(read(last, vec![Entry::input(Source::ChildrenDone, CHILDREN_DONE)]))
            }
            [first, ..] => Some(discard(first)),
        }
    }

    /// The ids of the results that the open turn was opened for, if it has read none of them.
    ///
    /// A turn that ends so must read them first, or they would open the next turn, which would end alike.
    pub fn unheard_results(&self, facts: &Facts) -> Vec<i64> {
        let Some(run) = &self.run else { return Vec::new() };
        if !self.is_top_level() || run.has_input || run.header.purpose.is_some() {
            return Vec::new();
        }
        let is_for_this_turn = |unread: &&UnreadMessage| {
            unread.completion().is_some_and(|child| child.route == run.header.route)
        };
        facts.inbox.iter().filter(is_for_this_turn).map(|unread| unread.id).collect()
    }

    pub(crate) fn out_of_iterations(&self) -> Ending {
        let limit = self.setup.max_iterations;
        // Neither a person's message nor `sessions_spawn` has a field for the limit.
        let advice = if self.is_top_level() {
            "ask it to go on, or raise maxTurnIterations in the config"
        } else if self.header().is_some_and(|run| run.background && run.tool_call_id.is_some()) {
            "send it a message to go on, or narrow the goal"
        } else {
            "raise max_loop_iterations, or narrow the goal"
        };
        let message = format!("reached the limit of {limit} iterations; {advice}");
        Ending::error(Reason::MaxIterations, message)
    }
}

fn answer_call(run: &Run, open: &OpenCall, facts: &Facts) -> Next {
    let refusal = |text: &str| Entry::Result(ToolResult::error(&open.call.id, text));
    // A check is made to be run again and again, and a call that waits knows how far it has come.
    let may_repeat = open.is_check || open.awaited.is_some();
    if open.started && !facts.intent_is_fresh && !may_repeat {
        return record(refusal(OUTCOME_UNKNOWN));
    }
    if open.approval == Approval::Allowed {
        return Next::RunTools;
    }
    // A request is stored before its `Ask`, so after a crash the answer can come first.
    for unread in facts.messages_for(&run.header.run) {
        let entry = match &unread.mail {
            InboxMessage::Approval { position, allowed } if *position == open.position => {
                if *allowed {
                    Entry::Allow
                } else {
                    refusal(DENIED)
                }
            }
            InboxMessage::Denial { position, reason } if *position == open.position => {
                refusal(&format!("A person denied this call, and said: {reason}"))
            }
            _ => continue,
        };
        return read(unread, vec![entry]);
    }
    if open.approval == Approval::Pending { Next::Park } else { Next::RunTools }
}

fn continue_answer(run: &Run) -> Next {
    if run.continuations < MAX_CONTINUATIONS {
        return record(Entry::input(Source::Continue, CONTINUE));
    }
    let message = "the model's output cap cut the answer off three times; raise its maxTokens, or ask for less";
    Next::End(Ending::error(Reason::Truncated, message))
}

fn accept_answer(run: &Run, facts: &Facts) -> Next {
    if !run.answer_is_blank || facts.expects_news() {
        return Next::End(Ending::success());
    }
    if !run.nudged {
        return record(Entry::input(Source::Nudge, NUDGE));
    }
    if !run.was_asked {
        return Next::End(Ending::success());
    }
    let message = "the model gave an empty answer, also when asked again";
    Next::End(Ending::error(Reason::EmptyOutput, message))
}
