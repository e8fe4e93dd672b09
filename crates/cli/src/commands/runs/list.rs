//! `runs list`, a page at a time.

use std::io::{self, IsTerminal};

use subagent_announce::{format_duration, format_tokens};
use subagent_core::Runtime;
use subagent_protocol::Status;
use subagent_store::{RunQuery, RunRecord};

use crate::exit::{Exit, Outcome};
use crate::terminal::{self, cell, local_time, short, table};

const PAGE: u32 = 200;
const SCREENFUL: u32 = 50;

pub(super) async fn list(
    runtime: &Runtime,
    limit: Option<u32>,
    status: Option<Status>,
    json: bool,
) -> Outcome {
    let is_screenful = limit.is_none() && !json && io::stdout().is_terminal();
    let limit = if is_screenful { Some(SCREENFUL) } else { limit.filter(|limit| *limit > 0) };
    let (mut left, mut rows, mut separator) = (limit.unwrap_or(u32::MAX), Vec::new(), "[");
    let mut query = RunQuery::with(|query| (query.children_only, query.status) = (true, status));
    while left > 0 {
        query.limit = Some(left.min(PAGE));
        let page = runtime.store().runs(query.clone()).await?;
        let Some(last) = page.last() else { break };
        (query.before, left) = (Some(last.number), left.saturating_sub(page.len() as u32));
        if json {
            let mut text = String::new();
            for run in &page {
                text.extend([
                    std::mem::replace(&mut separator, ","),
                    &terminal::json_line(&run.result)?,
                ]);
            }
            terminal::print(&text)?;
        } else {
            rows.extend(page.iter().map(row));
        }
    }
    if json {
        terminal::print_line(if separator == "[" { "[]" } else { "]" })?;
    } else if rows.is_empty() {
        terminal::note("no runs");
    } else {
        terminal::print_line(table(
            ["ID", "STATUS", "PROFILE", "CREATED", "TIME", "TOKENS", "TASK"],
            rows,
        ))?;
    }
    if is_screenful && left == 0 {
        terminal::note(format_args!("these are the newest {SCREENFUL}; --limit 0 lists all"));
    }
    Ok(Exit::Success)
}

fn row(run: &RunRecord) -> [String; 7] {
    let result = &run.result;
    // A program has no model, so what it used is what its children did.
    let usage = match result.tree_usage {
        Some(of_children) if run.program.is_some() => of_children,
        _ => result.usage,
    };
    let if_ended = |text| if result.status.is_terminal() { text } else { "-".to_owned() };
    [
        short(run.id().as_str()).to_owned(),
        result.status.to_string(),
        cell(&result.slug, 20),
        local_time(run.created_at),
        if_ended(format_duration(result.duration_ms)),
        if_ended(format_tokens(usage.input_tokens.saturating_add(usage.output_tokens))),
        cell(&run.task, 40),
    ]
}
