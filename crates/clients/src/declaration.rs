//! A client's declaration as it is stored, with the time that says whether anyone still uses it.

use serde::{Deserialize, Serialize};
use subagent_core::{Client, Error};
use subagent_store::{Document, DocumentEdit, DocumentQuery, Store};

use crate::now;

const COLLECTION: &str = "clients";
/// The time of use is stored at most this often.
pub(crate) const RENEW_AFTER_MS: i64 = 60 * 60 * 1000;
/// Far above that, so that the declaration of a connected client never goes.
const KEPT_AT_LEAST_MS: i64 = 24 * RENEW_AFTER_MS;
const PAGE: u32 = 100;

#[derive(Serialize, Deserialize)]
struct Declaration {
    #[serde(flatten)]
    client: Client,
    /// About when the client last declared, started a run or listened for calls, in Unix milliseconds.
    #[serde(default)]
    used_at: i64,
}

fn document(client: Client) -> Result<Document, Error> {
    let name = client.name.clone();
    let body = serde_json::to_string(&Declaration { client, used_at: now() })?;
    Ok(Document::new(COLLECTION, name, body))
}

pub(crate) async fn write(store: &dyn Store, client: Client) -> Result<(), Error> {
    store.edit_documents(vec![DocumentEdit::Put(document(client)?)]).await?;
    Ok(())
}

/// Reads the declaration `name`, and notes that it is in use.
pub(crate) async fn read(store: &dyn Store, name: &str) -> Result<Option<Client>, Error> {
    let Some(stored) = store.documents(DocumentQuery::one(COLLECTION, name)).await?.pop() else {
        return Ok(None);
    };
    let Declaration { client, used_at } = serde_json::from_str(&stored.body)?;
    if now().saturating_sub(used_at) >= RENEW_AFTER_MS {
        // On condition, so that a new declaration is not overwritten.
        let renewed = DocumentEdit::Put(document(client.clone())?);
        store.edit_documents(vec![DocumentEdit::Remove(stored), renewed]).await?;
    }
    Ok(Some(client))
}

/// Counts the declarations that have been unused for `age_ms`, and removes them if it is to `apply` that.
pub(crate) async fn prune(store: &dyn Store, age_ms: i64, apply: bool) -> Result<usize, Error> {
    let cutoff = now().saturating_sub(age_ms.max(KEPT_AT_LEAST_MS));
    let mut count = 0;
    let mut query = DocumentQuery::all(COLLECTION);
    query.limit = Some(PAGE);
    loop {
        let page = store.documents(query.clone()).await?;
        let Some(last) = page.last() else { return Ok(count) };
        query.after = Some(last.key.clone());
        for stored in page {
            if serde_json::from_str::<Declaration>(&stored.body)?.used_at >= cutoff {
                continue;
            }
            if !apply || store.edit_documents(vec![DocumentEdit::Remove(stored)]).await? {
                count += 1;
            }
        }
    }
}
