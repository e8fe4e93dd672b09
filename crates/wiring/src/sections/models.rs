//! `models.providers`, aliases, and the `model` keys.

use std::collections::{BTreeMap, BTreeSet};

use subagent_protocol::{Inputs, Model, ModelInfo, Prices, excerpt};
use subagent_providers::{Preset, Provider, ProviderBuilder, ProviderModel, Wire};
use subagent_sampling::{Family, Keys, ModelId, Sampler};

use super::SECOND;
use crate::document::Value;
use crate::error::{Deferred, Result, defer};
use crate::model_names::{LOCAL_ALIAS, LOCAL_NAME};
use crate::reader::Entry;

/// The presets of the first release. They stay presets whatever their entry says, and a profile or a model can name
/// their models in full although the user has not chosen them.
pub(crate) const FIRST_PRESETS: [&str; 6] =
    ["anthropic", "openai", "openrouter", "google", "deepseek", "ollama"];

/// OpenClaw's names for two APIs whose servers also speak Chat Completions, at another path.
const OLLAMA_API: &str = "ollama";
const GOOGLE_API: &str = "google-generative-ai";

/// What Claude charges to read from a cache and to write to one, as parts of its input price.
const CLAUDE_CACHE_RATIOS: (f64, f64) = (0.1, 1.25);

/// The providers and aliases, by their names in lower case.
pub(crate) struct ModelSettings {
    pub(crate) providers: BTreeMap<String, Deferred<ProviderSettings>>,
    /// The providers that have an entry in the config.
    pub(crate) named_providers: BTreeSet<String>,
    pub(crate) aliases: BTreeMap<String, String>,
    /// The keys of `agents.defaults.models`.
    pub(crate) catalogue: Vec<String>,
}

impl ModelSettings {
    /// The name that an alias stands for. Any other name stands for itself.
    pub(crate) fn unaliased<'a>(&'a self, name: &'a str) -> &'a str {
        let name = name.trim();
        match self.aliases.get(&name.to_lowercase()) {
            Some(full) => full,
            None if name.eq_ignore_ascii_case(LOCAL_ALIAS) => LOCAL_NAME,
            None => name,
        }
    }
}

pub(crate) struct ProviderSettings {
    pub(crate) provider: Provider,
    pub(crate) preset: Option<&'static Preset>,
    /// From `apiKey`, else from the preset's variables.
    pub(crate) key: Deferred<Option<String>>,
    /// Whether `headers` carries the credential.
    pub(crate) key_in_headers: bool,
    pub(crate) models: BTreeMap<String, Deferred<ModelEntry>>,
}

impl ProviderSettings {
    /// The model `id`, with all that the config says of it. A blank key means none.
    pub(crate) fn model(&self, id: &str, key: &str) -> Result<ProviderModel> {
        let Some(entry) = self.models.get(id) else {
            return Ok(self.provider.with_api_key(key).model(id));
        };
        let entry = entry.as_ref().map_err(Clone::clone)?;
        let provider = entry.provider.as_ref().unwrap_or(&self.provider);
        Ok(entry.describe(provider.with_api_key(key).model(id)))
    }
}

pub(crate) struct ModelEntry {
    /// Set if the model has an `api` of its own.
    provider: Option<Provider>,
    context_window: Option<u32>,
    max_tokens: Option<u32>,
    cost: Option<Cost>,
    inputs: Option<Inputs>,
    sampler: Sampler,
}

impl ModelEntry {
    /// Tells `model` what the config says of it.
    fn describe(&self, mut model: ProviderModel) -> ProviderModel {
        if let Some(tokens) = self.context_window {
            model = model.with_context_window(tokens);
        }
        if let Some(tokens) = self.max_tokens {
            model = model.with_max_tokens(tokens);
        }
        if let Some(inputs) = self.inputs {
            model = model.with_inputs(inputs);
        }
        if let Some(cost) = &self.cost {
            let prices = cost.completed(model.info());
            model = model.with_prices(prices);
        }
        model.with_sampler(self.sampler)
    }
}

