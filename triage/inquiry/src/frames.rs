//! The stack and the memory at a point.

use crate::{Error, Inquiry, Point};
use rootward_finding::Place;
use rootward_slice::{Time, WORD};
use rootward_symbols::{Frame, Variable};
use rootward_timeline::{Moment, PAGE, Registers, Timeline};

const DEEPEST_STACK: usize = 1024;
/// Any piece of a secret that is this long is withheld.
const SECRET_PIECE: usize = 8;

/// One call on a stack. An inlined one counts.
#[derive(Clone, Debug)]
pub struct Call {
    /// Where it has got to.
    pub place: Place,
    /// Whether it is the user's code.
    pub is_own: bool,
    frame: Frame,
    inline_depth: usize,
    /// Where the call that it has made returns from. None for the innermost frame.
    callee: Option<u64>,
}

/// One call at one point: what gives a variable's name its meaning.
pub struct Scope {
    /// The call's index in the stack.
    pub index: usize,
    /// The call.
    pub call: Call,
    /// The thread's registers.
    pub registers: Registers,
    pub(crate) point: Point,
    pub(crate) moment: Moment,
    pub(crate) variables: Vec<Variable>,
}

impl Scope {
    pub(crate) fn frame(&self) -> &Frame {
        &self.call.frame
    }
}

impl Inquiry<'_> {
    /// The innermost call first. What called the user's outermost function is left out.
    pub fn stack(&self, point: Point) -> Result<Vec<Call>, Error> {
        let (moment, program) = (self.moment(point)?, self.run.program);
        let registers = self.run.timeline.registers(moment);
        // A failure to get there must not pass for a stack that ends early.
        { self.run.timeline }.read(moment, registers.sp(), &mut [0])?;
        let (numbered, mut read) = (registers.by_dwarf_number(), self.reader(moment));
        let (mut calls, mut callee) = (Vec::new(), None);
        for frame in self.run.space.unwind(&numbered, &mut read, DEEPEST_STACK) {
            let is_past = calls.is_empty() && matches!(point, Point::Written(_));
            let places = program.places(frame.instruction().wrapping_sub(is_past.into()));
            let is_harness = places.iter().any(|it| program.is_harness(it));
            calls.extend(places.into_iter().enumerate().map(|(depth, place)| Call {
                is_own: program.is_user(&place),
                place,
                frame: frame.clone(),
                inline_depth: depth,
                callee,
            }));
            callee = frame.cfa.or(Some(0));
            if is_harness {
                break;
            }
        }
        let last = calls.iter().rposition(|it| it.is_own);
        calls.truncate(last.map_or(usize::MAX, |it| it + 1));
        if let (Ok((slice, at)), Some(own)) =
            (self.time(point), calls.iter_mut().find(|it| it.is_own))
        {
            let near = Some(self.line_of(slice, at)).filter(|it| it.function == own.place.function);
            own.place = (near.filter(|_| own.place.lacks_line())).unwrap_or(own.place.clone());
        }
        Ok(calls)
    }

    /// A call of the stack at a point. By default it is the innermost of the user's own.
    pub fn scope(&self, point: Point, index: Option<usize>) -> Result<Scope, Error> {
        let (stack, moment) = (self.stack(point)?, self.moment(point)?);
        let own = || stack.iter().position(|it| it.is_own);
        let index = index.or_else(own).unwrap_or(0);
        let call = stack.get(index).ok_or(Error::NoSuchFrame(stack.len()))?;
        let mut variables = (self.run.space).variables(&call.frame, &mut self.reader(moment));
        variables.retain(|it| it.inline_depth == call.inline_depth);
        Ok(Scope {
            index,
            call: call.clone(),
            registers: self.run.timeline.registers(moment),
            point,
            moment,
            variables,
        })
    }

    /// The step that a scope's own call is at, before which its registers were last its own.
    pub(crate) fn step_of(&self, scope: &Scope) -> Result<Time, Error> {
        let (slice, at) = self.time(scope.point)?;
        let Some(callee) = scope.call.callee else {
            return Ok(at);
        };
        let around = slice.calls_around(at);
        // Functions that jump to each other in place of a call share one return address.
        let callees = around.filter(|it| it.return_slot.wrapping_add(WORD.into()) == callee);
        (callees.last().and_then(|it| it.call)).ok_or(Error::OutsideSlice)
    }

    fn reader(&self, moment: Moment) -> impl FnMut(u64, &mut [u8]) -> bool {
        let mut timeline = self.run.timeline;
        move |address, buffer| {
            let count = timeline.read(moment, address, buffer);
            count.is_ok_and(|it| it == buffer.len())
        }
    }

    /// Up to `length` bytes, and fewer where the mapping ends.
    pub(crate) fn read(&self, at: Moment, address: u64, length: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = self.read_plainly(at, address, length)?;
        if self.withheld.is_empty() || bytes.is_empty() {
            return Ok(bytes);
        }
        let before = address.saturating_sub(SECRET_PIECE as u64);
        let mut around = self.read_plainly(at, before, (address - before) as usize)?;
        let start = around.len();
        around.extend(self.read_plainly(at, address, length + SECRET_PIECE)?);
        for secret in self.withheld.iter().filter(|it| !it.is_empty()) {
            let piece = secret.len().min(SECRET_PIECE);
            for (index, window) in around.windows(piece).enumerate() {
                if secret.windows(piece).any(|it| it == window) {
                    let end = (index + piece).saturating_sub(start).min(bytes.len());
                    bytes[index.saturating_sub(start).min(end)..end].fill(b'*');
                }
            }
        }
        Ok(bytes)
    }

    fn read_plainly(&self, at: Moment, address: u64, length: usize) -> Result<Vec<u8>, Error> {
        let (mut timeline, mut bytes) = (self.run.timeline, Vec::new());
        // Addresses of the upper half are the kernel's, and no offset in a file of memory.
        while let Some(next) = (address.checked_add(bytes.len() as u64))
            .filter(|it| bytes.len() < length && it.cast_signed() >= 0)
        {
            let mut part = vec![0; (length - bytes.len()).min((PAGE - next % PAGE) as usize)];
            if timeline.read(at, next, &mut part)? < part.len() {
                break;
            }
            bytes.extend(part);
        }
        Ok(bytes)
    }
}
