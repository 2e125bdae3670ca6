//! Where in the user's code a step is, counting inlined calls as calls.

use crate::Case;
use rootward_finding::Place;
use rootward_slice::{FrameId, Time};

const DEEPEST_STACK: usize = 48;

/// One of the user's functions, in one of its calls, at one line.
#[derive(Clone, Debug)]
pub(crate) struct Spot {
    /// The step, or the call that it ran in.
    pub at: Time,
    pub frame: FrameId,
    pub pc: u64,
    /// Its index among the user's places of `pc`, which is 0 unless it was inlined.
    pub level: usize,
    /// How many functions were inlined into it at `pc`.
    pub depth: usize,
    pub place: Place,
}

impl Spot {
    pub fn is_rust(&self) -> bool {
        self.place
            .file
            .as_ref()
            .is_some_and(|it| it.ends_with(".rs"))
    }

    pub fn is_same_call(&self, other: &Self) -> bool {
        (self.frame, self.level) == (other.frame, other.level)
            && self.place.function == other.place.function
    }

    pub fn is_on_line(&self, other: &Place) -> bool {
        self.place.is_same_line(other)
    }

    pub fn name(&self) -> String {
        let function = self.place.function.clone();
        function.unwrap_or_else(|| self.place.to_string())
    }
}

impl Case<'_> {
    /// An optimiser gives several checks one call to the panic. Only the message says which failed.
    pub fn move_to_named_line(&self, spot: &mut Spot) {
        let name = |place: &Place| Some(place.file.as_ref()?.rsplit('/').next()?.to_owned());
        if let Some(named) = &self.symptom.location
            && name(&spot.place) == name(named)
        {
            (spot.place.line, spot.place.column) = (named.line, named.column);
        }
    }

    /// The user's calls that are running at a step, the innermost first.
    pub fn stack(&self, at: Time) -> Vec<Spot> {
        let (mut spots, slice) = (Vec::new(), self.slice);
        let (mut step, mut pc) = (at, self.telling_pc(at));
        for id in slice.ancestors(slice.frame_of(at)) {
            let places = slice.user_places(pc);
            for (level, (depth, place)) in places.iter().enumerate().rev() {
                spots.push(Spot {
                    at: step,
                    frame: id,
                    pc,
                    level,
                    depth: *depth,
                    place: place.clone(),
                });
            }
            // Whatever calls a harness is a fuzzer's driver.
            if spots.len() >= DEEPEST_STACK || places.iter().any(|it| slice.is_harness(&it.1)) {
                break;
            }
            let frame = slice.frame(id);
            (step, pc) = frame
                .call
                .map_or((step, frame.call_pc), |call| (call, self.telling_pc(call)));
        }
        spots
    }

    /// The innermost of them.
    pub fn spot(&self, at: Time) -> Option<Spot> {
        self.stack(at).into_iter().next()
    }

    /// Code that the optimiser has merged has no line, so a step there takes that of the one before.
    fn telling_pc(&self, at: Time) -> u64 {
        let lacks_line = |pc| {
            let places = self.slice.user_places(pc);
            places.last().is_some_and(|it| it.1.lacks_line())
        };
        let mut near = self.slice.steps_near(at).map(|it| self.slice.pc(it));
        (near.find(|pc| !lacks_line(*pc))).unwrap_or_else(|| self.slice.pc(at))
    }

    /// Whether debug info says that a spot's function returns something. None if it has no types.
    pub fn has_result(&self, spot: &Spot) -> Option<bool> {
        self.slice.has_result(spot.at, spot.depth)
    }

    /// Whether a step ran in a spot's call of its function, or in something that this called.
    pub fn is_in(&self, at: Time, spot: &Spot) -> bool {
        let slice = self.slice;
        if !slice.is_within(at, spot.frame) {
            return false;
        } else if spot.level == 0 {
            return true;
        }
        let mut inner = slice
            .ancestors(slice.frame_of(at))
            .take_while(|it| *it != spot.frame);
        let pc = match inner.next() {
            Some(first) => slice.frame(inner.last().unwrap_or(first)).call_pc,
            None => self.telling_pc(at),
        };
        is_same_inlining(
            &slice.user_places(pc),
            &slice.user_places(spot.pc),
            spot.level,
        )
    }

    /// Whether a step is on a spot's own line, or in something that the line called.
    pub fn is_at(&self, at: Time, spot: &Spot) -> bool {
        let is_it = |it: &Spot| {
            (it.frame, it.level) == (spot.frame, spot.level) && it.is_on_line(&spot.place)
        };
        self.slice.is_within(at, spot.frame) && self.stack(at).iter().any(is_it)
    }
}

/// Whether two instructions lie in one inlined copy of the function at `level`.
pub(crate) fn is_same_inlining(
    one: &[(usize, Place)],
    other: &[(usize, Place)],
    level: usize,
) -> bool {
    let (Some(one), Some(other)) = (one.get(..=level), other.get(..=level)) else {
        return false;
    };
    let call = |it: &(usize, Place)| (it.1.line, it.1.column);
    one[level].1.function == other[level].1.function
        && one[..level]
            .iter()
            .map(call)
            .eq(other[..level].iter().map(call))
}
