use subagent_store::{NewSession, Store};
use subagent_testkit::Gate;
use subagent_tool_policy::Layer;

use super::*;

#[tokio::test]
async fn a_panic_in_an_observer_or_in_reroute_repeats_no_model_call() {
    let (model, log) = (marking_model(), Log::default());
    let builder =
        builder(&model, &log).observe(|_| panic!("a bug")).reroute(|_, _| panic!("another bug"));
    let runtime = builder.build().await.unwrap();
    let run = runtime.spawn(Spawn::background(task())).await.unwrap().run_id;
    let result = soon(runtime.wait(&run)).await.unwrap();
    assert_eq!((result.status, model.request_count()), (Status::Success, 2));
    assert_eq!(result.warnings, ["an extension panicked at the run's end: another bug"]);
}

#[tokio::test]
async fn only_the_run_with_an_unknown_entry_waits_and_it_can_be_killed() {
    let store = Arc::new(SqliteStore::in_memory().unwrap());
    let (model, log) = (marking_model(), Log::default());
    let runtime = builder_on(store.clone(), &model, &log).build().await.unwrap();
    let mut newer: NewSession =
        runtime.planner().child(&Spawn::background(task()), None).await.unwrap();
    newer.entries.push(r#"{"teleport": {}}"#.to_owned());
    let stuck = newer.run.clone().unwrap().result.run_id;
    store.create(newer).await.unwrap();
    soon(runtime.drained()).await.unwrap();

    assert_eq!(soon(runtime.run(task())).await.unwrap().status, Status::Success);
    let [(run, cause)] = runtime.unreadable_runs().await.unwrap().try_into().unwrap();
    assert_eq!(run.id(), &stuck);
    assert!(cause.to_string().contains("teleport"), "{cause}");
    assert_eq!(runtime.result(&stuck).await.unwrap().status, Status::Queued);

    assert_eq!(soon(runtime.kill(&stuck)).await.unwrap().status, Status::Killed);
    assert_eq!(model.request_count(), 2);
    soon(runtime.settled()).await.unwrap();
}

#[tokio::test]
async fn opening_a_conversation_gives_the_turn_in_progress_no_new_right() {
    let (gate, log) = (Gate::new(), Log::default());
    let model = ScriptedModel::new([
        Reply::call("mark", "{}").when(&gate),
        Reply::text("one"),
        Reply::call("mark", "{}"),
        Reply::text("two"),
    ]);
    let runtime = builder(&model, &log).build().await.unwrap();
    let mut restricted = Conversation::default();
    restricted.restrictions.push(Layer::new("channel").deny(["mark"]));
    let (opened, _) = runtime.open(&restricted).await.unwrap();
    let first = runtime.say_in(&opened, "go", None, "1").await.unwrap();
    soon(gate.reached_by(1)).await;

    runtime.open(&Conversation::default()).await.unwrap();
    gate.open();
    soon(runtime.wait(&first)).await.unwrap();
    assert_eq!(log.lines(), [""; 0]);

    let second = runtime.say(&opened.record.key, "again", None).await.unwrap();
    soon(runtime.wait(&second)).await.unwrap();
    assert_eq!(log.lines(), ["mark"]);
}
