//! Sets aside a thread that waits in a loop for something that cannot happen while it runs.

use super::Surroundings;
use super::process::Process;
use super::threads::CALLS_PER_TURN;
use crate::log::Trigger;
use crate::process::Stop;
use std::io;

/// After this many slices a thread is set aside whatever it does, and the run will not repeat.
const MOST_SLICES: u32 = 200;

impl Process {
    /// The current thread was interrupted, perhaps because it has used up a slice of time.
    pub(super) fn on_slice_end(&mut self, _around: &mut Surroundings<'_>) -> io::Result<()> {
        let tracee = self.tracee();
        let is_awaited = self.others_are_ready() || !self.thread().deferred.is_empty();
        self.thread().slices += u32::from(is_awaited);
        if self.thread().slices < MOST_SLICES {
            return tracee.resume(self.pace());
        }
        let trigger = Trigger::Unrepeatable("a busy thread had to be interrupted");
        self.open_event(trigger, &tracee.registers()?);
        self.calls_in_turn = CALLS_PER_TURN;
        self.park(tracee, Stop::Signal(libc::SIGSTOP));
        Ok(())
    }
}
