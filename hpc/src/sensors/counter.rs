//! A perf event that only counts: one of the CPU's, or one of the kernel's.

use nix::unistd::Pid;
use perf_event::events::{Event, Raw};
use perf_event::{Builder, CountAndTime, ReadFormat};
use std::io;

/// What the kernel is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Encoding {
    pub kind: u32,
    pub config: u64,
    /// The values of the further registers that some events take.
    pub extra: [u64; 2],
}

impl Encoding {
    /// Of an event that takes no further register.
    pub(crate) fn of(event: impl Event) -> Self {
        let builder = Builder::new(event);
        Self {
            kind: builder.attrs().type_,
            config: builder.attrs().config,
            extra: [0; 2],
        }
    }

    fn builder(self) -> Builder<'static> {
        let [first, second] = self.extra;
        let mut builder = Builder::new(Raw::new(self.config).config1(first).config2(second));
        builder.attrs_mut().type_ = self.kind;
        builder
            .exclude_kernel(true)
            .exclude_hv(true)
            .read_format(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
        builder
    }
}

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
