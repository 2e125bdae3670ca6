//! Finds where a process went down: at the signal from which it did not recover, or at its exit.

use super::frames::{Frame, Kind};
use super::processes::Process;
use rootward_timeline::{End, Registers, is_crash_signal};
use rootward_x86::SYSCALL_LENGTH;

/// How far below its first frame a handler's stack is taken to reach.
const HANDLER_STACK: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    /// A dump lacks a signal's code and address, so they are zero here.
    pub end: End,
    pub event: u64,
    /// Whether an instruction raised the signal.
    pub is_fault: bool,
    /// For an exit, only the program counter is exact. It is that of the system call.
    pub registers: Registers,
}

/// The first process, unless a descendant's end explains its own, as behind a wrapper script.
pub(super) fn culprit<'a>(processes: &'a [Process<'a>]) -> Option<(&'a Process<'a>, Ending)> {
    let ended = |process| Some((process, find(process)?));
    let (first, descendants) = processes.split_first()?;
    let (first, own) = ended(first)?;
    if own.is_fault {
        return Some((first, own));
    }
    let descendants: Vec<_> = descendants.iter().filter_map(ended).collect();
    let crashed = descendants
        .iter()
        .filter(|(_, ending)| ending.end.is_crash());
    let has_failed = matches!(own.end, End::Exit(1..));
    let failed_alike = descendants
        .iter()
        .filter(|(_, it)| has_failed && it.end == own.end);
    let crashed = crashed.min_by_key(|(_, ending)| ending.event);
    // A shell that passes a status on is older than the program that made it.
    let chosen = crashed.or_else(|| failed_alike.max_by_key(|(process, _)| process.start));
    Some(chosen.copied().unwrap_or((first, own)))
}

fn find(process: &Process<'_>) -> Option<Ending> {
    let status = process.wait_status?;
    let backwards = || process.frames.iter().rev();
    let last = unrecovered_crash(&process.frames).or_else(|| {
        match libc::WIFSIGNALED(status) {
        true => backwards().find(|frame| {
            matches!(frame.kind, Kind::Signal { number, .. } if number == libc::WTERMSIG(status))
        }),
        false => backwards().find(|frame| {
            matches!(&frame.kind, Kind::CallEntry(call) if call == "exit_group" || call == "exit")
        }),
    }.copied()
    })?;
    let mut registers = last.registers?;
    let (end, is_fault) = match last.kind {
        Kind::Signal { number, is_fault } => (
            End::Signal {
                number,
                code: 0,
                address: 0,
            },
            is_fault,
        ),
        _ => {
            registers.pc = registers.pc.wrapping_sub(SYSCALL_LENGTH);
            (End::Exit(libc::WEXITSTATUS(status)), false)
        }
    };
    Some(Ending {
        end,
        event: last.event,
        is_fault,
        registers,
    })
}

/// The first crash whose thread was afterwards seen only in its handler, or at the same place.
fn unrecovered_crash<'a>(frames: &[&'a Frame]) -> Option<&'a Frame> {
    let mut crash: Option<&Frame> = None;
    let mut handler_top = None;
    for &frame in frames {
        let Some(registers) = frame.registers.filter(|_| frame.kind != Kind::Other) else {
            continue;
        };
        if let Some(raised) = crash.filter(|crash| crash.thread == frame.thread) {
            // The return to the kernel pops one word of the signal's frame.
            let top = registers.sp().saturating_add(8);
            let is_in_handler = |top: u64| top.wrapping_sub(registers.sp()) < HANDLER_STACK;
            if frame.kind == Kind::Handler {
                handler_top.get_or_insert(top);
            } else if !handler_top.is_none_or(is_in_handler) && raised.registers != frame.registers
            {
                (crash, handler_top) = (None, None);
            }
        }
        if matches!(frame.kind, Kind::Signal { number, .. } if is_crash_signal(number)) {
            crash.get_or_insert(frame);
        }
    }
    crash
}
