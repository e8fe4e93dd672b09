//! Pruning, checks, look-ups and profiles.

use std::time::Duration;

use subagent::doctor::Verdict;
use subagent::{Error, ImportOutcome, LookupError, Task, export_profiles};

use crate::World;

#[tokio::test]
async fn pruning_removes_what_it_counted() {
    let world = World::saying("done");
    let app = world.builder().home(world.path("home")).start().await.unwrap();
    let run = app.ask("One.").spawn().await.unwrap();
    run.answer().await.unwrap();
    let batch = app.batch([Task::new("Two.")]).await.unwrap();
    app.run_batch(batch).unwrap().collect().await.unwrap();
    assert_eq!(app.prune(Duration::from_secs(3600)).await.unwrap().runs, 0);

    // A run is older than zero only once the clock has moved on.
    tokio::time::sleep(Duration::from_millis(5)).await;
    let counted = app.count_prunable(Duration::ZERO).await.unwrap();
    assert_eq!((counted.runs, counted.transcripts, counted.batches), (2, 1, 1));
    assert_eq!(app.find_run(&run.id().as_str()[..8]).await.unwrap().id(), run.id());

    assert_eq!(app.prune(Duration::ZERO).await.unwrap(), counted);
    let gone = app.find_run(run.id().as_str()).await.unwrap_err();
    assert!(matches!(gone, Error::Lookup(LookupError::Unknown { .. })), "{gone}");
    assert_eq!(std::fs::read_dir(world.path("home/transcripts")).unwrap().count(), 0);
}

#[tokio::test]
async fn the_doctor_names_a_misspelt_tool() {
    let world = World::saying("");
    let app = world.builder().config_text("{tools: {deny: ['raed']}}").start().await.unwrap();
    let findings = app.doctor(false).await;
    let policy = findings.iter().find(|finding| finding.name == "policy of main").unwrap();
    assert_eq!(policy.verdict, Verdict::Warn);
    assert!(policy.detail.contains("raed"), "{policy:?}");
    assert!(findings.iter().all(|finding| finding.verdict != Verdict::Fail), "{findings:?}");
}

#[tokio::test]
async fn an_exported_profile_imports_over_itself() {
    let world = World::saying("");
    let app = world.start().await;
    let (explorer, _) = app.profiles().unwrap().find("explorer").await.unwrap();
    let files = export_profiles(&[explorer], world.path("out").as_ref()).unwrap();
    let imported = app.import_profiles(&files).await.unwrap();
    assert_eq!(imported[0].outcome, ImportOutcome::ReplacedProfile("explorer".into()));
}
