//! A database that is far away.

use std::time::Duration;

use serde_json::json;
use subagent_lab::{Gateway, Relay, Rig, round_trips_to_first_request};
use subagent_testkit::{MockServer, Reply};

use super::{BINARY, postgres};

#[tokio::test]
async fn a_warm_server_goes_on_working_when_postgres_gets_200_ms_slower_each_way() {
    let Some(server) = postgres() else { return };
    let relay = Relay::start(server.port()).unwrap();
    let direct = server.fresh_database().unwrap();
    let url = direct.replace(&format!(":{}/", server.port()), &format!(":{}/", relay.port()));
    assert_ne!(url, direct);
    let model = MockServer::new([Reply::text("the quick answer"), Reply::text("the slow answer")]);
    let rig = Rig::new(BINARY, &model, Gateway::settings(json!({"store": {"url": url}}))).unwrap();
    let gateway = Gateway::start(&rig).await.unwrap();
    let answer = async || {
        let task = json!({"goal": "g", "instructions": "Answer.", "allowed_tools": []});
        let run = gateway.submit("/v1/runs", task).await.unwrap();
        gateway.outcome(&run).await.unwrap().output
    };
    assert_eq!(answer().await, "the quick answer");

    // A heartbeat now takes longer than the time between two.
    relay.set_delay(Duration::from_millis(200));
    assert_eq!(answer().await, "the slow answer", "{}", gateway.process.stderr());
    assert_eq!(model.request_count(), 2);
}

#[tokio::test]
async fn a_new_run_asks_its_model_after_eight_round_trips() {
    let Some(server) = postgres() else { return };
    let counts = round_trips_to_first_request(BINARY.as_ref(), &server, 11).await.unwrap();
    // Two to accept the run, four to claim it, and two to commit its start. A heartbeat adds to some samples.
    assert!(counts.contains(&8), "{counts:?}");
}
