//! Running the long-lived parts, and stopping them in order.

use futures_util::future::join_all;
use subagent_protocol::Cancellation;

use crate::{Error, Result, Subagent};

impl Subagent {
    /// Runs the [services](crate::Builder::service) until `stop` completes or one of them ends, as when it fails.
    ///
    /// Then it lets each finish with its clients, and [shuts down](Self::shutdown). With no service, it is a worker.
    pub async fn serve(&self, stop: impl Future) -> Result<()> {
        let stopping = Cancellation::default();
        let services = self.0.services.iter().map(async |service| {
            let outcome = service.run(self.runtime().clone(), stopping.clone()).await;
            stopping.cancel();
            outcome
        });
        let stopper = async {
            tokio::select! {
                _ = stop => stopping.cancel(),
                () = stopping.cancelled() => {}
            }
        };
        let (outcomes, ()) = tokio::join!(join_all(services), stopper);
        self.shutdown().await;
        outcomes.into_iter().collect::<Result<(), _>>().map_err(Error::Service)
    }
}
