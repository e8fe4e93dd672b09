//! `serve`: a worker, with the HTTP API, the web pages and the Discord bot.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::num::NonZeroUsize;
use std::path::Path;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, try_join_all};
use serde_json::json;
use subagent_core::{Service, Work};
use subagent_discord_bot::Bot;
use subagent_gateway::Gateway;
use subagent_protocol::Cancellation;

use crate::Globals;
use crate::app::{App, Startup};
use crate::exit::{Exit, Failure, Outcome};
use crate::signals::{Signal, Signals};
use crate::terminal;

const TOKEN_FILE: &str = "gateway-token";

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
    let settings = startup.config.gateway()?;
    let bot = Bot::from_config(&startup.config).map_err(Failure::usage)?;
    let bot = bot.map(|bot| bot.on_connected(|| terminal::note("connected to Discord")));
    // Before the runtime starts, so that a second server takes no work.
    let port = args.port.unwrap_or(settings.port);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
        Failure::usage(format!("cannot listen on port {port}: {error}; choose another with --port"))
    })?;
    let address = listener.local_addr().map_err(Failure::failed)?;
    let configured = settings.token.filter(|token| !token.trim().is_empty());
    let is_configured = configured.is_some();
    let token = configured.map_or_else(|| own_token(startup.config.home()), Ok)?;
    let gateway = args.allow_host.into_iter().fold(Gateway::new(token), Gateway::allow_host);

    let starting = startup.start_with(|mut builder| {
        if let Some(bot) = &bot {
            builder = bot.attach(builder);
        }
        builder.attended(true).channel(gateway.channel())
    });
    let Ok(app) = signals.race(starting).await else { return Ok(Exit::Interrupted) };
    app?.closing(async |app| {
        // A configured token may be in use elsewhere, so it stays out of logs.
        let (url, link) =
            (format!("http://{address}"), (!is_configured).then(|| gateway.login_link(address)));
        terminal::print_either(globals.json, &json!({"url": url, "login_link": link}), || {
            let login = link.as_deref().unwrap_or("with the token in gateway.auth.token");
            format!("Listening on {url}\nLog in: {login}")
        })?;
        let mut outcome = Ok(Exit::Success);
        let stop = async {
            outcome = match signals.race(beside_the_server(app, bot.as_ref())).await {
                Ok(failure) => Err(failure),
                Err(Signal::Terminate) => Ok(Exit::Success),
                Err(Signal::Interrupt) => Ok(Exit::Interrupted),
            };
            terminal::note("handing unfinished runs back to the store");
        };
        gateway.serve(app.runtime.clone(), listener, stop).await.map_err(Failure::failed)?;
        outcome
    })
    .await
}

/// What else runs while the server does, such as a channel's connection. The first failure stops the server.
async fn beside_the_server(app: &App, bot: Option<&Bot>) -> Failure {
    let mut tasks: Vec<LocalBoxFuture<'_, Result<(), Failure>>> =
        vec![prepare_model(app).boxed_local()];
    if let Some(bot) = bot {
        let listening = async {
            bot.serve(&app.runtime, &Cancellation::default()).await.map_err(Failure::usage)
        };
        tasks.push(listening.boxed_local());
    }
    match try_join_all(tasks).await {
        Ok(_) => std::future::pending().await,
        Err(failure) => failure,
    }
}

async fn prepare_model(app: &App) -> Result<(), Failure> {
    if let Some(model) = app.runtime.planner().agent(None)?.models.first() {
        app.prepare_model(model, false).await;
    }
    Ok(())
}

/// The token in the home folder, made at the first start. It is kept, so that clients and pages outlive a restart.
fn own_token(home: &Path) -> Result<String, Failure> {
    let path = home.join(TOKEN_FILE);
    let read = || -> io::Result<String> {
        if !path.exists() {
            std::fs::create_dir_all(home)?;
            // Only its owner can read a temporary file.
            let mut file = tempfile::NamedTempFile::new_in(home)?;
            writeln!(file, "{}", uuid::Uuid::new_v4().simple())?;
            // Of two servers that start at once, both use the winner's.
            if let Err(lost) = file.persist_noclobber(&path)
                && !path.exists()
            {
                return Err(lost.error);
            }
        }
        std::fs::read_to_string(&path)
    };
    let text = read().map_err(|error| Failure::failed(error).at(path.display()))?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => {
            Err(Failure::usage("is empty; remove it, and a new token is made").at(path.display()))
        }
        token => Ok(token.to_owned()),
    }
}
