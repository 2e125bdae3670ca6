//! What last set a register. Registers cannot be watched, so the candidates are found in the code
//! and breakpoints tell which of them ran last.

use super::{Call, Link, Origin, Point, Run, Skipped, Stretch, Value};
use crate::code::Definitions;
use crate::x86::{Destination, Flow, Reg, Slice, WORD};
use crate::{Result, Untraced};

enum Definition {
    At(Point),
    Caller,
    Missing,
}

impl Run<'_> {
    pub(super) fn register_link(
        &mut self,
        value: Value,
        slice: Slice,
        skipped: &Skipped,
    ) -> Result<Link> {
        let unknown = Link::new(value, value.at, Origin::Unknown);
        let Some(graph) = self.graph(value.at.pc).filter(|_| slice.reg != Reg::STACK) else {
            return Ok(unknown);
        };
        let mut at = value.at;
        while let Some(previous) = graph.only_predecessor(at.pc).filter(|it| !it.is_call()) {
            at = at.before(&previous);
            if previous.defines(slice) && !skipped.contains(&at.pc) {
                return self.defined_at(at, value, slice);
            }
            if at.pc == value.at.pc {
                return Ok(unknown);
            }
        }
        let candidates = graph.definitions(at.pc, slice, skipped);
        let link = match self.last_definition(at, slice, &candidates, graph.entry)? {
            Definition::At(definition) => self.defined_at(definition, value, slice)?,
            Definition::Caller => match self.entrance(at)? {
                Some(call) => {
                    let passed = Value::in_register(call.at, slice).source_of(&value);
                    Link::new(value, call.at, Origin::Argument(passed))
                }
                None => unknown,
            },
            Definition::Missing => unknown,
        };
        Ok(self
            .spoilt_in_call(&link, slice, &candidates)?
            .unwrap_or(link))
    }

    /// Whether more than one instruction may have set the register that holds this value.
    pub fn is_contested(&mut self, at: Point, slice: Slice) -> bool {
        self.graph(at.pc).is_some_and(|graph| {
            let found = graph.definitions(at.pc, slice, &Skipped::new());
            found.instructions.len() + usize::from(found.from_caller) > 1
        })
    }

    fn last_definition(
        &mut self,
        at: Point,
        slice: Slice,
        candidates: &Definitions,
        entry: u64,
    ) -> Result<Definition> {
        if candidates.from_caller && (candidates.instructions.is_empty() || at.pc == entry) {
            return Ok(Definition::Caller);
        }
        let mut probes = candidates.instructions.clone();
        probes.extend(candidates.from_caller.then_some(entry));
        let from = self.moment_keeping(at, slice.reg)?;
        let found = self.last_in_frame(from, &probes)?;
        Ok(match found {
            Some(hit) if candidates.instructions.contains(&hit.pc) => Definition::At(hit),
            Some(_) => Definition::Caller,
            None => Definition::Missing,
        })
    }

    fn defined_at(&mut self, at: Point, value: Value, slice: Slice) -> Result<Link> {
        let instruction = self.instruction(at.pc)?;
        let origin = match instruction.is_call() {
            true => self.result(at, value, slice)?,
            false => {
                let result = (Destination::Register(slice.reg), slice.offset);
                self.origin(at, &instruction, result, &value)?
            }
        };
        Ok(Link::new(value, at, origin))
    }

    /// Follows a call, and any tail calls that it made, to the return that gave `value`.
    fn result(&mut self, call_at: Point, value: Value, slice: Slice) -> Result<Origin> {
        let entry_sp = self.entry_stack_pointer(call_at)?;
        let mut at = call_at;
        loop {
            let Some(callee) = self.callee(at)? else {
                return Ok(Origin::Unknown);
            };
            let call = Call { at, callee };
            if self.is_opaque(&call) && slice.reg.carries_results() {
                return Ok(Origin::Library(call));
            }
            let exits = self.graph(call.callee.address).map(|graph| graph.exits());
            let Some(exit) = self.last_exit(value.at, &exits.unwrap_or_default(), entry_sp)? else {
                return Ok(Origin::Unknown);
            };
            if self.instruction(exit.pc)?.flow() == Flow::Return {
                return Ok(Origin::Returned(
                    Value::in_register(exit, slice).source_of(&value),
                ));
            }
            if !self.precedes(at, exit)? {
                return Err(Untraced::Lost(
                    "a call left by a way that its code does not show",
                ));
            }
            at = exit;
        }
    }

    /// A register that should have survived a call does not if its saved copy was overwritten.
    fn spoilt_in_call(
        &mut self,
        link: &Link,
        slice: Slice,
        candidates: &Definitions,
    ) -> Result<Option<Link>> {
        let value = link.value;
        let is_suspect = slice.reg.is_callee_saved()
            && u64::from(value.size) == WORD
            && !candidates.calls_crossed.is_empty();
        let Some(spoilt) = value.known.filter(|&it| is_suspect && !self.is_address(it)) else {
            return Ok(None);
        };
        let source = link.copied().map(|source| Value {
            known: None,
            ..source
        });
        let was_sound = match (source, &link.origin) {
            (Some(source), _) => self.number(&source)?.is_some_and(|it| self.is_address(it)),
            (None, origin) => matches!(origin, Origin::Unknown),
        };
        if !was_sound {
            return Ok(None);
        }
        let own_thread = self.thread(value.at);
        let calls = &candidates.calls_crossed;
        let call = self.execution(
            Stretch::Before(value.at.anchor),
            calls,
            |thread, registers| thread == own_thread && slice.reg.value(registers) != Some(spoilt),
        )?;
        call.map(|call| Ok(Link::new(value, call, self.result(call, value, slice)?)))
            .transpose()
    }
}
