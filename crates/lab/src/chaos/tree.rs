//! The model's script. A node's name, such as `7.0.1`, is its tree and its path, and decides all that it does.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use subagent_protocol::Message;
use subagent_testkit::{Reply, Request};

pub(super) const DEPTH: usize = 3;
pub(super) const EFFECTS: &str = "effects.log";
const FILLER: &str = "All is well. ";
/// The longest text beside a call, in fillers. Two such replies can be more than the window holds.
const LONGEST_REMARK: usize = 2600;
/// The longest answer of a child. No answer is so long that it may rightly be cut.
const LONGEST_ANSWER: usize = 120;

pub(super) fn goal(node: &str) -> String {
    format!("node={node}")
}

pub(super) fn answer(goal: &str) -> String {
    let filler = FILLER.repeat(random_for(goal).usize(..LONGEST_ANSWER));
    format!("{filler}finished {goal}")
}

fn random_for(what: impl Hash) -> Rng {
    Rng::with_seed(BuildHasherDefault::<DefaultHasher>::new().hash_one(what))
}

/// The node that sent `request`. The first that it names is its own, in its goal or else in its summary.
pub(super) fn node_of(request: &Request) -> &str {
    let after = request.first_user_text().split_once("node=").map_or("", |(_, after)| after);
    after.split_whitespace().next().unwrap_or_default()
}

/// What a node says as it takes a step. Counting its replies would not do, since a summary replaces them.
fn mark(node: &str, step: usize) -> String {
    format!("[{node} took step {step}]")
}

fn next_step(node: &str, request: &Request) -> usize {
    (0..).find(|step| !request.mentions(&mark(node, *step))).unwrap_or_default()
}

/// Whether `request` proves that the model has answered its run before. Each turn of a conversation is a new run.
pub(super) fn run_was_answered(request: &Request) -> bool {
    let node = node_of(request);
    let is_child = node.contains('.');
    matches!(request.messages.last(), Some(Message::Tool(_)))
        || (is_child && next_step(node, request) > 0)
}

/// Keeps what the script needs, and nothing of any result.
pub(super) fn summary(request: &Request) -> Reply {
    let node = node_of(request);
    let marks: String = (0..next_step(node, request)).map(|step| mark(node, step)).collect();
    Reply::text(format!("{} {marks}", goal(node)))
}

/// The line that the command in these arguments appends to [`EFFECTS`].
pub(super) fn effect_of(arguments: &str) -> Option<&str> {
    arguments.split_once("echo ")?.1.split(' ').next()
}

/// A conversation spawns one child and waits for two leaves. Each child runs a command, delegates or runs another,
/// and answers.
pub(super) fn reply(seed: u64, request: &Request) -> Reply {
    let node = node_of(request);
    let step = next_step(node, request);
    let mut random = random_for((seed, node, step));
    let remark = FILLER.repeat(random.usize(..LONGEST_REMARK));
    let says = Reply::text(format!("{} {remark}", mark(node, step)));
    let spawn = |index: u8| json!({"task": goal(&format!("{node}.{index}"))});
    let append = format!("echo {node}/{step} >> {EFFECTS}");
    let reply = match (node.matches('.').count(), step) {
        // A long remark here would leave too little room for the whole results of this call.
        (0, 0) => {
            let tasks = leaves(&goal(node)).map(|leaf| json!({"goal": leaf, "slug": "general"}));
            Reply::text(mark(node, step))
                .and_call("sessions_spawn", spawn(0))
                .and_call("subagent_run", json!({"tasks": tasks}))
        }
        (0, _) => Reply::text(format!("{remark}{remark}noted")),
        (DEPTH, 1) => says.and_call("exec", json!({"command": format!("{append}; sleep 0.02")})),
        // It lives until its run ends, so many a kill leaves one behind to be cleaned up.
        (DEPTH, 0) if random.bool() => {
            says.and_call("exec", json!({"command": "sleep 1800 & sleep 1800", "background": true}))
        }
        (_, 0) => says.and_call("exec", json!({"command": append})),
        (_, 1) => {
            let spawns =
                says.and_call("sessions_spawn", spawn(0)).and_call("sessions_spawn", spawn(1));
            if random.bool() { spawns.and_call("sessions_yield", json!({})) } else { spawns }
        }
        _ => Reply::text(answer(&goal(node))),
    };
    reply.after(Duration::from_millis(random.u64(..10)))
}

/// A conversation's blocking children. They cannot delegate, so they have the names of the lowest level.
fn leaves(goal: &str) -> [String; 2] {
    [0, 1].map(|index| format!("{goal}{}.{index}", ".1".repeat(DEPTH - 1)))
}

/// The goals of the children that a run with this goal must have started before it succeeds.
pub(super) fn children_of(goal: &str) -> Vec<String> {
    let child = |index| format!("{goal}.{index}");
    match goal.strip_prefix("node=").map(|node| node.matches('.').count()) {
        Some(0) => leaves(goal).into_iter().chain([child(0)]).collect(),
        Some(1..DEPTH) => vec![child(0), child(1)],
        _ => Vec::new(),
    }
}
