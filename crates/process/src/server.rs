//! A server's process group, which cannot outlive this process.

use std::ffi::OsStr;
use std::fmt;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use subagent_protocol::Cancellation;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

/// All that a server inherits: enough to find programs and certificates, and no credential.
const INHERITED: &str = "HOME LANG LC_ALL LC_CTYPE LOGNAME PATH SHELL TERM TMPDIR TZ USER \
    SSL_CERT_DIR SSL_CERT_FILE NODE_EXTRA_CA_CERTS APPDATA LOCALAPPDATA PATHEXT SYSTEMROOT TEMP \
    USERPROFILE";

/// Leads the group and waits on a pipe, which the kernel closes however this process dies.
/// A line on the pipe says that the server has gone, so that what it left behind needs no grace.
const WATCHDOG: &str =
    "trap '' HUP INT TERM; read -r _ || { kill -s TERM 0; sleep 1; }; kill -s KILL 0";

/// How long a server has to exit by itself once its input is closed.
const GRACE: Duration = Duration::from_secs(2);
/// How long an exit may lag behind the closing of the pipes.
const LAG: Duration = Duration::from_millis(250);
const TAIL_BYTES: usize = 2000;

/// A program that serves requests on its standard input and output. Dropping it ends its process group.
pub struct Process(Arc<State>);

#[derive(Default)]
struct State {
    stop: Cancellation,
    ended: Cancellation,
    status: Mutex<Option<ExitStatus>>,
    stderr: Mutex<Vec<u8>>,
}

impl Process {
    /// A command that inherits only the variables that hold no credential.
    pub fn command(program: impl AsRef<OsStr>) -> std::process::Command {
        let mut command = std::process::Command::new(program);
        let inherited = INHERITED.split(' ').filter_map(|key| Some((key, std::env::var_os(key)?)));
        command.env_clear().envs(inherited);
        command
    }

    /// Starts `command`, and returns its output and input too.
    pub fn spawn(command: std::process::Command) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        let mut command = Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let watchdog = watch(&mut command)?;
        let mut child = command.spawn()?;
        let pipes = child.stdout.take().zip(child.stdin.take()).zip(child.stderr.take());
        let (pipes, stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let state = Arc::<State>::default();
        tokio::spawn(supervise(child, stderr, watchdog, state.clone()));
        Ok((Self(state), pipes))
    }

    /// Whether the program has exited by itself.
    pub fn has_exited(&self) -> bool {
        self.0.status.lock().is_some()
    }

    /// Returns when the whole group is gone, for whatever reason.
    pub async fn ended(&self) {
        self.0.ended.cancelled().await;
    }

    /// Returns when the whole group is gone. Close the server's input first.
    pub async fn stop(&self) {
        self.0.stop.cancel();
        self.ended().await;
    }

    /// The exit status and the end of standard error, to follow the cause of a failure.
    pub async fn last_words(&self) -> String {
        timeout(LAG, self.0.ended.cancelled()).await.ok();
        let status = self.0.status.lock().map(|status| format!(" ({status})"));
        let status = status.unwrap_or_default();
        let stderr = String::from_utf8_lossy(&self.0.stderr.lock())
            .replace(|letter: char| letter.is_control() && letter != '\n', " ");
        match stderr.trim() {
            "" => status,
            tail => format!("{status}. Its standard error ends with:\n{tail}"),
        }
    }
}

/// Leaves out the standard error, which may hold a credential.
impl fmt::Debug for Process {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Process")
            .field("has_exited", &self.has_exited())
            .finish_non_exhaustive()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.stop.cancel();
    }
}

/// Starts the watchdog before the server, so that there is no moment without one.
#[cfg(unix)]
fn watch(server: &mut Command) -> io::Result<Option<Child>> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCHDOG]).env_clear().envs(std::env::var_os("PATH").map(|v| ("PATH", v)));
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let watchdog = command.process_group(0).spawn()?;
    let group = watchdog.id().and_then(|id| i32::try_from(id).ok());
    server.process_group(group.ok_or(io::ErrorKind::NotFound)?);
    Ok(Some(watchdog))
}

#[cfg(not(unix))]
fn watch(server: &mut Command) -> io::Result<Option<Child>> {
    server.kill_on_drop(true);
    Ok(None)
}

async fn supervise(
    mut child: Child,
    stderr: ChildStderr,
    watchdog: Option<Child>,
    state: Arc<State>,
) {
    let mut reader = tokio::spawn(keep_tail(stderr, state.clone()));
    let status = tokio::select! {
        status = child.wait() => status.ok(),
        () = state.stop.cancelled() => timeout(GRACE, child.wait()).await.ok().and_then(Result::ok),
    };
    *state.status.lock() = status;
    if let Some(mut watchdog) = watchdog {
        if let (Some(pipe), Some(_)) = (&mut watchdog.stdin, status) {
            pipe.write_all(b"\n").await.ok();
        }
        // Waiting closes the pipe.
        watchdog.wait().await.ok();
    }
    // The server may have left the group. Otherwise this only reaps it.
    child.kill().await.ok();
    if timeout(LAG, &mut reader).await.is_err() {
        reader.abort();
    }
    state.ended.cancel();
}

async fn keep_tail(mut stderr: ChildStderr, state: Arc<State>) {
    let mut buffer = [0; 4096];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        let mut tail = state.stderr.lock();
        tail.extend_from_slice(&buffer[..length]);
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
    }
}
