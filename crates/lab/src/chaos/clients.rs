//! A client that submits tasks and runs their tools, while it and its servers die.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use fastrand::Rng;
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use subagent_protocol::{RunId, RunResult, Status};
use subagent_store::RunRecord;
use subagent_testkit::{Reply, Request};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Fault, Report, tagged};
use crate::gateway::TOKEN;
use crate::{Result, tag};

const CLIENT: &str = "/v1/clients/shop";
/// How many calls it takes beside those that it holds.
const ROOM: usize = 2;
const CALLS_PER_DEATH: u32 = 20;
const LONGEST_CALL_MS: u64 = 10;
const PAUSE: Duration = Duration::from_millis(10);
/// A repeatable call is handed out no more often than this.
const LAST_ATTEMPT: u32 = 5;

/// Each task calls `ship`, which has a side effect, and `count`, which is repeatable, and answers with both results.
pub(super) fn reply(request: &Request) -> Reply {
    let task = json!({"task": tag(request, "task")});
    match request.tool_results()[..] {
        [] => Reply::call("ship", task),
        [_] => Reply::call("count", task),
        ref results => Reply::text(format!("{}\n{}", results[0].content, results[1].content)),
    }
}

pub(super) struct Shop {
    http: Client,
    random: Rng,
    /// How many tasks it should have submitted. With `None` the storm is over, and it only answers.
    wanted: watch::Receiver<Option<usize>>,
    is_declared: bool,
    runs: Vec<RunId>,
    /// The output of each call that it has run and not answered, by the call's id.
    running: BTreeMap<String, String>,
    /// The idempotency key and the attempt of each call that it has ever run, by the call's output.
    calls: HashMap<String, Vec<(Value, Value)>>,
    /// The outputs that a server has accepted.
    accepted: HashSet<String>,
    deaths: usize,
    /// The failures that no kill explains.
    failures: Vec<String>,
}

