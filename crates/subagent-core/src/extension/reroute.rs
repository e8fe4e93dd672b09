use subagent_protocol::{Route, RunResult};

use super::{Extension, RunContext, RunOutcome};

type Choice = dyn Fn(&RunResult, Option<&Route>) -> Option<Route> + Send + Sync;

/// Lets the host choose where the reply to a child's announce goes.
pub(crate) struct Reroute(pub(crate) Box<Choice>);

impl Extension for Reroute {
    async fn at_run_end(&self, run: RunContext<'_>, outcome: &mut RunOutcome) {
        let is_announced = run.header().background && !outcome.is_silent();
        if is_announced && let Some(route) = (self.0)(outcome.result(), run.header().route.as_ref())
        {
            outcome.set_route(route);
        }
    }
}
