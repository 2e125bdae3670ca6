//! Which worker gets a call, and how many there may be.

use super::Progress;
use super::process::Process;
use crate::answer::Refusal;
use crate::calls::Call;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Semaphore, watch};

const OPEN_RECORDINGS: usize = 4;
const IDLE_TIME: Duration = Duration::from_secs(600);
/// Calls that are being answered at one time. A long one uses every processor, so it goes alone.
const SHORT_CALLS: usize = 4;
/// Calls that are being answered or wait for their turn.
const MOST_CALLS: usize = 64;

type Start = Box<dyn Fn() -> Command + Send + Sync>;
/// Empty until its first question, and after one that was cancelled.
type Slot = Arc<tokio::sync::Mutex<Option<Process>>>;

pub struct Workers {
    start: Start,
    calls: Semaphore,
    short_calls: Semaphore,
    long_call: Semaphore,
    /// The last that was used comes last.
    recordings: Mutex<Vec<Recording>>,
}

struct Recording {
    /// The id by which it was first asked for, and its crash's.
    ids: Vec<String>,
    slot: Slot,
    used: Instant,
}

impl Workers {
    pub fn new(start: Start) -> Self {
        Self {
            start,
            calls: Semaphore::new(MOST_CALLS),
            short_calls: Semaphore::new(SHORT_CALLS),
            long_call: Semaphore::new(1),
            recordings: Mutex::default(),
        }
    }

    /// `line` is the call as JSON.
    pub async fn answer(
        &self,
        call: &Call,
        line: String,
        progress: &watch::Sender<Progress>,
    ) -> Result<Value, Refusal> {
        let busy = |_| Refusal::new(format!("{MOST_CALLS} calls are under way; wait for one"));
        let _place = self.calls.try_acquire().map_err(busy)?;
        let _turn = match call.is_long() {
            true => self.long_call.acquire().await,
            false => self.short_calls.acquire().await,
        };
        let Some(when) = call.when() else {
            let outcome = self.started()?.ask(line, progress).await;
            return outcome.ok_or_else(died)?;
        };
        let slot = self.slot_for(when.id);
        let mut held = slot.lock().await;
        let open = held.take().and_then(|mut it| it.is_alive().then_some(it));
        let mut worker = open.map_or_else(|| self.started(), Ok)?;
        let outcome = worker.ask(line, progress).await.ok_or_else(died)?;
        let recorded = match &outcome {
            Ok(answer) => answer["crash"].as_str(),
            Err(refusal) => refusal.crash.as_deref(),
        };
        if let Some(crash) = recorded {
            *held = Some(worker);
            self.note(&slot, crash);
        }
        outcome
    }

    fn started(&self) -> Result<Process, Refusal> {
        let started = Process::start((self.start)());
        started.map_err(|error| Refusal::new(format!("cannot start a worker: {error}")))
    }

    fn recordings(&self) -> MutexGuard<'_, Vec<Recording>> {
        let mut all = self.recordings.lock();
        let is_in_use = |it: &Recording| Arc::strong_count(&it.slot) > 1;
        let is_open = |it: &Recording| it.slot.try_lock().is_ok_and(|it| it.is_some());
        all.retain(|it| is_in_use(it) || (is_open(it) && it.used.elapsed() < IDLE_TIME));
        all
    }

    fn slot_for(&self, id: &str) -> Slot {
        let mut all = self.recordings();
        let index = all.iter().position(|it| it.ids.iter().any(|it| it == id));
        let (ids, slot) = match index.map(|it| all.remove(it)) {
            Some(known) => (known.ids, known.slot),
            None => (vec![id.to_owned()], Slot::default()),
        };
        all.push(Recording {
            ids,
            slot: slot.clone(),
            used: Instant::now(),
        });
        slot
    }

    /// Notes which crash a slot's worker has recorded, and makes room for it.
    fn note(&self, slot: &Slot, crash: &str) {
        let mut all = self.recordings();
        if let Some(own) = all.iter_mut().find(|it| Arc::ptr_eq(&it.slot, slot)) {
            own.ids.splice(1.., [crash.to_owned()]);
        }
        let surplus = all.len().saturating_sub(OPEN_RECORDINGS);
        all.drain(..surplus);
    }

    pub async fn close_idle_recordings(self: Arc<Self>) {
        loop {
            tokio::time::sleep(IDLE_TIME / 10).await;
            drop(self.recordings());
        }
    }
}

fn died() -> Refusal {
    Refusal::new("the worker for this call died; the server's standard error may say why")
}
