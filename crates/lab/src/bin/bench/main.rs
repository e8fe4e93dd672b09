//! `cargo xtask bench`. docs/performance.md gives each method.

mod figure;
mod floor;
mod gateway;
mod growth;
mod history;
mod limits;
mod mcp;
mod messages;
mod outage;
mod parked;
mod python;
mod runs;
mod schedules;
mod stream;
mod threads;
mod tools;
mod workers;
mod workflow;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use subagent_lab::{Result, binary_beside_this_one};

use crate::figure::Figure;

/// Measure each speed target. A missed target is printed; only a wrong result makes the command fail.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Arguments {
    /// The benchmarks to run [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<Name>,
    /// Multiplies every size and duration, for a quick check that they work
    #[arg(long, default_value_t = 1.0, value_parser = scale)]
    scale: f64,
    /// The subagent to measure [default: the one just built]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Also measure rig, which `cargo xtask` builds from peers/
    #[arg(long)]
    peers: bool,
    /// Be the baseline client of a benchmark.
    #[arg(long, hide = true, num_args = 3)]
    floor: Vec<String>,
    /// Be the MCP server of a benchmark, and note each start in this file.
    #[arg(long, hide = true)]
    mcp_server: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    /// CPU per durable run
    Cpu,
    /// CPU per durable run of 100 steps
    Steps,
    /// Memory per live run
    Memory,
    /// From a process's start to its first request
    Start,
    /// Memory for many parked sessions
    Parked,
    /// The cost of a run with ten times the stored runs, lines, profiles, steps or bytes
    Growth,
    /// From a child's commit to its parent's next request
    Wake,
    /// Importing agent files
    Import,
    /// What the sandbox adds to a command
    Sandbox,
    /// Server processes for many children
    Mcp,
    /// From a worker's start until orphans go on, in a large store
    Orphans,
    /// Four workers against one, on PostgreSQL
    Workers,
    /// Round trips to PostgreSQL before a run's first model request
    RoundTrips,
    /// Many HTTP clients for a minute
    Gateway,
    /// List queries in a large store
    Lists,
    /// Memory of idle bound Discord threads
    Threads,
    /// How soon input past each limit is refused
    Limits,
    /// CPU of a message in a long conversation
    Messages,
    /// Bytes per child in the event stream of a large tree
    Stream,
    /// Requests from many runs that wait out an outage
    Outage,
    /// CPU of a workflow against a batch, and with ten times the children
    Workflow,
    /// CPU of many idle jobs, and how late a job starts among them
    Schedules,
    /// CPU of a run with Python tools, against the OpenAI Agents SDK
    Python,
}

fn scale(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|scale| (0.001..=10.0).contains(scale)).ok_or("give 0.001 to 10")
}

struct Bench {
    binary: PathBuf,
    peer: Option<PathBuf>,
    scale: f64,
}

impl Bench {
    fn scaled(&self, size: usize) -> usize {
        ((size as f64 * self.scale).round() as usize).max(2)
    }

    async fn measure(&self, name: Name) -> Result<Vec<Figure>> {
        match name {
            Name::Cpu => runs::cpu(self).await,
            Name::Steps => runs::steps(self).await,
            Name::Memory => runs::memory(self).await,
            Name::Start => runs::start(self).await,
            Name::Parked => parked::memory(self).await,
            Name::Growth => growth::all(self).await,
            Name::Wake => workers::wake(self).await,
            Name::Import => tools::import(self).await,
            Name::Sandbox => tools::sandbox(self).await,
            Name::Mcp => mcp::sharing(self).await,
            Name::Orphans => history::orphans(self).await,
            Name::Workers => workers::scaling(self).await,
            Name::RoundTrips => workers::round_trips(self).await,
            Name::Gateway => gateway::load(self).await,
            Name::Lists => gateway::lists(self).await,
            Name::Threads => threads::idle(self).await,
            Name::Limits => limits::all(self).await,
            Name::Messages => messages::cost(self).await,
            Name::Stream => stream::size(self).await,
            Name::Outage => outage::requests(self).await,
            Name::Workflow => workflow::cost(self).await,
            Name::Python => python::cpu(self).await,
            Name::Schedules => schedules::idle_and_late(self).await,
        }
    }
}

async fn run(arguments: Arguments) -> Result {
    if let [url, runs, parallel] = arguments.floor.as_slice() {
        return floor::drive(url, runs.parse()?, parallel.parse()?).await;
    }
    if let Some(starts) = &arguments.mcp_server {
        return mcp::serve(starts);
    }
    allow_many_sockets()?;
    let binary = arguments.binary.map_or_else(binary_beside_this_one, Ok)?;
    let peer = std::env::current_exe()?.with_file_name("peer-rig");
    let bench = Bench { binary, peer: arguments.peers.then_some(peer), scale: arguments.scale };
    let names = if arguments.names.is_empty() { Name::value_variants() } else { &arguments.names };
    let build = if cfg!(debug_assertions) { "debug" } else { "release" };
    println!(
        "{build} build, {} cores, scale {}",
        std::thread::available_parallelism()?,
        bench.scale
    );
    let mut failed = Vec::new();
    for &name in names {
        let label = name.to_possible_value().unwrap_or_default().get_name().to_owned();
        // What one benchmark left for the disk would slow the syncs of the next.
        rustix::fs::sync();
        match bench.measure(name).await {
            Ok(figures) => figures.iter().for_each(|figure| println!("{label:<11} {figure}")),
            Err(error) => {
                eprintln!("{label:<11} error: {error}");
                failed.push(label);
            }
        }
    }
    if failed.is_empty() {
        Ok(())
    } else {
        Err(format!("no figures for {}", failed.join(", ")).into())
    }
}

/// The usual soft limit of 1,024 descriptors is too low for 1,000 live runs. Child processes inherit this.
fn allow_many_sockets() -> Result {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?)
}

#[tokio::main]
async fn main() -> ExitCode {
    if let Err(error) = run(Arguments::parse()).await {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
