#![doc = include_str!("../README.md")]

pub mod chaos;
mod gateway;
mod process;
mod relay;
mod rig;
mod round_trips;

use std::time::{Duration, Instant};

pub use gateway::Gateway;
pub use process::{MS_PER_TICK, Process, survivors};
pub use relay::Relay;
pub use rig::{Rig, binary_beside_this_one, is_for_summary, tag, task, window_settings};
pub use round_trips::round_trips_to_first_request;

/// Every failure here ends the experiment, so only its message matters.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// How long anything that must happen may take on an overloaded machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks `probe` again and again until it finds something, and fails after [`PATIENCE`].
pub async fn until<T>(what: &str, probe: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    within(PATIENCE, probe).await?.ok_or_else(|| format!("gave up waiting for {what}").into())
}

/// Like [`until`], but gives `None` after `limit`.
pub async fn within<T>(
    limit: Duration,
    mut probe: impl AsyncFnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let start = Instant::now();
    loop {
        let found = probe().await?;
        if found.is_some() || start.elapsed() > limit {
            return Ok(found);
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
