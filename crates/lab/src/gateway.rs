//! A running `serve`, and a client of its HTTP API.

use std::net::{Ipv4Addr, TcpListener};

use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use subagent_protocol::RunResult;

use crate::{PATIENCE, Process, Result, Rig, until};

pub(crate) const TOKEN: &str = "the-token-of-a-lab-on-loopback-0123456789";

/// `serve` on a free port of loopback.
pub struct Gateway {
    /// The server.
    pub process: Process,
    client: Client,
    url: String,
}

impl Gateway {
    /// Adds the client's token to the `settings` of a rig.
    pub fn settings(mut settings: Value) -> Value {
        settings["gateway"] = json!({"auth": {"token": TOKEN}});
        settings
    }

    /// Starts it in a rig that has those [`settings`](Self::settings), and waits until it answers.
    pub async fn start(rig: &Rig) -> Result<Self> {
        Self::start_by(|flags| rig.start(flags)).await
    }

    /// The same, with another way to start the binary.
    pub async fn start_by(start: impl Fn(&[&str]) -> Result<Process>) -> Result<Self> {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let mut process = start(&["serve", "--port", &address.port().to_string()])?;
        let client = Client::builder().no_proxy().timeout(PATIENCE).build()?;
        let url = format!("http://{address}");
        until("the gateway", async || {
            process.check_alive()?;
            Ok(client.get(format!("{url}/healthz")).send().await.ok())
        })
        .await?;
        Ok(Self { process, client, url })
    }

    /// The whole body of a successful answer.
    pub async fn get(&self, path: &str) -> Result<String> {
        self.send(self.client.get(format!("{}{path}", self.url))).await
    }

    /// Posts JSON, and returns the JSON of a successful answer.
    async fn post(&self, path: &str, body: impl ToString) -> Result<Value> {
        let request = self.client.post(format!("{}{path}", self.url));
        let request = request.header("content-type", "application/json").body(body.to_string());
        Ok(serde_json::from_str(&self.send(request).await?)?)
    }

    /// Opens the default conversation, and returns the path to which its messages are posted.
    pub async fn open_conversation(&self) -> Result<String> {
        let opened = self.post("/v1/sessions", json!({})).await?;
        let key = opened["session_key"].as_str().ok_or("the conversation has no key")?;
        Ok(format!("/v1/sessions/{key}/messages"))
    }

    /// Posts a task or a message, and returns the id of its run.
    pub async fn submit(&self, path: &str, body: impl ToString) -> Result<String> {
        let accepted = self.post(path, body).await?;
        let id = accepted["run_id"].as_str().ok_or_else(|| format!("no run id in {accepted}"))?;
        Ok(id.to_owned())
    }

    /// The result of a run, once it has ended or 100 s have passed.
    pub async fn outcome(&self, run: &str) -> Result<RunResult> {
        Ok(serde_json::from_str(&self.get(&format!("/v1/runs/{run}?wait=100")).await?)?)
    }

    async fn send(&self, request: RequestBuilder) -> Result<String> {
        let response = request.bearer_auth(TOKEN).send().await?;
        let status = response.status();
        let body = response.text().await?;
        if status.is_success() { Ok(body) } else { Err(format!("{status}: {body}").into()) }
    }
}
