use subagent_testkit::Gate;

use super::*;

#[tokio::test]
async fn an_observer_sees_only_the_kinds_that_it_wants() {
    let (model, seen) = (marking_model(), Log::default());
    let log = seen.clone();
    let builder = builder(&model, &Log::default())
        .observe_if(
            |kind| matches!(kind, EventKind::Thinking(_)),
            move |event| {
                log.add(if matches!(event.kind, EventKind::Thinking(_)) {
                    "thinking"
                } else {
                    "other"
                });
            },
        )
        .observe_if(|_| panic!("a bug"), |_| {});
    assert_eq!(run(builder).await.status, Status::Success);
    assert_eq!(seen.lines(), ["thinking"; 2]);
}

#[tokio::test]
async fn a_halt_ends_only_the_wait_and_a_repeat_gets_the_same_outcome() {
    let gate = Gate::new();
    let model = ScriptedModel::new([Reply::text("done").when(&gate)]);
    let runtime = builder(&model, &Log::default()).build().await.unwrap();
    let mut spawn = Spawn::blocking(task());
    spawn.idempotency_key = Some("once".to_owned());

    let (halted, patient) = (Cancellation::default(), Cancellation::default());
    halted.cancel();
    assert_eq!(soon(runtime.run_unless(spawn.clone(), &halted)).await.unwrap(), None);
    soon(gate.reached_by(1)).await;
    gate.open();
    // The first repeat may find the run live, and the second finds it over.
    for _ in 0..2 {
        let result = soon(runtime.run_unless(spawn.clone(), &patient)).await.unwrap();
        assert_eq!(result.unwrap().output, "done");
    }
    assert_eq!(model.request_count(), 1);
}
