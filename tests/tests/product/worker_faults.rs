//! Faults inside a worker that lives on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::support::*;

#[tokio::test]
async fn a_claim_that_is_abandoned_again_and_again_wedges_its_run() {
    let rig = World::new(obey).start().await;
    rig.faults.inject(|_, commit| {
        let has_reply = commit?.entries.iter().any(|entry| entry.contains("\"reply\""));
        has_reply.then_some(Fault::Damage)
    });
    let result = rig.finish(task("say hello")).await;
    assert_eq!(result.reason, Some(Reason::Wedged));
    assert_eq!(rig.world.model.request_count(), 3);
}

#[tokio::test]
async fn a_worker_whose_heartbeats_are_slow_still_claims_and_kills() {
    let rig = World::new(obey).start().await;
    let beating = Arc::new(AtomicUsize::new(0));
    let beats = beating.clone();
    rig.faults.inject(move |method, _| {
        beats.fetch_add(usize::from(method == "heartbeat"), Ordering::SeqCst);
        (method == "heartbeat").then_some(Fault::Delay(Duration::from_millis(700)))
    });
    eventually(async || beating.load(Ordering::SeqCst) > 0).await;

    assert_eq!(rig.finish(task("say hello")).await.output, "hello");
    let hung = rig.spawn(Spawn::background(task("hang"))).await.unwrap().run_id;
    rig.asked("hang", 1).await;
    assert_eq!(soon(rig.kill(&hung)).await.unwrap().status, Status::Killed);
}

#[tokio::test]
async fn heartbeats_go_on_while_a_shutdown_waits_for_a_tool() {
    let beats = Arc::new(AtomicUsize::new(0));
    let began = Arc::new(AtomicUsize::new(0));
    let (seen, calls) = (beats.clone(), began.clone());
    let world = World::new(obey).with(move |builder| {
        let (beats, calls) = (seen.clone(), calls.clone());
        builder.tool(tool_fn(ToolSpec::new("slow", "Outlasts three heartbeats."), move |_, _| {
            calls.fetch_add(1, Ordering::SeqCst);
            let beats = beats.clone();
            async move {
                let enough = beats.load(Ordering::SeqCst) + 3;
                eventually(async move || beats.load(Ordering::SeqCst) >= enough).await;
                Ok("finished".to_owned())
            }
        }))
    });
    let rig = world.start().await;
    rig.faults.inject(move |method, _| {
        beats.fetch_add(usize::from(method == "heartbeat"), Ordering::SeqCst);
        None
    });
    let run = rig.spawn(Spawn::blocking(task(doing([("slow", json!({}))])))).await.unwrap();
    eventually(async || began.load(Ordering::SeqCst) > 0).await;
    soon(rig.shutdown()).await;
    assert_eq!(rig.results(&run.session_key).await[0].content, "finished");
}

#[tokio::test]
async fn a_search_after_fifty_blocking_tasks_is_made_once() {
    let searches = Arc::new(AtomicUsize::new(0));
    let counter = searches.clone();
    let world = World::new(obey).with(move |builder| {
        let counter = counter.clone();
        let spec = ToolSpec::new("search", "Costs money.").effect(Effect::Read);
        builder.tool(tool_fn(spec, move |_, _| {
            counter.fetch_add(1, Ordering::SeqCst);
            async { Ok("found".to_owned()) }
        }))
    });
    let rig = world.start().await;
    let tasks = vec![task_json("say done"); 50];
    let results =
        rig.calls([("subagent_run", json!({"tasks": tasks})), ("search", json!({}))]).await;
    assert_eq!(rig.children().await.len(), 50);
    assert_eq!((results[1].content.as_str(), searches.load(Ordering::SeqCst)), ("found", 1));
}
