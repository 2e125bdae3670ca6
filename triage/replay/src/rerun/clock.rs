//! A counter of progress made of a few patched instructions.
//!
//! A breakpoint costs microseconds a hit, so it cannot lead a re-run to the millionth turn of a
//! loop. Instead a few instructions are replaced by jumps to stubs. A stub runs its instruction,
//! counts down, and traps at zero. It touches neither the flags nor the stack.

use super::sites::{self, Detour, Site};
use crate::Mapping;
use crate::process::{Gadget, INT3, PAGE, Tracee, procfs};
use std::io;

const STUB_BYTES: u64 = 128;
const MOST_SITES: usize = 24;
const SITES_PER_HINT: usize = 3;
const _: () = assert!((MOST_SITES + SITES_PER_HINT) as u64 * STUB_BYTES <= PAGE);
/// A page of stubs, then a page with the saved `rcx` and the counter.
const AREA_BYTES: u64 = 2 * PAGE;
/// An area lies this close to its sites, so that their operands stay within reach too.
const REACH: u64 = 1 << 30;
const LOWEST_AREA: u64 = 1 << 20;
const JUMP: u8 = 0xe9;

/// The patches of one clock, and the memory for their stubs.
#[derive(Debug, Default)]
pub(super) struct Clock {
    patches: Vec<Patch>,
    areas: Vec<Area>,
}

#[derive(Debug)]
struct Patch {
    site: Site,
    replacement: Vec<u8>,
    stub: u64,
}

#[derive(Debug)]
struct Area {
    address: u64,
    stubs: Vec<u8>,
}

impl Clock {
    /// Chooses sites near program counters that the span was seen at, the first hints first.
    /// It can be installed beside `other`, which the tracee has installed.
    pub(super) fn design(
        tracee: Tracee,
        hints: &[u64],
        other: Option<&Self>,
    ) -> io::Result<Option<Self>> {
        let mappings = procfs::mappings(tracee)?;
        let is_fixed_code = |site: &Site| {
            let holds = |at: &Mapping| at.range.contains(&site.address);
            mappings
                .iter()
                .any(|at| holds(at) && at.executable && !at.writable)
        };
        let taken = other.map_or(&[][..], |other| &other.patches);
        let mut clock = Self::default();
        for (at, hint) in hints.iter().enumerate() {
            if clock.patches.len() >= MOST_SITES || hints[..at].contains(hint) {
                continue;
            }
            for site in sites::after(tracee, *hint)?
                .into_iter()
                .take(SITES_PER_HINT)
            {
                let mut patches = clock.patches.iter().chain(taken);
                if is_fixed_code(&site) && !patches.any(|patch| patch.site.overlaps(&site)) {
                    clock.add(site, &mappings);
                }
            }
        }
        Ok((!clock.patches.is_empty()).then_some(clock))
    }

    /// Adds a site, unless its stub cannot be put within reach.
    fn add(&mut self, site: Site, mappings: &[Mapping]) -> Option<()> {
        let distance = |address: &u64| address.abs_diff(site.address);
        if !self
            .areas
            .iter()
            .any(|area| distance(&area.address) < REACH)
        {
            let address = free_areas(mappings)
                .min_by_key(distance)
                .filter(|at| distance(at) < REACH)?;
            self.areas.push(Area {
                address,
                stubs: Vec::new(),
            });
        }
        let counter = self.counter();
        let area = self
            .areas
            .iter_mut()
            .find(|area| distance(&area.address) < REACH)?;
        let stub = area.address + area.stubs.len() as u64;
        let opcode = match site.detour {
            Detour::Moved { .. } => &[JUMP][..],
            Detour::Retargeted => &site.bytes[..site.bytes.len() - 4],
        };
        let mut replacement = Code::at(site.address);
        replacement.relative(opcode, stub)?;
        let mut code = write_stub(&site, stub, area.address + PAGE, counter)?;
        code.resize(STUB_BYTES as usize, INT3);
        area.stubs.append(&mut code);
        self.patches.push(Patch {
            site,
            replacement: replacement.bytes,
            stub,
        });
        Some(())
    }

