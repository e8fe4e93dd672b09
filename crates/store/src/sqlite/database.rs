//! One SQLite connection: opening, migrating, and running statements.

use std::fs::OpenOptions;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, ToSql, params_from_iter};

use super::presence::Presence;
use super::space::Reserve;
use crate::StoreError;
use crate::sql::{Cell, MIGRATIONS, Param, Row, Sql};

type Result<T> = std::result::Result<T, StoreError>;

/// "SUBA", in the file's header.
const APPLICATION_ID: i64 = 0x5355_4241;
const BUSY_TIMEOUT: Duration = Duration::from_secs(15);

/// Whether a commit waits until it is on the disk. The log is in order, so a sync covers the commits before it too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Durability {
    Unsynced,
    Synced,
}

pub(super) struct Database {
    pub(super) connection: Connection,
    place: String,
    presence: Option<Presence>,
    durability: Durability,
    /// Only the connection that writes has one.
    pub(super) reserve: Option<Reserve>,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let place = path.display().to_string();
        let failed = |error| StoreError::unavailable(&place, error);
        if !path.exists() {
            create_private(path).map_err(failed)?;
        }
        // SQLite takes a file of one byte for an empty one, and would overwrite it.
        if path.metadata().is_ok_and(|file| file.len() == 1) {
            return Err(StoreError::NotAStore { place });
        }
        let reserve = Reserve::beside(path).map_err(failed)?;
        let recognise = || -> Result<(Self, usize)> {
            let mut database = Self::connect(path, place.clone())?;
            let format = database.format()?;
            Ok((database, format))
        };
        // Nothing is written in or beside a file before it is known to be ours.
        let (mut database, format) = match recognise() {
            Err(StoreError::Full { .. }) => {
                reserve.release_enough_to_open();
                recognise()?
            }
            outcome => outcome?,
        };
        let presence = Presence::beside(path).map_err(failed)?;
        let _set_up = presence.set_up_lock().map_err(failed)?;
        if format == 0 {
            database.script("PRAGMA auto_vacuum = INCREMENTAL")?;
        }
        database.script("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA wal_autocheckpoint = 4000")?;
        match database.migrate() {
            Err(StoreError::Full { .. }) => {
                reserve.make_room(&mut database)?;
                database.migrate()?;
            }
            outcome => outcome?,
        }
        database.presence = Some(presence);
        database.reserve = Some(reserve);
        Ok(database)
    }

    pub(super) fn in_memory() -> Result<Self> {
        let mut database = Self::connect(Path::new(":memory:"), "in memory".into())?;
        database.migrate()?;
        Ok(database)
    }

    pub(super) fn reader(&self) -> Result<Self> {
        let path = self
            .connection
            .path()
            .ok_or_else(|| StoreError::unavailable(&self.place, "its path is not UTF-8"))?;
        Self::connect(Path::new(path), self.place.clone())
    }

    pub(super) fn connect(path: &Path, place: String) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection =
            Connection::open_with_flags(path, flags).map_err(|error| translate(&place, error))?;
        connection.busy_timeout(BUSY_TIMEOUT).map_err(|error| translate(&place, error))?;
        connection.set_prepared_statement_cache_capacity(128);
        let durability = Durability::Synced;
        let database = Self { connection, place, presence: None, durability, reserve: None };
        // With the planner's stability guarantee, binding new values never prepares a statement again.
        let stable_plans = rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG;
        database
            .connection
            .set_db_config(stable_plans, true)
            .map_err(|error| translate(&database.place, error))?;
        database.script("PRAGMA temp_store = MEMORY")?;
        Ok(database)
    }

    /// How many migrations the store has had.
    fn format(&mut self) -> Result<usize> {
        let header = "SELECT application_id, user_version, (SELECT COUNT(*) FROM sqlite_schema)
                      FROM pragma_application_id, pragma_user_version";
        let mut row = self
            .first(header, &[])?
            .ok_or_else(|| StoreError::unavailable(&self.place, "it has no header"))?;
        let application = row.int()?;
        let found = row.int()?;
        let tables = row.int()?;
        let place = self.place.clone();
        if application == 0 && found == 0 && tables == 0 {
            return Ok(0);
        }
        if application != APPLICATION_ID {
            return Err(StoreError::NotAStore { place });
        }
        match usize::try_from(found) {
            Ok(format) if format <= MIGRATIONS.len() => Ok(format),
            _ => Err(StoreError::NewerFormat { place, found, known: MIGRATIONS.len() as i64 }),
        }
    }

    fn migrate(&mut self) -> Result<()> {
        for (index, script) in MIGRATIONS.iter().enumerate().skip(self.format()?) {
            let script = format!(
                "{script}; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}",
                index + 1
            );
            self.transaction("BEGIN IMMEDIATE", |database| database.script(&script))?;
        }
        Ok(())
    }

    fn script(&self, statements: &str) -> Result<()> {
        self.connection.execute_batch(statements).map_err(|error| translate(&self.place, error))
    }

    /// Holds for the transactions from now on.
    pub(super) fn set_durability(&mut self, durability: Durability) -> Result<()> {
        if durability != self.durability {
            self.script(match durability {
                Durability::Unsynced => "PRAGMA synchronous = NORMAL",
                Durability::Synced => "PRAGMA synchronous = FULL",
            })?;
            self.durability = durability;
        }
        Ok(())
    }

    /// Runs `body` in a transaction that `begin` opens, and rolls back if anything fails.
    pub(super) fn transaction(
        &mut self,
        begin: &str,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.execute(begin, &[])?;
        let outcome = body(self).and_then(|()| self.execute("COMMIT", &[]));
        if !self.connection.is_autocommit() {
            let _ = self.execute("ROLLBACK", &[]);
        }
        outcome
    }

    pub(super) fn place(&self) -> &str {
        &self.place
    }
}

