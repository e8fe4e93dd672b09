//! Where requests go, and the headers that they carry.

use std::net::IpAddr;
use std::sync::OnceLock;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url, redirect};
use secrecy::{ExposeSecret, SecretString};

use crate::failure::{Failure, causes};
use crate::{ProviderError, Wire};

pub(crate) struct Endpoint {
    pub(crate) url: Url,
    wire: Wire,
    headers: HeaderMap,
    client: OnceLock<Result<Client, String>>,
}

impl Endpoint {
    pub(crate) fn new(
        wire: Wire,
        base_url: &str,
        extra_headers: &[(String, SecretString)],
    ) -> Result<Self, ProviderError> {
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if wire == Wire::Messages {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        }
        for (name, value) in extra_headers {
            let header = HeaderName::try_from(name).ok().zip(sensitive(value.expose_secret()));
            let (name, value) = header.ok_or_else(|| ProviderError::Header(name.clone()))?;
            headers.insert(name, value);
        }
        Ok(Self { url: call_url(wire, base_url)?, wire, headers, client: OnceLock::new() })
    }

    /// The URL without the parts that can hold a credential.
    pub(crate) fn address(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    /// The URL of another route of the same API, such as `/v1/models`.
    pub(crate) fn beside_calls(&self, route: &str) -> Url {
        self.with_path(&format!("{}/{route}", self.base_path()))
    }

    /// The URL of a route that is outside `/v1`, such as `/props`.
    pub(crate) fn below_root(&self, route: &str) -> Url {
        self.with_path(&format!("{}/{route}", self.base_path().trim_end_matches("/v1")))
    }

    fn base_path(&self) -> &str {
        self.url.path().trim_end_matches(call_route(self.wire))
    }

    fn with_path(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(path);
        url
    }

    /// The configured values that a server's words must not give away.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let headers = self.headers.values().filter(|value| value.is_sensitive());
        let tokens = headers.filter_map(|value| value.to_str().ok()?.split(' ').next_back());
        let query = self.url.query_pairs().map(|(_, value)| value.into_owned());
        tokens.chain(self.url.password()).map(str::to_owned).chain(query).collect()
    }

    pub(crate) fn headers(&self, key: Option<&SecretString>) -> Result<HeaderMap, Failure> {
        let mut headers = self.headers.clone();
        if let Some(key) = key.map(ExposeSecret::expose_secret) {
            let (name, value) = match self.wire {
                Wire::Messages => (HeaderName::from_static("x-api-key"), sensitive(key)),
                _ => (AUTHORIZATION, sensitive(&format!("Bearer {key}"))),
            };
            let unsendable = "the API key has a line break or a control character; copy it again";
            headers.entry(name).or_insert(value.ok_or_else(|| Failure::permanent(unsendable))?);
        }
        Ok(headers)
    }

    pub(crate) fn client(&self) -> Result<&Client, Failure> {
        let client = self.client.get_or_init(|| {
            // A redirect would carry the key to wherever it points.
            let mut builder = Client::builder()
                .redirect(redirect::Policy::none())
                .user_agent(concat!("subagent/", env!("CARGO_PKG_VERSION")));
            if is_loopback(&self.url) {
                builder = builder.no_proxy();
                if self.url.scheme() == "http" {
                    // Reading the system's roots takes longer than a whole local call.
                    builder = builder.tls_certs_only([]);
                }
            }
            builder.build().map_err(causes)
        });
        client.as_ref().map_err(|cause| Failure::permanent("cannot set up HTTP").quoting(cause))
    }
}

fn sensitive(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn call_route(wire: Wire) -> &'static str {
    match wire {
        Wire::ChatCompletions => "/chat/completions",
        Wire::Responses => "/responses",
        Wire::Messages => "/messages",
    }
}

fn call_url(wire: Wire, base_url: &str) -> Result<Url, ProviderError> {
    let mut url =
        Url::parse(base_url).map_err(|error| ProviderError::BaseUrl(error.to_string()))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(ProviderError::BaseUrl("it must start with http:// or https://".into()));
    }
    let route = call_route(wire);
    let base = url.path().trim_end_matches('/').trim_end_matches(route);
    // By custom, Anthropic-style base URLs leave the version out. Ollama's own address does too.
    let unversioned = match wire {
        Wire::Messages => !base.ends_with("/v1"),
        _ => base.is_empty() && url.port() == Some(11434),
    };
    let path = format!("{base}{}{route}", if unversioned { "/v1" } else { "" });
    url.set_path(&path);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base_urls_work_as_people_write_them() {
        for (wire, base, expected) in [
            (Wire::Messages, "https://a.test", "https://a.test/v1/messages"),
            (Wire::Messages, "https://a.test/v1/", "https://a.test/v1/messages"),
            (Wire::Messages, "https://a.test/claude", "https://a.test/claude/v1/messages"),
            (Wire::Responses, " https://a.test/v1?v=2", "https://a.test/v1/responses?v=2"),
            (Wire::Responses, "https://a.test/v1/responses", "https://a.test/v1/responses"),
            (Wire::Responses, "http://a.test:11434", "http://a.test:11434/v1/responses"),
        ] {
            assert_eq!(call_url(wire, base).unwrap().as_str(), expected);
        }
        assert!(call_url(Wire::Responses, "localhost:8080/v1").is_err());
    }
}
