//! One MCP session, from its handshake to the end of its process.

use std::error::Error;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, JsonObject,
    ProtocolVersion, Tool,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::{Peer, RoleClient, ServiceError};
use subagent_process::Process;
use tokio::time::timeout;

use crate::output::{self, Reply};
use crate::server::Address;
use crate::{ConnectError, Server};

/// A server that answers in plain JSON holds one request open for each call.
const OPEN_REQUESTS: usize = 256;
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const CAUSE_BYTES: usize = 1000;

type Service = RunningService<RoleClient, ClientConfig>;

pub(crate) struct Session {
    pub(crate) tools: Vec<Tool>,
    peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
    process: Option<Process>,
    is_broken: AtomicBool,
}

impl Session {
    pub(crate) async fn open(server: &Server) -> Result<Self, ConnectError> {
        let mut process = None;
        let cause = match timeout(server.connect_timeout, start(server, &mut process)).await {
            Ok(Ok((service, tools))) => {
                let (peer, service) = (service.peer().clone(), Mutex::new(Some(service)));
                return Ok(Self { tools, peer, service, process, is_broken: false.into() });
            }
            Ok(Err(cause)) => cause,
            Err(_) => format!("it did not list its tools within {:?}", server.connect_timeout),
        };
        Err(server.unavailable(cause + &last_words(process.as_ref()).await))
    }

    pub(crate) fn is_alive(&self) -> bool {
        !(self.is_broken.load(Ordering::SeqCst)
            || self.peer.is_transport_closed()
            || self.process.as_ref().is_some_and(Process::has_exited))
    }

    /// What the server says about itself.
    pub(crate) fn description(&self) -> Option<String> {
        let info = self.peer.peer_info()?;
        let described = info.server_info.as_ref().and_then(|server| server.description.clone());
        described.or_else(|| info.instructions.clone())
    }

    /// Sends the call once. Dropping the future tells the server to cancel it.
    pub(crate) async fn call(&self, server: &Server, tool: &str, arguments: JsonObject) -> Reply {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let failure = match self.peer.call_tool(request).await {
            Ok(result) => return output::render(result),
            Err(ServiceError::McpError(error)) => format!("answered: {}", error.message),
            Err(error @ (ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                self.is_broken.store(true, Ordering::SeqCst);
                format!(
                    "was lost during the call, which may or may not have taken effect and was not \
                     repeated. The next call connects anew. Cause: {}{}",
                    explain(&error),
                    last_words(self.process.as_ref()).await,
                )
            }
            Err(error) => format!("gave no usable answer: {}", explain(&error)),
        };
        Err(format!("MCP server `{}` {}", server.name, server.redact(failure)))
    }

    pub(crate) async fn close(&self) {
        let service = self.service.lock().take();
        if let Some(mut service) = service {
            service.close_with_timeout(CLOSE_TIMEOUT).await.ok();
        }
        if let Some(process) = &self.process {
            process.stop().await;
        }
    }
}

async fn last_words(process: Option<&Process>) -> String {
    match process {
        Some(process) => process.last_words().await,
        None => String::new(),
    }
}

/// The process is left with the caller, who needs its last words also after a timeout.
async fn start(
    server: &Server,
    process: &mut Option<Process>,
) -> Result<(Service, Vec<Tool>), String> {
    // Most servers expect `initialize`, and old ones crash on anything else. The newest refuse it.
    let service = match greet(server, process, ClientLifecycleMode::Initialize).await? {
        Err(refusal @ ClientInitializeError::JsonRpcError(_)) => {
            let preferred_versions = vec![ProtocolVersion::LATEST];
            let discover = ClientLifecycleMode::Discover { preferred_versions };
            greet(server, process, discover).await?.or(Err(refusal))
        }
        greeted => greeted,
    };
    let service = service.map_err(|error| match &error {
        ClientInitializeError::TransportError { error, .. } => explain(&*error.error),
        _ => explain(&error),
    })?;
    if service.peer_info().is_some_and(|info| info.capabilities.tools.is_none()) {
        return Ok((service, Vec::new()));
    }
    let tools = service.list_all_tools().await.map_err(|error| explain(&error))?;
    Ok((service, tools))
}

async fn greet(
    server: &Server,
    process: &mut Option<Process>,
    lifecycle: ClientLifecycleMode,
) -> Result<Result<Service, ClientInitializeError>, String> {
    let identity = Implementation::new("subagent", env!("CARGO_PKG_VERSION"));
    let mut client = ClientConfig::new(ClientCapabilities::default(), identity);
    client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
    match &server.address {
        Address::Command(program) => {
            let mut command = Process::command(program);
            command.args(&server.args).envs(&server.env);
            if let Some(folder) = &server.cwd {
                command.current_dir(folder);
            }
            let (started, pipes) = Process::spawn(command).map_err(|error| {
                let folder = server.cwd.as_ref().map(|cwd| format!(" in {}", cwd.display()));
                format!("cannot start {}{}: {error}", program.display(), folder.unwrap_or_default())
            })?;
            *process = Some(started);
            Ok(serve_client_with_lifecycle(client, pipes, lifecycle).await)
        }
        Address::Url(url) => {
            Ok(serve_client_with_lifecycle(client, http(server, url)?, lifecycle).await)
        }
    }
}

fn http(
    server: &Server,
    url: &str,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let mut config =
        StreamableHttpClientTransportConfig::with_uri(url).max_concurrent_requests(OPEN_REQUESTS);
    for (name, value) in &server.headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
        let (name, mut value) =
            header.ok_or_else(|| format!("the header {name:?} is not valid"))?;
        value.set_sensitive(true);
        config.custom_headers.insert(name, value);
    }
    // Only these two keep the body, and another origin must not get the headers.
    let redirects = reqwest::redirect::Policy::custom(|attempt| {
        let is_near = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
        if is_near && keeps_body && attempt.previous().len() < 5 {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    // Reusing a connection whose event stream was left unread would stall the next request.
    let client = reqwest::Client::builder().redirect(redirects).pool_max_idle_per_host(0).build();
    Ok(StreamableHttpClientTransport::with_client(client.map_err(|error| explain(&error))?, config))
}

/// The innermost cause, since the outer ones only name Rust types.
fn explain(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| {
        match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(inner)) => Some(inner),
            _ => error.source(),
        }
    });
    let mut cause = causes.last().unwrap_or(error).to_string();
    cause.truncate(cause.floor_char_boundary(CAUSE_BYTES));
    cause
}
