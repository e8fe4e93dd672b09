use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use secrecy::SecretString;
use subagent_sampling::ModelId;
use tokio::sync::Semaphore;

use crate::catalogue::Catalogue;
use crate::endpoint::Endpoint;
use crate::model::Learned;
use crate::preset::Dialect;
use crate::{Preset, ProviderModel};

const CLAUDE_LINES: [&str; 3] = ["sonnet", "opus", "haiku"];
const DEFAULT_STALL_TIMEOUT: Duration = Duration::from_secs(120);
/// Keeps deadlines within what a clock can represent.
const LONGEST_STALL_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// The HTTP API that a server speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wire {
    /// OpenAI's Chat Completions, which most other servers copy.
    ChatCompletions,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

impl Wire {
    /// The names that [`from_name`](Self::from_name) knows.
    pub const NAMES: &[&str] = &["openai-completions", "openai-responses", "anthropic-messages"];

    /// The wire that a config file's `api` value names, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "openai-completions" => Some(Self::ChatCompletions),
            "openai-responses" => Some(Self::Responses),
            "anthropic-messages" => Some(Self::Messages),
            _ => None,
        }
    }
}

/// Settings that cannot work. The message never repeats a value, which could be a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProviderError {
    /// The base URL is not an HTTP one.
    #[error("the base URL is not valid ({0}); write it like http://127.0.0.1:8080/v1")]
    BaseUrl(String),
    /// The header of this name cannot be sent.
    #[error("the header {0:?} has a character that HTTP does not allow in its name or value")]
    Header(String),
    /// This limit is zero, so that no call could succeed.
    #[error("the {0} must be greater than zero")]
    Zero(&'static str),
}

/// A model server and a key for it. Clones share connections, the concurrency limit, and what was
/// learned about each model.
#[derive(Clone)]
pub struct Provider {
    pub(crate) server: Arc<Server>,
    pub(crate) key: Option<Arc<SecretString>>,
}

pub(crate) struct Server {
    pub(crate) name: String,
    pub(crate) wire: Wire,
    pub(crate) preset: Option<&'static Preset>,
    pub(crate) endpoint: Endpoint,
    pub(crate) stall_timeout: Duration,
    pub(crate) slots: Option<Semaphore>,
    catalogue: OnceLock<Option<Catalogue>>,
    learned: Mutex<HashMap<String, Arc<Learned>>>,
}

impl Server {
    pub(crate) fn dialect(&self) -> Dialect {
        self.preset.map_or(Dialect::Plain, |preset| preset.dialect)
    }

    pub(crate) fn catalogue(&self) -> Option<Catalogue> {
        *self.catalogue.get_or_init(|| Catalogue::of(self))
    }
}

impl Provider {
    /// Starts a provider whose models are named `name/id`.
    ///
    /// One with the name or the address of a [`Preset`] gets that preset's defaults and habits.
    pub fn builder(
        name: impl Into<String>,
        wire: Wire,
        base_url: impl Into<String>,
    ) -> ProviderBuilder {
        ProviderBuilder {
            name: name.into(),
            wire,
            base_url: base_url.into(),
            key: None,
            headers: Vec::new(),
            stall_timeout: DEFAULT_STALL_TIMEOUT,
            max_concurrent: None,
        }
    }

    /// Starts from the [`Preset`] of that name, if there is one. It has no key yet.
    pub fn preset(name: &str) -> Option<ProviderBuilder> {
        Preset::find(name).map(|preset| Self::builder(preset.name, preset.wire, preset.base_url))
    }

    /// The part of its models' names before the slash.
    pub fn name(&self) -> &str {
        &self.server.name
    }

    /// The API that it speaks.
    pub fn wire(&self) -> Wire {
        self.server.wire
    }

    /// The same provider with another key. A blank key means none.
    #[must_use]
    pub fn with_api_key(&self, key: impl AsRef<str>) -> Self {
        Self { server: Arc::clone(&self.server), key: secret(key.as_ref()) }
    }

