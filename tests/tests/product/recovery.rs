//! Crashes, shutdowns and a store that fails.

use std::time::Duration;

use subagent_core::{RuntimeBuilder, Work};

use crate::support::*;

#[tokio::test]
async fn a_side_effect_happens_at_most_once_wherever_the_crash_falls() {
    for (entry, fault, marks, told) in [
        ("\"intent\"", Fault::CrashBefore, 1, "marked"),
        ("\"intent\"", Fault::CrashAfter, 0, "outcome is unknown"),
        ("marked", Fault::CrashBefore, 1, "outcome is unknown"),
        ("marked", Fault::CrashAfter, 1, "marked"),
    ] {
        let rig = World::new(obey).on_file().start().await;
        rig.faults.at_entry(entry, fault);
        rig.spawn(Spawn::blocking(task(doing([marking("x"), looking("b"), looking("c")]))))
            .await
            .unwrap();
        soon(rig.faults.crashed()).await;
        let rig = rig.crash().await.on_file().start().await;
        rig.settle().await;
        let result = rig.children().await.remove(0).result;
        assert_eq!((result.status, rig.marks().len()), (Status::Success, marks));
        assert_has(&rig.results(&result.session_key).await[0].content, told);
    }
}

#[tokio::test]
async fn a_run_that_keeps_killing_the_runtime_is_wedged_and_its_parent_told_once() {
    let mut rig = World::new(obey).start().await;
    let child = rig.child(json!({"task": "hang"})).await;
    for tries in 1..=3 {
        rig.asked("hang", tries).await;
        rig = rig.restart().await;
    }
    assert_has(&rig.only_announce().await, "Reason: wedged");
    assert_eq!(rig.requests("hang").len(), 3);
    assert!(matches!(rig.send(&child.session_key, "again", None).await, Err(Error::Wedged(_))));
    rig.clear_wedge(&child.run_id).await.unwrap();
    rig.send(&child.session_key, "again", None).await.unwrap();
    rig.asked("hang", 4).await;
}

#[tokio::test]
async fn among_other_work_such_a_run_gets_retrials_and_takes_no_other_with_it() {
    let gate = Gate::new();
    let mut rig = World::gated(&gate).start().await;
    let guilty = rig.spawn(Spawn::blocking(task("hang"))).await.unwrap().run_id;
    let innocent = rig.spawn(Spawn::blocking(task("wait"))).await.unwrap().run_id;
    for tries in 1..=8 {
        rig.asked("hang", tries).await;
        if tries <= 2 {
            rig.asked("wait", tries).await;
        } else {
            gate.open();
        }
        rig = rig.restart().await;
    }
    assert_eq!(rig.outcome(&guilty).await.reason, Some(Reason::Wedged));
    assert_eq!(rig.requests("hang").len(), 8);
    assert_eq!(rig.outcome(&innocent).await.output, "waited");
}

#[tokio::test]
async fn the_next_suspect_of_a_crash_is_tried_once_the_first_makes_progress() {
    let gate = Gate::new();
    let first_step = gate.clone();
    let world = World::new(move |request| match request.turn() {
        0 => Reply::call("look", looking("a").1).when(&first_step),
        _ => Reply::hang(),
    });
    let mut rig = world.start().await;
    for goal in ["one", "two"] {
        rig.spawn(Spawn::blocking(task(goal))).await.unwrap();
    }
    for tries in 1..=2 {
        soon(gate.reached_by(2 * tries)).await;
        rig = rig.restart().await;
    }
    rig.asked("one", 3).await;
    assert_eq!(rig.requests("two").len(), 2);
    gate.open();
    rig.asked("one", 4).await;
    rig.asked("two", 4).await;
}

/// Starts as if the last worker had gone three days ago.
async fn days_later(world: World) -> Rig {
    world
        .with(|builder| builder)
        .start_with(|store| store.inject(|method, _| (method == "claim").then_some(Fault::Age)))
        .await
}

#[tokio::test]
async fn a_run_abandoned_days_ago_is_retired() {
    let rig = World::new(obey).start().await;
    rig.child(json!({"task": "hang"})).await;
    rig.asked("hang", 1).await;
    let rig = days_later(rig.crash().await).await;
    assert_has(&rig.only_announce().await, "Status: unknown");
    assert_eq!(rig.requests("hang").len(), 1);
    let turn = rig.latest_run(&parent()).await.unwrap().unwrap();
    assert_eq!(turn.result.status, Status::Success);
}

