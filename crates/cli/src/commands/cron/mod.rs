//! `cron`: jobs that start runs at set times.

mod add;
mod show;

use serde_json::json;
use subagent::Work;
use subagent::schedule::{DeliveryState, Job, ScheduleError};

use super::{foreground, worker};
use crate::Globals;
use crate::app::{App, Startup};
use crate::exit::{Exit, Failure, Outcome};
use crate::signals::Signals;
use crate::terminal;

const NO_SCHEDULER: &str =
    "no process is there to start jobs; keep `subagent worker` or `subagent serve` running";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Add a job, and print its next three times
    #[command(alias = "create")]
    Add(Box<add::Args>),
    /// List the jobs
    List,
    /// List a job's firings, newest first, with the outcome and the delivery of each
    Runs {
        /// The job's name
        name: String,
        /// The most firings to show; the last 200 are kept
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
    },
    /// Run a job now, wait for its result, and deliver that
    Run(Name),
    /// Let a job fire from its next due time on
    Enable(Name),
    /// Keep a job from firing
    Disable(Name),
    /// Remove a job; its runs stay
    #[command(alias = "rm")]
    Remove(Name),
}

#[derive(clap::Args)]
pub(crate) struct Name {
    /// The job's name
    name: String,
}

pub(crate) async fn execute(globals: &Globals, command: Command) -> Outcome {
    let json = globals.json;
    match command {
        Command::Add(args) => add::execute(globals, *args).await,
        Command::Run(Name { name }) => run(globals, &name).await,
        Command::List => App::with_store(globals, async |app| show::jobs(app, json).await).await,
        Command::Runs { name, limit } => {
            App::with_store(globals, async |app| show::firings(app, &name, limit, json).await).await
        }
        Command::Enable(Name { name }) => set_enabled(globals, &name, true).await,
        Command::Disable(Name { name }) => set_enabled(globals, &name, false).await,
        Command::Remove(Name { name }) => {
            App::with_store(globals, async |app| {
                app.schedules().remove(&name).await?;
                terminal::print_either(json, &json!({"removed": name}), || {
                    format!("Removed {name}")
                })?;
                Ok(Exit::Success)
            })
            .await
        }
    }
}

async fn set_enabled(globals: &Globals, name: &str, enabled: bool) -> Outcome {
    App::with_store(globals, async |app| {
        let job = app.schedules().set_enabled(name, enabled).await?;
        tell(app, if enabled { "Enabled" } else { "Disabled" }, &job, globals.json).await
    })
    .await
}

/// Prints a job that has just been changed, with its next three times.
async fn tell(app: &App, change: &str, job: &Job, json: bool) -> Outcome {
    let upcoming = job.upcoming(3);
    let mut described = serde_json::to_value(job)?;
    described["upcomingMs"] = json!(upcoming);
    terminal::print_either(json, &described, || {
        let mut text = format!("{change} {}: {}", job.name, job.schedule);
        for time in &upcoming {
            text += &format!("\n  {}", job.schedule.show(*time));
        }
        text
    })?;
    if job.enabled && !app.schedules().finds_a_scheduler().await? {
        warn_of_no_scheduler(app);
    }
    Ok(Exit::Success)
}

fn warn_of_no_scheduler(app: &App) {
    let is_enabled = app.config().cron().enabled;
    terminal::warn(if is_enabled {
        NO_SCHEDULER
    } else {
        "no job fires, since cron.enabled is false"
    });
}

async fn run(globals: &Globals, name: &str) -> Outcome {
    let scope = Work::Scope(uuid::Uuid::new_v4().to_string());
    let app = worker::start(Startup::new(globals, scope)?).await?;
    app.closing(async |app| {
        let signals = Signals::listen()?;
        let runtime = app.runtime();
        let events = runtime.events();
        let run = app.schedules().run_now(name).await?.run_id;
        let exit = foreground::follow(globals, runtime, &run, events, signals).await?;
        if exit == Exit::Interrupted {
            return Ok(exit);
        }
        // This covers the first attempt to deliver. A worker makes any others.
        if Signals::listen()?.race(runtime.drained()).await.is_err() {
            return Ok(Exit::Interrupted);
        }
        let firings = app.schedules().firings(name).await?;
        let own = firings.iter().find(|firing| firing.run_id.as_ref() == Some(&run));
        if let Some(firing) = own.filter(|firing| firing.delivery != DeliveryState::None) {
            terminal::note(format_args!("delivery: {}", show::delivery(firing)));
        }
        Ok(exit)
    })
    .await
}

impl From<ScheduleError> for Failure {
    fn from(error: ScheduleError) -> Self {
        match error {
            ScheduleError::Runtime(error) => error.into(),
            ScheduleError::Unknown(_) | ScheduleError::Taken(_) => Self::usage(error),
            _ => Self::failed(error),
        }
    }
}
