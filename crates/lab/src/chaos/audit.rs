//! Holding what a storm left behind against the promises.

use std::collections::HashMap;
use std::hash::Hash;

use subagent_protocol::{Reason, RunId, SessionKey, Status};
use subagent_session::{Entry, Source};
use subagent_store::{RunKind, RunRecord};

use super::provider::Readings;
use super::{Fault, Report, tagged, tree};

pub(super) struct Evidence {
    /// The runs whose submission was acknowledged.
    pub(super) accepted: Vec<RunId>,
    pub(super) runs: Vec<RunRecord>,
    pub(super) journals: HashMap<SessionKey, Vec<Entry>>,
    /// The lines that the commands appended.
    pub(super) effects: String,
    pub(super) readings: Readings,
}

fn count<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> HashMap<T, usize> {
    let mut counts = HashMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

fn repeats<'a>(counts: &'a HashMap<&str, usize>, what: &'a str) -> impl Iterator<Item = String> {
    counts
        .iter()
        .filter(|(_, times)| **times > 1)
        .map(move |(name, times)| format!("{name} {what} {times} times"))
}

/// Every run must succeed, whatever its kind.
pub(super) fn judge_ending(run: &RunRecord, report: &mut Report) {
    let (result, name) = (&run.result, &run.task);
    if !result.status.is_terminal() {
        report.blame(Fault::Stuck, [format!("{name} is {}", result.status)]);
    } else if result.reason == Some(Reason::Wedged) {
        report.blame(Fault::Wedged, [name.clone()]);
    } else if result.status != Status::Success {
        let failure = format!("{name} ended as {}: {:?}", result.status, result.error);
        report.blame(Fault::Failed, [failure]);
    }
}

impl Evidence {
    /// Checks what holds for every run, and then the trees.
    pub(super) fn judge(&self, report: &mut Report) {
        let by_id: HashMap<_, _> = self.runs.iter().map(|run| (run.id(), run)).collect();
        let unknown = self.accepted.iter().filter(|id| !by_id.contains_key(id));
        report.blame(
            Fault::Lost,
            unknown.map(|id| format!("the accepted run {id} is not in the store")),
        );
        let effects = count(self.effects.lines());
        report.blame(Fault::Repeated, repeats(&effects, "was appended"));
        for (key, journal) in &self.journals {
            judge_journal(key, journal, &effects, report);
        }
        for run in &self.runs {
            judge_ending(run, report);
        }
        report.add("runs", self.runs.len());
        report.add("side effects", effects.len());

        let nodes = || tagged(&self.runs, "node").map(|(_, run)| run);
        let children = || nodes().filter(|run| run.kind != RunKind::Turn);
        let started = count(children().map(|run| run.task.as_str()));
        report.blame(Fault::Doubled, repeats(&started, "was started"));
        let unborn = nodes()
            .filter(|run| run.result.status == Status::Success)
            .flat_map(|run| tree::children_of(&run.task))
            .filter(|goal| !started.contains_key(&**goal));
        report.blame(Fault::Lost, unborn.map(|goal| format!("{goal} was never started")));
        for child in children().filter(|run| run.result.status == Status::Success) {
            let above = |run: &RunRecord| by_id.get(run.parent_run.as_ref()?).copied();
            let requesters = std::iter::successors(above(child), |run| above(run));
            self.judge_result(child, &Vec::from_iter(requesters), report);
        }
        report.add("runs in trees", nodes().count());
    }

    /// Checks that a child's answer is right, that one of the runs above it heard it once, and that a model read it.
    fn judge_result(&self, child: &RunRecord, requesters: &[&RunRecord], report: &mut Report) {
        let name = &child.task;
        if child.result.output != tree::answer(name) {
            report.blame(Fault::Failed, [format!("{name} gave the wrong answer")]);
        }
        let mut heard = 0;
        for above in requesters {
            let journal = self.journals.get(&above.result.session_key).into_iter().flatten();
            for text in journal.filter_map(|entry| report_of(child, entry)) {
                heard += 1;
                let mut read = self.readings.get(&above.task).into_iter().flatten();
                if read.any(|message| message.contains(text)) {
                    report.add("results that a model read whole", 1);
                } else {
                    let place = format!("no request of {} held {name}", above.task);
                    report.blame(Fault::Unread, [place]);
                }
            }
        }
        if heard == 0 && !requesters.is_empty() {
            report.blame(Fault::Lost, [format!("no requester heard of {name}")]);
        } else if heard > 1 {
            report.blame(Fault::Doubled, [format!("{name} was reported {heard} times")]);
        }
    }
}

/// The text of `entry`, if it gives a requester the whole result of `run`.
fn report_of<'a>(run: &RunRecord, entry: &'a Entry) -> Option<&'a str> {
    let text = match entry {
        Entry::Input { source: Source::Announce(id), text } if id == run.id() => text,
        Entry::Result(answer) if run.kind == RunKind::Blocking => &answer.content,
        _ => return None,
    };
    let is_whole = text.contains(run.id().as_str()) && text.contains(&run.result.output);
    is_whole.then_some(text)
}

