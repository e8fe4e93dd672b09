//! Reading what the store holds about runs and sessions.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use subagent_plan::{Frozen, Requester};
use subagent_protocol::{Account, Budget, RunId, RunResult, SessionKey, Spent, Status, Usage};
use subagent_session::{Entry, Session};
use subagent_store::{RunKind, RunQuery, RunRecord, SessionRecord, StoreError};

use crate::{Error, Runtime};

/// A session as the store has it now.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot {
    /// Its place in its tree.
    pub record: SessionRecord,
    /// Its state.
    pub session: Session,
    /// Its grant.
    pub frozen: Frozen,
}

impl Snapshot {
    /// The session as the requester of what a person starts in its name.
    pub fn requester(&self) -> Requester<'_> {
        Requester::new(&self.record, &self.session, &self.frozen)
    }
}

impl Runtime {
    /// The audit's record of a run. That of a live run has no steps or usage; see [`result`](Self::result).
    pub async fn record(&self, run: &RunId) -> Result<RunRecord, Error> {
        self.store().runs(by_id(run)).await?.pop().ok_or_else(|| Error::UnknownRun(run.clone()))
    }

    pub(crate) async fn record_patiently(&self, run: &RunId) -> Result<RunRecord, Error> {
        let found = self.shared.persist(|| self.store().runs(by_id(run))).await?.pop();
        found.ok_or_else(|| Error::UnknownRun(run.clone()))
    }

    /// A run's outcome or, while it is live, its steps and usage so far.
    pub async fn result(&self, run: &RunId) -> Result<RunResult, Error> {
        let record = self.record(run).await?;
        let mut result = self.progress(record.result).await?;
        result.tree_usage = self.tree_usage(&result, record.kind == RunKind::Turn).await?;
        Ok(result)
    }

    /// A turn is not charged to the account that its children share.
    pub(crate) async fn tree_usage(
        &self,
        run: &RunResult,
        is_turn: bool,
    ) -> Result<Option<Usage>, StoreError> {
        let mut usage =
            self.shared.persist(|| self.store().spent(&run.run_id)).await?.map(|spent| spent.usage);
        usage.iter_mut().filter(|_| is_turn).for_each(|usage| *usage += run.usage);
        Ok(usage)
    }

    /// Why one of the accounts `refuses`, if one does.
    pub(crate) async fn overspent(
        &self,
        accounts: impl IntoIterator<Item = &Account>,
        refuses: fn(&Budget, &Spent) -> Option<String>,
    ) -> Result<Option<String>, StoreError> {
        for account in accounts {
            let spent = self.shared.persist(|| self.store().spent(&account.run)).await?;
            if let Some(why) = refuses(&account.budget, &spent.unwrap_or_default()) {
                return Ok(Some(why));
            }
        }
        Ok(None)
    }

    async fn progress(&self, stored: RunResult) -> Result<RunResult, Error> {
        let run = &stored.run_id.clone();
        if stored.status.is_terminal() {
            return Ok(stored);
        }
        let session: Session = self.journal(&stored.session_key).await?.into_iter().collect();
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |since| since.as_millis() as i64);
        let mut progress = session.progress(now);
        if progress.run_id != *run {
            // It has not opened yet, or has just ended.
            return Ok(self.record(run).await?.result);
        }
        (progress.session_key, progress.status) = (stored.session_key, stored.status);
        Ok(progress)
    }

    /// The runs that were abandoned so long ago that the next worker to claim one retires it as `unknown`.
    pub async fn stale_runs(&self) -> Result<Vec<RunRecord>, Error> {
        let silent_for = |session: &Session, id| {
            RunQuery::with(|query| {
                (query.id, query.status) = (id, Some(Status::Running));
                query.silent_ms = Some(session.stale_after_ms().try_into().unwrap_or(i64::MAX));
            })
        };
        let mut stale = Vec::new();
        for run in self.store().runs(silent_for(&Session::default(), None)).await? {
            let key = run.result.session_key.clone();
            let session: Session = self.journal(&key).await?.into_iter().collect();
            let live_children =
                RunQuery::with(|query| (query.requester, query.recent_ms) = (Some(key), Some(0)));
            if self.store().runs(live_children).await?.is_empty() {
                stale.extend(
                    self.store().runs(silent_for(&session, Some(run.result.run_id))).await?,
                );
            }
        }
        Ok(stale)
    }

    /// The newest run of a session.
    pub async fn latest_run(&self, session: &SessionKey) -> Result<Option<RunRecord>, Error> {
        let query =
            RunQuery::with(|query| (query.session, query.limit) = (Some(session.clone()), Some(1)));
        Ok(self.store().runs(query).await?.pop())
    }

    /// A session's exact record. `subagent_session::transcript` picks the messages out of it.
    pub async fn journal(&self, session: &SessionKey) -> Result<Vec<Entry>, Error> {
        Ok(Entry::decode_all(&self.store().journal(session).await?)?)
    }

    /// A session's place in its tree.
    pub async fn session(&self, key: &SessionKey) -> Result<SessionRecord, Error> {
        self.store().session(key).await?.ok_or_else(|| Error::UnknownSession(key.clone()))
    }

    /// A session with its state and grant.
    pub async fn snapshot(&self, key: &SessionKey) -> Result<Snapshot, Error> {
        let record = self.session(key).await?;
        let session: Session = self.journal(key).await?.into_iter().collect();
        if session.journal_length() == 0 {
            return Err(Error::UnknownSession(key.clone()));
        }
        Ok(Snapshot { frozen: Frozen::of(session.setup())?, record, session })
    }

    /// The file to which a background session's transcript is written.
    pub fn transcript_path(&self, session: &SessionRecord) -> Option<PathBuf> {
        Some(self.shared.settings.transcripts.as_ref()?.join(format!("{}.jsonl", session.id)))
    }
}

fn by_id(run: &RunId) -> RunQuery {
    RunQuery::with(|query| query.id = Some(run.clone()))
}
