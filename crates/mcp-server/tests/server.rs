//! The server, as a host meets it over a pipe.
#![cfg(test)]

use futures_util::future::join_all;
use serde_json::{Value, json};
use subagent_core::{Agent, Runtime, RuntimeBuilder, Service, Spawn};
use subagent_mcp_server::{McpServer, McpServerError};
use subagent_plan::SandboxMode;
use subagent_protocol::{Cancellation, RunId, Status, Task};
use subagent_store::{PostgresStore, SqliteStore, Store};
use subagent_testkit::{PostgresServer, Reply, ScriptedModel};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines};
use tokio::task::JoinHandle;

const PIPE_BYTES: usize = 1 << 20;

/// Its children never end by themselves.
fn builder_on(store: impl Store + 'static) -> RuntimeBuilder {
    Runtime::builder(store)
        .model(ScriptedModel::from_fn(|_| Reply::hang()))
        .session_tools(subagent_delegation::tools())
}

fn builder(agents: Vec<Agent>) -> RuntimeBuilder {
    let mut builder = builder_on(SqliteStore::in_memory().unwrap());
    for agent in agents {
        builder = builder.agent(agent);
    }
    builder
}

struct Client {
    requests: DuplexStream,
    answers: Lines<BufReader<DuplexStream>>,
    sent: u64,
    runtime: Runtime,
    stop: Cancellation,
    serving: JoinHandle<Result<Vec<RunId>, McpServerError>>,
}

impl Client {
    async fn connect(builder: RuntimeBuilder) -> Self {
        let (requests, input) = tokio::io::duplex(PIPE_BYTES);
        let (output, answers) = tokio::io::duplex(PIPE_BYTES);
        let server = McpServer::new(input, output);
        let runtime = server.attach(builder).build().await.unwrap();
        let stop = Cancellation::default();
        let serving = tokio::spawn({
            let (runtime, stop) = (runtime.clone(), stop.clone());
            async move { server.serve(&runtime, &stop).await }
        });
        let answers = BufReader::new(answers).lines();
        let mut client = Self { requests, answers, sent: 0, runtime, stop, serving };
        let info = json!({"name": "test", "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info});
        client.send("initialize", hello).await;
        client.receive().await;
        client
    }

    async fn send(&mut self, method: &str, params: Value) {
        self.sent += 1;
        let request =
            json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params});
        self.requests.write_all(format!("{request}\n").as_bytes()).await.unwrap();
    }

    async fn receive(&mut self) -> Value {
        let answer: Value = self.answers.next_line().await.unwrap().unwrap().parse().unwrap();
        answer["result"]["structuredContent"].clone()
    }

