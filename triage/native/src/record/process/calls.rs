//! A thread's way into and out of a system call.

use super::threads::{CALLS_PER_TURN, State};
use super::{Process, signals};
use crate::log::Trigger;
use crate::record::outputs::Call;
use crate::record::{Surroundings, outputs};
use rootward_timeline::End;
use rootward_tracee::{RawRegisters, Resume, Tracee, before_call, procfs, syscall_arguments};
use std::io;
use std::path::PathBuf;

/// `ERESTART_RESTARTBLOCK` to `ERESTARTSYS`, which only a tracer sees.
const RESTART_RESULTS: std::ops::RangeInclusive<i64> = -516..=-512;
/// How much is watched behind each argument of a call whose outputs are not known.
const WATCHED_BYTES: u64 = 1024;
const OPENING_BYTES: u64 = 128;

/// What `clone` and its kin were asked for.
pub(super) struct CloneRequest {
    flags: u64,
    pub parent_word: u64,
    pub child_word: u64,
}

impl CloneRequest {
    pub(super) fn has(&self, flag: i32) -> bool {
        self.flags & flag as u64 != 0
    }
}

impl Call {
    pub(super) fn at_entry(tracee: Tracee, registers: &RawRegisters) -> io::Result<Self> {
        let mut call = Self {
            number: registers.orig_rax as i64,
            arguments: syscall_arguments(registers),
            before: Vec::new(),
        };
        if outputs::of(&call).is_none() {
            for address in call.arguments {
                call.before
                    .push((address, tracee.bytes(address, WATCHED_BYTES)?));
            }
        }
        Ok(call)
    }

    pub(super) fn clone_request(&self, tracee: Tracee) -> io::Result<CloneRequest> {
        let [first, _, third, fourth, ..] = self.arguments;
        let (flags, parent_word, child_word) = match self.number {
            libc::SYS_clone => (first, third, fourth),
            libc::SYS_clone3 => (
                tracee.word(first)?,
                tracee.word(first.wrapping_add(24))?,
                tracee.word(first.wrapping_add(16))?,
            ),
            libc::SYS_vfork => ((libc::CLONE_VM | libc::CLONE_VFORK) as u64, 0, 0),
            _ => (0, 0, 0),
        };
        Ok(CloneRequest {
            flags,
            parent_word,
            child_word,
        })
    }

    /// Whether this is a write to standard error with these words near its start.
    fn says(&self, tracee: Tracee, words: Option<&str>) -> io::Result<bool> {
        let (Some(words), [2, address, length, ..]) = (words, self.arguments) else {
            return Ok(false);
        };
        let opening = tracee.bytes(address, length.min(OPENING_BYTES))?;
        Ok(String::from_utf8_lossy(&opening).contains(words))
    }

    fn file_mapped_as_code(&self, tracee: Tracee) -> Option<PathBuf> {
        let [_, _, access, _, descriptor, _] = self.arguments;
        let is_code = self.number == libc::SYS_mmap && access & libc::PROT_EXEC as u64 != 0;
        let link = is_code.then(|| procfs::path(tracee, &format!("fd/{}", descriptor as i32)))?;
        std::fs::read_link(link).ok()
    }

    /// Whether its answer is likely to differ in another run, in a way that programs act on.
    fn varies(&self) -> bool {
        // glibc's allocator asks for one word in every run, only to mark freed blocks with it.
        let is_allocator_key = self.arguments[1..3] == [8, libc::GRND_NONBLOCK.into()];
        match self.number {
            libc::SYS_getrandom => !is_allocator_key,
            libc::SYS_clock_gettime | libc::SYS_gettimeofday | libc::SYS_time => true,
            libc::SYS_times | libc::SYS_recvfrom | libc::SYS_recvmsg => true,
            _ => false,
        }
    }
}

