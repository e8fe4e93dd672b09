//! Finding things by the start of their id, as people type it.

use subagent_core::ApprovalRequest;
use subagent_store::{OutboxEntry, RunQuery, RunRecord};

use crate::{Result, Subagent};

/// Why an id, or the start of one, does not stand for exactly one thing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    /// The id is empty.
    #[error("the {kind} id is blank")]
    #[non_exhaustive]
    Blank {
        /// What was looked for, such as `run`.
        kind: &'static str,
    },
    /// Nothing has this id.
    #[error("no {kind} has the id {id:?}")]
    #[non_exhaustive]
    Unknown {
        /// What was looked for, such as `run`.
        kind: &'static str,
        /// What was given.
        id: String,
    },
    /// Several ids start like this.
    #[error("more than one {kind} id starts with {id:?}; give more of it")]
    #[non_exhaustive]
    Ambiguous {
        /// What was looked for, such as `run`.
        kind: &'static str,
        /// What was given.
        id: String,
    },
}

impl Subagent {
    /// Finds a run by its id, the start of its id, or the key of its session, which stands for the latest run there.
    pub async fn find_run(&self, id: &str) -> Result<RunRecord> {
        if let Some(run) = self.runtime().latest_run(&id.trim().into()).await? {
            return Ok(run);
        }
        let id = id.trim().to_lowercase();
        let mut query = RunQuery::default();
        query.id_prefix = Some(id.clone());
        query.limit = Some(2);
        Ok(only_match("run", &id, self.runtime().store().runs(query).await?)?)
    }

    /// Finds a call that waits for approval, by the id of its request or the start of that.
    pub async fn find_approval(&self, id: &str) -> Result<ApprovalRequest> {
        let id = id.trim().to_lowercase();
        let mut requests = self.runtime().approvals().await?;
        requests.retain(|request| request.id.starts_with(&id));
        Ok(only_match("request", &id, requests)?)
    }

    /// Has undelivered replies tried afresh: the one whose key is or starts with `key`, or else every dead one.
    ///
    /// Returns those replies as they now stand.
    pub async fn retry_replies(&self, key: Option<&str>) -> Result<Vec<OutboxEntry>> {
        let store = self.runtime().store();
        let mut entries = store.outbox().await?;
        match key {
            Some(key) => entries = vec![find_reply(entries, key.trim())?],
            None => entries.retain(|entry| entry.dead),
        }
        for entry in &mut entries {
            self.runtime().redeliver(&entry.message.idempotency_key).await?;
            entry.dead = false;
            entry.attempts = 0;
            entry.error = None;
        }
        Ok(entries)
    }
}

/// One key can be the start of another, so a whole key wins.
fn find_reply(mut entries: Vec<OutboxEntry>, key: &str) -> Result<OutboxEntry, LookupError> {
    if let Some(index) = entries.iter().position(|entry| entry.message.idempotency_key == key) {
        return Ok(entries.swap_remove(index));
    }
    entries.retain(|entry| entry.message.idempotency_key.starts_with(key));
    only_match("message", key, entries)
}

fn only_match<T>(kind: &'static str, id: &str, mut matches: Vec<T>) -> Result<T, LookupError> {
    if id.is_empty() {
        return Err(LookupError::Blank { kind });
    }
    if matches.len() > 1 {
        return Err(LookupError::Ambiguous { kind, id: id.to_owned() });
    }
    matches.pop().ok_or_else(|| LookupError::Unknown { kind, id: id.to_owned() })
}
