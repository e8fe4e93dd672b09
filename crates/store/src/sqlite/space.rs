//! Room on the disk: a reserve that lets a full store be pruned, and giving space back.
//!
//! A deletion is a write too. It needs room in the log, and emptying the log needs room in the main file, up to the
//! log's own size. So a file of that size is held, and given up when pruning finds the disk full.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use crate::StoreError;
use crate::sql::Sql;

type Result<T> = std::result::Result<T, StoreError>;

const MEBIBYTE: u64 = 1 << 20;
/// What the reserve holds beyond the size of the log.
const MARGIN: u64 = MEBIBYTE;
const GROWTH_STEP: u64 = 256 << 10;
const LARGEST_RESERVE: u64 = 64 * MEBIBYTE;
/// Enough for the index of the log, which SQLite must write before it can read.
const ROOM_TO_OPEN: u64 = 128 << 10;
/// The value of `auto_vacuum` with which a file can shrink in place.
const INCREMENTAL: i64 = 2;
/// A store is rewritten by way of memory up to this size, since the temporary folder may be on the full disk.
const LARGEST_COPY_IN_MEMORY: i64 = 256 << 20;

#[derive(Clone)]
pub(super) struct Reserve {
    file: PathBuf,
    log: PathBuf,
}

impl Reserve {
    pub(super) fn beside(store: &Path) -> io::Result<Self> {
        let store = store.canonicalize()?.into_os_string();
        let with_suffix = |suffix| {
            let mut path = store.clone();
            path.push(suffix);
            PathBuf::from(path)
        };
        Ok(Self { file: with_suffix("-workers/reserve"), log: with_suffix("-wal") })
    }

    /// Brings the reserve up to the size that the log calls for. With no room for that, it stays as it is.
    pub(super) fn grow(&self) {
        let held = size(&self.file);
        let wanted = self.wanted();
        if held < wanted
            && let Ok(file) = self.open()
            && allocate(&file, wanted).is_err()
        {
            // A failed allocation can keep part of what it asked for.
            let _ = file.set_len(held);
        }
    }

    /// Gives up what the log no longer calls for.
    pub(super) fn trim(&self) {
        let wanted = self.wanted();
        if size(&self.file) > wanted {
            self.shorten_to(wanted);
        }
    }

    fn wanted(&self) -> u64 {
        LARGEST_RESERVE.min(size(&self.log).next_multiple_of(GROWTH_STEP) + MARGIN)
    }

    pub(super) fn release_enough_to_open(&self) {
        self.shorten_to(size(&self.file).saturating_sub(ROOM_TO_OPEN));
    }

    /// Gives up the reserve, and empties the log into the main file.
    pub(super) fn make_room(&self, sql: &mut dyn Sql) -> Result<()> {
        self.shorten_to(0);
        empty_log(sql)
    }

    /// Returns the pages that the store no longer uses to the file system.
    pub(super) fn shrink(&self, sql: &mut dyn Sql) -> Result<()> {
        let outcome = self.drop_free_pages(sql);
        // Also after a failure, which leaves a log as long as the disk allowed.
        let emptied = self.with_room(sql, empty_log);
        self.trim();
        self.grow();
        outcome.and(emptied)
    }

    fn drop_free_pages(&self, sql: &mut dyn Sql) -> Result<()> {
        let mut free = sql.number("PRAGMA freelist_count", &[])?;
        if free > 0 && sql.number("PRAGMA auto_vacuum", &[])? != INCREMENTAL {
            return self.with_room(sql, rewrite);
        }
        while free > 0 {
            self.with_room(sql, |sql| sql.query("PRAGMA incremental_vacuum(64)", &[]).map(drop))?;
            free -= 64;
        }
        Ok(())
    }

    fn with_room(&self, sql: &mut dyn Sql, work: fn(&mut dyn Sql) -> Result<()>) -> Result<()> {
        match work(sql) {
            Err(StoreError::Full { .. }) => {
                self.make_room(sql)?;
                work(sql)
            }
            outcome => outcome,
        }
    }

    fn shorten_to(&self, length: u64) {
        if let Ok(file) = self.open() {
            let _ = file.set_len(length);
        }
    }

    fn open(&self) -> io::Result<File> {
        OpenOptions::new().write(true).create(true).truncate(false).open(&self.file)
    }

    /// How many bytes the disk has left for this user, if that can be found out.
    pub(super) fn free_bytes(&self) -> Option<u64> {
        free_bytes(self.log.parent()?)
    }
}

fn empty_log(sql: &mut dyn Sql) -> Result<()> {
    sql.query("PRAGMA wal_checkpoint(TRUNCATE)", &[]).map(drop)
}

/// A file of the first release cannot shrink in place until it has been written anew, once.
fn rewrite(sql: &mut dyn Sql) -> Result<()> {
    let pages = sql.number("PRAGMA page_count", &[])? - sql.number("PRAGMA freelist_count", &[])?;
    if pages * sql.number("PRAGMA page_size", &[])? > LARGEST_COPY_IN_MEMORY {
        sql.query("PRAGMA temp_store = FILE", &[])?;
    }
    sql.query("PRAGMA auto_vacuum = INCREMENTAL", &[])?;
    sql.execute("VACUUM", &[])
}

fn size(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |file| file.len())
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn allocate(file: &File, length: u64) -> io::Result<()> {
    Ok(rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, length)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn allocate(file: &File, length: u64) -> io::Result<()> {
    file.set_len(length)
}

#[cfg(unix)]
fn free_bytes(folder: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(not(unix))]
fn free_bytes(_folder: &Path) -> Option<u64> {
    None
}
