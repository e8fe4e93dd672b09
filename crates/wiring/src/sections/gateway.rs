//! `gateway`.

use std::fmt;

use crate::error::Result;
use crate::reader::Entry;

const DEFAULT_PORT: u16 = 18790;

/// Where the gateway listens, and whom it admits.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gateway {
    /// The port on loopback. Zero means any free one.
    pub port: u16,
    /// The token that clients must show, if one is configured.
    pub token: Option<String>,
}

impl fmt::Debug for Gateway {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Gateway").field("port", &self.port).finish_non_exhaustive()
    }
}

pub(crate) fn read(root: &Entry) -> Result<Gateway> {
    let skipped = "mode bind customBindHost controlUi tailscale remote reload tls http nodes \
                   trustedProxies allowRealIpFallback tools push channelHealthCheckMinutes \
                   publicOrigin portals cliAgents terminal roles";
    let gateway = root.get("gateway").section("port auth", skipped)?;
    let skipped = "mode password allowTailscale rateLimit trustedProxy identityScopes";
    let token = gateway.get("auth").section("token", skipped)?.get("token").secret();
    let port = gateway.get("port").integer(0..=u16::MAX.into())?;
    Ok(Gateway { port: port.unwrap_or(DEFAULT_PORT), token: token? })
}
