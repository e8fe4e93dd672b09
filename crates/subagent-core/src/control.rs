//! Steering, continuing and killing runs, whichever process works on them.

use futures_util::future::try_join_all;
use subagent_plan::{Requester, opening};
use subagent_prompt::{neutralise, steering};
use subagent_protocol::{
    ArgumentError, Reason, Route, RunId, RunResult, SessionKey, Task, excerpt,
};
use subagent_session::Mail;
use subagent_store::{
    Admission, Document, DocumentEdit, DocumentQuery, Post, RunKind, RunRecord, Stop,
};

use crate::{Error, EventKind, Runtime};

/// A wedged run's outcome is its tombstone. A document here, under its id, lifts that.
const CLEARED_WEDGES: &str = "cleared-wedges";

impl Runtime {
    /// Gets `message` into the run's next model request, and forces one if the run was about to finish.
    pub async fn steer(&self, run: &RunId, message: &str) -> Result<(), Error> {
        let text = steering(&self.secrets().mask(checked_message(message)?));
        let session = self.record(run).await?.result.session_key;
        let mut post = Post::new(session, Mail::Steer(text).encode());
        post.run = Some(run.clone());
        match self.post(post).await? {
            Admission::Accepted => Ok(()),
            _ => Err(Error::RunOver(run.clone())),
        }
    }

    pub(crate) async fn post(&self, post: Post) -> Result<Admission, Error> {
        let opened = post.opens.as_ref().map(|run| run.id().clone());
        Ok(self.confirm(self.store().post(post).await, opened.as_ref()).await?)
    }

    /// Gives a child session a message, and returns the run that reads it: the live one, or a new one with the history.
    ///
    /// A new run is announced to `requester`, whose rights must cover the child's. With none, wait for it by id.
    pub async fn send(
        &self,
        key: &SessionKey,
        message: &str,
        requester: Option<Requester<'_>>,
    ) -> Result<RunId, Error> {
        self.send_from(key, message, requester, None).await
    }

    /// With a route and no requester, a new run answers a person there.
    pub(crate) async fn send_from(
        &self,
        key: &SessionKey,
        message: &str,
        requester: Option<Requester<'_>>,
        route: Option<Route>,
    ) -> Result<RunId, Error> {
        let message = self.secrets().mask(checked_message(message)?);
        let session = self.session(key).await?;
        loop {
            let last = self.latest_run(key).await?.filter(|run| !run.never_started());
            let last = last
                .filter(|_| session.depth > 0)
                .ok_or_else(|| Error::UnknownSession(key.clone()))?;
            if let Some(requester) = requester {
                let child = self.snapshot(key).await?.frozen;
                self.planner().check_follow_up(requester, &last, &child)?;
            }
            if !last.result.status.is_terminal() {
                match self.steer(last.id(), &message).await {
                    Err(Error::RunOver(run)) => self.wait(&run).await.map(drop)?,
                    steered => return steered.map(|()| last.id().clone()),
                }
                continue;
            }
            if self.is_wedged(&last).await? {
                return Err(Error::Wedged(last.id().clone()));
            }
            let mut run = RunRecord::new(uuid::Uuid::new_v4().to_string().into(), &session);
            (run.kind, run.task_name, run.task) =
                (RunKind::Background, last.task_name, excerpt(&message, 200));
            (run.result.slug, run.result.title) = (last.result.slug, last.result.title);
            (run.result.model, run.route) = (last.result.model, route.clone());
            let mut limit = None;
            if let Some(requester) = requester {
                run.route =
                    requester.session.opening().and_then(|turn| turn.route.clone()).or(last.route);
                requester.adopt(&mut run);
                limit = Some(
                    self.planner().agent(Some(&requester.record.agent))?.subagents.max_children,
                );
            }
            let own = last.accounts.last().filter(|account| account.run == last.result.run_id);
            let budget = own.map(|account| account.budget).unwrap_or_default();
            self.planner().agent(Some(&session.agent))?.open_account(
                &mut run,
                budget,
                own.is_some(),
            );
            let opening = opening(&run);
            let mail = Mail::Open {
                opening: opening.clone().into(),
                text: neutralise(&message).into_owned(),
            };
            let mut post = Post::new(key.clone(), mail.encode());
            (post.opens, post.max_children) = (Some(run.clone()), limit);
            match self.post(post).await? {
                Admission::Busy => {}
                Admission::Accepted | Admission::Exists => {
                    self.shared.emit(&session, &opening, || EventKind::Accepted);
                    return Ok(opening.run);
                }
                refusal => return Err(self.refused(refusal, &run, limit).await),
            }
        }
    }

    /// Kills a run and all below it, and returns its outcome. Its requester is told.
    ///
    /// Killing a turn also kills the other live turns of its conversation.
    pub async fn kill(&self, run: &RunId) -> Result<RunResult, Error> {
        let result = self.record(run).await?.result;
        if !result.status.is_terminal()
            || self.latest_run(&result.session_key).await?.is_some_and(|last| last.id() == run)
        {
            self.stop(&result.session_key, true).await?;
        }
        self.wait(run).await
    }

    /// Kills the live runs of a session and of all below it, and returns their outcomes when all are over.
    ///
    /// `announce` says whether the session's requester is told; one that gave the order need not be.
    pub async fn stop(
        &self,
        session: &SessionKey,
        announce: bool,
    ) -> Result<Vec<RunResult>, Error> {
        let order = if announce { Mail::Kill } else { Mail::KillSilently };
        let stop = Stop::new(session.clone(), order.encode());
        let stopped = self.shared.persist(|| self.store().stop(stop.clone())).await?;
        self.shared.work_is_due.notify_one();
        try_join_all(stopped.iter().map(|run| self.wait(run))).await
    }

    /// Whether a run ended as `wedged`, and that mark has not been cleared.
    pub async fn is_wedged(&self, run: &RunRecord) -> Result<bool, Error> {
        Ok(run.result.reason == Some(Reason::Wedged)
            && self
                .store()
                .documents(DocumentQuery::one(CLEARED_WEDGES, run.id().as_str()))
                .await?
                .is_empty())
    }

    /// Lets a wedged run's session be sent to again.
    pub async fn clear_wedge(&self, run: &RunId) -> Result<(), Error> {
        let cleared = Document::new(CLEARED_WEDGES, run.as_str(), "");
        Ok(self.store().edit_documents(vec![DocumentEdit::Put(cleared)]).await.map(drop)?)
    }
}

pub(crate) fn checked_message(text: &str) -> Result<&str, ArgumentError> {
    match text.trim().len() {
        0 => Err(ArgumentError::new("message", "is blank")),
        1..=Task::MAX_BYTES => Ok(text),
        _ => Err(ArgumentError::new(
            "message",
            "is over the limit of 1 MiB; put long text in a file",
        )),
    }
}
