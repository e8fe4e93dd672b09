//! A store that fails where a test says.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use subagent_protocol::{BoxFuture, Outgoing, RunId, SessionKey};
use subagent_store::*;
use tokio::sync::watch;

/// What happens to one store call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    CrashBefore,
    CrashAfter,
    Refuse,
    LoseReply,
    /// The call is made, and then another worker finds this one's lease lapsed.
    ExpireLease,
    /// The call finds the session silent for three days.
    Age,
    /// The call fails in a way that waiting does not mend.
    Damage,
    /// The call takes this long, as over a slow network.
    Delay(Duration),
}

/// Gets the method's name and, for a commit, the commit.
type Choice = Box<dyn FnMut(&str, Option<&Commit>) -> Option<Fault> + Send>;

/// One process's view of a store that outlives it.
pub(crate) struct FaultyStore {
    inner: Arc<SqliteStore>,
    choose: Mutex<Choice>,
    worker: Mutex<String>,
    dead: watch::Sender<bool>,
    foreign_writes: watch::Sender<u64>,
}

impl FaultyStore {
    pub(crate) fn new(inner: Arc<SqliteStore>) -> Self {
        Self {
            inner,
            choose: Mutex::new(Box::new(|_, _| None)),
            worker: Mutex::default(),
            dead: watch::Sender::new(false),
            foreign_writes: watch::Sender::new(0),
        }
    }

    pub(crate) fn inject(
        &self,
        choose: impl FnMut(&str, Option<&Commit>) -> Option<Fault> + Send + 'static,
    ) {
        *self.choose.lock() = Box::new(choose);
    }

    /// Fails the first commit with an entry that holds `text`.
    pub(crate) fn at_entry(&self, text: &'static str, fault: Fault) {
        let mut fault = Some(fault);
        self.inject(move |_, commit| {
            commit?.entries.iter().find(|entry| entry.contains(text)).and_then(|_| fault.take())
        });
    }

    /// Fails the call of `method` that comes after `skipped` others.
    pub(crate) fn at_call(&self, method: &'static str, skipped: usize, fault: Fault) {
        let mut calls = 0..;
        self.inject(move |name, _| {
            (name == method && calls.next() == Some(skipped)).then_some(fault)
        });
    }

    pub(crate) async fn crashed(&self) {
        self.dead.subscribe().wait_for(|dead| *dead).await.unwrap();
    }

    pub(crate) async fn expire_lease(&self) {
        let worker = self.worker.lock().clone();
        self.inner.heartbeat(&worker, Duration::ZERO).await.unwrap();
        // A lease lapses only once the store's clock, which counts milliseconds, is past it.
        tokio::time::sleep(Duration::from_millis(2)).await;
        self.inner.heartbeat("bystander", Duration::ZERO).await.unwrap();
        self.foreign_writes.send_modify(|count| *count += 1);
    }

    fn pass<'a, T: Send + 'a>(
        &'a self,
        fault: Option<Fault>,
        call: impl FnOnce() -> StoreFuture<'a, T> + Send + 'a,
    ) -> StoreFuture<'a, T> {
        let away =
            || Err(StoreError::Unavailable { place: "test".into(), cause: "injected".into() });
        let die = async || {
            self.dead.send_replace(true);
            std::future::pending().await
        };
        Box::pin(async move {
            let is_dead = *self.dead.borrow();
            match fault {
                _ if is_dead => die().await,
                None | Some(Fault::Age) => call().await,
                Some(Fault::CrashBefore) => die().await,
                Some(Fault::Refuse) => away(),
                Some(Fault::Damage) => Err(StoreError::Damaged("injected".into())),
                Some(Fault::Delay(delay)) => {
                    tokio::time::sleep(delay).await;
                    call().await
                }
                Some(Fault::LoseReply) => call().await.and_then(|_| away()),
                Some(Fault::CrashAfter) => {
                    drop(call().await);
                    die().await
                }
                Some(Fault::ExpireLease) => {
                    let outcome = call().await;
                    self.expire_lease().await;
                    outcome
                }
            }
        })
    }

    fn fault(&self, method: &str) -> Option<Fault> {
        self.choose.lock()(method, None)
    }
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $kind:ty),*) -> $output:ty;)+) => {$(
        fn $method(&self, $($argument: $kind),*) -> StoreFuture<'_, $output> {
            self.pass(self.fault(stringify!($method)), move || self.inner.$method($($argument),*))
        }
    )+};
}