#[tokio::test]
async fn work_that_only_waited_in_the_queue_for_days_is_still_done() {
    let rig = World::new(obey).with(|builder| builder.work(Work::Nothing)).start().await;
    let child = rig.spawn(Spawn::blocking(task("t"))).await.unwrap().run_id;
    let turn = rig.tell("a", "hello").await;
    let rig = days_later(rig.crash().await).await;
    assert_eq!(
        [rig.outcome(&child).await.status, rig.outcome(&turn).await.status],
        [Status::Success; 2]
    );
}

#[tokio::test]
async fn a_requester_whose_result_waited_for_days_still_reads_it() {
    let gate = Gate::new();
    let rig = World::gated(&gate).depth(2).start().await;
    let boss = Spawn::background(Task::new(doing([spawning("wait"), yielding()])));
    let boss = rig.spawn(boss).await.unwrap().run_id;
    eventually(async || rig.record(&boss).await.unwrap().result.status == Status::Waiting).await;
    soon(gate.reached_by(1)).await;
    rig.faults.at_entry("waited", Fault::CrashAfter);
    gate.open();
    soon(rig.faults.crashed()).await;
    let rig = days_later(rig.crash().await).await;
    assert_eq!(rig.outcome(&boss).await.status, Status::Success);
}

#[tokio::test]
async fn shutdowns_hand_work_back_and_never_count_as_crashes() {
    let gate = Gate::new();
    let mut rig = World::gated(&gate).start().await;
    let run = rig.spawn(Spawn::blocking(task("wait"))).await.unwrap().run_id;
    for tries in 1..=4 {
        soon(gate.reached_by(tries)).await;
        soon(rig.shutdown()).await;
        assert!(matches!(rig.wait(&run).await, Err(Error::ShutDown)));
        assert_eq!(rig.store().backlog(None).await.unwrap().claimed, 0);
        rig = rig.restart().await;
    }
    gate.open();
    assert_eq!(rig.outcome(&run).await.output, "waited");
}

#[tokio::test]
async fn a_worker_that_lost_its_lease_cannot_act_on_its_reply() {
    let gate = Gate::new();
    let held = gate.clone();
    let rig = World::new(move |request| obey(request).when(&held)).start().await;
    rig.spawn(Spawn::blocking(task(doing([marking("x")])))).await.unwrap();
    soon(gate.reached_by(1)).await;
    eventually(async || {
        // The worker's own heartbeat can renew the lease before the lapse is seen.
        if gate.arrivals() < 2 {
            rig.faults.expire_lease().await;
        }
        gate.arrivals() >= 2
            || tokio::time::timeout(Duration::from_secs(5), gate.reached_by(2)).await.is_ok()
    })
    .await;
    gate.open();
    rig.settle().await;
    assert_eq!(rig.marks(), ["x"]);
}

#[tokio::test]
async fn a_lost_reply_to_any_write_doubles_and_strands_nothing() {
    for (method, skipped) in
        [("create", 0), ("claim", 0), ("claim", 1), ("claim", 2), ("commit", 0), ("settle", 0)]
    {
        let rig = World::new(obey)
            .with(|builder| builder.lease(Duration::from_millis(100)))
            .start()
            .await;
        rig.open(&Conversation::default()).await.unwrap();
        rig.faults.at_call(method, skipped, Fault::LoseReply);
        rig.calls([spawning(doing([marking("x")])), yielding()]).await;
        rig.only_announce().await;
        assert_eq!((rig.marks().len(), rig.world.chat.lines().len()), (1, 1), "{method}");
    }
}

#[tokio::test]
async fn a_caller_whose_reply_was_lost_still_learns_that_its_run_is_stored() {
    let rig = World::new(obey).start().await;
    rig.open(&Conversation::default()).await.unwrap();
    rig.faults.at_call("create", 0, Fault::LoseReply);
    let child = rig.finish(task("t")).await;
    rig.faults.at_call("post", 0, Fault::LoseReply);
    rig.outcome(&rig.send(&child.session_key, "again", None).await.unwrap()).await;
    rig.faults.at_call("post", 0, Fault::LoseReply);
    rig.tell("a", "hello").await;
    rig.settle().await;
    assert_eq!((rig.children().await.len(), rig.world.chat.lines().len()), (2, 1));
}

