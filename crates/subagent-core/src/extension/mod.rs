//! The one way to take part in a run from outside the core.

mod chain;
mod reroute;
mod transcripts;
mod worktrees;

use std::sync::{Mutex, PoisonError};

use subagent_decision::{Call, Clearance, Refusal, Remark, Report, State};
use subagent_plan::{Permissions, Requester, Requirement};
use subagent_protocol::{ModelRequest, Route, RunResult, ToolResult, Worktree};
use subagent_session::{Conclusion, Entry, RunHeader};
use subagent_store::SessionRecord;

use crate::{Error, Runtime};
pub(crate) use chain::Chain;
pub(crate) use reroute::Reroute;
pub(crate) use transcripts::Transcripts;
pub(crate) use worktrees::Worktrees;

/// Code of yours that the runtime consults as a run goes on. Each method can wait, and most can refuse.
///
/// Implement the methods that you need as plain `async fn`, and add the extension with
/// [`RuntimeBuilder::extension`](crate::RuntimeBuilder::extension). Extensions are asked in the order in which they were
/// added, and the first refusal counts. One that panics has refused.
///
/// A waiting extension keeps the run's slot, and is dropped at a kill, a timeout or a shutdown. To wait for a person
/// without a slot, answer [`Clearance::AskFirst`]. A method is called again if a crash came before its outcome was stored,
/// and never after.
///
/// ```
/// use subagent_core::{Call, Clearance, Extension, Refusal, RunContext};
///
/// struct NoForcePush;
///
/// impl Extension for NoForcePush {
///     async fn before_tool_call(&self, _: RunContext<'_>, call: &mut Call) -> Result<Clearance, Refusal> {
///         match call.arguments["command"].as_str() {
///             Some(command) if command.contains("--force") => Err(Refusal::new("push to a new branch instead")),
///             _ => Ok(Clearance::Run),
///         }
///     }
/// }
/// ```
#[expect(unused_variables, reason = "the names document the methods")]
pub trait Extension: Send + Sync + 'static {
    /// Names the rules that this extension enforces. It is asked once, when the runtime is built.
    ///
    /// Each is frozen with the sessions that it binds, so that a worker whose extensions lack it does not work on them.
    fn requirements(&self) -> Vec<Requirement> {
        Vec::new()
    }

    /// Prepares what a run needs, each time that a worker takes it up.
    ///
    /// A refusal names what is missing, such as "a database". The run then waits for another worker or, if this runtime
    /// works on its own tree only, ends as `error` / `invalid`.
    fn before_work(&self, run: RunContext<'_>) -> impl Future<Output = Result<(), Refusal>> + Send {
        async { Ok(()) }
    }

    /// Sees a run once, before its first request. A refusal ends the run as `error` / `refused`.
    fn at_run_start(
        &self,
        run: RunContext<'_>,
    ) -> impl Future<Output = Result<(), Refusal>> + Send {
        async { Ok(()) }
    }

    /// Sees the run's goal, which in a turn is the person's message, and each steer, before any model does.
    ///
    /// A refusal ends the run as `error` / `refused`, and a person's message is then left out of later requests.
    fn before_message(
        &self,
        run: RunContext<'_>,
        text: &str,
    ) -> impl Future<Output = Result<(), Refusal>> + Send {
        async { Ok(()) }
    }

    /// Hears that older messages are about to be summarised. If a person ordered that, `focus` is what they asked for.
    ///
    /// A refusal ends the run as `error` / `refused`, with its history as it was.
    fn before_summary(
        &self,
        run: RunContext<'_>,
        focus: Option<&str>,
    ) -> impl Future<Output = Result<(), Refusal>> + Send {
        async { Ok(()) }
    }

    /// Sees a request before it goes to the model. A refusal ends the run as `error` / `refused`.
    fn before_model_call(
        &self,
        run: RunContext<'_>,
        request: ModelRequest<'_>,
    ) -> impl Future<Output = Result<(), Refusal>> + Send {
        async { Ok(()) }
    }

    /// Sees a call of a granted tool, before it runs. The model gets a refusal as the call's error.
    ///
    /// It may replace the call's `arguments`, once, and nothing else. The other extensions are then asked again, the new
    /// arguments go through every check that the model's would, and the model is told of them.
    fn before_tool_call(
        &self,
        run: RunContext<'_>,
        call: &mut Call,
    ) -> impl Future<Output = Result<Clearance, Refusal>> + Send {
        async { Ok(Clearance::Run) }
    }

    /// Sees a call's result before the model does, and may change it. The model gets a refusal in its place.
    fn after_tool_call(
        &self,
        run: RunContext<'_>,
        call: &Call,
        result: &mut ToolResult,
    ) -> impl Future<Output = Result<(), Refusal>> + Send {
        async { Ok(()) }
    }

    /// Sees the answer that would end a run with success.
    ///
    /// The model gets a refusal and goes on, three times at most. The fourth ends the run as `error` / `refused`.
    fn before_success(
        &self,
        run: RunContext<'_>,
        answer: &str,
    ) -> impl Future<Output = Result<(), Refusal>> + Send {
        async { Ok(()) }
    }

    /// Sees how a run ends, whatever its status, before that is stored.
    ///
    /// Nothing interrupts it but the limit on a tool call's time. If a message reaches the run meanwhile, the run may go
    /// on, and this is called again at its real end.
    fn at_run_end(
        &self,
        run: RunContext<'_>,
        outcome: &mut RunOutcome,
    ) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// Hears that sessions have been archived.
    fn after_archive(
        &self,
        runtime: &Runtime,
        sessions: &[SessionRecord],
    ) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// The run that an [`Extension`] is asked about.
