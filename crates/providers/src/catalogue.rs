//! The windows and prices of hosted models, from the `genai-prices` library.
//!
//! The library decodes all its data on first use, so nothing here runs until a hosted model is used.

use genai_prices::{Calculator, PriceCalculation, PriceRequest, ProviderInfo, UsageKey};
use subagent_protocol::{Prices, Usage};
use subagent_sampling::ModelId;

use crate::facts::{Facts, LONG_REPLY_TOKENS};
use crate::provider::Server;

/// A request so small that no price for long prompts applies to it.
const SAMPLE_TOKENS: u64 = 1000;
/// Parts of the ids of models that hold no conversation in text.
const NOT_FOR_CHAT: &[&str] = &[
    "audio",
    "banana",
    "embed",
    "ft:",
    ".ft-",
    "guard",
    "image",
    "live",
    "moderation",
    "ocr",
    "orpheus",
    "realtime",
    "transcribe",
    "tts",
    "voice",
    "voxtral",
    "whisper",
];
/// How the ids start of models that their providers have retired. The library keeps their prices, for old bills.
const RETIRED: &str = "ada babbage curie davinci text-davinci- gpt-3.5-0301 gpt-3.5-turbo-0613 \
    gpt-3.5-turbo-instruct gpt-4-32k gpt-4-vision- gpt-4.5- o1-mini o1-preview claude-v1 claude-2 \
    claude-3- gemini-1. gemini-2.0- gemini-flash-1.5 gemini-pro gemma-2- gemma2- gemma-7b llama2- \
    llama3- llama-3.1-405b- llama-3.1-70b- llama-3.2- mixtral-8x7b-32768 mistral-tiny grok-2- \
    moonshot-v1-";
/// The windows that the library lacks, and that are far below what the presets assume. The first match counts.
const GEMMA_WINDOWS: [(&str, u32); 5] = [
    ("gemma-2-", 8192),
    ("gemma2-", 8192),
    ("gemma-7b", 8192),
    ("gemma-3n", 32_768),
    ("gemma-3", 131_072),
];

/// The part of the catalogue that is about one provider.
#[derive(Clone, Copy)]
pub(crate) struct Catalogue(ProviderInfo<'static>);

impl Catalogue {
    /// That of the server's preset, else of the service at its address, such as Azure or Together.
    pub(crate) fn of(server: &Server) -> Option<Self> {
        let found = match server.preset {
            Some(preset) => {
                let id = preset.catalogue_id?;
                Calculator::bundled().find_provider(Some(id), None)
            }
            None if server.endpoint.url.scheme() == "https" => {
                Calculator::bundled().find_provider(None, Some(&server.endpoint.address()))
            }
            None => return None,
        };
        found.ok().flatten().map(Self)
    }

    /// The ids of the models that a run could use.
    pub(crate) fn ids(self) -> Vec<String> {
        let mut ids = Vec::new();
        for model in self.0.models() {
            // Z.ai's are listed in capitals, and called in lower case.
            let id =
                if self.0.id() == "zai" { model.id().to_lowercase() } else { model.id().into() };
            let is_retired = RETIRED.split(' ').any(|start| id.starts_with(start));
            if is_retired || NOT_FOR_CHAT.iter().any(|part| id.contains(part)) {
                continue;
            }
            // Some entries are named for a line of models, and not by an id that can be called.
            let spellings = [id.clone(), format!("{id}-latest")];
            ids.extend(spellings.into_iter().find(|id| self.cost(id, &Usage::default()).is_some()));
        }
        ids
    }

    pub(crate) fn facts(self, id: &str) -> Option<Facts> {
        let matched = self.calculate(id, &Usage::default())?;
        let window = self.context_window(&matched.model_id).or_else(|| gemma_window(id));
        Some(Facts {
            context_window: window.map(|tokens| room_for_input(id, tokens)),
            prices: self.prices(id),
            ..Facts::default()
        })
    }

    /// What a call that ends now costs. Prices can depend on the prompt's length, the date and the hour.
    pub(crate) fn cost(self, id: &str, usage: &Usage) -> Option<f64> {
        self.calculate(id, usage).map(|calculation| calculation.total_price)
    }

    /// Google's list has the Claude models of Vertex, which its Gemini API does not serve.
    fn serves(self, id: &str) -> bool {
        self.0.id() != "google" || !ModelId::new(id).is_claude()
    }

    fn context_window(self, listed_id: &str) -> Option<u32> {
        // A reseller's list leaves out the models that it sells at their maker's price.
        let makers = ["openai", "anthropic"];
        let makers = Calculator::bundled().providers().filter(|maker| makers.contains(&maker.id()));
        let mut models = self.0.models().chain(makers.flat_map(ProviderInfo::models));
        let model = models.find(|model| model.id() == listed_id)?;
        model.context_window()?.try_into().ok()
    }

    /// The library shows no price, only what a call costs.
    fn prices(self, id: &str) -> Option<Prices> {
        let per_million = |usage: Usage| {
            let price = self.cost(id, &usage)? * 1e6 / SAMPLE_TOKENS as f64;
            Some((price * 1e9).round() / 1e9)
        };
        let input = Usage::new(SAMPLE_TOKENS, 0);
        let mut read = input;
        read.cache_read_tokens = SAMPLE_TOKENS;
        let mut written = input;
        written.cache_write_tokens = SAMPLE_TOKENS;

        let mut prices =
            Prices::new(per_million(input)?, per_million(Usage::new(0, SAMPLE_TOKENS))?);
        prices.cache_read = per_million(read)?;
        prices.cache_write = per_million(written)?;
        Some(prices)
    }

    fn calculate(self, id: &str, usage: &Usage) -> Option<PriceCalculation> {
        if !self.serves(id) {
            return None;
        }
        let counts = genai_prices::Usage::from([
            (UsageKey::INPUT_TOKENS, usage.input_tokens as f64),
            (UsageKey::OUTPUT_TOKENS, usage.output_tokens as f64),
            (UsageKey::CACHE_READ_TOKENS, usage.cache_read_tokens as f64),
            (UsageKey::CACHE_WRITE_TOKENS, usage.cache_write_tokens as f64),
        ]);
        let request = PriceRequest::new(id, &counts).with_provider_id(self.0.id());
        Calculator::bundled().calculate(&request).ok()
    }
}

fn gemma_window(id: &str) -> Option<u32> {
    GEMMA_WINDOWS.iter().find(|(line, _)| id.contains(line)).map(|(_, window)| *window)
}

/// GPT keeps room for its longest reply, whatever the cap: of 400,000 tokens, the input may have 272,000.
fn room_for_input(id: &str, window: u32) -> u32 {
    let keeps_room = ModelId::new(id).gpt_version() >= Some((5, 0)) && window >= 400_000;
    if keeps_room { window - LONG_REPLY_TOKENS } else { window }
}
