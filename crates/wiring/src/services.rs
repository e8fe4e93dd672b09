use std::sync::Arc;

use futures_util::future::join_all;
use subagent_exec::Shell;
use subagent_plan::Agent;

use crate::ConfigError;
use crate::model_source::Models;
use crate::optional::acp::Acp;
use crate::optional::mcp::Connection;
use crate::optional::telemetry::Telemetry;

/// The MCP servers, the models and the sandbox of a wired runtime. Clones share them.
#[derive(Clone)]
pub struct Services(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) agents: Vec<Agent>,
    pub(crate) models: Arc<Models>,
    pub(crate) shell: Shell,
    pub(crate) telemetry: Option<Telemetry>,
    pub(crate) acp: Acp,
    pub(crate) mcp: Vec<McpOutcome>,
    /// Where the config has a credential that is too ordinary to be masked.
    pub(crate) unmasked: Vec<String>,
}

pub(crate) struct McpOutcome {
    pub(crate) name: String,
    pub(crate) connection: Result<Connection, String>,
    pub(crate) tool_count: usize,
}

impl Services {
    /// Ends the MCP servers and sends the last spans, and waits for that.
    pub async fn close(&self) {
        let connections = self.0.mcp.iter().filter_map(|server| server.connection.as_ref().ok());
        let spans = join_all(self.0.telemetry.iter().map(Telemetry::close));
        tokio::join!(join_all(connections.map(Connection::close)), spans);
    }

    /// Downloads and loads the embedded model if `name` means it, so that no run's clock counts that.
    pub async fn prepare_model(&self, name: &str) -> Result<(), ConfigError> {
        match self.0.models.is_local(name) {
            true => self.0.models.local.prepare().await.map_err(ConfigError::Choice),
            false => Ok(()),
        }
    }
}
