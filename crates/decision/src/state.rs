//! A claimed session, and recording what happens to it.

use std::sync::Arc;

use subagent_plan::{Agent, Permissions};
use subagent_protocol::{Account, Audience, ModelInfo, Outgoing, RunId, Status, ToolSpec, Usage};
use subagent_session::{Conclusion, Entry, Facts, Session, Source};
use subagent_store::{Claim, Commit, SessionRecord};

use crate::answer::AnswerReview;
use crate::attachments::Blobs;
use crate::model_call::Request;
use crate::tool_calls::Round;
use crate::unreadable::read_journal;
use crate::worker::{KnownTool, client_tools};
use crate::{Change, Exit, Notice, Then, Unreadable, Worker};

/// All that a worker knows of a session while it holds the claim: the journal's fold, the inbox, the permissions, and
/// the commit that is being filled.
#[derive(Debug)]
pub struct State {
    pub(crate) worker: Arc<Worker>,
    pub(crate) record: SessionRecord,
    pub(crate) session: Session,
    pub(crate) permissions: Permissions,
    pub(crate) client_tools: Vec<KnownTool>,
    /// What the model is offered in place of the worker's own description of these tools.
    pub(crate) scoped_tools: Vec<KnownTool>,
    pub(crate) facts: Facts,
    pub(crate) readiness: Readiness,

    /// What the session already reflects, and the store does not yet.
    pub(crate) pending: Commit,
    /// Whether to commit even with nothing recorded, to close something or to see the inbox.
    pub(crate) must_commit: bool,
    /// The run's status as this claim last set it.
    pub(crate) status: Option<Status>,
    /// The end of the run, while its commit is on its way.
    pub(crate) conclusion: Option<Conclusion>,
    /// Why the session is given up, from when that is decided.
    pub(crate) exit: Option<Exit>,

    /// The models that have been looked up, under the names that they were asked for by.
    pub(crate) models: Vec<(String, ModelInfo)>,
    /// Lines for a person that the worker has yet to show.
    notices: Vec<Notice>,
    pub(crate) request: Request,
    pub(crate) blobs: Blobs,
    pub(crate) round: Round,
    pub(crate) answer_review: AnswerReview,
    /// What the session's program asked for in its last step under this claim.
    pub(crate) program: Then,

    /// The first thing in the journal or the inbox that this version cannot read.
    pub(crate) unreadable: Option<Unreadable>,
    /// The id and the run of each message that it cannot read.
    pub(crate) unreadable_messages: Vec<(i64, Option<RunId>)>,
}

/// Whether this worker can work on the open run. It can always end one.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Readiness {
    /// The claim has no slot, or is outside the worker's scope.
    NotAllowed,
    Unchecked,
    Ready,
    Lacks(String),
}

impl State {
    /// Folds a claim's journal and inbox. Unless it `may_work`, the worker only reads messages and ends runs.
    pub fn new(worker: Arc<Worker>, claim: Claim, may_work: bool) -> Self {
        let (session, permissions, unreadable) = read_journal(&claim.journal);
        let mut facts = Facts::default();
        facts.crashes = claim.crashes.saturating_sub(claim.retrials);
        facts.silent_ms = claim.state.now.saturating_sub(claim.touched_at).try_into().unwrap_or(0);
        let mut state = Self {
            scoped_tools: worker.scoped_tools(&permissions.grant),
            worker,
            pending: Commit::first_of(&claim),
            record: claim.session,
            session,
            client_tools: client_tools(&permissions),
            permissions,
            facts,
            readiness: if may_work { Readiness::Unchecked } else { Readiness::NotAllowed },
            must_commit: false,
            status: None,
            conclusion: None,
            exit: None,
            models: Vec::new(),
            notices: Vec::new(),
            request: Request::default(),
            blobs: Blobs::new(),
            round: Round::default(),
            answer_review: AnswerReview::default(),
            program: Then::Continue,
            unreadable,
            unreadable_messages: Vec::new(),
        };
        state.receive(claim.state);
        state
    }

    /// The session's place in its tree.
    pub fn record(&self) -> &SessionRecord {
        &self.record
    }

    /// The session, with all that has been recorded, whether committed or not.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// What the session may do.
    pub fn permissions(&self) -> &Permissions {
        &self.permissions
    }

    /// The session's inbox and the count of its children, as of the last commit.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// What has been recorded since the last commit.
    pub fn pending(&self) -> &Commit {
        &self.pending
    }

    /// The granted tools that the model sees and may call.
    pub fn offered_tools(&self) -> impl Iterator<Item = &ToolSpec> {
        let is_small = self.has_small_model();
        self.offered().map(move |tool| tool.shown(is_small))
    }

    pub(crate) fn offered(&self) -> impl Iterator<Item = &KnownTool> {
        let unloaded = &self.permissions.unloaded;
        let granted = self.permissions.grant.tools().iter();
        granted
            .filter_map(|name| {
                let mut own = self.client_tools.iter().chain(&self.scoped_tools);
                own.find(|tool| tool.spec.name == *name).or_else(|| self.worker.tool(name))
            })
            // A conversation holds the children's tools only to pass them on.
            .filter(|tool| self.record.depth > 0 || tool.spec.audience != Audience::Children)
            .filter(|tool| !tool.spec.sets.iter().any(|set| unloaded.contains(set)))
    }

