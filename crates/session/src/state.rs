//! The fold of a journal.

use std::collections::{HashSet, VecDeque};

use subagent_protocol::{
    Assistant, Message, ModelReply, Part, Prices, Step, StepStatus, Stop, ToolCall, ToolResult,
    Usage,
};

use crate::context::{Context, estimate_tokens, message_tokens};
use crate::step_title::step_title;
use crate::{Entry, Opening, Setup, Source};

/// The state of a session.
#[derive(Clone, Debug, Default)]
pub struct Session {
    pub(crate) setup: Setup,
    pub(crate) context: Context,
    pub(crate) run: Option<Run>,
    length: usize,
    call_ids: HashSet<String>,
    active_children: String,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Run {
    pub(crate) opening: Opening,
    pub(crate) started_at: Option<i64>,
    pub(crate) phase: Phase,
    pub(crate) open_calls: VecDeque<OpenCall>,
    pub(crate) rounds: u32,
    pub(crate) continuations: u32,
    pub(crate) nudged: bool,
    pub(crate) corrections: u32,
    pub(crate) wrapping_up: bool,
    /// Whether a person or requester is owed an answer, as opposed to a turn that only hears of children.
    pub(crate) was_asked: bool,
    pub(crate) starts_turn: bool,
    pub(crate) fallbacks: usize,
    /// The text of the last reply, joined with what it continues.
    pub(crate) answer: String,
    pub(crate) answer_is_blank: bool,
    /// Earlier text, for a partial result.
    pub(crate) said: String,
    pub(crate) steps: Vec<Step>,
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The model has something to reply to, once the open calls are answered.
    #[default]
    Prompted,
    Yielded,
    Answered(Stop),
}

/// A tool call that has no result yet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpenCall {
    /// The call.
    pub call: ToolCall,
    /// Its place among all calls of the session. Ids that derive from it are the same in a replay.
    pub position: usize,
    /// Its place among the run's steps.
    pub step: usize,
    /// Whether its intent is in the journal, so that it may already have had its effect.
    pub started: bool,
    /// Whether a person was asked about it.
    pub approval: Approval,
}

/// Where a call's approval stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Approval {
    /// No one was asked.
    NotAsked,
    /// Someone was, and has not answered.
    Pending,
    /// They allowed it.
    Allowed,
}

impl FromIterator<Entry> for Session {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut session = Self::default();
        entries.into_iter().for_each(|entry| session.apply(entry));
        session
    }
}

impl Session {
    /// Moves the state on by one entry.
    pub fn apply(&mut self, entry: Entry) {
        self.length += 1;
        match entry {
            Entry::Setup(setup) => {
                self.context.drop_blocks_from(0);
                self.setup = setup;
            }
            Entry::Inherit(messages) => messages.into_iter().for_each(|message| self.push(message)),
            Entry::Open(opening) => {
                self.context.begin_run();
                self.run = Some(Run { opening, starts_turn: true, ..Run::default() });
            }
            Entry::Input { source, text } => {
                if source == Source::ActiveChildren {
                    self.active_children.clone_from(&text);
                } else if let Some(run) = self.run.as_mut().filter(|_| source != Source::Progress) {
                    run.hear(&source);
                }
                self.push(Message::User(text));
            }
            Entry::Reply { message, stop, usage, blank, .. } => {
                if let Some(run) = &mut self.run {
                    run.reply(&message, stop, blank, self.call_ids.len());
                    run.usage += usage;
                }
                self.push(Message::Assistant(message));
                self.context.measure(usage.input_tokens.saturating_add(usage.output_tokens));
            }
            Entry::Result(result) => {
                self.run.iter_mut().for_each(|run| run.answer_call(&result));
                self.push(Message::Tool(result));
            }
            Entry::Elide(count) => self.context.elide(count),
            Entry::Forget(runs) => self.context.forget(runs),
            Entry::DropBlocks => self.context.drop_blocks_from(0),
            Entry::End(_) => self.run = None,
            note => {
                if let Some(run) = &mut self.run {
                    run.note(note);
                }
            }
        }
    }

