//! Ending a run: its outcome, the message to its requester and the reply for a person are one commit.

use serde_json::json;
use subagent_announce::{
    failure_reply, is_silent, message_for, result_text, visible_reply, without_thinking,
};
use subagent_prompt::neutralise;
use subagent_protocol::{Outgoing, Route, RunResult, Status};
use subagent_session::{
    Completion, Conclusion, Ending, Entry, InboxMessage, RunHeader, cut_middle,
};
use subagent_store::{Release, RunEnd, RunRecord};

use crate::{Action, Exit, Milestone, State};

const RETRY_ADVICE: &str = "\n/retry tries it again.";

/// How much of the finished children's answers a call that was cut short holds, all together.
const FINISHED_RUNS_TOKENS: u64 = 8000;

/// What a background run's requester is told beside the result.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The file that holds the run's transcript.
    pub transcript: Option<String>,
    /// Where the requester's reply to this result goes.
    pub route: Option<Route>,
}

impl State {
    pub(crate) fn end_with(&self, ending: Ending) -> Action {
        let unheard = self.session.unheard_results(&self.facts);
        if !unheard.is_empty() {
            return Action::Apply(self.read_all_results(&unheard));
        }
        Action::End(self.conclude(ending))
    }

    pub(crate) fn conclude(&self, ending: Ending) -> Box<Conclusion> {
        let mut conclusion = self.session.conclude(ending, &self.facts);
        conclusion.result.session_key = self.record.key.clone();
        let result = &mut conclusion.result;
        result.output = self.as_answer(&result.output);
        if result.partial.as_deref() == Some(self.session.answer().trim()) {
            result.partial = Some(self.as_answer(self.session.answer()));
        }
        Box::new(conclusion)
    }

    /// A secret may have been split by a thought or by the output cap, so the whole is masked again.
    fn as_answer(&self, text: &str) -> String {
        self.worker.secrets.mask(without_thinking(text).trim()).into_owned()
    }

    /// Tells the model which of the runs that the open call at `index` started had finished, so that none is paid for twice.
    pub fn add_finished_runs(
        &self,
        conclusion: &mut Conclusion,
        index: usize,
        started: &[RunRecord],
    ) {
        let Some(Entry::Result(closing)) = conclusion.entries.get_mut(index) else { return };
        let finished: Vec<_> =
            started.iter().rev().filter(|run| run.result.status == Status::Success).collect();
        if finished.is_empty() {
            return;
        }
        let share = FINISHED_RUNS_TOKENS / finished.len() as u64;
        let mut text =
            " These of its subagents had finished, so do not start them again:".to_owned();
        for run in finished {
            let answer = result_text(&run.result, &self.worker.secrets);
            let line =
                json!({"run_id": run.id(), "goal": run.task, "output": cut_middle(&answer, share)});
            text += &format!("\n{line}");
        }
        closing.content += &neutralise(&text);
    }

    /// Ends the open run with the next commit, unless a message comes first.
    pub fn end(&mut self, conclusion: Conclusion, report: Report) {
        self.stop_waiting();
        let Some(run) = self.session.header() else { return };
        let mut end = RunEnd::default();
        end.result = conclusion.result.clone();
        end.entries = conclusion.entries.iter().map(Entry::encode).collect();
        end.discarded.clone_from(&conclusion.discarded);
        end.forwarded.clone_from(&conclusion.forwarded);
        end.outgoing = match &run.recipient {
            Some(recipient) => message_for(recipient, &conclusion.result, &self.worker.secrets),
            None => self.reply(run, &conclusion.result),
        };
        end.report = if run.background && !conclusion.silent {
            self.completion(&conclusion.result, report).encode()
        } else {
            InboxMessage::Wake.encode()
        };
        if run.background {
            end.archive_after_ms = self.permissions.archive_after_ms;
        }

        let unread = self.facts.inbox.len() + self.unreadable_messages.len();
        if unread == end.discarded.len() + end.forwarded.len() {
            self.release(Release::Park(None), Exit::Done);
        }
        self.pending.end = Some(end);
        self.conclusion = Some(conclusion);
        self.must_commit = true;
    }

    /// Catches up with an end that the store has taken.
    pub(crate) fn close_run(&mut self, conclusion: Conclusion) -> Option<Milestone> {
        let header = self.session.header()?.clone();
        let Conclusion { result, entries, discarded, forwarded, .. } = conclusion;
        let is_left = |id: &i64| !discarded.contains(id) && !forwarded.contains(id);
        self.facts.inbox.retain(|unread| is_left(&unread.id));
        self.unreadable_messages.retain(|(id, _)| is_left(id));
        for entry in entries {
            self.session.apply(entry);
        }
        Some(Milestone::Ended(Box::new(header), Box::new(result)))
    }

    fn completion(&self, result: &RunResult, report: Report) -> InboxMessage {
        let mut completion = Completion::default();
        completion.silent = result.status == Status::Success && is_silent(&result.output);
        completion.result = result.clone();
        completion.result.steps.clear();
        if result.output.is_empty() {
            completion.last_tool_result = self.session.last_tool_result().map(str::to_owned);
        }
        completion.session_id.clone_from(&self.record.id);
        completion.transcript = report.transcript;
        completion.route = report.route;
        completion.account = self.accounts().first().cloned();
        InboxMessage::Completion(Box::new(completion))
    }

    /// What a person is told when a turn ends.
    fn reply(&self, run: &RunHeader, result: &RunResult) -> Option<Outgoing> {
        let answers_a_person = self.record.depth == 0 || run.replies;
        if !answers_a_person || result.status == Status::Killed {
            return None;
        }
        let route = run.route.clone()?;
        let secrets = &self.worker.secrets;
        let text = match &result.error {
            Some(error) => {
                // A channel that asks on its route takes slash commands there too.
                let advice = if self.permissions.asks_on_route { RETRY_ADVICE } else { "" };
                visible_reply(&(failure_reply(error, secrets) + advice), secrets)
            }
            None => visible_reply(&result.output, secrets),
        };
        Some(Outgoing::new(run.run.as_str(), route, text?))
    }
}
