//! What the store and the audit hold about a child.

use subagent_announce::Secrets;
use subagent_protocol::{RunId, excerpt};
use subagent_session::Opening;
use subagent_store::{RunKind, RunRecord, SessionRecord};

use crate::{Agent, Requester, Spawn};

const TITLE_CHARS: usize = 120;
const TASK_CHARS: usize = 200;

/// A session has the id of its first run.
pub(crate) fn session_record(
    spawn: &Spawn,
    agent: &Agent,
    requester: Option<Requester<'_>>,
) -> SessionRecord {
    let id = spawn.run_id().to_string();
    let parent = requester.map(|requester| requester.record);
    let parent_key =
        parent.filter(|parent| parent.depth > 0).map_or("", |parent| parent.key.as_str());
    let levels_above =
        parent_key.find(":subagent:").and_then(|at| parent_key.get(at..)).unwrap_or("");
    let mut session = SessionRecord::new(
        format!("agent:{}{levels_above}:subagent:{id}", agent.id).into(),
        &agent.id,
    );
    session.id = id;
    if let Some(parent) = parent {
        session.depth = parent.depth.saturating_add(1);
        session.lineage = parent.lineage.iter().chain([&parent.key]).cloned().collect();
        session.scope.clone_from(&parent.scope);
    }
    session
}

pub(crate) fn run_record(
    spawn: &Spawn,
    session: &SessionRecord,
    requester: Option<Requester<'_>>,
    slug: &str,
    title: Option<&str>,
    secrets: &Secrets,
) -> RunRecord {
    let mut run = RunRecord::new(RunId::from(session.id.as_str()), session);
    run.kind = if spawn.background { RunKind::Background } else { RunKind::Blocking };
    run.result.slug = slug.to_owned();
    run.result.title =
        excerpt(&secrets.mask(title.or(spawn.task_name.as_deref()).unwrap_or(slug)), TITLE_CHARS);
    run.result.key.clone_from(&spawn.task.key);
    run.task = excerpt(&secrets.mask(&spawn.task.goal), TASK_CHARS);
    run.task_name.clone_from(&spawn.task_name);
    run.fingerprint.clone_from(&spawn.fingerprint);
    (run.group, run.index) =
        spawn.group.clone().map_or((None, 0), |(group, index)| (Some(group), index));
    run.route.clone_from(&spawn.route);
    requester.inspect(|requester| requester.adopt(&mut run));
    run
}

impl Requester<'_> {
    /// Makes `run` report to this requester, on the route that the requester is answering.
    pub fn adopt(&self, run: &mut RunRecord) {
        run.requester = Some(self.record.key.clone());
        run.accounts = self
            .call
            .and(self.session.opening())
            .map(|own| own.accounts.clone())
            .unwrap_or_default();
        (run.parent_run, run.tool_call_id) =
            self.call.map(|(run, call)| (run.clone(), call.to_owned())).unzip();
        run.route = run.route.take().or_else(|| self.session.opening()?.route.clone());
    }
}

/// What a session's journal needs to know of a run.
pub fn run_header(run: &RunRecord) -> Opening {
    let mut opening = Opening::new(run.id().clone(), &run.result.title);
    opening.slug.clone_from(&run.result.slug);
    opening.background = run.kind == RunKind::Background;
    opening.tool_call_id.clone_from(&run.tool_call_id);
    opening.route.clone_from(&run.route);
    opening.accounts.clone_from(&run.accounts);
    opening.replies = run.kind != RunKind::Turn && run.requester.is_none() && run.route.is_some();
    opening.key.clone_from(&run.result.key);
    opening.warnings.clone_from(&run.result.warnings);
    opening
}