impl Sql for Database {
    fn execute(&mut self, statement: &str, params: &[Param<'_>]) -> Result<()> {
        let run = || self.connection.prepare_cached(statement)?.execute(params_from_iter(params));
        run().map(drop).map_err(|error| translate(&self.place, error))
    }

    fn query(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        let run = || -> rusqlite::Result<Vec<Row>> {
            let mut statement = self.connection.prepare_cached(statement)?;
            let columns = statement.column_count();
            let row = |row: &rusqlite::Row<'_>| {
                (0..columns).map(|index| cell(row, index)).collect::<rusqlite::Result<_>>()
            };
            statement
                .query_map(params_from_iter(params), row)?
                .map(|cells| cells.map(Row::new))
                .collect()
        };
        run().map_err(|error| translate(&self.place, error))
    }

    fn now(&mut self) -> Result<i64> {
        Ok(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
    }

    /// SQLite has one writer at a time.
    fn serialise_on(&mut self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// Other processes see every write in `data_version`.
    fn wake_others(&mut self) {}

    fn show_presence(&mut self, worker: &str, _lease: Duration) -> Result<()> {
        let Some(presence) = &mut self.presence else { return Ok(()) };
        presence.show(worker).map_err(|error| StoreError::unavailable(&self.place, error))
    }

    fn is_gone(&mut self, worker: &str) -> bool {
        self.presence.as_ref().is_some_and(|presence| presence.is_gone(worker))
    }
}

impl ToSql for Param<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Int(number) => number.to_sql(),
            Self::Text(text) => text.to_sql(),
            Self::Bytes(bytes) => bytes.to_sql(),
        }
    }
}

fn cell(row: &rusqlite::Row<'_>, index: usize) -> rusqlite::Result<Cell> {
    match row.get_ref(index)? {
        ValueRef::Null => Ok(Cell::Null),
        ValueRef::Integer(number) => Ok(Cell::Int(number)),
        ValueRef::Blob(bytes) => Ok(Cell::Bytes(bytes.to_vec())),
        _ => row.get(index).map(Cell::Text),
    }
}

/// Transcripts are private, and SQLite gives its side files the mode of the main one.
fn create_private(path: &Path) -> std::io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path).map(drop)
}

fn translate(place: &str, error: rusqlite::Error) -> StoreError {
    // SQLite has a code of its own for failing to make the index of its log longer.
    if error
        .sqlite_error()
        .is_some_and(|error| error.extended_code == rusqlite::ffi::SQLITE_IOERR_SHMSIZE)
    {
        return StoreError::Full { place: place.to_owned() };
    }
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => StoreError::unavailable(
            place,
            "the database is locked: another process holds it, perhaps a suspended one; resume or end that process",
        ),
        Some(ErrorCode::DiskFull) => StoreError::Full { place: place.to_owned() },
        Some(ErrorCode::NotADatabase) => StoreError::NotAStore { place: place.to_owned() },
        None
        | Some(ErrorCode::DatabaseCorrupt | ErrorCode::ConstraintViolation | ErrorCode::Unknown) => {
            StoreError::Damaged(format!("{place}: {error}"))
        }
        Some(_) => StoreError::unavailable(place, error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locked_store_points_to_another_process() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let holder = Database::open(&path).unwrap();
        let waiter = Database::open(&path).unwrap();
        waiter.connection.busy_timeout(Duration::ZERO).unwrap();
        holder.script("BEGIN IMMEDIATE").unwrap();
        let error = waiter.script("BEGIN IMMEDIATE").unwrap_err();
        assert!(error.is_transient());
        assert!(error.to_string().contains("another process holds it, perhaps a suspended one"));
    }
}
