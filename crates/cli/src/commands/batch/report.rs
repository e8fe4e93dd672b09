//! A batch's results, its progress bar and its summary.

use std::collections::HashSet;

use subagent::batch::{Finished, Summary};
use subagent_announce::format_tokens;
use subagent_protocol::Status;

use crate::commands::foreground::{failure_text, status_text};
use crate::exit::Failure;
use crate::terminal;

const WARNINGS_SHOWN: usize = 100;

/// Moves a progress bar for each task that ends, and shows its warnings once. The bar goes when this is dropped.
pub(super) fn progress(tasks: u64) -> impl FnMut(&Finished, &Summary) + Send + use<> {
    let bar = terminal::batch_bar(tasks);
    let mut warned = HashSet::new();
    move |finished, summary| {
        if finished.result.status != Status::Success {
            bar.set_message(format!("({} failed)", summary.failed));
        }
        bar.inc(1);
        for warning in &finished.result.warnings {
            if warned.len() < WARNINGS_SHOWN && warned.insert(warning.clone()) {
                terminal::warn(format_args!("line {}: {warning}", finished.line));
            }
        }
    }
}

pub(super) fn print_result(finished: &Finished, json: bool) -> Result<(), Failure> {
    let Finished { line, result, .. } = finished;
    if json {
        return terminal::print_json(result);
    }
    let key = result.key.as_ref().map(|key| format!(", key {key}")).unwrap_or_default();
    let gap = if result.output.is_empty() { "" } else { "\n" };
    let status = status_text(result);
    terminal::print_line(format_args!("--- line {line}{key}: {status}{gap}{}", result.output))?;
    if result.status != Status::Success {
        terminal::note(format_args!("line {line}: {}", failure_text(result)));
    }
    Ok(())
}

pub(super) fn summary_text(summary: &Summary) -> String {
    let Summary { succeeded, failed, left, usage, .. } = *summary;
    let mut text = format!("{succeeded} of {} tasks succeeded", succeeded + failed + left);
    if failed > 0 {
        text += &format!(", {failed} failed");
    }
    if left > 0 {
        text += &format!(", {left} left");
    }
    let tokens = format_tokens(usage.input_tokens.saturating_add(usage.output_tokens));
    let cost = usage.cost_usd.map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
    format!("{text} ({tokens} tokens{cost})")
}
