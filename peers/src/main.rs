//! `peer-rig BASE_URL RUNS PARALLEL`: streamed runs on rig, in memory, with no tracing subscriber.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::TryStreamExt;
use rig_agent::prelude::*;
use rig_agent::tool::ToolContext;
use rig_core::providers::openai::OpenAIConfig;
use serde_json::{Value, json};
use tokio::task::JoinSet;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// More than the longest run of any benchmark.
const MAX_TURNS: usize = 200;

/// Reads on the async thread and checks no path, which is the cheapest that a real tool can be.
struct ReadFile;

#[derive(serde::Deserialize)]
struct Place {
    path: String,
}

impl Tool for ReadFile {
    const NAME: &'static str = "read";
    type Args = Place;
    type Output = String;
    type Error = std::io::Error;

    fn description(&self) -> String {
        "Gives the text of one file.".to_owned()
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "required": ["path"], "properties": {"path": {"type": "string"}}})
    }

    async fn call(&self, _context: &mut ToolContext, place: Place) -> std::io::Result<String> {
        std::fs::read_to_string(place.path)
    }
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, runs, parallel] = arguments.as_slice() else {
        return Err("usage: peer-rig BASE_URL RUNS PARALLEL".into());
    };
    let (runs, parallel): (usize, usize) = (runs.parse()?, parallel.parse()?);
    let model = OpenAIConfig::new("none").with_base_url(url).client().chat("model");
    let builder = AgentBuilder::new(model).preamble("Do what the goal says.").tool(ReadFile);
    let agent = Arc::new(builder.default_max_turns(MAX_TURNS).build());
    let started = Arc::new(AtomicUsize::new(0));

    let lane = |_| {
        let (agent, started) = (agent.clone(), started.clone());
        async move {
            while started.fetch_add(1, Ordering::Relaxed) < runs {
                let (mut events, mut answered) = (agent.prompt("Read the notes.").stream(), false);
                while let Some(event) = events.try_next().await? {
                    answered |= matches!(event, MultiTurnStreamItem::FinalResponse(_));
                }
                answered.then_some(()).ok_or("a run ended with no answer")?;
            }
            Ok::<_, Failure>(())
        }
    };
    (0..parallel).map(lane).collect::<JoinSet<_>>().join_all().await.into_iter().collect()
}
