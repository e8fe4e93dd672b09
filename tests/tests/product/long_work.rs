//! Outages, full context windows and long conversations.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use subagent_session::{Session, estimate_tokens};

use crate::support::*;

fn is_for_summary(request: &Request) -> bool {
    request.system.starts_with("You summarise")
}

fn tokens(request: &Request) -> u64 {
    let text = |message: &Message| match message {
        Message::User(text) => estimate_tokens(text),
        Message::Tool(result) => estimate_tokens(&result.content),
        Message::Assistant(reply) => {
            let arguments: u64 =
                reply.tool_calls().map(|call| estimate_tokens(&call.arguments)).sum();
            estimate_tokens(&reply.text()) + arguments
        }
        _ => 0,
    };
    estimate_tokens(&request.system) + request.messages.iter().map(text).sum::<u64>()
}

/// Keeps each line of the transcript that states a rule.
fn summarise(request: &Request) -> Reply {
    let text = request.last_text();
    let rules: Vec<_> = text.lines().filter(|line| line.starts_with("RULE")).collect();
    Reply::text(format!("A summary.\n{}", rules.join("\n")))
}

/// A server that refuses whatever is above its window, which the runtime may or may not be told.
fn windowed(
    window: u32,
    is_told: bool,
    respond: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> World {
    let mut world = World::new(move |request| {
        if tokens(request) > u64::from(window) {
            return Reply::error(ModelErrorKind::ContextOverflow, "too long");
        }
        respond(request).usage(None)
    });
    if is_told {
        world.model = world.model.clone().with_context_window(window);
    }
    world
}

fn chatty(request: &Request) -> Reply {
    if is_for_summary(request) { summarise(request) } else { Reply::text("word ".repeat(300)) }
}

async fn chat(rig: &Rig, text: &str) -> RunResult {
    let turn = rig.tell("a", text).await;
    rig.outcome(&turn).await
}

fn last_request(rig: &Rig) -> Request {
    rig.world.model.requests().pop().unwrap()
}

#[tokio::test]
async fn a_child_does_500_steps_with_large_arguments_in_a_small_window() {
    let steps = AtomicUsize::new(0);
    let world = windowed(16_000, true, move |request| {
        if is_for_summary(request) {
            return summarise(request);
        }
        assert!(request.first_user_text().contains("the long job"));
        match steps.fetch_add(1, Ordering::SeqCst) {
            500 => Reply::text("finished"),
            250 => Reply::call("mark", json!({"text": "y".repeat(100_000)})),
            step => Reply::call("look", json!({"text": format!("{step} {}", "x".repeat(2000))})),
        }
    });
    let rig = world.start().await;
    let mut job = task("the long job");
    job.max_loop_iterations = Some(600);
    let result = rig.finish(job).await;
    rig.settle().await;
    assert_eq!((result.output.as_str(), result.steps.len()), ("finished", 500));
    assert_eq!(rig.marks()[0].len(), 100_000);
    let requests = rig.world.model.requests();
    assert!(requests.iter().all(|request| tokens(request) <= 16_000));
    let summaries: u64 =
        requests.iter().filter(|request| is_for_summary(request)).map(tokens).sum();
    let others: u64 = requests.iter().filter(|request| !is_for_summary(request)).map(tokens).sum();
    assert!(summaries > 0 && result.usage.input_tokens >= summaries / 2 + others);
}

#[tokio::test]
async fn a_long_chat_keeps_its_first_rule_whether_or_not_the_window_is_known() {
    for is_told in [true, false] {
        let rig = windowed(8000, is_told, chatty).start().await;
        chat(&rig, "RULE: answer in French").await;
        let mut warnings = Vec::new();
        for number in 0..60 {
            let result = chat(&rig, &format!("message {number}")).await;
            assert_eq!(result.status, Status::Success, "{:?}", result.error);
            warnings.extend(result.warnings);
        }
        let request = last_request(&rig);
        assert!(request.mentions("RULE: answer in French") && request.mentions("message 58"));
        assert!(!request.mentions("message 1\n"));
        assert_has(&warnings.concat(), "summarised");
    }
}

#[tokio::test]
async fn an_older_part_larger_than_the_window_is_summarised_in_pieces_across_a_crash() {
    let rig = World::new(chatty).start().await;
    for number in 0..60 {
        chat(&rig, &format!("RULE {number}.")).await;
    }
    let mut world = rig.crash().await;
    world.model = windowed(8000, true, chatty).model;
    let rig = world.start().await;
    rig.faults.at_entry("\"compact\"", Fault::CrashAfter);
    let turn = rig.tell("a", "the last").await;
    soon(rig.faults.crashed()).await;
    let rig = rig.restart().await;
    assert_eq!(rig.outcome(&turn).await.status, Status::Success);

    let requests = rig.world.model.requests();
    assert!(requests.iter().filter(|request| is_for_summary(request)).count() >= 3);
    assert!(requests.iter().all(|request| tokens(request) <= 8000));
    let request = last_request(&rig);
    assert!((0..60).all(|number| request.mentions(&format!("RULE {number}."))));
}

#[tokio::test]
async fn with_no_summary_the_model_and_the_person_are_told_what_is_left_out() {
    let world = windowed(8000, true, |request| {
        if is_for_summary(request) {
            Reply::error(ModelErrorKind::Permanent, "no summaries")
        } else {
            chatty(request)
        }
    });
    let rig = world.start().await;
    chat(&rig, "RULE: answer in French").await;
    let mut warnings = Vec::new();
    while warnings.is_empty() {
        warnings = chat(&rig, "more").await.warnings;
    }
    for told in [warnings.concat(), last_request(&rig).first_user_text().to_owned()] {
        assert_has(&told, "with no summary: no summaries");
        assert_has(&told, "RULE: answer in French");
    }
}

#[tokio::test]
async fn a_person_can_order_a_summary_or_a_fresh_start() {
    let rig = World::new(chatty).start().await;
    for text in ["RULE: be brief", "two", "three", "four"] {
        chat(&rig, text).await;
    }
    let turn = rig.compact(&parent(), "the rules", None).await.unwrap();
    assert_has(&rig.outcome(&turn).await.output, "older messages were summarised");
    assert_has(&last_request(&rig).last_text(), "special care for: the rules");
    chat(&rig, "five").await;
    assert_has(last_request(&rig).first_user_text(), "A summary.\nRULE: be brief");

    rig.clear(&parent(), None).await.unwrap();
    chat(&rig, "six").await;
    assert_eq!(last_request(&rig).messages, [Message::User("six".into())]);
}

#[tokio::test]
async fn twenty_results_that_come_together_are_each_read_whole() {
    let answer = |number: &str| format!("{} end of {number}.", "text ".repeat(3100));
    let (children, busy) = (Gate::new(), Gate::new());
    let (child_gate, parent_gate) = (children.clone(), busy.clone());
    let world = windowed(64_000, true, move |request| match goal(request) {
        _ if is_for_summary(request) => summarise(request),
        "parent" if request.turn() == 0 => obey(request),
        "parent" => Reply::text("noted").when(&parent_gate),
        number => Reply::text(answer(number)).when(&child_gate),
    });
    let rig = world.agent(|agent| agent.subagents.max_children = 20).start().await;
    rig.tell("a", &doing((0..20).map(spawning))).await;
    soon(busy.reached_by(1)).await;
    children.open();
    eventually(async || rig.children().await.iter().all(|run| run.result.status.is_terminal()))
        .await;
    busy.open();
    rig.settle().await;

    let requests = rig.requests("parent");
    assert!(requests.iter().all(|request| tokens(request) <= 64_000));
    for number in 0..20 {
        let whole = answer(&number.to_string());
        assert!(
            requests.iter().any(|request| !is_for_summary(request) && request.mentions(&whole))
        );
    }
}

#[tokio::test]
async fn a_result_larger_than_the_window_is_cut_and_names_the_call_that_reads_on() {
    let world = windowed(6000, true, |request| match goal(request) {
        _ if is_for_summary(request) => summarise(request),
        "big" => Reply::text("字".repeat(15_000)),
        _ => obey(request),
    });
    let rig = world.start().await;
    let child = rig.child(json!({"task": "big"})).await;
    rig.settle().await;
    let call = format!(r#"subagents {}"#, json!({"action": "result", "target": child.run_id}));
    assert!(last_request(&rig).mentions(&call));
    assert!(tokens(&last_request(&rig)) <= 6000);
}

#[tokio::test]
async fn a_fold_from_the_checkpoint_is_short_and_equals_the_whole() {
    let rig = windowed(8000, true, chatty).start().await;
    for number in 0..300 {
        chat(&rig, &format!("message {number}")).await;
    }
    let whole = rig.journal(&parent()).await.unwrap();
    let tail = rig.store().journal_from_checkpoint(&parent()).await.unwrap();
    assert!(tail.len() < whole.len() / 4, "{} of {}", tail.len(), whole.len());
    let from_start: Session = whole.into_iter().collect();
    let from_checkpoint = rig.snapshot(&parent()).await.unwrap().session;
    assert_eq!(from_start.messages(), from_checkpoint.messages());
    assert_eq!(from_start.journal_length(), from_checkpoint.journal_length());
}

#[tokio::test]
async fn a_run_waits_out_an_outage_without_a_slot_across_a_restart_and_can_be_killed() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let world = World::new(move |request| {
        if down.load(Ordering::SeqCst) && goal(request) != "say up" {
            Reply::error(ModelErrorKind::RateLimited, "busy").retry_after(std::time::Duration::ZERO)
        } else {
            obey(request)
        }
    });
    let rig = world.with(|builder| builder.max_concurrent(1)).start().await;
    let waits = async |goal| {
        let run = rig.spawn(Spawn::background(task(goal))).await.unwrap().run_id;
        eventually(async || rig.result(&run).await.unwrap().status == Status::Waiting).await;
        run
    };
    let patient = waits("say at last").await;
    assert_has(&rig.result(&patient).await.unwrap().waiting_for.unwrap(), "busy");
    assert_eq!(rig.finish(task("say up")).await.output, "up");
    let doomed = waits("say never").await;
    assert_eq!(soon(rig.kill(&doomed)).await.unwrap().status, Status::Killed);

    let rig = rig.restart().await;
    is_down.store(false, Ordering::SeqCst);
    soon(rig.drained()).await.unwrap();
    assert_eq!(rig.result(&patient).await.unwrap().output, "at last");
}
