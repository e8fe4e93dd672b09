//! What needs a way into the middle of a transaction.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Barrier, mpsc};

use futures_util::future::join_all;
use subagent_testkit::PostgresServer;

use super::*;
use crate::sql::{Sql, query_costs};
use crate::{Admission, NewSession, SessionRecord, Store};

async fn store() -> Option<(PostgresServer, String, PostgresStore)> {
    if let Some(reason) = PostgresServer::missing() {
        subagent_tests::skip("PostgreSQL", &reason);
        return None;
    }
    let server = PostgresServer::start().unwrap();
    let url = server.fresh_database().unwrap();
    let store = PostgresStore::connect(&url).await.unwrap();
    Some((server, url, store))
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_do_not_slow_down_with_history() {
    const ROWS_READ: &str =
        "SELECT SUM(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
                             WHERE relnamespace = 'public'::regnamespace";
    let Some((server, url, store)) = store().await else { return };
    // The heartbeats' pool has one connection, so every round meets the same cached plans.
    let work = |call: query_costs::Call| {
        let measured = store.urgent_write(move |sql: &mut dyn Sql| {
            let before = sql.number(ROWS_READ, &[])?;
            call(sql)?;
            Ok(sql.number(ROWS_READ, &[])? - before)
        });
        tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(measured))
            .unwrap()
    };
    for round in 0..query_costs::FIRST_LARGE_ROUND * 2 + 1 {
        if round == query_costs::FIRST_LARGE_ROUND {
            server.sql(&url, &query_costs::HISTORY.join(";")).unwrap();
        } else if round == query_costs::FIRST_LARGE_ROUND + 1 {
            server.sql(&url, "ANALYZE").unwrap();
        }
        query_costs::check(round, work);
    }
    server.sql(&url, &query_costs::QUEUE.join(";")).unwrap();
    query_costs::check_with_queue(100, work);
    server.sql(&url, "ANALYZE").unwrap();
    query_costs::check_with_queue(101, work);
}

#[tokio::test]
async fn a_deadlock_is_retried() {
    let Some((_server, _, store)) = store().await else { return };
    let (both_hold_one, attempts) = (Arc::new(Barrier::new(2)), Arc::new(AtomicU32::new(0)));
    let writes = [("a", "b"), ("b", "a")].map(|(first, second)| {
        let (both_hold_one, attempts) = (both_hold_one.clone(), attempts.clone());
        store.write(move |sql: &mut dyn Sql| {
            sql.serialise_on(first)?;
            sql.execute("INSERT INTO workers VALUES (?1, 0)", &[first.into()])?;
            if attempts.fetch_add(1, Ordering::SeqCst) < 2 {
                both_hold_one.wait();
            }
            sql.serialise_on(second)
        })
    });
    assert_eq!(join_all(writes).await, [Ok(()), Ok(())]);
    assert!(attempts.load(Ordering::SeqCst) >= 3);
}

#[tokio::test]
async fn a_stalled_worker_loses_its_lock_and_its_writes() {
    let Some((server, url, stalled)) = store().await else { return };
    stalled.heartbeat("stalled", Duration::from_secs(2)).await.unwrap();
    let ((holds_lock, locked), (wake, woken)) = (mpsc::channel(), mpsc::channel::<()>());
    let write = stalled.write(move |sql: &mut dyn Sql| {
        sql.serialise_on("tree")?;
        sql.query("INSERT INTO documents VALUES ('half', 'done', '')", &[])?;
        let limit = sql.first("SHOW idle_in_transaction_session_timeout", &[])?.unwrap().text()?;
        holds_lock.send(limit).unwrap();
        let _ = woken.recv();
        Ok(())
    });
    assert_eq!(locked.recv().unwrap(), "400ms");

    let other = PostgresStore::connect(&url).await.unwrap();
    let new = NewSession::new(SessionRecord::new("tree".into(), "main"), None, Vec::new());
    assert_eq!(other.create(new).await, Ok(Admission::Accepted));
    drop(wake);
    assert!(matches!(write.await, Err(StoreError::Unavailable { .. })));
    assert_eq!(server.sql(&url, "SELECT COUNT(*) FROM documents").unwrap(), "0");
    assert!(stalled.session(&"tree".into()).await.unwrap().is_some());
}
