//! Random trees of runs, with and without faults of the store.
//!
//! A seed fixes the tree, each model's replies, the host's steers and kills, and which store calls fail. It does not
//! fix how threads interleave, so a replay repeats the seed: `SUBAGENT_SEED=7 cargo test -p subagent-tests simulation`.
//! `SUBAGENT_SEEDS` sets the number of rounds, and `SUBAGENT_TEST_SEED` chooses another series of them.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use fastrand::Rng;
use subagent_store::{Backlog, RunKind, RunRecord};

use crate::support::*;

fn dice(seed: u64, purpose: impl Hash) -> Rng {
    let mut hasher = DefaultHasher::new();
    (seed, purpose).hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Answer,
    Silence,
    Fail,
    Blank,
    Loop,
    Hang,
}

fn fate(seed: u64, name: &str) -> Fate {
    use Fate::*;
    let fate = dice(seed, (name, "fate")).choice([Silence, Fail, Blank, Loop, Hang]).unwrap();
    if name == "parent" || dice(seed, (name, "luck")).u8(..10) < 6 { Answer } else { fate }
}

/// A session's name is its parent's, and `_` and its index.
fn reply(seed: u64, request: &Request) -> Reply {
    let (name, turn) = (goal(request), request.turn());
    let mut dice = dice(seed, (name, turn));
    let mark = json!({"text": format!("{name}@{turn}")});
    let child = |dice: &mut Rng| format!("{name}_{}", dice.u8(..3));
    let mut reply = match (turn, fate(seed, name)) {
        (0, _) => {
            let mut reply = Reply::call("mark", &mark);
            let count = if name == "parent" { dice.u8(1..=3) } else { dice.u8(..=2) };
            for child in (0..count).map(|index| format!("{name}_{index}")) {
                let timeout = if fate(seed, &child) == Fate::Hang { 0.02 } else { 0.0 };
                let denied = dice.choice(["look", "write", "stall", "message"]);
                let arguments = json!({"task": child, "taskName": child, "denied_tools": [denied],
                    "runTimeoutSeconds": timeout});
                reply = reply.and_call("sessions_spawn", arguments);
            }
            reply
        }
        (1..=3, _) if request.may_call_tools && dice.bool() => match dice.u8(..6) {
            0 => Reply::call("subagents", json!({"action": "kill", "target": child(&mut dice)})),
            1 | 2 => {
                let target = child(&mut dice);
                Reply::call(
                    "subagents",
                    json!({"action": "steer", "target": target, "message": "on"}),
                )
            }
            3 => Reply::call(
                "sessions_send",
                json!({"sessionKey": child(&mut dice), "message": "on"}),
            ),
            4 => {
                let tasks = [0, 1].map(|index| {
                    let name = format!("{name}_{turn}x{index}");
                    let mut task = task_json(&name);
                    task["timeout_seconds"] =
                        json!(f64::from(fate(seed, &name) == Fate::Hang) / 50.0);
                    task
                });
                Reply::call("subagent_run", json!({"tasks": tasks}))
            }
            _ => Reply::call("look", "{}").and_call("mark", &mark),
        },
        (_, Fate::Answer) => return Reply::text(name).after(Duration::from_millis(dice.u64(..4))),
        (_, Fate::Silence) => return Reply::text("ANNOUNCE_SKIP"),
        (_, Fate::Fail) => return Reply::status(400, "no"),
        (_, Fate::Blank) => return Reply::text(""),
        (_, Fate::Hang) => return Reply::hang(),
        (_, Fate::Loop) => Reply::call("look", "{}"),
    };
    if dice.u8(..3) == 0 {
        reply = reply.and_call("sessions_yield", "{}");
    }
    reply
}

/// Makes about one store call in twenty fail, until the budget is spent.
fn arm(store: &FaultyStore, mut dice: Rng, mut budget: u8) {
    use Fault::*;
    store.inject(move |_, _| {
        let kinds = [CrashBefore, CrashAfter, Refuse, LoseReply, LoseReply, LoseReply, ExpireLease];
        let fault = dice.choice(kinds).filter(|_| budget > 0 && dice.u8(..20) == 0)?;
        budget -= 1;
        Some(fault)
    });
}

