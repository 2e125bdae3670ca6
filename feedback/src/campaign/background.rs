//! Work on a thread of its own, so that no run of the target can stall the campaign.

use super::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Enough to tidy up. A thread that needs more is waiting for a run, and ends after it.
const TIME_TO_END: Duration = Duration::from_secs(1);

/// It is called off when dropped.
pub struct Background<T> {
    is_called_off: Arc<AtomicBool>,
    thread: Option<JoinHandle<T>>,
}

impl<T: Send + 'static> Background<T> {
    /// `work` gets a way to ask whether it has been called off.
    pub fn start(
        name: &str,
        work: impl FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
    ) -> Result<Self, Error> {
        let is_called_off = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_called_off);
        let run = move || work(&|| flag.load(Ordering::Relaxed));
        let thread = thread::Builder::new()
            .name(name.to_owned())
            .stack_size(rootward_service::WORKER_STACK_BYTES)
            .spawn(run);
        Ok(Self {
            is_called_off,
            thread: Some(thread.map_err(Error::Thread)?),
        })
    }

    /// Its result, once.
    pub fn result(&mut self) -> Option<thread::Result<T>> {
        let finished = self.thread.take_if(|thread| thread.is_finished());
        finished.map(JoinHandle::join)
    }
}

impl<T> Drop for Background<T> {
    fn drop(&mut self) {
        self.is_called_off.store(true, Ordering::Relaxed);
        let started = Instant::now();
        let is_running = || self.thread.as_ref().is_some_and(|it| !it.is_finished());
        while is_running() && started.elapsed() < TIME_TO_END {
            thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Background work that takes orders and gives answers.
pub struct Helper<O, A> {
    /// Declared before the background work, whose thread it wakes by being dropped.
    pub orders: Sender<O>,
    pub answers: Receiver<A>,
    _background: Background<()>,
}

impl<O: Send + 'static, A: Send + 'static> Helper<O, A> {
    pub fn start(
        name: &str,
        work: impl FnOnce(Receiver<O>, Sender<A>) + Send + 'static,
    ) -> Result<Self, Error> {
        let ((orders, inbox), (outbox, answers)) = (mpsc::channel(), mpsc::channel());
        Ok(Self {
            orders,
            answers,
            _background: Background::start(name, move |_| work(inbox, outbox))?,
        })
    }
}
