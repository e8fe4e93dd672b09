//! Slash commands. The terminal, the web page and Discord all call this.

use std::fmt::Write;

use subagent_announce::{HistoryOptions, format_duration, sanitise};
use subagent_core::{Error, Runtime, Snapshot, Spawn};
use subagent_protocol::{ArgumentError, Route, Task, excerpt};
use subagent_store::{RunQuery, RunRecord};

use crate::children::{Children, Owner};
use crate::render::{printable, render_history, timestamp};
use crate::threads;

/// Each command's usage, and what it does.
pub const COMMANDS: &[(&str, &str)] = &[
    ("/subagents list", "the live subagents, and those that ended in the last 30 minutes"),
    ("/subagents info <id|#>", "status, times, session and transcript"),
    ("/subagents log <id|#> [limit] [tools]", "its messages"),
    ("/subagents steer <id|#> <message>", "redirect it while it works"),
    ("/subagents send <id|#> <message>", "give it more to do, also after it has ended"),
    ("/subagents kill <id|#|all>", "stop it and all below it"),
    ("/subagents spawn <agentId> <task> [--model M] [--thinking L]", "start one"),
    ("/steer <message>", "redirect the turn that is in progress"),
    ("/stop", "stop this turn and every subagent"),
    ("/approvals [allow|deny <id>]", "list or answer the calls that wait for you"),
    ("/tools", "this session's tools"),
    ("/agents", "the live runs, and their threads"),
    ("/focus <target>", "bind this thread, or a new one, to a subagent"),
    ("/unfocus", "unbind this thread"),
    ("/session idle [duration|off]", "show or set how long this thread stays bound in silence"),
    ("/session max-age [duration|off]", "show or set how long it stays bound at most"),
    ("/help", "this list"),
];

const DEFAULT_LOG_ROWS: usize = 20;

/// Runs `line` in the conversation that [`Runtime::open`] returned, if it is a command, and returns what to show.
///
/// `route` is where the line came from. A command that fails returns the error; other text returns `None`.
pub async fn run_command(
    runtime: &Runtime,
    conversation: &Snapshot,
    line: &str,
    route: Option<&Route>,
) -> Option<Result<String, Error>> {
    let (name, rest) = first_word(line.trim().strip_prefix('/')?);
    // A path such as /etc/hosts is a message.
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphabetic()) {
        return None;
    }
    let command =
        Command { children: Children { runtime, of: conversation.requester() }, runtime, route };
    let shown = match name.to_ascii_lowercase().as_str() {
        "subagents" => command.subagents(rest).await,
        "steer" => command.steer_turn(rest).await,
        "stop" => command.stop().await,
        "approvals" => command.approvals(rest).await,
        "tools" => command.tools().await,
        "agents" => command.agents().await,
        "focus" if rest.is_empty() => Err(usage("/focus")),
        "focus" => threads::focus(command.children, route, rest).await,
        "unfocus" => threads::unfocus(runtime, route).await,
        "session" => match first_word(&rest.to_lowercase()) {
            (limit @ ("idle" | "max-age"), value) => {
                threads::limit(runtime, route, limit == "idle", value).await
            }
            _ => Err(usage("/session")),
        },
        "help" => Ok(COMMANDS.iter().map(|(usage, what)| format!("{usage}: {what}\n")).collect()),
        other => Err(ArgumentError::new(
            format!("/{}", excerpt(other, 32)),
            "is not a command; /help lists them",
        )
        .into()),
    };
    Some(shown.map(|text| printable(text.trim_end()).into_owned()))
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

fn usage(command: &str) -> Error {
    let forms: Vec<_> = COMMANDS
        .iter()
        .map(|(usage, _)| *usage)
        .filter(|usage| usage.starts_with(command))
        .collect();
    let lead = if forms.len() > 1 { "use one of\n  " } else { "use " };
    ArgumentError::new(command, format_args!("{lead}{}", forms.join("\n  "))).into()
}

fn or_else(text: String, nothing: &str) -> String {
    if text.is_empty() { nothing.to_owned() } else { text }
}

fn summary(run: &RunRecord) -> String {
    let end = run.ended_at.unwrap_or_else(|| jiff::Timestamp::now().as_millisecond());
    let time = format_duration(run.started_at.map_or(0, |start| end.abs_diff(start)));
    let id = run.id().as_str().get(..8).unwrap_or(run.id().as_str());
    format!(
        "{} · {} · {time} · {id} · {}",
        run.result.title,
        run.result.status,
        excerpt(&run.task, 60)
    )
}