    fn push(&mut self, message: Message) {
        if let Message::Assistant(assistant) = &message {
            self.call_ids.extend(assistant.tool_calls().map(|call| call.id.clone()));
        }
        self.context.push(message);
    }

    /// The entry for a reply, with call ids that are unique in the session and usage that is priced or estimated.
    ///
    /// `overhead` is the tokens of the tool list; `blank` says whether the text shows a reader nothing.
    pub fn reply_entry(
        &self,
        reply: ModelReply,
        prices: Option<Prices>,
        overhead: u64,
        blank: bool,
    ) -> Entry {
        let mut message = reply.message;
        let mut ids = HashSet::new();
        for part in &mut message.parts {
            if let Part::ToolCall(call) = part {
                let mut spare = self.call_ids.len() + ids.len();
                while call.id.is_empty()
                    || self.call_ids.contains(&call.id)
                    || !ids.insert(call.id.clone())
                {
                    spare += 1;
                    call.id = format!("call{spare:05}");
                }
            }
        }
        let mut usage = reply.usage.unwrap_or_else(|| {
            let output = message_tokens(&Message::Assistant(message.clone()));
            let mut usage = Usage::new(self.request_tokens(overhead), output);
            usage.estimated = true;
            usage
        });
        usage.cost_usd = prices.map(|prices| prices.cost(&usage)).or(usage.cost_usd);
        Entry::Reply { message, stop: reply.stop, usage, sampling: reply.sampling, blank }
    }

    /// How the session runs.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// How many entries it has had.
    pub fn journal_length(&self) -> usize {
        self.length
    }

    /// The run that is open.
    pub fn opening(&self) -> Option<&Opening> {
        self.run.as_ref().map(|run| &run.opening)
    }

    /// The transcript as the next request shows it.
    pub fn messages(&self) -> &[Message] {
        &self.context.messages
    }

    /// The transcript for a fork: its open calls are closed, and it has no provider blocks.
    pub fn fork(&self) -> Vec<Message> {
        let mut context = self.context.clone();
        context.drop_blocks_from(0);
        let closed = |open: &OpenCall| {
            ToolResult::ok(&open.call.id, "[the requester handles this call, not you]")
        };
        context.messages.extend(self.open_calls().map(closed).map(Message::Tool));
        context.messages
    }

    /// The calls that have no result yet, in order.
    pub fn open_calls(&self) -> impl Iterator<Item = &OpenCall> {
        self.run.iter().flat_map(|run| &run.open_calls)
    }

    /// The open run's tool calls so far.
    pub fn steps(&self) -> &[Step] {
        self.run.as_ref().map_or(&[], |run| &run.steps)
    }

    /// The model to call.
    pub fn model(&self) -> &str {
        self.setup
            .models
            .get(self.run.as_ref().map_or(0, |run| run.fallbacks))
            .map_or("", String::as_str)
    }

    /// The model to call if this one stays down.
    pub fn fallback(&self) -> Option<&str> {
        self.setup.models.get(self.run.as_ref()?.fallbacks + 1).map(String::as_str)
    }

    /// False for the last call of a run that has used its iterations.
    pub fn may_call_tools(&self) -> bool {
        self.run.as_ref().is_some_and(|run| !run.wrapping_up)
    }