impl Process {
    pub(super) fn enter_call(&mut self, around: &mut Surroundings<'_>) -> io::Result<()> {
        let tracee = self.tracee();
        let registers = tracee.registers()?;
        let call = Call::at_entry(tracee, &registers)?;
        self.notice_recovery(&registers)?;
        self.open_event(Trigger::Syscall(call.number), &registers);
        around.confined.watch().cancel_interrupt();
        self.calls_in_turn += 1;
        self.may_vary |= call.varies();
        self.loaded.extend(call.file_mapped_as_code(tracee));

        if !self.thread().deferred.is_empty() {
            // The signal comes first, or the call might wait for what its handler does.
            tracee.jump(&before_call(&registers))?;
            self.thread().state = State::InKernel;
            return tracee.resume(Resume::ToSyscall);
        }
        let is_alone = self
            .threads
            .iter()
            .filter(|it| it.state != State::Gone)
            .count()
            == 1;
        match call.number {
            libc::SYS_exit if !is_alone => return self.exit_thread(),
            libc::SYS_exit | libc::SYS_exit_group => {
                self.end_here(End::Exit(call.arguments[0] as i32 & 0xff), around)?;
                self.is_dying = true;
                tracee.jump(&before_call(&registers))?;
                return tracee.resume(Resume::Freely);
            }
            libc::SYS_write
                if self.threads.len() == 1 && call.says(tracee, around.last_words)? =>
            {
                // The process's death will say how it ended, unless a signal has already.
                self.end_here(End::Exit(0), around)?;
                self.ending
                    .iter_mut()
                    .for_each(|it| it.is_at_last_words = true);
                self.handling = None;
                tracee.jump(&before_call(&registers))?;
                return tracee.resume(Resume::Freely);
            }
            libc::SYS_sched_yield => self.calls_in_turn = CALLS_PER_TURN,
            libc::SYS_madvise => {
                let advice = call.arguments[2] as i32;
                self.waypoints.are_refused |=
                    matches!(advice, libc::MADV_DONTFORK | libc::MADV_WIPEONFORK);
            }
            libc::SYS_set_tid_address => self.thread().exit_word = Some(call.arguments[0]),
            // The kernel would write to the registered memory at any time.
            libc::SYS_rseq | libc::SYS_io_uring_setup | libc::SYS_io_setup => {
                tracee.jump(&RawRegisters {
                    rax: -libc::ENOSYS as u64,
                    ..registers
                })?;
            }
            _ => {}
        }
        let is_exec = matches!(call.number, libc::SYS_execve | libc::SYS_execveat);
        let thread = self.thread();
        let continued = thread
            .interrupted
            .take()
            .filter(|_| call.number == libc::SYS_restart_syscall);
        thread.call = Some(continued.unwrap_or(call));
        thread.state = if is_exec {
            State::Replacing
        } else {
            State::InKernel
        };
        tracee.resume(Resume::ToSyscall)
    }

    /// Lets a thread exit, and waits until the kernel has told those that would join it.
    fn exit_thread(&mut self) -> io::Result<()> {
        let tracee = self.tracee();
        self.thread().state = State::Gone;
        tracee.resume(Resume::Freely)?;
        if tracee == self.leader {
            // A leader's death is not reported while other threads live.
            while !matches!(procfs::state(tracee), b'Z' | b'X') {
                std::thread::yield_now();
            }
        } else {
            tracee.wait()?;
        }
        if let Some(word) = self.thread().exit_word.filter(|&word| word != 0) {
            self.log_bytes("exit", word, vec![0; 4], None);
        }
        Ok(())
    }

    /// Logs the outcome of the current thread's call, if it was in one, and lets it compute.
    pub(super) fn leave_kernel(&mut self, around: &mut Surroundings<'_>) -> io::Result<()> {
        let registers = self.tracee().registers()?;
        let mut vectors_changed = false;
        if let Some(call) = self.thread().call.take() {
            self.log_effects(&call, registers.rax, around)?;
            if call.number == libc::SYS_rt_sigreturn {
                vectors_changed = true;
                signals::note_return(&mut self.handling, self.current, &registers);
            } else if RESTART_RESULTS.contains(&(registers.rax as i64)) {
                self.thread().is_restarting = true;
                self.thread().interrupted = Some(call);
            }
        }
        self.restart_log_if_needed(around)?;
        self.leave_waypoint(None, around)?;
        self.resend_deferred()?;
        self.close_event(&registers, vectors_changed)
    }
}
