//! `serve`: a worker, with the HTTP API, the web pages and the Discord bot.

use std::num::NonZeroUsize;

use serde_json::json;
use subagent::discord::Bot;
use subagent::{Endpoint, Listen, Work};

use crate::Globals;
use crate::app::{App, Startup};
use crate::exit::{Exit, Failure, Outcome};
use crate::signals::{Signal, Signals};
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port on loopback; 0 takes any free one [default: gateway.port, which is 18790]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Also answer to this host name, such as a reverse proxy's (repeatable)
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// How many children work at once [default: maxConcurrent, which is 8]
    #[arg(long, value_name = "N")]
    parallel: Option<NonZeroUsize>,
}

pub(crate) async fn execute(globals: &Globals, args: Args) -> Outcome {
    let mut signals = Signals::listen()?;
    let startup = Startup::new(globals, Work::All)?.parallel(args.parallel);
    let mut listen = Listen::default();
    if let Some(port) = args.port {
        listen = listen.port(port);
    }
    for host in args.allow_host {
        listen = listen.allow_host(host);
    }
    let mut startup = startup.with(|builder| builder.gateway(listen));
    if let Some(bot) = Bot::from_config(&startup.config).map_err(Failure::usage)? {
        let bot = bot.on_connected(|| terminal::note("connected to Discord"));
        startup = startup.with(|builder| builder.service(bot));
    }
    let Ok(app) = signals.race(startup.start()).await else { return Ok(Exit::Interrupted) };
    app?.closing(async |app| {
        if let Some(endpoint) = app.endpoint() {
            print_endpoint(endpoint, globals.json)?;
        }
        let mut exit = Exit::Success;
        let stop = async {
            let signal = match signals.race(prepare_model(app)).await {
                Ok(()) => signals.next().await,
                Err(signal) => signal,
            };
            if signal == Signal::Interrupt {
                exit = Exit::Interrupted;
            }
            terminal::note("handing unfinished runs back to the store");
        };
        app.serve(stop).await?;
        Ok(exit)
    })
    .await
}

fn print_endpoint(endpoint: &Endpoint, json: bool) -> Result<(), Failure> {
    let url = endpoint.url();
    let link = endpoint.login_link.as_deref();
    terminal::print_either(json, &json!({"url": url, "login_link": link}), || {
        let login = link.unwrap_or("with the token in gateway.auth.token");
        format!("Listening on {url}\nLog in: {login}")
    })
}

async fn prepare_model(app: &App) {
    if let Some(model) = app.config().agents().first().and_then(|agent| agent.models.first()) {
        app.prepare_model(model, false).await;
    }
}
