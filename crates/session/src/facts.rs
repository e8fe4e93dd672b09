use subagent_protocol::RunId;

use crate::UnreadMessage;

/// What a session cannot know from its journal: the time, its inbox, and how its last workers fared.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Facts {
    /// The time, in Unix milliseconds.
    pub now: i64,
    /// The unread messages, oldest first.
    pub inbox: Vec<UnreadMessage>,
    /// How many children have yet to report, as of the same moment as the inbox.
    pub live_children: u32,
    /// How many workers have crashed on this session since it last made progress, less those that the store excuses.
    pub crashes: u32,
    /// How long the session was silent before it was claimed.
    pub silent_ms: u64,
    /// Whether this worker has recorded [`Entry::Intent`](crate::Entry::Intent) itself, and has yet to start that call.
    pub intent_is_fresh: bool,
    /// Whether the next request is full, so that the children's results in the inbox wait for the one after it.
    pub request_is_full: bool,
}

impl Facts {
    /// Whether a child is live or a child's result is unread, so that a yield would be woken.
    pub fn expects_news(&self) -> bool {
        self.live_children > 0 || self.inbox.iter().any(|unread| unread.completion().is_some())
    }

    /// The messages that mean something only to `run`.
    pub(crate) fn messages_for<'a>(
        &'a self,
        run: &'a RunId,
    ) -> impl Iterator<Item = &'a UnreadMessage> {
        self.inbox.iter().filter(move |unread| unread.addresses(run))
    }
}
