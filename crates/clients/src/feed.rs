//! Handing calls to one connection of a client, and keeping them its own while that is open.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use subagent_core::{Error, WaitWatch, WaitingCall};
use subagent_protocol::{RunId, SessionKey};
use subagent_store::DocumentQuery;

use crate::declaration::{self, RENEW_AFTER_MS};
use crate::offer::{Offer, attempt_id, call_id, collection};
use crate::{Clients, now};

const IDLE_PAUSE: Duration = Duration::from_millis(RENEW_AFTER_MS.unsigned_abs());
const RENEWAL_PAUSE: Duration = Duration::from_secs(2);
/// After a lost race or a failure of the store, neither of which need be followed by any news.
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// What a client is told.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
#[schemars(rename = "ClientEvent")]
#[non_exhaustive]
pub enum FeedEvent {
    /// The stream is open.
    Ready,
    /// Run the function, and answer.
    Call(Box<ClientCall>),
    /// No answer is wanted any more. Stop the function, if it is still at work.
    Cancel {
        /// The call's id.
        id: String,
    },
}

/// A call that has been handed to a client.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ClientCall {
    /// The id to answer it by. Each attempt has its own.
    pub id: String,
    /// The name of the tool.
    pub tool: String,
    /// The arguments, as the model wrote them.
    #[schemars(with = "Map<String, Value>")]
    pub arguments: Value,
    /// The same for each attempt at this call, and for no other call.
    pub idempotency_key: String,
    /// Counts from 1. Only a repeatable tool has a second.
    pub attempt: u32,
    /// How long it may take from now.
    pub timeout_seconds: f64,
    /// The calling run.
    pub run_id: RunId,
    /// That run's session.
    pub session_key: SessionKey,
    /// That run's workspace, which is its worktree if it has one. Relative paths start there.
    pub workspace: PathBuf,
}

/// The calls for one connection of a client.
///
/// Its calls stay the client's only while [`next`](Self::next) is awaited, so answer them in another task if they are slow.
pub struct Feed {
    clients: Clients,
    name: String,
    collection: String,
    limit: usize,
    /// The ids of the calls that the client has.
    held: BTreeSet<String>,
    unsent: VecDeque<FeedEvent>,
    watch: WaitWatch,
    /// How long to wait for news before looking anyway.
    pause: Duration,
    /// When the feed last said that the client's declaration is in use.
    renewed_at: i64,
}

impl Feed {
    pub(crate) fn new(clients: Clients, name: &str, limit: usize, running: Vec<String>) -> Self {
        clients.answered.lock().extend(running.iter().map(|id| (id.clone(), false)));
        Self {
            watch: clients.runtime.watch_waiting_calls(),
            clients,
            name: name.to_owned(),
            collection: collection(name),
            limit: limit.max(1),
            held: running.into_iter().collect(),
            unsent: VecDeque::from([FeedEvent::Ready]),
            pause: Duration::ZERO,
            renewed_at: now(),
        }
    }

    /// Waits for what the client is to be told next. A store that is away is waited for.
    pub async fn next(&mut self) -> FeedEvent {
        loop {
            if let Some(event) = self.unsent.pop_front() {
                return event;
            }
            let _ = tokio::time::timeout(self.pause, self.watch.changed()).await;
            self.pause = RETRY_PAUSE;
            match self.look().await {
                Ok(true) if self.held.is_empty() => self.pause = IDLE_PAUSE,
                Ok(true) => self.pause = RENEWAL_PAUSE,
                Ok(false) => {}
                Err(error) => tracing::debug!(%error, "a client's calls could not be read"),
            }
        }
    }

    /// Cancels, renews and takes what is due. Returns false if a call changed meanwhile.
    async fn look(&mut self) -> Result<bool, Error> {
        if now() - self.renewed_at >= RENEW_AFTER_MS {
            self.renewed_at = now();
            declaration::read(self.clients.runtime.store(), &self.name).await?;
        }
        let calls = self.read().await?;
        let still_held: BTreeSet<_> =
            calls.iter().filter_map(|(call, offer)| offer.held_as(&call.id)).collect();
        for id in self.held.difference(&still_held) {
            if self.clients.answered.lock().remove(id) != Some(true) {
                self.unsent.push_back(FeedEvent::Cancel { id: id.clone() });
            }
        }
        self.held = still_held;

        let mut is_settled = true;
        for (call, offer) in calls {
            if offer.held_as(&call.id).is_none() {
                if self.held.len() < self.limit {
                    is_settled &= self.take(call, &offer).await?;
                }
            } else if let Some(renewed) = offer.renewed(now()) {
                is_settled &=
                    self.clients.runtime.amend_call_quietly(&call, json!(renewed)).await?;
            }
        }
        Ok(is_settled)
    }

    /// The calls that this feed holds, and enough free ones to fill it. Thousands may wait behind those.
    async fn read(&self) -> Result<Vec<(WaitingCall, Offer)>, Error> {
        let runtime = &self.clients.runtime;
        let mut unseen = self.held.clone();
        let mut usable = Vec::new();
        let mut query = DocumentQuery::all(&self.collection);
        query.limit = Some(self.limit.try_into().unwrap_or(u32::MAX));
        while usable.len() < self.limit {
            let page = runtime.waiting_calls(query.clone()).await?;
            let is_last = page.len() < self.limit;
            query.after = page.last().map(|call| call.id.clone());
            for call in page {
                let offer = Offer::deserialize(&call.body)?;
                if offer.held_as(&call.id).is_none_or(|id| unseen.remove(&id)) {
                    usable.push((call, offer));
                }
            }
            if is_last {
                return Ok(usable);
            }
        }
        for id in unseen {
            for call in
                runtime.waiting_calls(DocumentQuery::one(&self.collection, call_id(&id))).await?
            {
                let offer = Offer::deserialize(&call.body)?;
                if offer.held_as(&call.id).as_ref() == Some(&id) {
                    usable.push((call, offer));
                }
            }
        }
        Ok(usable)
    }

    /// The take is stored before the client hears of it, so no call can run twice.
    async fn take(&mut self, call: WaitingCall, offer: &Offer) -> Result<bool, Error> {
        let runtime = &self.clients.runtime;
        let taken = offer.taken(now());
        let is_taken = if offer.is_unwatched {
            runtime.amend_call(&call, json!(taken)).await?
        } else {
            runtime.amend_call_quietly(&call, json!(taken)).await?
        };
        if !is_taken {
            return Ok(false);
        }
        let id = attempt_id(&call.id, taken.attempts);
        self.clients.answered.lock().insert(id.clone(), false);
        self.held.insert(id.clone());
        self.unsent.push_back(FeedEvent::Call(Box::new(ClientCall {
            id,
            tool: taken.tool,
            arguments: taken.arguments,
            idempotency_key: taken.idempotency_key,
            attempt: taken.attempts,
            timeout_seconds: taken.timeout_ms as f64 / 1000.0,
            run_id: call.run_id,
            session_key: call.session_key,
            workspace: taken.workspace,
        })));
        Ok(true)
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.clients.answered.lock().retain(|id, _| !self.held.contains(id));
    }
}
