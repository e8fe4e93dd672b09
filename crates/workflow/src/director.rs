//! One live workflow: it carries the script's requests out, and notes all that the script is told.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use futures_util::future::{join_all, try_join_all};
use serde_json::{Value, json};
use subagent_core::{Call, Error, News, ProgramEnd, ProgramStep, RunContext, Spawn, Then};
use subagent_protocol::{Reason, RunId, Task};

use crate::budget::{read_budget, spent_budget};
use crate::engine::{Engine, Request};
use crate::launch::{MAX_DEPTH, depth};
use crate::notes::{Answer, History, Note, Plan};
use crate::options::AgentCall;
use crate::reuse::{Reusable, offers_of};
use crate::warnings::{MAX_REMARKS, Tally};
use crate::{Library, ScriptError};

/// A replay gives the script this many inputs at a time, so that the prompts of finished calls do not pile up.
const REPLAY_BATCH: usize = 64;
const REMARK_BYTES: usize = 2000;
const NO_APPROVER: &str = "approve() gave false, since no one is here to answer";

pub(crate) struct Director {
    plan: Plan,
    engine: Engine,
    /// How many notes the session has had, with those of the last step.
    pub(crate) note_count: usize,
    /// The notes of the step that is being taken.
    notes: Vec<Note>,
    journaled: Journaled,
    tally: Tally,
    reusable: Reusable,

    /// The calls that wait for their turn, oldest first.
    queued: VecDeque<(u64, Task)>,
    /// The call of each live child.
    live: HashMap<RunId, u64>,
    timers: BTreeSet<(i64, u64)>,
    /// The open questions, each with its text until it has been asked.
    questions: BTreeMap<u64, Option<String>>,
    /// The answers that the script has yet to get.
    ready: Vec<(u64, Answer)>,
    outcome: Option<Result<Option<Value>, ScriptError>>,
}

/// What the journal already says of the requests that a replay brings up again.
#[derive(Default)]
struct Journaled {
    digests: HashMap<u64, String>,
    timers: HashMap<u64, i64>,
    asked: HashSet<u64>,
    answered: HashSet<u64>,
    remarks: usize,
}

impl Journaled {
    fn apply(&mut self, note: &Note) {
        match note {
            Note::Called { id, digest, .. } => _ = self.digests.insert(*id, digest.clone()),
            Note::Sleeps { id, until } => _ = self.timers.insert(*id, *until),
            Note::Asked { id } => _ = self.asked.insert(*id),
            Note::Answered { id, .. } => _ = self.answered.insert(*id),
            Note::Phase(_) | Note::Log(_) | Note::Dropped(_) | Note::Unhandled(_) => {
                self.remarks += 1
            }
            Note::Plan(_) | Note::Reusable { .. } | Note::Began | Note::Budget { .. } => {}
        }
    }
}

impl Director {
    /// Starts the run's script, and replays it as far as the journal goes.
    pub(crate) async fn load(run: RunContext<'_>) -> Result<Self, Error> {
        let history = History::of(&run.header().run, run.journal().await?)?;
        let has_begun = history.has_begun();
        let History { plan, previous, notes } = history;
        let mut director = Self {
            engine: Engine::start(plan.script.file(), plan.max_calls),
            outcome: plan.fault.clone().map(Err),
            plan,
            note_count: run.requester().session.note_count(),
            notes: Vec::new(),
            journaled: Journaled::default(),
            tally: Tally::default(),
            reusable: Reusable::default(),
            queued: VecDeque::new(),
            live: HashMap::new(),
            timers: BTreeSet::new(),
            questions: BTreeMap::new(),
            ready: Vec::new(),
        };
        if has_begun {
            director.replay(run, &notes).await?;
        } else if director.outcome.is_none() {
            director.begin(run, previous).await?;
        }
        Ok(director)
    }

