//! Which pages a copy has changed since it was forked.
//!
//! A fork write-protects every page, so the first write to each is a page fault, and perf events
//! give the addresses of those.

use super::perf::PERF_RECORD_SAMPLE;
use perf_event::events::Software;
use perf_event::{Builder, SampleFlag, Sampler};
use rootward_timeline::Mapping;
use rootward_tracee::{PAGE, STACK_ROOM, Tracee, procfs};
use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

/// With more, writing the pages back costs about as much as a fork.
const MOST_PAGES: usize = 512;
/// A sample takes 16 bytes. Reads fault too, so there is room for more than [`MOST_PAGES`].
const RING_BYTES: usize = 16 << 10;

/// Where a process can write, and where it has nothing.
pub(super) struct Layout {
    /// In order of address.
    mappings: Vec<Mapping>,
    /// Where a fault makes the stack longer.
    below_stack: Range<u64>,
}

/// How a range of addresses holds nothing.
#[derive(Clone, Copy)]
pub(super) enum Vacancy {
    Unmapped,
    /// It is mapped with no access, as a sanitizer's heap is until it is used.
    Reserved,
}

impl Layout {
    pub(super) fn of(tracee: Tracee) -> Option<Self> {
        let mappings = procfs::mappings(tracee).ok()?;
        let stack = mappings.iter().find(|it| it.path.as_os_str() == "[stack]");
        let top = stack?.range.start;
        // One fault there opens many pages.
        let is_huge = |it: &Mapping| it.path.to_string_lossy().contains("hugepage");
        (!mappings.iter().any(is_huge)).then(|| Self {
            mappings,
            below_stack: top.saturating_sub(STACK_ROOM)..top,
        })
    }

    /// The first mapping that ends after an address.
    fn mapping_from(&self, address: u64) -> Option<&Mapping> {
        let next = self.mappings.partition_point(|it| it.range.end <= address);
        self.mappings.get(next)
    }

    fn is_writable(&self, page: u64) -> bool {
        (self.mapping_from(page)).is_some_and(|it| it.range.start <= page && it.writable)
    }

    /// The writable memory, but for these pages.
    pub(super) fn writable_without(&self, pages: &BTreeSet<u64>) -> Vec<Range<u64>> {
        let mut rest = Vec::new();
        for mapping in self.mappings.iter().filter(|it| it.writable) {
            let mut start = mapping.range.start;
            for &page in pages.range(mapping.range.clone()) {
                rest.push(start..page);
                start = page + PAGE;
            }
            rest.push(start..mapping.range.end);
        }
        rest
    }

    pub(super) fn vacancy(&self, range: Range<u64>) -> Option<Vacancy> {
        let next = self.mapping_from(range.start);
        let Some(met) = next.filter(|it| it.range.start < range.end) else {
            return Some(Vacancy::Unmapped);
        };
        let is_within = met.range.start <= range.start && range.end <= met.range.end;
        let is_used = met.readable || met.writable || met.executable || met.path.is_absolute();
        (is_within && !is_used).then_some(Vacancy::Reserved)
    }
}

pub(super) struct ChangedPages {
    faults: Sampler,
    faults_taken: u64,
    /// Pages that the tracer wrote. Those faults are not the copy's.
    written: Vec<u64>,
    pages: BTreeSet<u64>,
}

impl ChangedPages {
    /// Starts on a copy that has not run yet, and has no transparent huge pages.
    pub(super) fn track(tracee: Tracee) -> io::Result<Self> {
        let faults = Builder::new(Software::PAGE_FAULTS)
            .observe_pid(tracee.0.as_raw())
            .sample_period(1)
            .sample(SampleFlag::ADDR)
            .enabled(true)
            .build()?;
        Ok(Self {
            faults: faults.sampled(RING_BYTES)?,
            faults_taken: 0,
            written: Vec::new(),
            pages: BTreeSet::new(),
        })
    }

    /// Notes a write by the tracer. Says whether there is any use in going on.
    pub(super) fn note_write(&mut self, address: u64, length: usize) -> bool {
        let pages = address - address % PAGE..address.saturating_add(length as u64);
        let pages = pages.step_by(PAGE as usize).take(MOST_PAGES + 1);
        self.written.extend(pages);
        self.written.sort_unstable();
        self.written.dedup();
        self.written.len() <= MOST_PAGES
    }

    /// Every page that may have changed. None if they are too many, or not all known.
    pub(super) fn pages(&mut self, layout: &Layout) -> Option<&mut BTreeSet<u64>> {
        while let Some(record) = self.faults.next_record() {
            let bytes = record.to_contiguous();
            let address = bytes.first_chunk().copied().map(u64::from_le_bytes);
            let address = address.filter(|_| record.ty() == PERF_RECORD_SAMPLE)?;
            let page = address - address % PAGE;
            self.faults_taken += 1;
            if layout.is_writable(page) {
                self.pages.insert(page);
            } else if layout.below_stack.contains(&page) {
                return None;
            }
        }
        let is_whole = self.faults.read().ok()? == self.faults_taken
            && self.written.iter().all(|&page| layout.is_writable(page));
        self.pages.extend(self.written.drain(..));
        (is_whole && self.pages.len() <= MOST_PAGES).then_some(&mut self.pages)
    }
}
