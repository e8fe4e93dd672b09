//! Budgets, schemas and worktrees: all that can be wrong with them is found before a child starts.

use std::path::Path;

use subagent_protocol::{Account, ArgumentError, Budget, Checkout, RunId};
use subagent_schema::Schema;
use subagent_store::RunRecord;

use crate::{Agent, PlanError, Planner};

/// Per message of a person, or per task of an outside caller.
const DEFAULT_MAX_RUNS: u64 = 200;

impl Agent {
    /// The account at the top of a tree: `own`, then the agent's budget.
    pub fn root_account(&self, run: RunId, own: Budget) -> Account {
        let mut budget = own.or(self.subagents.budget);
        budget.max_runs.get_or_insert(DEFAULT_MAX_RUNS);
        Account::new(run, budget)
    }

    /// Adds a child run's own account to those above it, if it could need one.
    pub fn open_account(&self, run: &mut RunRecord, budget: Budget, orchestrator: bool) {
        let (id, is_root) = (run.id().clone(), run.accounts.is_empty());
        let account =
            if is_root { self.root_account(id, budget) } else { Account::new(id, budget) };
        if orchestrator || account.budget.limits_usage() {
            run.accounts.push(account);
        }
    }
}

impl Planner {
    pub(crate) fn check_prices(&self, run: &RunRecord, models: &[String]) -> Result<(), PlanError> {
        for name in models
            .iter()
            .filter(|_| run.accounts.iter().any(|account| account.budget.max_cost_usd.is_some()))
        {
            if self.model(&run.agent, name)?.info().prices.is_none() {
                let problem = format!(
                    "cannot be kept, since {name} has no prices; give the model a `cost`, or use maxTokens"
                );
                return Err(ArgumentError::new("budget.maxCostUsd", problem).into());
            }
        }
        Ok(())
    }

    pub(crate) async fn plan_worktree(
        &self,
        workspace: &Path,
        session: &str,
    ) -> Result<Checkout, ArgumentError> {
        let worktrees = self
            .worktrees
            .as_ref()
            .ok_or_else(|| ArgumentError::new("isolation", "this host makes no worktrees"))?;
        worktrees
            .plan(workspace, session)
            .await
            .map_err(|problem| ArgumentError::new("isolation", problem.message))
    }
}

pub(crate) fn check_schema(schema: Option<&serde_json::Value>) -> Result<(), ArgumentError> {
    schema
        .map(Schema::new)
        .transpose()
        .map(drop)
        .map_err(|error| ArgumentError::new("output_schema", error))
}
