//! A counter of progress made of a few patched instructions.
//!
//! A breakpoint costs microseconds a hit, so it cannot lead a re-run to the millionth turn of a
//! loop. Instead a few instructions are replaced by jumps to stubs. A stub runs its instruction,
//! counts down, and traps at zero. It touches neither the flags nor the stack.

use crate::Mapping;
use crate::process::{Gadget, INT3, PAGE, Tracee, procfs};
use iced_x86::{Decoder, DecoderOptions, FlowControl};
use std::io;

const MOST_SITES: usize = 12;
/// How many instructions are looked at, from each hint, for one with room for a jump.
const LOOKAHEAD: usize = 40;
const JUMP_BYTES: usize = 5;
const STUB_BYTES: u64 = 128;
/// A page of stubs, then a page with the saved `rcx` and the counter.
const AREA_BYTES: u64 = 2 * PAGE;
/// An area lies this close to its sites, so that their operands stay within reach too.
const REACH: u64 = 1 << 30;
const LOWEST_AREA: u64 = 1 << 20;

/// The sites of one clock, and where their stubs go.
#[derive(Debug, Default)]
pub(super) struct Clock {
    sites: Vec<Site>,
    areas: Vec<u64>,
}

#[derive(Debug)]
struct Site {
    address: u64,
    original: Vec<u8>,
    jump: Vec<u8>,
    stub_address: u64,
    stub: Vec<u8>,
}

/// An instruction that can run elsewhere.
struct Movable {
    address: u64,
    bytes: Vec<u8>,
    /// Where in it a displacement from the program counter lies.
    displacement: Option<usize>,
}

impl Clock {
    /// Chooses sites near program counters that the span was seen at, the first hints first.
    /// It can be installed beside `other`, which the tracee has installed.
    pub(super) fn design(
        tracee: Tracee,
        hints: &[u64],
        other: Option<&Self>,
    ) -> io::Result<Option<Self>> {
        let taken = other.map_or(&[][..], |other| &other.sites);
        let mappings = procfs::mappings(tracee)?;
        let is_fixed_code = |address: u64| {
            let holds = |at: &Mapping| at.range.contains(&address);
            mappings
                .iter()
                .any(|at| holds(at) && at.executable && !at.writable)
        };
        let mut clock = Self::default();
        for &hint in hints {
            if clock.sites.len() < MOST_SITES
                && let Some(movable) = next_movable(tracee, hint)?
                && is_fixed_code(movable.address)
                && !clock
                    .sites
                    .iter()
                    .chain(taken)
                    .any(|site| site.overlaps(&movable))
            {
                clock.add(movable, &mappings);
            }
        }
        Ok((!clock.sites.is_empty()).then_some(clock))
    }

    fn add(&mut self, movable: Movable, mappings: &[Mapping]) -> Option<()> {
        let is_near = |area: &u64| area.abs_diff(movable.address) < REACH;
        let area = match self.areas.iter().copied().find(is_near) {
            Some(area) => area,
            None => {
                let area = free_areas(mappings)
                    .filter(is_near)
                    .min_by_key(|at| at.abs_diff(movable.address))?;
                self.areas.push(area);
                area
            }
        };
        let stub_address = area + STUB_BYTES * self.sites.len() as u64;
        let mut jump = Code::at(movable.address);
        jump.relative(&[0xe9], stub_address)?;
        self.sites.push(Site {
            stub: stub(&movable, stub_address, area + PAGE, self.counter())?,
            stub_address,
            address: movable.address,
            jump: jump.bytes,
            original: movable.bytes,
        });
        Some(())
    }

    fn counter(&self) -> u64 {
        self.areas[0] + PAGE + 8
    }

    /// Patches a stopped process so that it traps after this many ticks.
    pub(super) fn install(&self, tracee: Tracee, gadget: Gadget, ticks: u64) -> io::Result<()> {
        let registers = tracee.registers()?;
        let access = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) as u64;
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED) as u64;
        for &area in &self.areas {
            let arguments = [area, AREA_BYTES, access, flags, u64::MAX];
            gadget.call(tracee, &registers, libc::SYS_mmap, &arguments)?;
        }
        tracee.jump(&registers)?;
        let ticks = ticks.to_le_bytes();
        let patches = self.sites.iter().flat_map(|site| {
            [
                (site.stub_address, &site.stub[..]),
                (site.address, &site.jump[..]),
            ]
        });
        tracee.patch(patches.chain([(self.counter(), &ticks[..])]))
    }

    /// Undoes [`Clock::install`] in a process that a stub has stopped.
    pub(super) fn remove(&self, tracee: Tracee, gadget: Gadget) -> io::Result<()> {
        let mut registers = tracee.registers()?;
        registers.rip = self.program_address(registers.rip);
        for &area in &self.areas {
            gadget.call(tracee, &registers, libc::SYS_munmap, &[area, AREA_BYTES])?;
        }
        tracee.jump(&registers)?;
        tracee.patch(
            self.sites
                .iter()
                .map(|site| (site.address, &site.original[..])),
        )
    }

    /// The ticks left before the trap.
    pub(super) fn remaining(&self, tracee: Tracee) -> io::Result<u64> {
        tracee.word(self.counter())
    }

    /// Where the program would be without the clock.
    pub(super) fn program_address(&self, pc: u64) -> u64 {
        let in_stub = |site: &&Site| pc.wrapping_sub(site.stub_address) < STUB_BYTES;
        match self.sites.iter().find(in_stub) {
            Some(site) if pc == site.stub_address => site.address,
            Some(site) => site.address + site.original.len() as u64,
            None => pc,
        }
    }
}

