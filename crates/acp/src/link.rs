//! One running harness, with its one session.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use agent_client_protocol::UntypedMessage;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, PromptRequest, PromptResponse, TextContent,
};
use serde_json::Value;
use subagent_process::Process;
use subagent_protocol::{Cancellation, Usage};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::activity::{Activity, Event, Outcome, Verdict};
use crate::connection::{Connection, serve};
use crate::fault::Fault;
use crate::feed::Feed;
use crate::opening::{self, Session};
use crate::{Harness, usage};

/// After this much silence, a call that is under way is recorded as running.
const LULL: Duration = Duration::from_secs(1);
/// How long a turn may take to stop for a new message, and before the harness is ended.
const STEER_GRACE: Duration = Duration::from_secs(30);
const KILL_GRACE: Duration = Duration::from_secs(2);
/// How long output is read after an exit, in case something else holds the pipe open.
const DRAIN: Duration = Duration::from_secs(1);

pub(crate) struct Link {
    harness: Arc<Harness>,
    process: Arc<Process>,
    /// Harnesses run commands in process groups of their own, which only the mark finds.
    #[cfg(unix)]
    watchdog: parking_lot::Mutex<Option<subagent_process::Watchdog>>,
    feed: Arc<Feed>,
    session: OnceLock<Session>,
    hang_up: Cancellation,
}

impl Link {
    /// Starts the harness in `folder`. The connection is for [`open`](Self::open).
    pub(crate) fn spawn(
        harness: Arc<Harness>,
        folder: &Path,
    ) -> Result<(Self, oneshot::Receiver<Connection>), Fault> {
        let program = harness.program.display().to_string();
        let mut command = harness.command();
        command.current_dir(folder);
        #[cfg(unix)]
        let watchdog = subagent_process::Watchdog::mark(&mut command)
            .map_err(|error| Fault::Unstartable(format!("it has no watchdog: {error}")))?;
        let (process, pipes) = Process::spawn(command).map_err(|error| match error.kind() {
            ErrorKind::NotFound if !harness.is_installed() => Fault::Missing(program),
            _ => Fault::Unstartable(format!("{program}: {error}")),
        })?;
        let link = Self {
            harness,
            process: Arc::new(process),
            #[cfg(unix)]
            watchdog: Some(watchdog).into(),
            feed: Arc::default(),
            session: OnceLock::new(),
            hang_up: Cancellation::default(),
        };
        let (connected, connection) = oneshot::channel();
        let (feed, process) = (link.feed.clone(), link.process.clone());
        let served = serve(pipes, feed.clone(), connected, link.hang_up.clone());
        tokio::spawn(async move {
            let exited = async {
                process.ended().await;
                tokio::time::sleep(DRAIN).await;
            };
            tokio::select! {
                () = served => {}
                () = exited => {}
            }
            feed.hear(|activity| {
                activity.disconnected = true;
                activity.end(Err(Fault::Exited));
            });
        });
        Ok((link, connection))
    }

    /// Opens a new session, or the one to `resume`, and returns its id.
    pub(crate) async fn open(
        &self,
        connection: oneshot::Receiver<Connection>,
        folder: &Path,
        resume: Option<&str>,
    ) -> Result<String, Fault> {
        let limit = self.harness.start_timeout;
        let connection = connection.await.map_err(|_| Fault::Exited)?;
        let opened = timeout(limit, opening::open(connection, &self.harness, folder, resume)).await;
        let session = opened.map_err(|_| Fault::SlowStart(limit))??;
        Ok(self.session.get_or_init(|| session).id.to_string())
    }

    /// Begins a turn, after stopping the one that is under way. Returns what that one said last.
    pub(crate) async fn prompt(&self, text: &str) -> Result<String, Fault> {
        let session = self.session.get().ok_or(Fault::Exited)?;
        if !self.stop_turn(STEER_GRACE).await {
            return Err(Fault::IgnoredCancel);
        }
        let begin = |activity: &mut Activity| (!activity.disconnected).then(|| activity.begin());
        let left = self.feed.with(begin).ok_or(Fault::Exited)?;
        let blocks = vec![ContentBlock::Text(TextContent::new(text))];
        // Untyped, since the stable types drop the token counts that harnesses send.
        let request =
            UntypedMessage::new("session/prompt", PromptRequest::new(session.id.clone(), blocks))?;
        let feed = self.feed.clone();
        let agent = session.agent.clone();
        session.connection.send_request(request).on_receiving_result(
            move |response| async move {
                feed.hear(|activity| end_turn(activity, &agent, response.map_err(Fault::from)));
                Ok(())
            },
        )?;
        Ok(left)
    }

