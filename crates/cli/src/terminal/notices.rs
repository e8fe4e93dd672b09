//! The lines that the runtime has for a person: that a run waits for its provider, or was compacted.

use std::collections::HashSet;

use parking_lot::Mutex;
use subagent_core::{Event, EventKind, Notice, RuntimeBuilder};
use subagent_protocol::RunId;

use super::note;

/// Decides which notices and warnings are news. It does no I/O.
#[derive(Default)]
pub(crate) struct Notices {
    /// The last outage that was shown, until a model answers. Every run that it stops has the same notice.
    outage: Option<String>,
    /// The warnings that a notice has already given.
    told: HashSet<(RunId, String)>,
}

impl Notices {
    /// The line to show for `event`, if there is one.
    pub(crate) fn line<'a>(&mut self, event: &'a Event) -> Option<&'a str> {
        match &event.kind {
            EventKind::Notice(Notice::Waiting(notice)) => {
                let shown = self.outage.replace(notice.clone());
                if shown.as_ref() == Some(notice) { None } else { Some(notice) }
            }
            EventKind::Notice(Notice::Compacted { text, warning }) => {
                self.told.insert((event.run_id.clone(), warning.clone()));
                Some(text)
            }
            EventKind::Notice(notice) => Some(notice.text()),
            EventKind::Answered(Ok(_)) => {
                self.outage = None;
                None
            }
            _ => None,
        }
    }

    /// Whether a notice has already said what `run` warns of.
    pub(crate) fn has_told(&self, run: &RunId, warning: &str) -> bool {
        self.told.contains(&(run.clone(), warning.to_owned()))
    }
}

/// Has the runtime say on stderr what the runs wait for. Reading its events for this would wake a thread at every
/// step of every run.
pub(crate) fn tell_outages(runtime: RuntimeBuilder) -> RuntimeBuilder {
    let wants = |kind: &EventKind| matches!(kind, EventKind::Notice(_) | EventKind::Answered(_));
    runtime.observe_if(wants, outage_notes())
}

pub(super) fn outage_notes() -> impl Fn(&Event) + Send + Sync {
    let notices = Mutex::new(Notices::default());
    move |event| {
        if !matches!(event.kind, EventKind::Notice(Notice::Compacted { .. }))
            && let Some(line) = notices.lock().line(event)
        {
            note(line);
        }
    }
}