impl Site {
    fn overlaps(&self, other: &Movable) -> bool {
        self.address < other.address + other.bytes.len() as u64
            && other.address < self.address + self.original.len() as u64
    }
}

/// The places just below a mapping that are free. The stack's is left for it to grow into.
fn free_areas(mappings: &[Mapping]) -> impl Iterator<Item = u64> {
    let ends = [LOWEST_AREA]
        .into_iter()
        .chain(mappings.iter().map(|at| at.range.end));
    ends.zip(mappings).filter_map(|(free_from, above)| {
        // Keeping a distance lets a stray access just below the mapping fault as it did.
        let area = above.range.start.checked_sub(64 * AREA_BYTES)?;
        (area >= free_from + 64 * AREA_BYTES && above.path.as_os_str() != "[stack]").then_some(area)
    })
}

fn next_movable(tracee: Tracee, mut address: u64) -> io::Result<Option<Movable>> {
    for _ in 0..LOOKAHEAD {
        let mut bytes = tracee.bytes(address, 15)?;
        let mut decoder = Decoder::with_ip(64, &bytes, address, DecoderOptions::NONE);
        let instruction = decoder.decode();
        address = match instruction.flow_control() {
            FlowControl::Next
                if instruction.len() >= JUMP_BYTES && !instruction.is_string_instruction() =>
            {
                let offset = decoder
                    .get_constant_offsets(&instruction)
                    .displacement_offset();
                let displacement = instruction.is_ip_rel_memory_operand().then_some(offset);
                bytes.truncate(instruction.len());
                return Ok(Some(Movable {
                    address,
                    bytes,
                    displacement,
                }));
            }
            FlowControl::Next | FlowControl::IndirectCall => instruction.next_ip(),
            // A branch backwards is a loop's, and so probably taken.
            FlowControl::ConditionalBranch => {
                instruction.near_branch_target().min(instruction.next_ip())
            }
            FlowControl::UnconditionalBranch | FlowControl::Call => {
                instruction.near_branch_target()
            }
            _ => break,
        };
    }
    Ok(None)
}

fn stub(movable: &Movable, address: u64, saved_rcx: u64, counter: u64) -> Option<Vec<u8>> {
    const SWAP_RAX_RCX: [u8; 2] = [0x48, 0x91];
    const LOAD_RCX: [u8; 3] = [0x48, 0x8b, 0x0d];
    let mut code = Code::at(address);
    code.put(&movable.bytes);
    if let Some(at) = movable.displacement {
        let field: &mut [u8; 4] = code.bytes.get_mut(at..)?.first_chunk_mut()?;
        let moved =
            i64::from(i32::from_le_bytes(*field)) + movable.address.wrapping_sub(address) as i64;
        *field = i32::try_from(moved).ok()?.to_le_bytes();
    }
    code.relative(&[0x48, 0x89, 0x0d], saved_rcx)?; // mov [saved], rcx
    code.put(&SWAP_RAX_RCX);
    code.put(&[0x48, 0xa1]).put(&counter.to_le_bytes()); // mov rax, [counter]
    code.put(&[0x48, 0x8d, 0x40, 0xff]); // lea rax, [rax - 1]
    code.put(&[0x48, 0xa3]).put(&counter.to_le_bytes()); // mov [counter], rax
    code.put(&SWAP_RAX_RCX);
    code.put(&[0xe3, 12]); // jrcxz over the next two
    code.relative(&LOAD_RCX, saved_rcx)?;
    code.relative(&[0xe9], movable.address + movable.bytes.len() as u64)?; // jmp back
    code.relative(&LOAD_RCX, saved_rcx)?;
    code.put(&[INT3]);
    Some(code.bytes)
}

/// Machine code being written for a known address.
struct Code {
    address: u64,
    bytes: Vec<u8>,
}

impl Code {
    fn at(address: u64) -> Self {
        Self {
            address,
            bytes: Vec::new(),
        }
    }

    fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// An instruction that ends in the distance to `target`.
    fn relative(&mut self, opcode: &[u8], target: u64) -> Option<()> {
        let end = self.address + (self.bytes.len() + opcode.len() + 4) as u64;
        let distance = i32::try_from(target.wrapping_sub(end) as i64).ok()?;
        self.put(opcode).put(&distance.to_le_bytes());
        Some(())
    }
}
