//! What this machine lets the engine do, found by trying.

use crate::recording::Group;
use crate::rerun::{Backend, Sensors, Trap};
use rootward_runner::{Confined, Launch, Mode};
use rootward_tracee::{Resume, Stop, Tracee, procfs};
use std::io;

/// Each field is `Ok`, or says what is wrong and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// Tracing. Nothing can be recorded without it.
    pub ptrace: Result<(), String>,
    /// Breakpoints as perf events, the quick way to search.
    pub perf_breakpoints: Result<(), String>,
    /// Breakpoints through ptrace, the slower way. Searching needs one of the two.
    pub debug_registers: Result<(), String>,
    /// Turning address randomisation off. Without it, addresses differ between recordings.
    pub fixed_layout: Result<(), String>,
}

/// Tries each thing that the engine uses on a real process.
pub fn capabilities() -> Capabilities {
    let explain = |remedy: &'static str| move |error: io::Error| format!("{error}; {remedy}");
    Capabilities {
        ptrace: with_tracee(|_| Ok(())).map_err(|error| error.to_string()),
        perf_breakpoints: with_tracee(|tracee| try_breakpoint(tracee, Backend::Perf)).map_err(
            explain(
                "this needs Linux 5.13, kernel.perf_event_paranoid at 2 or less, \
             and a container that allows perf_event_open",
            ),
        ),
        debug_registers: with_tracee(|tracee| try_breakpoint(tracee, Backend::DebugRegisters))
            .map_err(explain(
                "use a machine or hypervisor that has debug registers",
            )),
        fixed_layout: with_tracee(check_layout).map_err(explain(
            "allow the personality system call in the container's seccomp profile",
        )),
    }
}

/// The program is stopped before its first instruction, so any will do.
fn with_tracee(test: impl FnOnce(Tracee) -> io::Result<()>) -> io::Result<()> {
    let started = Confined::start(&Launch::new("/bin/sh"), b"", Mode::Traced);
    let group = Group(started.map_err(io::Error::other)?);
    let tracee = Tracee(group.0.pid());
    tracee.wait()?;
    test(tracee)
}

fn try_breakpoint(tracee: Tracee, backend: Backend) -> io::Result<()> {
    let pc = tracee.registers()?.rip;
    let mut sensors = Sensors::new(backend, tracee);
    sensors.sample(&[Trap::Execute(pc)])?;
    sensors.stop_at(Some((Trap::Execute(pc), 1)))?;
    let stop = tracee.run(Resume::ToSkippedSyscall)?;
    if stop == Stop::Signal(libc::SIGTRAP) && tracee.registers()?.rip == pc {
        Ok(())
    } else {
        Err(io::Error::other("a breakpoint was set but did not fire"))
    }
}

fn check_layout(tracee: Tracee) -> io::Result<()> {
    let personality = std::fs::read_to_string(procfs::path(tracee, "personality"))?;
    let flags = i32::from_str_radix(personality.trim(), 16).unwrap_or(0);
    if flags & libc::ADDR_NO_RANDOMIZE == 0 {
        return Err(io::Error::other(
            "address randomisation cannot be turned off",
        ));
    }
    Ok(())
}
