//! The accounts that a run is charged to, and whether their budgets can be kept.

use subagent_protocol::{Account, ArgumentError, Budget, RunId};
use subagent_store::RunRecord;

use crate::{Agent, PlanError, Planner};

/// How many child runs one message of a person, or one task of an outside caller, may lead to.
const DEFAULT_MAX_RUNS: u64 = 200;

impl Agent {
    /// Makes the account at the top of a tree. A limit that `own` does not set comes from the agent's budget.
    pub fn root_account(&self, run: RunId, own: Budget) -> Account {
        let mut budget = own.or(self.subagents.budget);
        budget.max_runs.get_or_insert(DEFAULT_MAX_RUNS);
        Account::new(run, budget)
    }

    /// Adds a child run's own account to those above it, if the run may have children or its usage is limited.
    pub fn open_account(&self, run: &mut RunRecord, budget: Budget, orchestrator: bool) {
        let id = run.id().clone();
        let account = if run.accounts.is_empty() {
            self.root_account(id, budget)
        } else {
            Account::new(id, budget)
        };
        if orchestrator || account.budget.limits_usage() {
            run.accounts.push(account);
        }
    }
}

impl Planner {
    /// Refuses a limit in dollars if any of `models` has no prices.
    pub(crate) fn check_prices(&self, run: &RunRecord, models: &[String]) -> Result<(), PlanError> {
        if !has_cost_limit(run) {
            return Ok(());
        }
        for name in models {
            if self.model(&run.agent, name)?.info().prices.is_none() {
                let problem = format!(
                    "cannot be kept, since {name} has no prices; give the model a `cost`, or use maxTokens"
                );
                return Err(ArgumentError::new("budget.maxCostUsd", problem).into());
            }
        }
        Ok(())
    }
}

pub(crate) fn has_cost_limit(run: &RunRecord) -> bool {
    run.accounts.iter().any(|account| account.budget.max_cost_usd.is_some())
}
