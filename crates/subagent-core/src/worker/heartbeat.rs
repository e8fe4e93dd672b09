//! Renewing this worker's lease, and freeing what dead workers held.

use std::sync::Arc;
use std::time::Duration;

use subagent_store::StoreError;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::shared::Shared;

const PERIOD: Duration = Duration::from_millis(500);

pub(super) struct Heartbeat {
    shared: Arc<Shared>,
    /// When the last heartbeat that worked was sent.
    renewed_at: watch::Sender<Instant>,
    /// The store's failure that was last reported, until the store works again.
    failure: watch::Sender<Option<StoreError>>,
}

impl Heartbeat {
    pub(super) async fn first(shared: Arc<Shared>) -> Result<Self, StoreError> {
        let heartbeat = Self {
            shared,
            renewed_at: watch::Sender::new(Instant::now()),
            failure: watch::Sender::new(None),
        };
        heartbeat.beat().await?;
        Ok(heartbeat)
    }

    /// How long from one heartbeat to the next.
    pub(super) fn period(&self) -> Duration {
        (self.shared.settings.lease / 4).clamp(Duration::from_millis(1), PERIOD)
    }

    pub(super) async fn keep_beating(self: Arc<Self>) {
        loop {
            tokio::time::sleep(self.period()).await;
            match self.beat().await {
                Ok(freed_work) if freed_work || self.failure.borrow().is_some() => {
                    self.shared.work_is_due.notify_one();
                }
                Ok(_) => {}
                Err(error) => self.store_failed(error),
            }
        }
    }

    /// Renews a lease that is running out, as after a pause. What a worker claims without one counts as crashed.
    pub(super) async fn ensure_lease(&self) -> Result<(), StoreError> {
        let age = self.renewed_at.borrow().elapsed();
        if age > self.shared.settings.lease / 2 {
            self.beat().await?;
        }
        Ok(())
    }

    /// Returns whether work was freed.
    async fn beat(&self) -> Result<bool, StoreError> {
        let shared = &self.shared;
        let sent_at = Instant::now();
        let freed_work = shared.store.heartbeat(&shared.worker_id, shared.settings.lease).await?;
        self.renewed_at.send_replace(sent_at);
        Ok(freed_work)
    }

    /// Says once that the store fails.
    pub(super) fn store_failed(&self, error: StoreError) {
        if self.failure.send_replace(Some(error.clone())).as_ref() != Some(&error) {
            tracing::error!("{error}");
        }
    }

    pub(super) fn store_worked(&self) {
        if self.failure.send_replace(None).is_some() {
            tracing::warn!("the store works again");
        }
    }
}
