//! What a model's id says about it.

use crate::Family;

/// The last version of Claude that takes a temperature.
const LAST_CLAUDE_WITH_TEMPERATURE: (u8, u8) = (4, 6);

/// A model's id, read for its maker and version. Letter case and a relay's prefixes do not matter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelId(String);

/// When a model refuses sampling keys, or does worse with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Never,
    WhileThinking,
    Always,
}

impl ModelId {
    /// Reads an id such as `claude-sonnet-4-6` or `openai/gpt-5.2`.
    pub fn new(id: &str) -> Self {
        Self(id.trim().to_ascii_lowercase())
    }

    /// The id in lower case, without the vendor that a relay puts in front or the `ft:` of a fine-tune.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default().trim_start_matches("ft:")
    }

    /// Whether it is one of Anthropic's models.
    pub fn is_claude(&self) -> bool {
        self.0.contains("claude")
    }

    /// The major and minor version, if it is a Claude model whose id has them.
    pub fn claude_version(&self) -> Option<(u8, u8)> {
        let (_, rest) = self.0.split_once("claude")?;
        // The version stands before the line's name in older ids, and after it in newer ones.
        version(rest.trim_start_matches(|c: char| !c.is_ascii_digit()))
    }

    /// The major and minor version, if it is a GPT model that OpenAI serves. That of `gpt-4o` is not a number.
    pub fn gpt_version(&self) -> Option<(u8, u8)> {
        version(self.name().strip_prefix("gpt-")?)
    }

    /// Whether it is one of OpenAI's models that reason before they answer.
    pub fn is_openai_reasoner(&self) -> bool {
        let name = self.name();
        let is_o_series = matches!(name.split(['-', ':']).next(), Some("o1" | "o3" | "o4"));
        is_o_series || (self.gpt_version() >= Some((5, 0)) && !name.starts_with("gpt-5-chat"))
    }

    /// The family whose sampling keys it takes.
    pub fn family(&self) -> Family {
        let name = self.name();
        let is_gpt = name.starts_with("gpt-") && !name.starts_with("gpt-oss");
        if self.is_claude() {
            Family::Claude
        } else if is_gpt || name.starts_with("chatgpt-") || self.is_openai_reasoner() {
            Family::OpenAi
        } else {
            Family::Other
        }
    }

    pub(crate) fn refusal(&self) -> Refusal {
        if self.is_claude() {
            return match self.claude_version() {
                Some(version) if version <= LAST_CLAUDE_WITH_TEMPERATURE => Refusal::Never,
                _ => Refusal::Always,
            };
        }
        let name = self.name();
        let gemini = name.split_once("gemini-").and_then(|(_, rest)| version(rest));
        if self.is_openai_reasoner() || gemini >= Some((3, 0)) || name.contains("deepseek-reasoner")
        {
            Refusal::Always
        } else if name.contains("deepseek") {
            Refusal::WhileThinking
        } else {
            Refusal::Never
        }
    }
}

/// The `4-7` or `4.7` with which `text` starts.
fn version(text: &str) -> Option<(u8, u8)> {
    let mut numbers = text.split(['-', '.', ':', '@']).map(|part| part.parse::<u8>().ok());
    // Dates overflow a byte, and Azure's `gpt-35-turbo` is 3.5.
    let major = numbers.next()?.filter(|major| *major < 10)?;
    Some((major, numbers.next().flatten().unwrap_or(0)))
}
