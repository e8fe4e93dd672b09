//! The workspace files that a prompt may carry.

use crate::text::{head, push_paragraph, tidy};

/// The files that a parent and a background child get, in order. Any other name is ignored.
pub const WORKSPACE_FILES: &[&str] = &["AGENTS.md", "TOOLS.md", SOUL, IDENTITY, "USER.md"];

/// The files of the `self` include.
pub const IDENTITY_FILES: &[&str] = &[SOUL, IDENTITY];

const SOUL: &str = "SOUL.md";
const IDENTITY: &str = "IDENTITY.md";

/// Each name has one slot, so this also holds the total to 60,000.
const FILE_CHARS: usize = 12_000;

/// The text of each of [`WORKSPACE_FILES`], empty where there is none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Files<'a>([&'a str; WORKSPACE_FILES.len()]);

impl<'a> Files<'a> {
    pub(crate) fn pick(
        allowed: &[&str],
        given: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let mut files = Self::default();
        for (name, text) in given {
            for (known, slot) in WORKSPACE_FILES.iter().zip(&mut files.0) {
                if known.eq_ignore_ascii_case(name) && allowed.contains(known) {
                    *slot = text;
                }
            }
        }
        files
    }

    /// These files, less those that `other` has.
    pub(crate) fn without(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|slot| if other.0[slot].is_empty() { self.0[slot] } else { "" }))
    }

    pub(crate) fn render(&self) -> String {
        let mut all = String::new();
        for (name, text) in WORKSPACE_FILES.iter().zip(self.0) {
            let text = tidy(text);
            let section = match head(&text, FILE_CHARS) {
                Some(start) => {
                    format!("## {name}\n{start}\n[{name} is cut at {FILE_CHARS} characters]")
                }
                None if text.is_empty() => continue,
                None => format!("## {name}\n{text}"),
            };
            push_paragraph(&mut all, &section);
        }
        all
    }
}
