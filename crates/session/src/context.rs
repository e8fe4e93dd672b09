//! The messages that a request carries, and keeping them inside a model's window.

use subagent_protocol::{Message, Part, ToolContext};

use crate::Entry;

const ELIDED: &str =
    "[left out to fit the context window; call the tool again if you still need it]";
const TOKENS_AROUND_A_MESSAGE: u64 = 4;

/// A rough count for any tokenizer: four ASCII bytes a token, or three other bytes, which is one Chinese character.
pub fn estimate_tokens(text: &str) -> u64 {
    let ascii =
        if text.is_ascii() { text.len() } else { text.bytes().filter(u8::is_ascii).count() };
    (ascii.div_ceil(4) + (text.len() - ascii).div_ceil(3)) as u64
}

/// The most bytes of one tool result for a model with this window: about a quarter of it.
pub fn output_limit(window: Option<u32>) -> usize {
    window.map_or(ToolContext::MAX_OUTPUT, |tokens| {
        (tokens as usize).clamp(1024, ToolContext::MAX_OUTPUT)
    })
}

pub(crate) fn message_tokens(message: &Message) -> u64 {
    let part_tokens = |part: &Part| match part {
        Part::Text(text) => estimate_tokens(text),
        Part::ToolCall(call) => estimate_tokens(&call.name) + estimate_tokens(&call.arguments),
        _ => 0,
    };
    TOKENS_AROUND_A_MESSAGE
        + match message {
            Message::User(text) => estimate_tokens(text),
            Message::Assistant(assistant) => assistant.parts.iter().map(part_tokens).sum(),
            Message::Tool(result) => estimate_tokens(&result.content),
            _ => 0,
        }
}

/// The transcript as requests show it. It only grows at the end, unless an entry says otherwise.
#[derive(Clone, Debug, Default)]
pub(crate) struct Context {
    pub(crate) messages: Vec<Message>,
    /// Our estimate of `messages`.
    pub(crate) tokens: u64,
    /// The server's count at the last reply, and our estimate at that time.
    measured: Option<(u64, u64)>,
    /// Results before this index are elided.
    elided_until: usize,
    /// The index at which each run after the first begins.
    run_starts: Vec<usize>,
}

impl Context {
    pub(crate) fn push(&mut self, message: Message) {
        self.tokens += message_tokens(&message);
        self.messages.push(message);
    }

    pub(crate) fn measure(&mut self, server_tokens: u64) {
        self.measured = Some((server_tokens, self.tokens));
    }

    pub(crate) fn begin_run(&mut self) {
        if self.messages.len() > self.run_starts.last().copied().unwrap_or(0) {
            self.run_starts.push(self.messages.len());
        }
    }

    /// A signature covers all that came before it, so any change to the past ends in this.
    pub(crate) fn drop_blocks_from(&mut self, index: usize) {
        for message in self.messages.iter_mut().skip(index) {
            if let Message::Assistant(assistant) = message {
                assistant.parts.retain(|part| !matches!(part, Part::ProviderBlock(_)));
            }
        }
    }

    pub(crate) fn elide(&mut self, count: usize) {
        let elided: Vec<_> = self.elidable().take(count).collect();
        for &(index, saved) in &elided {
            if let Some(Message::Tool(result)) = self.messages.get_mut(index) {
                result.content = ELIDED.to_owned();
            }
            self.tokens -= saved;
            self.elided_until = index + 1;
        }
        if let Some(&(first, _)) = elided.first() {
            self.drop_blocks_from(first);
        }
    }

    pub(crate) fn forget(&mut self, runs: usize) {
        let runs = runs.min(self.run_starts.len());
        let end = self.run_starts.drain(..runs).next_back().unwrap_or(0);
        self.tokens -=
            self.messages.drain(..end).map(|message| message_tokens(&message)).sum::<u64>();
        for start in &mut self.run_starts {
            *start -= end;
        }
        self.elided_until = self.elided_until.saturating_sub(end);
        self.drop_blocks_from(0);
    }

    /// The results that are worth eliding, oldest first, with the tokens that each would save.
    fn elidable(&self) -> impl Iterator<Item = (usize, u64)> {
        self.messages.iter().enumerate().skip(self.elided_until).filter_map(|(index, message)| {
            match message {
                Message::Tool(result) => Some((
                    index,
                    estimate_tokens(&result.content).checked_sub(estimate_tokens(ELIDED))?,
                )),
                _ => None,
            }
        })
    }

    /// The size of the next request. A server that cuts prompts silently counts too few, so its count only raises ours.
    pub(crate) fn request_tokens(&self, overhead: u64) -> u64 {
        let from_server = self
            .measured
            .map_or(0, |(server, ours)| server.saturating_add(self.tokens).saturating_sub(ours));
        from_server.max(self.tokens + overhead)
    }

    /// The entries that save about `excess` tokens: old results go first, then old runs, then the newest results but
    /// for the last `keep`.
    pub(crate) fn save(&self, mut excess: u64, keep: usize) -> Vec<Entry> {
        let last_reply =
            self.messages.iter().rposition(|message| matches!(message, Message::Assistant(_)));
        let results: Vec<_> = self.elidable().collect();
        let newest_begin =
            last_reply.unwrap_or(0).max(self.run_starts.last().copied().unwrap_or(0));
        let (old, newest) =
            results.split_at(results.partition_point(|(index, _)| *index < newest_begin));

        let old_results = take_savings(&mut excess, old.iter().map(|(_, saved)| *saved));
        let runs = take_savings(&mut excess, self.old_run_sizes(old));
        let spare = newest.iter().take(newest.len().saturating_sub(keep));
        let new_results = take_savings(&mut excess, spare.map(|(_, saved)| *saved));

        let mut entries = Vec::new();
        if old_results + new_results > 0 {
            entries.push(Entry::Elide(old_results + new_results));
        }
        if runs > 0 {
            entries.push(Entry::Forget(runs));
        }
        entries
    }

    /// The tokens that each finished run has left once the results in `elided` are elided, oldest first.
    fn old_run_sizes(&self, elided: &[(usize, u64)]) -> impl Iterator<Item = u64> {
        let starts = std::iter::once(&0).chain(&self.run_starts);
        starts.zip(&self.run_starts).map(move |(&start, &end)| {
            let whole: u64 = self.messages.iter().take(end).skip(start).map(message_tokens).sum();
            let inside = elided.iter().filter(|(index, _)| (start..end).contains(index));
            whole - inside.map(|(_, saved)| saved).sum::<u64>()
        })
    }
}

/// Takes savings off `excess` until none is left, and returns how many that took.
fn take_savings(excess: &mut u64, savings: impl Iterator<Item = u64>) -> usize {
    let mut count = 0;
    for saved in savings {
        if *excess == 0 {
            break;
        }
        *excess = excess.saturating_sub(saved);
        count += 1;
    }
    count
}
