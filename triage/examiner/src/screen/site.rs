//! The user's lines at the top of a crash's stack.

use super::hash;
use crate::user_code::{UserCode, is_harness};
use rootward_experiment::Remains;
use rootward_finding::Place;
use rootward_symbols::AddressSpace;
use std::collections::HashMap;
use std::rc::Rc;

/// As many as a signature names, so that a repeat has its precedent's.
const FUNCTIONS: usize = 3;

/// Where a run crashed.
pub(super) struct Site {
    /// The innermost first. There is at least one.
    pub used: Vec<Place>,
    /// Those at the top of the stack that freed the block.
    pub released: Vec<Place>,
    /// The instruction of the innermost line.
    pub pc: u64,
    /// The routine that this instruction called, if the crash came within one.
    pub routine: Option<String>,
}

impl Site {
    pub fn line(&self) -> u64 {
        hash(self.used.first().map(line))
    }

    pub fn key(&self) -> u64 {
        let lines = |places: &'_ [Place]| hash(Vec::from_iter(places.iter().map(line)));
        // A compiler has one of these for each size of access.
        let routine = (self.routine.as_ref()).filter(|_| !self.is_at_asan_check());
        hash((lines(&self.used), lines(&self.released), routine))
    }

    /// Whether the instruction is a call that only a failed check of ASan's makes.
    pub fn is_at_asan_check(&self) -> bool {
        (self.routine.as_ref()).is_some_and(|it| it.starts_with("__asan_report_"))
    }
}

/// Unrolled and inlined code has many instructions for one line. Without lines, each is its own.
pub(super) fn line(place: &Place) -> (Option<&str>, Option<&str>, u64) {
    let number = place.line.filter(|it| *it > 0).map(u64::from);
    let (file, function) = (place.file.as_deref(), place.function.as_deref());
    (file, function, number.unwrap_or(place.offset))
}

/// Looks each address up once.
pub(super) struct Lines<'a> {
    user_code: UserCode<'a>,
    known: HashMap<u64, Rc<[Place]>>,
}

impl<'a> Lines<'a> {
    pub fn new(user_code: UserCode<'a>) -> Self {
        let known = HashMap::new();
        Self { user_code, known }
    }

    /// For a new process, whose addresses may differ.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// None if the crash never passes through the user's code.
    pub fn site(&mut self, space: &AddressSpace, remains: &Remains) -> Option<Site> {
        let stack = &remains.stack;
        let depth = (stack.iter()).position(|pc| !self.at(space, *pc).is_empty())?;
        let callee = depth
            .checked_sub(1)
            .and_then(|it| space.function(stack[it]));
        Some(Site {
            used: self.top(space, stack),
            released: self.top(space, &remains.released),
            pc: stack[depth],
            routine: callee.and_then(|it| it.names.into_iter().next()),
        })
    }

    fn at(&mut self, space: &AddressSpace, pc: u64) -> Rc<[Place]> {
        let own = || (space.places(pc).into_iter()).filter(|it| self.user_code.contains(it));
        Rc::clone(self.known.entry(pc).or_insert_with(|| own().collect()))
    }

    /// The depth of a recursion varies with the input, so only a function's innermost call counts.
    fn top(&mut self, space: &AddressSpace, stack: &[u64]) -> Vec<Place> {
        let mut top = Vec::<Place>::new();
        for pc in stack {
            for place in self.at(space, *pc).iter() {
                let last = top.last().and_then(|it| it.function.as_ref());
                if last.is_none() || last != place.function.as_ref() {
                    top.push(place.clone());
                }
                if top.len() == FUNCTIONS || is_harness(place) {
                    return top;
                }
            }
        }
        top
    }
}
