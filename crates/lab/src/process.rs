//! Processes that the lab has started. No other is ever signalled.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::{Result, until, within};

/// How long a watchdog gets to notice that its runtime has died.
const CLEAN_UP: Duration = Duration::from_secs(10);
/// Linux counts CPU time in hundredths of a second.
pub const MS_PER_TICK: f64 = 10.0;

/// A child process whose output goes to files. Dropping it is `kill -9`.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    is_paused: bool,
}

impl Process {
    /// Starts `command`, with no input.
    pub fn start(command: &mut Command) -> Result<Self> {
        let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
        let child =
            command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?).spawn();
        let child = child.map_err(|error| {
            format!("cannot start {}: {error}", command.get_program().display())
        })?;
        Ok(Self { child, stdout, stderr, is_paused: false })
    }

    /// What it has written to standard output so far.
    pub fn stdout(&self) -> String {
        text_of(self.stdout.path())
    }

    /// What it has written to standard error so far.
    pub fn stderr(&self) -> String {
        text_of(self.stderr.path())
    }

    /// How it ended, if it has.
    pub fn exited(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// Fails if it has ended.
    pub fn check_alive(&mut self) -> Result {
        match self.exited()? {
            Some(status) => Err(format!("the process ended ({status}): {}", self.stderr()).into()),
            None => Ok(()),
        }
    }

    /// Waits for `condition`, and fails at once if the process ends first.
    pub async fn runs_until(&mut self, what: &str, condition: impl Fn() -> bool) -> Result {
        until(
            what,
            async || if condition() { Ok(Some(())) } else { self.check_alive().map(|()| None) },
        )
        .await
    }

    /// Waits for its end.
    pub async fn wait(&mut self) -> Result<ExitStatus> {
        let status = until("the process to end", async || self.exited()).await;
        status.map_err(|error| format!("{error}: {}", self.stderr()).into())
    }

    /// Waits for its end, which must be a success, and returns its standard output.
    pub async fn output(mut self) -> Result<String> {
        match self.wait().await? {
            status if status.success() => Ok(self.stdout()),
            status => Err(format!("the process failed ({status}): {}", self.stderr()).into()),
        }
    }

    /// Sends SIGKILL to this process alone, and waits until it is gone.
    pub fn kill(&mut self) -> Result {
        self.child.kill()?;
        Ok(self.child.wait().map(drop)?)
    }

    /// Sends SIGTERM.
    pub fn terminate(&mut self) -> Result {
        self.signal(Signal::TERM)
    }

    /// Sends SIGSTOP.
    pub fn pause(&mut self) -> Result {
        self.is_paused = true;
        self.signal(Signal::STOP)
    }

    /// Sends SIGCONT.
    pub fn resume(&mut self) -> Result {
        self.is_paused = false;
        self.signal(Signal::CONT)
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.is_paused
    }

    fn signal(&mut self, signal: Signal) -> Result {
        // Once it has been waited for, its id may be another's.
        self.check_alive()?;
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// The user and system time that it has taken so far, to the nearest 10 ms.
    pub fn cpu_ms(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let after_name = stat.rsplit(')').next().unwrap_or_default();
        let mut ticks = 0.0;
        for field in after_name.split_whitespace().skip(11).take(2) {
            ticks += field.parse::<f64>()?;
        }
        Ok(ticks * MS_PER_TICK)
    }

    /// Its resident memory in KiB.
    pub fn resident_kib(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
        Ok(size.ok_or("the process has ended")?.trim().parse()?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.kill();
    }
}

fn text_of(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The command lines of the processes that stay in `folder`, or name it, after a time to clean up.
pub async fn survivors(folder: &Path) -> Result<Vec<String>> {
    within(CLEAN_UP, async || Ok(processes_of(folder)?.is_empty().then_some(()))).await?;
    processes_of(folder)
}

fn processes_of(folder: &Path) -> Result<Vec<String>> {
    let describe = |process: fs::DirEntry| {
        let id: u32 = process.file_name().to_str()?.parse().ok()?;
        let line = text_of(&process.path().join("cmdline")).replace('\0', " ");
        let is_inside =
            process.path().join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(folder));
        (is_inside || line.contains(&*folder.to_string_lossy())).then(|| format!("{id}: {line}"))
    };
    Ok(fs::read_dir("/proc")?.flatten().filter_map(describe).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_found_by_its_folder_until_it_is_killed() {
        let folder = tempfile::tempdir().unwrap();
        let mut sleeper =
            Process::start(Command::new("sleep").arg("600").current_dir(&folder)).unwrap();
        assert_eq!(processes_of(folder.path()).unwrap().len(), 1);
        sleeper.kill().unwrap();
        assert_eq!(processes_of(folder.path()).unwrap(), [""; 0]);
    }
}