/// What the host does meanwhile. Any of it may fail, or come too late.
async fn meddle(rig: &Rig, mut dice: Rng) {
    for _ in 0..dice.u8(..4) {
        tokio::time::sleep(Duration::from_millis(dice.u64(..15))).await;
        let Ok(runs) = rig.store().runs(Default::default()).await else { continue };
        let Some(run) =
            dice.choice(runs.iter().filter(|run| run.kind != RunKind::Turn).collect::<Vec<_>>())
        else {
            continue;
        };
        let _ = match dice.u8(..3) {
            0 => rig.kill(run.id()).await.map(drop),
            _ => rig.steer(run.id(), "on").await,
        };
    }
    rig.settle().await;
}

async fn simulate(seed: u64, faulty: bool) -> Vec<RunRecord> {
    let mut setup = dice(seed, "setup");
    let (slots, probe) = (setup.usize(1..=8), Gate::new());
    let gate = probe.clone();
    let world = World::new(move |request| match goal(request) {
        "probe" => Reply::hang().when(&gate),
        _ => reply(seed, request),
    });
    let world = world.depth(setup.u8(1..=5)).agent(|agent| agent.subagents.max_loop_iterations = 5);
    // A short lease makes heartbeats frequent, and they are what follows a failed claim.
    let world =
        world.with(move |builder| builder.max_concurrent(slots).lease(Duration::from_millis(60)));
    let mut rig = world.start().await;
    rig.tell("a", "go").await;
    for life in 0.. {
        arm(&rig.faults, dice(seed, ("faults", life)), if faulty && life < 4 { 6 } else { 0 });
        tokio::select! {
            biased;
            () = rig.faults.crashed() => {}
            () = meddle(&rig, dice(seed, ("host", life))) => {
                arm(&rig.faults, Rng::with_seed(0), 0);
                // A fault that was already chosen may still strike.
                tokio::select! {
                    biased;
                    () = rig.faults.crashed() => {}
                    runs = check(&rig, slots, &probe, faulty) => return runs,
                }
            }
        }
        rig = rig.restart().await;
    }
    unreachable!("faults stop after four lives")
}

async fn check(rig: &Rig, slots: usize, probe: &Gate, faulty: bool) -> Vec<RunRecord> {
    rig.settle().await;
    assert_eq!(rig.store().backlog(None).await.unwrap(), Backlog::default());
    let (runs, marks) = (rig.children().await, rig.marks());
    let sessions: HashSet<_> = runs.iter().map(|run| run.result.session_key.clone()).collect();
    let mut heard: HashMap<RunId, Vec<SessionKey>> = HashMap::new();
    for key in sessions.iter().chain([&parent()]) {
        let journal = rig.journal(key).await.unwrap();
        for entry in &journal {
            if let Entry::Input { source: Source::Announce(run), .. } = entry {
                heard.entry(run.clone()).or_default().push(key.clone());
            }
        }
        check_calls(transcript(journal), &marks);
        let own = rig.snapshot(key).await.unwrap();
        if let Some(above) = own.record.lineage.last() {
            let ceiling = rig.snapshot(above).await.unwrap().frozen.grant;
            assert!(own.frozen.grant.tools().iter().all(|tool| ceiling.allows(tool)), "{key}");
        }
    }
    assert_eq!(
        marks.iter().collect::<HashSet<_>>().len(),
        marks.len(),
        "an effect twice: {marks:?}"
    );
    let names: HashSet<_> = runs.iter().map(|run| &run.task).filter(|task| *task != "on").collect();
    assert_eq!(names.len(), sessions.len(), "a child was started twice");
    for run in &runs {
        let lineage = rig.session(&run.result.session_key).await.unwrap().lineage;
        check_delivery(run, &runs, &lineage, heard.get(run.id()).map_or(&[], Vec::as_slice));
    }
    // The parent needs no slot, and a worker that has lost its lease may still be in a request.
    assert!(faulty || rig.world.model.peak_concurrency() <= slots + 1);
    for _ in 0..slots {
        rig.spawn(Spawn::blocking(task("probe"))).await.unwrap();
    }
    soon(probe.reached_by(slots)).await;
    runs
}

