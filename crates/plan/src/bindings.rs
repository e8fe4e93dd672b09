//! Which thread belongs to which session. A binding is two documents, and holds no task or timer.

use serde::{Deserialize, Serialize};
use subagent_protocol::{Route, SessionKey, ThreadSettings};
use subagent_store::{Document, DocumentEdit, DocumentQuery, RunQuery, Store, StoreError};

const BY_THREAD: &str = "bindings/thread";
const BY_SESSION: &str = "bindings/session";

/// Messages in a thread go to a session. Times are in milliseconds, and a limit of 0 is none.
// A row is removed by its exact text, so a new field must be left out of the JSON when it has its default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Binding {
    /// The thread.
    pub route: Route,
    /// The session.
    pub session: SessionKey,
    /// When it was made.
    pub bound_at: i64,
    /// When a person last wrote in the thread.
    pub active_at: i64,
    /// How long it lasts with no activity.
    pub idle_ms: u64,
    /// How long it lasts at most.
    pub max_age_ms: u64,
}

impl Binding {
    /// A binding that starts now.
    pub fn new(route: Route, session: SessionKey, settings: ThreadSettings) -> Self {
        let milliseconds =
            |limit: std::time::Duration| limit.as_millis().try_into().unwrap_or(u64::MAX);
        let (idle_ms, max_age_ms) = (milliseconds(settings.idle), milliseconds(settings.max_age));
        Self { route, session, bound_at: now(), active_at: now(), idle_ms, max_age_ms }
    }

    /// Counts this moment as activity.
    #[must_use]
    pub fn touched(self) -> Self {
        Self { active_at: now(), ..self }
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
    /// The binding of a thread.
    pub async fn of_thread(self, route: &Route) -> Result<Option<Binding>, StoreError> {
        self.current(DocumentQuery::one(BY_THREAD, serde_json::to_string(route)?)).await
    }

    /// The binding of a session.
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
        Ok(self
            .0
            .documents(query)
            .await?
            .pop()
            .map(|document| serde_json::from_str(&document.body))
            .transpose()?)
    }

    async fn current(self, query: DocumentQuery) -> Result<Option<Binding>, StoreError> {
        let Some(binding) = self.stored(query).await? else { return Ok(None) };
        let latest = RunQuery::with(|query| {
            (query.session, query.limit) = (Some(binding.session.clone()), Some(1))
        });
        // A session that is at work is not idle.
        let worked_at =
            self.0.runs(latest).await?.first().map_or(0, |run| run.ended_at.unwrap_or_else(now));
        if binding.has_expired(now(), worked_at) {
            self.unbind(&binding).await.map(|_| None)
        } else {
            Ok(Some(binding))
        }
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
