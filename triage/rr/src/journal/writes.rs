//! The kernel's writes, which no watchpoint sees.

use super::frames::{Frame, Kind};
use rootward_timeline::{KernelWrite, PAGE, Registers};
use std::collections::HashMap;
use std::ops::Range;

const LARGEST_ERRNO: u64 = 4095;

/// The calls that a report names.
const NAMED_CALLS: [&str; 16] = [
    "read",
    "readv",
    "pread64",
    "preadv",
    "recvfrom",
    "recvmsg",
    "getrandom",
    "getdents64",
    "getcwd",
    "readlink",
    "fstat",
    "newfstatat",
    "clock_gettime",
    "gettimeofday",
    "ioctl",
    "wait4",
];

/// A write, and the return of the system call that made it.
#[derive(Clone, Debug)]
pub(crate) struct CallWrite {
    pub event: u64,
    pub thread: u32,
    pub registers: Registers,
    /// `input_offset` is the place in whichever file was read or mapped. A dump does not say which,
    /// so only the bytes themselves can tell whether that was the input.
    pub write: KernelWrite,
}

pub(super) fn collect<'a>(frames: impl Iterator<Item = &'a Frame>) -> Vec<CallWrite> {
    let mut kernel = Kernel::default();
    let mut writes = Vec::new();
    for frame in frames {
        let (Kind::CallReturn(call), Some(registers)) = (&frame.kind, frame.registers) else {
            continue;
        };
        let made = kernel.follow(call, frame, &registers).into_iter();
        writes.extend(
            made.filter(|write| !write.range.is_empty())
                .map(|write| CallWrite {
                    event: frame.event,
                    thread: frame.thread,
                    registers,
                    write,
                }),
        );
    }
    writes
}

/// As much of the kernel's state as it takes to understand its writes.
#[derive(Default)]
struct Kernel {
    file_positions: HashMap<u32, u64>,
    heap_end: Option<u64>,
}

impl Kernel {
    fn follow(&mut self, call: &str, frame: &Frame, registers: &Registers) -> Vec<KernelWrite> {
        let result = registers.general[0];
        let [first, second, third, fourth, _, sixth] =
            [7, 6, 2, 10, 8, 9].map(|index| registers.general[index]);
        if result >= LARGEST_ERRNO.wrapping_neg() {
            return Vec::new();
        }
        let mut offset = None;
        match call {
            "mmap" => {
                let is_of_file = fourth & libc::MAP_ANONYMOUS as u64 == 0;
                return vec![KernelWrite {
                    input_offset: is_of_file.then_some(sixth),
                    ..write("mmap", pages(result, second))
                }];
            }
            "mremap" => return remapped(pages(first, second), pages(result, third)),
            "brk" => {
                let old_end = self.heap_end.replace(result).unwrap_or(result);
                return vec![write("brk", pages(0, old_end).end..pages(0, result).end)];
            }
            "madvise" if third == libc::MADV_DONTNEED as u64 => {
                return vec![write("madvise", pages(first, second))];
            }
            // What rr saves here is its own patching of code.
            "mprotect" => return Vec::new(),
            "close" => drop(self.file_positions.remove(&(first as u32))),
            "lseek" => drop(self.file_positions.insert(first as u32, result)),
            "pread64" | "preadv" => offset = Some(fourth),
            "read" | "readv" => {
                let position = self.file_positions.entry(first as u32).or_default();
                offset = Some(std::mem::replace(position, position.saturating_add(result)));
            }
            _ => {}
        }
        let named = NAMED_CALLS.into_iter().find(|&name| name == call);
        let each = frame.written.iter().map(|range| {
            let input_offset = offset;
            offset = offset.map(|offset| offset.saturating_add(range.end - range.start));
            KernelWrite {
                input_offset,
                ..write(named.unwrap_or("a system call"), range.clone())
            }
        });
        each.collect()
    }
}

fn remapped(old: Range<u64>, new: Range<u64>) -> Vec<KernelWrite> {
    let kept_end = new.end.min(new.start.saturating_add(old.end - old.start));
    let moved = (new.start != old.start).then(|| KernelWrite {
        moved_from: Some(old.start),
        ..write("mremap", new.start..kept_end)
    });
    moved
        .into_iter()
        .chain([write("mremap", kept_end..new.end)])
        .collect()
}

fn write(call: &'static str, range: Range<u64>) -> KernelWrite {
    KernelWrite {
        call,
        range,
        input_offset: None,
        moved_from: None,
    }
}

fn pages(start: u64, length: u64) -> Range<u64> {
    start..start.saturating_add(length.div_ceil(PAGE).saturating_mul(PAGE))
}
