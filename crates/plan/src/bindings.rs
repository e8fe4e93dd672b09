//! Which thread belongs to which session. A binding is two documents, and holds no task or timer.

use serde::{Deserialize, Serialize};
use subagent_protocol::{Route, SessionKey, ThreadSettings, milliseconds};
use subagent_store::{Document, DocumentEdit, DocumentQuery, RunQuery, Store, StoreError};

use crate::time::now_ms;

const BY_THREAD: &str = "bindings/thread";
const BY_SESSION: &str = "bindings/session";

/// Sends the messages of a chat thread to a session. Times are in milliseconds, and a limit of 0 means no limit.
// A row is removed by its exact text, so a new field must be left out of the JSON when it has its default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Binding {
    /// The thread whose messages are sent on.
    pub route: Route,
    /// The session that gets them.
    pub session: SessionKey,
    /// When the binding was made.
    pub bound_at: i64,
    /// When a person last wrote in the thread.
    pub active_at: i64,
    /// How long the binding lasts with no activity.
    pub idle_ms: u64,
    /// How long the binding lasts at most.
    pub max_age_ms: u64,
}

impl Binding {
    /// Creates a binding that starts now.
    pub fn new(route: Route, session: SessionKey, settings: ThreadSettings) -> Self {
        let now = now_ms();
        Self {
            route,
            session,
            bound_at: now,
            active_at: now,
            idle_ms: milliseconds(settings.idle).unsigned_abs(),
            max_age_ms: milliseconds(settings.max_age).unsigned_abs(),
        }
    }

    /// Counts this moment as activity.
    #[must_use]
    pub fn touched(self) -> Self {
        Self { active_at: now_ms(), ..self }
    }

    fn has_expired(&self, now: i64, worked_at: i64) -> bool {
        let is_past =
            |since: i64, limit: u64| limit > 0 && now >= since.saturating_add_unsigned(limit);
        is_past(self.bound_at, self.max_age_ms)
            || is_past(self.active_at.max(worked_at), self.idle_ms)
    }

    fn documents(&self) -> Result<[Document; 2], StoreError> {
        let body = serde_json::to_string(self)?;
        let by_thread = Document::new(BY_THREAD, serde_json::to_string(&self.route)?, &body);
        Ok([by_thread, Document::new(BY_SESSION, self.session.as_str(), body)])
    }
}

/// The stored bindings. One that has expired is removed when it is next looked up.
#[derive(Clone, Copy)]
pub struct Bindings<'a>(pub &'a dyn Store);

impl Bindings<'_> {
    /// Looks up the binding of a thread.
    pub async fn of_thread(self, route: &Route) -> Result<Option<Binding>, StoreError> {
        self.current(DocumentQuery::one(BY_THREAD, serde_json::to_string(route)?)).await
    }

    /// Looks up the binding of a session.
    pub async fn of_session(self, session: &SessionKey) -> Result<Option<Binding>, StoreError> {
        self.current(DocumentQuery::one(BY_SESSION, session.as_str())).await
    }

    /// Stores a binding, in place of any that its thread or its session has.
    pub async fn bind(self, binding: &Binding) -> Result<(), StoreError> {
        loop {
            let mut old = Vec::new();
            for document in binding.documents()? {
                old.extend(
                    self.stored(DocumentQuery::one(document.collection, document.key)).await?,
                );
            }
            old.dedup();
            let mut edits = Vec::new();
            for old in old {
                edits.extend(old.documents()?.map(DocumentEdit::Remove));
            }
            edits.extend(binding.documents()?.map(DocumentEdit::Insert));
            if self.0.edit_documents(edits).await? {
                return Ok(());
            }
        }
    }

    /// Removes a binding unless it has changed, and returns whether it did.
    pub async fn unbind(self, binding: &Binding) -> Result<bool, StoreError> {
        self.0.edit_documents(binding.documents()?.map(DocumentEdit::Remove).into()).await
    }

    async fn stored(self, query: DocumentQuery) -> Result<Option<Binding>, StoreError> {
        let Some(document) = self.0.documents(query).await?.pop() else { return Ok(None) };
        Ok(Some(serde_json::from_str(&document.body)?))
    }

    async fn current(self, query: DocumentQuery) -> Result<Option<Binding>, StoreError> {
        let Some(binding) = self.stored(query).await? else { return Ok(None) };
        let mut latest_run = RunQuery::default();
        latest_run.session = Some(binding.session.clone());
        latest_run.limit = Some(1);
        let worked_at = match self.0.runs(latest_run).await?.first() {
            // A session that is at work is not idle.
            Some(run) => run.ended_at.unwrap_or_else(now_ms),
            None => 0,
        };
        if binding.has_expired(now_ms(), worked_at) {
            self.unbind(&binding).await?;
            return Ok(None);
        }
        Ok(Some(binding))
    }
}
