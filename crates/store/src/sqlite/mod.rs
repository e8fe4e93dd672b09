//! The embedded store.

mod database;
mod presence;
mod space;
#[cfg(test)]
mod tests;
mod thread;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use subagent_protocol::BoxFuture;

use self::database::{Database, Durability};
use self::space::Reserve;
use self::thread::{DatabaseThread, Role};
use crate::sql::{Backend, ForeignWrites, Sql, Transaction};
use crate::{StoreError, StoreFuture};

/// A [`Store`](crate::Store) in SQLite.
///
/// One thread commits whatever is queued in one transaction, and answers after the sync.
pub struct SqliteStore {
    // Dropped first, so that the writer is the last to close and folds the log into the file.
    reader: Option<DatabaseThread>,
    writer: DatabaseThread,
    foreign_writes: Arc<ForeignWrites>,
    /// A store in memory has none.
    file: Option<StoreFile>,
}

struct StoreFile {
    path: PathBuf,
    place: String,
    reserve: Reserve,
}

impl SqliteStore {
    /// Opens or creates the store in a file, and brings its format up to date. Several processes can share it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let foreign_writes = Arc::<ForeignWrites>::default();
        let database = Database::open(path.as_ref())?;
        let reader = database.reader()?;
        let file = database.reserve.clone().map(|reserve| StoreFile {
            path: database.connection.path().unwrap_or_default().into(),
            place: database.place().to_owned(),
            reserve,
        });
        Ok(Self {
            file,
            writer: DatabaseThread::start(database, Role::Writer(Some(foreign_writes.clone())))?,
            reader: Some(DatabaseThread::start(reader, Role::Reader)?),
            foreign_writes,
        })
    }

    /// Creates a store in memory, whose contents are lost when it is dropped.
    pub fn in_memory() -> Result<Self, StoreError> {
        let writer = DatabaseThread::start(Database::in_memory()?, Role::Writer(None))?;
        Ok(Self { reader: None, writer, foreign_writes: Arc::default(), file: None })
    }

    /// Copies the whole store in the file at `path` into `target`, and returns how many rows that was.
    ///
    /// It is one transaction, which compares every row with its source before it commits. It fails with
    /// [`StoreError::Invalid`] if a process is working on the file, or `target` is not empty. The file is kept.
    #[cfg(feature = "postgres")]
    pub async fn copy(
        path: impl Into<PathBuf>,
        target: &crate::PostgresStore,
    ) -> Result<u64, StoreError> {
        let path = path.into();
        let copy = move |target: &mut dyn Sql| {
            let mut rows = 0;
            // Taking the write lock keeps a process that starts meanwhile from changing the source.
            Database::open(&path)?.transaction("BEGIN IMMEDIATE", |source| {
                rows = crate::sql::copy::copy(source, target)?;
                Ok(())
            })?;
            Ok(rows)
        };
        target.write(copy).await
    }

    /// Does `work` outside any transaction, on a connection of its own.
    fn upkeep(
        &self,
        work: fn(&Reserve, &mut dyn Sql) -> Result<(), StoreError>,
    ) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let Some(file) = &self.file else { return Ok(()) };
            let database = Database::connect(&file.path, file.place.clone())?;
            let thread = DatabaseThread::start(database, Role::Upkeep)?;
            let reserve = file.reserve.clone();
            thread.submit(move |sql: &mut dyn Sql| work(&reserve, sql), Durability::Synced).await
        })
    }
}

impl Backend for SqliteStore {
    fn write<T: Send + 'static>(&self, transaction: impl Transaction<T>) -> StoreFuture<'_, T> {
        self.writer.submit(transaction, Durability::Synced)
    }

    /// All workers are on the file's machine, so a power cut that loses this write has ended them too.
    fn ownership_write<T: Send + 'static>(
        &self,
        transaction: impl Transaction<T>,
    ) -> StoreFuture<'_, T> {
        self.writer.submit(transaction, Durability::Unsynced)
    }

    fn read<T: Send + 'static>(&self, transaction: impl Transaction<T>) -> StoreFuture<'_, T> {
        self.reader.as_ref().unwrap_or(&self.writer).submit(transaction, Durability::Unsynced)
    }

    fn foreign_writes(&self, seen: u64) -> BoxFuture<'_, u64> {
        Box::pin(self.foreign_writes.after(seen))
    }

    fn make_room(&self) -> StoreFuture<'_, ()> {
        self.upkeep(Reserve::make_room)
    }

    fn shrink_files(&self) -> StoreFuture<'_, ()> {
        self.upkeep(Reserve::shrink)
    }

    fn free_bytes(&self) -> Option<u64> {
        self.file.as_ref()?.reserve.free_bytes()
    }
}
