//! The budgets that bind all children of a workflow.

use subagent_core::{Error, RunContext};

use crate::notes::Note;

/// Reads the limit that has the fewest tokens left, among the workflow's own and those above it.
pub(crate) async fn read_budget(run: RunContext<'_>) -> Result<Option<Note>, Error> {
    let mut limits = Vec::new();
    for account in &run.header().accounts {
        let Some(total) = account.budget.max_tokens else { continue };
        let usage = run.runtime().store().spent(&account.run).await?.unwrap_or_default().usage;
        let remaining =
            total.saturating_sub(usage.input_tokens).saturating_sub(usage.output_tokens);
        limits.push((remaining, total));
    }
    Ok(limits.into_iter().min().map(|(remaining, total)| Note::Budget { total, remaining }))
}

/// Why those budgets allow no further model call, if they do not.
pub(crate) async fn spent_budget(run: RunContext<'_>) -> Result<Option<String>, Error> {
    for account in &run.header().accounts {
        let spent = run.runtime().store().spent(&account.run).await?.unwrap_or_default();
        if let Some(reason) = account.budget.refuses_call(&spent) {
            return Ok(Some(reason));
        }
    }
    Ok(None)
}
