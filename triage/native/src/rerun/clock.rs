//! A counter of progress made of a few patched instructions.
//!
//! To put a checkpoint in the middle of a long loop, a copy must stop there, and every later copy must
//! be able to stop at the same instant. rr counts branches for that, with a hardware counter that most
//! virtual machines lack. A breakpoint can count too, but at microseconds a hit it cannot lead a re-run
//! to the millionth turn.
//!
//! So a few instructions in the loop are replaced by jumps to stubs:
//!
//! ```text
//! loop:  mov eax, [rdi]    becomes    loop:  jmp stub     stub:  count down, and trap at zero
//!        ...                          back:  ...                 mov eax, [rdi]
//!                                                                jmp back
//! ```
//!
//! Each pass through a stub is one *tick*. With the counter set to a million, the copy runs at nearly
//! full speed and stops at the millionth tick, every time. A stub touches neither the flags nor the
//! stack, and the patches are removed on arrival, so the program cannot tell.

use super::sites::{self, Detour, Site};
use super::stubs::{self, Code};
use rootward_timeline::Mapping;
use rootward_tracee::{Gadget, INT3, PAGE, STACK_ROOM, Tracee, USER_SPACE_END, procfs};
use rootward_x86::JUMP;
use std::io;

const STUB_BYTES: u64 = 128;
const MOST_SITES: usize = 24;
const SITES_PER_HINT: usize = 3;

/// A page of stubs, then a page with the saved `rcx` and the counter.
const AREA_BYTES: u64 = 2 * PAGE;
/// An area lies this close to its sites, so that their operands stay within reach too.
const REACH: u64 = 1 << 30;
const LOWEST_AREA: u64 = 1 << 20;
const MOST_AREAS: usize = 5;
const MARGIN: u64 = 256 << 10;
const IDLE_PREFIX: u8 = 0x48;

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
            let (mut added, mut has_squeezed) = (0, false);
            for site in sites::after(tracee, *hint)? {
                let is_squeezed = matches!(site.detour, Detour::Squeezed { .. });
                if added == SITES_PER_HINT || !is_fixed_code(&site) || (is_squeezed && has_squeezed)
                {
                    continue;
                }
                let is_covered = clock.patches.iter().any(|it| it.site.overlaps(&site));
                let is_taken = taken.iter().any(|it| it.site.overlaps(&site));
                if is_covered || (!is_taken && clock.add(site, &mappings).is_some()) {
                    added += 1;
                    has_squeezed |= is_squeezed;
                }
            }
        }
        Ok((!clock.patches.is_empty()).then_some(clock))
    }

    /// The index of an area that a site can jump to. It is added if need be.
    fn area_for(&mut self, site: &Site, mappings: &[Mapping]) -> Option<usize> {
        let distance = |address: &u64| address.abs_diff(site.address);
        let has_room =
            |area: &Area| distance(&area.address) < REACH && (area.stubs.len() as u64) < PAGE;
        let stub = if let Detour::Squeezed { landing, .. } = site.detour {
            landing.next_multiple_of(STUB_BYTES)
        } else if let Some(at) = self.areas.iter().position(has_room) {
            return Some(at);
        } else {
            let below = mappings
                .iter()
                .filter_map(|at| at.range.start.checked_sub(2 * MARGIN));
            let free = below.filter(|&at| is_free(at, mappings) && distance(&at) < REACH);
            free.min_by_key(distance)?
        };
        let address = stub - stub % PAGE;
        let is_apart = self
            .areas
            .iter()
            .all(|it| it.address.abs_diff(address) >= AREA_BYTES);
        if !is_apart || !is_free(address, mappings) || self.areas.len() == MOST_AREAS {
            return None;
        }
        self.areas.push(Area {
            address,
            stubs: vec![INT3; (stub - address) as usize],
        });
        Some(self.areas.len() - 1)
    }

    /// Adds a site, unless its stub cannot be put within reach.
    fn add(&mut self, site: Site, mappings: &[Mapping]) -> Option<()> {
        let area = self.area_for(&site, mappings)?;
        let (counter, area) = (self.counter(), &mut self.areas[area]);
        let stub = area.address + area.stubs.len() as u64;
        let opcode = match site.detour {
            Detour::Moved { .. } => &[JUMP][..],
            Detour::Squeezed { padding, .. } => &[IDLE_PREFIX, IDLE_PREFIX, JUMP][2 - padding..],
            Detour::Retargeted => &site.bytes[..site.bytes.len() - 4],
        };
        let mut replacement = Code::at(site.address);
        replacement.relative(opcode, stub)?;
        let mut code = stubs::tick(&site, stub, area.address + PAGE, counter)?;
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

/// Whether an area fits at an address, out of the way of the stack and of stray accesses.
fn is_free(address: u64, mappings: &[Mapping]) -> bool {
    let is_clear = |mapping: &Mapping| {
        let is_stack = mapping.path.as_os_str() == "[stack]";
        let room = if is_stack { STACK_ROOM } else { MARGIN };
        address + AREA_BYTES + room <= mapping.range.start || address >= mapping.range.end + MARGIN
    };
    (LOWEST_AREA..USER_SPACE_END - AREA_BYTES).contains(&address) && mappings.iter().all(is_clear)
}
