//! The fold of a journal.

use std::collections::HashSet;

use subagent_protocol::{Message, ModelReply, Part, Prices, Step, ToolResult, Usage};

use crate::context::{Context, estimate_tokens, message_tokens};
use crate::run::Run;
use crate::{Entry, OpenCall, Role, RunHeader, Setup, Source};

/// The state of a session: what its journal comes to when the entries are applied in order.
#[derive(Clone, Debug, Default)]
pub struct Session {
    pub(crate) setup: Setup,
    pub(crate) context: Context,
    pub(crate) run: Option<Run>,
    length: usize,
    call_ids: HashSet<String>,
    active_children: String,
}

impl FromIterator<Entry> for Session {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut session = Self::default();
        for entry in entries {
            session.apply(entry);
        }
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
            Entry::Inherit(messages) => {
                for message in messages {
                    self.push(message);
                }
            }
            Entry::Open(header) => {
                self.context.begin_run();
                self.run = Some(Run::new(header));
            }
            Entry::Input { source, text } => {
                if source == Source::ActiveChildren {
                    self.active_children.clone_from(&text);
                }
                if let Some(run) = &mut self.run {
                    run.apply_input(&source);
                }
                self.push(Message::User(text));
            }
            Entry::Reply { message, stop, usage, blank, .. } => {
                if let Some(run) = &mut self.run {
                    run.apply_reply(&message, stop, blank, self.call_ids.len());
                    run.usage += usage;
                }
                self.push(Message::Assistant(message));
                self.context.measure(usage.input_tokens.saturating_add(usage.output_tokens));
            }
            Entry::Result(result) => {
                if let Some(run) = &mut self.run {
                    run.apply_result(&result);
                }
                self.push(Message::Tool(result));
            }
            Entry::Elide(count) => self.context.elide(count),
            Entry::Forget(runs) => self.context.forget(runs),
            Entry::DropBlocks => self.context.drop_blocks_from(0),
            Entry::End(_) => self.run = None,
            note => {
                if let Some(run) = &mut self.run {
                    run.apply_note(note);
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
        self.make_call_ids_unique(&mut message.parts);
        let mut usage = reply.usage.unwrap_or_else(|| {
            let output = message_tokens(&Message::Assistant(message.clone()));
            let mut usage = Usage::new(self.request_tokens(overhead), output);
            usage.estimated = true;
            usage
        });
        usage.cost_usd = usage.cost_usd.or(prices.map(|prices| prices.cost(&usage)));
        Entry::Reply { message, stop: reply.stop, usage, sampling: reply.sampling, blank }
    }

    fn make_call_ids_unique(&self, parts: &mut [Part]) {
        let mut new_ids = HashSet::new();
        for part in parts {
            let Part::ToolCall(call) = part else { continue };
            let mut number = self.call_ids.len() + new_ids.len();
            while call.id.is_empty()
                || self.call_ids.contains(&call.id)
                || new_ids.contains(&call.id)
            {
                number += 1;
                call.id = format!("call{number:05}");
            }
            new_ids.insert(call.id.clone());
        }
    }

    pub(crate) fn is_top_level(&self) -> bool {
        self.setup.role == Role::TopLevel
    }

    /// How the session runs.
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// How many entries it has had.
    pub fn journal_length(&self) -> usize {
        self.length
    }

    /// The header of the run that is open, if one is.
    pub fn header(&self) -> Option<&RunHeader> {
        self.run.as_ref().map(|run| &run.header)
    }

    /// The same as [`header`](Self::header), under its first name.
    pub fn opening(&self) -> Option<&RunHeader> {
        self.header()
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
        let fallbacks = self.run.as_ref().map_or(0, |run| run.fallbacks);
        self.setup.models.get(fallbacks).map_or("", String::as_str)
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
        match self.setup.timeout_ms {
            0 => None,
            timeout => Some(started_at.saturating_add_unsigned(timeout)),
        }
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
        if self.header()?.warnings.contains(&text) { None } else { Some(Entry::Warn(text)) }
    }
}
