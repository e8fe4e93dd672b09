//! Ends what an unsandboxed command started, even if this process is killed.
//!
//! A small shell waits for the end of a pipe from this process. It then kills the command's process group, and
//! every process that left the group but still carries the command's mark in its environment.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

const MARK: &str = "SUBAGENT_EXEC_ID";

/// It looks again until nothing is left, since a process may fork while the others die. The rounds are bounded
/// because some cannot be killed, such as those of another user. With no group to kill, one look is not enough: it
/// misses a process that is in the middle of an exec, or that forks and exits.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r group
read -r _
round=0 calm=0
while [ $((round += 1)) -le 500 ]; do
    [ -n "$group" ] && kill -s KILL -- "-$group"
    left=$(grep -lszxF -e "$1" /proc/[0-9]*/environ; grep -lsE "\) [^ZX] [0-9]+ ${group:-none} " /proc/[0-9]*/stat)
    [ -n "$left" ] || { [ -z "$group" ] && [ $((calm += 1)) -lt 4 ]; } || break
    for file in $left; do
        file=${file#/proc/}
        kill -s KILL "${file%/*}"
    done
done
"#;

const LEADER_SCRIPT: &str = "trap '' HUP INT TERM; read -r _; kill -s KILL 0";

/// Dropping it kills the command's processes, and waits until they are gone.
#[derive(Debug)]
pub struct Watchdog(Child);

impl Watchdog {
    /// Marks `command`, which the caller starts, and watches every process that carries the mark.
    pub fn mark(command: &mut Command) -> io::Result<Self> {
        let id = uuid::Uuid::new_v4().to_string();
        command.env(MARK, &id);
        Self::start(SCRIPT, &format!("{MARK}={id}"))
    }

    /// Has `command`, which the caller starts, join a group that the watchdog leads. Only that group is watched,
    /// but from the command's first instant, and a drop does not wait for the last of it.
    pub fn lead(command: &mut Command) -> io::Result<Self> {
        let watchdog = Self::start(LEADER_SCRIPT, "")?;
        command.process_group(watchdog.0.id().cast_signed());
        Ok(watchdog)
    }

    fn start(script: &str, mark: &str) -> io::Result<Self> {
        Command::new("/bin/sh")
            .args(["-c", script, "subagent-watchdog", mark])
            .env_clear()
            .env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map(Self)
    }

    /// Starts `command` in a group of its own under a watchdog, which is in place first.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let mut watchdog = Self::mark(command)?;
        let child = command.process_group(0).spawn()?;
        if let Some(lifeline) = &mut watchdog.0.stdin {
            lifeline.write_all(format!("{}\n", child.id()).as_bytes())?;
        }
        Ok((child, watchdog))
    }

    /// Stops watching, and leaves the command's processes as they are.
    pub fn dismiss(mut self) {
        let _ = self.0.kill();
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        let _ = self.0.wait();
    }
}
