use std::sync::Arc;

use indexmap::IndexMap;
use subagent_plan::Agent;
use subagent_protocol::{Model, Tool};

use crate::Check;
use crate::error::Result;
use crate::reader::Entry;

#[derive(Clone, Default)]
pub(crate) struct Acp {}

pub(crate) struct Harnesses;

impl Acp {
    pub(crate) fn read(
        section: &Entry,
        _: &IndexMap<String, Entry>,
        _: &mut [Agent],
    ) -> Result<Self> {
        section.warn("no harness is started, since this build lacks the Cargo feature `acp`");
        Ok(Self::default())
    }

    pub(crate) fn harnesses(&self) -> Harnesses {
        Harnesses
    }

    pub(crate) fn wanted_models(&self) -> Vec<String> {
        Vec::new()
    }

    pub(crate) fn checks(&self) -> Vec<Check> {
        Vec::new()
    }
}

impl Harnesses {
    pub(crate) fn bridge(&self, _: &str) -> Option<Arc<dyn Model>> {
        None
    }

    pub(crate) fn tools(&self) -> Vec<Arc<dyn Tool>> {
        Vec::new()
    }
}