    fn counter(&self) -> u64 {
        self.areas[0].address + PAGE + 8
    }

    /// Patches a stopped process so that it traps after this many ticks.
    pub(super) fn install(&self, tracee: Tracee, gadget: Gadget, ticks: u64) -> io::Result<()> {
        let registers = tracee.registers()?;
        let access = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) as u64;
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED) as u64;
        for area in &self.areas {
            let arguments = [area.address, AREA_BYTES, access, flags, u64::MAX];
            gadget.call(tracee, &registers, libc::SYS_mmap, &arguments)?;
        }
        tracee.jump(&registers)?;
        let ticks = ticks.to_le_bytes();
        let stubs = self
            .areas
            .iter()
            .map(|area| (area.address, &area.stubs[..]));
        let sites = self
            .patches
            .iter()
            .map(|it| (it.site.address, &it.replacement[..]));
        tracee.patch(stubs.chain(sites).chain([(self.counter(), &ticks[..])]))
    }

    /// Undoes [`Clock::install`] in a process that a stub has stopped.
    pub(super) fn remove(&self, tracee: Tracee, gadget: Gadget) -> io::Result<()> {
        let mut registers = tracee.registers()?;
        registers.rip = self.program_address(registers.rip);
        for area in &self.areas {
            gadget.call(
                tracee,
                &registers,
                libc::SYS_munmap,
                &[area.address, AREA_BYTES],
            )?;
        }
        tracee.jump(&registers)?;
        tracee.patch(
            self.patches
                .iter()
                .map(|it| (it.site.address, &it.site.bytes[..])),
        )
    }

    /// The ticks left before the trap.
    pub(super) fn remaining(&self, tracee: Tracee) -> io::Result<u64> {
        tracee.word(self.counter())
    }

    /// Where the program would be without the clock.
    pub(super) fn program_address(&self, pc: u64) -> u64 {
        match self
            .patches
            .iter()
            .find(|patch| pc.wrapping_sub(patch.stub) < STUB_BYTES)
        {
            Some(Patch { site, stub, .. }) if pc == *stub && site.detour != Detour::Retargeted => {
                site.address
            }
            Some(patch) => patch.site.continuation,
            None => pc,
        }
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

fn write_stub(site: &Site, address: u64, saved_rcx: u64, counter: u64) -> Option<Vec<u8>> {
    const SWAP_RAX_RCX: [u8; 2] = [0x48, 0x91];
    const LOAD_RCX: [u8; 3] = [0x48, 0x8b, 0x0d];
    let mut code = Code::at(address);
    if let Detour::Moved { displacement } = site.detour {
        code.put(&site.bytes);
        if let Some(at) = displacement {
            let field: &mut [u8; 4] = code.bytes.get_mut(at..)?.first_chunk_mut()?;
            let shift = site.address.wrapping_sub(address) as i64;
            *field = i32::try_from(i64::from(i32::from_le_bytes(*field)) + shift)
                .ok()?
                .to_le_bytes();
        }
    }
    code.relative(&[0x48, 0x89, 0x0d], saved_rcx)?; // mov [saved], rcx
    code.put(&SWAP_RAX_RCX);
    code.put(&[0x48, 0xa1]).put(&counter.to_le_bytes()); // mov rax, [counter]
    code.put(&[0x48, 0x8d, 0x40, 0xff]); // lea rax, [rax - 1]
    code.put(&[0x48, 0xa3]).put(&counter.to_le_bytes()); // mov [counter], rax
    code.put(&SWAP_RAX_RCX);
    code.put(&[0xe3, 12]); // jrcxz over the next two
    code.relative(&LOAD_RCX, saved_rcx)?;
    code.relative(&[JUMP], site.continuation)?;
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
