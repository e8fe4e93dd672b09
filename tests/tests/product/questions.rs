//! `ask_parent`, and the wait for an outside answer that it stands on.

use std::sync::Arc;

use subagent_core::{Answer, Caller, Question, SessionTool, Wait};
use subagent_protocol::BoxFuture;
use subagent_store::DocumentQuery;

use crate::support::*;

/// A child with the goal `ask` asks, and then says what it was told.
fn asking(request: &Request) -> Reply {
    match (goal(request), request.tool_results().first()) {
        ("ask", None) => Reply::call("ask_parent", json!({"question": "Which colour?"})),
        ("ask", Some(result)) => Reply::text(format!("told: {}", result.content)),
        _ => obey(request),
    }
}

async fn only_question(rig: &Rig) -> Question {
    eventually(async || !rig.questions().await.unwrap().is_empty()).await;
    let [question] = rig.questions().await.unwrap().try_into().unwrap();
    question
}

#[tokio::test]
async fn a_background_child_asks_its_parent_once_and_a_steer_answers() {
    let rig = World::new(asking).start().await;
    let child = rig.child(json!({"task": "ask", "profile": "explorer"})).await;
    assert!(only_question(&rig).await.for_parent);
    let was_told = |request: &Request| request.mentions("as data: \"Which colour?\"");
    eventually(async || rig.requests("parent").iter().any(was_told)).await;
    assert!(!rig.requests("parent")[0].offers("ask_parent"));

    let rig = rig.restart().await;
    let steer = json!({"action": "steer", "target": child.run_id, "message": "Green."});
    rig.call("subagents", steer).await;
    assert_has(&rig.only_announce().await, "told: Green.");
    let journal = rig.journal(&parent()).await.unwrap();
    let is_question =
        |entry: &&Entry| matches!(entry, Entry::Input { source: Source::Question(_), .. });
    assert_eq!(journal.iter().filter(is_question).count(), 1);
    assert_eq!(rig.questions().await.unwrap(), []);
}

#[tokio::test]
async fn a_blocking_parent_answers_and_loses_no_task() {
    let rig = World::new(asking).agent(|agent| agent.subagents.max_parallel = 1).start().await;
    let asker = json!({"goal": "ask", "instructions": "Ask.", "allowed_tools": ["ask_parent"]});
    let tasks = json!({"tasks": [task_json("say a"), asker, task_json("say c")]});
    let page = rig.call("subagent_run", tasks).await;
    assert_eq!((&page["question"], &page["index"]), (&json!("Which colour?"), &json!(1)));
    assert_has(page["next"].as_str().unwrap(), r#"{"more":"answer:0:1:0","context":"#);

    assert_eq!(rig.call("subagent_run", json!({"more": "answer:0:1:0"})).await, page);
    assert_has(
        &rig.refusal("subagent_run", json!({"more": "answer:1:0:0"})).await,
        "must be copied",
    );
    let answered =
        rig.call("subagent_run", json!({"more": "answer:0:1:0", "context": "Red."})).await;
    let outputs: Vec<_> = (0..3).map(|index| &answered["results"][index]["output"]).collect();
    assert_eq!(outputs, ["a", "told: Red.", "c"]);
    assert_eq!(rig.children().await.len(), 3);
}

#[tokio::test]
async fn with_no_one_to_answer_the_child_is_told_at_once() {
    let rig = World::new(asking).start().await;
    assert_has(&rig.finish(task("ask").allow(["ask_parent"])).await.output, "No one is here");
}

#[tokio::test]
async fn a_program_answers_by_callback() {
    let answer = async |question: Question| Some(question.text.replace("Which", "No"));
    let rig = World::new(asking).with(move |builder| builder.on_question(answer)).start().await;
    assert_eq!(rig.finish(task("ask").allow(["ask_parent"])).await.output, "told: No colour?");
}

#[tokio::test]
async fn only_the_first_answer_counts_and_a_kill_withdraws_the_question() {
    let rig = World::new(asking).with(|builder| builder.takes_questions(true)).start().await;
    let run = rig.spawn(Spawn::background(task("ask"))).await.unwrap().run_id;
    let question = only_question(&rig).await;
    assert_has(&rig.result(&run).await.unwrap().waiting_for.unwrap(), "Which colour?");
    rig.answer_question(&question.id, "Blue.").await.unwrap();
    assert!(rig.answer_question(&question.id, "Pink.").await.is_err());
    assert_eq!(rig.outcome(&run).await.output, "told: Blue.");

    let run = rig.spawn(Spawn::background(task("ask"))).await.unwrap().run_id;
    only_question(&rig).await;
    assert_eq!(soon(rig.kill(&run)).await.unwrap().status, Status::Killed);
    assert_eq!(rig.questions().await.unwrap(), []);
}

#[tokio::test]
async fn the_tool_is_granted_by_name_or_in_the_background() {
    let rig = World::new(obey).start().await;
    let general = || Task::new("g").profile("general");
    for (spawn, expected) in [
        (Spawn::blocking(task("g")), false),
        (Spawn::blocking(task("g").allow(["@sessions"])), false),
        (Spawn::blocking(general().allow(["Ask_Parent"])), true),
        (Spawn::background(general()), true),
        (Spawn::background(task("g").allow(["look"])), true),
        (Spawn::background(task("g").allow([""; 0])), false),
        (Spawn::background(task("g").deny(["ask_parent"])), false),
    ] {
        let session = rig.spawn(spawn.clone()).await.unwrap().session_key;
        let grant = rig.snapshot(&session).await.unwrap().frozen.grant;
        assert_eq!(grant.allows("ask_parent"), expected, "{spawn:?}");
    }
}

/// `ask_parent` on a clock by which its patience ends at once. The answer, if any, comes in that very moment.
struct AtTheLastMoment {
    tool: Arc<dyn SessionTool>,
    answer: Option<&'static str>,
}

impl SessionTool for AtTheLastMoment {
    fn spec(&self) -> &ToolSpec {
        self.tool.spec()
    }

    fn call<'a>(
        &'a self,
        mut caller: Caller<'a>,
        arguments: &'a Value,
    ) -> BoxFuture<'a, Result<Answer, Error>> {
        const HOUR_MS: i64 = 60 * 60 * 1000;
        Box::pin(async move {
            caller.now += if caller.waited.is_some() { 2 * HOUR_MS } else { -HOUR_MS };
            if let (Some(waited), Some(answer)) = (caller.waited, self.answer)
                && waited.answer.is_none()
            {
                caller.runtime.answer_question(waited.id, answer).await?;
            }
            self.tool.call(caller, arguments).await
        })
    }
}

