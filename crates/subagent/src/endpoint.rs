//! Where the gateway listens, and the token that admits its clients.

use std::fmt;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};

use subagent_gateway::{BoundGateway, Gateway};
use subagent_wiring::Config;

use crate::{Error, Result, Subagent};

const TOKEN_FILE: &str = "gateway-token";

/// How the gateway listens, for [`Builder::gateway`](crate::Builder::gateway). It is always on loopback.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Listen {
    port: Option<u16>,
    hosts: Vec<String>,
    workspaces: Vec<PathBuf>,
    is_private: bool,
}

impl Listen {
    /// Takes any free port, with a token that lasts for this process and is stored nowhere.
    pub fn private() -> Self {
        Self { port: Some(0), is_private: true, ..Self::default() }
    }

    /// Chooses the port. Zero takes any free one. The default is the config's `gateway.port`, which is 18790.
    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// Also answers to this host name, such as a reverse proxy's.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// Lets clients choose `folder`, or any folder inside it, as the workspace of their runs.
    pub fn allow_workspace(mut self, folder: impl Into<PathBuf>) -> Self {
        self.workspaces.push(folder.into());
        self
    }

    pub(crate) fn bind(self, config: &Config) -> Result<(BoundGateway, Endpoint)> {
        let settings = config.gateway()?;
        let port = self.port.unwrap_or(settings.port);
        let cannot_listen = |source| Error::Listen { port, source };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let token = match &settings.token {
            _ if self.is_private => new_token(),
            Some(token) => token.clone(),
            None if config.has_home() => stored_token(config.home())?,
            None => new_token(),
        };
        let mut gateway = Gateway::new(&token);
        for host in self.hosts {
            gateway = gateway.allow_host(host);
        }
        for path in self.workspaces {
            match path.canonicalize() {
                Ok(folder) => gateway = gateway.allow_workspace(folder),
                Err(source) => return Err(Error::File { path, source }),
            }
        }
        // A configured token may be in use elsewhere, so it stays out of whatever shows the link.
        let login_link = settings.token.is_none().then(|| gateway.login_link(address));
        Ok((gateway.bind(listener), Endpoint { address, token, login_link }))
    }
}

/// How clients reach the gateway.
#[derive(Clone)]
#[non_exhaustive]
pub struct Endpoint {
    /// The address on loopback.
    pub address: SocketAddr,
    /// The bearer token: the config's, else one that is kept in the home folder, else one that lasts for this process.
    pub token: String,
    /// A link that logs a browser in. It holds the token, so there is none for a token from the config.
    pub login_link: Option<String>,
}

impl Endpoint {
    /// The base URL, such as `http://127.0.0.1:18790`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

/// Leaves out the token.
impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Endpoint").field("address", &self.address).finish_non_exhaustive()
    }
}

impl Subagent {
    /// How clients reach the gateway, if the builder was given [one](crate::Builder::gateway).
    pub fn endpoint(&self) -> Option<&Endpoint> {
        self.0.endpoint.as_ref()
    }
}

fn new_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// The token in the home folder, made at the first start. It is kept, so that clients and pages outlive a restart.
fn stored_token(home: &Path) -> Result<String> {
    let path = home.join(TOKEN_FILE);
    let text =
        match create_unless_present(home, &path).and_then(|()| std::fs::read_to_string(&path)) {
            Ok(text) => text,
            Err(source) => return Err(Error::File { path, source }),
        };
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Err(Error::EmptyToken(path)),
        token => Ok(token.to_owned()),
    }
}

fn create_unless_present(home: &Path, path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    std::fs::create_dir_all(home)?;
    // Only its owner can read a temporary file.
    let mut file = tempfile::NamedTempFile::new_in(home)?;
    writeln!(file, "{}", new_token())?;
    match file.persist_noclobber(path) {
        // Of two servers that start at once, both use the winner's.
        Err(lost) if !path.exists() => Err(lost.error),
        _ => Ok(()),
    }
}
