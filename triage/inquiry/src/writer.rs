//! Who last wrote some memory.

use crate::evaluate::{Home, Located};
use crate::syntax::Type;
use crate::{Error, Inquiry, Point, Scope};
use rootward_slice::{Origin, Time};
use rootward_timeline::{Direction, Probe, Timeline};

/// The last write of some memory before a point.
#[derive(Clone, Debug)]
pub enum Write {
    /// An instruction or a library routine, which is about to run at this point.
    Replayed(Point, Option<&'static str>),
    /// The allocator hands it out at this point, and nothing has written it since.
    Allocated(Point),
    /// An instruction that a watchpoint saw, which has just run at this point.
    Watched(Point),
    /// This system call, with the offset if it gave bytes of the input.
    Kernel(Point, &'static str, Option<u64>),
    /// Nothing has, since the program started.
    Never,
}

impl Inquiry<'_> {
    /// The address and size of an expression's memory, and its last write. A number that is kept
    /// nowhere, or a bare register, is taken for the address of a byte.
    pub fn last_write(&self, scope: &Scope, expression: &str) -> Result<(u64, u8, Write), Error> {
        let value = self.locate(scope, expression)?;
        let value = match value.home {
            Home::Number(_) | Home::Register(_) => {
                let ty = value.ty.element().unwrap_or(Type::BYTE);
                Located::new(ty, Home::Memory(self.number(scope, &value)?))
            }
            _ => value,
        };
        let (Home::Memory(address), length) = (value.place()?, value.width()?) else {
            let kept = "that is not in memory at this moment; ask where its value came from";
            return Err(Error::Misuse(kept));
        };
        self.number(scope, &value)?;
        let write = match self.replayed_write(scope, &value) {
            Some(write) => write,
            None => self.watched_write(scope, address, length)?,
        };
        Ok((address, length, write))
    }

    /// The slice's answer can be followed further, so it is taken wherever it is sure.
    fn replayed_write(&self, scope: &Scope, value: &Located) -> Option<Write> {
        let (slice, used) = (self.slice().ok()?, self.use_of(scope, value).ok()?);
        let whole = slice.node(used);
        let parts = match &whole.origin {
            Origin::Parts(parts) => parts.iter().map(|it| slice.node(*it)).collect(),
            _ => vec![whole],
        };
        let is_seen = |it: &rootward_slice::Node| {
            it.at != used.at && !slice.may_stand_in(it) && !slice.has_leapt()
        };
        let is_program = |at: Time| slice.next_pc(at).is_some() || slice.library_call(at).is_some();
        if !parts.iter().all(|it| is_seen(it) && is_program(it.at)) {
            return None;
        }
        let last = parts.iter().max_by_key(|it| slice.order(it.at))?;
        let (point, call) = (Point::Step(last.at), slice.library_call(last.at));
        Some(match last.origin {
            Origin::Fresh { .. } => Write::Allocated(point),
            _ => Write::Replayed(point, call.map(|it| it.routine.name)),
        })
    }

    fn watched_write(&self, scope: &Scope, address: u64, length: u8) -> Result<Write, Error> {
        let (mut timeline, probes) = (self.run.timeline, [Probe::Write { address, length }]);
        let hit = timeline.search(scope.moment, Direction::Backward, &probes, &|_, _, _| true)?;
        Ok(match hit.map(|it| (Point::Written(it.moment), it.kernel)) {
            None => Write::Never,
            Some((point, None)) => Write::Watched(point),
            Some((point, Some(write))) => {
                let within = address.saturating_sub(write.range.start);
                Write::Kernel(point, write.call, write.input_offset.map(|it| it + within))
            }
        })
    }
}
