use std::sync::atomic::{AtomicI64, Ordering};

use super::*;
use crate::sql::{Sql, query_costs};
use crate::{ClaimRequest, Commit, NewSession, RunQuery, RunRecord, SessionRecord, Store};

#[test]
fn calls_do_not_slow_down_with_history() {
    let mut database = Database::in_memory().unwrap();
    let steps = Arc::new(AtomicI64::new(0));
    let counter = steps.clone();
    let count = move || counter.fetch_add(1, Ordering::Relaxed) < 0;
    database.connection.progress_handler(1, Some(count)).unwrap();
    let mut work = |call: query_costs::Call| {
        steps.store(0, Ordering::Relaxed);
        call(&mut database).unwrap();
        steps.load(Ordering::Relaxed)
    };
    let fill = |statements: &'static [&str]| -> query_costs::Call {
        Box::new(move |sql| statements.iter().try_for_each(|statement| sql.execute(statement, &[])))
    };
    query_costs::check(0, &mut work);
    work(fill(&query_costs::HISTORY));
    query_costs::check(query_costs::FIRST_LARGE_ROUND, &mut work);
    work(fill(&query_costs::QUEUE));
    query_costs::check_with_queue(100, work);
}

#[tokio::test]
async fn a_full_disk_is_named_loses_nothing_and_passes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let store = SqliteStore::open(&path).unwrap();
    let allow = |pages: u32| {
        store.write(move |sql: &mut dyn Sql| {
            sql.number(&format!("PRAGMA max_page_count = {pages}"), &[])
        })
    };
    let create = |number: u32| {
        let session = SessionRecord::new(number.to_string().into(), "main");
        let run = RunRecord::new(number.to_string().into(), &session);
        store.create(NewSession::new(session, Some(run), vec!["x".repeat(10_000)]))
    };
    create(0).await.unwrap();
    let claim = store.claim(ClaimRequest::new("worker", 1)).await.unwrap().sessions.remove(0);
    let commit = Arc::new(Commit { entries: vec!["y".repeat(50_000)], ..Commit::first_of(&claim) });

    allow(80).await.unwrap();
    let answers = futures_util::future::join_all((1..60).map(create)).await;
    let full = StoreError::Full { place: path.display().to_string() };
    assert!(answers.iter().all(|answer| answer.as_ref().err().is_none_or(|error| *error == full)));
    let acknowledged = 1 + answers.iter().flatten().count();
    assert!((2..60).contains(&acknowledged));
    assert_eq!(store.commit(commit.clone()).await, Err(full));
    assert_eq!(store.runs(RunQuery::default()).await.unwrap().len(), acknowledged);

    allow(1_000_000).await.unwrap();
    store.commit(commit).await.unwrap();
    create(60).await.unwrap();
    drop(store);
    let reopened = SqliteStore::open(&path).unwrap();
    assert_eq!(reopened.runs(RunQuery::default()).await.unwrap().len(), acknowledged + 1);
    assert_eq!(reopened.journal(&claim.session.key).await.unwrap().len(), 2);
}

#[tokio::test]
async fn only_a_transaction_of_ownership_writes_goes_unsynced() {
    const NORMAL: i64 = 1;
    const FULL: i64 = 2;
    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("store.db")).unwrap();
    let level = |sql: &mut dyn Sql| sql.number("SELECT synchronous FROM pragma_synchronous", &[]);
    assert_eq!(store.ownership_write(level).await, Ok(NORMAL));
    assert_eq!(store.write(level).await, Ok(FULL));

    // While one job holds the thread, the next three queue up for one transaction.
    let barrier = Arc::new(std::sync::Barrier::new(2));
    let inside = barrier.clone();
    let holding = store.ownership_write(move |_: &mut dyn Sql| {
        inside.wait();
        inside.wait();
        Ok(())
    });
    barrier.wait();
    let mixed = [store.ownership_write(level), store.write(level), store.ownership_write(level)];
    barrier.wait();
    holding.await.unwrap();
    for answer in mixed {
        assert_eq!(answer.await, Ok(FULL));
    }
}
