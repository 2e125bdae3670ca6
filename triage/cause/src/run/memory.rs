//! What last wrote some bytes of memory.

use super::{Call, Link, Location, Origin, Point, Run, Skipped, Stretch, Value};
use crate::library::Role;
use crate::x86::{Destination, Instruction, MemoryOperand, RED_ZONE, Reg, WORD, truncate};
use crate::{Result, Untraced};
use rootward_finding::Evidence;
use rootward_timeline::{Hit, KernelWrite, Mapping, Probe, Registers};

impl Run<'_> {
    pub(super) fn memory_link(
        &mut self,
        value: Value,
        address: u64,
        skipped: &Skipped,
    ) -> Result<Link> {
        let store = match skipped.is_empty() {
            true => self.store_just_before(value, address)?,
            false => self.last_store_to_local(value, skipped)?,
        };
        if let Some(store) = store {
            return self.stored_at(store, value, address);
        }
        let Some(hit) = self.last_write(value, address, skipped)? else {
            return Ok(Link::new(value, value.at, Origin::Initial));
        };
        let seen = self.point(hit.moment);
        let writer = self.library_writer(seen, address)?;
        if let Some(write) = hit.kernel {
            return Ok(written_by_kernel(value, address, write, writer, seen));
        }
        let link = match writer {
            Some(call) => Link {
                at: call.at,
                origin: self.written_by(&call, seen, value, address)?,
                writer: Some(call),
                ..Link::new(value, seen, Origin::Written)
            },
            None => match self.store_before_hit(seen, address)? {
                Some(store) => self.stored_at(store, value, address)?,
                None => Link::new(value, seen, Origin::Unknown),
            },
        };
        Ok(Link {
            evidence: Evidence::Watchpoint,
            ..link
        })
    }

    /// Whether an operand names a fixed place in the frame of the function that uses it.
    pub fn is_frame_slot(&self, at: Point, operand: &MemoryOperand) -> bool {
        operand.index.is_none()
            && operand
                .base
                .is_some_and(|base| self.is_frame_register(at, base))
    }

    pub fn is_frame_register(&self, at: Point, reg: Reg) -> bool {
        let holds_frame = || {
            let saved_at = self
                .frame_address(at)
                .map(|frame| frame.wrapping_sub(2 * WORD));
            saved_at == reg.value(&self.anchor_registers(at))
        };
        reg == Reg::STACK || (reg == Reg::FRAME && holds_frame())
    }

    /// Whether a value was read from the reader's own frame, as locals and spilled registers are.
    pub fn is_local(&self, value: &Value) -> bool {
        match value.location {
            Location::Memory(_, operand) => {
                operand.is_some_and(|it| self.is_frame_slot(value.at, &it))
            }
            _ => false,
        }
    }

    /// Whether a link is a write to memory other than a local of the writer's.
    pub fn is_shared_store(&self, link: &Link) -> bool {
        let store = self
            .instruction(link.at.pc)
            .ok()
            .and_then(|instruction| instruction.store());
        link.value.address().is_some()
            && (link.writer.is_some() || !store.is_some_and(|it| self.is_frame_slot(link.at, &it)))
    }

    /// Finds the store without a replay, if it lies in the straight code before the load.
    fn store_just_before(&mut self, value: Value, address: u64) -> Result<Option<Point>> {
        let Some(graph) = self.graph(value.at.pc) else {
            return Ok(None);
        };
        let mut at = value.at;
        while let Some(previous) = graph.only_predecessor(at.pc).filter(|it| !it.is_call()) {
            at = at.before(&previous);
            if at.pc == value.at.pc {
                break;
            }
            if !previous.stores {
                continue;
            }
            let known = previous
                .store()
                .filter(|it| it.registers().all(|reg| at.keeps(reg)));
            let Some(store) = known else { break };
            let start = self.address(at, &store)?.unwrap_or_default();
            if overlap((start, store.size), (address, value.size)).is_some() {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// A loop's counter is too hot to watch. If its address is never taken, the code shows every store.
    fn last_store_to_local(&mut self, value: Value, skipped: &Skipped) -> Result<Option<Point>> {
        let (Location::Memory(_, Some(slot)), Some(graph)) =
            (value.location, self.graph(value.at.pc))
        else {
            return Ok(None);
        };
        if !self.is_frame_slot(value.at, &slot) {
            return Ok(None);
        }
        let names_slot = |instruction: &&Instruction| {
            instruction
                .bracketed()
                .is_some_and(|it| (it.base, it.displacement) == (slot.base, slot.displacement))
        };
        let uses: Vec<_> = graph.instructions().filter(names_slot).collect();
        if uses
            .iter()
            .any(|instruction| instruction.accesses().is_empty())
        {
            return Ok(None);
        }
        let stores = uses.iter().filter(|it| it.stores).map(|it| it.address());
        let mut probes: Vec<_> = stores.filter(|pc| !skipped.contains(pc)).collect();
        probes.push(graph.entry);
        let from = self.moment_after_same_stores(value.at)?;
        Ok(self
            .last_in_frame(from, &probes)?
            .filter(|found| found.pc != graph.entry))
    }

    fn last_write(&mut self, value: Value, address: u64, skipped: &Skipped) -> Result<Option<Hit>> {
        let is_constant = |it: &Mapping| !it.writable && it.path.is_absolute();
        if self.mapping(address).is_some_and(is_constant) && !self.space.bytes(address).is_empty() {
            return Ok(None);
        }
        let from = self.moment_after_same_stores(value.at)?;
        let probe = Probe::Write {
            address,
            length: value.size,
        };
        if let Some(known) = self
            .last_writes
            .get(&(from, probe))
            .filter(|_| skipped.is_empty())
        {
            return Ok(known.clone());
        }
        let ends = skipped
            .iter()
            .filter_map(|&pc| Some(self.code.instruction(pc)?.end()));
        let skipped_ends: Skipped = ends.collect();
        let filter = |_, _, registers: &Registers| !skipped_ends.contains(&registers.pc);
        let hit = self.search(Stretch::Before(from), &[probe], &filter)?;
        if skipped.is_empty() {
            self.last_writes.insert((from, probe), hit.clone());
        }
        Ok(hit)
    }

    /// A watchpoint fires after the store, so the store is usually the instruction that ends there.
    fn store_before_hit(&mut self, hit: Point, address: u64) -> Result<Option<Point>> {
        let registers = self.anchor_registers(hit);
        let Some(graph) = self.graph(hit.pc) else {
            return Ok(None);
        };
        let unfinished = self
            .instruction(hit.pc)
            .ok()
            .filter(|it| it.is_repeated() && it.stores);
        let previous = graph
            .ending_at(hit.pc)
            .filter(|it| it.stores && !it.is_call());
        let wrote_it = |it: &Instruction| {
            let start = it.store().and_then(|store| store.address(&registers));
            start.is_some_and(|start| start.abs_diff(address) < 64)
        };
        Ok(match (previous, unfinished) {
            (Some(previous), Some(_)) if wrote_it(&previous) => Some(previous),
            (_, Some(unfinished)) => Some(unfinished),
            (previous, None) => previous,
        }
        .map(|store| Point::before_hit(hit.anchor, &store)))
    }

    fn stored_at(&mut self, at: Point, value: Value, address: u64) -> Result<Link> {
        let instruction = self.instruction(at.pc)?;
        let lost = || Untraced::Lost("a watchpoint's hit matches no store");
        let store = instruction.store().ok_or_else(lost)?;
        let start = self.address(at, &store)?.ok_or_else(lost)?;
        if instruction.is_repeated() {
            let distance = address.wrapping_sub(start);
            let origin = match instruction.accesses().len() {
                1 => Origin::Written,
                _ => {
                    let source = self.register(at, Reg::SOURCE)?.unwrap_or_default();
                    let copied = Value::in_memory(at, source.wrapping_add(distance), value.size);
                    Origin::Copy(copied.source_of(&value))
                }
            };
            return Ok(Link::new(value, at, origin));
        }
        let Some((first, size)) = overlap((start, store.size), (address, value.size)) else {
            return Ok(Link::new(value, at, Origin::Unknown));
        };
        let part = Value {
            size,
            known: value
                .known
                .map(|it| truncate(it >> (8 * (first - address)), size)),
            ..value
        };
        let result = (Destination::Memory, (first - start) as u8);
        Ok(Link {
            is_partial: size < value.size,
            ..Link::new(value, at, self.origin(at, &instruction, result, &part)?)
        })
    }

    /// The library call that is taken as a whole to have made a write.
    fn library_writer(&mut self, hit: Point, address: u64) -> Result<Option<Call>> {
        let Some(call) = self.library_call(hit)? else {
            return Ok(None);
        };
        let own_frames = self.anchor_registers(hit).sp().saturating_sub(RED_ZONE)
            ..self.anchor_registers(call.at).sp();
        let is_modelled_write = call.role().is_some_and(Role::writes);
        Ok((is_modelled_write || !own_frames.contains(&address)).then_some(call))
    }

    /// Whatever a call is named, it has copied bytes if it was in something like `memcpy` just then.
    fn written_by(
        &mut self,
        call: &Call,
        hit: Point,
        value: Value,
        address: u64,
    ) -> Result<Origin> {
        let copier = match call.callee.model {
            Some(model) if model.role == Role::Copy => Some((call.at, model.first, model.second)),
            Some(model) if matches!(model.role, Role::Receive | Role::Resize | Role::Allocate) => {
                let innermost = self.physical_call(hit, 1)?;
                innermost.map(|at| (at, Some(Reg::DESTINATION), Some(Reg::SOURCE)))
            }
            _ => None,
        };
        let Some((at, Some(destination), Some(source))) = copier else {
            return Ok(Origin::Written);
        };
        let registers = self.anchor_registers(at);
        let argument = |reg: Reg| reg.value(&registers).unwrap_or_default();
        let distance = address.wrapping_sub(argument(destination));
        let copied = Value::in_memory(at, argument(source).wrapping_add(distance), value.size);
        let is_copy = at == call.at
            || (distance < argument(Reg::ARGUMENTS[2])
                && self.number(&copied)? == self.number(&value)?);
        Ok(if is_copy {
            Origin::Copy(copied.source_of(&value))
        } else {
            Origin::Written
        })
    }
}

fn written_by_kernel(
    value: Value,
    address: u64,
    write: KernelWrite,
    writer: Option<Call>,
    seen: Point,
) -> Link {
    let at = writer.as_ref().map_or(seen, |call| call.at);
    let origin = match write.moved_from.filter(|_| writer.is_some()) {
        Some(old) => {
            let moved = old.wrapping_add(address.wrapping_sub(write.range.start));
            Origin::Copy(Value::in_memory(at, moved, value.size).source_of(&value))
        }
        None => Origin::Kernel(write),
    };
    Link {
        evidence: Evidence::SystemCall,
        writer,
        ..Link::new(value, at, origin)
    }
}

/// The start and size of what two stretches of memory share.
fn overlap(first: (u64, u8), second: (u64, u8)) -> Option<(u64, u8)> {
    let end = |(start, size): (u64, u8)| start.saturating_add(size.into());
    let start = first.0.max(second.0);
    let size = end(first).min(end(second)).checked_sub(start)?;
    (size > 0).then_some((start, size as u8))
}
