use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::{AddressGuard, Connection, browser, connection};

/// Shorter values, such as `true` or a port, are not taken for credentials.
const SHORTEST_SECRET: usize = 8;

/// How to reach an MCP server. Nothing starts before [`connect`](Self::connect).
#[derive(Clone)]
pub struct Server {
    pub(crate) name: String,
    pub(crate) address: Address,
    pub(crate) args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) description: Option<String>,
    pub(crate) connect_timeout: Duration,
    pub(crate) call_timeout: Option<Duration>,
}

#[derive(Clone)]
pub(crate) enum Address {
    Command(PathBuf),
    Url(String),
}

/// A server that did not start, or did not list its tools in time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("MCP server `{server}` is not available: {cause}")]
#[non_exhaustive]
pub struct ConnectError {
    /// The server's name.
    pub server: String,
    /// What went wrong, and the end of the server's standard error.
    pub cause: String,
}

impl Server {
    /// A program that speaks MCP on its standard input and output.
    pub fn stdio(name: impl Into<String>, command: impl Into<PathBuf>) -> Self {
        Self::new(name.into(), Address::Command(command.into()))
    }

    /// A server that speaks streamable HTTP at `url`.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(name.into(), Address::Url(url.into()))
    }

    fn new(name: String, address: Address) -> Self {
        Self {
            name,
            address,
            args: Vec::new(),
            env: BTreeMap::new(),
            cwd: None,
            headers: BTreeMap::new(),
            description: None,
            connect_timeout: Duration::from_secs(30),
            call_timeout: None,
        }
    }

    /// Adds arguments for the program.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets a variable for the program, which otherwise inherits only basics such as `PATH` and `HOME`.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sets the program's working folder. The default is this process's.
    #[must_use]
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cwd = Some(folder.into());
        self
    }

    /// Sets a header for each HTTP request.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Says what the server is for. [`Connection::summary`] uses it in place of the server's own words.
    #[must_use]
    pub fn description(mut self, text: impl Into<String>) -> Self {
        self.description = Some(text.into());
        self
    }

    /// Sets how long the server may take to start and list its tools. The default is 30 seconds.
    #[must_use]
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Sets the timeout that the server's tools declare to the runtime.
    #[must_use]
    pub fn call_timeout(mut self, timeout: Duration) -> Self {
        self.call_timeout = Some(timeout);
        self
    }

    /// The server's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Starts the server, once for all runs, and returns when its tools are known.
    ///
    /// They are named `mcp__<server>__<tool>`, in the set `mcp_<server>`.
    pub async fn connect(&self) -> Result<Connection, ConnectError> {
        connection::connect(self).await
    }

    /// Takes the server for Playwright's, and returns its page tools as `browser_*`, in the set `browser`.
    ///
    /// Each run that calls one gets a server and a browser of its own, until the run ends. If the server is a
    /// program, `guard` decides on each TCP connection of that browser. If it is a URL, `guard` decides only on the
    /// URLs that the model gives.
    pub async fn connect_browser(&self, guard: AddressGuard) -> Result<Connection, ConnectError> {
        browser::connect(self, guard).await
    }

    pub(crate) fn unavailable(&self, cause: impl ToString) -> ConnectError {
        ConnectError { server: self.name.clone(), cause: self.redact(cause.to_string()) }
    }

    /// Failures are shown to models, and may quote what the server was given.
    pub(crate) fn redact(&self, text: String) -> String {
        let url = match &self.address {
            Address::Url(url) => reqwest::Url::parse(url).ok(),
            Address::Command(_) => None,
        };
        let in_url = url.iter().flat_map(|url| [url.query(), url.password(), Some(url.path())]);
        let tokens = self.headers.values().filter_map(|value| value.split_whitespace().last());
        let secrets = self.env.values().map(String::as_str).chain(tokens).chain(in_url.flatten());
        let mut secrets: Vec<_> =
            secrets.filter(|secret| secret.len() >= SHORTEST_SECRET).collect();
        // Longest first, in case one secret contains another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(text, |text, secret| text.replace(secret, "[hidden]"))
    }
}

/// Leaves out all that may hold a credential.
impl fmt::Debug for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Server").field("name", &self.name).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_contains_another_is_hidden_whole() {
        let url = "postgres://me:word@db.test";
        let server = Server::stdio("db", "db").env("DRIVER", "postgres").env("URL", url);
        assert_eq!(server.unavailable(format!("cannot open {url}")).cause, "cannot open [hidden]");
    }

    #[tokio::test]
    async fn a_timeout_that_no_clock_can_hold_means_none() {
        let server = Server::stdio("db", "/no/such/program").connect_timeout(Duration::MAX);
        let cause = server.connect().await.unwrap_err().cause;
        assert!(cause.starts_with("cannot start /no/such/program"), "{cause}");
    }
}
