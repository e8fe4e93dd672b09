//! Pruning on a small file system that the store has filled. Mounting one takes root.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use subagent_store::protocol::Status;
use subagent_store::*;
use tempfile::TempDir;

const MEBIBYTE: u64 = 1 << 20;

struct Disk(TempDir);

impl Disk {
    fn of(mebibytes: u64) -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", &format!("size={mebibytes}m"), "tmpfs"]);
        if !mount.arg(folder.path()).output().is_ok_and(|output| output.status.success()) {
            subagent_tests::skip("full disk", "a tmpfs cannot be mounted");
            return None;
        }
        Some(Self(folder))
    }

    fn store(&self) -> PathBuf {
        self.0.path().join("store.db")
    }

    /// Takes what is left, as another program would.
    fn top_up(&self) -> PathBuf {
        let filler = self.0.path().join("filler");
        fs::write(&filler, vec![1; 64 << 20]).unwrap_err();
        filler
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg(self.0.path()).status();
    }
}

fn ended_run(number: usize) -> NewSession {
    let session = SessionRecord::new(number.to_string().into(), "main");
    let mut run = RunRecord::new(number.to_string().into(), &session);
    run.result.status = Status::Error;
    NewSession::new(session, Some(run), vec!["x".repeat(1500); 20])
}

/// Returns how many runs fitted.
async fn fill(store: &SqliteStore) -> u64 {
    let mut runs = 0;
    loop {
        match store.create(ended_run(runs)).await {
            Ok(_) => runs += 1,
            Err(StoreError::Full { .. }) => return runs as u64,
            Err(error) => panic!("{error}"),
        }
    }
}

async fn prune_all(store: &SqliteStore) -> u64 {
    std::thread::sleep(Duration::from_millis(3));
    let pruned = store.prune(Duration::ZERO, true).await.unwrap();
    assert_eq!(pruned.interrupted, None);
    store.shrink().await.unwrap();
    pruned.runs
}

/// A store as the first release made it, with one run to keep and 20 MB to prune.
fn first_release(path: &Path) {
    let connection = rusqlite::Connection::open(path).unwrap();
    let script = format!(
        "PRAGMA journal_mode = WAL; PRAGMA application_id = 0x53554241; PRAGMA user_version = 1; {}
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
         INSERT INTO sessions (number, key, root, scope, needs, is_child, journal_length, touched_at, record)
         SELECT i, i, i, '', '', 1, 1, 1, '{{}}' FROM n;
         INSERT INTO journal SELECT number, 0, hex(zeroblob(20000)) FROM sessions;
         INSERT INTO runs (id, session, root, is_child, is_background, status, created_at, ended_at, record, result)
         SELECT key, number, root, 1, 0, 'success', 1, NULLIF(number, 500), '{{}}', '{{}}' FROM sessions;",
        include_str!("../../src/sql/format-1.sql")
    );
    connection.execute_batch(&script).unwrap();
}

#[tokio::test]
async fn a_store_that_has_filled_its_disk_is_pruned_and_gives_the_space_back() {
    // On the larger disk, the log has been emptied and used again before the end.
    for mebibytes in [8, 56] {
        let Some(disk) = Disk::of(mebibytes) else { return };
        let store = SqliteStore::open(disk.store()).unwrap();
        let runs = fill(&store).await;
        disk.top_up();
        assert_eq!(store.free_space().await, Ok(Some(0)));
        drop(store);

        let store = SqliteStore::open(disk.store()).unwrap();
        assert_eq!(prune_all(&store).await, runs);
        assert!(fs::metadata(disk.store()).unwrap().len() < MEBIBYTE);
        assert!(store.free_space().await.unwrap().unwrap() > mebibytes * MEBIBYTE / 2);
        store.create(ended_run(0)).await.unwrap();
    }
}

#[tokio::test]
async fn a_closed_store_is_pruned_after_something_else_has_filled_the_disk() {
    let Some(disk) = Disk::of(16) else { return };
    let store = SqliteStore::open(disk.store()).unwrap();
    for number in 0..30 {
        store.create(ended_run(number)).await.unwrap();
    }
    drop(store);
    disk.top_up();
    assert_eq!(prune_all(&SqliteStore::open(disk.store()).unwrap()).await, 30);
}

#[tokio::test]
async fn a_store_of_the_first_release_needs_little_room_to_be_pruned() {
    let Some(disk) = Disk::of(48) else { return };
    first_release(&disk.store());
    let filler = fs::File::options().write(true).open(disk.top_up()).unwrap();
    let refusal = SqliteStore::open(disk.store()).err().unwrap();
    assert!(matches!(refusal, StoreError::Full { .. }), "{refusal}");

    filler.set_len(filler.metadata().unwrap().len() - MEBIBYTE).unwrap();
    let store = SqliteStore::open(disk.store()).unwrap();
    assert_eq!(prune_all(&store).await, 499);
    assert!(store.free_space().await.unwrap().unwrap() > 15 * MEBIBYTE);
    assert_eq!(store.journal(&"500".into()).await.unwrap(), ["0".repeat(40_000)]);
}

#[tokio::test]
async fn a_store_of_the_first_release_shrinks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    first_release(&path);
    let store = SqliteStore::open(&path).unwrap();
    assert_eq!(prune_all(&store).await, 499);
    assert!(fs::metadata(&path).unwrap().len() < MEBIBYTE);
}