/// Whether a dead server or a database that is away can cause this.
fn is_expected(error: &(dyn std::error::Error + 'static)) -> bool {
    let error = error.downcast_ref::<reqwest::Error>();
    error.is_some_and(|error| error.status().is_none_or(|it| it == StatusCode::SERVICE_UNAVAILABLE))
}

impl Shop {
    pub(super) fn new(random: Rng, wanted: watch::Receiver<Option<usize>>) -> Result<Self> {
        Ok(Self {
            http: Client::builder().no_proxy().build()?,
            random,
            wanted,
            is_declared: false,
            runs: Vec::new(),
            running: BTreeMap::new(),
            calls: HashMap::new(),
            accepted: HashSet::new(),
            deaths: 0,
            failures: Vec::new(),
        })
    }

    /// The runs whose submission was acknowledged.
    pub(super) fn accepted_runs(&self) -> &[RunId] {
        &self.runs
    }

    /// Works with whichever server `gateway` names. It never returns.
    pub(super) async fn work(&mut self, mut gateway: watch::Receiver<Option<String>>) {
        loop {
            let url = gateway.borrow_and_update().clone();
            if let Some(url) = url {
                tokio::select! {
                    biased;
                    _ = gateway.changed() => {}
                    outcome = self.connect(&url) => match outcome {
                        Err(error) if !is_expected(&*error) => self.failures.push(error.to_string()),
                        _ => {}
                    },
                }
            }
            sleep(PAUSE).await;
        }
    }

    /// Returns when the stream of calls ends, or the client dies.
    async fn connect(&mut self, url: &str) -> Result {
        if !self.is_declared {
            let tools = json!({"tools": [{"name": "ship"}, {"name": "count", "repeatable": true}]});
            self.post(url, CLIENT, &tools).send().await?.error_for_status()?;
            self.is_declared = true;
        }
        let running: Vec<_> = self.running.keys().collect();
        let body = json!({"limit": running.len() + ROOM, "running": running});
        let response = self.post(url, &format!("{CLIENT}/calls"), &body).send().await?;
        let mut calls = Calls { response: response.error_for_status()?, unread: Vec::new() };
        loop {
            self.answer_all(url).await?;
            self.submit(url).await?;
            let Ok(call) = timeout(PAUSE, calls.next()).await else { continue };
            let Some(call) = call? else { return Ok(()) };
            self.run(&call);
            let is_stormy = self.wanted.borrow().is_some();
            if is_stormy && self.random.u32(..CALLS_PER_DEATH) == 0 {
                self.running.clear();
                self.deaths += 1;
                return Ok(());
            }
            sleep(Duration::from_millis(self.random.u64(..LONGEST_CALL_MS))).await;
        }
    }

    fn post(&self, url: &str, path: &str, body: &Value) -> RequestBuilder {
        self.http.post(format!("{url}{path}")).bearer_auth(TOKEN).body(body.to_string())
    }

    /// Submits the next task, if one is wanted. If no reply comes, the next try has the same key.
    async fn submit(&mut self, url: &str) -> Result {
        let task = self.runs.len();
        if self.wanted.borrow().is_none_or(|wanted| task >= wanted) {
            return Ok(());
        }
        let body = json!({"goal": format!("task={task}"), "instructions": "Work.", "allowed_tools": ["@client"]});
        let request = self.post(url, "/v1/runs?client=shop", &body).header("Idempotency-Key", task);
        let reply = request.send().await?.error_for_status()?.text().await?;
        self.runs.push(serde_json::from_str::<RunResult>(&reply)?.run_id);
        Ok(())
    }

    fn run(&mut self, call: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let output = format!("{} {}", text(&call["tool"]), text(&call["arguments"]["task"]));
        self.running.insert(text(&call["id"]), output.clone());
        let attempts = self.calls.entry(output).or_default();
        attempts.push((call["idempotency_key"].clone(), call["attempt"].clone()));
    }

    /// A call stays the client's until a server has replied to its answer.
    async fn answer_all(&mut self, url: &str) -> Result {
        for (id, output) in self.running.clone() {
            let answer = json!({"id": id, "output": output});
            let response = self.post(url, &format!("{CLIENT}/answers"), &answer).send().await?;
            if response.status() != StatusCode::NOT_FOUND {
                response.error_for_status()?;
                self.accepted.insert(output);
            }
            self.running.remove(&id);
        }
        Ok(())
    }

    pub(super) fn audit(&self, runs: &[RunRecord], report: &mut Report) {
        report.blame(Fault::Failed, self.failures.iter().map(|it| format!("the client: {it}")));
        report.add("deaths of the client", self.deaths);
        let mut started = HashSet::new();
        for (task, run) in tagged(runs, "task") {
            if !started.insert(task) {
                report.blame(Fault::Doubled, [format!("task {task} has two runs")]);
            } else if run.result.status == Status::Success {
                self.audit_task(task, &run.result.output, report);
            }
        }
    }

    fn audit_task(&self, task: &str, output: &str, report: &mut Report) {
        let mut blame = |fault, what: &str| report.blame(fault, [format!("task {task}: {what}")]);
        let (shipment, count) = (format!("ship {task}"), format!("count {task}"));
        let calls_of = |output: &str| self.calls.get(output).map_or(&[][..], Vec::as_slice);
        let (told_shipment, told_count) = output.split_once('\n').unwrap_or_default();
        let is_unknown = told_shipment.contains("outcome is unknown");
        if calls_of(&shipment).len() > 1 {
            blame(Fault::Repeated, "shipped twice");
        }
        if told_shipment != shipment && (!is_unknown || self.accepted.contains(&shipment)) {
            blame(Fault::Lost, told_shipment);
        }
        let counts = calls_of(&count);
        if told_count != count && counts.iter().all(|(_, attempt)| *attempt != LAST_ATTEMPT) {
            blame(Fault::Lost, told_count);
        }
        if counts.iter().any(|(key, _)| *key != counts[0].0) {
            blame(Fault::Failed, "one call had two idempotency keys");
        }
        let repeats = counts.iter().filter(|(_, attempt)| *attempt != 1);
        report.add("tasks of the client", 1);
        report.add("calls of the client whose outcome was unknown", usize::from(is_unknown));
        report.add("calls of the client that were handed out again", repeats.count());
    }
}

struct Calls {
    response: Response,
    unread: Vec<u8>,
}

impl Calls {
    /// The next call, unless the stream has ended. Dropping this future loses nothing.
    async fn next(&mut self) -> Result<Option<Value>> {
        loop {
            let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') else {
                let Some(chunk) = self.response.chunk().await? else { return Ok(None) };
                self.unread.extend(chunk);
                continue;
            };
            let line: Vec<u8> = self.unread.drain(..=end).collect();
            if let Some(data) = line.strip_prefix(b"data:") {
                let event: Value = serde_json::from_slice(data)?;
                if event["type"] == "call" {
                    return Ok(Some(event));
                }
            }
        }
    }
}
