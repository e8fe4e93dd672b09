//! Claiming what is due, and starting a task for each session and each outgoing message.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use subagent_decision::Exit;
use subagent_protocol::{RunId, SessionKey};
use subagent_store::{Claim, ClaimRequest, SessionRecord, StoreError};
use tokio::sync::watch;
use tokio::task::{Id, JoinError, JoinSet};
use tokio::time::Instant;

use super::avoided::Avoided;
use super::heartbeat::Heartbeat;
use super::{delivery, driver};
use crate::shared::Life;
use crate::{Runtime, Work};

/// A task has ended, and the store still counts its session or its message as this worker's.
pub(super) struct StillHeld;

/// A session that a driver works on.
struct Held {
    session: SessionKey,
    needs: String,
    uses_slot: bool,
    /// Whether a claim whose reply was lost may have taken the session anew, after its driver gave it up.
    in_doubt: bool,
    /// Tells the driver which of the session's runs have been ordered to stop.
    stopping: watch::Sender<Vec<RunId>>,
}

pub(super) struct Dispatcher {
    runtime: Runtime,
    heartbeat: Arc<Heartbeat>,
    drivers: JoinSet<Result<Exit, StillHeld>>,
    held: HashMap<Id, Held>,
    /// Deliveries, and what follows an archive.
    errands: JoinSet<Result<(), StillHeld>>,
    slots_used: usize,
    /// The kinds of session that need something that this worker lacks.
    unmet_needs: Avoided<String>,
    unreadable: Avoided<SessionKey>,
    /// Whether the store may take this worker for the owner of something that it does not work on.
    must_hand_back: bool,
}

impl Dispatcher {
    pub(super) fn new(runtime: Runtime, heartbeat: Arc<Heartbeat>) -> Self {
        Self {
            runtime,
            heartbeat,
            drivers: JoinSet::new(),
            held: HashMap::new(),
            errands: JoinSet::new(),
            slots_used: 0,
            unmet_needs: Avoided::new(),
            unreadable: Avoided::new(),
            must_hand_back: false,
        }
    }

    pub(super) async fn run(mut self) {
        let shared = self.runtime.shared.clone();
        let mut changes_seen = 0;
        let mut next_look = Some(Instant::now());
        loop {
            tokio::select! {
                biased;
                () = shared.reaches(Life::Stopping) => break,
                Some(ended) = self.drivers.join_next_with_id() => self.driver_ended(ended),
                Some(ended) = self.errands.join_next() => self.errand_ended(ended),
                () = shared.work_is_due.notified() => {}
                count = shared.store.changed(changes_seen) => changes_seen = count,
                () = sleep_until(next_look) => {}
            }
            self.reap_ended_tasks();
            next_look = self.look_for_work().await;
            let has_tasks = !self.drivers.is_empty() || !self.errands.is_empty();
            shared.busy.send_replace(has_tasks || self.must_hand_back);
        }
        while self.drivers.join_next().await.is_some() {}
        while self.errands.join_next().await.is_some() {}
        if let Err(error) = shared.store.hand_back(&shared.worker_id, Vec::new()).await {
            tracing::warn!("work is left to be taken over: {error}");
        }
    }

    fn reap_ended_tasks(&mut self) {
        while let Some(ended) = self.drivers.try_join_next_with_id() {
            self.driver_ended(ended);
        }
        while let Some(ended) = self.errands.try_join_next() {
            self.errand_ended(ended);
        }
    }

    fn driver_ended(&mut self, ended: Result<(Id, Result<Exit, StillHeld>), JoinError>) {
        let (task, exit) = ended.unwrap_or_else(|error| (error.id(), Err(StillHeld)));
        let Some(held) = self.held.remove(&task) else { return };
        self.slots_used -= usize::from(held.uses_slot);
        self.must_hand_back |= held.in_doubt || exit.is_err();
        let session = held.session;
        match exit {
            Ok(Exit::Lacks(what)) => {
                let is_news = self.unmet_needs.insert(held.needs, Instant::now());
                if is_news {
                    tracing::warn!("{session} is left for a worker that has {what}");
                }
            }
            Ok(Exit::Unreadable(problem)) => {
                let is_news = self.unreadable.insert(session.clone(), Instant::now());
                if is_news {
                    tracing::error!("{session} is left for another worker: {problem}");
                }
            }
            _ => {}
        }
    }

    fn errand_ended(&mut self, ended: Result<Result<(), StillHeld>, JoinError>) {
        self.must_hand_back |= !matches!(ended, Ok(Ok(())));
    }

