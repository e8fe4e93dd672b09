//! How often a warm server waits for PostgreSQL before a new run asks its model.

use std::path::Path;
use std::time::Duration;

use serde_json::json;
use subagent_testkit::{MockServer, PostgresServer, Reply};

use crate::{Gateway, Relay, Result, Rig, until};

/// Enough for each connection of the pool to have prepared each statement.
const WARM_UP_RUNS: usize = 20;
/// Each way. It keeps an early answer from splitting requests that were sent together.
const DELAY: Duration = Duration::from_millis(2);
/// After so long with no traffic, the server has done all that follows a run's end.
const QUIET: Duration = Duration::from_millis(100);

/// For each of `samples` runs, the round trips from posting it to `serve` until the model has its request.
///
/// All connections count, so a heartbeat or a periodic look for work adds to a sample that it falls in.
pub async fn round_trips_to_first_request(
    binary: &Path,
    server: &PostgresServer,
    samples: usize,
) -> Result<Vec<usize>> {
    let relay = Relay::start(server.port())?;
    let direct = server.fresh_database()?;
    let url = direct.replace(&format!(":{}/", server.port()), &format!(":{}/", relay.port()));
    let counter = relay.clone();
    // The model's answer is the count when it was asked.
    let model = MockServer::from_fn(move |_| Reply::text(counter.round_trips().to_string()));
    let rig = Rig::new(binary, &model, Gateway::settings(json!({"store": {"url": url}})))?;
    let gateway = Gateway::start(&rig).await?;
    let task = json!({"goal": "Count.", "instructions": "Be brief.", "allowed_tools": ["read"]});
    let count = async || -> Result<usize> {
        let (before, asked) = (relay.round_trips(), model.request_count());
        let run = gateway.submit("/v1/runs", &task).await?;
        // Waiting for the outcome reads the store, which is no part of starting the run.
        until("the model's request", async || Ok((model.request_count() > asked).then_some(())))
            .await?;
        let output = gateway.outcome(&run).await?.output;
        let after: usize = output.parse().map_err(|_| format!("a run answered {output:?}"))?;
        Ok(after - before)
    };
    for _ in 0..WARM_UP_RUNS {
        count().await?;
    }
    relay.set_delay(DELAY);
    let mut counts = Vec::new();
    for _ in 0..samples {
        until("the server to be idle", async || {
            let before = relay.round_trips();
            tokio::time::sleep(QUIET).await;
            Ok((relay.round_trips() == before).then_some(()))
        })
        .await?;
        counts.push(count().await?);
    }
    Ok(counts)
}
