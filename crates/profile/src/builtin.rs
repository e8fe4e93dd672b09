//! What every agent starts with. The roles are short and plain, so that very small models can follow them.

use crate::{Profile, Skill};

const RESEARCH_STEPS: &str = "\
Work in five steps.
1. Clarify: restate the question, and note what you assume.
2. Plan: split it into a few parts that can be looked up.
3. Gather: look up each part. Prefer primary sources, and note where each fact came from.
4. Synthesise: give the answer first, then the evidence, with a source for each claim. Cite only what you opened.
5. List the open questions: what you could not find, and where sources disagree.";

impl Profile {
    /// `general`, `explorer` and `research`, with no id or timestamps.
    pub fn built_in() -> Vec<Self> {
        let profile = |slug: &str, title: &str, summary: &str, role: &str, tools: &[&str]| Self {
            slug: slug.into(),
            title: title.into(),
            summary: summary.into(),
            content: role.into(),
            allowed_tools: tools.iter().map(|&tool| tool.into()).collect(),
            ..Self::default()
        };
        vec![
            profile(
                "general",
                "General",
                "General local work: reads and changes files, and runs commands.",
                "Use the tools to do the task. Read a file before you change it. Then report the result.",
                &["@fs", "@runtime", "@web", "@memory", "@docs"],
            ),
            profile(
                "explorer",
                "Explorer",
                "Read-only exploration: finds and reads files to answer a question.",
                "Use the tools to find and read files. Then answer from what you read.",
                &["read", "glob", "grep", "@web", "@memory", "@docs"],
            ),
            Self {
                skills: vec!["research".into()],
                ..profile(
                    "research",
                    "Research",
                    "Structured research on the web, with sources and open questions.",
                    "Research the question with the tools. Answer with your sources.",
                    &["@web", "@browser", "@memory"],
                )
            },
        ]
    }
}

impl Skill {
    /// The `research` skill.
    pub fn built_in() -> Vec<Self> {
        vec![Self {
            name: "research".into(),
            summary: "Answer a question from sources, and list what stays open.".into(),
            body: RESEARCH_STEPS.into(),
            path: None,
            folder: None,
            denied_tools: Vec::new(),
        }]
    }
}
