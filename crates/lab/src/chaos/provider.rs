//! The provider that serves every script. It has a small window and bad spells, and notes what each node's model has read.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use subagent_protocol::{Message, ModelErrorKind, Usage};
use subagent_testkit::{MockServer, Reply, Request};

use super::workflows::LastAsked;
use super::{Fault, Report, clients, now, tree, workflows};
use crate::{is_for_summary, tag};

/// The most tokens of a request.
pub(super) const WINDOW: u64 = 14_000;
/// Short, so that a run uses up its quick tries and parks within the life of one worker.
const RETRY_AFTER: Duration = Duration::from_millis(10);
const QUICK_TRIES: usize = 5;
/// Outside an outage, one request in this many fails in each of three ways.
const REQUESTS_PER_FAULT: u32 = 100;

/// How the provider fares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    /// No request fails that fits the window.
    Sound,
    /// A request fails now and then.
    Flaky,
    /// Every request gets a 429.
    RateLimited,
    /// Every request fails, with a 503 or a dropped connection where the runtime must wait for those.
    Down,
}

/// The texts of user messages and tool results in the answered requests of each node, by its goal.
pub(super) type Readings = HashMap<String, HashSet<String>>;

pub(super) struct Provider {
    pub(super) server: MockServer,
    state: Arc<Mutex<State>>,
}

struct State {
    seed: u64,
    random: Rng,
    condition: Condition,
    /// How many requests have failed for each node, and for each goal outside the trees.
    failures: HashMap<String, usize>,
    readings: Readings,
    last_asked: LastAsked,
    tallies: HashMap<&'static str, usize>,
}

impl Provider {
    pub(super) fn start(mut random: Rng) -> Self {
        let state = Arc::new(Mutex::new(State {
            seed: random.u64(..),
            random,
            condition: Condition::Flaky,
            failures: HashMap::new(),
            readings: Readings::new(),
            last_asked: LastAsked::new(),
            tallies: HashMap::new(),
        }));
        let shared = state.clone();
        let server = MockServer::from_fn(move |request| shared.lock().reply(request));
        Self { server: server.without_recording(), state }
    }

    pub(super) fn set(&self, condition: Condition) {
        self.state.lock().condition = condition;
    }

    /// Adds what it has done to `report`, and returns what it has noted.
    pub(super) fn finish(&self, report: &mut Report) -> (Readings, LastAsked) {
        report.add("model requests", self.server.request_count());
        report.blame(Fault::Failed, self.server.rejections());
        let mut state = self.state.lock();
        for (name, count) in state.tallies.drain() {
            report.add(name, count);
        }
        (std::mem::take(&mut state.readings), std::mem::take(&mut state.last_asked))
    }
}

impl State {
    fn reply(&mut self, request: &Request) -> Reply {
        let (node, call) = (tree::node_of(request), tag(request, "call"));
        if !call.is_empty() {
            self.last_asked.insert(call.to_owned(), now());
        }
        let asker = if node.is_empty() { request.first_user_text() } else { node };
        if let Some((tally, failure)) = self.failure(asker, request) {
            *self.failures.entry(asker.to_owned()).or_default() += 1;
            *self.tallies.entry(tally).or_default() += 1;
            return failure;
        }
        if !node.is_empty() {
            self.reply_to_node(node, request)
        } else if !call.is_empty() {
            workflows::reply(request, &mut self.random)
        } else if !tag(request, "task").is_empty() {
            clients::reply(request)
        } else {
            Reply::text("The job is done.")
        }
    }

    fn reply_to_node(&mut self, node: &str, request: &Request) -> Reply {
        // Not the runtime's own estimate, so a request that it thinks small enough can be refused.
        let bytes = request.header("content-length").and_then(|bytes| bytes.parse::<u64>().ok());
        let tokens = bytes.unwrap_or(0) / 4;
        if tokens > WINDOW {
            *self.tallies.entry("requests refused as over the window").or_default() += 1;
            return Reply::error(ModelErrorKind::ContextOverflow, "the prompt is too long");
        }
        if is_for_summary(request) {
            return tree::summary(request);
        }
        let read = self.readings.entry(tree::goal(node)).or_default();
        for message in &request.messages {
            match message {
                Message::User(text) => read.insert(text.clone()),
                Message::Tool(result) => read.insert(result.content.clone()),
                _ => continue,
            };
        }
        tree::reply(self.seed, request).usage(Usage::new(tokens, 0))
    }

    /// The failure that this request meets, if any, and the name under which it is counted.
    ///
    /// A run that has had no answer may rightly end at its last quick try, unless that meets a rate limit. So such a
    /// run meets other failures only at its first try, and no run has an excuse to fail.
    fn failure(&mut self, asker: &str, request: &Request) -> Option<(&'static str, Reply)> {
        let failures = self.failures.get(asker).copied().unwrap_or(0);
        let must_wait = failures == 0 || tree::run_was_answered(request);
        let refusal = |kind| Reply::error(kind, "try again").retry_after(RETRY_AFTER);
        let rate_limit = || ("requests that got a 429", refusal(ModelErrorKind::RateLimited));
        let hang_up = || ("requests whose connection was dropped", Reply::hang_up());
        match self.condition {
            Condition::Sound => None,
            Condition::Flaky => match self.random.u32(..REQUESTS_PER_FAULT) {
                0 => Some(rate_limit()),
                1 if must_wait => Some(hang_up()),
                2 if must_wait => Some(("broken streams", Reply::broken("This reply is cut sh"))),
                _ => None,
            },
            // A dropped connection has no `Retry-After`, so it is kept for the try after which a run parks.
            Condition::Down if must_wait && (failures + 1).is_multiple_of(QUICK_TRIES) => {
                Some(hang_up())
            }
            Condition::Down if must_wait => {
                Some(("requests that got a 503", refusal(ModelErrorKind::Transient)))
            }
            Condition::Down | Condition::RateLimited => Some(rate_limit()),
        }
    }
}