    async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.send("tools/call", json!({"name": tool, "arguments": arguments})).await;
        self.receive().await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn many_spawns_at_once_keep_the_child_limit_on_sqlite() {
    spawn_many_at_once(builder(vec![])).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn many_spawns_at_once_keep_the_child_limit_on_postgres() {
    if let Some(reason) = PostgresServer::missing() {
        return subagent_tests::skip("the MCP server on PostgreSQL", &reason);
    }
    let server = PostgresServer::start().unwrap();
    let store = PostgresStore::connect(&server.fresh_database().unwrap()).await.unwrap();
    spawn_many_at_once(builder_on(store)).await;
}

async fn spawn_many_at_once(builder: RuntimeBuilder) {
    let mut client = Client::connect(builder).await;
    // Awaited children do not count.
    client.call("subagent_run", json!({"goal": "g", "slug": "general", "wait_seconds": 0})).await;
    for _ in 0..64 {
        client
            .send("tools/call", json!({"name": "sessions_spawn", "arguments": {"task": "t"}}))
            .await;
    }
    let mut accepted = Vec::new();
    for _ in 0..64 {
        let answer = client.receive().await;
        if answer["status"] == "accepted" {
            assert_eq!(answer["warnings"], json!([]));
            accepted.push(answer["runId"].clone());
        } else {
            assert_eq!(answer["status"], "forbidden");
            assert!(answer["error"].as_str().unwrap().contains("maxChildrenPerAgent"), "{answer}");
        }
    }
    assert_eq!(accepted.len(), 5);
    let listed = client.call("subagents", json!({"action": "list", "offset": 3})).await;
    assert_eq!(listed["subagents"].as_array().unwrap().len(), 6);

    let kill = json!({"action": "kill", "target": accepted[0]});
    assert_eq!(client.call("subagents", kill.clone()).await["killed"], json!([accepted[0]]));
    assert_eq!(client.call("subagents", kill).await["status"], "already over");
    assert_eq!(client.call("sessions_spawn", json!({"task": "t"})).await["status"], "accepted");
}

#[tokio::test]
async fn the_store_itself_keeps_the_limit_of_each_host() {
    let runtime = builder(vec![]).build().await.unwrap();
    let spawn = Spawn::background(Task::new("t"));
    for host in ["one".into(), "another".into()] {
        let outcomes = join_all((0..64).map(|_| runtime.spawn_for_host(&host, &spawn))).await;
        assert_eq!(outcomes.iter().flatten().count(), 5);
    }
}

#[tokio::test]
async fn a_host_is_held_to_the_rules_of_its_own_agent() {
    let [mut main, mut open, mut bare, closed] =
        ["main", "open", "bare", "closed"].map(|id| Agent::new(id, "."));
    main.sandbox = SandboxMode::All;
    main.subagents.require_agent_id = true;
    main.subagents.allow_agents = Some(vec!["open".into(), "bare".into()]);
    main.subagents.max_children = 1;
    open.sandbox = SandboxMode::All;
    bare.sandbox = SandboxMode::Off;
    let mut client = Client::connect(builder(vec![main, open, bare, closed])).await;
    let accepted = client.call("sessions_spawn", json!({"task": "t", "agentId": "Open"})).await;
    assert_eq!(accepted["status"], "accepted", "{accepted}");
    for (agent, rule) in [
        ("", "requireAgentId"),
        ("closed", "allowAgents"),
        ("bare", "sandbox off"),
        ("open", "maxChildrenPerAgent"),
    ] {
        let answer = client.call("sessions_spawn", json!({"task": "t", "agentId": agent})).await;
        assert_eq!(answer["status"], "forbidden");
        assert!(answer["error"].as_str().unwrap().contains(rule), "{answer}");
    }
}

#[tokio::test]
async fn stopping_kills_awaited_runs_and_leaves_those_in_the_background() {
    let mut client = Client::connect(builder(vec![])).await;
    let task = json!({"goal": "g", "slug": "general", "wait_seconds": 0});
    let awaited = client.call("subagent_run", task).await;
    let background = client.call("sessions_spawn", json!({"task": "t"})).await;
    client.stop.cancel();
    assert_eq!(json!(client.serving.await.unwrap().unwrap()), json!([background["runId"]]));
    let awaited = awaited["results"][0]["run_id"].as_str().unwrap().into();
    assert_eq!(client.runtime.result(&awaited).await.unwrap().status, Status::Killed);
}

#[tokio::test]
async fn a_server_that_is_set_up_wrongly_says_so() {
    let server = McpServer::new(tokio::io::empty(), tokio::io::sink());
    let stop = Cancellation::default();
    let unlimited = builder(vec![]).build().await.unwrap();
    assert!(matches!(server.serve(&unlimited, &stop).await, Err(McpServerError::NotAttached)));

    let bare = Runtime::builder(SqliteStore::in_memory().unwrap());
    let bare = server.attach(bare).build().await.unwrap();
    assert!(matches!(server.serve(&bare, &stop).await, Err(McpServerError::NoDelegation)));

    let runtime = server.attach(builder(vec![])).build().await.unwrap();
    assert!(server.serve(&runtime, &stop).await.unwrap().is_empty());
    assert!(matches!(server.serve(&runtime, &stop).await, Err(McpServerError::AlreadyRun)));
}
