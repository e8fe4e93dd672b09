//! Calls that wait for a person.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use subagent_protocol::{ArgumentError, BoxFuture, RunId, SessionKey};
use subagent_session::Mail;
use subagent_store::{Admission, Document, DocumentEdit, DocumentQuery, Post};

use crate::shared::Life;
use crate::{Error, Runtime};

const APPROVALS: &str = "approvals";

pub(crate) type Approver = Arc<dyn Fn(ApprovalRequest) -> BoxFuture<'static, bool> + Send + Sync>;

/// A call that waits for a person's answer. Its run is parked meanwhile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// Names the request.
    pub id: String,
    /// The run.
    pub run_id: RunId,
    /// Its name.
    pub title: String,
    /// Its session.
    pub session_key: SessionKey,
    /// The sessions above that, root first.
    pub lineage: Vec<SessionKey>,
    /// The tool.
    pub tool: String,
    /// The arguments, as JSON.
    pub arguments: String,
    /// The call's place among all calls of the session.
    pub position: usize,
}

impl ApprovalRequest {
    pub(crate) fn document(&self) -> Result<Document, serde_json::Error> {
        Ok(Document::new(APPROVALS, &self.id, serde_json::to_string(self)?))
    }
}

impl std::fmt::Display for ApprovalRequest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { id, title, tool, .. } = self;
        let path: Vec<_> =
            self.lineage.iter().chain([&self.session_key]).map(SessionKey::as_str).collect();
        // A backtick can only be inside a JSON string, where its escape means the same and cannot end the fence.
        let arguments = self.arguments.replace('`', "\\u0060");
        write!(
            formatter,
            "{title:?} ({}) asks to run {tool}:\n```json\n{arguments}\n```\n",
            path.join(" > ")
        )?;
        write!(formatter, "Answer with `/approvals allow {id}` or `/approvals deny {id}`.")
    }
}

impl Runtime {
    /// The requests that wait for an answer, in any process.
    pub async fn approvals(&self) -> Result<Vec<ApprovalRequest>, Error> {
        let mut pending = Vec::new();
        for document in self.store().documents(DocumentQuery::all(APPROVALS)).await? {
            let request: ApprovalRequest = serde_json::from_str(&document.body)?;
            match self.record(&request.run_id).await {
                Ok(run) if !run.result.status.is_terminal() => pending.push(request),
                Ok(_) | Err(Error::UnknownRun(_)) => {
                    self.store().edit_documents(vec![DocumentEdit::Remove(document)]).await?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(pending)
    }

    /// Allows or denies a request. The first answer counts, and any other is an error.
    pub async fn decide(&self, id: &str, allowed: bool) -> Result<ApprovalRequest, Error> {
        let unknown =
            || ArgumentError::new("id", format_args!("no request {id:?} waits for an answer"));
        let document = self
            .store()
            .documents(DocumentQuery::one(APPROVALS, id))
            .await?
            .pop()
            .ok_or_else(unknown)?;
        let request: ApprovalRequest = serde_json::from_str(&document.body)?;
        let answer = Mail::Approval { position: request.position, allowed };
        let mut post = Post::new(request.session_key.clone(), answer.encode());
        (post.run, post.redeems) = (Some(request.run_id.clone()), Some(document));
        match self.post(post).await? {
            Admission::Accepted => Ok(request),
            Admission::NoDocument => Err(unknown().into()),
            _ => Err(Error::RunOver(request.run_id)),
        }
    }

    /// The callback is asked only once, so its answer must outlast a store that is away.
    async fn decide_patiently(&self, id: &str, allowed: bool) -> Result<ApprovalRequest, Error> {
        let attempt = move || async move {
            match self.decide(id, allowed).await {
                Err(Error::Store(error)) => Err(error),
                decided => Ok(decided),
            }
        };
        self.shared.persist(|| Box::pin(attempt())).await?
    }

    pub(crate) fn consult_approver(&self, request: ApprovalRequest) {
        let Some(approver) = self.shared.settings.approver.clone() else { return };
        let runtime = self.borrowed();
        tokio::spawn(async move {
            let (id, run) = (request.id.clone(), request.run_id.clone());
            // In a task of its own, a callback that panics only denies.
            let mut answer = tokio::spawn(async move { approver(request).await });
            tokio::select! {
                allowed = &mut answer => {
                    if let Err(error) = runtime.decide_patiently(&id, allowed.unwrap_or(false)).await {
                        tracing::warn!("the answer to the request {id} was not stored: {error}");
                    }
                }
                _ = runtime.wait(&run) => answer.abort(),
                () = runtime.shared.reaches(Life::Stopping) => answer.abort(),
            }
        });
    }
}
