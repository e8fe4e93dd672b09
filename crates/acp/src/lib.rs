#![doc = include_str!("../README.md")]

mod activity;
mod bridge;
mod connection;
mod fault;
mod feed;
mod harness;
mod link;
mod opening;
mod standing;
mod tools;
mod usage;

use std::fmt;
use std::sync::Arc;

use subagent_protocol::{Model, Tool};

use crate::bridge::Bridge;
pub use crate::harness::Harness;
use crate::tools::Links;

/// The harnesses that a runtime can start, and those that it is running. Clones share them.
#[derive(Clone, Default)]
pub struct Harnesses {
    bridges: Arc<[Arc<Bridge>]>,
    links: Arc<Links>,
}

impl Harnesses {
    /// Nothing starts until a run needs it. Of two with the same id, the later counts.
    pub fn new(harnesses: impl IntoIterator<Item = Harness>) -> Self {
        let links = Arc::<Links>::default();
        let bridge = |harness| Arc::new(Bridge::new(harness, links.clone()));
        Self { bridges: harnesses.into_iter().map(bridge).collect(), links }
    }

    /// The bridge with the name that [`Harness::model`] gives.
    pub fn bridge(&self, name: &str) -> Option<Arc<dyn Model>> {
        Some(self.bridges.iter().rfind(|bridge| bridge.info().name == name)?.clone())
    }

    /// The tools that the bridges call. No policy can grant them to another model.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        tools::all(self)
    }

    fn harness(&self, id: &str) -> Option<Arc<Harness>> {
        Some(self.bridges.iter().rfind(|bridge| bridge.harness.id == id)?.harness.clone())
    }
}

impl fmt::Debug for Harnesses {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.bridges.iter().map(|bridge| &bridge.harness)).finish()
    }
}
