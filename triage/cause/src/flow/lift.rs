//! Moves a cause up the stack, out of helpers that many callers share.

use crate::Result;
use crate::run::{Activation, Link, Origin, Point, Run};
use crate::x86::{Instruction, MemoryOperand, Reg, WORD};
use rootward_finding::Place;
use rootward_symbols::{Shape, Storage, Variable};

/// How far up the stack the user's code is looked for.
const DEEPEST_HELPER: usize = 64;
/// Without a name, a wrapper has at most this many instructions, and stores nothing.
const LONGEST_WRAPPER: usize = 32;

const ALLOCATOR_WORDS: [&str; 1] = ["alloc"];
const RELEASE_WORDS: [&str; 8] = [
    "free", "release", "delete", "destroy", "alloc", "unref", "dispose", "~",
];

/// A line of the user's that was running at a point.
#[derive(Clone, Debug)]
pub struct Site {
    pub at: Point,
    pub place: Place,
}

pub struct Lifted {
    pub site: Site,
    /// The index of the link at which the value arrived there.
    pub link: usize,
    /// The function that the value came out of, if it was lifted at all.
    pub helper: Option<String>,
}

impl Run<'_> {
    /// The innermost line of the user's on the stack.
    pub fn user_site(&mut self, at: Point) -> Site {
        let mut places = self.places(at.pc);
        if !places.iter().any(|place| self.is_user(place)) {
            places = self
                .activations(at, DEEPEST_HELPER)
                .into_iter()
                .map(|it| it.place)
                .collect();
        }
        let user = places.iter().find(|place| self.is_user(place));
        let place = user.or(places.first()).cloned().unwrap_or_default();
        Site { at, place }
    }

    /// The outermost call through which the last link's value was returned before it was stored.
    pub fn lift_by_returns(&mut self, links: &[Link]) -> Result<Option<Lifted>> {
        let Some(birth) = links.last() else {
            return Ok(None);
        };
        let mut best = Candidate::new(self, links.len() - 1, birth.at.pc, None);
        let mut depth = 0_u32;
        let mut is_stored = false;
        for (index, link) in links.iter().enumerate().rev() {
            match link.origin {
                Origin::Returned(inner) if depth == 0 => {
                    let helper = self.helper(inner.at.pc);
                    best = Candidate::new(self, index, link.at.pc, helper);
                }
                Origin::Returned(_) => depth -= 1,
                _ if depth == 0 => best.widen(self, link.at.pc),
                _ => {}
            }
            depth += u32::from(matches!(link.origin, Origin::Argument(_)));
            if self.is_shared_store(link) {
                match self.receiver(link)?.filter(|_| depth == 0) {
                    Some(call) => best = Candidate::new(self, index, call, self.helper(link.at.pc)),
                    None => {
                        if depth == 0 {
                            best.leave_getters(self);
                        }
                        is_stored = true;
                        break;
                    }
                }
            }
        }
        if depth == 0 && !is_stored {
            best.widen(self, links[0].value.at.pc);
        }
        let at = links[best.link].at;
        let helper = best.outer_first.get(best.kept).cloned().or(best.helper);
        let user = best.outer_first[..best.kept]
            .iter()
            .rev()
            .find(|place| self.is_user(place));
        let site = match user {
            Some(place) => Site {
                at,
                place: place.clone(),
            },
            None => self.user_site(at),
        };
        let helper = helper.filter(|place| self.is_user(place));
        Ok(Some(Lifted {
            site,
            link: best.link,
            helper: helper.and_then(|place| place.function),
        }))
    }

    /// Whether `pc` is said to lie in an inlined one-liner that returns a value.
    pub fn is_in_getter(&self, pc: u64) -> bool {
        let mut candidate = Candidate::new(self, 0, pc, None);
        candidate.leave_getters(self);
        candidate.kept < candidate.outer_first.len()
    }

    fn helper(&self, pc: u64) -> Option<Place> {
        let function = Some(self.function_name(pc));
        self.places(pc)
            .pop()
            .map(|place| Place { function, ..place })
    }

    /// A store to a caller's local through a pointer to it alone is a way of returning. Gives the call.
    fn receiver(&mut self, store: &Link) -> Result<Option<u64>> {
        let owner = self.frame_address(store.value.at);
        let readers_frame = self.anchor_registers(store.value.at).sp()..owner.unwrap_or_default();
        let Some(address) = store
            .value
            .address()
            .filter(|it| readers_frame.contains(it))
        else {
            return Ok(None);
        };
        let written = self.name_written(store.at, address, store.value.size)?;
        if self.locals(store.at).is_empty() || written.is_some_and(|name| !name.parts.is_empty()) {
            return Ok(None);
        }
        let frames = self.frames(store.at, DEEPEST_HELPER);
        Ok(frames
            .iter()
            .skip(1)
            .find(|frame| frame.cfa == owner)
            .map(|frame| frame.instruction()))
    }

    /// The line that asked for a new block, past functions that only hand memory on.
    pub fn lift_allocation(&mut self, at: Point) -> Site {
        self.first_site(at, |run, activation| run.is_allocator(activation))
    }

    pub fn is_allocator(&mut self, activation: &Activation) -> bool {
        let pc = activation.frame.instruction();
        let returned = self.space.return_type(pc, activation.inline_depth);
        let is_untyped =
            returned.is_some_and(|ty| ty.shape() == Shape::Pointer && ty.pointee().is_none());
        is_untyped || self.is_named_or_tiny(activation, &ALLOCATOR_WORDS)
    }

    /// The line that gave up a block, past functions that only free what they are handed.
    pub fn lift_release(&mut self, at: Point, block: u64) -> Site {
        self.first_site(at, |run, activation| {
            let mut parameters = run.variables(at, &activation.frame);
            parameters.retain(|it| it.is_parameter && it.inline_depth == activation.inline_depth);
            let is_releaser = run.is_named_or_tiny(activation, &RELEASE_WORDS);
            let may_be_block = |parameter: &Variable| {
                let Some(ty) = parameter
                    .ty
                    .as_ref()
                    .filter(|ty| ty.shape() == Shape::Pointer)
                else {
                    return false;
                };
                let is_untyped = ty.pointee().is_none();
                match run.parameter(at, activation, parameter) {
                    Some(pointer) => pointer == block && (is_untyped || is_releaser),
                    None => is_untyped && is_releaser,
                }
            };
            (parameters.is_empty() && is_releaser) || parameters.iter().any(may_be_block)
        })
    }

    fn parameter(
        &mut self,
        at: Point,
        activation: &Activation,
        parameter: &Variable,
    ) -> Option<u64> {
        match parameter.pieces.first()?.storage {
            Storage::Value(number) => Some(number),
            Storage::Register(number) => *activation.frame.registers.get(usize::from(number))?,
            Storage::Memory(address) => self.read(at, address, WORD as u8).ok()?,
        }
    }

    fn is_named_or_tiny(&mut self, activation: &Activation, words: &[&str]) -> bool {
        if let Some(function) = &activation.place.function {
            let own_name = function
                .split('(')
                .next()
                .and_then(|path| path.rsplit("::").next());
            let own_name = own_name.unwrap_or_default().to_lowercase();
            return words.iter().any(|word| own_name.contains(word));
        }
        let pc = activation.frame.instruction();
        let is_own_frame =
            |store: MemoryOperand| matches!(store.base, Some(Reg::STACK | Reg::FRAME));
        self.graph(pc).is_some_and(|graph| {
            let mut stores = graph.instructions().filter_map(Instruction::store);
            graph.instructions().count() <= LONGEST_WRAPPER && stores.all(is_own_frame)
        })
    }

    fn first_site(
        &mut self,
        at: Point,
        mut is_wrapper: impl FnMut(&mut Self, &Activation) -> bool,
    ) -> Site {
        for activation in self.activations(at, DEEPEST_HELPER) {
            if self.is_user(&activation.place) && !is_wrapper(self, &activation) {
                return Site {
                    at,
                    place: activation.place,
                };
            }
        }
        self.user_site(at)
    }
}

