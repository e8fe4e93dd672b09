use std::convert::Infallible;
use std::sync::Arc;

use subagent_address_guard::AddressGuard;
use subagent_protocol::Tool;

use crate::error::Result;
use crate::reader::Entry;

pub(crate) enum Server {}

pub(crate) enum Connection {}

pub(crate) fn server(_: &str, entry: &Entry) -> Result<Server> {
    Err(entry.unusable("this build lacks the Cargo feature `mcp`"))
}

impl Server {
    pub(crate) async fn connect(&self) -> Result<Connection, Infallible> {
        match *self {}
    }

    pub(crate) async fn connect_browser(&self, _: AddressGuard) -> Result<Connection, Infallible> {
        match *self {}
    }
}

impl Connection {
    pub(crate) fn summary(&self) -> &str {
        match *self {}
    }

    pub(crate) fn tools(&self) -> Vec<Arc<dyn Tool>> {
        match *self {}
    }

    pub(crate) async fn close(&self) {}
}
