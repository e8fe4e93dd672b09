//! A store with a long past.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use rusqlite::Connection;
use serde_json::json;
use subagent_lab::{Result, Rig, until};
use subagent_testkit::{MockServer, Reply};

use crate::Bench;
use crate::figure::{Figure, Target, median, milliseconds_since};

pub(crate) const ENDED_RUNS: usize = 100_000;
const ORPHANS: usize = 8;
const SAMPLES: usize = 3;

/// Has the binary make one run in an empty store, and copies it until there are `runs`.
pub(crate) async fn fill(rig: &Rig, runs: usize) -> Result {
    rig.run(&["run", "--profile", "explorer", "Sum up the notes."]).await?;
    copy_only_run(rig, runs).await
}

/// Copies the rows of a store's only run under new ids until there are `runs`. Nothing else may keep the store open.
///
/// If the run waits for an approval, so does each copy, under the [`approval_id`] of its number.
pub(crate) async fn copy_only_run(rig: &Rig, runs: usize) -> Result {
    let database = Connection::open(rig.store_file())?;
    // A log would have all of it written twice. SQLite gives its log up only for the last connection.
    until("the store to be closed", async || {
        Ok(database.execute_batch("PRAGMA journal_mode = OFF").ok())
    })
    .await?;
    let id: String = database.query_row("SELECT id FROM runs", [], |row| row.get(0))?;
    database.execute_batch(&format!(
        "PRAGMA cache_size = -524288; BEGIN;
         CREATE TEMP TABLE copies AS
             WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {runs})
             SELECT n, lower(hex(randomblob(4))) || substr('{id}', 9, 16) || printf('%012x', n) AS new_id FROM numbers;
         CREATE TEMP TABLE approval AS SELECT * FROM documents WHERE collection = 'approvals';
         INSERT INTO documents
             SELECT collection, printf('%012x', n), replace(replace(body, '{id}', new_id), key, printf('%012x', n))
             FROM copies CROSS JOIN approval"
    ))?;
    for (table, numbered) in
        [("sessions", &["number"][..]), ("journal", &["session"]), ("runs", &["number", "session"])]
    {
        let mut columns = database.prepare("SELECT name, type FROM pragma_table_info(?1)")?;
        let values = columns.query_map([table], |column| {
            Ok(match (column.get::<_, String>(0)?, column.get::<_, String>(1)?) {
                (name, _) if numbered.contains(&name.as_str()) => "n".to_owned(),
                (name, kind) if kind == "TEXT" => format!("replace({name}, '{id}', new_id)"),
                (name, _) => name,
            })
        })?;
        let values = values.collect::<rusqlite::Result<Vec<_>>>()?.join(", ");
        database.execute_batch(&format!(
            "CREATE TEMP TABLE original AS SELECT * FROM {table};
             INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN original;
             DROP TABLE original"
        ))?;
    }
    Ok(database.execute_batch("COMMIT; PRAGMA journal_mode = WAL")?)
}

/// The id of the request that copy `number` waits on. Copies count from 2.
pub(crate) fn approval_id(number: usize) -> String {
    format!("{number:012x}")
}

pub(crate) async fn orphans(bench: &Bench) -> Result<Vec<Figure>> {
    let ended = bench.scaled(ENDED_RUNS);
    let what =
        format!("a worker's start until {ORPHANS} orphans ask the model, with {ended} ended runs");
    let figure = Figure::new(what, resume_ms(bench, ended).await?, "ms", Target::AtMost(1000.0));
    Ok(vec![figure.against("the same with 2", resume_ms(bench, 2).await?)])
}

async fn resume_ms(bench: &Bench, ended: usize) -> Result<f64> {
    let hangs = Arc::new(AtomicBool::new(false));
    let switch = hangs.clone();
    let model =
        MockServer::from_fn(
            move |_| if switch.load(SeqCst) { Reply::hang() } else { Reply::text("Done.") },
        );
    let rig = Rig::new(&bench.binary, &model, json!({}))?;
    fill(&rig, ended).await?;
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        let asked = model.request_count();
        hangs.store(true, SeqCst);
        let mut batch = rig.start_batch(ORPHANS, ORPHANS, "")?;
        batch.runs_until("the runs to start", || model.request_count() >= asked + ORPHANS).await?;
        batch.kill()?;
        hangs.store(false, SeqCst);

        let start = Instant::now();
        let mut worker = rig.start(&["worker", "--drain"])?;
        worker
            .runs_until("the orphans to go on", || model.request_count() >= asked + 2 * ORPHANS)
            .await?;
        times.push(milliseconds_since(start));
        worker.output().await?;
    }
    Ok(median(&times))
}
