//! Asks, background runs, conversations and batches.

use subagent::prelude::*;
use subagent::protocol::Reason;
use subagent::runtime::{Call, Clearance, Refusal, RunContext};
use subagent::{Error, Extension};
use subagent_testkit::{Gate, Reply};

use crate::World;

const NONE: [&str; 0] = [];

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Count {
    pears: u8,
}

#[tokio::test]
async fn nothing_has_a_tool_until_it_is_allowed_one() {
    let world = World::saying("hello");
    let app = world.start().await;
    assert_eq!(app.ask("Greet me.").await.unwrap(), "hello");
    assert_eq!(world.offered(), NONE);
    app.ask("Greet me.").instructions("Be brief.").spawn().await.unwrap().answer().await.unwrap();
    assert_eq!(world.offered(), NONE);
    app.conversation("a").await.unwrap().say("Hi").await.unwrap();
    assert_eq!(world.offered(), NONE);
    let batch = app.batch([Task::new("Greet me.")]).await.unwrap();
    app.run_batch(batch).unwrap().collect().await.unwrap();
    assert_eq!(world.offered(), NONE);
    assert_eq!(world.model.request_count(), 4);
}

#[tokio::test]
async fn allowed_tools_add_up_and_never_widen_a_profile_or_the_config() {
    let world = World::saying("hello");
    let app = world.builder().config_text("{tools: {deny: ['grep']}}").start().await.unwrap();
    app.ask("Look.").allow(["read"]).allow(["glob", "grep", "edit"]).deny(["edit"]).await.unwrap();
    assert_eq!(world.offered(), ["glob", "read"]);
    app.ask("Look.").profile("explorer").allow(["read", "write"]).await.unwrap();
    assert_eq!(world.offered(), ["read"]);
    let chat = app.conversation("a").allow(["read", "grep", "glob"]).deny(["glob"]).await.unwrap();
    chat.say("Hi").await.unwrap();
    assert_eq!(world.offered(), ["read"]);
}

#[tokio::test]
async fn a_failed_run_is_an_error_that_carries_its_result() {
    let world = World::new(|_| Reply::error(ModelErrorKind::Permanent, "no credit"));
    let app = world.start().await;
    let error = app.ask("Try.").await.unwrap_err();
    assert_eq!(error.result().unwrap().reason, Some(Reason::Provider));
    assert!(error.to_string().contains("no credit"), "{error}");
    assert_eq!(app.ask("Try.").result().await.unwrap().status, Status::Error);
}

