use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{ArgumentError, Arguments, RunId, Usage};

/// A ceiling on what a run and all below it may spend. An absent field has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Budget {
    /// Input and output tokens together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u64>,
    /// US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<f64>,
    /// Child runs, its owner included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_runs: Option<u64>,
}

/// A budget, and the run that it belongs to. A run is charged to the accounts of all runs above it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Account {
    /// The run.
    pub run: RunId,
    /// Its ceiling.
    pub budget: Budget,
}

impl Account {
    /// The account of `run`.
    pub fn new(run: RunId, budget: Budget) -> Self {
        Self { run, budget }
    }
}

/// What has been charged to an account.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Spent {
    /// Tokens and cost.
    pub usage: Usage,
    /// Child runs.
    pub runs: u64,
}

impl Spent {
    /// This usage, and this many child runs.
    pub fn new(usage: Usage, runs: u64) -> Self {
        Self { usage, runs }
    }
}

impl Budget {
    /// Reads the field `budget`. A zero is a model's placeholder, and counts as absent.
    pub fn from_arguments(arguments: Arguments<'_>) -> Result<Self, ArgumentError> {
        let read = |budget| {
            let budget = Arguments::new(budget)?;
            budget.only(&["maxTokens", "maxCostUsd", "maxRuns"])?;
            let dollars = budget.get("maxCostUsd").map(|dollars| {
                let dollars = dollars.as_f64().filter(|dollars| *dollars >= 0.0);
                dollars
                    .ok_or_else(|| ArgumentError::new("maxCostUsd", "must be a number, 0 or more"))
            });
            Ok(Self {
                max_tokens: budget.number("maxTokens")?.filter(|tokens| *tokens > 0),
                max_cost_usd: dollars.transpose()?.filter(|dollars| *dollars > 0.0),
                max_runs: budget.number("maxRuns")?.filter(|runs| *runs > 0),
            })
        };
        let budget = arguments.get("budget").map_or(Ok(Self::default()), read);
        budget.map_err(|error: ArgumentError| match error.field.as_str() {
            "arguments" => ArgumentError::new("budget", error.problem),
            field => ArgumentError::new(format!("budget.{field}"), error.problem),
        })
    }

    /// The JSON Schema of that field.
    pub fn schema() -> Value {
        json!({"type": "object", "properties": {
            "maxTokens": {"type": "integer"},
            "maxCostUsd": {"type": "number"},
            "maxRuns": {"type": "integer"},
        }})
    }

    /// This budget, with the fields that it lacks taken from `defaults`.
    #[must_use]
    pub fn or(self, defaults: Self) -> Self {
        Self {
            max_tokens: self.max_tokens.or(defaults.max_tokens),
            max_cost_usd: self.max_cost_usd.or(defaults.max_cost_usd),
            max_runs: self.max_runs.or(defaults.max_runs),
        }
    }

    /// Whether model calls can use it up.
    pub fn limits_usage(&self) -> bool {
        self.max_tokens.is_some() || self.max_cost_usd.is_some()
    }

    /// Why no further model call may be made, if none may.
    pub fn refuses_call(&self, spent: &Spent) -> Option<String> {
        let tokens = spent.usage.input_tokens.saturating_add(spent.usage.output_tokens);
        let dollars = spent.usage.cost_usd.unwrap_or(0.0);
        match (self.max_tokens, self.max_cost_usd) {
            (Some(limit), _) if tokens >= limit => {
                Some(format!("the budget of {limit} tokens is spent (maxTokens)"))
            }
            (_, Some(limit)) if dollars >= limit => {
                Some(format!("the budget of ${limit} is spent (maxCostUsd)"))
            }
            _ => None,
        }
    }

    /// Why no further run may start, if none may.
    pub fn refuses_run(&self, spent: &Spent) -> Option<String> {
        let full = self.max_runs.filter(|limit| spent.runs >= *limit);
        full.map(|limit| format!("the budget of {limit} runs is spent (maxRuns)"))
            .or_else(|| self.refuses_call(spent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_count_of_runs_stops_spawns_but_not_the_runs_that_there_are() {
        let value = json!({"budget": {"maxRuns": 2, "maxTokens": 100, "maxCostUsd": 0}});
        let budget = Budget::from_arguments(Arguments::new(&value).unwrap()).unwrap();
        let spent = |input, runs| Spent { usage: Usage::new(input, 1), runs };
        assert_eq!(budget.refuses_run(&spent(98, 1)), None);
        assert_eq!(budget.refuses_call(&spent(98, 2)), None);
        assert!(budget.refuses_run(&spent(98, 2)).unwrap().contains("maxRuns"));
        assert!(budget.refuses_run(&spent(99, 1)).unwrap().contains("maxTokens"));
    }

    #[test]
    fn a_misspelt_limit_is_an_error() {
        let value = json!({"budget": {"max_tokens": 5}});
        assert_eq!(
            Budget::from_arguments(Arguments::new(&value).unwrap()).unwrap_err().field,
            "budget.max_tokens"
        );
    }
}
