use std::net::IpAddr;
use std::sync::Arc;

use url::Url;

use crate::PatternError;
use crate::pattern::{Pattern, Place};
use crate::ranges::restriction;

/// The rules on where an agent may connect. The default admits every public address. Cheap to clone.
///
/// An entry of a host list is a name, `*.name` for all below it, or an address, each with an optional `:port`; or a
/// network such as `10.0.0.0/8`.
#[derive(Clone, Debug, Default)]
pub struct AddressGuard {
    allowed: Arc<[Pattern]>,
    only: Option<Arc<[Pattern]>>,
    blocked: Arc<[Pattern]>,
}

/// A host that has passed the checks that need no DNS. Its addresses are still to be checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    host: String,
    place: Place,
    port: u16,
    is_allowed: bool,
}

/// Why a URL or an address may not be reached.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The text is no URL or host, for this reason.
    #[error("not a valid URL ({0}); write it in full, like https://example.com/page")]
    Malformed(String),
    /// The URL has this scheme.
    #[error("only http and https URLs can be opened, not {0}:")]
    Scheme(String),
    /// This host and port are missing from the list that limits hosts.
    #[error("{0} is refused: it is not listed in onlyHosts")]
    NotListed(String),
    /// The host is not on the public internet.
    #[error("{target} is refused: {address} is a {kind} address, and is not listed in allowHosts")]
    #[non_exhaustive]
    NotPublic {
        /// The host and port.
        target: String,
        /// The address that it has.
        address: IpAddr,
        /// `loopback`, `private`, `link-local` or `reserved`.
        kind: &'static str,
    },
    /// This host and port, or an address that it has, is in the list of blocked hosts.
    #[error("{0} is refused: it is listed in blockedHostnames")]
    Blocked(String),
}

impl AddressGuard {
    /// Admits these hosts even where their addresses are not public.
    pub fn allow_hosts(
        mut self,
        hosts: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, PatternError> {
        self.allowed = patterns(hosts)?;
        Ok(self)
    }

    /// Refuses all other hosts, so an empty list refuses everything. It admits no private address by itself.
    pub fn only_hosts(
        mut self,
        hosts: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, PatternError> {
        self.only = Some(patterns(hosts)?);
        Ok(self)
    }

    /// Refuses these hosts whatever the other lists say. They add to those that are blocked already.
    pub fn block_hosts(
        mut self,
        hosts: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, PatternError> {
        self.blocked = [&self.blocked[..], &patterns(hosts)?[..]].concat().into();
        Ok(self)
    }

    /// Checks a URL's scheme and host.
    pub fn check_url(&self, url: &str) -> Result<Target, Refusal> {
        let url = Url::parse(url).map_err(|error| Refusal::Malformed(error.to_string()))?;
        match (url.scheme(), url.host_str(), url.port_or_known_default()) {
            ("http" | "https", Some(host), Some(port)) => self.check_host(host, port),
            (scheme, ..) => Err(Refusal::Scheme(scheme.to_owned())),
        }
    }

    /// Checks a name, or an address in any notation.
    pub fn check_host(&self, host: &str, port: u16) -> Result<Target, Refusal> {
        let place = Place::parse(host).ok_or_else(|| Refusal::Malformed("bad host".into()))?;
        let host = match &place {
            // The final dot decides how a resolver searches, so it stays.
            Place::Name(name) if host.ends_with('.') => format!("{name}."),
            Place::Name(name) => name.clone(),
            Place::Address(address) => address.to_string(),
        };
        let target = Target { is_allowed: lists(&self.allowed, &place, port), host, place, port };
        if lists(&self.blocked, &target.place, port) {
            return Err(Refusal::Blocked(target.to_string()));
        }
        if self.only.as_ref().is_some_and(|only| !lists(only, &target.place, port)) {
            return Err(Refusal::NotListed(target.to_string()));
        }
        if let Place::Address(address) = target.place {
            self.check_address(&target, address)?;
        }
        Ok(target)
    }

    /// Checks one address that DNS gave for `target`. Connect to that address, and do not resolve again.
    pub fn check_address(&self, target: &Target, address: IpAddr) -> Result<(), Refusal> {
        let place = Place::Address(address.to_canonical());
        if lists(&self.blocked, &place, target.port) {
            return Err(Refusal::Blocked(target.to_string()));
        }
        match restriction(address) {
            Some(kind) if !target.is_allowed && !lists(&self.allowed, &place, target.port) => {
                Err(Refusal::NotPublic { target: target.to_string(), address, kind })
            }
            _ => Ok(()),
        }
    }
}

impl Target {
    /// The name or address to resolve, without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The port to connect to.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Whether the host is allowed whatever its addresses are.
    pub fn is_allowed(&self) -> bool {
        self.is_allowed
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.place {
            Place::Address(IpAddr::V6(_)) => write!(formatter, "[{}]:{}", self.host, self.port),
            _ => write!(formatter, "{}:{}", self.host, self.port),
        }
    }
}

fn patterns(hosts: impl IntoIterator<Item: AsRef<str>>) -> Result<Arc<[Pattern]>, PatternError> {
    hosts.into_iter().map(|host| Pattern::new(host.as_ref())).collect()
}

fn lists(patterns: &[Pattern], place: &Place, port: u16) -> bool {
    patterns.iter().any(|pattern| pattern.matches(place, port))
}
