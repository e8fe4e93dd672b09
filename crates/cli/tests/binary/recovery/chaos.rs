//! The short form of `cargo xtask chaos`.

use subagent_lab::chaos::{self, Plan, Report};
use subagent_testkit::PostgresServer;

use super::{BINARY, postgres};

fn plan(kills: usize, workers: usize, postgres: Option<PostgresServer>) -> Plan {
    Plan { binary: BINARY.into(), kills, workers, seed: 1, postgres }
}

#[track_caller]
fn assert_sound(report: &Report, must_happen: &[&str]) {
    assert!(report.faults.is_empty(), "{report}");
    assert!(must_happen.iter().all(|name| report.tally(name) > 0), "{report}");
}

/// What shows that each kind of work was in the mix.
const WORK: [&str; 5] = [
    "side effects",
    "workflows",
    "tasks of the client",
    "due times that started a run",
    "sessions that were claimed at those kills",
];

#[tokio::test]
async fn kills_lose_double_repeat_and_wedge_nothing_on_sqlite() {
    let report = chaos::mix(&plan(40, 1, None), |_| {}).await.unwrap();
    assert_sound(&report, &WORK);
    assert_sound(&report, &["compactions", "waits for an outage to end"]);
}

#[tokio::test]
async fn nor_do_kills_pauses_and_database_crashes_with_three_workers_on_postgres() {
    let Some(server) = postgres() else { return };
    // With this seed the commands run in the sandbox, and with the other they do not.
    let plan = Plan { seed: 2, ..plan(10, 3, Some(server)) };
    let report = chaos::mix(&plan, |_| {}).await.unwrap();
    assert_sound(&report, &WORK);
    assert_sound(&report, &["database restarts", "pauses past the lease"]);
}

#[tokio::test]
async fn a_batch_that_is_killed_five_times_has_every_result_and_reruns_no_finished_line() {
    let report = chaos::batch(&plan(5, 1, None), 200).await.unwrap();
    assert_sound(&report, &["kills"]);
    assert_eq!(report.tally("results"), 200);
}
