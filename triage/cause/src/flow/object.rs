//! The object that a pointer was meant for: how large it is, and whether it still exists.

use super::Root;
use crate::Result;
use crate::library::{self, Role};
use crate::names::offset_in;
use crate::run::{Call, Point, Run, Stretch, Value};
use crate::x86::Reg;
use rootward_sanitizer::Tool;
use rootward_symbols::Storage;
use std::ops::Range;

/// How often a block may grow in place before its further life is given up on.
const MOST_RESIZES: usize = 64;
const DEEPEST_OWNER: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Object {
    /// Its bytes, where they are known.
    pub extent: Option<Range<u64>>,
    pub block: Option<Block>,
    /// Whether it is a local of a function that has returned.
    pub is_out_of_scope: bool,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub start: u64,
    /// The call that gave it its present size.
    pub allocation: Call,
    /// The call that freed or moved it.
    pub release: Option<Call>,
}

impl Block {
    /// The arguments whose product is its size.
    pub fn size_factors(&self) -> Vec<Value> {
        let arguments = self
            .allocation
            .callee
            .model
            .map(|model| [model.second, model.length]);
        let arguments = arguments.unwrap_or_default().into_iter().flatten();
        arguments.map(|reg| self.allocation.argument(reg)).collect()
    }
}

impl Run<'_> {
    /// The object at a root, as it was at `now`.
    pub fn object(&mut self, root: &Root, now: Point) -> Result<Object> {
        Ok(match *root {
            Root::Heap(ref allocation) => self.heap_object(allocation, now)?,
            Root::Local(at, address) => Object {
                extent: self.local_extent(at, address),
                block: None,
                is_out_of_scope: self.has_returned(at, now),
            },
            Root::Static(address) => Object {
                extent: self.space.data_object(address).map(|global| global.range),
                ..Object::default()
            },
            Root::Nothing | Root::Unknown => Object::default(),
        })
    }

    fn local_extent(&mut self, at: Point, address: u64) -> Option<Range<u64>> {
        let locals = self.locals(at);
        let holder = locals
            .iter()
            .find(|local| offset_in(local, address).is_some())?;
        match holder.pieces[..] {
            [piece] => match piece.storage {
                Storage::Memory(start) => Some(start..start.checked_add(piece.size)?),
                _ => None,
            },
            _ => None,
        }
    }

    fn has_returned(&mut self, then: Point, now: Point) -> bool {
        let Some(owner) = self
            .frame_address(then)
            .filter(|_| self.thread(then) == self.thread(now))
        else {
            return false;
        };
        // A frame on another stack, such as a coroutine's, is never passed.
        let frames = self.frames(now, DEEPEST_OWNER);
        let reached = frames
            .iter()
            .find(|frame| frame.cfa.is_some_and(|cfa| cfa >= owner));
        reached.is_some_and(|frame| {
            let is_same_stack = frame
                .cfa
                .is_some_and(|cfa| self.mapping(cfa) == self.mapping(owner));
            let is_owner =
                frame.cfa == Some(owner) && self.entry(frame.instruction()) == self.entry(then.pc);
            is_same_stack
                && !is_owner
                && self
                    .mapping(owner)
                    .is_some_and(|it| it.path.as_os_str() == "[stack]")
        })
    }

    fn heap_object(&mut self, allocation: &Call, now: Point) -> Result<Object> {
        let Some((mut since, start)) = self.result_of(allocation)? else {
            return Ok(Object::default());
        };
        let mut block = Block {
            start,
            allocation: allocation.clone(),
            release: None,
        };
        let now = self.moment(now).map(|moment| self.point(moment))?;
        for _ in 0..MOST_RESIZES {
            let Some(call) = self.next_release(&block, since, now)? else {
                break;
            };
            let resized = match call.role() {
                Some(Role::Resize) => self.result_of(&call)?,
                _ => None,
            };
            match resized {
                Some((after, result)) if result == start => {
                    (since, block.allocation) = (after, call)
                }
                Some((after, 0)) if self.register(call.at, Reg::ARGUMENTS[1])? != Some(0) => {
                    since = after
                }
                _ => {
                    block.release = Some(call);
                    break;
                }
            }
        }
        let factors = block.size_factors();
        let mut size = (!factors.is_empty()).then_some(1_u64);
        for factor in &factors {
            size = size
                .zip(self.number(factor)?)
                .and_then(|(size, factor)| size.checked_mul(factor));
        }
        Ok(Object {
            extent: size.map(|size| start..start.saturating_add(size)),
            block: Some(block),
            is_out_of_scope: false,
        })
    }

    /// When a call returned, and with what.
    pub fn result_of(&mut self, call: &Call) -> Result<Option<(Point, u64)>> {
        let Some(after) = self.return_of(call.at)? else {
            return Ok(None);
        };
        Ok(self
            .register(after, Reg::RESULT)?
            .map(|result| (after, result)))
    }

    /// The first call between two points that frees or resizes the block.
    fn next_release(&mut self, block: &Block, since: Point, now: Point) -> Result<Option<Call>> {
        let is_asan = self
            .report
            .is_some_and(|report| report.tool == Tool::Address);
        let names = match block.allocation.name() {
            // Only a sanitizer's `delete` does not end in `free`.
            "new" if is_asan => library::mangled_names(Role::Release),
            "mmap" | "mmap64" => vec!["munmap".into()],
            _ => vec!["free".into(), "realloc".into()],
        };
        let mut entries: Vec<u64> = names
            .iter()
            .flat_map(|name| self.space.lookup(name))
            .collect();
        // ASan's own functions take the place of the C library's, which are then never called.
        let is_libc = |entry: &u64| {
            let file = self.mapping(*entry).and_then(|it| it.path.file_name());
            file.is_some_and(|name| name.as_encoded_bytes().starts_with(b"libc.so"))
        };
        if is_asan && !entries.iter().all(is_libc) {
            entries.retain(|entry| !is_libc(entry));
        }
        entries.sort_unstable();
        entries.dedup();
        let mut look =
            |stretch| self.if_affordable(|run| run.call_with(stretch, &entries, block.start));
        let entered = match look(Stretch::Between(since.anchor, now.anchor))? {
            Some(entered) => entered,
            // In a long run, a release shortly before the use can still be found.
            None => match look(Stretch::Before(now.anchor))?.flatten() {
                Some(last) => self.precedes(since, last)?.then_some(last),
                None => None,
            },
        };
        entered.map_or(Ok(None), |entered| self.library_call(entered))
    }
}
