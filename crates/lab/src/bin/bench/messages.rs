//! What a message costs in a long conversation, against one in a short conversation.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;
use subagent_lab::{Gateway, Result, Rig, is_for_summary, window_settings};
use subagent_testkit::{MockServer, Reply};

use crate::Bench;
use crate::figure::{Figure, Target};

/// It is full after about 15 messages, so a conversation of 50 is compacted as regularly as one of 10,000.
const WINDOW: u64 = 16_000;
const SHORT: usize = 100;
const LONG: usize = 10_000;
/// How many messages a sample has: enough for several compactions and checkpoints.
const STRETCH: usize = 100;
const SAMPLES: usize = 10;

pub(crate) async fn cost(bench: &Bench) -> Result<Vec<Figure>> {
    let samples = bench.scaled(SAMPLES);
    let long = bench.scaled(LONG).max(samples * STRETCH);
    let mut old = Chat::start(bench).await?;
    old.say(long - samples * STRETCH / 2).await?;
    let mut old_ms = 0.0;
    let mut young_ms = 0.0;
    for _ in 0..samples {
        let mut young = Chat::start(bench).await?;
        young.say(SHORT - STRETCH / 2).await?;
        young_ms += young.sample().await?;
        old_ms += old.sample().await?;
    }
    let each = |total: f64| total / (samples * STRETCH) as f64;
    let ratio = format!("CPU of a message at {long} messages against one at {SHORT}");
    Ok(vec![
        Figure::new(format!("CPU of a message at {SHORT}"), each(young_ms), "ms", Target::None),
        Figure::new(format!("CPU of a message at {long}"), each(old_ms), "ms", Target::None),
        Figure::times(ratio, old_ms / young_ms, 1.3),
    ])
}

/// One conversation, with a server and a store of its own.
struct Chat {
    gateway: Gateway,
    path: String,
    said: usize,
    summaries: Arc<AtomicUsize>,
    _rig: Rig,
    _model: MockServer,
}

impl Chat {
    async fn start(bench: &Bench) -> Result<Self> {
        let summaries = Arc::<AtomicUsize>::default();
        let count = summaries.clone();
        let model = MockServer::from_fn(move |request| {
            if is_for_summary(request) {
                count.fetch_add(1, Relaxed);
                return Reply::text("They talked. ".repeat(80));
            }
            Reply::text(answer(&request.last_text()))
        });
        let rig = Rig::new(&bench.binary, &model, Gateway::settings(window_settings(WINDOW)))?;
        let gateway = Gateway::start(&rig).await?;
        let path = gateway.open_conversation().await?;
        Ok(Self { gateway, path, said: 0, summaries, _rig: rig, _model: model.without_recording() })
    }

    /// Sends `count` messages, each after the answer to the last.
    async fn say(&mut self, count: usize) -> Result {
        for _ in 0..count {
            self.said += 1;
            let message = format!("Message {:05}. {}", self.said, "And so on. ".repeat(40).trim());
            let turn = self.gateway.submit(&self.path, json!({"message": message})).await?;
            let result = self.gateway.outcome(&turn).await?;
            if result.output != answer(&message) {
                return Err(format!("message {} got no answer: {result:?}", self.said).into());
            }
        }
        Ok(())
    }

    /// The server's CPU time for the next stretch of messages.
    async fn sample(&mut self) -> Result<f64> {
        let summaries = self.summaries.load(Relaxed);
        let before = self.gateway.process.cpu_ms()?;
        self.say(STRETCH).await?;
        if summaries == 0 || self.summaries.load(Relaxed) < summaries + 3 {
            return Err(
                "the conversation is not compacted regularly; make the window smaller".into()
            );
        }
        Ok(self.gateway.process.cpu_ms()? - before)
    }
}

fn answer(message: &str) -> String {
    format!("You wrote: {}", message.repeat(3))
}
