//! Reading and checking a tasks file, one line at a time.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use subagent_core::Spawn;
use subagent_plan::Planner;
use subagent_protocol::{Arguments, Task, parse_json};

use crate::exit::Failure;
use crate::input::read_line;
use crate::task_flags::TaskFlags;

const SETTINGS_REMEMBERED: usize = 32;
const SETTINGS_BYTES: usize = 64 << 10;

pub(super) struct Source {
    name: String,
    reader: Box<dyn BufRead>,
}

pub(super) fn open(path: &Path) -> Result<Source, Failure> {
    if path == Path::new("-") {
        return Ok(Source { name: "stdin".to_owned(), reader: Box::new(io::stdin().lock()) });
    }
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| Failure::usage(error).at(&name))?;
    Ok(Source { name, reader: Box::new(BufReader::new(file)) })
}

/// A file in which every line can start.
pub(super) struct Checked {
    pub(super) count: u64,
    /// Each task as its line number, a space and its JSON. Stdin can be read only once, and a file may change.
    pub(super) spool: File,
    /// The models that the tasks start with, and whether each was asked for by name.
    pub(super) models: BTreeMap<String, bool>,
}

pub(super) async fn check(
    Source { name, mut reader }: Source,
    defaults: &TaskFlags,
    planner: &Planner,
) -> Result<Checked, Failure> {
    let spooling = |error| Failure::failed(error).at("cannot write a temporary file");
    let mut spool = BufWriter::new(tempfile::tempfile().map_err(spooling)?);
    let mut checker = Checker { planner, planned: VecDeque::new(), models: BTreeMap::new() };
    let mut count = 0;
    for number in 1_u64.. {
        let on_this_line = |failure: Failure| failure.at(format_args!("{name}, line {number}"));
        let Some(line) = read_line(&mut reader).map_err(on_this_line)? else { break };
        if line.is_empty() {
            continue;
        }
        let task = parse(&line, defaults).map_err(on_this_line)?;
        checker.check(task, line.len()).await.map_err(on_this_line)?;
        writeln!(spool, "{number} {line}").map_err(spooling)?;
        count += 1;
    }
    if count == 0 {
        let hint = r#"has no tasks; write one on each line, such as {"goal": "…"}"#;
        return Err(Failure::usage(format!("{name} {hint}")));
    }
    let mut spool = spool.into_inner().map_err(|error| spooling(error.into_error()))?;
    spool.rewind().map_err(spooling)?;
    Ok(Checked { count, spool, models: checker.models })
}

pub(super) fn parse(line: &str, defaults: &TaskFlags) -> Result<Task, Failure> {
    let shape = r#"each line must be one whole JSON object, such as {"goal": "…"}"#;
    let value = parse_json(line).map_err(|error| match line.contains('\r') {
        true => Failure::usage("has CR alone as a line end; save the file with LF or CRLF"),
        false => Failure::usage(format!("{error}; {shape}")),
    })?;
    let arguments = Arguments::new(&value).map_err(|_| Failure::usage(shape))?;
    Ok(defaults.fill(Task::from_arguments(arguments)?))
}

/// Most lines differ only in their text, so the same settings are planned only once.
struct Checker<'a> {
    planner: &'a Planner,
    planned: VecDeque<Task>,
    models: BTreeMap<String, bool>,
}

impl Checker<'_> {
    async fn check(&mut self, mut task: Task, bytes: usize) -> Result<(), Failure> {
        task.validate()?;
        (task.goal, task.context, task.title, task.key) = ("goal".to_owned(), None, None, None);
        if self.planned.contains(&task) {
            return Ok(());
        }
        let spawn = Spawn::blocking(task);
        let run = self.planner.child(&spawn, None).await?.run.unwrap_or_default();
        *self.models.entry(run.result.model).or_insert(true) &= spawn.task.model.is_some();
        if bytes <= SETTINGS_BYTES {
            self.planned.push_front(spawn.task);
            self.planned.truncate(SETTINGS_REMEMBERED);
        }
        Ok(())
    }
}
