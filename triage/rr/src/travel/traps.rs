//! The breakpoints and watchpoints that stand for a set of probes.

use crate::journal::Journal;
use crate::protocol::{Client, Watch};
use rootward_timeline::{Error, Probe};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const WORD: u64 = rootward_x86::WORD as u64;

/// What is set in the server.
#[derive(Default)]
pub(super) struct Traps {
    breakpoints: BTreeSet<u64>,
    watchpoints: BTreeMap<(u64, u8), Watch>,
    /// Breakpoints in libraries that are yet to be mapped, each with the event that maps it.
    waiting: Vec<(u64, u64)>,
}

impl Traps {
    /// Sets these probes and no others, in a replay that has come as far as `event`.
    pub(super) fn set(
        &mut self,
        client: &mut Client,
        probes: &[Probe],
        journal: &Journal,
        event: u64,
    ) -> Result<(), Error> {
        let (mut breakpoints, mut watchpoints) = (BTreeSet::new(), BTreeSet::new());
        self.waiting.clear();
        for &probe in probes {
            match probe {
                Probe::Write { address, length } => watchpoints.extend(blocks(address, length)),
                Probe::Execute(address) => {
                    breakpoints.insert(match journal.mapping_of(address) {
                        Some(call) if call.event >= event => {
                            self.waiting.push((call.event, address));
                            call.registers.pc
                        }
                        _ => address,
                    });
                }
            }
        }
        for address in &self.breakpoints - &breakpoints {
            self.lift(client, address)?;
        }
        let is_unwanted = |block: &&(u64, u8)| !watchpoints.contains(block);
        while let Some(&block) = self.watchpoints.keys().find(is_unwanted) {
            client.remove_watchpoint(block, self.watchpoints[&block])?;
            self.watchpoints.remove(&block);
        }
        for block in watchpoints {
            self.watch(client, block, Watch::Stores)?;
        }
        breakpoints
            .into_iter()
            .try_for_each(|address| self.place(client, address).map(drop))
    }

    /// Sets the breakpoints whose code has been mapped by now.
    pub(super) fn catch_up(&mut self, client: &mut Client, event: u64) -> Result<(), Error> {
        while let Some(due) = self.waiting.iter().position(|&(mapped, _)| mapped < event) {
            let (_, address) = self.waiting.swap_remove(due);
            self.place(client, address)?;
        }
        Ok(())
    }

    /// Sets one watchpoint, or changes its kind.
    pub(super) fn watch(
        &mut self,
        client: &mut Client,
        block: (u64, u8),
        watch: Watch,
    ) -> Result<(), Error> {
        match self.watchpoints.get(&block) {
            Some(&old) if old == watch => return Ok(()),
            Some(&old) => client.remove_watchpoint(block, old)?,
            None => {}
        }
        self.watchpoints.remove(&block);
        client.insert_watchpoint(block, watch)?;
        self.watchpoints.insert(block, watch);
        Ok(())
    }

    /// Sets one breakpoint. Says whether it is a new one.
    pub(super) fn place(&mut self, client: &mut Client, address: u64) -> Result<bool, Error> {
        Ok(!self.breaks_at(address)
            && client.insert_breakpoint(address)?
            && self.breakpoints.insert(address))
    }

    pub(super) fn lift(&mut self, client: &mut Client, address: u64) -> Result<(), Error> {
        client.remove_breakpoint(address)?;
        self.breakpoints.remove(&address);
        Ok(())
    }

    pub(super) fn breaks_at(&self, address: u64) -> bool {
        self.breakpoints.contains(&address)
    }

    /// The bytes that a watchpoint's stop may be about. A server gives only their first address.
    pub(super) fn watched_at(&self, address: u64) -> Range<u64> {
        let starting = self.watchpoints.range((address, 0)..=(address, u8::MAX));
        let length = starting.map(|(&(_, length), _)| length).max().unwrap_or(1);
        address..address.saturating_add(length.into())
    }
}

/// The aligned blocks that cover some bytes. There are at most two, so that the four debug
/// registers suffice for one probe and for the way to the place where its search starts.
pub(super) fn blocks(address: u64, length: u8) -> impl Iterator<Item = (u64, u8)> {
    let last = address.saturating_add(u64::from(length).clamp(1, WORD) - 1);
    let last_in_word = last.min(address | (WORD - 1));
    let rest = (last_in_word < last).then(|| (last_in_word + 1, last));
    [(address, last_in_word)]
        .into_iter()
        .chain(rest)
        .map(|(first, last)| {
            let size = ((first ^ last) + 1).next_power_of_two();
            (first & !(size - 1), size as u8)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_are_covered_by_the_smallest_aligned_blocks() {
        let cover = |address, length| blocks(address, length).collect::<Vec<_>>();
        assert_eq!(cover(16, 8), [(16, 8)]);
        assert_eq!(cover(20, 4), [(20, 4)]);
        assert_eq!(cover(21, 1), [(21, 1)]);
        assert_eq!(cover(19, 2), [(16, 8)]);
        assert_eq!(cover(17, 8), [(16, 8), (24, 1)]);
        assert_eq!(cover(22, 5), [(22, 2), (24, 4)]);
        assert_eq!(cover(u64::MAX, 8), [(u64::MAX, 1)]);
    }
}
