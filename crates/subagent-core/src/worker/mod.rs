//! The part of a runtime that does the work.
//!
//! The [`dispatcher`] claims what is due, and gives each session a [`driver`] for as long as that has work. The
//! [`heartbeat`] tells other processes that this one lives.

mod approvals;
mod attachments;
mod avoided;
mod delivery;
mod dispatcher;
mod driver;
mod finish;
mod heartbeat;
mod held_tools;
mod interruption;
mod model_call;
mod program;
mod readiness;
mod reviews;
mod tool_calls;
mod waits;

use std::sync::Arc;

use crate::shared::Life;
use crate::{Error, Runtime, Work};
use dispatcher::Dispatcher;
use heartbeat::Heartbeat;

/// Work begins once `preparing` is done. The first lease is taken meanwhile.
pub(crate) async fn start(
    runtime: Runtime,
    preparing: impl Future<Output = Result<(), Error>>,
) -> Result<(), Error> {
    let shared = runtime.shared.clone();
    if shared.settings.work == Work::Nothing {
        preparing.await?;
        tokio::spawn(async move {
            shared.reaches(Life::Stopping).await;
            shared.life.send_replace(Life::Stopped);
        });
        return Ok(());
    }
    let (heartbeat, prepared) = tokio::join!(Heartbeat::first(shared.clone()), preparing);
    prepared?;
    let heartbeat = Arc::new(heartbeat?);
    tokio::spawn(async move {
        // The lease is renewed until the last tool has finished, or another worker would take its run for crashed.
        let beating = tokio::spawn(heartbeat.clone().keep_beating());
        Dispatcher::new(runtime, heartbeat).run().await;
        beating.abort();
        shared.life.send_replace(Life::Stopped);
    });
    Ok(())
}
