//! A conversation's turns: opening one, and the rights that it has.

use subagent_plan::{Permissions, derive_run_id, run_header};
use subagent_protocol::{Budget, Route, RunId, excerpt};
use subagent_session::{Entry, InboxMessage, Setup};
use subagent_store::{RunKind, RunRecord, SessionRecord};

use crate::{Change, State};

const TITLE_CHARS: usize = 60;

/// The record of a new turn of the conversation `session`. Its title is the start of `text`.
pub fn new_turn(id: RunId, session: &SessionRecord, text: &str, route: Option<Route>) -> RunRecord {
    let mut run = RunRecord::new(id, session);
    run.kind = RunKind::Turn;
    run.route = route;
    run.result.slug.clone_from(&session.agent);
    run.result.title = excerpt(text, TITLE_CHARS);
    run.task.clone_from(&run.result.title);
    run
}

impl State {
    /// Opens a turn in which the conversation hears of its children.
    pub(crate) fn open_turn(&self, route: Option<Route>) -> Change {
        let id =
            derive_run_id(&format!("{}/turn/{}", self.record.id, self.session.journal_length()));
        let mut turn = new_turn(id.clone(), &self.record, "results of subagents", route);
        // What this turn starts is charged to the same budget as the child that it hears of.
        let inherited =
            self.facts.inbox.first().and_then(|unread| unread.completion()?.account.clone());
        let own = || Some(self.agent()?.root_account(id, Budget::default()));
        turn.accounts.extend(inherited.or_else(own));
        Change {
            entries: vec![Entry::Open(run_header(&turn))],
            opens: Some(Box::new(turn)),
            ..Change::default()
        }
    }

    /// The setup for the rest of the open run, if the conversation has since been opened on terms that change it.
    ///
    /// The run takes the newest model and limits, and only the rights that all the terms give. The new terms as a whole
    /// stay in the inbox until the run is over.
    pub(crate) fn narrowed_setup(&self) -> Option<Setup> {
        self.session.header()?;
        let mut narrowed: Option<(&Setup, Permissions)> = None;
        for unread in &self.facts.inbox {
            let InboxMessage::Setup(setup) = &unread.mail else { continue };
            let so_far = narrowed.as_ref().map_or(&self.permissions, |(_, so_far)| so_far);
            // Permissions that cannot be read never get into the inbox.
            narrowed = Some((setup, so_far.narrowed_by(&Permissions::of(setup).ok()?)));
        }
        let (newest, permissions) = narrowed?;
        let current = self.session.setup();
        let mut setup = permissions.into_setup(newest.clone()).ok()?;
        setup.system.clone_from(&current.system);
        if setup == *current { None } else { Some(setup) }
    }

    /// Changes a new setup among `entries` so that the toolsets that the conversation has loaded stay loaded.
    pub(crate) fn keep_loaded_sets(&self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut kept = Vec::with_capacity(entries.len());
        for entry in entries {
            let Entry::Setup(setup) = entry else {
                kept.push(entry);
                continue;
            };
            let setup = self.with_loaded_sets(&setup).unwrap_or(setup);
            if setup != *self.session.setup() {
                kept.push(Entry::Setup(setup));
            }
        }
        kept
    }

    fn with_loaded_sets(&self, setup: &Setup) -> Option<Setup> {
        let mut permissions = Permissions::of(setup).ok()?;
        permissions.keep_loaded_sets(&self.permissions);
        permissions.into_setup(setup.clone()).ok()
    }
}