impl Store for FaultyStore {
    forward! {
        create(session: NewSession) -> Admission;
        post(post: NewMessage) -> Admission;
        stop(stop: Stop) -> Vec<RunId>;
        runs(query: RunQuery) -> Vec<RunRecord>;
        outbox() -> Vec<OutboxEntry>;
        edit_documents(edits: Vec<DocumentEdit>) -> bool;
        documents(query: DocumentQuery) -> Vec<Document>;
        prune(older_than: Duration, apply: bool) -> Pruned;
    }

    fn claim(&self, request: ClaimRequest) -> StoreFuture<'_, Claimed> {
        let fault = self.fault("claim");
        let age = if fault == Some(Fault::Age) { 3 * 24 * 3_600_000 } else { 0 };
        Box::pin(async move {
            let mut claimed = self.pass(fault, || self.inner.claim(request)).await?;
            claimed.sessions.iter_mut().for_each(|claim| claim.touched_at -= age);
            Ok(claimed)
        })
    }

    fn commit(&self, commit: Arc<Commit>) -> StoreFuture<'_, Committed> {
        let fault = self.choose.lock()("commit", Some(&commit));
        self.pass(fault, || self.inner.commit(commit))
    }

    fn heartbeat(&self, worker: &str, lease: Duration) -> StoreFuture<'_, bool> {
        let worker = worker.to_owned();
        self.worker.lock().clone_from(&worker);
        self.pass(self.fault("heartbeat"), move || self.inner.heartbeat(&worker, lease))
    }

    fn hand_back(&self, worker: &str, keep: Vec<SessionKey>) -> StoreFuture<'_, ()> {
        let worker = worker.to_owned();
        self.pass(self.fault("hand_back"), move || self.inner.hand_back(&worker, keep))
    }

    fn abandon(&self, session: &SessionKey, epoch: i64, delay: Duration) -> StoreFuture<'_, bool> {
        let session = session.clone();
        self.pass(self.fault("abandon"), move || self.inner.abandon(&session, epoch, delay))
    }

    fn changed(&self, seen: u64) -> BoxFuture<'_, u64> {
        let mut writes = self.foreign_writes.subscribe();
        Box::pin(async move { *writes.wait_for(|count| *count > seen).await.unwrap() })
    }

    fn session(&self, key: &SessionKey) -> StoreFuture<'_, Option<SessionRecord>> {
        let key = key.clone();
        self.pass(self.fault("session"), move || self.inner.session(&key))
    }

    fn journal(&self, key: &SessionKey) -> StoreFuture<'_, Vec<String>> {
        let key = key.clone();
        self.pass(self.fault("journal"), move || self.inner.journal(&key))
    }

    fn journal_from_checkpoint(&self, key: &SessionKey) -> StoreFuture<'_, Vec<String>> {
        let key = key.clone();
        self.pass(self.fault("journal"), move || self.inner.journal_from_checkpoint(&key))
    }

    fn blob(&self, hash: &str) -> StoreFuture<'_, Option<Vec<u8>>> {
        let hash = hash.to_owned();
        self.pass(self.fault("blob"), move || self.inner.blob(&hash))
    }

    fn spent(&self, account: &RunId) -> StoreFuture<'_, Option<subagent_protocol::Spent>> {
        let account = account.clone();
        self.pass(self.fault("spent"), move || self.inner.spent(&account))
    }

    fn backlog(&self, scope: Option<&str>) -> StoreFuture<'_, Backlog> {
        self.inner.backlog(scope)
    }

    fn enqueue(&self, scope: &str, message: Outgoing) -> StoreFuture<'_, ()> {
        self.inner.enqueue(scope, message)
    }

    fn settle(&self, key: &str, delivery: Delivery) -> StoreFuture<'_, bool> {
        let key = key.to_owned();
        self.pass(self.fault("settle"), move || self.inner.settle(&key, delivery))
    }
}
