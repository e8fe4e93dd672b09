//! The `process` tool.

use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use subagent_protocol::{
    ArgumentError, Arguments, BoxFuture, RunId, Tool, ToolContext, ToolError, ToolSpec,
};

use crate::Shell;
use crate::job::{Job, State};
use crate::note::{budget, with_note};

const MAX_WAIT_SECONDS: u64 = 600;
const WRITE_WAIT: Duration = Duration::from_secs(5);

const DESCRIPTION: &str = "Manage the processes that you started with `exec`. `list` shows them, `poll` gives \
the output since the last poll, `log` gives the output from `offset`, `write` sends `data` to standard input, \
and `kill` ends one.";

pub(crate) struct ProcessTool {
    spec: ToolSpec,
    shell: Shell,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    List,
    Poll,
    Log,
    Write,
    Kill,
}

impl ProcessTool {
    pub(crate) fn new(shell: Shell) -> Self {
        let wait = format!("For poll: seconds to wait for the exit, up to {MAX_WAIT_SECONDS}.");
        let parameters = json!({
            "type": "object",
            "properties": {
                "action": {"type": "string", "enum": ["list", "poll", "log", "write", "kill"]},
                "id": {"type": "string", "description": "As given by exec, such as p1."},
                "timeout": {"type": "integer", "description": wait},
                "offset": {"type": "integer", "description": "For log: the first byte."},
                "data": {"type": "string", "description": "For write. No newline is added."},
                "eof": {"type": "boolean", "description": "For write: close the input afterwards."},
            },
            "required": ["action"],
        });
        let spec = ToolSpec::new("process", DESCRIPTION)
            .parameters(parameters)
            .set("runtime")
            .timeout(Duration::from_secs(MAX_WAIT_SECONDS + 60));
        Self { spec, shell }
    }

    async fn run(&self, context: &ToolContext, arguments: &Value) -> Result<String, ToolError> {
        let arguments = Arguments::new(arguments)?;
        let job = || self.find(context, arguments);
        match action(arguments)? {
            Action::List => Ok(list(&self.shell.0.runs.jobs(&context.run_id), budget(context))),
            Action::Poll => {
                let job = job()?;
                let seconds = arguments.number("timeout")?.unwrap_or(0).min(MAX_WAIT_SECONDS);
                let ended = job.wait_for(State::has_ended);
                // A process that still runs is reported as such.
                let _ = tokio::time::timeout(Duration::from_secs(seconds), ended).await;
                Ok(page(&job, &mut job.polled.lock(), budget(context), |_| "poll again".into()))
            }
            Action::Log => {
                let offset = arguments.number("offset")?.unwrap_or(0);
                let mut offset = usize::try_from(offset).unwrap_or(usize::MAX);
                let more = |next| format!("call again with offset={next}");
                Ok(page(&*job()?, &mut offset, budget(context), more))
            }
            Action::Write => write(&*job()?, arguments).await,
            Action::Kill => {
                let job = job()?;
                job.stop();
                job.wait_for(State::has_ended).await;
                Ok(format!("{}: {}", job.id, job.state()))
            }
        }
    }

    fn find(
        &self,
        context: &ToolContext,
        arguments: Arguments<'_>,
    ) -> Result<Arc<Job>, ArgumentError> {
        let id = arguments.required_text("id")?.trim();
        let mut jobs = self.shell.0.runs.jobs(&context.run_id).into_iter();
        jobs.find(|job| job.id.eq_ignore_ascii_case(id)).ok_or_else(|| {
            ArgumentError::new("id", "this run has no such process; the action `list` shows them")
        })
    }
}

fn action(arguments: Arguments<'_>) -> Result<Action, ArgumentError> {
    match arguments.required_text("action")?.trim().to_ascii_lowercase().as_str() {
        "list" => Ok(Action::List),
        "poll" => Ok(Action::Poll),
        "log" => Ok(Action::Log),
        "write" => Ok(Action::Write),
        "kill" => Ok(Action::Kill),
        _ => Err(ArgumentError::new("action", "must be list, poll, log, write or kill")),
    }
}

fn list(jobs: &[Arc<Job>], budget: usize) -> String {
    if jobs.is_empty() {
        return "This run has no processes.".to_owned();
    }
    let width = (budget / jobs.len()).saturating_sub(1).min(160);
    let line = |job: &Arc<Job>| {
        let command = job.command.trim_start().lines().next().unwrap_or_default();
        let line = format!("{} [{}] {command}", job.id, job.state());
        line[..line.floor_char_boundary(width)].to_owned()
    };
    jobs.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The output from `offset`, which moves on to the next page.
fn page(job: &Job, offset: &mut usize, budget: usize, more: fn(usize) -> String) -> String {
    // The state comes first, so that "ended" never goes with output that is still incomplete.
    let state = job.state();
    let output = job.output.lock();
    let page = output.page(*offset, budget);
    *offset = page.next;
    let text = match page.skipped {
        0 => page.text,
        skipped => format!("[{skipped} bytes were not kept]\n{}", page.text),
    };
    match output.len() - page.next {
        0 => with_note(text, state),
        left => with_note(text, format_args!("{state}; {left} more bytes: {}", more(page.next))),
    }
}

async fn write(job: &Job, arguments: Arguments<'_>) -> Result<String, ToolError> {
    let data = arguments.text("data")?.unwrap_or_default().as_bytes();
    let eof = arguments.flag("eof")?.unwrap_or(false);
    if data.is_empty() && !eof {
        return Err(ArgumentError::new("data", "is required, unless `eof` is true").into());
    }
    let (mut written, start) = (0, Instant::now());
    while written < data.len() {
        let attempt = job.input.lock().as_mut().map(|input| input.write(&data[written..]));
        let problem = match attempt {
            Some(Ok(count)) => {
                written += count;
                continue;
            }
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {
                if start.elapsed() < WRITE_WAIT {
                    tokio::time::sleep(Duration::from_millis(5)).await;
                    continue;
                }
                "is not reading its input"
            }
            _ => "takes no more input",
        };
        let (id, total) = (&job.id, data.len());
        return Err(ToolError::new(format!(
            "{id} {problem}; {written} of {total} bytes were written"
        )));
    }
    if eof {
        job.input.lock().take();
    }
    Ok(format!("Wrote {written} bytes{}.", if eof { " and closed the input" } else { "" }))
}

impl Tool for ProcessTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn call(
        &self,
        context: ToolContext,
        arguments: Value,
    ) -> BoxFuture<'_, Result<String, ToolError>> {
        Box::pin(async move {
            tokio::select! {
                biased;
                () = context.cancellation.cancelled() => Err(ToolError::new("cancelled")),
                result = self.run(&context, &arguments) => result,
            }
        })
    }

    /// Input to an unsandboxed shell is a command like any other.
    fn needs_approval(&self, context: &ToolContext, arguments: &Value) -> bool {
        self.shell.asks_outside_sandbox(context)
            && Arguments::new(arguments).is_ok_and(|arguments| {
                action(arguments) == Ok(Action::Write)
                    && self.find(context, arguments).is_ok_and(|job| !job.sandboxed)
            })
    }

    fn holds(&self, run: &RunId) -> bool {
        self.shell.0.runs.has(run)
    }

    fn end_run<'a>(&'a self, run: &'a RunId) -> BoxFuture<'a, ()> {
        Box::pin(self.shell.0.runs.end(run))
    }
}