#[tokio::test]
async fn a_store_that_stays_away_fails_a_spawn_loudly() {
    let rig = World::new(obey).start().await;
    rig.faults.inject(|method, _| (method == "create").then_some(Fault::Refuse));
    assert!(matches!(soon(rig.run(task("t"))).await, Err(Error::Store(_))));
    assert_eq!(rig.children().await, []);
}

#[tokio::test]
async fn a_lost_claim_of_a_session_whose_last_task_lingers_is_handed_back() {
    let rig =
        World::new(obey).with(|builder| builder.lease(Duration::from_millis(40))).start().await;
    rig.open(&Conversation::default()).await.unwrap();
    let stage = std::sync::Arc::new(parking_lot::Mutex::new(0));
    let shared = stage.clone();
    // The commit that ends the first turn stays unanswered until a lost claim has been followed by a hand-back.
    rig.faults.inject(move |method, commit| {
        let mut stage = shared.lock();
        match (*stage, method) {
            (0..=3, "commit") => commit?
                .end
                .as_ref()
                .map(|_| if *stage == 0 { Fault::LoseReply } else { Fault::Refuse }),
            (1, "post") | (3, "hand_back") => {
                *stage += 1;
                None
            }
            (2, "claim") => {
                *stage += 1;
                Some(Fault::LoseReply)
            }
            _ => None,
        }
    });
    let first = rig.say(&parent(), "one", None).await.unwrap();
    eventually(async || rig.record(&first).await.unwrap().ended_at.is_some()).await;
    *stage.lock() = 1;
    let second = rig.say(&parent(), "two", None).await.unwrap();
    assert_eq!(rig.outcome(&second).await.status, Status::Success);
}

#[tokio::test]
async fn a_shutdown_lets_a_side_effect_finish_and_keeps_its_result() {
    let turns = std::sync::Arc::new(tokio::sync::Barrier::new(2));
    let inside = turns.clone();
    let world = World::new(obey).with(move |builder| {
        let turns = inside.clone();
        builder.tool(tool_fn(ToolSpec::new("pay", ""), move |_, _| {
            let turns = turns.clone();
            async move {
                turns.wait().await;
                turns.wait().await;
                Ok("paid".to_owned())
            }
        }))
    });
    let rig = world.start().await;
    let run = rig.spawn(Spawn::blocking(task(doing([("pay", json!({}))])))).await.unwrap();
    soon(turns.wait()).await;
    soon(async { tokio::join!(biased; rig.shutdown(), turns.wait()) }).await;
    let rig = rig.restart().await;
    assert_eq!(rig.outcome(&run.run_id).await.status, Status::Success);
    assert_eq!(rig.results(&run.session_key).await[0].content, "paid");
}

#[tokio::test]
async fn a_worker_leaves_only_the_runs_that_it_is_not_equipped_for() {
    let equipped = |builder: RuntimeBuilder| {
        builder
            .model(ScriptedModel::from_fn(obey).named("rare/model"))
            .tool(tool_fn(ToolSpec::new("rare", ""), |_, _| async { Ok(String::new()) }))
            .sandbox_problem(|| None)
    };
    let plain = || Spawn::blocking(task("t").allow(["look"]));
    let mut demanding = [plain(), plain(), Spawn::blocking(task("t").allow(["rare"]))];
    (demanding[0].task.model, demanding[1].require_sandbox) = (Some("rare/model".into()), true);
    let world = World::new(obey).with(move |builder| equipped(builder).work(Work::Nothing));
    let rig = world.start().await;
    for spawn in demanding {
        rig.spawn(spawn).await.unwrap();
    }
    let statuses = async |rig: &Rig| -> Vec<_> {
        soon(rig.drained()).await.unwrap();
        rig.children().await.iter().map(|run| run.result.status).collect()
    };

    let rig = rig.crash().await.with(|builder| builder).start().await;
    assert_eq!(statuses(&rig).await, [Status::Queued; 3]);
    assert_eq!(rig.finish(plain().task).await.status, Status::Success);
    let rig = rig.crash().await.with(equipped).start().await;
    assert_eq!(statuses(&rig).await, [Status::Success; 4]);
}
