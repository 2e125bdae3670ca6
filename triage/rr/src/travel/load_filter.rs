//! Gives up hearing of loads when a loop reads the watched bytes on every turn.
//!
//! The price is a store of the same value again, somewhere between those loads and the next change.
//! The search then finds the store that first left the value there, as gdb's `watch` would. Zeros
//! are never treated so: a null stored over fresh memory is a different bug from a field never set.

use super::traps::{Traps, blocks};
use crate::protocol::{Client, Watch};
use rootward_timeline::{Error, Probe};

/// How many loads may come in a row. It is more than a search waits before it leaps, so the stretch
/// just before the search's start is read exactly, where rr can leap to it.
const MOST_LOADS: u32 = 200;

pub(super) struct LoadFilter {
    address: u64,
    length: u8,
    loads: u32,
}

impl LoadFilter {
    /// For a search of one write, unless the same watchpoints must find the place where it ends.
    pub(super) fn of(probes: &[Probe], trigger: Option<Probe>) -> Option<Self> {
        let &[Probe::Write { address, length }] = probes else {
            return None;
        };
        let is_shared = matches!(trigger, Some(Probe::Write { address: at, length: size })
            if blocks(at, size).any(|block| blocks(address, length).any(|own| own == block)));
        (!is_shared).then_some(Self {
            address,
            length,
            loads: 0,
        })
    }

    /// Takes note of a watchpoint's stop.
    pub(super) fn note(
        &mut self,
        is_load: bool,
        traps: &mut Traps,
        client: &mut Client,
    ) -> Result<(), Error> {
        self.loads = if is_load {
            self.loads.wrapping_add(1)
        } else {
            0
        };
        let watch = match self.loads {
            0 => Watch::Stores,
            loads if loads.is_multiple_of(MOST_LOADS) && self.is_set(client)? => Watch::Changes,
            _ => return Ok(()),
        };
        blocks(self.address, self.length).try_for_each(|block| traps.watch(client, block, watch))
    }

    fn is_set(&self, client: &mut Client) -> Result<bool, Error> {
        let value = client.memory(self.address, self.length.into())?;
        Ok(value.iter().any(|&byte| byte != 0))
    }
}