/// Each call has one result, right after it, and an effect that was reported has happened.
fn check_calls(messages: Vec<Message>, marks: &[String]) {
    let mut messages = messages.into_iter();
    while let Some(message) = messages.next() {
        assert!(!matches!(message, Message::Tool(_)), "a result with no call: {message:?}");
        let Message::Assistant(reply) = message else { continue };
        for call in reply.tool_calls() {
            let Some(Message::Tool(result)) = messages.next() else {
                panic!("no result: {call:?}")
            };
            assert_eq!(result.call_id, call.id);
            if call.name == "mark" && !result.is_error {
                assert!(marks.iter().any(|mark| call.arguments.contains(&format!("\"{mark}\""))));
            }
        }
    }
}

fn check_delivery(
    run: &RunRecord,
    all: &[RunRecord],
    lineage: &[SessionKey],
    heard: &[SessionKey],
) {
    assert!(run.result.status.is_terminal(), "{run:?}");
    if run.kind == RunKind::Blocking || run.result.output == "ANNOUNCE_SKIP" {
        return assert!(heard.is_empty(), "{run:?}");
    }
    let above = || all.iter().filter(|other| lineage.contains(&other.result.session_key));
    let met_a_kill = above().chain([run]).any(|run| run.result.status == Status::Killed);
    let asker = above().find(|other| Some(other.id()) == run.parent_run.as_ref());
    let asker_stayed = asker.is_none_or(|asker| asker.result.status == Status::Success);
    match heard {
        [] => assert!(met_a_kill, "lost: {run:?}"),
        [reader] if asker_stayed => assert_eq!(Some(reader), run.requester.as_ref()),
        [reader] => assert!(lineage.contains(reader), "misrouted: {run:?}"),
        _ => panic!("doubled: {run:?}"),
    }
}

struct SayOnPanic(u64);

impl Drop for SayOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("replay with SUBAGENT_SEED={}", self.0);
        }
    }
}

fn run_seeds(faulty: bool) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let replay = number("SUBAGENT_SEED");
    let rounds = number("SUBAGENT_SEEDS").unwrap_or(40);
    // Far apart, so that two series share no round.
    let first = subagent_testkit::test_seed().wrapping_mul(1_000_000);
    let seed_of = |round| replay.unwrap_or(first.wrapping_add(round));
    let seeds = parking_lot::Mutex::new((0..rounds).map(seed_of));
    // Much of a round is spent waiting for timers, so several go at once.
    let lane = || {
        let threads = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let round = |seed| {
            let _seed = SayOnPanic(seed);
            threads.block_on(simulate(seed, faulty)).into_iter().map(|run| run.result.status)
        };
        std::iter::from_fn(|| seeds.lock().next()).flat_map(round).collect::<Vec<_>>()
    };
    let statuses: HashSet<_> = std::thread::scope(|scope| {
        let lanes = [(); 3].map(|()| scope.spawn(lane));
        lanes.into_iter().flat_map(|lane| lane.join().unwrap()).collect()
    });
    let is_varied =
        [Status::Success, Status::Error, Status::Timeout].iter().all(|s| statuses.contains(s));
    assert!(is_varied || replay.is_some() || rounds < 40, "the trees are too tame: {statuses:?}");
}

#[test]
fn random_trees_deliver_each_outcome_once_and_leave_nothing_behind() {
    run_seeds(false);
}

#[test]
fn crashes_lost_replies_and_expired_leases_change_none_of_that() {
    run_seeds(true);
}
