//! A client's tools under the rest of the runtime: hooks and pruning.

use std::time::Duration;

use serde_json::{Value, json};
use subagent::Task;
use subagent_clients::{Clients, FeedEvent, Outcome};
use subagent_core::{Client, ClientTool, Spawn};
use subagent_store::{DocumentEdit, DocumentQuery};
use subagent_testkit::Reply;

use crate::World;

#[tokio::test]
async fn hooks_refuse_change_and_see_the_calls_of_a_clients_tools() {
    let world = World::new(|request| match request.turn() {
        0 => Reply::call("refund", json!({})),
        1 => Reply::call("stock", json!({"item": "pears"})),
        _ => Reply::text("done"),
    });
    let on = |matcher: &str, command: &str| json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
    let change = json!({"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": {"item": "plums"}}});
    let hooks = json!({
        "PreToolUse": [on("refund", "echo no refunds >&2; exit 2"), on("stock", &format!("echo '{change}'"))],
        "PostToolUse": [on("stock", "cat >> seen.log")],
    });
    let config = json!({"agents": {"defaults": {"hooks": hooks}}});
    let app = world.builder().config_text(config.to_string()).start().await.unwrap();
    let mut spawn = Spawn::blocking(Task::new("Keep shop.").profile("general"));
    let tools = ["refund", "stock"].map(|name| ClientTool::new(name, ""));
    spawn.client = Some(Client::new("shop", tools));
    let run = app.runtime().spawn(spawn).await.unwrap().run_id;

    let clients = Clients::new(app.runtime().clone(), Vec::new());
    let mut feed = clients.feed("shop", 1, Vec::new());
    assert_eq!(feed.next().await, FeedEvent::Ready);
    let event = tokio::time::timeout(Duration::from_secs(120), feed.next()).await.unwrap();
    let FeedEvent::Call(call) = event else { panic!("{event:?} is no call") };
    assert_eq!((call.tool.as_str(), &call.arguments), ("stock", &json!({"item": "plums"})));
    assert!(clients.answer("shop", &call.id, Outcome::Output("seven".into())).await.unwrap());

    assert_eq!(app.runtime().wait(&run).await.unwrap().output, "done");
    assert!(world.model.requests().last().unwrap().mentions("no refunds"));
    let seen = std::fs::read_to_string(world.path("seen.log")).unwrap();
    assert!(seen.lines().count() == 1 && seen.contains("seven"), "{seen}");
}

#[tokio::test]
async fn only_a_declaration_that_has_long_been_unused_is_pruned() {
    let world = World::saying("");
    let app = world.start().await;
    let clients = Clients::new(app.runtime().clone(), Vec::new());
    for name in ["back", "gone"] {
        clients.declare(Client::new(name, [])).await.unwrap();
    }
    let store = app.runtime().store();
    for mut stored in store.documents(DocumentQuery::all("clients")).await.unwrap() {
        let mut declaration: Value = serde_json::from_str(&stored.body).unwrap();
        declaration["used_at"] = json!(1);
        stored.body = declaration.to_string();
        store.edit_documents(vec![DocumentEdit::Put(stored)]).await.unwrap();
    }
    clients.declare(Client::new("new", [])).await.unwrap();
    assert_eq!(app.count_prunable(Duration::ZERO).await.unwrap().clients, 2);

    assert!(clients.find("back").await.unwrap().is_some());
    assert_eq!(app.prune(Duration::ZERO).await.unwrap().clients, 1);
    for (name, is_kept) in [("back", true), ("gone", false), ("new", true)] {
        assert_eq!(clients.find(name).await.unwrap().is_some(), is_kept, "{name}");
    }
}
