//! Blocking calls, on no more threads than they need.
//!
//! `spawn_blocking` wakes or starts a thread for each call. On a busy machine the threads wait for a core, so hundreds
//! pile up for calls that take microseconds. Here only one thread is ever on its way, and a thread that has finished a
//! call takes the next. One is on its way whenever a call waits, so a slow call holds no other up.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use subagent_protocol::ToolError;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

#[derive(Clone, Default)]
pub(super) struct Queue(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    calls: VecDeque<Box<dyn FnOnce() + Send>>,
    has_thread_coming: bool,
}

impl Queue {
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
    ) -> Result<T, ToolError> {
        let (reply, answer) = oneshot::channel();
        self.push(Box::new(move || {
            // A panic drops the reply, and leaves the thread to the other calls.
            let _ = catch_unwind(AssertUnwindSafe(|| reply.send(work())));
        }));
        answer.await.map_err(|_| ToolError::new("the tool panicked, or was shut down"))?
    }

    fn push(&self, call: Box<dyn FnOnce() + Send>) {
        let runtime = Handle::current();
        let mut state = self.0.lock();
        state.calls.push_back(call);
        self.summon(state, &runtime);
    }

    /// Makes sure that a thread is on its way if a call waits.
    fn summon(&self, mut state: MutexGuard<'_, State>, runtime: &Handle) {
        if state.calls.is_empty() || state.has_thread_coming {
            return;
        }
        state.has_thread_coming = true;
        drop(state);
        let summons = Summons { queue: self.clone(), runtime: runtime.clone(), is_answered: false };
        runtime.spawn_blocking(move || summons.answer());
    }
}

struct Summons {
    queue: Queue,
    runtime: Handle,
    is_answered: bool,
}

impl Summons {
    fn answer(mut self) {
        self.is_answered = true;
        let mut state = self.queue.0.lock();
        state.has_thread_coming = false;
        while let Some(call) = state.calls.pop_front() {
            self.queue.summon(state, &self.runtime);
            call();
            state = self.queue.0.lock();
        }
    }
}

/// A runtime that shuts down starts no thread, and the tools may outlive it.
impl Drop for Summons {
    fn drop(&mut self) {
        if !self.is_answered {
            *self.queue.0.lock() = State::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use tokio::task::JoinSet;

    use super::*;

    #[tokio::test]
    async fn a_slow_call_holds_no_other_up() {
        let (queue, everyone) = (Queue::default(), Arc::new(Barrier::new(40)));
        let mut calls = JoinSet::new();
        for _ in 0..40 {
            let (queue, everyone) = (queue.clone(), everyone.clone());
            calls.spawn(async move { queue.run(move || Ok(everyone.wait().is_leader())).await });
        }
        let leaders = calls.join_all().await.into_iter().filter(|it| *it == Ok(true));
        assert_eq!(leaders.count(), 1);
    }

    #[tokio::test]
    async fn a_panic_fails_only_its_own_call() {
        let queue = Queue::default();
        let (first, second) =
            tokio::join!(queue.run::<()>(|| panic!("a bug")), queue.run(|| Ok(2)));
        assert_eq!(
            (first, second),
            (Err(ToolError::new("the tool panicked, or was shut down")), Ok(2))
        );
    }

    #[test]
    fn it_outlives_a_runtime() {
        let queue = Queue::default();
        let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
        let gone = runtime().handle().clone();
        assert!(gone.block_on(queue.run(|| Ok(1))).is_err());
        assert_eq!(runtime().block_on(queue.run(|| Ok(2))), Ok(2));
    }
}
