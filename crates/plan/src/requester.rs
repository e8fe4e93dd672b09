//! The session that asks for a child.

use subagent_protocol::RunId;
use subagent_session::{Entry, Session};
use subagent_store::{RunRecord, SessionRecord};

use crate::Permissions;

const MAX_FORK_TOKENS: u64 = 100_000;

/// The session that asks for a child.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Requester<'a> {
    /// The session's key, agent and place in its tree.
    pub record: &'a SessionRecord,
    /// The session's settings and transcript.
    pub session: &'a Session,
    /// The session's permissions, which limit those of the child.
    pub frozen: &'a Permissions,
    /// The run that asks, and the id of its tool call. It is `None` when a person asks in the session's name.
    pub call: Option<(&'a RunId, &'a str)>,
}

impl<'a> Requester<'a> {
    /// Describes a session in whose name a person asks for a child.
    pub fn new(
        record: &'a SessionRecord,
        session: &'a Session,
        permissions: &'a Permissions,
    ) -> Self {
        Self { record, session, frozen: permissions, call: None }
    }

    /// Says that the session asks by itself, in the tool call `call` of `run`.
    #[must_use]
    pub fn in_call(self, run: &'a RunId, call: &'a str) -> Self {
        Self { call: Some((run, call)), ..self }
    }

    /// Makes `run` report to this requester, on the route that the requester is answering.
    ///
    /// If the requester asks in a tool call, the run is also charged to the requester's budgets.
    pub fn adopt(&self, run: &mut RunRecord) {
        let own_run = self.session.header();
        run.requester = Some(self.record.key.clone());
        run.parent_run = self.call.map(|(run, _)| run.clone());
        run.tool_call_id = self.call.map(|(_, call)| call.to_owned());
        run.accounts = match own_run {
            Some(own_run) if self.call.is_some() => own_run.accounts.clone(),
            _ => Vec::new(),
        };
        if run.route.is_none() {
            run.route = own_run.and_then(|own_run| own_run.route.clone());
        }
    }

    /// Whether the transcript is short enough to copy into a child. If it is not, a fork starts without it.
    pub fn fits_a_fork(&self) -> bool {
        self.session.request_tokens(0) <= MAX_FORK_TOKENS
    }

    /// The journal entry that gives a child this session's transcript.
    pub(crate) fn fork(&self, warnings: &mut Vec<String>) -> Option<Entry> {
        if !self.fits_a_fork() {
            warnings.push(format!(
                "the transcript has over {MAX_FORK_TOKENS} tokens, so the child starts isolated"
            ));
            return None;
        }
        Some(Entry::Inherit(self.session.fork()))
    }
}
