//! Killing real processes at random instants, and counting what that broke.

mod audit;
mod batch;
mod clients;
mod provider;
mod report;
mod schedules;
mod storm;
mod tree;
mod workers;
mod workflows;

use std::path::PathBuf;
use std::time::SystemTime;

pub use batch::batch;
pub use report::{Fault, Report};
use serde_json::{Value, json};
pub use storm::mix;
use subagent_store::RunRecord;
use subagent_testkit::PostgresServer;

use crate::Result;

const LEASE_SECONDS: u64 = 2;

/// What to break, and how often.
pub struct Plan {
    /// The `subagent` under test.
    pub binary: PathBuf,
    /// How many times a process gets SIGKILL.
    pub kills: usize,
    /// How many workers share the store.
    pub workers: usize,
    /// Decides the work, the victims and the delays. The system's scheduling still differs from run to run.
    pub seed: u64,
    /// With a server, the store is there, the server is crashed too, and workers are paused past their lease.
    pub postgres: Option<PostgresServer>,
}

impl Plan {
    /// The `store` section for an empty store.
    fn fresh_store(&self) -> Result<Value> {
        Ok(match &self.postgres {
            Some(server) => json!({"url": server.fresh_database()?, "leaseSeconds": LEASE_SECONDS}),
            None => json!({}),
        })
    }
}

/// The runs whose goal starts with `name=`, each with the word after that.
fn tagged<'a>(
    runs: &'a [RunRecord],
    name: &'a str,
) -> impl Iterator<Item = (&'a str, &'a RunRecord)> {
    runs.iter().filter_map(move |run| {
        let word = run.task.split_whitespace().next()?;
        Some((word.strip_prefix(name)?.strip_prefix('=')?, run))
    })
}

/// The time in Unix milliseconds.
fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}
