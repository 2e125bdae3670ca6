//! The memory in a traced process that holds translated code and its log.

use rootward_tracee::{Gadget, PAGE, RawRegisters, Tracee};
use std::io;
use std::ops::Range;

/// Every sanitizer leaves this to the program, and neither Linux nor a small wild pointer goes there.
const START: u64 = 0x5520_0000_0000;

/// The program's `gs` points here. No x86-64 Linux program has a use for that segment.
pub(crate) const SLOTS: u64 = START + PAGE;

/// Words at `gs`, by their offsets.
pub(crate) mod slot {
    /// Where the next record goes.
    pub const LOG_END: i32 = 0;
    /// The program's value of the register that points into the log.
    pub const WRITER: i32 = 8;
    /// Its value of a register that one instruction borrows.
    pub const BORROWED: i32 = 16;
    /// Its values of the two registers that a jump to a computed address uses.
    pub const TARGET: i32 = 24;
    pub const HASH: i32 = 32;
    /// For each value of an address's low 16 bits, the first of the entries that end so.
    pub const TABLE: i32 = 4096;
}

pub(crate) const TABLE_ENTRIES: usize = 1 << 16;
const LOG_START: u64 = SLOTS + slot::TABLE as u64 + 8 * TABLE_ENTRIES as u64;
/// A record that would run past its end faults on the page after it.
pub(crate) const LOG: Range<u64> = LOG_START..LOG_START + (256 << 10);
pub(crate) const CODE: Range<u64> = LOG.end + PAGE..LOG.end + PAGE + (256 << 20);

/// A process's arena, and how much of a translation it holds. A fork's is a copy of its parent's.
#[derive(Clone, Copy, Debug)]
pub struct Arena {
    /// Makes system calls in the process.
    pub gadget: Gadget,
    /// The process in which it was made. Forks share its log, so theirs can be read after their end.
    pub(crate) owner: Tracee,
    pub(crate) code_bytes: usize,
    pub(crate) entries: usize,
}

impl Arena {
    pub(crate) const EXTENT: Range<u64> = START..CODE.end;

    /// Makes one in a stopped process. This spoils its registers.
    pub fn install(tracee: Tracee, registers: &RawRegisters) -> io::Result<Self> {
        let replaced = tracee.bytes(registers.rip, Gadget::LENGTH)?;
        let borrowed = Gadget::install(tracee, registers.rip)?;
        let (private, shared) = (libc::MAP_PRIVATE, libc::MAP_SHARED);
        for (range, access, sharing) in [
            (START..SLOTS, libc::PROT_READ | libc::PROT_EXEC, private),
            (
                SLOTS..SLOTS + PAGE,
                libc::PROT_READ | libc::PROT_WRITE,
                shared,
            ),
            (
                SLOTS + PAGE..LOG.start,
                libc::PROT_READ | libc::PROT_WRITE,
                private,
            ),
            // Forks run one at a time, and need not each pay for pages of their own.
            (LOG, libc::PROT_READ | libc::PROT_WRITE, shared),
            (LOG.end..CODE.start, libc::PROT_NONE, private),
            (CODE, libc::PROT_READ | libc::PROT_EXEC, private),
        ] {
            let flags =
                sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
            let length = range.end - range.start;
            let arguments = [range.start, length, access as u64, flags as u64, u64::MAX];
            borrowed.call(tracee, registers, libc::SYS_mmap, &arguments)?;
        }
        tracee.patch([(registers.rip, &replaced[..])])?;
        // The translation starts with the trap for an address that has no entry yet.
        let table = CODE.start.to_le_bytes().repeat(TABLE_ENTRIES);
        tracee.write(SLOTS + slot::TABLE as u64, &table)?;
        Ok(Self {
            gadget: Gadget::install(tracee, START)?,
            owner: tracee,
            code_bytes: 0,
            entries: 0,
        })
    }
}
