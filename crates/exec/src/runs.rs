//! Which run owns which processes.

use std::collections::HashMap;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use subagent_protocol::{RunId, ToolError};
use tempfile::TempDir;

use crate::job::{Job, State};

const MAX_RUNNING: usize = 16;
/// Past this many jobs, the oldest that has ended is forgotten.
const MAX_KEPT: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Runs(Mutex<HashMap<RunId, Run>>);

#[derive(Debug, Default)]
struct Run {
    jobs: Vec<Arc<Job>>,
    started: u64,
    scratch: Arc<Scratch>,
}

/// The folder that a run's sandboxes see as `/tmp`. It is made on first use.
#[derive(Debug, Default)]
pub(crate) struct Scratch(Mutex<Option<TempDir>>);

impl Runs {
    pub(crate) fn add(
        &self,
        run: &RunId,
        command: &str,
        sandboxed: bool,
    ) -> Result<(Arc<Job>, Arc<Scratch>), ToolError> {
        let mut runs = self.0.lock();
        let run = runs.entry(run.clone()).or_default();
        if run.jobs.iter().filter(|job| !job.state().has_ended()).count() >= MAX_RUNNING {
            return Err(ToolError::new(format_args!(
                "the limit of {MAX_RUNNING} running processes is reached; kill one with `process`"
            )));
        }
        if run.jobs.len() >= MAX_KEPT
            && let Some(oldest) = run.jobs.iter().position(|job| job.state().has_ended())
        {
            run.jobs.remove(oldest);
        }
        run.started += 1;
        let job = Arc::new(Job::new(format!("p{}", run.started), command, sandboxed));
        run.jobs.push(job.clone());
        Ok((job, run.scratch.clone()))
    }

    pub(crate) fn jobs(&self, run: &RunId) -> Vec<Arc<Job>> {
        self.0.lock().get(run).map(|run| run.jobs.clone()).unwrap_or_default()
    }

    pub(crate) fn forget(&self, run: &RunId, job: &Job) {
        if let Some(run) = self.0.lock().get_mut(run) {
            run.jobs.retain(|kept| kept.id != job.id);
        }
    }

    pub(crate) fn has(&self, run: &RunId) -> bool {
        self.0.lock().contains_key(run)
    }

    /// Returns when the run's processes and its temporary folder are gone.
    pub(crate) async fn end(&self, run: &RunId) {
        // The jobs stay listed meanwhile, so that a second caller waits for them too.
        let jobs = self.jobs(run);
        jobs.iter().for_each(|job| job.stop());
        for job in jobs {
            job.wait_for(State::has_ended).await;
        }
        let Some(ended) = self.0.lock().remove(run) else { return };
        let _ = tokio::task::spawn_blocking(move || drop(ended)).await;
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.jobs.iter().for_each(|job| job.stop());
    }
}

impl Scratch {
    pub(crate) fn path(&self) -> io::Result<PathBuf> {
        let mut slot = self.0.lock();
        let private = match slot.take() {
            Some(private) => private,
            None => tempfile::Builder::new()
                .prefix("subagent-exec-")
                .permissions(Permissions::from_mode(0o700))
                .tempdir()?,
        };
        // One level down, so that a command cannot open the private folder to other users.
        let path = slot.insert(private).path().join("tmp");
        if !path.exists() {
            std::fs::create_dir_all(path.join("home"))?;
        }
        Ok(path)
    }
}