#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    pub(crate) runtime: &'a Runtime,
    pub(crate) state: &'a State,
    pub(crate) header: &'a RunHeader,
    pub(crate) remarks: &'a Remarks,
}

/// What the extensions have said beside their verdicts. It is journaled with those.
#[derive(Default)]
pub(crate) struct Remarks(Mutex<Vec<Remark>>);

impl Remarks {
    fn add(&self, remark: Remark) {
        let mut remarks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // An extension that is asked again about changed arguments may repeat itself.
        if !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }

    pub(crate) fn take(&mut self) -> Vec<Remark> {
        std::mem::take(self.0.get_mut().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<'a> RunContext<'a> {
    /// The runtime that works on the run.
    pub fn runtime(self) -> &'a Runtime {
        self.runtime
    }

    /// The run's id, name, profile and route.
    pub fn header(self) -> &'a RunHeader {
        self.header
    }

    /// The run's session, with its agent and its place in its tree.
    pub fn session(self) -> &'a SessionRecord {
        self.state.record()
    }

    /// What the run may do, and where.
    pub fn permissions(self) -> &'a Permissions {
        self.state.permissions()
    }

    /// The run's session, as the requester of children.
    pub fn requester(self) -> Requester<'a> {
        Requester::new(self.state.record(), self.state.session(), self.state.permissions())
    }

    /// The store's time when the current step began, in Unix milliseconds.
    pub fn now(self) -> i64 {
        self.state.facts().now
    }

    /// How many of the run's children have yet to report.
    pub fn live_children(self) -> u32 {
        self.state.facts().live_children
    }

    /// How many of the run's answers have been refused so far.
    pub fn refused_answers(self) -> u32 {
        self.state.session().objections()
    }

    /// Has the model read `text` in its next request, after the results of the calls that are open.
    pub fn add_context(self, text: impl Into<String>) {
        self.remarks.add(Remark::Context(text.into()));
    }

    /// Adds a warning to the run's result. In [`Extension::at_run_end`], use [`RunOutcome::warn`] instead.
    pub fn warn(self, warning: impl Into<String>) {
        self.remarks.add(Remark::Warning(warning.into()));
    }

    /// Ends the run as `error` / `refused` once the step at hand is over.
    pub fn stop(self, reason: impl Into<String>) {
        self.remarks.add(Remark::Stop(reason.into()));
    }

    /// Reads the session's journal, with the entries that are about to be stored.
    pub async fn journal(self) -> Result<Vec<Entry>, Error> {
        let shared = &self.runtime.shared;
        let mut lines = shared.retry(|| shared.store.journal(&self.session().key)).await?;
        lines.extend_from_slice(&self.state.pending().entries);
        Ok(Entry::decode_all(&lines)?)
    }
}

/// How a run ends, for [`Extension::at_run_end`] to read and add to.
#[derive(Debug)]
pub struct RunOutcome {
    pub(crate) conclusion: Conclusion,
    pub(crate) report: Report,
}

impl RunOutcome {
    /// The result as it will be stored.
    pub fn result(&self) -> &RunResult {
        &self.conclusion.result
    }

    /// The entries that will close the run's journal.
    pub fn last_entries(&self) -> &[Entry] {
        &self.conclusion.entries
    }

    /// Whether the requester will hear nothing of this end, having ordered it.
    pub fn is_silent(&self) -> bool {
        self.conclusion.silent
    }

    /// Adds a warning to the result.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.conclusion.result.warnings.push(warning.into());
    }

    /// Says in the result what the run left in its worktree.
    pub(crate) fn set_worktree(&mut self, worktree: Worktree) {
        self.conclusion.result.worktree = Some(worktree);
    }

    /// Tells a background run's requester which file holds the run's transcript.
    pub(crate) fn set_transcript(&mut self, path: impl Into<String>) {
        self.report.transcript = Some(path.into());
    }

    /// Chooses where the requester's reply to a background run's result goes. A bound thread comes first.
    pub fn set_route(&mut self, route: Route) {
        self.report.route = Some(route);
    }
}
