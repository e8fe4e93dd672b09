//! Runaway trees and loops stop at their budgets.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use subagent_protocol::Message;
use subagent_testkit::{Gate, Reply};

use super::programs::Gateway;
use super::text;
use crate::support::{Process, World, goal, wait_until};

const TOKENS_A_CALL: usize = 15;
const DOLLARS_A_CALL: f64 = 0.02;
const WORKERS: usize = 3;
const SLOTS_A_WORKER: usize = 2;

fn add_prices(config: &mut Value) {
    config["models"]["providers"]["mock"]["models"][0]["cost"] =
        json!({"input": 1000, "output": 2000});
}

fn tokens(usage: &Value) -> usize {
    (usage["input_tokens"].as_u64().unwrap() + usage["output_tokens"].as_u64().unwrap()) as usize
}

/// Spawns five children whenever it hears anything but the results of its own calls.
fn runaway(second_level: Gate) -> World {
    World::new(move |request| {
        let level: usize = goal(request).parse().unwrap();
        let may_spawn = request.offers("sessions_spawn");
        if !may_spawn || !matches!(request.messages.last(), Some(Message::User(_))) {
            return Reply::text("done");
        }
        let spawn = json!({"task": (level + 1).to_string()});
        let reply = (0..5).fold(Reply::text(""), |all, _| all.and_call("sessions_spawn", &spawn));
        if level == 2 { reply.when(&second_level) } else { reply }
    })
}

fn three_workers_stop_at_each_budget(store: Option<String>) {
    let gate = Gate::new();
    let world = runaway(gate.clone());
    world.configure(|config| {
        add_prices(config);
        config["models"]["providers"]["mock"]["apiKey"] = json!("${WORKER_KEY}");
        config["agents"]["defaults"]["subagents"] =
            json!({"maxSpawnDepth": 5, "maxConcurrent": SLOTS_A_WORKER});
        store.into_iter().for_each(|url| config["store"] = json!({"url": url}));
    });
    let command = |name, number: usize| {
        let mut command = world.command(&[name]);
        command.env("WORKER_KEY", format!("key-of-worker-{number}"));
        command
    };
    let gateway = Gateway::start(&mut command("serve", 0));
    let mut workers = Vec::new();
    for number in 1..WORKERS {
        workers.push(Process::start(&mut command("worker", number), ""));
    }
    // Returns the top run and the number of model calls.
    let run_away = |budget: Value| {
        let earlier = world.server.request_count();
        let top = gateway.spawn(&json!({"goal": "1", "budget": budget}));
        // Five held calls need the slots of all three workers.
        wait_until(|| gate.arrivals() >= 5);
        gate.open();
        let is_over = || gateway.get("/v1/runs?live=true&limit=1")["runs"] == json!([]);
        // The deadline is for progress, since the whole tree can take long on a busy machine.
        while !is_over() {
            let seen = world.server.request_count();
            std::thread::sleep(Duration::from_millis(200));
            wait_until(|| world.server.request_count() > seen || is_over());
        }
        let (top, calls) =
            (gateway.get(&format!("/v1/runs/{top}")), world.server.request_count() - earlier);
        assert_eq!(tokens(&top["tree_usage"]), calls * TOKENS_A_CALL);
        let cost = top["tree_usage"]["cost_usd"].as_f64().unwrap();
        assert!((cost - calls as f64 * DOLLARS_A_CALL).abs() < 1e-6, "{cost} for {calls} calls");
        (top, calls)
    };

    // Four full levels are 156 runs, so the default of 200 reaches the fifth.
    let (top, calls) = run_away(json!({}));
    let requests = world.server.requests();
    let keys: HashSet<_> = requests.iter().map(|request| request.header("authorization")).collect();
    assert_eq!((world.runs().len(), keys.len()), (200, WORKERS));
    assert_eq!(requests.iter().map(goal).max(), Some("5"));
    assert!(requests.iter().any(|request| request.mentions("200 runs is spent (maxRuns)")));
    let shown = format!("{} tokens in, {} out", calls * 10, calls * 5);
    world.run(&["runs", "show", text(&top["run_id"])]).exits(0).prints(&shown).prints("200 runs");

    for (key, limit) in
        [("maxTokens", json!(20 * TOKENS_A_CALL)), ("maxCostUsd", json!(19.5 * DOLLARS_A_CALL))]
    {
        let (top, calls) = run_away(json!({key: limit}));
        eprintln!("{key}: {calls} calls on a budget of 20");
        assert!((20..20 + WORKERS * SLOTS_A_WORKER).contains(&calls), "{calls} calls");
        assert_eq!((text(&top["status"]), text(&top["reason"])), ("error", "budget"));
        assert!(text(&top["error"]).contains(key), "{top}");
    }
}