/// The prices that a model's `cost` gives.
struct Cost {
    input: Option<f64>,
    output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl Cost {
    /// Fills the gaps from the catalogue. A cache price keeps its usual ratio to the input price.
    fn completed(&self, catalogued: &ModelInfo) -> Prices {
        let usual = catalogued.prices.unwrap_or(Prices::new(0.0, 0.0));
        let (read_ratio, write_ratio) = if usual.input > 0.0 {
            (usual.cache_read / usual.input, usual.cache_write / usual.input)
        } else if ModelId::new(&catalogued.name).is_claude() {
            CLAUDE_CACHE_RATIOS
        } else {
            (1.0, 1.0)
        };
        let input = self.input.unwrap_or(usual.input);
        let mut prices = Prices::new(input, self.output.unwrap_or(usual.output));
        prices.cache_read = self.cache_read.unwrap_or(input * read_ratio);
        prices.cache_write = self.cache_write.unwrap_or(input * write_ratio);
        prices
    }
}

/// A `model` key as a model and its fallbacks. What it leaves out comes from `inherited`.
pub(super) fn chain(entry: &Entry, inherited: &[String]) -> Result<Vec<String>> {
    let (primary, fallbacks) = match entry.value {
        Value::Map(_) => {
            let entry = entry.clone().section("primary fallbacks", "")?;
            (entry.get("primary"), entry.get("fallbacks").names()?)
        }
        _ => (entry.clone(), None),
    };
    let fallbacks = fallbacks.unwrap_or_else(|| inherited.iter().skip(1).cloned().collect());
    let primary = primary.optional(Entry::name)?.or_else(|| inherited.first().cloned());
    Ok(primary.into_iter().chain(fallbacks).collect())
}

pub(crate) fn read(root: &Entry, embedded: bool) -> Result<ModelSettings> {
    let section =
        root.get("models").section("providers", "mode bedrockDiscovery pricing catalogRefresh")?;
    let section = section.get("providers");
    let mut providers = BTreeMap::new();
    for (name, entry) in section.members()? {
        let name = name.trim().to_lowercase();
        if name.is_empty() || name.contains('/') || providers.contains_key(&name) {
            return Err(entry.error("a provider needs a name of its own, without a slash"));
        }
        providers.insert(name.clone(), defer(provider(&name, entry, embedded))?);
    }
    let named_providers = providers.keys().cloned().collect();
    for Preset { name, .. } in Preset::ALL {
        if !providers.contains_key(*name) {
            providers.insert((*name).into(), defer(provider(name, section.get(name), embedded))?);
        }
    }
    let (mut aliases, mut catalogue) = (BTreeMap::new(), Vec::new());
    for (name, entry) in root.get("agents").get("defaults").get("models").members()? {
        let alias = entry
            .section("alias", "params streaming agentRuntime pickerRuntimes codeMode")?
            .get("alias");
        catalogue.push(name.to_owned());
        let Some(text) = alias.text()?.filter(|text| !text.trim().is_empty()) else { continue };
        if let Some(earlier) = aliases.insert(text.trim().to_lowercase(), name.to_owned()) {
            alias.warn(format!("{} has this alias too, and loses it", excerpt(&earlier, 80)));
        }
    }
    Ok(ModelSettings { providers, named_providers, aliases, catalogue })
}

fn provider(name: &str, entry: Entry, embedded: bool) -> Result<ProviderSettings> {
    let ours = "baseUrl apiKey api headers timeoutSeconds maxConcurrent models";
    let entry = entry.section(ours, "auth authHeader injectNumCtxForOpenAICompat request")?;
    let preset = Preset::find(name);
    let variables = preset.map_or(&[][..], |preset| preset.key_variables);
    let usual: Vec<_> =
        variables.iter().filter_map(|name| entry.reader.secret_variable(name)).collect();
    let key = defer(entry.get("apiKey").secret())?.map(|key| key.or(usual.into_iter().next()));
    let timeout = entry.get("timeoutSeconds").duration(SECOND, 1)?;
    let max_concurrent = entry.get("maxConcurrent").integer(1..=u32::MAX)?;
    let headers = entry.get("headers").pairs()?;

    let wire = wire(&entry.get("api"))?.or(preset.map(|preset| preset.wire));
    let url = match url_from_variable(name, &entry) {
        Some(url) if embedded => url,
        _ => base_url(&entry, preset)?,
    };
    let mut builder = Provider::builder(name, wire.unwrap_or(Wire::ChatCompletions), url);
    builder = timeout.into_iter().fold(builder, ProviderBuilder::stall_timeout);
    builder = max_concurrent.into_iter().fold(builder, ProviderBuilder::max_concurrent);
    builder = headers.iter().fold(builder, |builder, (name, value)| builder.header(name, value));
    let provider = builder.clone().build().map_err(|error| entry.unusable(error))?;
    let mut models = BTreeMap::new();
    for item in entry.get("models").items()? {
        let skipped = "name reasoning compat params contextTokens headers";
        let item = item.section("id api contextWindow maxTokens cost input sampling", skipped)?;
        let id = item.get("id").name()?;
        models.insert(id.clone(), defer(model(&id, &item, &builder, provider.wire()))?);
    }
    let carries_key = |name: &str| ["authorization", "x-api-key", "api-key"].contains(&name);
    let key_in_headers = headers.iter().any(|(name, _)| carries_key(&name.to_lowercase()));
    // At another company's address, the name of a later preset may be a server of the user's own from before it.
    let address = entry.get("baseUrl").text()?;
    let preset = preset.filter(|preset| {
        let is_moved =
            |address: &String| company(address) == company(preset.base_url) && models.is_empty();
        FIRST_PRESETS.contains(&name) || address.as_ref().is_none_or(is_moved)
    });
    Ok(ProviderSettings { provider, preset, key, key_in_headers, models })
}

/// The name before the top-level domain, such as `moonshot` in `https://api.moonshot.cn/v1`.
fn company(address: &str) -> Option<String> {
    let (_, rest) = address.split_once("://")?;
    let host = rest.split(['/', ':']).next()?;
    host.rsplit('.').nth(1).map(str::to_lowercase)
}

fn is_api(api: &Entry, wanted: &str) -> Result<bool> {
    Ok(api.text()?.is_some_and(|name| name.trim().eq_ignore_ascii_case(wanted)))
}

fn wire(api: &Entry) -> Result<Option<Wire>> {
    if is_api(api, OLLAMA_API)? || is_api(api, GOOGLE_API)? {
        return Ok(Some(Wire::ChatCompletions));
    }
    let unknown = |name: &str| {
        let known = Wire::NAMES.join(", ");
        api.unusable(format!(
            "the api {:?} is not supported; use one of {known}",
            excerpt(name, 40)
        ))
    };
    api.text()?.map(|name| Wire::from_name(&name).ok_or_else(|| unknown(&name))).transpose()
}

/// The address in the variable that the provider's own libraries read. The config's `baseUrl` wins.
fn url_from_variable(provider: &str, entry: &Entry) -> Option<String> {
    let variable = match provider {
        _ if entry.get("baseUrl").is_set() => return None,
        "anthropic" => "ANTHROPIC_BASE_URL",
        "openai" => "OPENAI_BASE_URL",
        _ => return None,
    };
    let url = entry.reader.environment.get(variable)?;
    entry.reader.hold_url_secrets(&entry.key, &url);
    Some(url.trim().to_owned())
}

fn base_url(entry: &Entry, preset: Option<&Preset>) -> Result<String> {
    let key = entry.get("baseUrl");
    let is_ollama = preset.is_some_and(|preset| preset.name == "ollama");
    let host = entry.reader.environment.get("OLLAMA_HOST").filter(|_| is_ollama);
    match (key.url()?, host, preset) {
        (Some(url), ..) if is_api(&entry.get("api"), OLLAMA_API)? => Ok(ollama_url(&url)),
        (Some(url), ..) if speaks_googles_api(entry)? => Ok(google_url(&url)),
        (Some(url), ..) => Ok(url),
        (None, Some(host), _) => Ok(ollama_url(&host)),
        (None, None, Some(preset)) => Ok(preset.base_url.into()),
        (None, None, None) => {
            Err(key.unusable("is missing; write it like http://127.0.0.1:8080/v1"))
        }
    }
}

/// Whether the provider names Google's API, or names none and has a model that does.
fn speaks_googles_api(provider: &Entry) -> Result<bool> {
    let mut api = provider.get("api");
    for model in provider.get("models").items()? {
        api = api.or(model.get("api"));
    }
    is_api(&api, GOOGLE_API)
}

/// The Chat Completions address beside that of Gemini's own API.
fn google_url(url: &str) -> String {
    let url = url.trim_end_matches('/').trim_end_matches("/openai");
    let host = url.trim_end_matches("/v1beta").trim_end_matches("/v1");
    format!("{host}/v1beta/openai")
}

/// The Chat Completions address of a server given as `OLLAMA_HOST` would give it.
fn ollama_url(host: &str) -> String {
    let host = host.trim().trim_end_matches('/').trim_end_matches("/v1");
    if host.contains("://") {
        return format!("{host}/v1");
    }
    let has_port = host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let name = if host.starts_with(':') { "127.0.0.1" } else { "" };
    format!("http://{name}{host}{}/v1", if has_port { "" } else { ":11434" })
        .replace("//0.0.0.0:", "//127.0.0.1:")
}

fn model(id: &str, entry: &Entry, builder: &ProviderBuilder, usual: Wire) -> Result<ModelEntry> {
    let own_wire = wire(&entry.get("api"))?.filter(|wire| *wire != usual);
    let provider = own_wire.map(|wire| builder.clone().wire(wire).build()).transpose();
    Ok(ModelEntry {
        provider: provider.map_err(|error| entry.unusable(error))?,
        context_window: entry.get("contextWindow").integer(1..=u32::MAX)?,
        max_tokens: entry.get("maxTokens").integer(1..=u32::MAX)?,
        cost: entry.get("cost").optional(cost)?,
        inputs: entry.get("input").optional(inputs)?,
        sampler: sampler(id, entry.get("sampling"))?,
    })
}

fn cost(section: &Entry) -> Result<Cost> {
    let section = section.clone().section("input output cacheRead cacheWrite", "tieredPricing")?;
    Ok(Cost {
        input: section.get("input").amount()?,
        output: section.get("output").amount()?,
        cache_read: section.get("cacheRead").amount()?,
        cache_write: section.get("cacheWrite").amount()?,
    })
}

fn inputs(list: &Entry) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    for kind in list.names()?.unwrap_or_default() {
        match kind.to_lowercase().as_str() {
            "image" => inputs.image = true,
            "pdf" => inputs.pdf = true,
            // OpenClaw has the last two, and nothing here sends them.
            "text" | "audio" | "video" => {}
            _ => list.warn(format!(
                "{:?} is ignored; the kinds are text, image and pdf",
                excerpt(&kind, 40)
            )),
        }
    }
    Ok(inputs)
}