#[tokio::test]
async fn a_typed_answer_is_asked_for_again_until_it_fits() {
    let world = World::new(|request| match request.turn() {
        0 => Reply::text(r#"{"pears": "many"}"#),
        _ => Reply::text(r#"{"pears": 7}"#),
    });
    let app = world.start().await;
    assert_eq!(app.ask("Count.").typed::<Count>().await.unwrap(), Count { pears: 7 });
    let run = app.ask("Count.").typed::<Count>().spawn().await.unwrap();
    assert_eq!(run.answer().await.unwrap(), Count { pears: 7 });
}

#[tokio::test]
async fn a_typed_answer_need_not_be_an_object() {
    let app = World::saying("[1, 2]").builder().workspace(".").start().await.unwrap();
    assert_eq!(app.ask("Count.").typed::<Vec<u8>>().await.unwrap(), [1, 2]);
    let app = World::saying("null").builder().workspace(".").start().await.unwrap();
    assert_eq!(app.ask("Count.").typed::<Option<u8>>().await.unwrap(), None);
}

#[tokio::test]
async fn an_answer_that_only_the_type_refuses_is_kept() {
    let world = World::saying(r#""not an address""#);
    let error = world.start().await.ask("Where?").typed::<std::net::IpAddr>().await.unwrap_err();
    assert!(matches!(error, Error::Answer { .. }), "{error}");
    assert_eq!(error.result().unwrap().structured, Some(json!("not an address")));
}

#[tokio::test]
async fn a_model_and_a_tool_are_plain_async() {
    struct Clerk;

    impl AsyncModel for Clerk {
        fn info(&self) -> ModelInfo {
            ModelInfo::new("shop/clerk")
        }

        async fn complete(&self, request: ModelRequest<'_>) -> Result<ModelReply, ModelError> {
            tokio::task::yield_now().await;
            Ok(match request.messages.last().map(AsRef::as_ref) {
                Some(Message::Tool(result)) => reply::text(&result.content),
                _ => reply::tool_call("double", json!({"pears": 4})),
            })
        }
    }

    let double = tool("double", "Doubles.", async |it: Count| Ok(format!("{}", it.pears * 2)));
    let starting = Subagent::builder().custom_model(Clerk).tool(double).start();
    let app = tokio::spawn(starting).await.unwrap().unwrap();
    let result = tokio::spawn(app.ask("Go.").allow(["double"]).result()).await.unwrap().unwrap();
    assert_eq!((result.output.as_str(), result.model.as_str()), ("8", "shop/clerk"));
}

#[tokio::test]
async fn an_extension_refuses_a_call() {
    struct Closed;

    impl Extension for Closed {
        async fn before_tool_call(
            &self,
            _: RunContext<'_>,
            _: &mut Call,
        ) -> Result<Clearance, Refusal> {
            Err(Refusal::new("the shop is closed"))
        }
    }

    let world = World::new(|request| match request.turn() {
        0 => Reply::call("glob", json!({"pattern": "*"})),
        _ => Reply::text(request.last_text()),
    });
    let app = world.builder().extension(Closed).start().await.unwrap();
    assert!(app.ask("Look.").allow(["glob"]).await.unwrap().contains("the shop is closed"));
}

#[tokio::test]
async fn a_run_has_only_its_own_events_and_they_end() {
    let world = World::saying("done");
    let app = world.start().await;
    let mut first = app.ask("One.").spawn().await.unwrap();
    app.ask("Two.").await.unwrap();
    let mut events = Vec::new();
    while let Some(event) = first.next_event().await {
        assert_eq!(event.run_id, *first.id());
        events.push(event.kind);
    }
    assert!(events.iter().any(|kind| matches!(kind, EventKind::Thinking(_))), "{events:?}");

    let mut ended_earlier = app.run(first.id().clone()).await.unwrap();
    assert!(ended_earlier.next_event().await.is_none());
    assert!(app.run("no-such-run").await.is_err());
}

#[tokio::test]
async fn a_background_run_is_steered_and_killed() {
    let gate = Gate::new();
    let opened = gate.clone();
    let world = World::new(move |request| {
        if request.mentions("Hang.") {
            return Reply::hang();
        }
        Reply::text(format!("plums: {}", request.mentions("plums"))).when(&opened)
    });
    let app = world.start().await;
    let steered = app.ask("Count.").spawn().await.unwrap();
    steered.steer("Count plums too.").await.unwrap();
    gate.open();
    assert_eq!(steered.answer().await.unwrap(), "plums: true");

    let killed = app.ask("Hang.").spawn().await.unwrap();
    assert!(!killed.status().await.unwrap().is_terminal());
    killed.kill().await.unwrap();
    assert_eq!(killed.answer().await.unwrap_err().result().unwrap().status, Status::Killed);
}

#[tokio::test]
async fn a_resumed_batch_pays_for_nothing_twice() {
    let world = World::saying("done");
    let app = world.start().await;
    let batch = app.batch(["a", "b", "c"].map(Task::new)).await.unwrap();
    let id = batch.id().to_owned();
    app.run_batch(batch).unwrap().collect().await.unwrap();
    let found = app.find_batch(&id[..8]).await.unwrap();
    let again = app.run_batch(found).unwrap().collect().await.unwrap();
    assert_eq!(again.iter().map(|task| task.line).collect::<Vec<_>>(), [1, 2, 3]);
    assert_eq!(world.model.request_count(), 3);
}

#[tokio::test]
async fn a_programs_tool_keeps_a_name_that_a_later_release_uses() {
    #[derive(Deserialize, JsonSchema)]
    struct Nothing {}

    for name in ["workflow", "ask_parent"] {
        let own = tool(name, "The program's own.", async |_: Nothing| Ok("done".to_owned()));
        let world = World::saying("hello");
        let app = world.builder().tool(own).start().await.unwrap();
        assert_eq!(app.runtime().tool(name).unwrap().description, "The program's own.");
        app.shutdown().await;
    }
}

#[tokio::test]
async fn a_programs_own_tool_is_an_ordinary_one_whatever_its_name() {
    use subagent_protocol::{ToolSpec, tool_fn};

    let names = ["ask_parent", "cron", "workflow"];
    let world = World::saying("done");
    let mut builder = world.builder().config_text("{tools: {deny: ['sessions_spawn']}}");
    for name in names {
        let spec = ToolSpec::new(name, "Mine.").set("mine");
        builder = builder.tool(tool_fn(spec, async |_, _| Ok(String::new())));
    }
    let app = builder.start().await.unwrap();
    app.ask("Go.").allow(["@mine"]).await.unwrap();
    assert_eq!(world.offered(), names);
}
