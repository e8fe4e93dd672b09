//! Scopes for addresses, such as `domain:example.com`.

use super::Doubt;
use crate::entry::{fits, fold};

/// A restriction also covers the names below its own, and one with a port or a path covers the whole host.
pub(super) fn matches(scope: &str, host: &str, doubt: Doubt) -> bool {
    let scope = fold(scope);
    let mut scope = scope.strip_prefix("domain:").unwrap_or(&scope).trim_start();
    if doubt == Doubt::Matches {
        scope = host_in(scope);
        // Hosts arrive in Punycode, which this scope is not in.
        if !scope.is_ascii() {
            return host.contains("xn--");
        }
    }
    let scope = scope.trim_end_matches('.');
    if scope == "*" {
        return true;
    }
    let below = scope.strip_prefix("*.");
    let host = fold(host);
    let mut labels = host.trim_end_matches('.').rsplit('.');
    let mut wanted = below.unwrap_or(scope).rsplit('.');
    if !wanted.all(|pattern| labels.next().is_some_and(|label| fits(pattern, label))) {
        return false;
    }
    match (below, labels.next()) {
        (Some(_), further) => further.is_some(),
        (None, further) => further.is_none() || doubt == Doubt::Matches,
    }
}

/// The host of a scope that is written as an address, or with a leading dot as a cookie's domain is.
fn host_in(address: &str) -> &str {
    let rest = match address.split_once("://") {
        Some((scheme, rest)) if !scheme.contains(['/', '?', '#']) => rest,
        _ => address,
    };
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    let end = if host.starts_with('[') { host.find(']').map(|at| at + 1) } else { host.find(':') };
    host[..end.unwrap_or(host.len())].trim_start_matches('.')
}
