//! The results of children, cut to what their requester can read.

use serde_json::json;
use subagent_announce::{Secrets, cut_result, result_text, sanitise};
use subagent_protocol::{RunId, RunResult, Status};

use super::last_that_fit;

/// About what a result takes without its text and steps.
const RESULT_FRAME_BYTES: usize = 512;
/// About what a step takes without its name and title.
const STEP_FRAME_BYTES: usize = 40;
/// About what the note on a cut text takes.
const NOTE_BYTES: usize = 100;
const LEAST_TEXT_BYTES: usize = 200;

/// Results as a model may read them: sanitised, each cut at 16,000 characters, and together within about `limit` bytes.
pub fn for_requester(
    mut results: Vec<RunResult>,
    secrets: &Secrets,
    limit: usize,
) -> Vec<RunResult> {
    let step_bytes = limit / 4 / results.len().max(1);
    let mut texts = Vec::new();
    let mut lengths = Vec::new();
    for result in &mut results {
        let text = result_text(result, secrets);
        lengths.push(cut_result(&text, &result.run_id).len());
        texts.push(text);
        keep_last_steps(result, step_bytes);
    }
    let room = (limit - limit / 16).saturating_sub(results.len() * RESULT_FRAME_BYTES);
    let share = fair_share(lengths, room);
    for (result, text) in results.iter_mut().zip(texts) {
        let shown = cut(&text, &result.run_id, share);
        // The value must not bring back whatever was cut or masked.
        let is_clean = |json: String| sanitise(&json, secrets) == json;
        result.structured.take_if(|value| shown != text || !is_clean(value.to_string()));
        if result.status == Status::Success {
            result.output = shown;
        } else {
            result.partial = if shown.is_empty() { None } else { Some(shown) };
        }
        result.error = result.error.as_ref().map(|error| sanitise(error, secrets));
    }
    results
}

fn keep_last_steps(result: &mut RunResult, limit: usize) {
    let kept = last_that_fit(&result.steps, limit, |step| {
        step.name.len() + step.title.len() + STEP_FRAME_BYTES
    });
    let left_out = result.steps.len() - kept;
    if left_out > 0 {
        result.steps.drain(..left_out);
        result.warnings.push(format!("the first {left_out} steps are left out"));
    }
}

/// `text` within about `limit` bytes, with the call that reads the rest.
fn cut(text: &str, run: &RunId, limit: usize) -> String {
    let shown = cut_result(text, run);
    if shown.len() <= limit {
        return shown.into_owned();
    }
    let kept = &text[..text.floor_char_boundary(limit.saturating_sub(NOTE_BYTES))];
    let rest = json!({"action": "result", "target": run, "offset": kept.chars().count()});
    format!("{kept}\n[cut; subagents {rest} has the rest]")
}

/// The most that any one text may take so that all fit in `room`. Short texts leave their rest to the long ones.
fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            return share.max(LEAST_TEXT_BYTES);
        }
        room -= length;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_results_share_the_limit_and_short_ones_stay_whole() {
        let result = |length: usize| {
            let mut result = RunResult::default();
            result.status = Status::Success;
            result.output = "word ".repeat(length / 5) + "end";
            result
        };
        let shown = for_requester(
            [40_000, 40_000, 40_000, 40_000, 500].map(result).into(),
            &Secrets::default(),
            51_200,
        );
        assert!(json!(shown).to_string().len() <= 51_200);
        assert!(shown[0].output.len() > 10_000 && shown[0].output.ends_with("has the rest]"));
        assert!(shown[4].output.ends_with("end"));
    }
}