#[test]
fn a_runaway_tree_stops_on_sqlite() {
    three_workers_stop_at_each_budget(None);
}

#[test]
#[cfg(feature = "postgres")]
fn a_runaway_tree_stops_on_postgres() {
    use subagent_testkit::PostgresServer;

    if let Some(reason) = PostgresServer::missing() {
        return subagent_tests::skip("budgets on PostgreSQL", &reason);
    }
    let server = PostgresServer::start().unwrap();
    three_workers_stop_at_each_budget(Some(server.fresh_database().unwrap()));
}

#[test]
fn what_was_spent_before_a_crash_still_counts() {
    let calls = AtomicUsize::new(0);
    let world = World::new(move |_| match calls.fetch_add(1, Ordering::SeqCst) {
        2 => Reply::hang(),
        call => Reply::call("glob", json!({"pattern": call.to_string()})),
    });
    let process = world.spawn(&["run", "--max-tokens", "60", "look for ever"]);
    wait_until(|| world.server.request_count() == 3);
    process.signal("KILL");
    world.run(&["worker", "--drain"]).exits(0);
    let run = &world.runs()[0];
    assert_eq!((text(&run["reason"]), tokens(&run["tree_usage"])), ("budget", 60));
    assert_eq!(world.server.request_count(), 4 + 1, "four calls, and the one that was lost");
}

#[test]
fn a_flag_replaces_the_budget_in_the_config() {
    let world =
        World::new(|request| Reply::call("glob", json!({"pattern": request.turn().to_string()})));
    world.configure(|config| {
        add_prices(config);
        config["agents"]["defaults"]["subagents"] = json!({"budget": {"maxCostUsd": 0.03}});
    });
    world.run(&["run", "look"]).exits(1).says("$0.03 is spent (maxCostUsd)");
    assert_eq!(world.server.request_count(), 2);
    world.run(&["run", "--max-cost-usd", "0.05", "look"]).exits(1).says("$0.05 is spent");
    assert_eq!(world.server.request_count(), 2 + 3);
}

#[test]
fn a_turn_s_total_includes_what_its_children_spend_after_it_has_ended() {
    let gate = Gate::new();
    let held = gate.clone();
    let world =
        World::new(move |request| match (request.offers("sessions_spawn"), request.turn()) {
            (true, 0) => Reply::call("sessions_spawn", json!({"task": "slowly"})),
            (true, _) => Reply::text("Started."),
            (false, _) => Reply::text("ANNOUNCE_SKIP").when(&held),
        });
    let gateway = Gateway::start(&mut world.command(&["serve"]));
    assert_eq!(gateway.request("POST", "/v1/sessions", "{}").0, 200);
    let message = json!({"message": "go"}).to_string();
    let (status, turn) = gateway.request("POST", "/v1/sessions/agent:main:web/messages", &message);
    assert_eq!(status, 202, "{turn}");
    let turn: Value = serde_json::from_str(&turn).unwrap();
    let path = format!("/v1/runs/{}", text(&turn["run_id"]));
    assert_eq!(tokens(&gateway.get(&format!("{path}?wait=100"))["tree_usage"]), 2 * TOKENS_A_CALL);
    gate.open();
    wait_until(|| tokens(&gateway.get(&path)["tree_usage"]) == 3 * TOKENS_A_CALL);
    let on_the_page = &gateway.get(&format!("{path}/tree"))["runs"][0];
    assert_eq!(tokens(&on_the_page["tree_usage"]), 3 * TOKENS_A_CALL);
}

#[test]
fn a_preset_keeps_a_dollar_budget_with_no_prices_in_the_config() {
    let mut usage = subagent_protocol::Usage::new(100_000, 2000);
    usage.cache_read_tokens = 80_000;
    usage.cache_write_tokens = 10_000;
    let world = World::new(move |_| Reply::text("Done.").usage(usage));
    world.configure(|config| {
        config["models"]["providers"]["anthropic"] =
            json!({"baseUrl": world.server.base_url(), "apiKey": "key-of-the-test"});
    });
    let result =
        world.json(&["run", "--model", "anthropic/claude-sonnet-5", "--max-cost-usd", "1", "g"]);
    // 10,000 tokens at $2 a million, 80,000 at $0.20, 10,000 at $2.50 and 2,000 at $10.
    assert!((result["usage"]["cost_usd"].as_f64().unwrap() - 0.081).abs() < 1e-9, "{result}");
}
