use subagent_protocol::Outgoing;

/// A message that has not been delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutboxEntry {
    /// The message.
    pub message: Outgoing,
    /// How many attempts have failed.
    pub attempts: u32,
    /// Whether attempts have stopped.
    pub dead: bool,
    /// Why the last one failed.
    pub error: Option<String>,
}

impl OutboxEntry {
    /// A message that has not been tried.
    pub fn new(message: Outgoing) -> Self {
        Self { message, attempts: 0, dead: false, error: None }
    }
}

/// What became of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// It arrived.
    Sent,
    /// It failed. Later messages of its route wait behind it.
    Failed {
        /// Why.
        error: String,
        /// When to try again.
        retry_in_ms: i64,
    },
    /// It failed for good, and its route goes on without it.
    Dead(String),
    /// Someone asked for it to be tried afresh.
    Retry,
}
