//! A turn that was stopped or refused is over, and takes nothing else with it.

use crate::support::*;

/// Hangs at `wait`, and refuses any request that holds `poison`.
fn touchy(request: &Request) -> Reply {
    if request.mentions("poison") {
        Reply::error(ModelErrorKind::Permanent, "refused")
    } else if request.last_text() == "wait" {
        Reply::hang()
    } else if request.last_text() == "fetch" {
        Reply::call("look", r#"{"text": "p\u006fison"}"#)
    } else {
        obey(request)
    }
}

async fn next_request(rig: &Rig) -> Request {
    let turn = rig.tell("a", "hello").await;
    assert_eq!(rig.outcome(&turn).await.status, Status::Success);
    rig.settle().await;
    rig.requests("parent").pop().unwrap()
}

#[tokio::test]
async fn a_stopped_or_refused_message_is_not_sent_again() {
    let rig = World::new(touchy).start().await;
    let stopped = rig.tell("a", "wait").await;
    rig.asked("parent", 1).await;
    soon(rig.kill(&stopped)).await.unwrap();
    let refused = rig.tell("a", "poison").await;
    assert_eq!(rig.outcome(&refused).await.reason, Some(Reason::Provider));
    assert_eq!(next_request(&rig).await.messages, [Message::User("hello".into())]);
}

#[tokio::test]
async fn a_tool_result_that_was_refused_does_not_fail_later_turns() {
    let rig = World::new(touchy).start().await;
    let refused = rig.tell("a", "fetch").await;
    assert_has(&rig.outcome(&refused).await.partial.unwrap(), "look");
    assert!(next_request(&rig).await.mentions("since the provider refused"));
}

#[tokio::test]
async fn a_turn_that_is_stopped_half_way_is_closed_before_the_next_message() {
    let rig = World::new(obey).start().await;
    let turn = rig.tell("a", &doing([marking("x"), ("stall", json!({}))])).await;
    eventually(async || rig.results(&parent()).await.len() == 1).await;
    soon(rig.kill(&turn)).await.unwrap();
    let request = next_request(&rig).await;
    let [.., Message::Assistant(closing), Message::User(text)] = request.messages.as_slice() else {
        panic!("the turn is left open: {:?}", request.messages);
    };
    assert_has(&closing.text(), "will not go on with it");
    assert_eq!(text, "hello");
}

#[tokio::test]
async fn killing_a_turn_ends_its_own_children_and_no_others() {
    let rig = World::new(obey).start().await;
    let mut turns = Vec::new();
    for _ in 0..2 {
        let turn = rig.tell("a", &doing([spawning("hang")])).await;
        rig.outcome(&turn).await;
        turns.push(turn);
    }
    soon(rig.kill(&turns[0])).await.unwrap();
    let ended: Vec<_> =
        rig.children().await.iter().map(|run| run.result.status.is_terminal()).collect();
    assert_eq!(ended, [true, false]);
}

#[tokio::test]
async fn a_turn_that_waits_behind_another_is_killed_at_once_and_never_sent() {
    let gate = Gate::new();
    let opened = gate.clone();
    let rig = World::new(move |_| Reply::text("done").when(&opened)).start().await;
    let first = rig.tell("a", "first").await;
    soon(gate.reached_by(1)).await;
    let second = rig.tell("a", "second").await;
    assert_eq!(soon(rig.kill(&second)).await.unwrap().status, Status::Killed);
    gate.open();
    assert_eq!(rig.outcome(&first).await.status, Status::Success);
    assert!(!next_request(&rig).await.mentions("second"));
    assert_eq!(rig.world.model.request_count(), 2);
}

#[tokio::test]
async fn a_result_that_comes_during_a_refusal_gets_a_turn_of_its_own() {
    let (child, refusal) = (Gate::new(), Gate::new());
    let (child_gate, refusal_gate) = (child.clone(), refusal.clone());
    let rig = World::new(move |request| match goal(request) {
        "wait" => Reply::text("the child's answer").when(&child_gate),
        _ if request.mentions("poison") => touchy(request).when(&refusal_gate),
        _ => obey(request),
    });
    let rig = rig.start().await;
    let spawned = rig.child(json!({"task": "wait"})).await;
    rig.tell("a", "poison").await;
    soon(refusal.reached_by(1)).await;
    child.open();
    rig.outcome(&spawned.run_id).await;
    refusal.open();
    rig.settle().await;

    let requests = rig.requests("parent");
    assert_eq!(requests.iter().filter(|request| request.mentions("poison")).count(), 1);
    assert!(requests.last().unwrap().mentions("the child's answer"));
}

#[tokio::test]
async fn a_message_that_is_refused_only_after_a_step_does_not_spread() {
    let world = World::new(|request| match (request.mentions("poison"), request.turn()) {
        (true, 0) => Reply::call("look", "{}"),
        _ => touchy(request),
    });
    let rig = world.start().await;
    let refused = rig.tell("a", "poison").await;
    assert_eq!(rig.outcome(&refused).await.reason, Some(Reason::Provider));
    assert!(!next_request(&rig).await.mentions("poison"));
}

#[tokio::test]
async fn a_blocking_call_that_is_cut_short_keeps_what_had_finished() {
    let rig = World::new(obey).start().await;
    let tasks = json!({"tasks": [task_json("say seven pears"), task_json("hang")]});
    let turn = rig.tell("a", &doing([("subagent_run", tasks)])).await;
    rig.asked("hang", 1).await;
    rig.outcome(rig.children().await[0].id()).await;
    soon(rig.kill(&turn)).await.unwrap();
    let closing = rig.results(&parent()).await.remove(0).content;
    assert_has(&closing, r#""output":"seven pears""#);
    assert!(!closing.contains("hang"));
}
