//! The call stack at a point, and the variables in it.

use super::{Point, Run};
use crate::x86::Reg;
use rootward_finding::Place;
use rootward_symbols::{Frame, Variable};

/// A function that is running, whether it was called or inlined.
#[derive(Clone, Debug)]
pub struct Activation {
    pub place: Place,
    pub frame: Frame,
    /// How many functions are inlined into this one at the frame's instruction.
    pub inline_depth: usize,
}

impl Run<'_> {
    /// Up to `limit` physical frames, innermost first.
    pub fn frames(&mut self, at: Point, limit: usize) -> Vec<Frame> {
        let registers = self.anchor_registers(at).by_dwarf_number();
        let space = self.space;
        let mut frames = space.unwind(&registers, &mut self.memory_near(at), limit);
        if let Some(innermost) = frames.first_mut() {
            innermost.pc = at.pc;
            for reg in Reg::general().filter(|&reg| !at.keeps(reg)) {
                innermost.registers[usize::from(reg.dwarf_number())] = None;
            }
        }
        frames
    }

    /// The functions in up to `limit` physical frames, innermost first.
    pub fn activations(&mut self, at: Point, limit: usize) -> Vec<Activation> {
        let mut activations = Vec::new();
        for frame in self.frames(at, limit) {
            let places = self.places(frame.instruction()).into_iter().enumerate();
            activations.extend(places.map(|(inline_depth, place)| Activation {
                place,
                frame: frame.clone(),
                inline_depth,
            }));
        }
        activations
    }

    /// The variables of a frame on the stack at a point.
    pub fn variables(&mut self, at: Point, frame: &Frame) -> Vec<Variable> {
        let space = self.space;
        match self.is_system_pc(frame.instruction()) {
            true => Vec::new(),
            false => space.variables(frame, &mut self.memory_near(at)),
        }
    }

    /// Memory at the anchor, which is near enough for return addresses and for naming things.
    pub fn memory_near(&mut self, at: Point) -> impl FnMut(u64, &mut [u8]) -> bool {
        move |address, buffer| {
            let count = self.timeline.read(at.anchor, address, buffer);
            count.is_ok_and(|count| count == buffer.len())
        }
    }
}
