//! The processes that get killed. Each is a `serve`: a worker, a scheduler and a gateway at once.

use tokio::sync::watch;

use super::Plan;
use crate::{Process, Result, Rig};

pub(super) struct Workers<'a> {
    rig: &'a Rig,
    on_postgres: bool,
    /// The oldest is first.
    processes: Vec<Process>,
    /// Where a client finds one of them. It never names a process that is dead or paused.
    gateway: watch::Sender<Option<String>>,
}

/// The URL of a `serve` that has finished starting.
fn url_of(process: &Process) -> Option<String> {
    let said = process.stdout();
    Some(said.strip_prefix("Listening on ")?.split_once('\n')?.0.to_owned())
}

fn serve(rig: &Rig) -> Result<Process> {
    rig.start(&["serve", "--port", "0"])
}

impl<'a> Workers<'a> {
    pub(super) fn start(plan: &Plan, rig: &'a Rig) -> Result<Self> {
        let processes = (0..plan.workers).map(|_| serve(rig)).collect::<Result<_>>()?;
        let gateway = watch::Sender::new(None);
        Ok(Self { rig, on_postgres: plan.postgres.is_some(), processes, gateway })
    }

    pub(super) fn gateway(&self) -> watch::Receiver<Option<String>> {
        self.gateway.subscribe()
    }

    /// Fails if one has ended by itself, and gives the client a gateway if it has none.
    pub(super) fn check(&mut self) -> Result {
        for process in &mut self.processes {
            // One that starts while the database is away rightly says so, and ends.
            let has_given_up = self.on_postgres
                && process.exited()?.is_some()
                && url_of(process).is_none()
                && process.stderr().contains("unavailable");
            if has_given_up {
                *process = serve(self.rig)?;
            }
            process.check_alive()?;
        }
        if self.gateway.borrow().is_none()
            && let Some(url) = self.processes.iter().filter(|it| !it.is_paused()).find_map(url_of)
        {
            self.gateway.send_replace(Some(url));
        }
        Ok(())
    }

    /// Kills one, and starts another. Returns whether the victim had finished starting.
    pub(super) fn replace(&mut self, victim: usize) -> Result<bool> {
        self.check()?;
        let mut victim = self.processes.remove(victim);
        victim.kill()?;
        let url = url_of(&victim);
        self.gateway.send_if_modified(|gateway| *gateway == url && gateway.take().is_some());
        self.processes.push(serve(self.rig)?);
        Ok(url.is_some())
    }

    /// Stops the oldest, which is the likeliest to be at work.
    pub(super) fn pause(&mut self) -> Result {
        self.check()?;
        self.gateway.send_replace(None);
        self.processes[0].pause()
    }

    pub(super) fn resume(&mut self) -> Result {
        self.processes[0].resume()
    }

    /// Has all of them hand their work back and end, and starts one in their place.
    pub(super) async fn hand_over(&mut self) -> Result {
        self.check()?;
        self.gateway.send_replace(None);
        for mut process in self.processes.drain(..) {
            // One that is still starting has no handler yet, and dies of this.
            if process.exited()?.is_none() {
                process.terminate()?;
            }
            process.wait().await?;
        }
        self.processes.push(serve(self.rig)?);
        Ok(())
    }
}
