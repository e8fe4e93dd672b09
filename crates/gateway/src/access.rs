//! Who may ask: the token, and the `Host` and `Origin` checks that keep other sites' pages out.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::error::{ApiError, Result};
use crate::gateway::App;
use crate::pages;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "[::1]"];
const COOKIE_SECONDS: u32 = 30 * 24 * 60 * 60;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

pub(crate) struct Access {
    token: String,
    /// Stands for the token in a browser, whatever characters the token has.
    cookie: String,
    hosts: Vec<String>,
}

impl Access {
    pub(crate) fn new(token: &str) -> Self {
        let token = token.trim().to_owned();
        let cookie = digest(&format!("subagent cookie {token}"));
        Self { token, cookie, hosts: LOOPBACK.map(String::from).into() }
    }

    /// Only the name is compared, so a scheme or a port that comes with it is left out.
    pub(crate) fn allow_host(&mut self, given: &str) {
        let uri = given.trim().parse::<Uri>().ok();
        self.hosts.push(uri.as_ref().and_then(Uri::host).unwrap_or(given).to_owned());
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    /// A page from a name that an attacker has pointed at loopback fails on `Host`, and any other site's on `Origin`.
    fn check_source(&self, headers: &HeaderMap) -> Result<()> {
        let refuse = |name, problem| Err(ApiError::about(StatusCode::FORBIDDEN, name, problem));
        let is_ours = |host: &Authority| {
            !host.as_str().contains('@')
                && self.hosts.iter().any(|name| name.eq_ignore_ascii_case(host.host()))
        };
        let Some(host) = host(headers).filter(is_ours) else {
            return refuse("Host", "is not a name of this server; add it with --allow-host");
        };
        let origin = text(headers, header::ORIGIN).and_then(|origin| origin.split_once("://"));
        let is_same = matches!(origin, Some(("http" | "https", from)) if host == *from);
        if headers.contains_key(header::ORIGIN) && !is_same {
            return refuse("Origin", "is another site; only this server's own pages may call it");
        }
        Ok(())
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        if let Some(value) = headers.get(header::AUTHORIZATION) {
            let parts = str::from_utf8(value.as_bytes()).ok().and_then(|text| text.split_once(' '));
            return parts.is_some_and(|(scheme, token)| {
                scheme.eq_ignore_ascii_case("bearer") && self.matches(token, &self.token)
            });
        }
        let name = cookie_name(headers);
        let lines = headers.get_all(header::COOKIE).iter();
        let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let mut cookies =
            pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        cookies.any(|(given, value)| given == name && self.matches(value, &self.cookie))
    }

    fn matches(&self, given: &str, secret: &str) -> bool {
        !self.token.is_empty() && given.trim().as_bytes().ct_eq(secret.as_bytes()).into()
    }

    /// The `Set-Cookie` header that `token` earns.
    pub(crate) fn log_in(
        &self,
        token: &str,
        headers: &HeaderMap,
    ) -> Result<[(HeaderName, String); 1]> {
        if !self.matches(token, &self.token) {
            return Err(ApiError::about(StatusCode::UNAUTHORIZED, "token", "is wrong"));
        }
        Ok(set_cookie(headers, &self.cookie, COOKIE_SECONDS))
    }
}

pub(crate) fn log_out(headers: &HeaderMap) -> [(HeaderName, String); 1] {
    set_cookie(headers, "", 0)
}

pub(crate) fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn set_cookie(headers: &HeaderMap, value: &str, seconds: u32) -> [(HeaderName, String); 1] {
    let name = cookie_name(headers);
    let cookie = format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict");
    [(header::SET_COOKIE, cookie)]
}

/// Cookies know no ports, so two gateways on one machine would log each other out.
fn cookie_name(headers: &HeaderMap) -> String {
    format!("subagent_{}", host(headers).and_then(|host| host.port_u16()).unwrap_or(0))
}

fn host(headers: &HeaderMap) -> Option<Authority> {
    text(headers, header::HOST)?.parse().ok()
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Whether a path is the health check or part of the login, which needs its scripts and styles.
pub(crate) fn is_open(path: &str) -> bool {
    matches!(path, "/healthz" | "/login" | "/v1/login") || path.starts_with("/assets/")
}

/// Stands before every route, so that a new one is closed unless it is listed as open.
pub(crate) async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (path, headers) = (request.uri().path(), request.headers());
    let mut response = match app.access.check_source(headers) {
        Err(refusal) => refusal.into_response(),
        Ok(()) if is_open(path) || app.access.admits(headers) => next.run(request).await,
        Ok(()) if pages::is_page(path) => pages::login_needed(),
        Ok(()) => {
            let problem = "is missing or wrong; send `Bearer` and the gateway's token";
            ApiError::about(StatusCode::UNAUTHORIZED, "Authorization", problem).into_response()
        }
    };
    let protections = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in protections {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
    }

    #[test]
    fn only_our_own_names_and_pages_pass() {
        let mut access = Access::new("t");
        access.allow_host("agents.example");
        for host in ["localhost", "LocalHost:80", "127.0.0.1:9", "[::1]:9", "agents.example"] {
            let sent = headers(&[("host", host), ("origin", &format!("http://{host}"))]);
            assert!(access.check_source(&sent).is_ok(), "{host}");
        }
        for host in ["other.example", "localhost.other.example", "a@localhost", ""] {
            assert!(access.check_source(&headers(&[("host", host)])).is_err(), "{host}");
        }
        for origin in ["null", "http://localhost:2", "http://other.example", "file://localhost:1"] {
            let sent = headers(&[("host", "localhost:1"), ("origin", origin)]);
            assert!(access.check_source(&sent).is_err(), "{origin}");
        }
    }

    #[test]
    fn a_name_may_be_allowed_with_its_port_or_as_an_address() {
        for given in ["agents.example:8443", "https://Agents.Example:8443/"] {
            let mut access = Access::new("t");
            access.allow_host(given);
            let passes = |host| access.check_source(&headers(&[("host", host)])).is_ok();
            assert!(passes("agents.example:8443") && !passes("other.example:8443"), "{given}");
        }
    }

    #[test]
    fn a_blank_token_admits_no_one() {
        let access = Access::new(" ");
        assert!(!access.admits(&headers(&[("authorization", "Bearer ")])));
        assert!(!access.admits(&headers(&[("cookie", &format!("subagent_0={}", access.cookie))])));
        assert!(access.log_in("", &HeaderMap::new()).is_err());
    }
}
