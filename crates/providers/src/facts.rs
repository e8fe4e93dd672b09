//! What one source knows about a model, and what can be told from its id alone.

use subagent_protocol::{Inputs, Prices};
use subagent_sampling::ModelId;

use crate::Wire;
use crate::preset::Dialect;
use crate::provider::Server;

/// The Messages wire demands an output cap.
const DEFAULT_MESSAGES_CAP: u32 = 8192;
/// The longest reply of Claude from 4.6 on, and of GPT from 5 on. Thinking counts towards it.
pub(crate) const LONG_REPLY_TOKENS: u32 = 128_000;

/// Parts of the ids of other makers' models that see images.
const SEEING: &[&str] = &[
    "gemini-",
    "vision",
    "-vl",
    "grok-4",
    "llama-4",
    "pixtral",
    "mistral-small-latest",
    "mistral-medium-latest",
    "mistral-medium-3",
    "mistral-large-latest",
    "mistral-large-4",
    "kimi-k2.5",
    "kimi-k2.6",
    "kimi-k2.7",
    "kimi-k3",
    "glm-4.5v",
    "glm-4.6v",
    "glm-5v",
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Facts {
    pub(crate) context_window: Option<u32>,
    pub(crate) max_output_tokens: Option<u32>,
    pub(crate) prices: Option<Prices>,
    pub(crate) inputs: Option<Inputs>,
}

impl Facts {
    /// These facts, with their gaps filled from a source that counts for less.
    pub(crate) fn or(self, weaker: Self) -> Self {
        Self {
            context_window: self.context_window.or(weaker.context_window),
            max_output_tokens: self.max_output_tokens.or(weaker.max_output_tokens),
            prices: self.prices.or(weaker.prices),
            inputs: self.inputs.or(weaker.inputs),
        }
    }

    /// What is taken to hold when no source says otherwise.
    pub(crate) fn assumed(server: &Server, model: &ModelId) -> Self {
        let mut facts = Self { inputs: inputs_by_id(server, model), ..Self::default() };
        if let Some(preset) = server.preset {
            facts.context_window = preset.context_window;
            facts.max_output_tokens = preset.max_tokens;
        }
        if server.dialect() == Dialect::Anthropic && model.claude_version() >= Some((4, 6)) {
            facts.context_window = Some(1_000_000);
            facts.max_output_tokens = Some(LONG_REPLY_TOKENS);
        }
        if server.wire == Wire::Messages {
            facts.max_output_tokens.get_or_insert(DEFAULT_MESSAGES_CAP);
        }
        facts
    }
}

pub(crate) fn inputs(image: bool, pdf: bool) -> Inputs {
    let mut inputs = Inputs::default();
    inputs.image = image;
    inputs.pdf = pdf;
    inputs
}

fn inputs_by_id(server: &Server, model: &ModelId) -> Option<Inputs> {
    let name = model.name();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let is_seeing_claude =
        model.is_claude() && model.claude_version().is_none_or(|(major, _)| major >= 3);
    let is_seeing_gpt = (model.is_openai_reasoner() || has(&["gpt-4o", "gpt-4.1"]))
        && !has(&["o1-mini", "o3-mini", "audio"]);
    if is_seeing_claude || is_seeing_gpt {
        // Other relays pass images on, but seldom files.
        let takes_files =
            matches!(server.dialect(), Dialect::Anthropic | Dialect::OpenAi | Dialect::OpenRouter);
        return Some(inputs(true, takes_files));
    }
    // A server of one's own may run such a model without the part that sees.
    let is_hosted = server.preset.is_some_and(|preset| preset.needs_key);
    (is_hosted && has(SEEING)).then(|| inputs(true, false))
}
