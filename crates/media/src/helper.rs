//! Reading a PDF in a copy of this program, since only a process can be given a hard limit on memory, or be stopped.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::pdf::{self, Pdf};
use crate::problem::Problem;

const ARGUMENT: &str = "--subagent-read-pdf";
#[cfg(unix)]
const MAX_MEMORY_BYTES: u64 = 512 << 20;

static CAN_SERVE: AtomicBool = AtomicBool::new(false);

/// Lets [`Media`](crate::Media) read each PDF in a process of its own. Call it first in `main`.
///
/// That process is this program, started again with one special argument. There this function reads the PDF and exits.
/// Anywhere else it returns at once.
pub fn serve_if_helper() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == ARGUMENT) {
        std::process::exit(i32::from(serve().is_err()));
    }
    CAN_SERVE.store(true, Ordering::Relaxed);
}

fn serve() -> io::Result<()> {
    limit_resources();
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(serde_json::to_writer(io::stdout().lock(), &pdf::read(&bytes))?)
}

#[cfg(unix)]
fn limit_resources() {
    use rustix::process::{Resource, Rlimit, setrlimit};
    // The limit on time is for a helper whose parent has died.
    let seconds = 2 * pdf::TIME_LIMIT.as_secs();
    let limits =
        [(Resource::Data, MAX_MEMORY_BYTES), (Resource::Cpu, seconds), (Resource::Core, 0)];
    for (resource, limit) in limits {
        // This fails where the limit is lower already, or the system has none.
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
}

#[cfg(not(unix))]
fn limit_resources() {}

/// The program to start as a helper, if this one can be one.
pub(crate) fn program() -> Option<PathBuf> {
    if !CAN_SERVE.load(Ordering::Relaxed) {
        return None;
    }
    // This name stays right when an upgrade replaces the program's file.
    let running = Path::new("/proc/self/exe");
    if running.exists() { Some(running.to_owned()) } else { std::env::current_exe().ok() }
}

pub(crate) async fn read_pdf(program: PathBuf, bytes: &[u8]) -> Result<Pdf, Problem> {
    let mut command = Command::new(program);
    command.arg(ARGUMENT).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(Problem::unavailable)?;
    let reading = async {
        if let Some(mut stdin) = child.stdin.take() {
            stdin.write_all(bytes).await?;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(pdf::TIME_LIMIT, reading).await;
    let output = output.map_err(|_| Problem::TooSlow)?.map_err(Problem::unavailable)?;
    if output.status.success() {
        return serde_json::from_slice(&output.stdout).map_err(Problem::unavailable)?;
    }
    if String::from_utf8_lossy(&output.stderr).contains("memory allocation") {
        return Err(Problem::TooMuchMemory);
    }
    Err(Problem::damaged(format_args!("the parser ended with {}", output.status)))
}
