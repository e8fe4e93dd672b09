//! The tools that are only for conversations, or only for children.

use subagent_profile::Profile;
use subagent_protocol::{Audience, ToolSpec};
use subagent_tool_policy::Grant;
use subagent_tool_policy::preset::Child;

use crate::Spawn;

/// The names of the tools of each [`Audience`].
#[derive(Clone, Default)]
pub(crate) struct Audiences {
    conversations: Vec<String>,
    children: Vec<String>,
}

impl Audiences {
    pub(crate) fn of(tools: &[&ToolSpec]) -> Self {
        let names = |audience| {
            let tools = tools.iter().filter(|tool| tool.audience == audience);
            tools.map(|tool| tool.name.clone()).collect()
        };
        Self { conversations: names(Audience::Conversations), children: names(Audience::Children) }
    }

    /// Keeps from `child` the tools that are not for it.
    pub(crate) fn restrict<'a>(
        &self,
        mut child: Child<'a>,
        spawn: &Spawn,
        profile: Option<&Profile>,
    ) -> Child<'a> {
        for tool in &self.conversations {
            child = child.forbid(tool);
        }
        for tool in &self.children {
            let profile_names_it = profile.is_some_and(|it| names(&it.allowed_tools, tool));
            if !is_due(spawn, tool) && !profile_names_it {
                child = child.withhold(tool);
            }
        }
        child
    }

    /// An allow list of the profile or the call, with the children's tools that are due. An empty list stays empty.
    pub(crate) fn added_to(
        &self,
        list: &[String],
        spawn: &Spawn,
        requester: &Grant,
    ) -> Vec<String> {
        let mut list = list.to_vec();
        if list.iter().all(|entry| entry.trim().is_empty()) {
            return list;
        }
        for tool in &self.children {
            if is_due(spawn, tool) && requester.allows(tool) && !names(&list, tool) {
                list.push(tool.clone());
            }
        }
        list
    }
}

fn is_due(spawn: &Spawn, tool: &str) -> bool {
    spawn.background || spawn.task.allowed_tools.as_deref().is_some_and(|list| names(list, tool))
}

fn names(list: &[String], tool: &str) -> bool {
    list.iter().any(|entry| entry.trim().eq_ignore_ascii_case(tool))
}
