//! Breakpoints and watchpoints. None is ever put into memory, so there may be any number.

use super::Debuggee;
use gdbstub::target::TargetResult;
use gdbstub::target::ext::breakpoints::{
    Breakpoints, HwBreakpoint, HwBreakpointOps, HwWatchpoint, HwWatchpointOps, SwBreakpoint,
    SwBreakpointOps, WatchKind,
};
use rootward_native::{Arrival, Watch};
use rootward_timeline::Error;
use std::ops::Range;

/// Every few words of a watch cost a search another pass.
const LARGEST_WATCH: u64 = 4096;

impl Breakpoints for Debuggee<'_> {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_breakpoint(&mut self) -> Option<HwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_watchpoint(&mut self) -> Option<HwWatchpointOps<'_, Self>> {
        Some(self)
    }
}

impl SwBreakpoint for Debuggee<'_> {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.stops.breakpoints.push(address);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        let breakpoints = &mut self.stops.breakpoints;
        let at = breakpoints.iter().position(|&other| other == address);
        Ok(at.map(|at| breakpoints.remove(at)).is_some())
    }
}

impl HwBreakpoint for Debuggee<'_> {
    fn add_hw_breakpoint(&mut self, address: u64, kind: usize) -> TargetResult<bool, Self> {
        self.add_sw_breakpoint(address, kind)
    }

    fn remove_hw_breakpoint(&mut self, address: u64, kind: usize) -> TargetResult<bool, Self> {
        self.remove_sw_breakpoint(address, kind)
    }
}

impl HwWatchpoint for Debuggee<'_> {
    fn add_hw_watchpoint(
        &mut self,
        address: u64,
        length: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        let Some(watch) = watch(address, length, kind) else {
            return Ok(false);
        };
        // Of watches that one instruction hits, the first is reported.
        let at = if kind == WatchKind::Read {
            self.watch_kinds.len()
        } else {
            0
        };
        self.stops.watches.insert(at, watch);
        self.watch_kinds.insert(at, kind);
        Ok(true)
    }

    fn remove_hw_watchpoint(
        &mut self,
        address: u64,
        length: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        let wanted = watch(address, length, kind);
        let mut all = self.stops.watches.iter().zip(&self.watch_kinds);
        let at = all.position(|(watch, other)| Some(watch) == wanted.as_ref() && *other == kind);
        Ok(at
            .map(|at| (self.stops.watches.remove(at), self.watch_kinds.remove(at)))
            .is_some())
    }
}

impl Debuggee<'_> {
    /// Makes a move until it ends for a reason that gdb has asked to hear of. The processor cannot
    /// watch reads alone, so a use that changes the bytes is taken for a write.
    pub(super) fn past_mere_writes(
        &mut self,
        is_step: bool,
        mut go: impl FnMut(&mut Self) -> Result<Arrival, Error>,
    ) -> Result<Arrival, Error> {
        loop {
            let before = self.read_watched_bytes();
            match go(self)? {
                Arrival::Watch(at) if self.read_watched_bytes()[at] != before[at] => {}
                arrival => return Ok(arrival),
            }
            let registers = self.playhead.registers(self.playhead.thread());
            if is_step {
                return Ok(Arrival::Stepped);
            } else if registers.is_some_and(|it| self.stops.breakpoints.contains(&it.pc)) {
                return Ok(Arrival::Breakpoint);
            }
        }
    }

    /// The bytes under each watch for reads, and none for the others.
    fn read_watched_bytes(&mut self) -> Vec<Vec<u8>> {
        let count = self.watch_kinds.len();
        let bytes = |at: usize| {
            let Range { start, end } = self.stops.watches[at].range;
            if self.watch_kinds[at] != WatchKind::Read {
                return Vec::new();
            }
            let mut bytes = vec![0; (end - start) as usize];
            self.read(start, &mut bytes);
            bytes
        };
        (0..count).map(bytes).collect()
    }
}

fn watch(address: u64, length: u64, kind: WatchKind) -> Option<Watch> {
    let range = address..address.checked_add(length)?;
    let reads = kind != WatchKind::Write;
    (length <= LARGEST_WATCH).then_some(Watch { range, reads })
}
