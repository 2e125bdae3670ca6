//! Breakpoints through ptrace, for systems that deny perf events.

use super::Trap;
use super::trap::{Alarm, SAMPLED_SLOTS};
use rootward_timeline::Registers;
use rootward_tracee::{Tracee, program_registers};
use std::io;

const STOPPING_SLOT: usize = SAMPLED_SLOTS;
const PAUSING_SLOT: usize = SAMPLED_SLOTS - 1;
const STOPS_PER_PERIOD: u64 = 20;
const STATUS: usize = 6;
const CONTROL: usize = 7;

pub(crate) struct DebugRegisters {
    tracee: Tracee,
    slots: [Option<Trap>; 4],
    is_pausing: bool,
    stops: u64,
    goal: u64,
    counted: u64,
    samples: Vec<(usize, Registers)>,
}

impl DebugRegisters {
    pub(super) fn new(tracee: Tracee) -> Self {
        Self {
            tracee,
            slots: [None; 4],
            is_pausing: false,
            stops: 0,
            goal: 0,
            counted: 0,
            samples: Vec::new(),
        }
    }

    pub(super) fn sample(&mut self, traps: &[Trap]) -> io::Result<()> {
        for (slot, &trap) in traps.iter().enumerate() {
            self.place(slot, trap)?;
        }
        self.enable()
    }

    pub(super) fn stop_at(&mut self, goal: Option<(Trap, u64)>) -> io::Result<()> {
        self.slots[STOPPING_SLOT] = None;
        if let Some((trap, count)) = goal {
            (self.goal, self.counted) = (count, 0);
            self.place(STOPPING_SLOT, trap)?;
        }
        self.enable()
    }

    pub(super) fn pause_at(&mut self, address: Option<u64>) -> io::Result<()> {
        match address {
            Some(address) if !self.is_pausing => {
                self.place(PAUSING_SLOT, Trap::Execute(address))?
            }
            None if self.is_pausing => self.slots[PAUSING_SLOT] = None,
            _ => return Ok(()),
        }
        self.is_pausing = address.is_some();
        self.enable()
    }

    fn place(&mut self, slot: usize, trap: Trap) -> io::Result<()> {
        let (Trap::Execute(address) | Trap::Write { address, .. } | Trap::Access { address, .. }) =
            trap;
        self.slots[slot] = Some(trap);
        self.tracee.set_debug_register(slot, address)
    }

    fn enable(&self) -> io::Result<()> {
        let mut control = 0;
        for (slot, trap) in self.slots.iter().enumerate() {
            let length_and_access = match trap {
                None => continue,
                Some(Trap::Execute(_)) => 0b00_00,
                Some(Trap::Write { length, .. }) => length_bits(*length) | 0b01,
                Some(Trap::Access { length, .. }) => length_bits(*length) | 0b11,
            };
            control |= 1 << (2 * slot) | length_and_access << (16 + 4 * slot);
        }
        self.tracee.set_debug_register(CONTROL, control)
    }

    pub(super) fn counted(&self) -> u64 {
        self.counted
    }

    /// Takes the hits that stopped the process.
    pub(super) fn on_trap(&mut self) -> io::Result<Alarm> {
        let status = self.tracee.debug_register(STATUS)?;
        let is_hit = |slot: usize| status >> slot & 1 == 1 && self.slots[slot].is_some();
        for slot in (0..SAMPLED_SLOTS - usize::from(self.is_pausing)).filter(|&slot| is_hit(slot)) {
            self.samples
                .push((slot, program_registers(&self.tracee.registers()?)));
        }
        self.counted += u64::from(is_hit(STOPPING_SLOT));
        self.stops += 1;
        Ok(Alarm {
            is_period: self.stops.is_multiple_of(STOPS_PER_PERIOD),
            is_goal: is_hit(STOPPING_SLOT) && self.counted == self.goal,
            is_pause: self.is_pausing && is_hit(PAUSING_SLOT),
        })
    }

    pub(super) fn drain(&mut self) -> Vec<(usize, Registers)> {
        std::mem::take(&mut self.samples)
    }
}

fn length_bits(length: u8) -> u64 {
    match length {
        1 => 0b00_00,
        2 => 0b01_00,
        4 => 0b11_00,
        _ => 0b10_00,
    }
}