struct Command<'a> {
    runtime: &'a Runtime,
    children: Children<'a>,
    route: Option<&'a Route>,
}

impl Command<'_> {
    async fn subagents(&self, arguments: &str) -> Result<String, Error> {
        let (action, rest) = first_word(arguments);
        let (target, text) = first_word(rest);
        let (runtime, children) = (self.runtime, self.children);
        match (action.to_ascii_lowercase().as_str(), target, text) {
            ("" | "list", "", _) => self.list().await,
            (action @ ("info" | "log" | "kill"), "", _)
            | (action @ ("steer" | "send" | "spawn"), _, "") => {
                Err(usage(&format!("/subagents {action}")))
            }
            ("info", ..) => self.info(&children.descendant(rest).await?).await,
            ("log", ..) => {
                let limit = text
                    .split_whitespace()
                    .find_map(|word| word.parse().ok())
                    .unwrap_or(DEFAULT_LOG_ROWS);
                let tools = text.split_whitespace().any(|word| word.eq_ignore_ascii_case("tools"));
                let session = children.descendant(target).await?.result.session_key;
                Ok(render_history(
                    &children
                        .history(&session, HistoryOptions::default().limit(limit).tools(tools))
                        .await?,
                ))
            }
            // The model may be waiting for this child, so it is told of a person's kill.
            ("kill", ..) => Ok(killed(Owner::Session(children).kill(rest, true).await?.len())),
            ("steer", ..) => {
                let run = children.steerable(target).await?;
                runtime
                    .steer(run.id(), text)
                    .await
                    .map(|()| format!("Steered {}.", run.result.title))
            }
            ("send", ..) => {
                let child = children.own(target).await?.result;
                let run = runtime.send(&child.session_key, text, Some(children.of)).await?;
                Ok(format!("Sent to {} (run {run}).", child.title))
            }
            ("spawn", ..) => self.spawn(target, text).await,
            _ => Err(usage("/subagents")),
        }
    }

    async fn list(&self) -> Result<String, Error> {
        let (mut text, mut index) = (String::new(), 0);
        for (depth, run) in self.children.tree().await? {
            index += usize::from(depth == 1);
            let lead = if depth == 1 {
                format!("#{index}")
            } else {
                format!("{}└", "  ".repeat(depth - 1))
            };
            let _ = writeln!(text, "{lead} {}", summary(&run));
        }
        Ok(or_else(text, "No subagents are live or recent."))
    }

    async fn info(&self, run: &RunRecord) -> Result<String, Error> {
        let (child, result) = (self.runtime.snapshot(&run.result.session_key).await?, &run.result);
        let cleanup = if child.frozen.archive_after_ms == Some(0) { "delete" } else { "keep" };
        let has_file = run.ended_at.is_some()
            && run.kind == subagent_store::RunKind::Background
            && !child.record.archived;
        let fields = [
            ("Label", Some(result.title.clone())),
            ("Task", Some(run.task.clone())),
            ("Status", Some(result.status.to_string())),
            (
                "Error",
                result
                    .error
                    .as_ref()
                    .map(|error| excerpt(&sanitise(error, self.runtime.secrets()), 400)),
            ),
            ("Model", Some(result.model.clone())),
            ("Run", Some(result.run_id.to_string())),
            ("Session", Some(result.session_key.to_string())),
            ("Session id", Some(child.record.id.clone())),
            ("Created", Some(timestamp(run.created_at))),
            ("Started", run.started_at.map(timestamp)),
            ("Ended", run.ended_at.map(timestamp)),
            (
                "Transcript",
                (self.runtime.transcript_path(&child.record)).map(|path| {
                    format!("{}{}", path.display(), if has_file { "" } else { " (not there now)" })
                }),
            ),
            (
                "Cleanup",
                Some(format!(
                    "{cleanup}{}",
                    if child.record.archived { " (archived)" } else { "" }
                )),
            ),
        ];
        Ok(fields
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}: {}\n", value?)))
            .collect())
    }

    async fn spawn(&self, agent: &str, text: &str) -> Result<String, Error> {
        let (mut task, mut goal) = (Task::default(), text);
        // Options count only at the end, so that a task can speak of `--model`.
        while let Some((before, value)) = goal.rsplit_once(char::is_whitespace) {
            let (before, option) = before
                .trim_end()
                .rsplit_once(char::is_whitespace)
                .unwrap_or(("", before.trim_end()));
            match option {
                "--model" => task.model = Some(value.to_owned()),
                "--thinking" => {
                    task.thinking =
                        Some(value.parse().map_err(|error| ArgumentError::new(option, error))?)
                }
                _ => break,
            }
            goal = before.trim_end();
        }
        (task.goal, task.title) = (goal.to_owned(), Some(excerpt(goal, 40)));
        let mut spawn = Spawn::background(task);
        (spawn.agent, spawn.route) = (Some(agent.to_owned()), self.route.cloned());
        let run = self.runtime.spawn_for(Some(self.children.of), &spawn).await?;
        let warnings: String =
            run.warnings.iter().map(|warning| format!("\nWarning: {warning}")).collect();
        Ok(format!("Started run {}.{warnings}", run.run_id))
    }

    async fn steer_turn(&self, message: &str) -> Result<String, Error> {
        if message.is_empty() {
            return Err(usage("/steer"));
        }
        let key = &self.children.of.record.key;
        let live =
            RunQuery::with(|query| (query.session, query.recent_ms) = (Some(key.clone()), Some(0)));
        match self.runtime.store().runs(live).await?.pop() {
            Some(turn) => self
                .runtime
                .steer(turn.id(), message)
                .await
                .map(|()| "Steered this turn.".to_owned()),
            None => {
                Err(ArgumentError::new("/steer", "no turn is in progress; send it as a message")
                    .into())
            }
        }
    }

    async fn stop(&self) -> Result<String, Error> {
        let mut count = 0;
        // A result that was already in the inbox opens a turn as soon as the last one is gone.
        loop {
            match self
                .runtime
                .stop(&self.children.of.record.key, self.children.of.record.depth > 0)
                .await?
                .len()
            {
                0 => return Ok(killed(count)),
                stopped => count += stopped,
            }
        }
    }

    async fn approvals(&self, arguments: &str) -> Result<String, Error> {
        let key = &self.children.of.record.key;
        let mut pending = self.runtime.approvals().await?;
        pending.retain(|request| request.session_key == *key || request.lineage.contains(key));
        let arguments = arguments.to_ascii_lowercase();
        let (allowed, id) = match first_word(&arguments) {
            ("" | "list", "") => {
                let line = |r: &subagent_core::ApprovalRequest| {
                    format!("{} · {} wants {} {}\n", r.id, r.title, r.tool, r.arguments)
                };
                return Ok(or_else(
                    pending.iter().map(line).collect(),
                    "Nothing waits for approval.",
                ));
            }
            ("allow", id) if !id.is_empty() => (true, id),
            ("deny", id) if !id.is_empty() => (false, id),
            _ => return Err(usage("/approvals")),
        };
        pending.retain(|request| request.id.starts_with(id));
        let [request] = pending.as_slice() else {
            return Err(ArgumentError::new(
                "id",
                "names no single request of this session; /approvals lists them",
            )
            .into());
        };
        self.runtime.decide(&request.id, allowed).await?;
        Ok(format!(
            "{} {} for {}.",
            if allowed { "Allowed" } else { "Denied" },
            request.tool,
            request.title
        ))
    }

    async fn tools(&self) -> Result<String, Error> {
        let requester = self.children.of;
        let unloaded = self.runtime.snapshot(&requester.record.key).await?.frozen.unloaded;
        let mut text = String::new();
        for spec in requester.frozen.grant.tools().iter().filter_map(|name| self.runtime.tool(name))
        {
            let note = match spec.sets.iter().find(|set| unloaded.contains(set)) {
                Some(set) if set == "toolset" => continue,
                Some(_) => " (not loaded)",
                None if requester.frozen.grant.needs_approval(&spec.name) => " (needs approval)",
                None => "",
            };
            let _ = writeln!(text, "{}{note}: {}", spec.name, excerpt(&spec.description, 70));
        }
        Ok(or_else(text, "This session has no tools."))
    }

    async fn agents(&self) -> Result<String, Error> {
        let mut text = String::new();
        for (_, run) in self.children.tree().await? {
            let binding = threads::binding_label(self.runtime, &run.result.session_key).await?;
            if !run.result.status.is_terminal() || binding != "unbound" {
                let _ = writeln!(text, "{} · {binding}", summary(&run));
            }
        }
        Ok(or_else(text, "No runs are live."))
    }
}

fn killed(count: usize) -> String {
    match count {
        0 => "Nothing was running.".to_owned(),
        1 => "Stopped 1 run.".to_owned(),
        count => format!("Stopped {count} runs."),
    }
}
