//! A tier to the keys of one model's requests.

use subagent_protocol::{Sampling, Thinking, Tier};

use crate::model_id::{ModelId, Refusal};
use crate::tier::{temperature_ratio, to_two_decimals, top_p_ratio};

/// Models that share a temperature range and take the same keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// Temperature on 0 to 1, and no `top_p`: current models reject the pair.
    Claude,
    /// OpenAI's own models: temperature on 0 to 2, and `top_p`.
    OpenAi,
    /// Anything else: temperature on 0 to 1, and `top_p`.
    Other,
}

impl Family {
    /// The names that [`from_name`](Self::from_name) knows.
    pub const NAMES: &[&str] = &["claude", "openai", "other"];

    /// The family of that name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "claude" => Some(Self::Claude),
            "openai" => Some(Self::OpenAi),
            "other" => Some(Self::Other),
            _ => None,
        }
    }
}

/// Which sampling keys a model takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Keys {
    /// `temperature` and `top_p`.
    Both,
    /// Only `temperature`.
    Temperature,
    /// Only `top_p`.
    TopP,
    /// Neither.
    None,
}

impl Keys {
    /// The names that [`from_name`](Self::from_name) knows.
    pub const NAMES: &[&str] = &["both", "temperature", "top_p", "none"];

    /// The choice of that name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "both" => Some(Self::Both),
            "temperature" => Some(Self::Temperature),
            "top_p" => Some(Self::TopP),
            "none" => Some(Self::None),
            _ => None,
        }
    }
}

/// How one model samples. Build it once per model; the order of the overrides does not matter.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Sampler {
    family_by_id: Family,
    refusal: Refusal,
    anthropic_wire: bool,
    family: Option<Family>,
    temperature_range: Option<(f64, f64)>,
    keys: Option<Keys>,
}

impl Sampler {
    /// The defaults for a model id, with or without prefixes such as `openai/`.
    pub fn for_model(id: &str) -> Self {
        let id = ModelId::new(id);
        Self {
            family_by_id: id.family(),
            refusal: id.refusal(),
            anthropic_wire: false,
            family: None,
            temperature_range: None,
            keys: None,
        }
    }

    /// Says whether requests use Anthropic's Messages API, which implies [`Family::Claude`].
    pub fn anthropic_wire(self, anthropic_wire: bool) -> Self {
        Self { anthropic_wire, ..self }
    }

    /// Overrides the family that the id and the wire suggest.
    pub fn family(self, family: Family) -> Self {
        Self { family: Some(family), ..self }
    }

    /// Overrides the family's temperature range. The caller checks that `0 <= low <= high`.
    pub fn temperature_range(self, low: f64, high: f64) -> Self {
        Self { temperature_range: Some((low, high)), ..self }
    }

    /// Sends exactly these keys, also to a model that would otherwise get none.
    pub fn keys(self, keys: Keys) -> Self {
        Self { keys: Some(keys), ..self }
    }

    /// The keys of one request. `thinking` is the level asked for, if any.
    pub fn sampling(&self, tier: Tier, thinking: Option<Thinking>) -> Sampling {
        let detected = if self.anthropic_wire { Family::Claude } else { self.family_by_id };
        let family = self.family.unwrap_or(detected);
        let keys = self.keys.unwrap_or_else(|| self.default_keys(family, thinking));
        let (low, high) = self.temperature_range.unwrap_or(match family {
            Family::OpenAi => (0.0, 2.0),
            Family::Claude | Family::Other => (0.0, 1.0),
        });
        Sampling::new(
            matches!(keys, Keys::Both | Keys::Temperature)
                .then(|| to_two_decimals(low + temperature_ratio(tier) * (high - low))),
            matches!(keys, Keys::Both | Keys::TopP).then(|| top_p_ratio(tier)),
        )
    }

    fn default_keys(&self, family: Family, thinking: Option<Thinking>) -> Keys {
        let thinks = thinking.is_some_and(|level| level != Thinking::Off);
        match (self.refusal, family) {
            (Refusal::Always, _) => Keys::None,
            (Refusal::WhileThinking, _) | (_, Family::Claude) if thinks => Keys::None,
            (_, Family::Claude) => Keys::Temperature,
            _ => Keys::Both,
        }
    }
}