    async fn begin(&mut self, run: RunContext<'_>, previous: Option<RunId>) -> Result<(), Error> {
        if let Some(previous) = previous {
            match offers_of(run.runtime(), &previous).await {
                Ok(offers) => offers.into_iter().for_each(|offer| self.note(offer)),
                Err(Error::UnknownRun(gone)) => {
                    self.fail(format!("run {gone} has been pruned, so there is nothing to resume"));
                    return Ok(());
                }
                Err(error) => return Err(error),
            }
        }
        self.tell(run, vec![Note::Began]).await
    }

    async fn replay(&mut self, run: RunContext<'_>, notes: &[Note]) -> Result<(), Error> {
        tracing::debug!(notes = notes.len(), "replaying the script");
        for note in notes {
            self.journaled.apply(note);
            self.tally.apply(note);
            self.reusable.apply(note);
        }
        for batch in notes.chunks(REPLAY_BATCH) {
            let inputs = self.inputs(batch)?;
            self.deliver(run, inputs).await?;
        }
        self.journaled = Journaled::default();
        Ok(())
    }

    pub(crate) async fn step(
        &mut self,
        run: RunContext<'_>,
        news: &[News],
    ) -> Result<ProgramStep, Error> {
        let mut step = ProgramStep::default();
        self.hear(run, news).await?;
        // Commit before effect: a call starts only once the journal has it, and all that led to it.
        if self.notes.is_empty() && self.outcome.is_none() {
            self.start_children(run).await?;
            step.questions = self.take_questions();
        }
        while !self.ready.is_empty() {
            let ready = std::mem::take(&mut self.ready).into_iter();
            self.tell(run, ready.map(|(id, answer)| Note::Answered { id, answer }).collect())
                .await?;
        }
        step.then = self.then(run).await?;
        for note in self.notes.drain(..) {
            step.notes.push(serde_json::value::to_raw_value(&note)?);
        }
        self.note_count += step.notes.len();
        Ok(step)
    }

    /// Collects the answers that have come. A child that was started before a replay is found when it is started again.
    async fn hear(&mut self, run: RunContext<'_>, news: &[News]) -> Result<(), Error> {
        let mut ended = Vec::new();
        for item in news {
            match item {
                News::Ended(child) => ended.extend(self.live.remove(child).map(|id| (id, child))),
                News::Decided { position, allowed } => {
                    let id = *position as u64;
                    if self.questions.remove(&id).is_some() {
                        self.ready.push((id, Answer::value(*allowed)));
                    }
                }
                _ => {}
            }
        }
        let records =
            try_join_all(ended.iter().map(|(_, child)| run.runtime().record(child))).await;
        for ((id, _), record) in ended.into_iter().zip(records?) {
            self.ready.push((id, Answer::of_child(record.result)));
        }
        while let Some(&(until, id)) = self.timers.first()
            && until <= run.now()
        {
            self.timers.pop_first();
            self.ready.push((id, Answer::default()));
        }
        Ok(())
    }

    /// How many of the queued calls can start now.
    fn startable(&self) -> usize {
        self.plan.parallel.saturating_sub(self.live.len()).min(self.queued.len())
    }

