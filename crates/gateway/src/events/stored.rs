//! The stream of one tree, read from the store.
//!
//! Each run's events follow from its journal, and an event's id counts how many of each the client has. So the stream
//! resumes with no gap or repeat after any pause, after a restart, and on any server that shares the store.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use axum::response::{NoContent, sse};
use futures_util::stream;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use subagent_core::Error;
use subagent_protocol::RunId;
use subagent_store::RunRecord;

use super::{event, respond};
use crate::api::{Call, Either, EventStream};
use crate::error::ApiError;
use crate::gateway::App;
use crate::trace::{What, trace};
use crate::tree::tree;

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// A step's event can come just before its commit, so the store is also read without one.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The count of a run whose end the client has.
const ENDED: usize = usize::MAX;

/// For each run by its number, how many of its events the client has.
#[derive(Debug, Default, PartialEq)]
struct Cursor(BTreeMap<i64, usize>);

impl Cursor {
    fn parse(id: &str) -> Option<Self> {
        let pair = |pair: &str| {
            let (number, count) = pair.split_once('.')?;
            Some((number.parse().ok()?, if count == "e" { ENDED } else { count.parse().ok()? }))
        };
        id.split('_').map(pair).collect::<Option<_>>().map(Self)
    }

    fn id(&self) -> String {
        let pairs = self.0.iter().map(|(number, count)| match *count {
            ENDED => format!("{number}.e"),
            count => format!("{number}.{count}"),
        });
        pairs.collect::<Vec<_>>().join("_")
    }
}

struct Unsent {
    run: i64,
    count: usize,
    name: &'static str,
    data: Value,
}

struct Reader {
    app: Arc<App>,
    top: RunId,
    cursor: Cursor,
    unsent: VecDeque<Unsent>,
    is_over: bool,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct FollowQuery {
    /// As `Last-Event-ID`, which wins.
    after: Option<String>,
}

pub(crate) async fn follow(
    call: Call<FollowQuery>,
) -> Result<Either<EventStream, NoContent>, ApiError> {
    let foreign = || ApiError::invalid("Last-Event-ID", "is not an id from this stream");
    let last_id = call.last_event_id(call.query.after.as_deref())?;
    let cursor = last_id.map(|id| Cursor::parse(id).ok_or_else(foreign)).transpose()?;
    let (top, cursor) = (call.id.as_str().into(), cursor.unwrap_or_default());
    let mut reader =
        Reader { app: call.app.clone(), top, cursor, unsent: VecDeque::new(), is_over: false };
    reader.read().await?;
    if reader.is_over && reader.unsent.is_empty() {
        // This is what stops an `EventSource` from coming back for ever.
        return Ok(Either::Second(NoContent));
    }
    let events =
        stream::unfold(reader, |mut reader| async { Some((reader.next().await?, reader)) });
    Ok(Either::First(respond(call.app, events)))
}

impl Reader {
    /// Ends when the tree is over. It also ends if the store fails, and the client then comes back.
    async fn next(&mut self) -> Option<sse::Event> {
        let mut news = self.app.hub.news();
        loop {
            if let Some(Unsent { run, count, name, data }) = self.unsent.pop_front() {
                self.cursor.0.insert(run, count);
                return Some(event(name, data).id(self.cursor.id()));
            }
            if self.is_over {
                return None;
            }
            let _ = tokio::time::timeout(LONGEST_PAUSE, news.changed()).await;
            tokio::time::sleep(SHORTEST_PAUSE).await;
            self.read().await.ok()?;
        }
    }

    async fn read(&mut self) -> Result<(), Error> {
        let (runs, mut ends) = (tree(&self.app.runtime, &self.top).await?, Vec::new());
        for (_, run) in &runs {
            let had = self.cursor.0.get(&run.number).copied().unwrap_or(0);
            if had == ENDED {
                continue;
            }
            let events = (1..).zip(self.events_of(run).await?).skip(had);
            self.unsent.extend(events.map(|(count, (name, data))| unsent(run, count, name, data)));
            if run.result.status.is_terminal() {
                ends.push(unsent(run, ENDED, "ended", json!({"status": run.result.status})));
            }
        }
        // Children end before their parents.
        self.unsent.extend(ends.into_iter().rev());
        self.is_over = runs.iter().all(|(_, run)| run.result.status.is_terminal());
        Ok(())
    }

    /// Every event so far but the end.
    async fn events_of(&self, run: &RunRecord) -> Result<Vec<(&'static str, Value)>, Error> {
        let journal = self.app.runtime.journal(&run.result.session_key).await?;
        let about = |name, index, step| (name, json!({"index": index, "step": step}));
        let mut events = vec![("accepted", json!({}))];
        for happening in trace(journal).into_iter().filter(|happening| happening.run == *run.id()) {
            match happening.what {
                What::Started => events.push(("started", json!({}))),
                What::Said { first_step, calls, .. } => events.extend(
                    (first_step..).zip(calls).map(|(index, (_, step))| about("step", index, step)),
                ),
                What::Asked { index, step } => events.push(about("approval", index, step)),
                What::Answered { index, step, .. } => events.push(about("step", index, step)),
                What::Heard(..) | What::Ended(_) => {}
            }
        }
        Ok(events)
    }
}

fn unsent(run: &RunRecord, count: usize, name: &'static str, mut data: Value) -> Unsent {
    (data["run_id"], data["title"]) = (json!(run.id()), json!(run.result.title));
    (data["session_key"], data["parent_run"]) =
        (json!(run.result.session_key), json!(run.parent_run));
    data["tool_call_id"] = json!(run.tool_call_id);
    Unsent { run: run.number, count, name, data }
}
