//! Reads a connection URL as libpq does. No message here quotes the URL, which may hold a password.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::failure::{bad_url, with_sources};
use super::tls::TlsOptions;
use crate::StoreError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_PORT: u16 = 5432;

/// The driver knows only some values of the first, and none of the rest.
const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

pub(super) struct Target {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// For all hosts together, with the handshake and the login.
    pub(super) connect_timeout: Duration,
    /// The URL without its user, password and parameters.
    pub(super) place: String,
}

impl Target {
    pub(super) fn parse(
        url: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, StoreError> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let (mut config, mut given) = split(url.trim())?;
        fill_in(&mut config, variable);
        let [mode, mut roots, certificate, key] = TLS_PARAMETERS.map(|name| {
            given.remove(name).or_else(|| variable(&format!("PG{}", name.to_uppercase())))
        });
        if roots.is_none() {
            let usual = variable("HOME").map(|home| format!("{home}/.postgresql/root.crt"));
            roots = usual.filter(|path| Path::new(path).exists());
        }
        let (mode, tls) = TlsOptions { mode, roots, certificate, key }.connector()?;
        let is_local = config.get_hostaddrs().is_empty()
            && !config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
        config.ssl_mode(if is_local { SslMode::Disable } else { mode });
        let for_each_host = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        config.connect_timeout(for_each_host);
        let connect_timeout = for_each_host.saturating_mul(config.get_hosts().len() as u32);
        Ok(Self { place: place(&config), config, tls, connect_timeout })
    }
}

/// The driver's part of the URL, and the TLS parameters.
fn split(url: &str) -> Result<(Config, HashMap<&str, String>), StoreError> {
    let is_ours = |scheme: &str| {
        ["postgres", "postgresql"].iter().any(|ours| ours.eq_ignore_ascii_case(scheme))
    };
    let Some((_, rest)) = url.split_once("://").filter(|(scheme, _)| is_ours(scheme)) else {
        return Err(bad_url("it must start with postgres:// or postgresql://"));
    };
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    // Otherwise part of a password would be taken for the host, and shown.
    if address.matches('@').count() > 1 || query.contains('@') {
        return Err(bad_url("in a user name, password or parameter, write @ as %40 and ? as %3F"));
    }
    let mut tls = HashMap::new();
    let mut others = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        match parameter.split_once('=') {
            Some((name, value)) if TLS_PARAMETERS.contains(&name) => {
                tls.insert(name, percent_decode_str(value).decode_utf8_lossy().into_owned());
            }
            _ => others.push(parameter),
        }
    }
    match format!("postgres://{address}?{}", others.join("&")).parse() {
        Ok(config) => Ok((config, tls)),
        // The driver's own message could quote a piece of the password.
        Err(_) if query.contains("password=") => {
            Err(bad_url("it has an unknown or malformed part; in a password, write & as %26"))
        }
        Err(error) => Err(bad_url(with_sources(&error))),
    }
}

fn fill_in(config: &mut Config, variable: impl Fn(&str) -> Option<String>) {
    if config.get_hosts().is_empty() {
        let addresses: Vec<_> = config.get_hostaddrs().iter().map(ToString::to_string).collect();
        if addresses.is_empty() {
            let sockets = if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "/tmp" };
            config.host(variable("PGHOST").unwrap_or_else(|| sockets.into()));
        }
        for address in addresses {
            config.host(address);
        }
    }
    if let (None, Some(user)) = (config.get_user(), variable("PGUSER")) {
        config.user(user);
    }
    if let (None, Some(password)) = (config.get_password(), variable("PGPASSWORD")) {
        config.password(password);
    }
    if let (None, Some(database)) = (config.get_dbname(), variable("PGDATABASE")) {
        config.dbname(database);
    }
    if config.get_application_name().is_none() {
        config.application_name("subagent");
    }
}

fn place(config: &Config) -> String {
    let ports = config.get_ports();
    let hosts = config.get_hosts().iter().enumerate().map(|(index, host)| {
        let port = ports.get(index).or(ports.first()).unwrap_or(&DEFAULT_PORT);
        match host {
            Host::Tcp(name) if name.contains(':') => format!("[{name}]:{port}"),
            Host::Tcp(name) => format!("{name}:{port}"),
            #[cfg(unix)]
            Host::Unix(folder) => {
                format!("{}:{port}", folder.to_string_lossy().replace('/', "%2F"))
            }
        }
    });
    format!(
        "postgres://{}/{}",
        hosts.collect::<Vec<_>>().join(","),
        config.get_dbname().unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_names_hosts_and_database_only() {
        for (url, place) in [
            ("postgres://me:secret@db/agents?sslmode=require", "postgres://db:5432/agents"),
            (" PostgreSQL://[::1]:1,b:2/x?password=secret\n", "postgres://[::1]:1,b:2/x"),
            ("postgres:///x?host=/run/db", "postgres://%2Frun%2Fdb:5432/x"),
        ] {
            assert_eq!(Target::parse(url, |_| None).unwrap().place, place);
        }
    }

    #[test]
    fn a_bad_url_is_explained_without_its_password() {
        for (url, reason) in [
            ("host=db password=secret", "must start with"),
            ("postgres://me:a@secret@db/x", "%40"),
            ("postgres://me:secret?a@db/x", "%3F"),
            ("postgres://db/x?password=a@secret", "%40"),
            ("postgres://db/x?password=a&secret=b", "%26"),
            ("postgres://me:secret/x", "port"),
            ("postgres://me:secret@db/x?colour=red", "colour"),
            ("postgres://me:secret@db/x?sslmode=yes", "verify-full"),
            ("postgres://me:secret@db/x?sslmode=verify-ca", "needs sslrootcert"),
            ("postgres://me:secret@db/x?sslmode=require&sslrootcert=system", "verify-full"),
            ("postgres://me:secret@db/x?sslrootcert=no%20such.crt", "no such.crt"),
            ("postgres://me:secret@db/x?sslcert=a.crt", "sslkey"),
        ] {
            let error = Target::parse(url, |_| None).err().unwrap().to_string();
            assert!(error.contains(reason) && !error.contains("secret"), "{url}: {error}");
        }
    }

    #[test]
    fn the_environment_fills_in_what_the_url_leaves_out() {
        let variable = |name: &str| match name {
            "PGPASSWORD" => Some("outer".into()),
            "PGSSLMODE" => Some("require".into()),
            _ => None,
        };
        let read = |url| {
            let config = Target::parse(url, variable).unwrap().config;
            (config.get_password().unwrap().to_vec(), config.get_ssl_mode())
        };
        assert_eq!(read("postgres://me@db/x"), (b"outer".into(), SslMode::Require));
        assert_eq!(
            read("postgres://me:a%40b@db/x?sslmode=disable"),
            (b"a@b".into(), SslMode::Disable)
        );
    }
}
