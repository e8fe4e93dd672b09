//! `run --tasks` and `run --resume`.

mod report;

use std::num::NonZeroUsize;
use std::path::Path;

use subagent::batch::{Batch, BatchError, Results, Summary};
use subagent_core::Work;
use tokio::io::AsyncRead;

use crate::Globals;
use crate::app::{App, Startup};
use crate::exit::{Exit, Failure, Outcome};
use crate::signals::{Signal, Signals};
use crate::task_flags::TaskFlags;
use crate::terminal;

pub(super) async fn start(
    globals: &Globals,
    path: &Path,
    flags: TaskFlags,
    parallel: Option<NonZeroUsize>,
) -> Outcome {
    let (name, lines) = open(path).await?;
    let builder = Batch::builder().defaults(flags.task(""));
    let mut startup = Startup::new(globals, Work::Scope(builder.id().to_owned()))?;
    // Only a regular file can be read twice.
    if startup.config.has_mcp_servers()
        && path != Path::new("-")
        && path.is_file()
        && let Some(tasks) = builder.survey(open(path).await?.1).await
    {
        startup = startup.connect_mcp_for(tasks);
    }
    let (app, parallel) = start_app(startup, parallel).await?;
    app.closing(async |app| {
        let batch = builder.parallel(parallel).save_lines(app.runtime(), &name, lines).await?;
        work(globals, app, batch).await
    })
    .await
}

async fn open(path: &Path) -> Result<(String, Box<dyn AsyncRead + Unpin>), Failure> {
    if path == Path::new("-") {
        return Ok(("stdin".to_owned(), Box::new(tokio::io::stdin())));
    }
    let name = path.display().to_string();
    let file =
        tokio::fs::File::open(path).await.map_err(|error| Failure::usage(error).at(&name))?;
    Ok((name, Box::new(file)))
}

pub(super) async fn resume(globals: &Globals, id: &str, parallel: Option<NonZeroUsize>) -> Outcome {
    let mut batch = Batch::find(&*globals.load_config()?.open_store().await?, id).await?;
    if globals.workspace.as_ref().is_some_and(|folder| !batch.is_in(folder))
        || globals.agent.as_ref().is_some_and(|agent| !agent.eq_ignore_ascii_case(batch.agent()))
    {
        return Err(Failure::usage(format!(
            "this batch belongs to the agent {} in {}; leave out --agent and --workspace",
            batch.agent(),
            batch.workspace().display()
        )));
    }
    let mut globals = globals.clone();
    globals.agent = Some(batch.agent().to_owned());
    globals.workspace = Some(batch.workspace().to_owned());
    if let Some(parallel) = parallel {
        batch.set_parallel(parallel);
    }
    let startup = Startup::new(&globals, Work::Scope(batch.id().to_owned()))?;
    let (app, _) = start_app(startup, Some(batch.parallel())).await?;
    app.closing(async |app| work(&globals, app, batch).await).await
}

async fn start_app(
    startup: Startup,
    parallel: Option<NonZeroUsize>,
) -> Result<(App, NonZeroUsize), Failure> {
    let per_call = startup.config.agents().first().map_or(1, |agent| agent.subagents.max_parallel);
    let configured = NonZeroUsize::new(per_call.min(startup.config.max_concurrent()));
    let parallel = parallel.or(configured).unwrap_or(NonZeroUsize::MIN);
    let adjust = |runtime| terminal::tell_outages(terminal::ask_on_terminal(runtime));
    Ok((startup.parallel(Some(parallel)).start_with(adjust).await?, parallel))
}

async fn work(globals: &Globals, app: &App, batch: Batch) -> Outcome {
    let mut signals = Signals::listen()?;
    let id = batch.id().to_owned();
    let count = batch.task_count();
    terminal::note(format_args!("batch {id}: {count} task{}", if count == 1 { "" } else { "s" }));
    for (model, asked_for) in batch.models() {
        if signals.race(app.prepare_model(model, asked_for)).await.is_err() {
            return Ok(Exit::Interrupted);
        }
    }
    let progress = report::progress(batch.task_count());
    let results = app.run_batch(batch)?.on_finished(progress);
    let (exit, summary) = follow(results, globals.json, &mut signals).await;
    terminal::note(report::summary_text(&summary));
    if exit != Exit::Success {
        terminal::note(format_args!("to run the rest: subagent run --resume {id}"));
    }
    Ok(exit)
}

/// Ctrl-C kills the live tasks. SIGTERM leaves them for a resume.
async fn follow(mut results: Results, json: bool, signals: &mut Signals) -> (Exit, Summary) {
    let ending = signals.race(print_all(&mut results, json)).await;
    let summary = results.summary();
    let exit = match ending {
        Ok(Ok(())) => Exit::success_if(summary.failed == 0),
        Ok(Err(failure)) => stopped_early(failure, Exit::Failed),
        Err(Signal::Terminate) => stopped_early("terminated", Exit::Interrupted),
        // A second signal gives up the wait.
        Err(Signal::Interrupt) => match signals.race(results.kill()).await {
            Ok(Err(error)) => stopped_early(error, Exit::Failed),
            _ => stopped_early("interrupted", Exit::Interrupted),
        },
    };
    (exit, summary)
}

async fn print_all(results: &mut Results, json: bool) -> Result<(), Failure> {
    while let Some(finished) = results.next().await? {
        report::print_result(&finished, json)?;
    }
    Ok(())
}

fn stopped_early(why: impl std::fmt::Display, exit: Exit) -> Exit {
    terminal::note(format_args!("the batch stopped early: {why}"));
    exit
}

impl From<BatchError> for Failure {
    fn from(error: BatchError) -> Self {
        match error {
            BatchError::Runtime(error) => error.into(),
            error if error.is_bad_input() => Self::usage(error),
            error => Self::failed(error),
        }
    }
}
