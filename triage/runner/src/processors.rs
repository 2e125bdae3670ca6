//! Which processors a run may use, on machines that have more than one kind.

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::unistd::Pid;
use std::{fs, io};

/// Only a hybrid Intel machine has this.
const EFFICIENCY_CORES: &str = "/sys/devices/cpu_atom/cpus";
const THIS_THREAD: Pid = Pid::from_raw(0);

/// A logical processor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor {
    /// As the kernel numbers it.
    pub number: usize,
    /// Whether it is an efficiency core, whose counters are not those of the others.
    pub is_efficiency_core: bool,
}

impl Processor {
    /// Those that the calling thread may run on.
    pub fn allowed() -> Vec<Self> {
        let efficient = fs::read_to_string(EFFICIENCY_CORES).unwrap_or_default();
        let set = sched_getaffinity(THIS_THREAD).unwrap_or_default();
        let numbers = (0..CpuSet::count()).filter(|it| set.is_set(*it) == Ok(true));
        let describe = |number| Self {
            number,
            is_efficiency_core: is_in_list(&efficient, number),
        };
        numbers.map(describe).collect()
    }

    /// Whether the calling thread is on it now.
    pub fn is_current(self) -> bool {
        sched_getcpu() == Ok(self.number)
    }

    /// Holds the calling thread to these, and with it all that it starts.
    pub fn keep_to(processors: &[Self]) -> io::Result<()> {
        let mut set = CpuSet::new();
        for processor in processors {
            set.set(processor.number)?;
        }
        Ok(sched_setaffinity(THIS_THREAD, &set)?)
    }
}

/// The kernel writes such a list as `0-3,8`.
fn is_in_list(list: &str, number: usize) -> bool {
    list.trim().split(',').any(|range| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let ends = first.parse().ok().zip(last.parse().ok());
        ends.is_some_and(|(first, last)| (first..=last).contains(&number))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Launch, run};

    #[test]
    fn the_kernels_lists_are_read() {
        let members = |list| Vec::from_iter((0..20).filter(|it| is_in_list(list, *it)));
        assert_eq!(members("2,16-18\n"), [2, 16, 17, 18]);
        assert_eq!(members(""), []);
    }

    #[test]
    fn a_run_stays_where_its_thread_is_held() {
        let last = Processor::allowed().pop().unwrap();
        let mut launch = Launch::new("/bin/grep");
        launch.args = vec!["Cpus_allowed_list".into(), "/proc/self/status".into()];
        let held = std::thread::spawn(move || {
            Processor::keep_to(&[last]).unwrap();
            run(&launch, b"").unwrap().output
        });
        let expected = format!("Cpus_allowed_list:\t{}\n", last.number);
        assert_eq!(held.join().unwrap(), expected);
    }
}
