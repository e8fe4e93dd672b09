use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use rmcp::model::{JsonObject, Tool as Listed};
use serde_json::{Value, json};
use subagent_protocol::{
    Arguments, BoxFuture, Effect, RunId, Tool, ToolContext, ToolError, ToolOutput, ToolSpec,
};

use crate::browser::Browser;
use crate::link::Link;
use crate::output::{MORE, Pages, Reply};
use crate::{ConnectError, Server};

const SUMMARY_BYTES: usize = 300;

/// A server whose tools are known. Cheap to clone.
///
/// The server ends at [`close`](Self::close), or when this value and all its tools are dropped.
#[derive(Clone)]
pub struct Connection {
    set: Arc<str>,
    summary: Arc<str>,
    tools: Arc<[Arc<dyn Tool>]>,
    backend: Arc<Backend>,
}

pub(crate) enum Backend {
    Shared(Link),
    Browser(Browser),
}

pub(crate) async fn connect(server: &Server) -> Result<Connection, ConnectError> {
    // Otherwise a rule for `mcp__a__*` would also cover the servers `a__b` and `a_`.
    if server.name.is_empty() || server.name.contains("__") || server.name.ends_with('_') {
        return Err(server.unavailable("a name must not be empty, hold `__` or end in `_`"));
    }
    let link = Link::new(server.clone());
    let session = link.session().await?;
    let (set, prefix) = (format!("mcp_{}", server.name), format!("mcp__{}__", server.name));
    let about = session.description();
    Ok(Connection::new(server, &set, &prefix, about, &session.tools, Backend::Shared(link)))
}

impl Connection {
    pub(crate) fn new(
        server: &Server,
        set: &str,
        prefix: &str,
        about: Option<String>,
        listed: &[Listed],
        backend: Backend,
    ) -> Self {
        let (backend, pages) = (Arc::new(backend), Arc::<Pages>::default());
        let mut names = HashSet::new();
        let listed: Vec<_> = listed.iter().filter(|tool| names.insert(&tool.name)).collect();
        let tools = listed.iter().map(|tool| {
            let mut spec = spec(prefix, tool).set(set);
            spec.timeout = server.call_timeout;
            let name = tool.name.to_string();
            Arc::new(RemoteTool { spec, name, backend: backend.clone(), pages: pages.clone() }) as _
        });
        let summary = summarise(server.description.clone().or(about), &listed).into();
        Self { set: set.into(), summary, tools: tools.collect(), backend }
    }

    /// The name of the tools' set.
    pub fn set(&self) -> &str {
        &self.set
    }

    /// One short line on what the server is for, and the names of its tools.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The tools that the server listed at the start. Their calls need a Tokio runtime.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        self.tools.to_vec()
    }

    /// Ends the server's processes and sessions, and waits for that. Later calls fail.
    pub async fn close(&self) {
        match &*self.backend {
            Backend::Shared(link) => link.close().await,
            Backend::Browser(browser) => browser.close().await,
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Connection").field("set", &self.set).finish_non_exhaustive()
    }
}

fn spec(prefix: &str, tool: &Listed) -> ToolSpec {
    let effect = match &tool.annotations {
        Some(hints) if hints.read_only_hint == Some(true) => Effect::Read,
        Some(hints) if hints.idempotent_hint == Some(true) => Effect::Idempotent,
        _ => Effect::Once,
    };
    let mut schema = JsonObject::clone(&tool.input_schema);
    schema.remove("$schema");
    schema.insert("type".into(), "object".into());
    let properties = schema.entry("properties").or_insert(Value::Null);
    if !properties.is_object() {
        *properties = json!({});
    }
    // Were it not declared, a provider might drop it, and the tool would run again.
    properties[MORE] = json!({"type": "string", "description": "Only to continue a cut result"});
    let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default();
    let spec = ToolSpec::new(format!("{prefix}{}", tool.name), description);
    spec.parameters(schema.into()).effect(effect)
}

fn summarise(about: Option<String>, tools: &[&Listed]) -> String {
    let line = |text: &str| {
        let text = text.replace(char::is_control, " ");
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let short = &text[..text.floor_char_boundary(SUMMARY_BYTES)];
        if short.len() < text.len() { format!("{short}…") } else { text }
    };
    let names = line(&tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(", "));
    let about = line(&about.unwrap_or_default());
    format!("{about} Tools ({}): {names}", tools.len()).trim().to_owned()
}

struct RemoteTool {
    spec: ToolSpec,
    /// The name that the server knows.
    name: String,
    backend: Arc<Backend>,
    pages: Arc<Pages>,
}

impl RemoteTool {
    async fn send(&self, run: &RunId, arguments: JsonObject) -> Reply {
        match &*self.backend {
            Backend::Shared(link) => link.call(&self.name, arguments).await,
            Backend::Browser(browser) => browser.call(run, &self.spec, arguments).await,
        }
    }
}

impl Tool for RemoteTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<String, ToolError>> {
        let calling = self.call_with_attachments(context, arguments);
        Box::pin(async { calling.await.map(ToolOutput::into_text) })
    }

    fn call_with_attachments(
        &self,
        context: ToolContext,
        mut arguments: Value,
    ) -> BoxFuture<'_, Result<ToolOutput, ToolError>> {
        Box::pin(async move {
            if let Some(cursor) = Arguments::new(&arguments)?.text(MORE)? {
                return Ok(self.pages.more(&context, cursor)?.into());
            }
            let mut arguments = arguments.as_object_mut().map(std::mem::take).unwrap_or_default();
            arguments.remove(MORE);
            let reply = tokio::select! {
                biased;
                () = context.cancellation.cancelled() => Err("cancelled".to_owned()),
                reply = self.send(&context.run_id, arguments) => reply,
            };
            let page = |text| self.pages.first(&context, text);
            let content = reply.map_err(|text| ToolError::new(page(text)))?;
            let mut output = content.decode(&context).await;
            output.text = page(output.text);
            Ok(output)
        })
    }

    fn holds(&self, run: &RunId) -> bool {
        self.pages.has(run) || matches!(*self.backend, Backend::Browser(_))
    }

    fn end_run<'a>(&'a self, run: &'a RunId) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            self.pages.forget(run);
            if let Backend::Browser(browser) = &*self.backend {
                browser.end_run(run).await;
            }
        })
    }
}