    /// Whether the next model call is the first since the session was idle or waiting.
    pub fn starts_turn(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.starts_turn)
    }

    /// The last list of live children that the model was given.
    pub fn active_children(&self) -> &str {
        &self.active_children
    }

    /// When the open run times out, in Unix milliseconds.
    pub fn deadline(&self) -> Option<i64> {
        let started_at = self.run.as_ref()?.started_at?;
        (self.setup.timeout_ms > 0)
            .then(|| started_at.saturating_add_unsigned(self.setup.timeout_ms))
    }

    /// About how many tokens the next request has, given those of the tool list.
    pub fn request_tokens(&self, overhead: u64) -> u64 {
        self.context.request_tokens(overhead + estimate_tokens(&self.setup.system))
    }

    /// The entries that make the next request leave room for a reply. Usually there are none.
    pub fn fit(&self, window: u32, max_output: Option<u32>, overhead: u64) -> Vec<Entry> {
        let room = u64::from(window - max_output.unwrap_or(u32::MAX).min(window / 4));
        let size = self.request_tokens(overhead);
        if size <= room {
            return Vec::new();
        }
        // Every change to the past spoils the provider's cache, so make room for several steps at once.
        let mut entries = self.context.save(size - room * 3 / 4, usize::MAX);
        if entries.is_empty() {
            entries = self.context.save(size - room, 1);
        }
        if entries.is_empty() && size > u64::from(window) {
            entries.extend(self.warning(format!(
                "the request is larger than the {window}-token context window of {}, which may cut it; \
                 shorten the goal, or set the model's contextWindow",
                self.model()
            )));
        }
        entries
    }

    /// The entries that halve the request after a server refused it as too large, as far as that can be done.
    pub fn shrink(&self) -> Vec<Entry> {
        self.context.save(self.context.tokens / 2, 0)
    }

    /// The entry for a warning, unless the run has it already.
    pub fn warning(&self, text: String) -> Option<Entry> {
        (!self.opening()?.warnings.contains(&text)).then_some(Entry::Warn(text))
    }
}

impl Run {
    fn hear(&mut self, source: &Source) {
        match source {
            Source::Continue => self.continuations += 1,
            Source::Nudge => self.nudged = true,
            Source::Correct => (self.corrections, self.continuations) = (self.corrections + 1, 0),
            Source::WrapUp => self.wrapping_up = true,
            _ => {
                self.starts_turn |= self.phase != Phase::Prompted;
                self.was_asked |= matches!(source, Source::Goal | Source::Steer);
                (self.continuations, self.nudged) = (0, false);
            }
        }
        if *source != Source::Continue {
            self.shelve_answer();
        }
        self.phase = Phase::Prompted;
    }

    fn reply(&mut self, message: &Assistant, stop: Stop, blank: bool, earlier_calls: usize) {
        let continues =
            self.phase == Phase::Prompted && self.continuations > 0 && !self.answer.is_empty();
        if !continues {
            self.shelve_answer();
        }
        self.answer_is_blank = blank && (!continues || self.answer_is_blank);
        self.answer.push_str(&message.text());
        self.starts_turn = false;
        for (index, call) in message.tool_calls().enumerate() {
            let (position, step) = (earlier_calls + index, self.steps.len());
            let approval = Approval::NotAsked;
            self.open_calls.push_back(OpenCall {
                call: call.clone(),
                position,
                step,
                started: false,
                approval,
            });
            self.steps.push(Step::new(&call.name, step_title(call)));
        }
        if self.open_calls.is_empty() || self.wrapping_up {
            self.phase = Phase::Answered(stop);
        } else {
            self.rounds += 1;
            self.continuations = 0;
        }
    }

    fn shelve_answer(&mut self) {
        let answer = std::mem::take(&mut self.answer);
        if !self.answer_is_blank && !answer.is_empty() {
            self.said.push_str(answer.trim());
            self.said.push('\n');
        }
    }

    fn answer_call(&mut self, result: &ToolResult) {
        if let Some(step) =
            self.open_calls.pop_front().and_then(|open| self.steps.get_mut(open.step))
        {
            step.status = if result.is_error { StepStatus::Error } else { StepStatus::Done };
        }
    }

    fn note(&mut self, entry: Entry) {
        match (entry, self.open_calls.front_mut()) {
            (Entry::Start { at }, _) => self.started_at = Some(at),
            (Entry::Yield, _) => self.phase = Phase::Yielded,
            (Entry::FallBack, _) => self.fallbacks += 1,
            (Entry::Warn(text), _) => self.opening.warnings.push(text),
            (Entry::Ask, Some(open)) => open.approval = Approval::Pending,
            (Entry::Allow, Some(open)) => open.approval = Approval::Allowed,
            (Entry::Intent, Some(open)) => open.started = true,
            _ => {}
        }
    }
}
