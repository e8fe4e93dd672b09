//! A dump of each released format opens whole, and its live work is finished.

mod dumping;

use serde_json::{Value, json};
use subagent_lab::{Rig, tag};
use subagent_protocol::Status;
use subagent_session::{Entry, Source};
use subagent_store::RunQuery;
use subagent_testkit::{MockServer, Reply, Request};

use super::{BINARY, assert_has, effects, postgres};

/// Stands in a dump for the folder of the home and the workspace.
const FOLDER: &str = "@FOLDER@";
const REVIEW: &str = "没有问题 'at all'";
const STEER: &str = "turn left";
const IN_AN_OUTAGE: &str = "What was decided?";
const MINUTES: &str = "as=historian has the minutes";

/// Only tools that every machine has, since a worker leaves a run whose tools it lacks.
fn settings(url: Option<&str>) -> Value {
    json!({
        "store": url.map_or(json!({}), |url| json!({"url": url})),
        "tools": {"allow": ["read", "exec", "sessions_spawn", "sessions_yield"]},
        "agents": {"defaults": {"sandbox": {"mode": "off"}, "compaction": {"keepRecentTokens": 10}}},
    })
}

fn reply(request: &Request) -> Reply {
    match (tag(request, "as"), request.turn()) {
        ("reviewer", _) => Reply::text(REVIEW),
        ("messenger", _) => Reply::text("a reply that waited"),
        ("historian", _) => Reply::text(MINUTES),
        ("parent", 0) => Reply::call("sessions_spawn", json!({"task": "as=child"}))
            .and_call("sessions_yield", json!({})),
        ("parent", _) => Reply::text("the child has reported"),
        ("child", 0) => {
            Reply::call("exec", json!({"command": "echo ran >> effects.log; sleep 1800"}))
        }
        ("child", _) => Reply::text("the child's answer"),
        _ => Reply::text(format!("answer {}", tag(request, "line"))),
    }
}

/// The dump as if it had been made here and now. Work that was left for hours would be retired.
fn localised(dump: &str, rig: &Rig) -> String {
    let now = jiff::Timestamp::now().as_millisecond();
    let dump = dump.replace(FOLDER, rig.folder().to_str().unwrap());
    format!(
        "{dump}
         UPDATE sessions SET touched_at = {now};
         UPDATE workers SET alive_until = 0;
         UPDATE outbox SET due_at = 0;"
    )
}

async fn opens_whole_and_finishes(format: u32, rig: &Rig, model: &MockServer) {
    let observer = rig.observer().await.unwrap();
    let runs = async || observer.store().runs(RunQuery::default()).await.unwrap();
    let stored = runs().await;
    let find = |goal| &stored.iter().find(|run| run.task == goal).unwrap().result;
    let live = stored.iter().filter(|run| !run.result.status.is_terminal());
    assert_eq!((stored.len(), live.count()), if format == 1 { (7, 2) } else { (11, 3) });
    if format >= 2 {
        let parked = observer.result(&find(IN_AN_OUTAGE).run_id).await.unwrap();
        assert_has(&parked.waiting_for.unwrap(), "too busy");
        let journal = observer.journal(&parked.session_key).await.unwrap();
        assert!(journal.iter().any(|entry| matches!(entry, Entry::Compact(_))));
        let newest = observer.store().journal_from_checkpoint(&parked.session_key).await.unwrap();
        assert!(matches!(Entry::decode_all(&newest).unwrap()[0], Entry::Checkpoint(_)));
    }
    for run in &stored {
        observer.snapshot(&run.result.session_key).await.unwrap();
    }
    let review = rig.run(&["runs", "show", find("as=reviewer").run_id.as_str()]).await.unwrap();
    assert_has(&review, REVIEW);
    assert_has(&rig.run(&["profile", "show", "critic"]).await.unwrap(), "Find faults");
    assert_has(&rig.run(&["chat", "--session", "notes"]).await.unwrap(), "a reply that waited");

    rig.run(&["worker", "--drain"]).await.unwrap();
    assert!(runs().await.iter().all(|run| run.result.status == Status::Success));
    assert_eq!(rig.run(&["chat"]).await.unwrap().trim(), "the child has reported");
    let heard = observer.journal(&find("as=parent").session_key).await.unwrap();
    let is_announce =
        |entry: &&Entry| matches!(entry, Entry::Input { source: Source::Announce(_), .. });
    assert_eq!(heard.iter().filter(is_announce).count(), 1);
    let requests = model.requests();
    let child = requests.iter().find(|request| tag(request, "as") == "child").unwrap();
    assert!(child.mentions("outcome is unknown") && child.mentions(STEER));
    assert_eq!(effects(rig), [""; 0], "the command was started again");
    if format >= 2 {
        assert_has(&rig.run(&["chat", "--session", "long"]).await.unwrap(), MINUTES);
        let resumed = requests.iter().find(|request| request.mentions(IN_AN_OUTAGE)).unwrap();
        assert!(resumed.mentions("A summary of the earlier messages"));
        assert!(!resumed.mentions("A line of the minutes.\nA line"));
    }

    let batch = stored.iter().find_map(|run| run.group.as_deref()).unwrap();
    let results = rig.run(&["run", "--json", "--resume", batch]).await.unwrap();
    let output = |line| serde_json::from_str::<Value>(line).unwrap()["output"].take();
    let outputs: Vec<_> = results.lines().map(output).collect();
    assert_eq!(outputs, ["answer 0", "answer 1", "answer 2"]);
    // The child, its parent, and the batch's last line; from format 2 on, the turn that was in an outage too.
    assert_eq!(model.request_count(), if format == 1 { 3 } else { 4 });

    let again = ["runs", "send", find("as=reviewer").run_id.as_str(), "once more"];
    assert_has(&rig.run(&again).await.unwrap(), REVIEW);
    assert_eq!(model.rejections(), [""; 0]);
}

async fn on_sqlite(format: u32) {
    let model = MockServer::from_fn(reply);
    let rig = Rig::new(BINARY, &model, settings(None)).unwrap();
    let dump = localised(&dumping::read(&format!("{format}-sqlite.sql")), &rig);
    rusqlite::Connection::open(rig.store_file()).unwrap().execute_batch(&dump).unwrap();
    opens_whole_and_finishes(format, &rig, &model).await;
}

async fn on_postgres(format: u32) {
    let Some(server) = postgres() else { return };
    let (model, url) = (MockServer::from_fn(reply), server.fresh_database().unwrap());
    let rig = Rig::new(BINARY, &model, settings(Some(&url))).unwrap();
    server.sql(&url, &localised(&dumping::read(&format!("{format}-postgres.sql")), &rig)).unwrap();
    opens_whole_and_finishes(format, &rig, &model).await;
}

#[tokio::test]
async fn format_1_on_sqlite() {
    on_sqlite(1).await;
}

#[tokio::test]
async fn format_1_on_postgres() {
    on_postgres(1).await;
}

#[tokio::test]
async fn format_2_on_sqlite() {
    on_sqlite(2).await;
}

#[tokio::test]
async fn format_2_on_postgres() {
    on_postgres(2).await;
}
