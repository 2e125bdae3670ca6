//! A perf event that only counts: one of the CPU's, or one of the kernel's.

use crate::encoding::Encoding;
use nix::unistd::Pid;
use perf_event::CountAndTime;
use std::io;

pub(crate) struct Counter(perf_event::Counter);

impl Counter {
    /// Counts in user mode, from now, in a task and in all that it starts.
    ///
    /// Counters are not grouped, as the kernel runs none of a group if it cannot run them all.
    pub(crate) fn open(encoding: Encoding, task: Pid) -> io::Result<Self> {
        let mut builder = encoding.builder();
        builder
            .observe_pid(task.as_raw())
            .inherit(true)
            .enabled(true);
        builder.build().map(Self)
    }

    /// Counts nothing. The kernel patches its own code, on every CPU, when the first event of a kind
    /// opens and when the last closes. While this one is open, runs are spared that.
    pub(crate) fn standby(encoding: Encoding) -> io::Result<Self> {
        encoding.builder().enabled(false).build().map(Self)
    }

    pub(crate) fn read(&mut self) -> Option<u64> {
        whole_count(&self.0.read_count_and_time().ok()?)
    }
}

/// A counter that was off for any of the run has no value: scaling it up would be a guess.
fn whole_count(reading: &CountAndTime) -> Option<u64> {
    let ran_throughout = reading.time_running > 0 && reading.time_running >= reading.time_enabled;
    ran_throughout.then_some(reading.count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiplexed_or_unscheduled_counter_is_missing() {
        let value = |count, time_running, time_enabled| {
            whole_count(&CountAndTime {
                count,
                time_enabled,
                time_running,
            })
        };
        assert_eq!(value(7, 100, 100), Some(7));
        assert_eq!(value(0, 100, 100), Some(0));
        assert_eq!(value(7, 99, 100), None);
        assert_eq!(value(0, 0, 100), None);
        assert_eq!(value(0, 0, 0), None);
    }
}
