//! The way into a recording's past, which opens at the first question about it.

use crate::log::Log;
use crate::record::Waypoint;
use crate::rerun::{Backend, Position, Rerunner};
use rootward_timeline::Error;
use rootward_tracee::{Fork, Gadget, Pin};
use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

pub(crate) struct Past {
    log: Rc<Log>,
    /// The copy at the start of the log, until it is given to the rerunner.
    origin: Option<(Fork, Gadget)>,
    waypoints: Vec<Waypoint>,
    rerunner: Option<Rerunner>,
    /// Why there is no past, if there is neither.
    obstacle: &'static str,
    resident_bytes: u64,
    pub deadline: Option<Instant>,
    /// While this is set, it is as if the deadline had passed.
    pub interrupt: Arc<AtomicBool>,
}

impl Past {
    pub(crate) fn new(
        log: Rc<Log>,
        origin: Option<(Fork, Gadget)>,
        waypoints: Vec<Waypoint>,
        obstacle: &'static str,
        resident_bytes: u64,
    ) -> Self {
        Self {
            log,
            origin,
            waypoints,
            rerunner: None,
            obstacle,
            resident_bytes,
            deadline: None,
            interrupt: Arc::default(),
        }
    }

    pub(crate) fn backend(&self) -> Option<Backend> {
        self.rerunner
            .as_ref()
            .map(|rerunner| rerunner.script.backend)
    }

    /// Does work that needs re-runs. If perf events fail it, it is done again without them.
    pub(crate) fn rerun<T>(
        &mut self,
        purpose: fmt::Arguments<'_>,
        mut work: impl FnMut(&mut Rerunner) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some((origin, gadget)) = self.origin.take() {
            self.rerunner = Some(Rerunner::new(
                self.log.clone(),
                origin,
                std::mem::take(&mut self.waypoints),
                gadget,
                self.resident_bytes,
            )?);
        }
        let Some(rerunner) = &mut self.rerunner else {
            return Err(Error::Unsupported(format!(
                "the run cannot be replayed: {}",
                self.obstacle
            )));
        };
        let started = Instant::now();
        rerunner.script.deadline = self.deadline;
        rerunner.script.interrupt.clone_from(&self.interrupt);
        rerunner.script.pin = Pin::new();
        let result = match work(rerunner) {
            Err(error @ (Error::Io(_) | Error::Diverged(_)))
                if rerunner.script.backend == Backend::Perf =>
            {
                tracing::debug!("trying debug registers instead of perf events: {error}");
                rerunner.script.backend = Backend::DebugRegisters;
                work(rerunner)
            }
            result => result,
        };
        rerunner.script.pin = None;
        let cost = rerunner.script.cost.take();
        tracing::trace!("{purpose} took {:.2?}: {cost:?}", started.elapsed());
        result
    }

    pub(crate) fn order(&mut self, first: &Position, second: &Position) -> Result<Ordering, Error> {
        self.rerun(format_args!("order"), |rerunner| {
            rerunner.order(first, second)
        })
    }
}