    /// Returns whether no turn is under way any more.
    async fn stop_turn(&self, grace: Duration) -> bool {
        if let Some(session) = self.session.get()
            && self.feed.with(Activity::cancel)
        {
            // If this cannot be sent the connection is over, and with it the turn.
            let _ =
                session.connection.send_notification(CancelNotification::new(session.id.clone()));
        }
        let stopped = self.feed.find(grace, |activity| activity.is_idle().then_some(()));
        timeout(grace, stopped).await.is_ok_and(|stopped| stopped.is_some())
    }

    /// Waits for the next event, and shows text as it comes.
    pub(crate) async fn next(&self, show: &(dyn Fn(&str) + Send + Sync)) -> (String, Event) {
        let look = |activity: &mut Activity| {
            let unshown = std::mem::take(&mut activity.unshown);
            if !unshown.is_empty() {
                show(&unshown);
            }
            activity.next()
        };
        let limit = self.harness.stall_timeout;
        loop {
            // Only a call that is not yet shown needs a short wait.
            let has_hidden_call = self.feed.with(|activity| activity.has_hidden_call());
            let patience = if has_hidden_call { LULL } else { limit };
            let found = self.feed.find(patience, |activity| match look(activity) {
                None if activity.has_hidden_call() == has_hidden_call => None,
                found => Some(found),
            });
            match found.await {
                Some(Some(event)) => return event,
                Some(None) => {}
                None if has_hidden_call => self.feed.with(Activity::show_running),
                None => return (String::new(), Event::Failed(Fault::Stalled(limit))),
            }
        }
    }

    /// Waits for the outcome of the step that [`next`](Self::next) gave.
    pub(crate) async fn outcome(&self) -> Outcome {
        let limit = self.harness.stall_timeout;
        self.feed.find(limit, Activity::outcome).await.unwrap_or_else(|| {
            self.feed.with(|activity| activity.fail(Fault::Stalled(limit)));
            Err("It did not finish.".into())
        })
    }

    /// Answers the request that [`next`](Self::next) gave, if it is open. Returns whether the harness may go ahead.
    pub(crate) fn decide(&self, verdict: Verdict) -> bool {
        self.feed.with(|activity| activity.decide(verdict))
    }

    /// What the harness has counted since this was last asked.
    pub(crate) fn take_usage(&self) -> Option<Usage> {
        self.feed.with(|activity| activity.usage.take())
    }

    /// The message for a fault, with what the harness printed that may explain it.
    pub(crate) async fn explain(&self, fault: Fault) -> String {
        let (unreadable, stray_line) =
            self.feed.with(|activity| (activity.unreadable.clone(), activity.stray_line.clone()));
        let fault = unreadable.unwrap_or(fault);
        if fault == Fault::Exited {
            // The status is known only once the process is reaped.
            let _ = timeout(KILL_GRACE, self.process.ended()).await;
        }
        let last_words = match fault {
            Fault::Exited | Fault::SlowStart(_) | Fault::Stalled(_) => {
                self.process.last_words().await
            }
            _ => String::new(),
        };
        let stray_line =
            stray_line.map(|line| format!("\nA line of its output was not ACP: {line:?}"));
        format!("{}{last_words}{}", fault.of(&self.harness.id), stray_line.unwrap_or_default())
    }

    /// Cancels the turn, and returns when all the harness's processes are gone.
    pub(crate) async fn close(&self) {
        self.stop_turn(KILL_GRACE).await;
        self.hang_up.cancel();
        self.process.stop().await;
        #[cfg(unix)]
        {
            let watchdog = self.watchdog.lock().take();
            let _ = tokio::task::spawn_blocking(move || drop(watchdog)).await;
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.hang_up.cancel();
    }
}

fn end_turn(activity: &mut Activity, agent: &str, response: Result<Value, Fault>) {
    if let Some(counts) = response.as_ref().ok().and_then(|it| it["usage"].as_object()) {
        *activity.usage.get_or_insert_default() += usage::read(counts, agent);
    }
    activity.end(response.and_then(|response| {
        let response = serde_json::from_value::<PromptResponse>(response);
        let unreadable =
            |error| Fault::Refused(format!("the end of its turn is not ACP ({error})"));
        response.map(|response| response.stop_reason).map_err(unreadable)
    }));
}
