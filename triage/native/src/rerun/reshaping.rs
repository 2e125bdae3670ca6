//! Changes to a copy's mappings that can be undone: those to memory that held nothing before.

use super::changed_pages::{Layout, Vacancy};
use rootward_tracee::{Gadget, PAGE, Tracee};
use std::io;
use std::ops::Range;

/// Each takes a system call to undo.
const MOST_RANGES: usize = 24;

#[derive(Default)]
pub(super) struct Reshaping {
    ranges: Vec<(Range<u64>, Vacancy)>,
    /// The heap's first end, and its furthest.
    heap: Option<Range<u64>>,
}

impl Reshaping {
    pub(super) fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.heap.is_none()
    }

    /// Whether undoing it does away with these bytes.
    pub(super) fn covers(&self, bytes: Range<u64>) -> bool {
        let heap = (self.heap.iter()).map(|it| it.start.next_multiple_of(PAGE)..it.end);
        let mut all = self
            .ranges
            .iter()
            .map(|(range, _)| range.clone())
            .chain(heap);
        all.any(|it| it.start <= bytes.start && bytes.end <= it.end)
    }

    /// Notes a call that is about to be made. None if it cannot be undone.
    pub(super) fn note(
        &mut self,
        (number, [address, length, ..]): (i64, [u64; 6]),
        layout: &Layout,
        (tracee, gadget): (Tracee, Gadget),
    ) -> Option<()> {
        match number {
            libc::SYS_mmap | libc::SYS_munmap => {
                let range = address..address.checked_add(length.checked_next_multiple_of(PAGE)?)?;
                if !self.covers(range.clone()) {
                    self.ranges.push((range.clone(), layout.vacancy(range)?));
                }
                (self.ranges.len() <= MOST_RANGES).then_some(())
            }
            libc::SYS_brk => {
                let heap = match self.heap.take() {
                    Some(heap) => heap,
                    None => call(tracee, gadget, number, &[0])
                        .map(|end| end..end)
                        .ok()?,
                };
                self.heap = Some(heap.start..heap.end.max(address));
                (address >= heap.start).then_some(())
            }
            _ => None,
        }
    }

    /// This spoils the registers.
    pub(super) fn undo(self, tracee: Tracee, gadget: Gadget) -> io::Result<()> {
        let call = |number, arguments: &[u64]| call(tracee, gadget, number, arguments);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED | libc::MAP_NORESERVE;
        for (Range { start, end }, vacancy) in self.ranges {
            match vacancy {
                Vacancy::Unmapped => call(libc::SYS_munmap, &[start, end - start]),
                Vacancy::Reserved => call(
                    libc::SYS_mmap,
                    &[start, end - start, 0, flags as u64, u64::MAX],
                ),
            }?;
        }
        match self.heap {
            Some(heap) if call(libc::SYS_brk, &[heap.start])? != heap.start => {
                Err(io::Error::other("its heap cannot be shortened"))
            }
            _ => Ok(()),
        }
    }
}

fn call(tracee: Tracee, gadget: Gadget, number: i64, arguments: &[u64]) -> io::Result<u64> {
    gadget.call(tracee, &tracee.registers()?, number, arguments)
}
