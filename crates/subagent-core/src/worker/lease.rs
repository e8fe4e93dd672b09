//! A claimed session: its state, its inbox, and the commit that is being filled.

use std::sync::Arc;

use subagent_plan::Frozen;
use subagent_protocol::{Account, Status};
use subagent_session::{Entry, Facts, Received, Session};
use subagent_store::{Claim, Commit, Committed, Release, SessionRecord, StoreError};
use tokio::time::Instant;

use crate::shared::Shared;
use crate::{Error, EventKind};

pub(super) struct Lease {
    pub(super) shared: Arc<Shared>,
    pub(super) record: SessionRecord,
    pub(super) session: Session,
    pub(super) frozen: Frozen,
    pub(super) facts: Facts,
    /// What the session already reflects, and the store does not yet.
    pub(super) pending: Commit,
    /// The store's time, and when that was read.
    clock: (i64, Instant),
    status: Option<Status>,
}

impl Lease {
    pub(super) fn new(shared: Arc<Shared>, claim: Claim) -> Result<Self, Error> {
        let session: Session = Entry::decode_all(&claim.journal)?.into_iter().collect();
        let mut facts = Facts::default();
        facts.crashes = claim.crashes;
        facts.silent_ms = claim.state.now.saturating_sub(claim.touched_at).try_into().unwrap_or(0);
        let mut lease = Self {
            shared,
            frozen: Frozen::of(session.setup())?,
            session,
            facts,
            pending: Commit::first_of(&claim),
            record: claim.session,
            clock: (0, Instant::now()),
            status: None,
        };
        lease.learn(claim.state)?;
        Ok(lease)
    }

    fn learn(&mut self, state: Committed) -> Result<(), StoreError> {
        self.clock = (state.now, Instant::now());
        self.facts.live_children = state.live_children;
        for letter in state.letters {
            self.pending.seen = letter.id;
            let mail = serde_json::from_str(&letter.body)?;
            self.facts.inbox.push(Received::new(letter.id, letter.run, mail));
        }
        self.facts.now = self.now();
        Ok(())
    }

    /// The store's time. It never goes back.
    pub(super) fn now(&self) -> i64 {
        let (time, read_at) = self.clock;
        self.facts.now.max(time.saturating_add(read_at.elapsed().as_millis() as i64))
    }

    pub(super) fn record(&mut self, entry: Entry) -> Result<(), StoreError> {
        match &entry {
            Entry::Setup(setup) => self.frozen = Frozen::of(setup)?,
            Entry::Open(_) => self.status = None,
            // Time in the queue does not make a run stale.
            Entry::Start { .. } => self.facts.silent_ms = 0,
            Entry::Result(_) => self.pending.progress = true,
            Entry::Reply { usage, .. } => {
                let charges: Vec<_> =
                    self.accounts().iter().map(|account| (account.run.clone(), *usage)).collect();
                self.pending.charges.extend(charges);
                self.pending.progress = true;
                self.emit(|| EventKind::Answered(Ok(*usage)));
            }
            _ => {}
        }
        let answered = self
            .session
            .open_calls()
            .next()
            .filter(|_| matches!(entry, Entry::Result(_)))
            .map(|open| open.step);
        self.pending.entries.push(entry.encode());
        self.session.apply(entry);
        answered.inspect(|step| self.emit_step(*step));
        Ok(())
    }

    pub(super) fn record_all(
        &mut self,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Result<(), StoreError> {
        entries.into_iter().try_for_each(|entry| self.record(entry))
    }

    /// The accounts that the open run is charged to. A conversation can always answer, so it has none.
    pub(super) fn accounts(&self) -> &[Account] {
        self.session.opening().filter(|_| self.record.depth > 0).map_or(&[], |run| &run.accounts)
    }

    pub(super) fn consume(&mut self, letter: i64) {
        self.facts.inbox.retain(|received| received.id != letter);
        self.pending.consumed.push(letter);
        // A run that had mail waiting was not abandoned, however old the mail.
        self.facts.silent_ms = 0;
    }

    /// Sets the status of the run, if it has started, with the next commit.
    pub(super) fn set_status(&mut self, status: Status) {
        if let Some(run) = self.session.opening().filter(|_| self.status != Some(status)) {
            self.pending.status = Some((run.run.clone(), status));
            self.status = Some(status);
        }
    }

    /// Commits what is pending, if anything is. Returns whether no mail came, so that what was decided still stands.
    pub(super) async fn flush(&mut self) -> Result<bool, StoreError> {
        if self.pending.entries.is_empty() && self.pending.consumed.is_empty() {
            Ok(true)
        } else {
            self.commit().await
        }
    }

    /// Commits, and returns whether no mail came. A commit is never cancelled, and is repeated until it is answered.
    pub(super) async fn commit(&mut self) -> Result<bool, StoreError> {
        let following = self.pending.following();
        let commit = Arc::new(std::mem::replace(&mut self.pending, following));
        let state = self.shared.persist(|| self.shared.store.commit(commit.clone())).await?;
        let closed = state.closed;
        if commit.release.is_none() && (!commit.outgoing.is_empty() || commit.end.is_some()) {
            self.shared.work_is_due.notify_one();
        }
        if commit.release.is_some() {
            // The store ignores `waiting` when a session fails to park.
            self.status = None;
        }
        // Whether the session is wedged or stale is decided on what the claim found, and only once.
        (self.facts.crashes, self.facts.silent_ms) =
            (if closed { 0 } else { self.facts.crashes }, 0);
        self.learn(state)?;
        Ok(closed)
    }

    /// Gives the session up unless mail has come, and returns whether it did.
    pub(super) async fn release(&mut self, release: Release) -> Result<bool, StoreError> {
        self.pending.release = Some(release);
        self.commit().await
    }

    pub(super) fn emit(&self, kind: impl FnOnce() -> EventKind) {
        self.session.opening().inspect(|run| self.shared.emit(&self.record, run, kind));
    }

    pub(super) fn emit_step(&self, index: usize) {
        self.session
            .steps()
            .get(index)
            .inspect(|step| self.emit(|| EventKind::Step { index, step: (*step).clone() }));
    }
}
