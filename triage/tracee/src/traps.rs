//! Breakpoint instructions, which take none of the processor's four slots.

use crate::{INT3, Stop, Tracee};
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
        let registers = (stop == Stop::Signal(libc::SIGTRAP)).then(|| tracee.registers());
        Some(registers?.ok()?.rip.wrapping_sub(1)).filter(|it| self.0.contains_key(it))
    }

    /// As [`Self::hit`], and removes that trap so that the thread can go on.
    pub fn clear_hit(&self, tracee: Tracee, stop: Stop) -> Option<u64> {
        let address = self.hit(tracee, stop)?;
        tracee.swap_byte(address, self.0[&address]).ok()?;
        let mut registers = tracee.registers().ok()?;
        registers.rip = address;
        tracee.set_registers(&registers).ok().map(|()| address)
    }
}