fn judge_journal(
    key: &SessionKey,
    journal: &[Entry],
    effects: &HashMap<&str, usize>,
    report: &mut Report,
) {
    let (mut is_open, mut calls) = (false, HashMap::new());
    for entry in journal {
        match entry {
            Entry::Open(_) => is_open = true,
            Entry::End(_) if !std::mem::take(&mut is_open) => {
                report.blame(Fault::Doubled, [format!("a run of {key} ended twice")]);
            }
            Entry::Outage { .. } => report.add("waits for an outage to end", 1),
            Entry::Compact(compaction) if compaction.usage.is_some() => {
                report.add("compactions", 1);
            }
            Entry::Compact(compaction) => {
                report.blame(Fault::Failed, [format!("in {key}: {}", compaction.notice)]);
            }
            Entry::Reply { message, .. } => {
                calls.extend(message.tool_calls().map(|call| (&call.id, call)))
            }
            Entry::Result(result) => match calls.remove(&result.call_id) {
                None => report.blame(
                    Fault::Doubled,
                    [format!("{} of {key} has two results", result.call_id)],
                ),
                Some(call) if result.content.contains("outcome is unknown") => {
                    let is_command = call.name == "exec";
                    report.add("commands whose outcome was unknown", usize::from(is_command));
                }
                Some(call) => match tree::effect_of(&call.arguments) {
                    Some(effect) if !result.content.contains("[exit code 0]") => {
                        report.blame(
                            Fault::Failed,
                            [format!("the command {effect} failed: {}", result.content)],
                        );
                    }
                    Some(effect) if !effects.contains_key(effect) => {
                        report.blame(
                            Fault::Lost,
                            [format!("the command {effect} succeeded and left nothing")],
                        );
                    }
                    _ => {}
                },
            },
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use subagent_session::RunHeader;
    use subagent_store::SessionRecord;

    use super::*;

    const LEAF: &str = "node=1.0.0.0";

    /// A conversation that has heard once of its one child.
    fn sound() -> Evidence {
        let run = |id: &str, kind| {
            let mut run = RunRecord::new(id.into(), &SessionRecord::new(id.into(), "main"));
            (run.kind, run.task) = (kind, id.to_owned());
            (run.result.status, run.result.output) = (Status::Success, tree::answer(id));
            run
        };
        let mut child = run(LEAF, RunKind::Background);
        child.parent_run = Some("turn".into());
        let journal = vec![
            Entry::Open(RunHeader::new("turn".into(), "")),
            Entry::input(Source::Announce(LEAF.into()), tree::answer(LEAF)),
            Entry::End(Status::Success),
        ];
        Evidence {
            accepted: vec!["turn".into()],
            runs: vec![run("turn", RunKind::Turn), child],
            journals: [("turn".into(), journal)].into(),
            effects: "a\nb\n".into(),
            readings: [("turn".into(), [tree::answer(LEAF)].into())].into(),
        }
    }

    fn faults(damage: impl FnOnce(&mut Evidence)) -> Vec<Fault> {
        let (mut evidence, mut report) = (sound(), Report::default());
        damage(&mut evidence);
        evidence.judge(&mut report);
        report.faults.into_iter().map(|(fault, _)| fault).collect()
    }

    fn repeat_entry(evidence: &mut Evidence, index: usize) {
        evidence.journals.values_mut().for_each(|journal| journal.push(journal[index].clone()));
    }

    #[test]
    fn each_kind_of_damage_is_found() {
        assert_eq!(faults(|_| {}), []);
        assert_eq!(faults(|evidence| evidence.journals.clear()), [Fault::Lost]);
        assert_eq!(faults(|evidence| evidence.accepted.push("gone".into())), [Fault::Lost]);
        assert_eq!(faults(|evidence| evidence.readings.clear()), [Fault::Unread]);
        let read_by = |goal: &str, text: &str| [(goal.into(), [text.into()].into())].into();
        let answer = tree::answer(LEAF);
        for wrong in [read_by("another", &answer), read_by("turn", &answer[1..])] {
            assert_eq!(faults(|evidence| evidence.readings = wrong), [Fault::Unread]);
        }
        assert_eq!(faults(|evidence| repeat_entry(evidence, 1)), [Fault::Doubled]);
        assert_eq!(faults(|evidence| repeat_entry(evidence, 2)), [Fault::Doubled]);
        assert_eq!(
            faults(|evidence| evidence.runs.push(evidence.runs[1].clone())),
            [Fault::Doubled]
        );
        assert_eq!(faults(|evidence| evidence.effects.push_str("a\n")), [Fault::Repeated]);
        assert_eq!(
            faults(|evidence| evidence.runs[1].result.status = Status::Waiting),
            [Fault::Stuck]
        );
        assert_eq!(
            faults(|evidence| evidence.runs[1].result.status = Status::Error),
            [Fault::Failed]
        );
        let wedge = |evidence: &mut Evidence| {
            evidence.runs[1].result.status = Status::Error;
            evidence.runs[1].result.reason = Some(Reason::Wedged);
        };
        assert_eq!(faults(wedge), [Fault::Wedged]);
    }
}