    /// A name that was granted as a client's tool never means a tool that this worker happens to have.
    pub(crate) fn tool(&self, name: &str) -> Option<&KnownTool> {
        let of_client = self.client_tools.iter().find(|tool| tool.spec.name == name);
        of_client.or_else(|| self.worker.tool(name))
    }

    /// The accounts that the open run is charged to. A conversation can always answer, so it has none.
    pub(crate) fn accounts(&self) -> &[Account] {
        match self.session.header() {
            Some(run) if self.record.depth > 0 => &run.accounts,
            _ => &[],
        }
    }

    /// Takes what the worker lacks for the open run, if it lacks anything.
    pub fn worker_checked(&mut self, lacks: Option<String>) {
        self.readiness = lacks.map_or(Readiness::Ready, Readiness::Lacks);
    }

    /// Says that the run has been ordered to stop, so that the next action fetches the order.
    pub fn stop_noticed(&mut self) {
        self.must_commit = true;
    }

    /// Makes a change, and adds it to the next commit.
    pub fn apply(&mut self, change: Change) {
        for id in change.consumed {
            self.consume(id);
        }
        if let Some(turn) = change.opens {
            self.pending.opens = Some(*turn);
        }
        self.append_all(change.entries);
        self.facts.request_is_full |= change.fills_request;
    }

    pub(crate) fn consume(&mut self, message: i64) {
        self.facts.inbox.retain(|unread| unread.id != message);
        self.pending.consumed.push(message);
        // A run that had a message waiting was not abandoned, however old the message.
        self.facts.silent_ms = 0;
    }

    pub(crate) fn append_all(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            self.append(entry);
        }
    }

    /// Adds an entry to the journal, and forgets whatever was worked out for the session as it was before.
    pub(crate) fn append(&mut self, entry: Entry) {
        match &entry {
            Entry::Setup(setup) => {
                self.adopt_permissions(setup);
                self.request.restart();
                self.round.forget_reviews();
            }
            Entry::Open(_) => self.begin_run(),
            // Time in the queue does not make a run stale.
            Entry::Start { .. } => self.facts.silent_ms = 0,
            Entry::Input { source: Source::ActiveChildren | Source::Context, .. } => {}
            Entry::Input { .. } => {
                self.request.restart();
                self.answer_review = AnswerReview::Due;
            }
            Entry::Reply { usage, .. } => {
                self.charge(*usage);
                self.request = Request::default();
                self.facts.request_is_full = false;
                // A server that did not give its window may do so now.
                self.models.retain(|(_, model)| model.context_window.is_some());
            }
            Entry::Compact(compaction) => {
                if let Some(usage) = compaction.usage {
                    self.charge(usage);
                }
                self.report_compaction(compaction.notice.clone(), compaction.usage.is_some());
                self.request.compacted();
            }
            Entry::Charge(usage) => self.charge(*usage),
            Entry::Checkpoint(_) => self.pending.checkpoint = Some(self.session.journal_length()),
            Entry::Intent => self.facts.intent_is_fresh = true,
            Entry::Result(_) => {
                self.stop_waiting();
                self.pending.attachments.extend(entry.attachments());
                self.pending.progress = true;
                self.facts.intent_is_fresh = false;
                self.round.first_call_answered();
            }
            _ => {}
        }
        let starts_run = matches!(entry, Entry::Start { .. });
        self.pending.entries.push(entry.encode());
        self.session.apply(entry);
        if starts_run {
            self.set_status(Status::Running);
        }
    }

    fn charge(&mut self, usage: Usage) {
        let charges: Vec<_> =
            self.accounts().iter().map(|account| (account.run.clone(), usage)).collect();
        self.pending.charges.extend(charges);
        self.pending.progress = true;
    }

    /// Has a line shown to the person. A channel that has no other way to show it gets it as a message.
    pub(crate) fn notify(&mut self, notice: Notice) {
        let on_route = self.record.depth == 0 && self.permissions.asks_on_route;
        if on_route && let Some(route) = self.session.header().and_then(|run| run.route.clone()) {
            let key = format!("{}/notice/{}", self.record.id, self.session.journal_length());
            self.pending.outgoing.push(Outgoing::new(key, route, notice.text()));
        }
        self.notices.push(notice);
    }

    /// The lines for a person that have come up since the last call, such as that older messages were summarised.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    pub(crate) fn agent(&self) -> Option<&Agent> {
        self.worker.agent(&self.record.agent)
    }

    fn begin_run(&mut self) {
        self.facts.request_is_full = false;
        self.status = None;
        self.request = Request::default();
        self.round = Round::default();
        self.program = Then::Continue;
        self.answer_review = AnswerReview::Due;
        self.facts.intent_is_fresh = false;
        if self.readiness != Readiness::NotAllowed {
            self.readiness = Readiness::Unchecked;
        }
    }

    /// Sets the status of the open run with the next commit.
    pub(crate) fn set_status(&mut self, status: Status) {
        if let Some(run) = self.session.header()
            && self.status != Some(status)
        {
            self.pending.status = Some((run.run.clone(), status));
            self.status = Some(status);
        }
    }
}
