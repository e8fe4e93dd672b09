//! `chat`: the parent agent, at a terminal or in a script.

mod channel;
mod completion;
mod editor;
mod interactive;
mod printer;
mod recap;
mod screen;
mod script;
mod view;

use std::io::{self, IsTerminal};

use subagent::StoppedRun;
use subagent_core::{Conversation, Error, Runtime, Snapshot, Work};
use subagent_delegation::{run_command, start_command};
use subagent_protocol::{Route, RunId, SessionKey};
use subagent_store::{RunQuery, RunRecord};
use subagent_tool_policy::Layer;

use crate::Globals;
use crate::app::{App, Startup};
use crate::exit::{Failure, Outcome};
use crate::signals::Signals;
use crate::task_flags::entries;
use crate::terminal;

const RETRY_ADVICE: &str = "/retry tries it again.";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Send this, print each reply, and exit when all the work is done; may be repeated
    #[arg(short, long, value_name = "TEXT")]
    message: Vec<String>,
    /// The conversation to open or create [default: main]
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// provider/id, or an alias
    #[arg(long)]
    model: Option<String>,
    /// Take these tools, patterns and @sets from the parent and all below it, comma-separated
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    deny: Vec<String>,
}

pub(crate) async fn execute(globals: &Globals, args: Args) -> Outcome {
    if args.message.iter().any(|message| message.trim().is_empty()) {
        return Err(Failure::usage("--message is blank; say what the agent should do"));
    }
    let started = std::time::Instant::now();
    let at_terminal = args.message.is_empty()
        && !globals.json
        && io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let mut conversation = Conversation::default();
    (conversation.name, conversation.model) = (args.session, args.model);
    conversation.restrictions = vec![Layer::new("--deny").deny(entries(&args.deny))];

    let mut config = globals.load_config()?;
    config.warnings().iter().for_each(terminal::warn);
    if conversation.model.is_none() {
        config = crate::commands::models::offer(globals, config)?;
    }
    let key = conversation.key(config.agents().first().map_or("main", |agent| &agent.id))?;
    let left_over = config.open_store().await?.backlog(Some(&key)).await?;
    if left_over.runs + left_over.sessions > 0 {
        impose_terms(globals, &conversation, at_terminal).await?;
    }

    let (channel, replies) = channel::open();
    let startup = Startup::with_config(config, Work::Scope(key.clone()));
    let app = startup.start_with(|builder| {
        let builder = builder.channel(channel);
        // Work that began at a terminal still asks when it goes on without one.
        if at_terminal { builder } else { builder.on_approval(async |_| false) }
            .attended(at_terminal)
    });
    let app = app.await?;
    app.closing(async |app| {
        let (events, signals) = (app.runtime().events(), Signals::listen()?);
        let (opened, warnings) = app.runtime().open(&conversation).await?;
        warnings.iter().for_each(terminal::warn);
        let route = Route::new(channel::NAME, key);
        let chat = Chat { app, opened, route, chose_model: conversation.model.is_some() };
        if at_terminal {
            return interactive::talk(&chat, events, replies, signals).await;
        }
        let script = script::Script { chat: &chat, json: globals.json, started };
        script.run(args.message, events, replies, signals).await
    })
    .await
}

/// Puts unfinished work under today's terms before any worker resumes it.
async fn impose_terms(
    globals: &Globals,
    conversation: &Conversation,
    attended: bool,
) -> Result<(), Failure> {
    let startup = Startup::with_config(globals.load_config()?, Work::Kills).connect_mcp(true);
    let app = startup.start_quietly(|builder| builder.attended(attended)).await?;
    let stopped = app.closing(async |app| app.restrict_conversation(conversation).await).await?;
    for StoppedRun { title, tool, .. } in stopped {
        terminal::warn(format_args!("stopped {title:?}: it has {tool}, which --deny forbids"));
    }
    Ok(())
}

async fn live_runs(runtime: &Runtime, root: &SessionKey) -> Result<Vec<RunRecord>, Error> {
    let query =
        RunQuery::with(|query| (query.root, query.recent_ms) = (Some(root.clone()), Some(0)));
    Ok(runtime.store().runs(query).await?)
}

/// An open conversation.
struct Chat<'a> {
    app: &'a App,
    opened: Snapshot,
    route: Route,
    chose_model: bool,
}

impl Chat<'_> {
    fn runtime(&self) -> &Runtime {
        self.app.runtime()
    }

    fn key(&self) -> &SessionKey {
        &self.opened.record.key
    }

    fn model(&self) -> &str {
        self.opened.session.model()
    }

    async fn prepare_model(&self) {
        self.app.prepare_model(self.model(), self.chose_model).await;
    }

    /// Runs `line` if it is a slash command.
    async fn command(&self, line: &str) -> Option<Result<String, Error>> {
        run_command(self.runtime(), &self.opened, line, Some(&self.route)).await
    }

    async fn say(&self, text: &str) -> Result<RunId, Error> {
        let key = uuid::Uuid::new_v4().to_string();
        self.runtime().say_in(&self.opened, text, Some(self.route.clone()), &key).await
    }

    /// Starts the turn that `line` asks for, if it is a slash command that is a turn.
    async fn start_command(&self, line: &str) -> Option<Result<RunId, Error>> {
        start_command(self.runtime(), &self.opened, line, Some(&self.route)).await
    }

    /// Kills the whole tree, and says how many runs that was.
    async fn stop(&self) -> Result<String, Error> {
        self.command("/stop").await.unwrap_or_else(|| Ok(String::new()))
    }

    /// What becomes of the live runs when this process goes, if there are any.
    async fn parting_note(&self) -> Result<Option<String>, Error> {
        let runs = match live_runs(self.runtime(), self.key()).await?.len() {
            0 => return Ok(None),
            1 => "1 run is".to_owned(),
            count => format!("{count} runs are"),
        };
        Ok(Some(format!(
            "{runs} paused. The next `subagent chat` on this session goes on with the work, and \
             so does `subagent worker`. Replies wait for you here."
        )))
    }
}

fn is_exit(line: &str) -> bool {
    ["/exit", "/quit"].iter().any(|command| line.trim().eq_ignore_ascii_case(command))
}
