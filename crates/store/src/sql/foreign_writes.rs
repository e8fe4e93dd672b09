use std::sync::atomic::{AtomicU64, Ordering};

use event_listener::Event;

/// Counts the times that another process may have written.
#[derive(Default)]
pub(crate) struct ForeignWrites {
    count: AtomicU64,
    raised: Event,
}

impl ForeignWrites {
    pub(crate) async fn after(&self, seen: u64) -> u64 {
        loop {
            let raised = self.raised.listen();
            let count = self.count.load(Ordering::SeqCst);
            if count != seen {
                return count;
            }
            raised.await;
        }
    }

    pub(crate) fn raise(&self) {
        self.count.fetch_add(1, Ordering::SeqCst);
        self.raised.notify(usize::MAX);
    }
}
