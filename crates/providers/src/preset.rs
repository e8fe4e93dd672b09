use reqwest::Url;

use crate::Wire;

/// A provider that works with no configuration but its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preset {
    /// The part of a model's name before the slash.
    pub name: &'static str,
    /// The API that it is spoken to in.
    pub wire: Wire,
    /// Where it is.
    pub base_url: &'static str,
    /// The environment variables that usually hold its key, best first. The caller reads them.
    pub key_variables: &'static [&'static str],
    /// Whether it refuses calls without a key.
    pub needs_key: bool,
    /// The context window assumed for a model that neither the catalogue nor the server describes.
    pub context_window: Option<u32>,
    /// The output cap sent for a model that is not known to allow more. `None` leaves it to the server.
    pub max_tokens: Option<u32>,
    pub(crate) dialect: Dialect,
    /// Its id in the catalogue, if it is there.
    pub(crate) catalogue_id: Option<&'static str>,
}

/// Whose habits a server has, beyond its wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Plain,
    Anthropic,
    OpenAi,
    OpenRouter,
    Google,
    DeepSeek,
    Ollama,
}

impl Preset {
    /// Every preset.
    pub const ALL: &[Self] = &[
        Self {
            wire: Wire::Messages,
            context_window: Some(200_000),
            max_tokens: Some(32_000),
            dialect: Dialect::Anthropic,
            ..Self::hosted("anthropic", "https://api.anthropic.com", &["ANTHROPIC_API_KEY"])
        },
        Self {
            wire: Wire::Responses,
            dialect: Dialect::OpenAi,
            ..Self::hosted("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"])
        },
        Self {
            dialect: Dialect::OpenRouter,
            ..Self::hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"])
        },
        Self {
            context_window: Some(1_000_000),
            dialect: Dialect::Google,
            ..Self::hosted(
                "google",
                "https://generativelanguage.googleapis.com/v1beta/openai",
                &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            )
        },
        Self {
            dialect: Dialect::DeepSeek,
            ..Self::hosted("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"])
        },
        Self {
            needs_key: false,
            context_window: None,
            dialect: Dialect::Ollama,
            catalogue_id: None,
            ..Self::hosted("ollama", "http://127.0.0.1:11434/v1", &["OLLAMA_API_KEY"])
        },
        Self {
            catalogue_id: Some("x-ai"),
            ..Self::hosted("xai", "https://api.x.ai/v1", &["XAI_API_KEY"])
        },
        Self::hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]),
        Self::hosted("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"]),
        Self {
            catalogue_id: Some("moonshotai"),
            ..Self::hosted("moonshot", "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"])
        },
        Self::hosted("zai", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY"]),
        Self {
            catalogue_id: None,
            ..Self::hosted(
                "dashscope",
                "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
                &["DASHSCOPE_API_KEY"],
            )
        },
    ];

    const fn hosted(
        name: &'static str,
        base_url: &'static str,
        key_variables: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            wire: Wire::ChatCompletions,
            base_url,
            key_variables,
            needs_key: true,
            context_window: Some(128_000),
            max_tokens: None,
            dialect: Dialect::Plain,
            catalogue_id: Some(name),
        }
    }

    /// The preset of that name, in any letter case.
    pub fn find(name: &str) -> Option<&'static Self> {
        Self::ALL.iter().find(|preset| preset.name.eq_ignore_ascii_case(name))
    }

    /// The preset whose habits a provider has: the one at the same address, else of the same name.
    pub(crate) fn resembling(name: &str, url: &Url) -> Option<&'static Self> {
        let at_address = Self::ALL.iter().find(|preset| match preset.dialect {
            Dialect::Ollama => url.port() == Some(11434),
            _ => preset.base_url.split('/').nth(2) == url.host_str(),
        });
        at_address.or_else(|| Self::find(name))
    }
}
