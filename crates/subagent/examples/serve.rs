//! The HTTP API and the web pages, set up by `subagent.json5`, until Ctrl-C. It needs the feature `gateway`.

use subagent::Listen;
use subagent::prelude::*;

#[tokio::main]
pub(crate) async fn main() -> subagent::Result<()> {
    let builder = Subagent::builder().config_file("subagent.json5").home(".subagent-home");
    let app = builder.gateway(Listen::default()).start().await?;
    for warning in app.warnings() {
        eprintln!("warning: {warning}");
    }
    if let Some(endpoint) = app.endpoint() {
        println!("listening on {}", endpoint.url());
    }
    app.serve(tokio::signal::ctrl_c()).await
}