    /// The model that the server knows as `id`.
    pub fn model(&self, id: impl Into<String>) -> ProviderModel {
        let id = id.into();
        let learned = Arc::clone(self.server.learned.lock().entry(id.clone()).or_default());
        ProviderModel::new(self.clone(), id, learned)
    }

    /// The ids that the bundled catalogue lists for this provider. Some are retired, and the server may have newer ones.
    pub fn known_ids(&self) -> Vec<String> {
        self.server.catalogue().map(Catalogue::ids).unwrap_or_default()
    }

    /// The id of the catalogued model that `name` stands for at this provider.
    ///
    /// `sonnet`, `opus` and `haiku` stand for the newest of their line, and any other name for itself.
    pub fn find_id(&self, name: &str) -> Option<String> {
        let line = name.to_ascii_lowercase();
        if !CLAUDE_LINES.contains(&line.as_str()) {
            return self.server.catalogue()?.facts(name).map(|_| name.to_owned());
        }
        let mut ids = self.known_ids();
        ids.retain(|id| id.contains(&format!("claude-{line}-")));
        // Of one version's ids the shortest is the plain one, with no date or variant.
        ids.into_iter().max_by_key(|id| (ModelId::new(id).claude_version(), Reverse(id.len())))
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Provider");
        fields.field("name", &self.name()).field("wire", &self.wire()).finish_non_exhaustive()
    }
}

/// The settings of a [`Provider`].
#[derive(Clone)]
#[must_use]
pub struct ProviderBuilder {
    name: String,
    wire: Wire,
    base_url: String,
    key: Option<Arc<SecretString>>,
    headers: Vec<(String, SecretString)>,
    stall_timeout: Duration,
    max_concurrent: Option<usize>,
}

impl ProviderBuilder {
    /// Replaces the base URL.
    pub fn base_url(self, base_url: impl Into<String>) -> Self {
        Self { base_url: base_url.into(), ..self }
    }

    /// Replaces the wire.
    pub fn wire(self, wire: Wire) -> Self {
        Self { wire, ..self }
    }

    /// Sets the key. A blank key means none.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        Self { key: secret(key.as_ref()), ..self }
    }

    /// Sends a header with each request, in place of one of ours with that name.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into().into()));
        self
    }

    /// Sets how long a call may go without new output. The default is 120 s.
    ///
    /// A model that is in the middle of a block has 15 times as long, provided that keep-alives come.
    pub fn stall_timeout(self, timeout: Duration) -> Self {
        Self { stall_timeout: timeout.min(LONGEST_STALL_TIMEOUT), ..self }
    }

    /// Limits the calls in flight, over all models and keys. Others wait their turn.
    pub fn max_concurrent(self, calls: usize) -> Self {
        Self { max_concurrent: Some(calls.min(Semaphore::MAX_PERMITS)), ..self }
    }

    /// Checks the settings. The HTTP client is not set up until the first call.
    pub fn build(self) -> Result<Provider, ProviderError> {
        if self.stall_timeout.is_zero() {
            return Err(ProviderError::Zero("stall timeout"));
        }
        if self.max_concurrent == Some(0) {
            return Err(ProviderError::Zero("limit on concurrent calls"));
        }
        let endpoint = Endpoint::new(self.wire, &self.base_url, &self.headers)?;
        let server = Server {
            preset: Preset::resembling(&self.name, &endpoint.url),
            name: self.name,
            wire: self.wire,
            endpoint,
            stall_timeout: self.stall_timeout,
            slots: self.max_concurrent.map(Semaphore::new),
            catalogue: OnceLock::new(),
            learned: Mutex::default(),
        };
        Ok(Provider { server: Arc::new(server), key: self.key })
    }
}

/// Keys pasted from files often end in a newline.
fn secret(key: &str) -> Option<Arc<SecretString>> {
    let key = key.trim();
    (!key.is_empty()).then(|| Arc::new(key.into()))
}
