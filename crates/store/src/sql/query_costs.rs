//! Checks that the work of a call does not grow with the number of ended runs.

use std::time::Duration;

use subagent_protocol::{Outgoing, Route, Status};

use super::connection::{Result, Sql};
use super::{admission, claim, commit, prune, queries, stop, workers};
use crate::*;

pub(crate) type Call = Box<dyn Fn(&mut dyn Sql) -> Result<()> + Send>;

/// A scan costs at least one unit of work for each of the 100,000 rows.
const MOST_WORK: i64 = 5_000;

/// Half of the history hangs under one root, as in a long chat; the rest is in trees of ten.
pub(crate) const HISTORY: [&str; 3] = [
    "INSERT INTO sessions (number, key, root, scope, needs, is_child, journal_length, touched_at, archived, record)
     WITH RECURSIVE n(i) AS (SELECT 1000001 UNION ALL SELECT i + 1 FROM n WHERE i < 1100000)
     SELECT i, 's' || i, CASE WHEN i % 2 = 0 THEN 'main' ELSE 't' || (i / 20) END, 'old', '', 1, 1, i, 1, '{}' FROM n",
    "INSERT INTO runs (number, id, session, root, is_child, is_background, requester, run_group, status, created_at,
                       ended_at, record, result)
     SELECT number, 'r' || number, number, root, 1, 1, root, 'g' || (number / 10), 'success', number, number, '{}',
            (SELECT result FROM runs LIMIT 1)
     FROM sessions WHERE scope = 'old'",
    "INSERT INTO journal (session, position, entry) SELECT number, 0, 'goal' FROM sessions WHERE scope = 'old'",
];

/// A batch that waits behind the sessions of [`calls`].
pub(crate) const QUEUE: [&str; 2] = [
    "UPDATE sessions SET ready_at = 9000000000000 WHERE number > 1000000 AND number <= 1010000",
    "UPDATE runs SET ended_at = NULL, status = 'queued', root = id, requester = NULL
     WHERE number > 1000000 AND number <= 1010000",
];

/// As [`check`], for the calls that need not count or list what is queued.
pub(crate) fn check_with_queue(round: usize, mut work: impl FnMut(Call) -> i64) {
    let steps = calls(round).into_iter().take_while(|(name, _)| *name != "newest");
    for (name, call) in steps.filter(|(name, _)| !name.starts_with("backlog")) {
        let work = work(call);
        assert!(work <= MOST_WORK, "{name} took {work} in round {round}");
    }
}

/// `work` runs a call in a transaction, and says how many rows or steps it took.
pub(crate) fn check(round: usize, mut work: impl FnMut(Call) -> i64) {
    let costly = calls(round).into_iter().map(|(name, call)| (name, work(call)));
    assert_eq!(
        costly.filter(|(_, work)| *work > MOST_WORK).collect::<Vec<_>>(),
        [],
        "round {round}"
    );
    let scan = work(listing(|query| query.created_until = Some(0)));
    assert!(round < FIRST_LARGE_ROUND || scan > MOST_WORK, "the measure misses a scan: {scan}");
}

/// The rounds before this one run on an almost empty store, long enough for a database to settle on its plans.
pub(crate) const FIRST_LARGE_ROUND: usize = 7;

fn call<T>(body: impl Fn(&mut dyn Sql) -> Result<T> + Send + 'static) -> Call {
    Box::new(move |sql| body(sql).map(drop))
}

fn listing(narrow: impl FnOnce(&mut RunQuery)) -> Call {
    let query = RunQuery { limit: Some(20), ..RunQuery::with(narrow) };
    call(move |sql| queries::runs(sql, &query))
}

