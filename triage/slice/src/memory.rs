//! What each step read and wrote.

use crate::window::{Step, Touch, What, Window, span};
use crate::{Slice, Time};
use rootward_tracer::KernelEffect;
use rootward_tracer::library::Role;
use rootward_x86::{MemoryOperand, Reg, WORD};
use std::ops::Range;

/// A longer write is not listed word by word.
const WIDEST_LISTED: u64 = 256;

impl Window {
    /// The bytes that an instruction's operand covered.
    fn extent(&self, index: usize, operand: &MemoryOperand) -> Option<Range<u64>> {
        let step = &self.steps[index];
        let instruction = &self.logged(step)?.instruction;
        let start = self.address_of(index, operand)?;
        match operand.base.filter(|_| instruction.is_repeated()) {
            Some(base) => Some(start..self.register_after(step, base)?),
            None => Some(span(start, operand.size.into())),
        }
    }

    /// The address that an operand of a step's instruction stood for.
    pub fn address_of(&self, index: usize, operand: &MemoryOperand) -> Option<u64> {
        let step = &self.steps[index];
        let instruction = &self.logged(step)?.instruction;
        let parts = |it: &MemoryOperand| (it.base, it.index, it.thread_local);
        match instruction.store.or(instruction.load) {
            Some(main) if parts(&main) == parts(operand) => Some(
                step.address
                    .wrapping_add(operand.displacement.wrapping_sub(main.displacement)),
            ),
            _ => operand.address_with(self.fs_base(), |reg| self.register_before(index, reg)),
        }
    }

    pub fn written(&self, index: usize) -> Option<Range<u64>> {
        let step: &Step = &self.steps[index];
        match step.what {
            What::Instruction(_) => self.extent(index, &self.logged(step)?.instruction.store?),
            What::Mark(number) => match &self.marks[number as usize].effect {
                KernelEffect::Zeroed(range) | KernelEffect::Filled(range) => Some(range.clone()),
                _ => None,
            },
            What::Call(number) => {
                let call = &self.calls[number as usize];
                match call.routine.role {
                    Role::Copy | Role::Fill => Some(span(call.first, call.length)),
                    Role::Resize if call.result == call.first => Some(span(
                        call.result.saturating_add(call.kept),
                        call.length - call.kept,
                    )),
                    role if role.allocates() && call.result != 0 => {
                        Some(span(call.result, call.length))
                    }
                    _ => None,
                }
            }
        }
    }

    fn read(&self, index: usize) -> Option<Range<u64>> {
        let step = &self.steps[index];
        match self.call(step) {
            Some(call) => (call.routine.role == Role::Copy).then(|| span(call.second, call.length)),
            None => self.extent(index, &self.logged(step)?.instruction.load?),
        }
    }

    /// Where `posix_memalign` put its block's address.
    pub fn handed_over(&self, index: usize) -> Option<Range<u64>> {
        let call = self.call(&self.steps[index])?;
        (call.routine.role == Role::Allocate && call.first != 0)
            .then(|| span(call.first, WORD.into()))
    }

    fn all_written(&self, index: usize) -> impl Iterator<Item = Range<u64>> + use<> {
        let written = self.written(index);
        written.into_iter().chain(self.handed_over(index))
    }

    pub fn index_stores(&mut self) {
        let (mut stores, mut wide) = (Vec::new(), Vec::new());
        for index in 0..self.steps.len() {
            for range in self.all_written(index) {
                if range.end.saturating_sub(range.start) > WIDEST_LISTED {
                    wide.push((range, index as u32));
                } else if !range.is_empty() {
                    stores.extend(
                        (range.start / 8..=(range.end - 1) / 8).map(|it| (it, index as u32)),
                    );
                }
            }
        }
        stores.sort_unstable();
        (self.stores, self.wide_stores) = (stores, wide);
    }

    /// The last step before `index` that wrote a byte.
    pub fn last_store(&self, index: usize, address: u64) -> Option<usize> {
        let word = address / 8;
        let before = self.stores.partition_point(|&it| it < (word, index as u32));
        let narrow = (self.stores[..before].iter().rev())
            .take_while(|it| it.0 == word)
            .map(|it| it.1 as usize)
            .find(|&it| self.all_written(it).any(|range| range.contains(&address)));
        let before = self
            .wide_stores
            .partition_point(|it| (it.1 as usize) < index);
        let wide = (self.wide_stores[..before].iter().rev())
            .take_while(|it| Some(it.1 as usize) > narrow)
            .find(|it| it.0.contains(&address));
        wide.map(|it| it.1 as usize).or(narrow)
    }
}

impl Slice<'_> {
    /// The bytes that a step wrote.
    pub fn written(&self, at: Time) -> Option<Range<u64>> {
        self.with_step(at, |window, _| window.written(at.index as usize))
    }

    /// The value that a step's instruction stored, unless it was wider than a word.
    pub fn stored(&self, at: Time) -> Option<u64> {
        self.with_step(at, Window::stored)
    }

    /// The last step before another that wrote a byte, within its window.
    pub fn last_store(&self, before: Time, address: u64) -> Option<Time> {
        let window = self.window(before.window);
        Some(window.time(window.last_store(before.index as usize, address)?))
    }

    /// What a step read and wrote, leaving out pushes, pops and the allocator's own work.
    pub fn touches(&self, at: Time) -> impl Iterator<Item = Touch> + use<> {
        let index = at.index as usize;
        let both = self.with_step(at, |window, step| {
            let is_plain = match step.what {
                What::Instruction(_) => window.logged(step).is_some_and(|it| {
                    let operand = it.instruction.store.or(it.instruction.load);
                    operand.is_some_and(|it| it.base != Some(Reg::STACK) || it.index.is_some())
                }),
                What::Call(number) => !window.calls[number as usize].routine.role.manages_heap(),
                What::Mark(number) => matches!(
                    window.marks[number as usize].effect,
                    KernelEffect::Filled(_)
                ),
            };
            is_plain.then(|| [(window.read(index), false), (window.written(index), true)])
        });
        both.into_iter()
            .flatten()
            .filter_map(move |(range, is_write)| {
                let range = range.filter(|it| !it.is_empty())?;
                Some(Touch {
                    at,
                    range,
                    is_write,
                })
            })
    }
}
