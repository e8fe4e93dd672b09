use serde_json::json;
use subagent_core::Service;
use subagent_gateway::Gateway;
use subagent_protocol::Cancellation;

use crate::support::{PATIENCE, TOKEN, answer, builder};

#[tokio::test]
async fn a_bound_gateway_asks_for_approvals_and_serves_once_until_it_is_stopped() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let service = Gateway::new(TOKEN).bind(listener);
    let folder = tempfile::tempdir().unwrap();
    let runtime = service.attach(builder(&folder).attended(false)).build().await.unwrap();
    let stop = Cancellation::default();

    let client = async {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let task = json!({"goal": "Write", "slug": "general"}).to_string();
        let request = client.post(format!("{url}/v1/runs")).bearer_auth(TOKEN).body(task);
        assert_eq!(answer(request).await.0, 202);
        while runtime.approvals().await.unwrap().is_empty() {
            tokio::task::yield_now().await;
        }
        stop.cancel();
    };
    let both = async { tokio::join!(service.run(runtime.clone(), stop.clone()), client) };
    tokio::time::timeout(PATIENCE, both).await.unwrap().0.unwrap();

    let again = service.run(runtime.clone(), stop).await.unwrap_err();
    assert_eq!(again.to_string(), "this gateway has been run; bind a new one");
    runtime.shutdown().await;
}
