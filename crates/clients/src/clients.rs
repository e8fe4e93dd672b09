//! The clients' end: declarations and answers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use subagent_core::{Client, Error, Runtime};
use subagent_protocol::{ArgumentError, milliseconds};
use subagent_store::DocumentQuery;

use crate::offer::{Offer, call_id, collection};
use crate::{Feed, Outcome, declaration};

/// What clients do with a runtime. Clones are cheap.
#[derive(Clone)]
pub struct Clients {
    pub(crate) runtime: Runtime,
    allowed_workspaces: Arc<[PathBuf]>,
    /// For each call that a feed here holds, whether it was answered here. Such a call needs no `cancel`.
    pub(crate) answered: Arc<Mutex<HashMap<String, bool>>>,
}

impl Clients {
    /// A client may choose a workspace only inside one of `allowed_workspaces`.
    pub fn new(runtime: Runtime, allowed_workspaces: Vec<PathBuf>) -> Self {
        Self { runtime, allowed_workspaces: allowed_workspaces.into(), answered: Arc::default() }
    }

    /// Stores `client` in place of any with its name. Runs that have started keep what they have.
    pub async fn declare(&self, mut client: Client) -> Result<(), Error> {
        self.runtime.planner().check_client(&client)?;
        self.settle_workspace(&mut client)?;
        declaration::write(self.runtime.store(), client).await
    }

    /// The client that was declared as `name`, for a [`Spawn`](subagent_core::Spawn).
    pub async fn find(&self, name: &str) -> Result<Option<Client>, Error> {
        let Some(mut client) = declaration::read(self.runtime.store(), name).await? else {
            return Ok(None);
        };
        // A server that allowed more may have stored it.
        self.settle_workspace(&mut client)?;
        Ok(Some(client))
    }

    /// Counts the declarations that no client has used for `age`, and for a day at least. With `apply` it removes them.
    ///
    /// Runs that have started keep their tools.
    pub async fn prune(&self, age: Duration, apply: bool) -> Result<usize, Error> {
        declaration::prune(self.runtime.store(), milliseconds(age), apply).await
    }

    fn settle_workspace(&self, client: &mut Client) -> Result<(), ArgumentError> {
        let Some(asked) = &client.workspace else { return Ok(()) };
        let real = |path: &Path| path.canonicalize().ok().filter(|real| real.is_dir());
        let mut allowed = self.allowed_workspaces.iter().filter_map(|folder| real(folder));
        match real(asked) {
            Some(folder) if asked.is_absolute() && allowed.any(|top| folder.starts_with(top)) => {
                client.workspace = Some(folder);
                Ok(())
            }
            _ => Err(ArgumentError::new(
                "workspace",
                "must be the absolute path of a folder inside one that `serve --allow-workspace` names",
            )),
        }
    }

    /// Starts taking the calls for the client `name`, and holds up to `limit` at a time.
    ///
    /// `running` has the ids of the calls that an earlier feed handed out, and that are still at work.
    pub fn feed(&self, name: &str, limit: usize, running: Vec<String>) -> Feed {
        Feed::new(self.clone(), name, limit, running)
    }

    /// Answers the call that was handed out as `id`. Returns false if that was answered, cancelled or given up.
    pub async fn answer(&self, name: &str, id: &str, mut outcome: Outcome) -> Result<bool, Error> {
        let (Outcome::Output(text) | Outcome::Error(text)) = &mut outcome;
        *text = self.runtime.secrets().mask(text).into_owned();
        let query = DocumentQuery::one(collection(name), call_id(id));
        let mut refused = None;
        // A renewal of the lease can come between the read and the answer.
        while let Some(call) = self.runtime.waiting_calls(query.clone()).await?.pop() {
            let is_held = Offer::deserialize(&call.body)?.held_as(&call.id).as_deref() == Some(id);
            if !is_held || refused.as_ref() == Some(&call.body) {
                break;
            }
            if self.runtime.answer_call(&call, json!(outcome)).await? {
                if let Some(is_answered) = self.answered.lock().get_mut(id) {
                    *is_answered = true;
                }
                return Ok(true);
            }
            refused = Some(call.body);
        }
        Ok(false)
    }
}
