//! Parses what `rr dump` prints. Lines that it does not know are passed over.

use nix::sys::signal::Signal;
use rootward_timeline::Registers;
use std::io::{self, BufRead};
use std::ops::Range;

/// One event of a trace.
#[derive(Debug, Default)]
pub(super) struct Frame {
    pub event: u64,
    pub thread: u32,
    pub kind: Kind,
    pub registers: Option<Registers>,
    /// The memory that rr saved, because the event wrote it.
    pub written: Vec<Range<u64>>,
    pub tasks: Vec<TaskChange>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    CallEntry(String),
    CallReturn(String),
    /// A signal arrives. A fault is one that an instruction raised.
    Signal {
        number: i32,
        is_fault: bool,
    },
    /// Its handler starts.
    Handler,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TaskChange {
    Cloned {
        child: u32,
        parent: u32,
        is_thread: bool,
    },
    Executed {
        thread: u32,
    },
    Exited {
        thread: u32,
        wait_status: i32,
    },
}

pub(super) fn parse(dump: impl BufRead) -> io::Result<Vec<Frame>> {
    let mut frames: Vec<Frame> = Vec::new();
    for line in dump.split(b'\n') {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start();
        if line.starts_with("real_time:") {
            frames.extend(heading(line));
        } else if let Some(frame) = frames.last_mut() {
            frame.add(line);
        }
    }
    Ok(frames)
}

impl Frame {
    fn add(&mut self, line: &str) {
        if line.starts_with("rax:") {
            self.registers = registers(line);
        } else if let Some(change) = line.strip_prefix("TraceTaskEvent::") {
            self.tasks.extend(task_change(change));
        } else if line.starts_with("{ tid:") && self.kind != Kind::Other {
            let span = number(line, "addr:").zip(number(line, "length:"));
            let range = span.map(|(start, length)| start..start.saturating_add(length));
            self.written.extend(range);
        }
    }
}

fn heading(line: &str) -> Option<Frame> {
    let (name, rest) = line.split_once("event:`")?.1.split_once('\'')?;
    let kind = match name.split_once(": ") {
        Some(("SYSCALL", call)) if rest.contains("EXITING") => Kind::CallReturn(call.to_owned()),
        Some(("SYSCALL", call)) => Kind::CallEntry(call.to_owned()),
        Some(("SIGNAL", signal)) => Kind::Signal {
            number: signal_number(signal).unwrap_or_default(),
            is_fault: signal.ends_with("(det)"),
        },
        Some(("SIGNAL_HANDLER", _)) => Kind::Handler,
        _ => Kind::Other,
    };
    Some(Frame {
        event: number(line, "global_time:")?,
        thread: number(rest, "tid:")? as u32,
        kind,
        ..Frame::default()
    })
}

fn signal_number(text: &str) -> Option<i32> {
    let name = text.split('(').next()?;
    let named = name.parse::<Signal>().ok().map(|it| it as i32);
    named.or_else(|| name.strip_prefix("SIGRT")?.parse().ok())
}

fn registers(line: &str) -> Option<Registers> {
    let value = |name: &str| {
        let mut fields = line.split(' ').filter_map(|field| field.split_once(':'));
        integer(fields.find(|&(field, _)| field == name)?.1)
    };
    let mut general = [0; 16];
    for (register, name) in general.iter_mut().zip(Registers::NAMES) {
        *register = value(name)?;
    }
    Some(Registers {
        general,
        pc: value("rip")?,
        flags: value("eflags")? & Registers::PROGRAM_FLAGS,
        fs_base: value("fs_base")?,
    })
}

fn task_change(text: &str) -> Option<TaskChange> {
    let thread = number(text, "tid=")? as u32;
    Some(match text.split(' ').next()? {
        "CLONE" => TaskChange::Cloned {
            child: thread,
            parent: number(text, "parent=")? as u32,
            is_thread: number(text, "clone_flags=")? & libc::CLONE_THREAD as u64 != 0,
        },
        "EXEC" => TaskChange::Executed { thread },
        "EXIT" => TaskChange::Exited {
            thread,
            wait_status: number(text, "status=")? as i32,
        },
        _ => return None,
    })
}

/// The number after the first occurrence of a label.
fn number(line: &str, label: &str) -> Option<u64> {
    integer(line.split_once(label)?.1.split([' ', ',']).next()?)
}

fn integer(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