fn calls(round: usize) -> Vec<(&'static str, Call)> {
    let name = format!("new {round}");
    let mut session = SessionRecord::new(name.as_str().into(), "main");
    session.lineage.push("main".into());
    let mut run = RunRecord::new(name.as_str().into(), &session);
    run.requester = Some("main".into());
    let steer = NewMessage {
        run: Some(run.id().clone()),
        ..NewMessage::new(session.key.clone(), "left".into())
    };
    let order = StopOrder::new(session.key.clone(), "stop".into());
    let mut end = RunEnd { archive_after_ms: Some(0), ..RunEnd::default() };
    end.result.run_id = run.id().clone();
    end.result.status = Status::Success;
    let ending = Commit {
        seen: 2,
        consumed: vec![1, 2],
        status: Some((run.id().clone(), Status::Running)),
        outgoing: vec![Outgoing::new(&name, Route::new("chat", "me"), "hello")],
        end: Some(end),
        release: Some(Release::Park(None)),
        ..Commit::first_of(&Claim { session: session.clone(), epoch: 5, ..Claim::default() })
    };
    let new =
        NewSession { max_children: Some(5), ..NewSession::new(session, Some(run), vec![name]) };
    let claim_as = |worker| {
        let request =
            ClaimRequest { channels: vec!["chat".into()], ..ClaimRequest::new(worker, 8) };
        call(move |sql| claim::claim(sql, &request))
    };
    let key = new.session.key.clone();
    let recent = |query: &mut RunQuery| query.recent_ms = Some(600_000);
    vec![
        ("create", call(move |sql| admission::create(sql, &new))),
        ("claim", claim_as("dead")),
        ("heartbeat", call(|sql| workers::heartbeat(sql, "worker", Duration::from_secs(600)))),
        ("post", call(move |sql| admission::post(sql, &steer))),
        ("stop", call(move |sql| stop::stop(sql, &order))),
        ("claim a stopping run", claim_as("worker")),
        ("abandon", call(move |sql| workers::abandon(sql, &key, 3, Duration::ZERO))),
        (
            "claim an abandoned run that is stopping",
            call(|sql| {
                let request = ClaimRequest { unslotted: false, ..ClaimRequest::new("worker", 0) };
                claim::claim(sql, &request)
            }),
        ),
        ("backlog", call(|sql| queries::backlog(sql, None))),
        ("backlog of a scope", call(|sql| queries::backlog(sql, Some("old")))),
        (
            "commit",
            call(move |sql| {
                commit::commit(sql, &ending).map(|state| assert!(state.unwrap().closed))
            }),
        ),
        ("claim and archive", claim_as("worker")),
        ("hand back", call(|sql| workers::hand_back(sql, "worker", &[]))),
        (
            "prune",
            call(|sql| {
                prune::runs(
                    sql,
                    prune::Page { after: 1_099_990, size: 250, cutoff: 2_000_000, apply: true },
                )
            }),
        ),
        ("newest", listing(|_| {})),
        ("id", listing(|query| query.id = Some("r1000005".into()))),
        ("id prefix", listing(|query| query.id_prefix = Some("r100001".into()))),
        ("session", listing(|query| query.session = Some("s1000005".into()))),
        ("requester", listing(|query| query.requester = Some("t50001".into()))),
        ("root", listing(|query| query.root = Some("t50001".into()))),
        ("group", listing(|query| query.group = Some("g100001".into()))),
        ("live status", listing(|query| query.status = Some(Status::Running))),
        ("rare status", listing(|query| query.status = Some(Status::Timeout))),
        ("turns", listing(|query| query.turns_only = true)),
        ("children", listing(|query| query.children_only = true)),
        ("live", listing(|query| query.recent_ms = Some(0))),
        ("recent", listing(recent)),
        ("before", listing(|query| query.before = Some(1_050_000))),
        (
            "recent of a busy requester",
            listing(|query| {
                recent(query);
                query.requester = Some("main".into());
            }),
        ),
        (
            "recent of a busy root",
            listing(|query| {
                recent(query);
                query.root = Some("main".into());
            }),
        ),
        (
            "recent before",
            listing(|query| {
                recent(query);
                query.before = Some(1_050_000);
            }),
        ),
    ]
}
