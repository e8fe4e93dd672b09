//! Printing replies in a script, when other scripts may be talking in the same conversation.
//!
//! The outbox hands a reply to whichever process asks first. So a script reads the replies to its own messages from
//! the store, and takes them out of the outbox. It prints any other reply only if no one else does that in time.

use std::collections::HashSet;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use subagent_announce::{failure_reply, visible_reply};
use subagent_protocol::{Outgoing, RunId, RunResult, Status};
use subagent_store::{Delivery, RunKind, RunRecord};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::sync::oneshot;

use super::channel::Replies;
use super::{Chat, RETRY_ADVICE};
use crate::exit::Failure;
use crate::terminal;

/// For how long after its turn a reply is left to the process that sent the message.
const SENDERS_TIME_MS: i64 = 5000;
const POLL: Duration = Duration::from_millis(20);

/// A turn that this script has started, and whom to tell when its reply is out.
pub(super) type OwnTurn = (RunId, oneshot::Sender<()>);

pub(super) struct Printer<'a> {
    chat: &'a Chat<'a>,
    json: bool,
    /// The turns that this script has started.
    own: Mutex<HashSet<RunId>>,
    /// The keys of the replies that it has printed. The reply that ends a turn has the turn's id as its key.
    printed: Mutex<HashSet<String>>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(chat: &'a Chat<'a>, json: bool) -> Self {
        Self { chat, json, own: Mutex::default(), printed: Mutex::default() }
    }

    pub(super) fn adopt(&self, turn: &RunId) {
        self.own.lock().insert(turn.clone());
    }

    /// Whether `turn` answers a message of another process, which reports on it.
    pub(super) fn is_anothers(&self, turn: &RunRecord) -> bool {
        was_asked_for(turn)
            && !self.own.lock().contains(turn.id())
            && !self.printed.lock().contains(turn.id().as_str())
    }

    /// Prints the reply to each of `turns`, after the replies that came before it.
    pub(super) async fn print_own(
        &self,
        mut turns: UnboundedReceiver<OwnTurn>,
    ) -> Result<(), Failure> {
        let runtime = self.chat.runtime();
        while let Some((turn, done)) = turns.recv().await {
            let result = runtime.wait(&turn).await?;
            while self.place_in_outbox(turn.as_str()).await?.is_some_and(|place| place > 0) {
                tokio::time::sleep(POLL).await;
            }
            if let Some(text) = self.reply_to(&result) {
                self.print(turn.as_str(), &text, Some(&result))?;
                runtime.store().settle(turn.as_str(), Delivery::Sent).await?;
            }
            let _ = done.send(());
        }
        Ok(())
    }

    /// Prints what the outbox hands to this process.
    pub(super) async fn print_delivered(&self, mut replies: Replies) -> Result<(), Failure> {
        while let Some(reply) = replies.recv().await {
            let Outgoing { idempotency_key: key, text, .. } = &reply.message;
            match self.chat.runtime().record(&key.as_str().into()).await {
                Ok(turn) if self.is_printed_by_sender(&turn).await? => {}
                Ok(turn) => self.print(key, text, Some(&turn.result))?,
                Err(_) => self.print(key, text, None)?,
            }
            reply.shown();
        }
        Ok(())
    }

    async fn is_printed_by_sender(&self, turn: &RunRecord) -> Result<bool, Failure> {
        let deadline = turn.ended_at.unwrap_or(0).saturating_add(SENDERS_TIME_MS);
        let time_left = deadline - jiff::Timestamp::now().as_millisecond();
        // The store may be on another machine, whose clock is ahead.
        let time_left = Duration::from_millis(time_left.clamp(0, SENDERS_TIME_MS).unsigned_abs());
        let started = std::time::Instant::now();
        while self.is_anothers(turn) {
            if self.place_in_outbox(turn.id().as_str()).await?.is_none() {
                return Ok(true);
            }
            if started.elapsed() >= time_left {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(false)
    }

    /// How many replies of this conversation wait before the one with this key, if it waits.
    async fn place_in_outbox(&self, key: &str) -> Result<Option<usize>, Failure> {
        let mut waiting = self.chat.runtime().store().outbox().await?;
        waiting.retain(|entry| !entry.dead && entry.message.route == self.chat.route);
        Ok(waiting.iter().position(|entry| entry.message.idempotency_key == key))
    }

    fn reply_to(&self, turn: &RunResult) -> Option<String> {
        let secrets = self.chat.runtime().secrets();
        match &turn.error {
            _ if turn.status == Status::Killed => None,
            Some(error) => Some(failure_reply(error, secrets)),
            None => visible_reply(&turn.output, secrets),
        }
    }

    /// Prints a reply, unless it has been printed.
    fn print(&self, key: &str, text: &str, turn: Option<&RunResult>) -> Result<(), Failure> {
        if !self.printed.lock().insert(key.to_owned()) {
            return Ok(());
        }
        let failed = turn.is_some_and(|turn| turn.error.is_some());
        if self.json {
            let kind = if failed { "error" } else { "reply" };
            let run = turn.map(|turn| &turn.run_id);
            return terminal::print_json(&json!({"type": kind, "run_id": run, "text": text}));
        }
        if failed {
            terminal::note(format_args!("{text}\n{RETRY_ADVICE}"));
            return Ok(());
        }
        terminal::print_line(text)
    }
}

/// A turn that retells a child's result is charged to the turn that started the child, and not to itself.
fn was_asked_for(turn: &RunRecord) -> bool {
    turn.kind == RunKind::Turn
        && turn.accounts.first().is_some_and(|account| account.run == *turn.id())
}