/// The shallowest frame that a value has reached so far.
struct Candidate {
    link: usize,
    pc: u64,
    outer_first: Vec<Place>,
    /// How many of those functions the value has stayed within.
    kept: usize,
    helper: Option<Place>,
}

impl Candidate {
    fn new(run: &Run<'_>, link: usize, pc: u64, helper: Option<Place>) -> Self {
        let outer_first: Vec<_> = run.places(pc).into_iter().rev().collect();
        Self {
            link,
            pc,
            kept: outer_first.len(),
            outer_first,
            helper,
        }
    }

    /// A store of what an inlined one-liner returns often has that one line's debug info.
    fn leave_getters(&mut self, run: &Run<'_>) {
        while let [.., _, inner] = &self.outer_first[..self.kept] {
            let is_short = inner
                .line
                .zip(inner.function_line)
                .is_some_and(|(line, start)| line.abs_diff(start) <= 2);
            if !is_short
                || run
                    .space
                    .return_type(self.pc, self.outer_first.len() - self.kept)
                    .is_none()
            {
                break;
            }
            self.kept -= 1;
        }
    }

    /// Leaves the inlined functions that had returned by the time the value was used at `pc`.
    fn widen(&mut self, run: &Run<'_>, pc: u64) {
        if run.entry(pc) != run.entry(self.pc) {
            return;
        }
        let shared = shared_depth(&self.outer_first, run.places(pc));
        while self.kept > shared {
            let inline_depth = self.outer_first.len() - self.kept;
            let outer_has_types = (inline_depth..self.outer_first.len())
                .any(|depth| run.space.return_type(self.pc, depth).is_some());
            if outer_has_types && run.space.return_type(self.pc, inline_depth).is_none() {
                break;
            }
            self.kept -= 1;
        }
    }
}

/// How many calls, outermost first, two places in one physical function have in common.
pub fn shared_depth(outer_first: &[Place], inner_first: Vec<Place>) -> usize {
    let other: Vec<_> = inner_first.into_iter().rev().collect();
    let is_same_call = |(own, other): &(&[Place], &[Place])| {
        (own[0].line, own[0].column, &own[1].function)
            == (other[0].line, other[0].column, &other[1].function)
    };
    1 + outer_first
        .windows(2)
        .zip(other.windows(2))
        .take_while(is_same_call)
        .count()
}
