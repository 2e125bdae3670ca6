//! Keeps a tracer and its copy on one processor.
//!
//! They only ever take turns, and waking a process on another processor costs several times as much.

use crate::Tracee;
use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// Holds the calling thread where it is, until it is dropped. That is soon, so that the scheduler
/// can still spread the work.
pub struct Pin {
    /// The one processor.
    pub here: CpuSet,
    /// Where the thread could run before.
    pub anywhere: CpuSet,
}

impl Pin {
    /// None if the system does not let a thread choose.
    pub fn new() -> Option<Self> {
        let (anywhere, mut here) = (sched_getaffinity(THIS_THREAD).ok()?, CpuSet::new());
        here.set(sched_getcpu().ok()?).ok()?;
        sched_setaffinity(THIS_THREAD, &here).ok()?;
        Some(Self { here, anywhere })
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let _ = sched_setaffinity(THIS_THREAD, &self.anywhere);
    }
}

impl Tracee {
    /// A failure only costs time.
    pub fn run_on(self, processors: &CpuSet) {
        let _ = sched_setaffinity(self.0, processors);
    }
}