    /// Starts what is due, and returns when to look again if nothing else happens.
    async fn look_for_work(&mut self) -> Option<Instant> {
        let next_timer = match self.claim().await {
            Ok(next_timer) => {
                self.heartbeat.store_worked();
                next_timer
            }
            Err(error) => {
                self.heartbeat.store_failed(error);
                self.must_hand_back = true;
                Some(self.heartbeat.period())
            }
        };
        let now = Instant::now();
        let times = [
            next_timer.and_then(|wait| now.checked_add(wait)),
            self.unmet_needs.next_expiry(now),
            self.unreadable.next_expiry(now),
        ];
        times.into_iter().flatten().min()
    }

    /// Claims and starts what is due, and returns how long it is until the store's next timer.
    async fn claim(&mut self) -> Result<Option<Duration>, StoreError> {
        let shared = self.runtime.shared.clone();
        self.heartbeat.ensure_lease().await?;
        // Handing back frees outgoing messages too, so it waits until none is on its way.
        if self.must_hand_back && self.errands.is_empty() {
            let keep = self.held.values().map(|held| held.session.clone()).collect();
            shared.store.hand_back(&shared.worker_id, keep).await?;
            self.must_hand_back = false;
        }
        let claimed = match shared.store.claim(self.claim_request()).await {
            Ok(claimed) => claimed,
            Err(error) => {
                for held in self.held.values_mut() {
                    held.in_doubt = true;
                }
                return Err(error);
            }
        };
        for claim in claimed.sessions {
            self.start_driver(claim);
        }
        self.interrupt(claimed.stopping);
        for message in claimed.messages {
            self.errands.spawn(delivery::deliver(shared.clone(), message));
        }
        self.report_archive(claimed.archived);
        Ok(claimed.next_due_ms.map(Duration::from_millis))
    }

    fn claim_request(&self) -> ClaimRequest {
        let shared = &self.runtime.shared;
        let settings = &shared.settings;
        let now = Instant::now();
        let mut request = ClaimRequest::new(&shared.worker_id, settings.slots - self.slots_used);
        request.unmet = self.unmet_needs.keys(now);
        request.from_checkpoint = true;
        request.skip = self.unreadable.keys(now);
        request.channels =
            settings.channels.iter().map(|channel| channel.name().to_owned()).collect();
        match &settings.work {
            Work::Scope(scope) => request.scope = Some(scope.clone()),
            Work::Subtree(top) => request.subtree = Some(top.clone()),
            Work::Kills => {
                request.slots = 0;
                request.unslotted = false;
                request.channels.clear();
            }
            Work::All | Work::Nothing => {}
        }
        request
    }

    fn start_driver(&mut self, claim: Claim) {
        let (stopping, stop_orders) = watch::channel(Vec::new());
        let held = Held {
            session: claim.session.key.clone(),
            needs: claim.session.needs.clone(),
            uses_slot: claim.slotted,
            in_doubt: false,
            stopping,
        };
        self.slots_used += usize::from(claim.slotted);
        // A store written against the first release knows no `skip`, and would offer the session again at once.
        let was_skipped = self.unreadable.contains(&held.session, Instant::now());
        let pause = if was_skipped { self.heartbeat.period() } else { Duration::ZERO };
        let runtime = self.runtime.borrowed();
        let task = self.drivers.spawn(async move {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            // Boxed, or its many kilobytes would be copied again and again on the way into the task.
            Box::pin(driver::drive(runtime, claim, stop_orders)).await
        });
        self.held.insert(task.id(), held);
    }

    fn interrupt(&self, stopping: Vec<(SessionKey, RunId)>) {
        if stopping.is_empty() {
            return;
        }
        let mut by_session: HashMap<_, Vec<_>> = HashMap::new();
        for (session, run) in stopping {
            by_session.entry(session).or_default().push(run);
        }
        for held in self.held.values() {
            if let Some(runs) = by_session.get(&held.session) {
                held.stopping.send_replace(runs.clone());
            }
        }
    }

    fn report_archive(&mut self, sessions: Vec<SessionRecord>) {
        if sessions.is_empty() {
            return;
        }
        let runtime = self.runtime.borrowed();
        self.errands.spawn(async move {
            let settings = &runtime.shared.settings;
            settings.built_in.after_archive(&runtime, &sessions).await;
            settings.extensions.after_archive(&runtime, &sessions).await;
            Ok(())
        });
    }
}

async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) if time > Instant::now() => tokio::time::sleep_until(time).await,
        Some(_) => {}
        None => std::future::pending().await,
    }
}
