//! Work that keeps its order on each route, and waits for no other route.

use std::collections::HashMap;

use subagent_protocol::Route;
use tokio::task::JoinHandle;

/// The last task of each route that is busy.
#[derive(Default)]
pub(crate) struct Lanes(HashMap<Route, JoinHandle<()>>);

impl Lanes {
    pub(crate) fn queue(&mut self, route: Route, work: impl Future<Output = ()> + Send + 'static) {
        self.0.retain(|_, task| !task.is_finished());
        let before = self.0.remove(&route);
        let task = tokio::spawn(async move {
            if let Some(before) = before {
                let _ = before.await;
            }
            work.await;
        });
        self.0.insert(route, task);
    }

    /// Waits until all that was queued is done.
    pub(crate) async fn finish(self) {
        for task in self.0.into_values() {
            let _ = task.await;
        }
    }
}
