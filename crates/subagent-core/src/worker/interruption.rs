//! Giving an effect up at a kill, a deadline or a shutdown.

use std::time::Duration;

use tokio::time::Instant;

use super::driver::Driver;
use crate::shared::Life;

/// Why an effect was given up.
#[derive(Debug)]
pub(super) enum Interruption {
    Stop,
    Deadline(i64),
    Shutdown,
}

impl Driver {
    /// Runs an effect until a kill, the run's deadline or a shutdown.
    pub(super) async fn guarded<T>(
        &self,
        effect: impl Future<Output = T>,
    ) -> Result<T, Interruption> {
        self.guarded_with_grace(Duration::ZERO, effect).await
    }

    /// Like [`guarded`](Self::guarded), but at a shutdown the effect has `grace` to finish.
    pub(super) async fn guarded_with_grace<T>(
        &self,
        grace: Duration,
        effect: impl Future<Output = T>,
    ) -> Result<T, Interruption> {
        tokio::select! {
            biased;
            () = self.stop_order() => Err(Interruption::Stop),
            value = effect => Ok(value),
            deadline = self.deadline() => Err(Interruption::Deadline(deadline)),
            () = self.shutdown(grace) => Err(Interruption::Shutdown),
        }
    }

    /// Makes the cause known to the state, which decides what comes of it.
    pub(super) fn interrupted(&mut self, interruption: Interruption) {
        tracing::debug!(?interruption, "interrupted");
        match interruption {
            Interruption::Stop => self.state.stop_noticed(),
            // The timer and the clock round differently.
            Interruption::Deadline(at) => self.clock = (self.now().max(at), Instant::now()),
            Interruption::Shutdown => {}
        }
    }

    async fn stop_order(&self) {
        let open = self.state.session().header();
        let mut orders = self.stop_orders.clone();
        let _ = orders.wait_for(|runs| open.is_some_and(|open| runs.contains(&open.run))).await;
    }

    async fn deadline(&self) -> i64 {
        let Some(deadline) = self.state.session().deadline() else {
            return std::future::pending().await;
        };
        let left = deadline.saturating_sub(self.now()).max(0).unsigned_abs();
        tokio::time::sleep(Duration::from_millis(left)).await;
        deadline
    }

    async fn shutdown(&self, grace: Duration) {
        self.shared().reaches(Life::Stopping).await;
        tokio::time::sleep(grace).await;
    }
}
