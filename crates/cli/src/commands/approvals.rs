//! `approvals`: tool calls that wait for a person, in any process.

use subagent_core::{ApprovalRequest, Runtime};

use crate::Globals;
use crate::app::App;
use crate::exit::{Exit, Failure, Outcome};
use crate::terminal::{self, cell, escape_unprintable, fields};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the calls that wait for an answer
    List,
    /// Let a call go ahead
    Allow {
        /// The request's id, or its start
        id: String,
    },
    /// Refuse a call; its run goes on without it
    Deny {
        /// The request's id, or its start
        id: String,
    },
}

pub(crate) async fn execute(globals: &Globals, command: Command) -> Outcome {
    App::with_store(globals, async |app| match &command {
        Command::List => list(app.runtime(), globals.json).await,
        Command::Allow { id } => decide(app, id, true, globals.json).await,
        Command::Deny { id } => decide(app, id, false, globals.json).await,
    })
    .await
}

async fn list(runtime: &Runtime, json: bool) -> Outcome {
    let requests = runtime.approvals().await?;
    if requests.is_empty() && !json {
        terminal::note("no call waits for approval");
    } else {
        terminal::print_either(json, &requests, || {
            requests.iter().map(render).collect::<Vec<_>>().join("\n\n")
        })?;
    }
    Ok(Exit::Success)
}

fn render(request: &ApprovalRequest) -> String {
    let lineage = request.lineage.iter().chain([&request.session_key]);
    fields([
        ("Request", request.id.clone()),
        ("Run", format!("{} ({})", request.run_id, cell(&request.title, 60))),
        ("Lineage", lineage.map(|key| key.as_str()).collect::<Vec<_>>().join("\n")),
        ("Tool", request.tool.clone()),
        ("Arguments", escape_unprintable(&request.arguments)),
    ])
}

async fn decide(app: &App, id: &str, allowed: bool, json: bool) -> Outcome {
    let unknown = |error| Failure::of_lookup(error, "`approvals list` shows those that wait");
    let request = app.find_approval(id).await.map_err(unknown)?;
    let request = app.runtime().decide(&request.id, allowed).await?;
    let verb = if allowed { "allowed" } else { "denied" };
    terminal::print_either(json, &request, || format!("{verb} {} ({})", request.tool, request.id))?;
    Ok(Exit::Success)
}