    async fn start_children(&mut self, run: RunContext<'_>) -> Result<(), Error> {
        let count = self.startable();
        let starts = Vec::from_iter(self.queued.drain(..count).map(|(id, task)| async move {
            let workflow = &run.header().run;
            let mut spawn = Spawn::blocking(task);
            spawn.idempotency_key = Some(format!("{workflow}/call/{id}"));
            spawn.group = Some((workflow.to_string(), id));
            let call = format!("call-{id}");
            let requester = run.requester().in_call(workflow, &call);
            (id, run.runtime().spawn_or_record(Some(requester), &spawn).await)
        }));
        for (id, started) in join_all(starts).await {
            match started {
                Ok(child) if child.status.is_terminal() => {
                    self.ready.push((id, Answer::of_child(child)))
                }
                Ok(child) => _ = self.live.insert(child.run_id, id),
                Err(Error::Invalid(refusal)) => self.ready.push((id, Answer::failure(refusal))),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn take_questions(&mut self) -> Vec<Call> {
        let mut calls = Vec::new();
        for (&id, unasked) in &mut self.questions {
            if let Some(text) = unasked.take() {
                calls.push(Call::question(id as usize, "approve", json!({"text": text})));
                self.notes.push(Note::Asked { id });
            }
        }
        calls
    }

    fn note(&mut self, note: Note) {
        self.tally.apply(&note);
        self.reusable.apply(&note);
        self.notes.push(note);
    }

    /// Journals these notes and gives them to the script, after a fresh reading of its budget.
    async fn tell(&mut self, run: RunContext<'_>, mut notes: Vec<Note>) -> Result<(), Error> {
        if let Some(budget) = read_budget(run).await? {
            notes.insert(0, budget);
        }
        let inputs = self.inputs(&notes)?;
        notes.into_iter().for_each(|note| self.note(note));
        self.deliver(run, inputs).await
    }

    /// Those of the notes that the script reads, as the prelude takes them.
    fn inputs(&self, notes: &[Note]) -> Result<Vec<String>, Error> {
        let mut inputs = Vec::new();
        for note in notes {
            match note {
                Note::Began => {
                    let Plan { script, args, max_calls, .. } = &self.plan;
                    let mut start = json!({"code": script.code()?, "file": script.file(), "max_calls": max_calls});
                    if let Some(args) = args {
                        start["args"] = args.clone();
                    }
                    inputs.push(json!({"begin": start}).to_string());
                }
                Note::Budget { .. } | Note::Answered { .. } => {
                    inputs.push(serde_json::to_string(note)?)
                }
                _ => {}
            }
        }
        Ok(inputs)
    }

    async fn deliver(&mut self, run: RunContext<'_>, inputs: Vec<String>) -> Result<(), Error> {
        if self.outcome.is_some() {
            return Ok(());
        }
        for request in self.engine.deliver(inputs).await {
            match request {
                _ if self.outcome.is_some() => break,
                Request::Agent { id, prompt, options, phase } => {
                    self.call(id, AgentCall { prompt, options }, phase);
                }
                Request::Sleep { id, .. }
                | Request::Approve { id, .. }
                | Request::Load { id, .. }
                    if self.journaled.answered.contains(&id) => {}
                Request::Sleep { id, seconds } => self.set_timer(id, run.now(), seconds),
                Request::Approve { id, text } if run.permissions().attended => {
                    let is_new = !self.journaled.asked.contains(&id);
                    self.questions.insert(id, is_new.then_some(text));
                }
                Request::Approve { id, .. } => {
                    let warnings = vec![NO_APPROVER.to_owned()];
                    self.ready.push((id, Answer { warnings, ..Answer::value(false) }));
                }
                Request::Load { id, name } => {
                    let loaded = load_script(run, &name).await;
                    self.ready.push((id, loaded.map_or_else(Answer::exception, Answer::value)));
                }
                Request::Phase(title) => self.remark(Note::Phase(shortened(title))),
                Request::Log(text) => self.remark(Note::Log(shortened(text))),
                Request::Dropped(reason) => self.remark(Note::Dropped(shortened(reason))),
                Request::Unhandled(reason) => self.remark(Note::Unhandled(shortened(reason))),
                Request::Refused(reason) => self.tally.refusal = Some(reason),
                Request::Returned { value: Some(value) } if depth(&value) > MAX_DEPTH => {
                    self.fail(format!(
                        "the returned value nests past the limit of {MAX_DEPTH} levels"
                    ));
                }
                Request::Returned { value } => self.outcome = Some(Ok(value)),
                Request::Failed(error) => self.outcome = Some(Err(error)),
            }
        }
        Ok(())
    }

    fn call(&mut self, id: u64, call: AgentCall, phase: Option<String>) {
        let digest = call.digest();
        match self.journaled.digests.get(&id) {
            Some(first) if *first != digest => {
                return self.fail(format!(
                    "when the script was replayed, it did not repeat the call {:?}; \
                     it may depend on the machine's time zone",
                    call.label()
                ));
            }
            Some(_) if self.journaled.answered.contains(&id) => return,
            Some(_) => {}
            None => {
                let reused = self.reusable.next(&digest).cloned();
                self.note(Note::Called {
                    id,
                    digest,
                    label: call.label(),
                    phase: phase.map(shortened),
                });
                if let Some(answer) = reused {
                    return self.ready.push((id, answer));
                }
            }
        }
        match call.into_task(&self.plan.defaults) {
            Ok(task) => self.queued.push_back((id, task)),
            Err(error) => {
                self.ready.push((id, Answer::exception(format_args!("agent(): {error}"))))
            }
        }
    }

    fn set_timer(&mut self, id: u64, now: i64, seconds: f64) {
        let journaled = self.journaled.timers.get(&id).copied();
        let until = journaled.unwrap_or(now.saturating_add((seconds * 1000.0).ceil() as i64));
        if journaled.is_none() {
            self.note(Note::Sleeps { id, until });
        }
        self.timers.insert((until, id));
    }

    fn remark(&mut self, note: Note) {
        if self.journaled.remarks > 0 {
            self.journaled.remarks -= 1;
        } else if self.tally.remarks < MAX_REMARKS {
            self.note(note);
        }
    }

    fn fail(&mut self, message: String) {
        self.outcome = Some(Err(ScriptError::new(self.plan.script.file(), message)));
    }

    async fn then(&mut self, run: RunContext<'_>) -> Result<Then, Error> {
        let is_waiting = !(self.live.is_empty()
            && self.queued.is_empty()
            && self.timers.is_empty()
            && self.questions.is_empty());
        if self.outcome.is_none() && !is_waiting {
            self.fail("the script waits for a promise that nothing will ever settle".to_owned());
        }
        let end = match self.outcome.take() {
            Some(Ok(value)) => {
                let end = ProgramEnd::success(self.output(run, value.as_ref()), value);
                match self.limit_that_cut_work(run).await? {
                    Some(limit) => end.cut_short(Reason::Budget, limit),
                    None => end,
                }
            }
            Some(Err(error)) => ProgramEnd::error(Reason::Script, error.to_string()),
            None if self.startable() > 0 || self.questions.values().any(Option::is_some) => {
                return Ok(Then::Continue);
            }
            None => {
                let until = self.timers.first().map(|(until, _)| *until);
                return Ok(Then::Wait { until, pinned: !self.live.is_empty() });
            }
        };
        Ok(Then::End(Box::new(end.with_warnings(self.tally.warnings()))))
    }

    /// The limit on all children that refused or stopped a call, if one did. The returned value is then not whole.
    async fn limit_that_cut_work(&mut self, run: RunContext<'_>) -> Result<Option<String>, Error> {
        match self.tally.refusal.take() {
            None if self.tally.has_child_over_budget => spent_budget(run).await,
            refusal => Ok(refusal),
        }
    }

    /// The returned value as text. An announce shows no warnings, so there the losses come first.
    fn output(&self, run: RunContext<'_>, value: Option<&Value>) -> String {
        let mut parts = if run.header().background { self.tally.losses() } else { Vec::new() };
        parts.extend(
            value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)),
        );
        parts.join("\n\n")
    }
}

/// The saved workflow `name`, as the prelude runs it.
async fn load_script(run: RunContext<'_>, name: &str) -> Result<Value, Error> {
    let script = Library::for_session(run.runtime(), run.requester()).find(name).await?;
    script.check().await?;
    Ok(json!({"code": run.runtime().secrets().mask(&script.code()?), "file": script.file()}))
}

fn shortened(text: String) -> String {
    match text.split_at(text.floor_char_boundary(REMARK_BYTES)) {
        (_, "") => text,
        (start, rest) => format!("{start}… ({} more bytes)", rest.len()),
    }
}
