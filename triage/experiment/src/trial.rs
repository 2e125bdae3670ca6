//! The processes of one trial. Its first thread runs translated, and any others run freely.

use nix::unistd::Pid;
use rootward_symbols::AddressSpace;
use rootward_timeline::Mapping;
use rootward_tracee::{Resume, Stop, Tracee, is_entering_call, procfs, syscall_arguments};
use rootward_tracer::{Code, Surroundings, Translation};
use std::io;

/// Each costs two stops, so a run that makes more is no longer watched for what it maps.
const MOST_WATCHED_CALLS: u32 = 1_000;

/// How a trial ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The program came to its end.
    Passed,
    /// It crashed, in any way.
    Crashed,
    /// It was ended as it asked for more memory than it was allowed.
    TooLarge,
    /// It ran too long, or could not be followed.
    Unknown,
}

pub(crate) struct Trial<'a> {
    pub first: Tracee,
    pub group: Pid,
    pub space: &'a AddressSpace,
    pub mappings: &'a mut Vec<Mapping>,
    /// The threads and processes that it has started, and that are alive.
    pub others: Vec<Tracee>,
    /// Those whose first stop came before the news of their creation.
    pub unclaimed: Vec<Tracee>,
    pub is_first_alive: bool,
    pub has_other_crashed: bool,
    /// How many more bytes the first thread may map, if there is a limit.
    pub room: Option<u64>,
    pub calls: u32,
}

impl Trial<'_> {
    /// How the first thread must be let go, for its limit to hold.
    pub fn resume(&self) -> Resume {
        match self.room {
            Some(_) if self.calls < MOST_WATCHED_CALLS => Resume::ToSyscall,
            _ => Resume::Freely,
        }
    }

    /// Takes the system call that the first thread is at out of its room. False if it does not fit.
    fn allows_call(&mut self) -> io::Result<bool> {
        let registers = self.first.registers()?;
        let [_, length, access, ..] = syscall_arguments(&registers);
        if !is_entering_call(&registers) {
            return Ok(true);
        }
        self.calls += 1;
        if registers.orig_rax as i64 == libc::SYS_mmap && access as i32 & libc::PROT_WRITE != 0 {
            self.room = self.room.and_then(|it| it.checked_sub(length));
        }
        Ok(self.room.is_some())
    }

    /// Sends what a thread has just started back to the program's own code.
    pub fn release_child(
        &mut self,
        parent: Tracee,
        translation: Option<&Translation>,
    ) -> io::Result<()> {
        let child = parent.spawned()?;
        self.others.push(child);
        match self.unclaimed.iter().position(|it| *it == child) {
            Some(position) => drop(self.unclaimed.remove(position)),
            None => drop(child.wait()?),
        }
        let mut registers = child.registers()?;
        if let Some(pc) = translation.and_then(|it| it.after_call_at(registers.rip)) {
            registers.rip = pc;
            child.set_registers(&registers)?;
        }
        child.resume(Resume::Freely)
    }

    fn on_other(&mut self, other: Tracee, stop: Stop) -> io::Result<()> {
        match stop {
            _ if stop.is_death() => self.others.retain(|it| *it != other),
            Stop::Signal(libc::SIGSTOP) if !self.others.contains(&other) => {
                self.unclaimed.push(other);
                return Ok(());
            }
            Stop::Signal(_) => self.has_other_crashed |= stop.is_fault(),
            Stop::Spawned => self.release_child(other, None)?,
            _ => {}
        }
        other.pass(stop);
        Ok(())
    }
}

impl Surroundings for Trial<'_> {
    fn code(&self) -> &dyn Code {
        self.space
    }

    fn machine_code(&mut self, address: u64, length: usize) -> Vec<u8> {
        let is_code = |all: &[Mapping]| {
            all.iter()
                .any(|it| it.executable && it.range.contains(&address))
        };
        if !is_code(self.mappings) {
            match procfs::mappings(self.first) {
                Ok(now) if is_code(&now) => *self.mappings = now,
                _ => return Vec::new(),
            }
        }
        match self.space.bytes(address) {
            [] => self.first.bytes(address, length as u64).unwrap_or_default(),
            in_file => in_file[..length.min(in_file.len())].to_vec(),
        }
    }

    fn wait(&mut self, tracee: Tracee) -> io::Result<Stop> {
        loop {
            match Tracee::wait_in_group(self.group)? {
                (stopped, Stop::Syscall) if stopped == tracee && self.allows_call()? => {
                    tracee.resume(self.resume())?
                }
                (stopped, stop) if stopped == tracee => {
                    self.is_first_alive = !stop.is_death();
                    return Ok(stop);
                }
                // A thread can be killed at any time, and then the news of its death follows.
                (other, stop) => drop(self.on_other(other, stop)),
            }
        }
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        let first = self.is_first_alive.then_some(self.first);
        let mut alive = Vec::from_iter(
            self.others
                .iter()
                .chain(&self.unclaimed)
                .copied()
                .chain(first),
        );
        alive.retain(|it| it.send(libc::SIGKILL).is_ok());
        while !alive.is_empty()
            && let Ok((tracee, stop)) = Tracee::wait_in_group(self.group)
        {
            alive.retain(|it| *it != tracee || !stop.is_death());
        }
    }
}
