//! What this machine lets a process count, found by trying.

use crate::event::{Event, Recipe};
use crate::hardware;
use crate::sensors::{Accounts, Counter, Encoding, Probe, Sampling};
use nix::unistd::{Pid, gettid};
use perf_event::events::{Hardware, Software};
use procfs::{CpuInfo, Current};
use std::fs;
use std::io;

const PARANOID: &str = "/proc/sys/kernel/perf_event_paranoid";
const NO_COUNTERS: &str = "this machine has no performance counters, like most virtual ones";

/// The CPU's model, as it names itself.
pub fn cpu_name() -> String {
    let info = CpuInfo::current().ok();
    let name = info.as_ref().and_then(|it| it.model_name(0));
    name.unwrap_or("unknown").to_owned()
}

pub(crate) struct Machine {
    /// Why there are no perf events at all, and the remedy.
    pub denial: Option<String>,
}

impl Machine {
    pub(crate) fn probe() -> Self {
        let level = || fs::read_to_string(PARANOID).ok()?.trim().parse().ok();
        let failure = try_counter(Encoding::of(Software::PAGE_FAULTS)).err();
        Self {
            denial: failure.map(|error| explain_denial(&error, level())),
        }
    }

    /// Says why an event cannot be counted here, whatever the target. Gives its encoding if it
    /// is a perf counter.
    pub(crate) fn resolve(&self, event: Event) -> Result<Option<Encoding>, String> {
        match (event.recipe, &self.denial) {
            (Recipe::Tasks | Recipe::Edges(_), _) => Ok(None),
            (Recipe::Usage(usage), _) => match Accounts::of(Pid::this()).get(usage) {
                Some(_) => Ok(None),
                None => Err("this kernel keeps no such account".to_owned()),
            },
            (_, Some(denial)) => Err(denial.clone()),
            (Recipe::MinorFaults, _) => Ok(Some(Encoding::of(Software::PAGE_FAULTS_MIN))),
            (Recipe::MajorFaults, _) => Ok(Some(Encoding::of(Software::PAGE_FAULTS_MAJ))),
            (Recipe::TaskClock, _) => Ok(Some(Encoding::of(Software::TASK_CLOCK))),
            (Recipe::Calls(..), _) => try_breakpoint().map(|()| None),
            (Recipe::Hardware(aliases), _) => {
                try_counter(Encoding::of(Hardware::INSTRUCTIONS)).map_err(|_| NO_COUNTERS)?;
                let encoding = hardware::encode(event.name, aliases)?;
                hardware::cores::check(encoding)?;
                try_counter(encoding).map_err(|_| hardware::LACKED)?;
                Ok(Some(encoding))
            }
        }
    }
}

fn try_counter(encoding: Encoding) -> io::Result<()> {
    Counter::open(encoding, gettid()).map(drop)
}

fn try_breakpoint() -> Result<(), String> {
    // Nothing is ever mapped at this address.
    match Probe::open(gettid(), 0x1000, &[], Sampling::Off) {
        Ok(_) => Ok(()),
        Err(error) => Err(format!(
            "perf breakpoints are refused: {error}; they take Linux 5.13 and a machine with debug registers"
        )),
    }
}

fn explain_denial(error: &io::Error, paranoia: Option<i32>) -> String {
    match (error.kind(), paranoia) {
        (io::ErrorKind::PermissionDenied, Some(level @ 3..)) => format!(
            "perf events are denied, as kernel.perf_event_paranoid is {level}; \
             run `sudo sysctl kernel.perf_event_paranoid=2`, on the host if this is a container"
        ),
        (_, Some(_)) => format!(
            "perf events are denied: {error}; in a container, allow perf_event_open, as with \
             --cap-add PERFMON, and keep kernel.perf_event_paranoid at 2 or less"
        ),
        (_, None) => {
            format!("there are no perf events: {error}; use a kernel built with CONFIG_PERF_EVENTS")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_names_what_to_change() {
        let explain = |errno, level| explain_denial(&io::Error::from_raw_os_error(errno), level);
        let paranoid = explain(libc::EACCES, Some(4));
        assert!(
            paranoid.contains("is 4") && paranoid.contains("sysctl kernel.perf_event_paranoid=2")
        );
        assert!(explain(libc::EPERM, Some(2)).contains("--cap-add PERFMON"));
        assert!(explain(libc::ENOSYS, None).contains("CONFIG_PERF_EVENTS"));
    }
}
