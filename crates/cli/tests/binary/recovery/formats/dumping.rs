//! Making the dumps, as README.md describes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use subagent_lab::{Process, Rig, tag, until};
use subagent_protocol::Status;
use subagent_store::RunQuery;
use subagent_testkit::{Gate, MockServer, PostgresServer, Reply};

use super::{BINARY, FOLDER, IN_AN_OUTAGE, STEER, effects, reply, settings};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/binary/recovery/formats").join(name)
}

pub(super) fn read(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap()
}

/// Leaves ended work, an unsent reply, a long conversation in an outage, half a batch and a tree that was killed during a command.
async fn fill(url: Option<&str>) -> Rig {
    let gate = Gate::new();
    let held = gate.clone();
    // The lines of a batch can start in any order.
    let lines = Arc::new(AtomicUsize::new(0));
    let begun = lines.clone();
    let model = MockServer::from_fn(move |request| match tag(request, "as") {
        "messenger" => reply(request).when(&held),
        _ if request.mentions(IN_AN_OUTAGE) => {
            Reply::status(429, "too busy").retry_after(Duration::ZERO)
        }
        _ if !tag(request, "line").is_empty() && begun.fetch_add(1, Ordering::SeqCst) == 2 => {
            Reply::hang()
        }
        _ => reply(request),
    });
    let rig = Rig::new(BINARY, &model, settings(url)).unwrap();
    let observer = rig.observer().await.unwrap();
    let reaches = async |goal: &str, status: Status| {
        let found = async || {
            let runs = observer.store().runs(RunQuery::default()).await?;
            Ok(runs.into_iter().find(|run| run.task == goal && run.result.status == status))
        };
        until(goal, found).await.unwrap()
    };
    let profile = ["profile", "create", "Critic", "--content", "Find faults", "--allow", "read"];
    rig.run(&profile).await.unwrap();
    rig.run(&["run", "--profile", "critic", "as=reviewer"]).await.unwrap();

    // A worker has no terminal to send the reply to.
    let mut chat = rig.start(&["chat", "--session", "notes", "-m", "as=messenger"]).unwrap();
    gate.reached_by(1).await;
    chat.terminate().unwrap();
    chat.wait().await.unwrap();
    gate.open();
    rig.run(&["worker", "--drain"]).await.unwrap();

    // So much is summarised that a checkpoint is due.
    let long = format!("as=historian {}", "A line of the minutes.\n".repeat(1500));
    for message in [&long, "Go on."] {
        rig.run(&["chat", "--session", "long", "-m", message]).await.unwrap();
    }
    observer.compact(&"agent:main:long".into(), "", None).await.unwrap();
    rig.run(&["worker", "--drain"]).await.unwrap();
    let mut chat = rig.start(&["chat", "--session", "long", "-m", IN_AN_OUTAGE]).unwrap();
    reaches(IN_AN_OUTAGE, Status::Waiting).await;
    chat.kill().unwrap();

    let mut batch = rig.start_batch(3, 1, "").unwrap();
    batch.runs_until("the last line", || lines.load(Ordering::SeqCst) == 3).await.unwrap();
    batch.kill().unwrap();

    let mut chat = rig.start(&["chat", "-m", "as=parent"]).unwrap();
    chat.runs_until("the command", || !effects(&rig).is_empty()).await.unwrap();
    let child = reaches("as=child", Status::Running).await;
    let is_parked = async || {
        let backlog = observer.store().backlog(Some("agent:main:main")).await?;
        Ok((backlog.claimed == 1).then_some(()))
    };
    until("the parent to yield", is_parked).await.unwrap();
    chat.kill().unwrap();
    rig.run(&["runs", "steer", child.id().as_str(), STEER]).await.unwrap();
    rig
}

async fn output(command: &mut Command) -> String {
    Process::start(command).unwrap().output().await.unwrap()
}

fn write(name: &str, dump: &str, rig: &Rig) {
    assert!(!path(name).exists(), "{name} exists, and a released dump never changes");
    fs::write(path(name), dump.replace(rig.folder().to_str().unwrap(), FOLDER)).unwrap();
}

#[tokio::test]
#[ignore = "writes the dumps of a new format"]
async fn make_the_dumps() {
    let rig = fill(None).await;
    let sqlite = async |what| {
        output(Command::new("sqlite3").arg(rig.store_file()).args([".timeout 60000", what])).await
    };
    let (application, format) =
        (sqlite("PRAGMA application_id").await, sqlite("PRAGMA user_version").await);
    let (application, format) = (application.trim(), format.trim());
    let header =
        format!("PRAGMA application_id = {application};\nPRAGMA user_version = {format};\n");
    write(&format!("{format}-sqlite.sql"), &(header + &sqlite(".dump").await), &rig);

    let server = PostgresServer::start().unwrap();
    let url = server.fresh_database().unwrap();
    let rig = fill(Some(&url)).await;
    let dump = output(Command::new("pg_dump").args(["--inserts", "--no-owner", &url])).await;
    // Session settings and psql's own commands differ between versions.
    let noise = ["--", "\\", "SET ", "SELECT pg_catalog.set_config"];
    let is_kept = |line: &&str| *line != "\n" && !noise.iter().any(|start| line.starts_with(start));
    let dump: String = dump.split_inclusive('\n').filter(is_kept).collect();
    write(&format!("{format}-postgres.sql"), &dump, &rig);
}
