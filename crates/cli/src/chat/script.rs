//! A chat without a terminal: `-m`, or lines from a pipe.

use std::collections::HashSet;
use std::io::{self, BufRead};
use std::time::{Duration, Instant};

use serde_json::json;
use subagent_core::{Error, Events};
use subagent_protocol::{RunId, Status};
use subagent_store::RunQuery;
use tokio::sync::{mpsc, watch};

use super::channel::Replies;
use super::{Chat, is_exit};
use crate::exit::{Exit, Failure, Outcome};
use crate::input::read_line;
use crate::signals::{Signal, Signals};
use crate::terminal;

/// Another chat on the same session may be the one that shows a reply.
const LONGEST_WAIT_FOR_REPLY: Duration = Duration::from_secs(5);

type Lines = mpsc::Receiver<Result<String, Failure>>;
/// The keys of the replies printed since the last message was sent.
type Printed = watch::Sender<HashSet<String>>;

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
        let printed = Printed::default();
        let work = async {
            tokio::select! {
                outcome = self.converse(lines(messages), &printed) => outcome,
                Err(failure) = self.print_replies(replies, &printed) => Err(failure),
            }
        };
        let note = match terminal::with_live_tree(events, signals.race(work)).await {
            Ok(outcome) => return outcome,
            Err(Signal::Interrupt) => signals.race(self.chat.stop()).await.ok().transpose()?,
            Err(Signal::Terminate) => self.chat.parting_note().await?,
        };
        note.inspect(|note| terminal::note(note));
        Ok(Exit::Interrupted)
    }

    /// A bad line is reported and the rest go on, so that work which was started is seen through.
    async fn converse(&self, mut lines: Lines, printed: &Printed) -> Outcome {
        let (mut turn, mut is_prepared, mut exit) = (None, false, Exit::Success);
        while let Some(line) = lines.recv().await {
            let line = match line {
                Ok(line) if is_exit(&line) => break,
                Ok(line) => line,
                Err(failure) => {
                    exit = failure.report();
                    continue;
                }
            };
            if let Some(turn) = turn.take_if(|_| !interrupts(&line)) {
                self.finish(&turn, printed).await?;
            }
            match self.chat.command(&line).await {
                Some(Ok(text)) => {
                    let row = json!({"type": "command", "command": line, "text": text});
                    terminal::print_either(self.json, &row, || &text)?;
                }
                Some(Err(error)) => exit = Failure::from(error).report(),
                None => {
                    if !std::mem::replace(&mut is_prepared, true) {
                        self.chat.prepare_model().await;
                    }
                    printed.send_modify(HashSet::clear);
                    match self.chat.say(&line).await {
                        Ok(run) => turn = Some(run),
                        Err(error) => exit = Failure::from(error).report(),
                    }
                }
            }
        }
        self.chat.runtime().settled().await?;
        let succeeded = self.turns_succeeded().await?;
        Ok(if exit == Exit::Success { Exit::success_if(succeeded) } else { exit })
    }

    /// Waits for a turn and its reply, but not for the children that it leaves in the background.
    async fn finish(&self, turn: &RunId, printed: &Printed) -> Result<(), Error> {
        self.chat.runtime().wait(turn).await?;
        let outbox = self.chat.runtime().store().outbox().await?;
        if outbox.iter().any(|entry| entry.message.idempotency_key == turn.as_str()) {
            let mut printed = printed.subscribe();
            let shown = printed.wait_for(|keys| keys.contains(turn.as_str()));
            let _ = tokio::time::timeout(LONGEST_WAIT_FOR_REPLY, shown).await;
        }
        Ok(())
    }

    async fn print_replies(&self, mut replies: Replies, printed: &Printed) -> Result<(), Failure> {
        while let Some(reply) = replies.recv().await {
            let (key, text) = (reply.message.idempotency_key.clone(), &reply.message.text);
            // The reply that ends a turn has the turn's id as its key.
            let turn = self.chat.runtime().record(&key.as_str().into()).await.ok();
            let failed = turn.as_ref().is_some_and(|turn| turn.result.error.is_some());
            if self.json {
                let kind = if failed { "error" } else { "reply" };
                let run = turn.as_ref().map(|turn| turn.id());
                terminal::print_json(&json!({"type": kind, "run_id": run, "text": text}))?;
            } else if failed {
                terminal::note(text);
            } else {
                terminal::print_line(text)?;
            }
            printed.send_modify(|keys| keys.extend([key]));
            reply.shown();
        }
        Ok(())
    }

    /// Asks the store, since another process may have worked on a turn. Prints the turns' warnings.
    async fn turns_succeeded(&self) -> Result<bool, Error> {
        let elapsed = self.started.elapsed().as_millis().try_into().unwrap_or(i64::MAX);
        let query = RunQuery::with(|query| {
            (query.session, query.recent_ms) = (Some(self.chat.key().clone()), Some(elapsed));
        });
        let turns = self.chat.runtime().store().runs(query).await?;
        turns.iter().rev().flat_map(|turn| &turn.result.warnings).for_each(terminal::warn);
        let failed = |status| matches!(status, Status::Error | Status::Timeout | Status::Unknown);
        Ok(!turns.iter().any(|turn| failed(turn.result.status)))
    }
}

/// Whether `line` acts on the turn in progress, and so must not wait for its end.
fn interrupts(line: &str) -> bool {
    let word = line.split_whitespace().next().unwrap_or_default();
    word.eq_ignore_ascii_case("/stop") || word.eq_ignore_ascii_case("/steer")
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
