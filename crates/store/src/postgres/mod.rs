//! The store that several machines share.

mod connection;
mod dialect;
mod failure;
mod listener;
mod pool;
mod schema;
mod target;
#[cfg(test)]
mod tests;
mod tls;
mod transaction;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use futures_channel::oneshot;
use subagent_protocol::BoxFuture;

use self::connection::Connection;
use self::pool::{Kind, Pool};
use self::target::Target;
use crate::sql::{Backend, ForeignWrites, Transaction};
use crate::{StoreError, StoreFuture};

/// Connections for ordinary calls. Heartbeats and the listener have one more each.
const CONNECTIONS: u32 = 4;
/// The lease that is assumed until a heartbeat names one.
const USUAL_LEASE: Duration = Duration::from_secs(30);
/// What errors call the store before its URL, which may hold a password, has been read.
const UNKNOWN_PLACE: &str = "in PostgreSQL";

/// A [`Store`](crate::Store) in PostgreSQL, which any number of workers can share.
///
/// It has threads of its own, so it works under any async runtime. Calls that are in flight together take effect in
/// any order.
///
/// ```no_run
/// # async fn example() -> Result<(), subagent_store::StoreError> {
/// let url = "postgres://agents@db.example.com/agents?sslmode=verify-full";
/// let store = subagent_store::PostgresStore::connect(url).await?;
/// # Ok(()) }
/// ```
pub struct PostgresStore {
    shared: Arc<Shared>,
    calls: Pool,
    heartbeats: Pool,
}

struct Shared {
    target: Target,
    /// Sent with each hint, so that a store can tell its own.
    id: String,
    foreign_writes: ForeignWrites,
    /// How long the server lets this process stall inside a transaction.
    stall_limit_ms: AtomicU64,
}

impl PostgresStore {
    /// Connects to a `postgres://` URL, and creates the tables or brings their format up to date.
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        let url = url.to_owned();
        let (reply, answer) = oneshot::channel();
        // Reading the URL also reads certificate files, so that too is kept off the caller's thread.
        spawn_thread(UNKNOWN_PLACE, move || {
            let _ = reply.send(set_up(&url));
        })?;
        let shared =
            answer.await.map_err(|error| StoreError::unavailable(UNKNOWN_PLACE, error))??;
        listener::start(&shared)?;
        Ok(Self {
            calls: Pool::start(&shared, CONNECTIONS)?,
            heartbeats: Pool::start(&shared, 1)?,
            shared,
        })
    }

    /// Returns the server and the database, as a URL with no password.
    pub fn place(&self) -> &str {
        &self.shared.target.place
    }
}

/// Reads the URL, and creates the tables or brings their format up to date. It blocks.
fn set_up(url: &str) -> Result<Arc<Shared>, StoreError> {
    let shared = Shared {
        target: Target::parse(url, |name| std::env::var(name).ok())?,
        id: uuid::Uuid::new_v4().simple().to_string(),
        foreign_writes: ForeignWrites::default(),
        stall_limit_ms: transaction::stall_limit_ms(USUAL_LEASE).into(),
    };
    let mut connection =
        Connection::open(&shared.target, |_| {}).map_err(|failure| failure.error)?;
    schema::migrate(&mut connection, &shared).map_err(|failure| failure.error)?;
    connection.close();
    Ok(Arc::new(shared))
}

fn spawn_thread(place: &str, body: impl FnOnce() + Send + 'static) -> Result<(), StoreError> {
    match std::thread::Builder::new().name("subagent-store".into()).spawn(body) {
        Ok(_) => Ok(()),
        Err(error) => Err(StoreError::unavailable(place, error)),
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("PostgresStore").field(&self.place()).finish()
    }
}

impl Backend for PostgresStore {
    fn write<T: Send + 'static>(&self, transaction: impl Transaction<T>) -> StoreFuture<'_, T> {
        self.calls.submit(self.place(), Kind::Write, transaction)
    }

    fn urgent_write<T: Send + 'static>(
        &self,
        transaction: impl Transaction<T>,
    ) -> StoreFuture<'_, T> {
        self.heartbeats.submit(self.place(), Kind::Write, transaction)
    }

    fn read<T: Send + 'static>(&self, transaction: impl Transaction<T>) -> StoreFuture<'_, T> {
        self.calls.submit(self.place(), Kind::Read, transaction)
    }

    fn foreign_writes(&self, seen: u64) -> BoxFuture<'_, u64> {
        Box::pin(self.shared.foreign_writes.after(seen))
    }
}
