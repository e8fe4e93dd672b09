//! `policy explain`.

use subagent_core::{Spawn, Work};

use crate::Globals;
use crate::app::Startup;
use crate::exit::{Exit, Failure, Outcome};
use crate::task_flags::TaskFlags;
use crate::terminal;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show each tool, granted or not, with the rule that decided; takes the flags of `run`
    Explain(Box<Args>),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Explain a background child at this depth instead; 0 is the agent itself
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=5))]
    depth: Option<u8>,
    #[command(flatten)]
    flags: TaskFlags,
}

pub(crate) async fn execute(globals: &Globals, Command::Explain(args): Command) -> Outcome {
    let Args { depth, flags } = *args;
    let mut task = flags.task("");
    // A background child has no profile unless it is given one.
    task.profile = task.profile.filter(|_| depth.is_none() || flags.names_profile());
    if depth == Some(0) && (task.profile.is_some() || !task.skills.is_empty()) {
        return Err(Failure::usage("the agent itself (--depth 0) takes no --profile or --skill"));
    }
    let spawn = if depth.is_some() { Spawn::background(task) } else { Spawn::blocking(task) };
    let app = Startup::new(globals, Work::Nothing)?.connect_mcp(true).start().await?;
    app.closing(async |app| {
        let (planner, depth) = (app.runtime().planner(), depth.unwrap_or(1));
        let explanation = planner.explain(&spawn, depth).await?;
        let deepest = planner.agent(None)?.subagents.max_spawn_depth;
        if depth > deepest {
            terminal::warn(format_args!(
                "no child gets to depth {depth}: maxSpawnDepth is {deepest}"
            ));
        }
        explanation.warnings.iter().for_each(terminal::warn);
        terminal::print_either(globals.json, &explanation, || {
            explanation.to_string().trim_end().to_owned()
        })?;
        Ok(Exit::Success)
    })
    .await
}
