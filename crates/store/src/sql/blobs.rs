//! The bytes of attachments, kept once for all the sessions that use them.
//!
//! Whoever adds a use or removes a blob first locks the blob's row, so no blob goes while a use of it is being added.

use std::collections::BTreeMap;

use subagent_protocol::Attachment;

use super::Backend;
use super::connection::{Result, Sql, params};

/// How many blobs one transaction removes.
const PAGE: i64 = 50;

/// Records that `session` uses these attachments, and stores the bytes that are new.
pub(super) fn keep(sql: &mut dyn Sql, session: i64, attachments: &[Attachment]) -> Result<()> {
    // Locks are taken in the order of the hashes.
    let mut blobs: BTreeMap<&str, Option<&[u8]>> = BTreeMap::new();
    for attachment in attachments {
        let bytes = blobs.entry(&attachment.hash).or_default();
        *bytes = bytes.or(attachment.bytes.as_deref());
    }
    for (hash, bytes) in blobs {
        if sql.first("SELECT hash FROM blobs WHERE hash = ?1 /*lock*/", params![hash])?.is_none() {
            // Whoever reads the session is told that the bytes are gone.
            let Some(bytes) = bytes else { continue };
            // The update changes nothing. It takes the lock if another transaction has stored the same bytes since.
            sql.execute(
                "INSERT INTO blobs (hash, bytes) VALUES (?1, ?2) ON CONFLICT (hash) DO UPDATE SET hash = ?1",
                params![hash, bytes],
            )?;
        }
        sql.execute(
            "INSERT INTO blob_uses (session, hash) VALUES (?1, ?2) ON CONFLICT (session, hash) DO NOTHING",
            params![session, hash],
        )?;
    }
    Ok(())
}

pub(super) fn read(sql: &mut dyn Sql, hash: &str) -> Result<Option<Vec<u8>>> {
    let row = sql.first("SELECT bytes FROM blobs WHERE hash = ?1", params![hash])?;
    row.map(|mut row| row.bytes()).transpose()
}

/// Ends the uses of a session that is being removed. [`remove_unused`] frees the bytes.
pub(super) fn release(sql: &mut dyn Sql, session: i64) -> Result<()> {
    sql.execute("DELETE FROM blob_uses WHERE session = ?1", params![session])
}

/// Removes the blobs that no session uses, in short transactions.
pub(super) async fn remove_unused(store: &impl Backend) -> Result<()> {
    while store.write(remove_page).await? {}
    Ok(())
}

/// Returns whether there may be more to remove.
fn remove_page(sql: &mut dyn Sql) -> Result<bool> {
    let unused = sql.query(
        "SELECT hash FROM blobs b WHERE NOT EXISTS (SELECT 1 FROM blob_uses u WHERE u.hash = b.hash)
         LIMIT ?1 /*lock or skip*/",
        params![PAGE],
    )?;
    let is_full = unused.len() as i64 == PAGE;
    for mut row in unused {
        // This statement sees the uses that were committed while the one above ran.
        sql.execute(
            "DELETE FROM blobs WHERE hash = ?1 AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE hash = ?1)",
            params![&row.text()?],
        )?;
    }
    Ok(is_full)
}