#[tokio::test]
async fn an_answer_that_is_accepted_as_the_time_runs_out_is_read() {
    for (answer, told) in [(Some("Blue."), "told: Blue."), (None, "told: No answer came.")] {
        let world = World::new(asking).with(move |builder| {
            let mut tools = subagent_delegation::tools().into_iter();
            let tool = tools.find(|tool| tool.spec().name == "ask_parent").unwrap();
            let late: Arc<dyn SessionTool> = Arc::new(AtTheLastMoment { tool, answer });
            builder.takes_questions(true).session_tools([late])
        });
        let rig = world.start().await;
        assert_has(&rig.finish(task("ask").allow(["ask_parent"])).await.output, told);
        assert_eq!(rig.questions().await.unwrap(), []);
    }
}

/// Has side effects, and waits a moment for an answer that never comes.
struct Impatient(ToolSpec);

impl SessionTool for Impatient {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn call<'a>(
        &'a self,
        caller: Caller<'a>,
        _: &'a Value,
    ) -> BoxFuture<'a, Result<Answer, Error>> {
        let until = caller.waited.map_or(caller.now, |waited| waited.since) + 50;
        let wait = Wait::new("bells", caller.idempotency_key, "a bell").until(until);
        let answer = if caller.now < until {
            Answer::Await(Box::new(wait))
        } else {
            Answer::Text("silence".into())
        };
        Box::pin(async { Ok(answer) })
    }
}

#[tokio::test]
async fn a_wait_ends_at_its_time_and_leaves_nothing_behind() {
    let tool = || Arc::new(Impatient(ToolSpec::new("listen", "Listens."))) as Arc<dyn SessionTool>;
    let rig = World::new(obey).with(move |builder| builder.session_tools([tool()])).start().await;
    let result = rig.finish(task(doing([("listen", json!({}))]))).await;
    assert_eq!(rig.results(&result.session_key).await[0].content, "silence");
    assert!(rig.waiting_calls(DocumentQuery::all("bells")).await.unwrap().is_empty());
}
