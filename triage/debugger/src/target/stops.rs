//! Breakpoints and watchpoints. None is ever put into memory, so there may be any number.

use super::Debuggee;
use gdbstub::target::TargetResult;
use gdbstub::target::ext::breakpoints::{
    Breakpoints, HwBreakpoint, HwBreakpointOps, HwWatchpoint, HwWatchpointOps, SwBreakpoint,
    SwBreakpointOps, WatchKind,
};
use rootward_replay::Watch;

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
        Ok(remove(&mut self.stops.breakpoints, &address))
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
        let watch = watch(address, length, kind);
        Ok(watch.map(|it| self.stops.watches.push(it)).is_some())
    }

    fn remove_hw_watchpoint(
        &mut self,
        address: u64,
        length: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        let watch = watch(address, length, kind);
        Ok(watch.is_some_and(|it| remove(&mut self.stops.watches, &it)))
    }
}

/// The processor cannot watch reads alone. gdb then watches all uses, and passes over changes.
fn watch(address: u64, length: u64, kind: WatchKind) -> Option<Watch> {
    let range = address..address.checked_add(length)?;
    let reads = kind == WatchKind::ReadWrite;
    (length <= LARGEST_WATCH && kind != WatchKind::Read).then_some(Watch { range, reads })
}

fn remove<T: PartialEq>(list: &mut Vec<T>, item: &T) -> bool {
    let at = list.iter().position(|other| other == item);
    at.map(|at| list.remove(at)).is_some()
}
