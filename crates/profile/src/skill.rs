use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use subagent_workspace::{Entry, Kind};

use crate::fields::{Fields, Key};
use crate::{front_matter, tool_rules};

pub(crate) const SKILL_FILE: &str = "SKILL.md";

/// Instructions that go before a child's role. A skill can take tools away, and never adds one.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Skill {
    /// The name that profiles and calls use, in lower case.
    pub name: String,
    /// Tells a parent when to use it.
    pub summary: String,
    /// The instructions.
    pub body: String,
    /// Tool names, patterns and sets that a child with this skill never gets.
    pub denied_tools: Vec<String>,
    /// Its file, relative to the workspace, if it is there.
    #[serde(skip)]
    pub path: Option<String>,
    /// The absolute path of the folder that it was read from, where its other files are. Comparisons ignore it.
    #[serde(skip)]
    pub folder: Option<PathBuf>,
}

/// A skill that was imported equals its installed copy.
impl PartialEq for Skill {
    fn eq(&self, other: &Self) -> bool {
        let Self { name, summary, body, denied_tools, path, folder: _ } = self;
        *name == other.name
            && *summary == other.summary
            && *body == other.body
            && *denied_tools == other.denied_tools
            && *path == other.path
    }
}

impl Skill {
    /// Reads the text of a `SKILL.md`.
    pub(crate) fn parse(
        text: &str,
        folder_name: &str,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        // A save that failed must not pass for a skill that denies nothing.
        if text.trim().is_empty() {
            return Err("is empty".into());
        }
        let is_deny =
            |line| front_matter::label(line).and_then(|(name, _)| Key::of(name)) == Some(Key::Deny);
        let (fields, body) = match front_matter::parse(text)? {
            Some(parts) => parts,
            None if text.lines().any(is_deny) => {
                return Err(
                    "a deny list is outside the front matter; start the file with `---`".into()
                );
            }
            None => (Fields::default(), text.trim()),
        };
        fields.check_strays(|key| key == Key::Deny)?;
        let unenforced = fields.all(Key::Unenforced);
        warnings.extend(unenforced.map(|field| format!("`{}` is not enforced", field.name)));
        let for_agents = [Key::Permission, Key::PermissionMode, Key::Sandbox, Key::ReadOnly];
        for field in for_agents.into_iter().flat_map(|key| fields.all(key)) {
            warnings.push(format!("`{}` has no effect in a skill; use `denied_tools`", field.name));
        }
        Ok(Self {
            name: fields.text(Key::Name).as_deref().unwrap_or(folder_name).to_lowercase(),
            summary: fields.text(Key::Summary).unwrap_or_default(),
            body: body.to_owned(),
            path: None,
            folder: None,
            denied_tools: tool_rules::deny_list(&fields, warnings)?,
        })
    }
}

/// The name of the `SKILL.md` among a folder's entries, in whatever letter case it has.
pub(crate) fn skill_file(entries: &[Entry]) -> Option<&str> {
    let files = entries.iter().filter(|entry| entry.kind != Kind::Folder);
    files.map(|entry| entry.name.as_str()).find(|name| name.eq_ignore_ascii_case(SKILL_FILE))
}
