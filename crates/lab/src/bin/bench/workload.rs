//! The run that most benchmarks repeat: three streamed model calls, and two reads of 1 KiB.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};
use subagent_lab::{MS_PER_TICK, Process, Result, Rig};
use subagent_testkit::{MockServer, Reply};

use crate::Bench;

pub(crate) const PARALLEL: usize = 64;
/// An answer streams as this, again and again.
const PIECE: &str = "The notes say little";

/// How long a run is.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) reads: usize,
    /// The size of the file that is read.
    pub(crate) file_bytes: usize,
    pub(crate) pieces: usize,
    /// The tool that does the reads.
    pub(crate) tool: &'static str,
}

impl Shape {
    pub(crate) const USUAL: Self = Self { reads: 2, file_bytes: 1024, pieces: 10, tool: "read" };

    pub(crate) fn answer(self) -> String {
        PIECE.repeat(self.pieces)
    }
}

/// The program that does the runs.
#[derive(Clone, PartialEq)]
pub(crate) enum Client {
    Subagent,
    Floor,
    Peer(PathBuf),
}

/// A rig whose model reads a file and then answers.
pub(crate) struct Workload {
    pub(crate) rig: Rig,
    pub(crate) model: MockServer,
    shape: Shape,
    seen: Arc<Seen>,
}

#[derive(Default)]
struct Seen {
    whole_results: AtomicUsize,
    bytes: AtomicUsize,
}

impl Workload {
    /// `pace` may delay a reply, given its turn.
    pub(crate) fn new(
        bench: &Bench,
        settings: Value,
        pace: impl Fn(Reply, usize) -> Reply + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::shaped(bench, Shape::USUAL, settings, pace)
    }

    pub(crate) fn shaped(
        bench: &Bench,
        shape: Shape,
        settings: Value,
        pace: impl Fn(Reply, usize) -> Reply + Send + Sync + 'static,
    ) -> Result<Self> {
        let notes = "sixteen letters.".repeat(shape.file_bytes / 16);
        let seen = Arc::<Seen>::default();
        let (expected, counts) = (notes.clone(), seen.clone());
        let answer = events(vec![json!({"content": PIECE}); shape.pieces], "stop");
        let calls: Vec<_> = (0..shape.reads).map(|turn| read_call(shape.tool, turn)).collect();
        let model = MockServer::from_fn(move |request| {
            let last = request.tool_results().pop();
            let is_whole = last.is_some_and(|result| result.content.contains(&expected));
            counts.whole_results.fetch_add(is_whole.into(), Relaxed);
            let stream = calls.get(request.turn()).unwrap_or(&answer);
            let sent = request.header("content-length").and_then(|bytes| bytes.parse().ok());
            counts.bytes.fetch_add(sent.unwrap_or(0) + stream.len(), Relaxed);
            pace(Reply::raw_sse(stream.as_bytes(), stream.len()), request.turn())
        });
        let rig = Rig::new(&bench.binary, &model, settings)?;
        std::fs::write(rig.path("workspace/notes.txt"), notes)?;
        Ok(Self { rig, model: model.without_recording(), shape, seen })
    }

    /// Fails unless the model saw all of `runs` runs, and nothing more.
    pub(crate) fn check(&self, runs: usize) -> Result {
        match (self.model.request_count(), self.seen.whole_results.load(Relaxed)) {
            seen if seen == ((self.shape.reads + 1) * runs, self.shape.reads * runs) => Ok(()),
            (requests, results) => Err(format!(
                "{runs} runs made {requests} requests with {results} whole tool results"
            )
            .into()),
        }
    }

    /// The bodies of all requests and replies so far.
    pub(crate) fn bytes(&self) -> usize {
        self.seen.bytes.load(Relaxed)
    }

    pub(crate) fn start(&self, client: &Client, runs: usize, parallel: usize) -> Result<Process> {
        let mut command = match client {
            Client::Subagent => return self.rig.start_batch(runs, parallel, "read"),
            Client::Floor => Command::new(std::env::current_exe()?),
            Client::Peer(program) => Command::new(program),
        };
        command.args((*client == Client::Floor).then_some("--floor"));
        command.args([self.model.base_url(), runs.to_string(), parallel.to_string()]);
        Process::start(command.env_clear().current_dir(self.rig.path("workspace")))
    }
}

fn read_call(tool: &str, turn: usize) -> String {
    // The very same call, over and over, would end the run as a loop.
    let path = if turn.is_multiple_of(2) { "notes.txt" } else { "./notes.txt" };
    let function = json!({"name": tool, "arguments": json!({"path": path}).to_string()});
    let call =
        json!({"index": 0, "id": format!("call_{turn}"), "type": "function", "function": function});
    events(vec![json!({"tool_calls": [call]})], "tool_calls")
}

/// A whole stream as OpenAI sends it: the role, the deltas, the reason and the usage.
fn events(deltas: Vec<Value>, reason: &str) -> String {
    let choice = |delta, reason| json!([{"index": 0, "delta": delta, "finish_reason": reason}]);
    let deltas = std::iter::once(json!({"role": "assistant"})).chain(deltas);
    let choices = deltas.map(|delta| choice(delta, None)).chain([choice(json!({}), Some(reason))]);
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 150});
    let chunks = choices.map(|choices| json!({"choices": choices}));
    let chunks = chunks.chain([json!({"choices": [], "usage": usage})]).map(|mut chunk| {
        (chunk["id"], chunk["object"]) = (json!("chatcmpl-1"), json!("chat.completion.chunk"));
        (chunk["created"], chunk["model"]) = (json!(1_700_000_000), json!("model"));
        format!("data: {chunk}\n\n")
    });
    chunks.chain(["data: [DONE]\n\n".to_owned()]).collect()
}

/// The user and system time of a process that must succeed. The mock is a thread of this one, so it is not counted.
pub(crate) async fn cpu_ms(process: Process) -> Result<f64> {
    let before = cpu_ms_of_ended_children()?;
    process.output().await?;
    Ok(cpu_ms_of_ended_children()? - before)
}

fn cpu_ms_of_ended_children() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let ticks = after_name.split_whitespace().skip(13).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<std::result::Result<f64, _>>()? * MS_PER_TICK)
}
