//! `cargo xtask chaos`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use parking_lot::Mutex;
use subagent_lab::chaos::{self, Plan, Report};
use subagent_lab::{Result, binary_beside_this_one};
use subagent_testkit::PostgresServer;

const PROGRESS_EVERY: Duration = Duration::from_secs(10);

/// Kill real workers at random instants, and exit with 1 if any promise was broken.
///
/// The workers run trees, workflows, scheduled jobs and a client's tasks at once, on a model with outages and a small
/// window.
#[derive(Parser)]
#[command(bin_name = "cargo xtask chaos")]
struct Arguments {
    /// How many times a process gets SIGKILL [default: 100, or 5 with --batch]
    #[arg(long, value_name = "N")]
    kills: Option<NonZeroUsize>,
    /// PostgreSQL is a throwaway server, which is crashed too
    #[arg(long, default_value = "sqlite")]
    store: StoreKind,
    /// How many workers share a store [default: 1 on SQLite, 3 on PostgreSQL]
    #[arg(long, value_name = "N", conflicts_with = "batch")]
    workers: Option<NonZeroUsize>,
    /// Share the kills among this many stores at once, so that one's waits are another's time to work
    #[arg(long, value_name = "N", default_value = "1", conflicts_with = "batch")]
    parallel: NonZeroUsize,
    /// Decides the work, the victims and the delays [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// Kill and resume a batch of this many lines instead
    #[arg(long, value_name = "LINES")]
    batch: Option<usize>,
    /// The subagent to test [default: the one just built]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum StoreKind {
    Sqlite,
    Postgres,
}

/// What all the stores have come to so far.
struct Progress {
    began: Instant,
    printed_at: Instant,
    planned_kills: usize,
    kills: usize,
    faults: usize,
}

impl Progress {
    fn add(&mut self, kills: usize, faults: &[(chaos::Fault, String)]) {
        self.kills += kills;
        self.faults += faults.len();
        if let Some((fault, place)) = faults.first() {
            eprintln!("{fault:?}: {place}");
        }
        if self.printed_at.elapsed() >= PROGRESS_EVERY {
            self.printed_at = Instant::now();
            let Self { kills, planned_kills, faults, .. } = *self;
            let seconds = self.began.elapsed().as_secs();
            eprintln!("{seconds:>5} s: {kills} of {planned_kills} kills, {faults} faults");
        }
    }
}

/// Does one store's share of the kills.
#[tokio::main(flavor = "current_thread")]
async fn run_share(
    arguments: &Arguments,
    kills: usize,
    seed: u64,
    progress: &Mutex<Progress>,
) -> Result<Report> {
    let on_postgres = arguments.store == StoreKind::Postgres;
    let plan = Plan {
        binary: arguments.binary.clone().map_or_else(binary_beside_this_one, Ok)?,
        kills,
        workers: arguments.workers.map_or(if on_postgres { 3 } else { 1 }, usize::from),
        seed,
        postgres: on_postgres.then(PostgresServer::start).transpose()?,
    };
    if let Some(lines) = arguments.batch {
        return chaos::batch(&plan, lines).await;
    }
    let (mut kills_told, mut faults_told) = (0, 0);
    let tell = |report: &Report| {
        progress.lock().add(report.tally("kills") - kills_told, &report.faults[faults_told..]);
        kills_told = report.tally("kills");
        faults_told = report.faults.len();
    };
    chaos::mix(&plan, tell).await
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let default_kills = if arguments.batch.is_some() { 5 } else { 100 };
    let planned_kills = arguments.kills.map_or(default_kills, usize::from);
    let seed = arguments.seed.unwrap_or_else(|| fastrand::u32(..).into());
    println!("seed {seed}");
    let began = Instant::now();
    let progress = Progress { began, printed_at: began, planned_kills, kills: 0, faults: 0 };
    let (arguments, progress) = (&arguments, &Mutex::new(progress));

    let mut report = Report::default();
    let mut is_complete = true;
    std::thread::scope(|scope| {
        let shares = arguments.parallel.get();
        let mut threads = Vec::new();
        for share in 0..shares {
            let (kills, seed) = ((planned_kills + share) / shares, seed.wrapping_add(share as u64));
            threads.push(scope.spawn(move || run_share(arguments, kills, seed, progress)));
        }
        for thread in threads {
            match thread.join().unwrap_or_else(|_| Err("a thread panicked".into())) {
                Ok(share) => report.merge(share),
                Err(error) => {
                    eprintln!("error: {error}");
                    is_complete = false;
                }
            }
        }
    });
    println!("{report}\n\nin {} s", began.elapsed().as_secs());
    if is_complete && report.faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
