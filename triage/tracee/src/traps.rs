//! Breakpoint instructions, which take none of the processor's four slots.

use crate::{INT3, RawRegisters, Stop, Tracee};
use std::collections::HashMap;

/// Breakpoints that fire once in a process, with the bytes that they replace.
#[derive(Debug, Default)]
pub struct Traps(HashMap<u64, u8>);

impl Traps {
    /// False if that address cannot be trapped.
    pub fn plant(&mut self, tracee: Tracee, address: u64) -> bool {
        if !self.0.contains_key(&address)
            && let Ok(original) = tracee.swap_byte(address, INT3)
            && original != INT3
        {
            self.0.insert(address, original);
        }
        self.0.contains_key(&address)
    }

    /// The address of the trap that has stopped this thread, if one has.
    pub fn hit(&self, tracee: Tracee, stop: Stop) -> Option<u64> {
        self.before_hit(tracee, stop).map(|it| it.rip)
    }

    /// As [`Self::hit`], and removes that trap so that the thread can go on.
    pub fn clear_hit(&self, tracee: Tracee, stop: Stop) -> Option<u64> {
        let registers = self.before_hit(tracee, stop)?;
        tracee
            .swap_byte(registers.rip, self.0[&registers.rip])
            .ok()?;
        tracee
            .set_registers(&registers)
            .ok()
            .map(|()| registers.rip)
    }

    /// The registers as they were before the trap ran.
    fn before_hit(&self, tracee: Tracee, stop: Stop) -> Option<RawRegisters> {
        let mut registers =
            (stop == Stop::Signal(libc::SIGTRAP)).then(|| tracee.registers().ok())??;
        registers.rip = registers.rip.wrapping_sub(1);
        self.0.contains_key(&registers.rip).then_some(registers)
    }
}