fn sampler(id: &str, section: Entry) -> Result<Sampler> {
    let section = section.section("family temperatureRange keys", "")?;
    let family = section.get("family").choice(Family::NAMES, Family::from_name)?;
    let keys = section.get("keys").choice(Keys::NAMES, Keys::from_name)?;
    let sampler = family.into_iter().fold(Sampler::for_model(id), Sampler::family);
    let sampler = keys.into_iter().fold(sampler, Sampler::keys);
    let range = section.get("temperatureRange");
    match range.items()?.iter().map(Entry::amount).collect::<Result<Vec<_>>>()?[..] {
        [] if !range.is_set() => Ok(sampler),
        [Some(low), Some(high)] if low <= high => Ok(sampler.temperature_range(low, high)),
        _ => Err(range.error("must be [low, high], with 0 <= low <= high")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ollama_hosts_work_as_ollama_takes_them() {
        for (host, url) in [
            ("0.0.0.0", "http://127.0.0.1:11434/v1"),
            (":9000", "http://127.0.0.1:9000/v1"),
            ("[::1]", "http://[::1]:11434/v1"),
            ("box.test:9000", "http://box.test:9000/v1"),
            ("https://box.test/v1/", "https://box.test/v1"),
        ] {
            assert_eq!(super::ollama_url(host), url);
        }
    }
}
