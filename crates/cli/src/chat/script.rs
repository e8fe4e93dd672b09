//! A chat without a terminal: `-m`, or lines from a pipe.

use std::cell::Cell;
use std::io::{self, BufRead};
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::json;
use subagent_core::{Error, Events};
use subagent_protocol::{RunId, Status, milliseconds};
use subagent_store::RunQuery;
use tokio::sync::{mpsc, oneshot};

use super::channel::Replies;
use super::printer::{OwnTurn, Printer};
use super::{Chat, argument_of, is_exit};
use crate::exit::{Exit, Failure, Outcome};
use crate::input::read_line;
use crate::signals::{Signal, Signals};
use crate::terminal::{self, Notices};

type Lines = mpsc::Receiver<Result<String, Failure>>;

pub(super) struct Script<'a> {
    pub(super) chat: &'a Chat<'a>,
    pub(super) json: bool,
    pub(super) started: Instant,
}

impl Script<'_> {
    pub(super) async fn run(
        &self,
        messages: Vec<String>,
        events: Events,
        replies: Replies,
        mut signals: Signals,
    ) -> Outcome {
        let printer = Printer::new(self.chat, self.json);
        let notices = Mutex::default();
        let has_stopped = Cell::new(false);
        let (own_turns, to_print) = mpsc::unbounded_channel();
        let work = async {
            let exit = tokio::select! {
                exit = self.converse(lines(messages), &printer, own_turns, &has_stopped) => exit?,
                Err(failure) = printer.print_own(to_print) => return Err(failure),
                Err(failure) = printer.print_delivered(replies) => return Err(failure),
            };
            let succeeded = self.turns_succeeded(&printer, &notices, has_stopped.get()).await?;
            Ok(if exit == Exit::Success { Exit::success_if(succeeded) } else { exit })
        };
        let note = match terminal::with_live_tree(events, &notices, signals.race(work)).await {
            Ok(outcome) => return outcome,
            Err(Signal::Interrupt) => signals.race(self.chat.stop()).await.ok().transpose()?,
            Err(Signal::Terminate) => self.chat.parting_note().await?,
        };
        if let Some(note) = note {
            terminal::note(note);
        }
        Ok(Exit::Interrupted)
    }

    /// A bad line is reported and the rest go on, so that work which was started is seen through.
    async fn converse(
        &self,
        mut lines: Lines,
        printer: &Printer<'_>,
        own_turns: mpsc::UnboundedSender<OwnTurn>,
        has_stopped: &Cell<bool>,
    ) -> Outcome {
        let mut last_reply: Option<oneshot::Receiver<()>> = None;
        let mut is_prepared = false;
        let mut exit = Exit::Success;
        while let Some(line) = lines.recv().await {
            let line = match line {
                Ok(line) if is_exit(&line) => break,
                Ok(line) => line,
                Err(failure) => {
                    exit = failure.report();
                    continue;
                }
            };
            // A line waits for the turn before it, but not for the children that it leaves in the background.
            if !interrupts(&line)
                && let Some(printed) = last_reply.take()
            {
                let _ = printed.await;
            }
            has_stopped.set(has_stopped.get() || is_command(&line, "/stop"));
            let started = match self.chat.start_command(&line).await {
                Some(started) => started,
                None => match self.chat.command(&line).await {
                    Some(Ok(text)) => {
                        let row = json!({"type": "command", "command": line, "text": text});
                        terminal::print_either(self.json, &row, || &text)?;
                        continue;
                    }
                    Some(Err(error)) => Err(error),
                    None => self.say(&line, &mut is_prepared).await,
                },
            };
            match started {
                Ok(turn) => {
                    let (done, printed) = oneshot::channel();
                    printer.adopt(&turn);
                    let _ = own_turns.send((turn, done));
                    last_reply = Some(printed);
                }
                Err(error) => exit = Failure::from(error).report(),
            }
        }
        if let Some(printed) = last_reply {
            let _ = printed.await;
        }
        if let Some(names) = self.chat.attached() {
            terminal::warn(format_args!("{names} was not sent: no message came after /attach"));
        }
        self.chat.runtime().settled().await?;
        Ok(exit)
    }

    async fn say(&self, line: &str, is_prepared: &mut bool) -> Result<RunId, Error> {
        if !*is_prepared {
            self.chat.prepare_model().await;
            *is_prepared = true;
        }
        self.chat.say(line).await
    }

    /// Asks the store, since another process may have worked on a turn. Prints the turns' warnings.
    async fn turns_succeeded(
        &self,
        printer: &Printer<'_>,
        notices: &Mutex<Notices>,
        has_stopped: bool,
    ) -> Result<bool, Error> {
        let mut query = RunQuery::default();
        query.session = Some(self.chat.key().clone());
        query.recent_ms = Some(milliseconds(self.started.elapsed()));
        let mut turns = self.chat.runtime().store().runs(query).await?;
        turns.retain(|turn| !printer.is_anothers(turn));
        for turn in turns.iter().rev() {
            for warning in &turn.result.warnings {
                if !notices.lock().has_told(turn.id(), warning) {
                    terminal::warn(warning);
                }
            }
        }
        if !has_stopped && turns.iter().any(|turn| turn.result.status == Status::Killed) {
            terminal::note(
                "A turn was killed before it had answered; `/retry` sends its message again.",
            );
            return Ok(false);
        }
        let failed = |status| matches!(status, Status::Error | Status::Timeout | Status::Unknown);
        Ok(!turns.iter().any(|turn| failed(turn.result.status)))
    }
}

/// Whether `line` acts on the turn in progress, and so must not wait for its end.
fn interrupts(line: &str) -> bool {
    is_command(line, "/stop") || is_command(line, "/steer")
}

fn is_command(line: &str, name: &str) -> bool {
    argument_of(line, name).is_some()
}

/// `messages` or, with none, the lines of stdin that are not blank.
fn lines(messages: Vec<String>) -> Lines {
    let (sender, lines) = mpsc::channel(1);
    std::thread::spawn(move || {
        let send = |line| sender.blocking_send(line).is_ok();
        if messages.is_empty() {
            read_lines(io::stdin().lock(), send);
        } else {
            messages.into_iter().map(Ok).all(send);
        }
    });
    lines
}

/// Stops at the first line that cannot be read: what follows it may depend on it.
fn read_lines(mut input: impl BufRead, mut send: impl FnMut(Result<String, Failure>) -> bool) {
    for number in 1_u64.. {
        let goes_on = match read_line(&mut input) {
            Ok(None) => false,
            Ok(Some(line)) => line.is_empty() || send(Ok(line)),
            Err(failure) => {
                send(Err(failure.at(format_args!("stdin, line {number}"))));
                false
            }
        };
        if !goes_on {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(input: &[u8]) -> Vec<String> {
        let mut lines = Vec::new();
        read_lines(input, |line| {
            lines.push(line.unwrap_or_else(|failure| failure.to_string()));
            true
        });
        lines
    }

    #[test]
    fn lines_are_read_however_they_were_saved() {
        assert_eq!(read("\u{feff}/help\r\n\r\n你好".as_bytes()), ["/help", "你好"]);
        assert_eq!(
            read(b"a\n\xff\nb"),
            ["a", "stdin, line 2: is not UTF-8 text; save it as UTF-8"]
        );
        assert!(read(&vec![b'x'; 2 << 20]).concat().ends_with("1 MiB; put long text in a file"));
    }
}
