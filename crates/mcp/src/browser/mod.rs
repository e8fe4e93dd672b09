//! Playwright's page tools, with a browser for each run.

mod gate;
mod rules;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::JsonObject;
use subagent_protocol::{RunId, ToolSpec};
use tempfile::TempDir;
use tokio::task::JoinSet;

use self::gate::Gate;
use crate::connection::Backend;
use crate::link::Link;
use crate::output::{Content, Reply};
use crate::server::Address;
use crate::session::Session;
use crate::{AddressGuard, ConnectError, Connection, Server};

/// How Playwright points to a snapshot that it has put in a file.
const SNAPSHOT_LINK: &str = "### Snapshot\n- [Snapshot](";

/// WebRTC would send UDP past the proxy. Chromium and its headless shell spell the switch differently.
const CONFIG: &str = r#"{"browser": {"launchOptions": {"args": [
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp"
]}}}"#;

pub(crate) struct Browser {
    server: Server,
    guard: AddressGuard,
    /// None once closed.
    visits: Mutex<Option<HashMap<RunId, Arc<Visit>>>>,
}

/// One run's server, with the proxy and the output folder of one that we start.
struct Visit {
    link: Link,
    confinement: Option<(Gate, TempDir)>,
}

pub(crate) async fn connect(
    server: &Server,
    guard: AddressGuard,
) -> Result<Connection, ConnectError> {
    if let Some(option) = rules::conflict(server) {
        return Err(server.unavailable(format_args!(
            "--{option} cannot be used, since each run gets an isolated browser behind the \
             address guard; remove it, or give the server another name to use it unguarded"
        )));
    }
    // Listing the tools starts no browser.
    let session = Session::open(server).await?;
    session.close().await;
    let tools = rules::page_tools(&session.tools);
    if tools.is_empty() {
        return Err(server.unavailable(
            "it has none of the tools of @playwright/mcp; give any other server another name",
        ));
    }
    let visits = Mutex::new(Some(HashMap::new()));
    let backend = Backend::Browser(Browser { server: server.clone(), guard, visits });
    let about = Some("Opens and operates web pages.".to_owned());
    Ok(Connection::new(server, "browser", "", about, &tools, backend))
}

impl Browser {
    pub(crate) async fn call(&self, run: &RunId, spec: &ToolSpec, arguments: JsonObject) -> Reply {
        let mut arguments = rules::offered(spec, arguments)?;
        if let Some(url) = arguments.get_mut("url") {
            *url = self.admit(url.as_str().unwrap_or_default()).await?.into();
        }
        let visit = self.visit(run)?;
        let mut reply = visit.link.call(&spec.name, arguments).await;
        if let Ok(content) = &mut reply
            && spec.name != "browser_snapshot"
        {
            content.text = visit.with_snapshot(std::mem::take(&mut content.text)).await;
        }
        let failures = visit.confinement.iter().flat_map(|(gate, _)| gate.take_failures());
        let notes: String = failures.map(|failure| format!("[Not loaded: {failure}]\n")).collect();
        let (Ok(Content { text, .. }) | Err(text)) = &mut reply;
        text.insert_str(0, &notes);
        reply
    }

    /// Gives the URL as it was checked, which leaves another parser no room to differ.
    async fn admit(&self, url: &str) -> Result<String, String> {
        let target = self.guard.check_url(url).map_err(|refusal| refusal.to_string())?;
        if !target.is_allowed() {
            gate::resolve(&self.guard, &target).await?;
        }
        reqwest::Url::parse(url).map(Into::into).map_err(|error| error.to_string())
    }

    fn visit(&self, run: &RunId) -> Result<Arc<Visit>, String> {
        let mut visits = self.visits.lock();
        let visits = visits.as_mut().ok_or("the browser was closed")?;
        if let Some(visit) = visits.get(run) {
            return Ok(visit.clone());
        }
        let visit = Visit::new(self.server.clone(), &self.guard)
            .map_err(|error| format!("cannot prepare a browser: {error}"))?;
        Ok(visits.entry(run.clone()).or_insert(Arc::new(visit)).clone())
    }

    pub(crate) async fn end_run(&self, run: &RunId) {
        let visit = self.visits.lock().as_mut().and_then(|visits| visits.remove(run));
        if let Some(visit) = visit {
            visit.link.close().await;
        }
    }

    pub(crate) async fn close(&self) {
        let visits = self.visits.lock().take().unwrap_or_default().into_values();
        let closing: JoinSet<_> =
            visits.map(|visit| async move { visit.link.close().await }).collect();
        closing.join_all().await;
    }
}

impl Visit {
    fn new(mut server: Server, guard: &AddressGuard) -> io::Result<Self> {
        if matches!(server.address, Address::Url(_)) {
            return Ok(Self { link: Link::new(server), confinement: None });
        }
        let gate = Gate::open(guard.clone())?;
        let folder = tempfile::Builder::new().prefix("subagent-browser-").tempdir()?;
        let proxy = format!("socks5://{}", gate.address);
        let config = folder.path().join("config.json");
        std::fs::write(&config, CONFIG)?;
        server.env.entry(rules::variable("config")).or_insert(config.display().to_string());
        // Downloads land here, where they cannot replace the config.
        let output = folder.path().join("output").display().to_string();
        // A wrapper script may drop the arguments, and a container the variables, so both are set.
        let server = server
            .args(["--isolated", "--proxy-server", &proxy, "--output-dir", &output])
            .env(rules::variable("isolated"), "true")
            .env(rules::variable("proxy-server"), &proxy)
            .env(rules::variable("output-dir"), output)
            .env(rules::variable("webmcp"), "false");
        Ok(Self { link: Link::new(server), confinement: Some((gate, folder)) })
    }

    /// Puts the page in place of the link to its snapshot, which the model could not open.
    async fn with_snapshot(&self, text: String) -> String {
        let Some((before, link)) = text.split_once(SNAPSHOT_LINK) else { return text };
        let after = link.split_once('\n').map_or("", |(_, after)| after);
        let reply = self.link.call("browser_snapshot", JsonObject::new()).await;
        let (Ok(Content { text: page, .. }) | Err(page)) = reply;
        let snapshot = page.find("### Snapshot\n").map_or(&*page, |start| &page[start..]);
        format!("{before}{snapshot}\n{after}")
    }
}
