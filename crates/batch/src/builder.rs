//! Checking the tasks of a new batch, and saving them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroUsize;
use std::path::Path;

use subagent_core::{Runtime, Spawn};
use subagent_protocol::Task;
use tokio::fs::File;
use tokio::io::{AsyncRead, BufReader};

use crate::batch::Settings;
use crate::defaults::Defaults;
use crate::pages::Spool;
use crate::{Batch, BatchError, TaskError, lines};

const MAX_SURVEYED: usize = 1000;
const PLANS_REMEMBERED: usize = 32;
const LONGEST_REMEMBERED_LINE: usize = 64 << 10;

/// Sets a new [`Batch`] up. Every task is checked before any is saved, and saving starts none.
#[derive(Debug)]
#[must_use]
pub struct BatchBuilder {
    id: String,
    defaults: Task,
    parallel: Option<NonZeroUsize>,
}

impl BatchBuilder {
    pub(crate) fn new() -> Self {
        Self { id: uuid::Uuid::new_v4().to_string(), defaults: Task::default(), parallel: None }
    }

    /// The id that the batch will have. A runtime with `Work::Scope` of this id works on the batch alone.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Sets what tasks get where they leave a setting open, as a task without a goal, title or key.
    ///
    /// Its denied tools, skills and includes are added to each task's own. A task that is left with neither a profile
    /// nor instructions gets the profile `general`.
    pub fn defaults(mut self, defaults: Task) -> Self {
        self.defaults = defaults;
        self
    }

    /// Sets how many tasks the batch expects to work at once: the agent's `maxParallel` by default.
    ///
    /// The batch keeps about twice as many queued. The runtime's `max_concurrent` limits how many of them work.
    pub fn parallel(mut self, tasks: NonZeroUsize) -> Self {
        self.parallel = Some(tasks);
        self
    }

    /// One task for each distinct pair of profile and allowed tools in a file of tasks, with nothing else set.
    ///
    /// That tells which tools the batch needs before a runtime is built. It gives `None` for a file that cannot be
    /// read as tasks, or that has more than 1,000 such pairs.
    pub async fn survey(&self, reader: impl AsyncRead + Unpin) -> Option<Vec<Task>> {
        let defaults = Defaults::new(self.defaults.clone()).ok()?;
        let mut reader = BufReader::new(reader);
        let mut pairs = BTreeSet::new();
        while let Some(line) = lines::read(&mut reader).await.ok()? {
            if !line.is_empty() {
                let task = defaults.fill(lines::parse(&line).ok()?);
                pairs.insert((task.profile, task.allowed_tools));
            }
            if pairs.len() > MAX_SURVEYED {
                return None;
            }
        }
        let mut tasks = Vec::new();
        for (profile, allowed_tools) in pairs {
            let mut task = Task::default();
            task.profile = profile;
            task.allowed_tools = allowed_tools;
            tasks.push(task);
        }
        Some(tasks)
    }

    /// Saves a batch of `tasks`.
    pub async fn save(
        self,
        runtime: &Runtime,
        tasks: impl IntoIterator<Item = Task>,
    ) -> Result<Batch, BatchError> {
        let mut draft = Draft::new(self, runtime, None)?;
        for (number, task) in (1..).zip(tasks) {
            lines::check_limits(&task)
                .map_err(|error| BatchError::bad_task(None, number, error))?;
            draft.add(number, &lines::write(&task)).await?;
        }
        draft.save().await
    }

    /// Saves a batch from a file with one JSON task on each line. The file is not needed afterwards.
    pub async fn save_file(
        self,
        runtime: &Runtime,
        path: impl AsRef<Path>,
    ) -> Result<Batch, BatchError> {
        let path = path.as_ref();
        match File::open(path).await {
            Ok(file) => self.save_lines(runtime, &path.display().to_string(), file).await,
            Err(source) => Err(BatchError::Open { path: path.to_owned(), source }),
        }
    }

    /// Like [`save_file`](Self::save_file), for any reader. Errors call it `name`.
    pub async fn save_lines(
        self,
        runtime: &Runtime,
        name: &str,
        reader: impl AsyncRead + Unpin,
    ) -> Result<Batch, BatchError> {
        let mut draft = Draft::new(self, runtime, Some(name))?;
        let mut reader = BufReader::new(reader);
        for number in 1.. {
            match lines::read(&mut reader).await {
                Ok(Some(line)) if line.is_empty() => {}
                Ok(Some(line)) => draft.add(number, &line).await?,
                Ok(None) => break,
                Err(error) => return Err(BatchError::bad_task(Some(name), number, error)),
            }
        }
        if draft.settings.tasks == 0 {
            return Err(BatchError::EmptyFile(name.to_owned()));
        }
        draft.save().await
    }
}

/// A batch whose tasks are still being checked.
struct Draft<'a> {
    runtime: &'a Runtime,
    file: Option<&'a str>,
    settings: Settings,
    spool: Spool,
    /// Most tasks differ only in their text, so the same settings are planned only once.
    planned: VecDeque<Task>,
}

impl<'a> Draft<'a> {
    fn new(
        builder: BatchBuilder,
        runtime: &'a Runtime,
        file: Option<&'a str>,
    ) -> Result<Self, BatchError> {
        let agent = runtime.planner().agent(None)?;
        let configured = NonZeroUsize::new(agent.subagents.max_parallel);
        let settings = Settings {
            id: builder.id,
            tasks: 0,
            defaults: Defaults::new(builder.defaults)?,
            agent: agent.id.clone(),
            workspace: agent.workspace.clone(),
            parallel: builder.parallel.or(configured).unwrap_or(NonZeroUsize::MIN),
            models: BTreeMap::new(),
            created_at: jiff::Timestamp::now().as_millisecond(),
        };
        Ok(Self { runtime, file, settings, spool: Spool::default(), planned: VecDeque::new() })
    }

    async fn add(&mut self, number: u64, line: &str) -> Result<(), BatchError> {
        if let Err(error) = self.check(line).await {
            return Err(BatchError::bad_task(self.file, number, error));
        }
        self.spool.push(number, line).await.map_err(BatchError::TemporaryFile)?;
        self.settings.tasks += 1;
        Ok(())
    }

    async fn check(&mut self, line: &str) -> Result<(), TaskError> {
        let mut task = self.settings.defaults.fill(lines::parse(line)?);
        task.validate()?;
        task.goal = "goal".to_owned();
        task.context = None;
        task.title = None;
        task.key = None;
        if self.planned.contains(&task) {
            return Ok(());
        }
        let spawn = Spawn::blocking(task);
        let run = self.runtime.planner().child(&spawn, None).await?.run.unwrap_or_default();
        let is_named = self.settings.models.entry(run.result.model).or_insert(true);
        *is_named &= spawn.task.model.is_some();
        if line.len() <= LONGEST_REMEMBERED_LINE {
            self.planned.push_front(spawn.task);
            self.planned.truncate(PLANS_REMEMBERED);
        }
        Ok(())
    }

    async fn save(self) -> Result<Batch, BatchError> {
        self.spool.save(self.runtime.store(), &self.settings).await?;
        Ok(Batch { settings: self.settings, is_new: true })
    }
}
