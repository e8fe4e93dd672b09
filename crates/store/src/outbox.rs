use subagent_protocol::Outgoing;

/// An outgoing message that has not been delivered yet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutboxEntry {
    /// What is to be sent, and where to.
    pub message: Outgoing,
    /// How many attempts have failed.
    pub attempts: u32,
    /// Whether delivery has been given up.
    pub dead: bool,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

impl OutboxEntry {
    /// Creates the entry of a message that has not been tried.
    pub fn new(message: Outgoing) -> Self {
        Self { message, attempts: 0, dead: false, error: None }
    }
}

/// The result of an attempt to deliver an outgoing message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Delivery {
    /// The message arrived, and leaves the outbox.
    Sent,
    /// The attempt failed, and will be repeated. Later messages of the same route wait behind this one.
    Failed {
        /// Why the attempt failed.
        error: String,
        /// After how many milliseconds to try again.
        retry_in_ms: i64,
    },
    /// Delivery is given up for this reason, and the route goes on without the message.
    Dead(String),
    /// Someone asked for the message to be tried again, from the first attempt.
    Retry,
}
