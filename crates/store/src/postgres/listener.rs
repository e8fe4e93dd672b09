//! Hears other workers' hints, and makes up for those that are lost.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::connection::Connection;
use super::failure::Failure;
use super::{Shared, spawn_thread};
use crate::StoreError;

pub(super) const CHANNEL: &str = "subagent";

/// Hints are lost with a connection, and a claim skips rows that are locked, so workers also look this often.
const POLL: Duration = Duration::from_secs(1);

pub(super) fn start(shared: &Arc<Shared>) -> Result<(), StoreError> {
    let store = Arc::downgrade(shared);
    spawn_thread(&shared.target.place, move || serve(&store))
}

fn serve(store: &Weak<Shared>) {
    let mut connection = None;
    while let Some(shared) = store.upgrade() {
        connection = listen(connection, &shared).ok();
        shared.foreign_writes.raise();
        drop(shared);
        match &connection {
            Some(connection) => connection.idle(POLL),
            None => std::thread::sleep(POLL),
        }
    }
    if let Some(connection) = connection {
        connection.close();
    }
}

/// Listening again changes nothing, and shows whether the connection lives.
fn listen(connection: Option<Connection>, shared: &Arc<Shared>) -> Result<Connection, Failure> {
    let store = Arc::downgrade(shared);
    let on_hint = move |sender: &str| {
        if let Some(shared) = store.upgrade()
            && shared.id != sender
        {
            shared.foreign_writes.raise();
        }
    };
    let mut connection = match connection {
        Some(connection) => connection,
        None => Connection::open(&shared.target, on_hint)?,
    };
    connection.send_script(format!("LISTEN {CHANNEL}"));
    connection.answer()?;
    Ok(connection)
}
