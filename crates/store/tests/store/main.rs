//! The stores, as their users see them.
#![cfg(test)]

mod full_disk;
mod postgres;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use subagent_store::*;

const LEASE: Duration = Duration::from_secs(600);

fn new_session(name: &str) -> NewSession {
    let session = SessionRecord::new(name.into(), "main");
    let run = RunRecord::new(name.into(), &session);
    NewSession::new(session, Some(run), vec!["goal".into()])
}

#[tokio::test]
async fn the_memory_store_conforms() {
    let new_store = async || Arc::new(SqliteStore::in_memory().unwrap()) as _;
    conformance::run(new_store).await.unwrap();
    conformance::run_additions(new_store).await.unwrap();
}

/// The conformance suite excuses a store that does not. Every backend shares this answer.
#[tokio::test]
async fn our_stores_support_abandoning() {
    let store = SqliteStore::in_memory().unwrap();
    assert_eq!(store.abandon(&"nobody".into(), 1, Duration::ZERO).await, Ok(true));
}

#[tokio::test]
async fn the_file_store_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let mut paths = (0..).map(|number| folder.path().join(format!("{number}.db")));
    conformance::run(async || Arc::new(SqliteStore::open(paths.next().unwrap()).unwrap()) as _)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_vanished_owner_is_seen_before_its_lease_ends() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let (first, second) = (SqliteStore::open(&path).unwrap(), SqliteStore::open(&path).unwrap());
    first.create(new_session("a")).await.unwrap();
    first.heartbeat("first", LEASE).await.unwrap();
    first.claim(ClaimRequest::new("first", 1)).await.unwrap();
    assert_ne!(second.changed(0).await, 0);
    assert!(!second.heartbeat("second", LEASE).await.unwrap());

    drop(first);
    assert!(second.heartbeat("second", LEASE).await.unwrap());
    assert_eq!(second.claim(ClaimRequest::new("second", 1)).await.unwrap().sessions[0].crashes, 1);
}

#[tokio::test]
async fn a_failing_write_does_not_take_its_batch_down() {
    let store = SqliteStore::in_memory().unwrap();
    let writes = (0..50).map(|number| {
        let mut new = new_session(&number.to_string());
        if number == 25 {
            new.run = new_session("0").run;
        }
        store.create(new)
    });
    let answers = futures_util::future::join_all(writes.collect::<Vec<_>>()).await;
    assert!(matches!(answers[25], Err(StoreError::Damaged(_))));
    assert_eq!(store.runs(RunQuery::default()).await.unwrap().len(), 49);
    assert_eq!(store.session(&"25".into()).await.unwrap(), None);
}

#[test]
fn processes_can_create_one_store_at_the_same_time() {
    let folder = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        let open = || SqliteStore::open(folder.path().join("store.db")).map(drop);
        for opening in [(); 8].map(|()| scope.spawn(open)) {
            assert_eq!(opening.join().unwrap(), Ok(()));
        }
    });
}

#[test]
fn other_files_are_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (text, foreign) = (folder.path().join("notes.txt"), folder.path().join("shop.db"));
    std::fs::write(&text, "These are my notes, and they are no database.").unwrap();
    rusqlite::Connection::open(&foreign)
        .unwrap()
        .execute_batch("CREATE TABLE orders (id)")
        .unwrap();
    for path in [text, foreign] {
        let before = std::fs::read(&path).unwrap();
        assert!(matches!(SqliteStore::open(&path), Err(StoreError::NotAStore { .. })));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    drop(SqliteStore::open(&path).unwrap());
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA user_version = 99").unwrap();
    assert!(matches!(SqliteStore::open(&path), Err(StoreError::NewerFormat { found: 99, .. })));
}
