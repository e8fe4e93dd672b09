//! Answering a call that needs approval by standing entries, which grant nothing.

use subagent_protocol::Subject;

use crate::entry::{Entries, fold, split_scope};
use crate::limit::{Act, List};
use crate::scope::{self, Scope, commands_of};
use crate::{Catalogue, Folders, Grant, Judgement, offer};

/// No one reads a longer list before agreeing to it.
const MAX_OFFERED: usize = 5;

/// A call of a granted tool that needs a person's approval.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct GatedCall<'a> {
    /// Says what the names in entries mean.
    pub catalogue: &'a Catalogue,
    /// The caller's grant.
    pub grant: &'a Grant,
    /// The tool's name.
    pub tool: &'a str,
    /// What the call touches.
    pub subjects: &'a [Subject],
    /// Where paths are matched from.
    pub folders: &'a Folders,
    /// Whether the tool itself wants approval, whatever the grant says.
    pub tool_asks: bool,
}

/// What some entries say of the call's tool.
#[derive(Default)]
struct Standing {
    has_tool: bool,
    /// Whether they have all of the tool that runs commands.
    has_runner: bool,
    scopes: Vec<Scope>,
}

impl<'a> GatedCall<'a> {
    /// A call of `tool` that only the grant asks about.
    pub fn new(
        catalogue: &'a Catalogue,
        grant: &'a Grant,
        tool: &'a str,
        subjects: &'a [Subject],
        folders: &'a Folders,
    ) -> Self {
        Self { catalogue, grant, tool, subjects, folders, tool_asks: false }
    }

    /// Whether `entries`, such as those of `tools.autoApprove`, approve the call.
    ///
    /// A scoped entry of an ask list gives way only to the same scope, and a protected file to none.
    pub fn is_answered_by(&self, entries: &[String]) -> bool {
        let standing = self.standing(entries);
        let mut grant = self.grant.clone();
        for limit in grant.limits.iter_mut().filter(|limit| limit.list == List::Ask) {
            limit.scopes.retain(|scope| !standing.scopes.contains(scope));
        }
        grant.judge(self.tool, self.subjects, self.folders) == Judgement::Pass
            && (!self.is_about_whole_call() || self.is_within(&standing))
    }

    /// Entries that would approve this call and those like it. There are none if no narrow ones would.
    pub fn offer(&self) -> Vec<String> {
        let entries = self.candidates().unwrap_or_default();
        if entries.len() > MAX_OFFERED || !self.is_answered_by(&entries) {
            return Vec::new();
        }
        entries
    }

    fn candidates(&self) -> Option<Vec<String>> {
        if self.subjects.is_empty() {
            return (!self.tool_asks).then(|| vec![self.tool.to_owned()]);
        }
        // One answer should do for both ways to change a file.
        let tool = if self.tool == "edit" { "write" } else { self.tool };
        let line = commands_of(self.subjects);
        let mut entries = Vec::new();
        for subject in self.subjects {
            if is_redirection(subject) || matches!(subject, Subject::Undecidable(_)) {
                return None;
            }
            let mut scopes = Vec::new();
            for limit in &self.grant.limits {
                if limit.list == List::Ask && limit.covers(self.tool, subject) {
                    let asking = limit.scopes.iter();
                    let asking = asking.filter(|one| one.may_match(subject, &line, self.folders));
                    scopes.extend(asking.cloned());
                }
            }
            if self.is_about_whole_call()
                && !scope::is_within(&scopes, subject, &line, self.folders)
            {
                scopes.push(offer::scope_for(subject)?.into());
            }
            for scope in scopes {
                let entry = format!("{tool}({})", scope.text);
                if !entries.contains(&entry) {
                    entries.push(entry);
                }
            }
            if entries.len() > MAX_OFFERED {
                return None;
            }
        }
        Some(entries)
    }

    /// Whether more asks than the scoped entries that match a part of the call.
    fn is_about_whole_call(&self) -> bool {
        self.tool_asks || self.grant.needs_approval(self.tool)
    }

    fn standing(&self, entries: &[String]) -> Standing {
        let mut standing = Standing::default();
        let entries = Entries::default().with(entries);
        for (name, scope) in entries.iter().map(split_scope) {
            // A tool that a client lends is in no catalogue here.
            standing.has_tool |= scope.is_none() && name == fold(self.tool);
            let hits = self.catalogue.restricted_by(&Entries::default().with([name]));
            for (tool, _) in hits.iter().enumerate().filter(|(_, hit)| hit.is_some()) {
                let is_own = self.catalogue.name(tool) == self.tool;
                match scope {
                    Some(scope) if is_own => standing.scopes.push(scope.to_owned().into()),
                    Some(_) => {}
                    None => {
                        standing.has_tool |= is_own;
                        standing.has_runner |= self.catalogue.act_of(tool) == Some(Act::Run);
                    }
                }
            }
        }
        standing
    }

    fn is_within(&self, standing: &Standing) -> bool {
        if self.subjects.is_empty() {
            return standing.has_tool;
        }
        let line = commands_of(self.subjects);
        let has_all_commands = standing.has_tool && standing.has_runner;
        let is_in_scope =
            |subject| scope::is_within(&standing.scopes, subject, &line, self.folders);
        self.subjects.iter().all(|subject| match subject {
            // A tool that asks before it changes a file does so because that file is protected.
            Subject::Write(_) if self.tool_asks => false,
            Subject::Input(_) | Subject::Output(_) => has_all_commands,
            Subject::Command(_) | Subject::Undecidable(_) => {
                has_all_commands || is_in_scope(subject)
            }
            _ => standing.has_tool || is_in_scope(subject),
        })
    }
}

fn is_redirection(subject: &Subject) -> bool {
    matches!(subject, Subject::Input(_) | Subject::Output(_))
}
