//! Helpers, known by what they do.
//!
//! A reader, a getter or a `CHECK` is shared by every field that goes through it, so a suspect inside
//! one moves out to the call. A function is a helper for a value if it only hands it out or takes it
//! in: it returns the value, or it is short, has other callers, and deals through its parameters.

use crate::Case;
use crate::spot::{Spot, is_same_inlining};
use rootward_slice::{Node, Reg, Use, WORD};

/// A function of more lines than this has a job of its own.
const LONGEST_HELPER: u32 = 25;
/// One of this many does nothing but pass a call on, however few its callers.
const LONGEST_WRAPPER: u32 = 3;

/// Where a value came out of the helpers that made it.
pub(crate) struct Handover {
    pub spot: Spot,
    /// The outermost of those helpers.
    pub helper: Option<Spot>,
    /// The oldest link that is used outside it.
    pub link: usize,
}

impl Handover {
    /// That of a value which no helper handed out.
    pub fn direct(spot: Spot, link: usize) -> Self {
        Self {
            spot,
            helper: None,
            link,
        }
    }
}

impl Case<'_> {
    /// How many lines a spot's function takes. Without lines, its bytes stand in.
    fn span(&self, spot: &Spot) -> u32 {
        const BYTES_A_LINE: usize = 2;
        let measure = || {
            let own = self.slice.user_places(spot.pc);
            let mut near = self.slice.places_near(spot.pc);
            near.retain(|it| is_same_inlining(it, &own, spot.level));
            let Some(first) = spot.place.function_line else {
                return (near.len() / BYTES_A_LINE) as u32;
            };
            let places = near.iter().map(|it| &it[spot.level].1).chain([&spot.place]);
            let lines = places
                .filter(|it| it.file == spot.place.file)
                .filter_map(|it| it.line);
            lines.max().unwrap_or(first).saturating_sub(first)
        };
        *self
            .spans
            .borrow_mut()
            .entry((spot.pc, spot.level))
            .or_insert_with(measure)
    }

    pub fn is_short(&self, spot: &Spot) -> bool {
        self.span(spot) <= LONGEST_HELPER
    }

    /// Whether it is short and serves others too. Nothing counts the copies of an inlined function,
    /// or the callers of one that is called through a pointer.
    pub fn is_shared(&self, spot: &Spot) -> bool {
        let frame = self.slice.frame(spot.frame);
        let is_called_back = || {
            frame
                .call
                .is_some_and(|it| self.slice.jump_target(it).is_some())
        };
        self.is_short(spot)
            && (spot.level > 0 || self.slice.callers(frame.entry) > 1 || is_called_back())
    }

    pub fn is_wrapper(&self, spot: &Spot) -> bool {
        self.span(spot) <= LONGEST_WRAPPER
    }

    /// Follows a value out of each helper that hands it on. It was made for `links[birth]`, at `stack`.
    pub fn handover(&self, stack: &[Spot], links: &[Node], birth: usize) -> Option<Handover> {
        let mut handover = Handover::direct(stack.first()?.clone(), birth);
        for (inner, outer) in stack.iter().zip(&stack[1..]) {
            let leaves = |&link: &usize| !self.is_in(links[link].used.at, inner);
            let Some(link) = (0..=handover.link).rev().find(leaves) else {
                break;
            };
            if !self.hands_out(inner, &links[link]) {
                break;
            }
            handover = Handover {
                spot: outer.clone(),
                helper: Some(inner.clone()),
                link,
            };
        }
        Some(handover)
    }

    /// Whether a value that was made in a call and is used outside it was that call's result.
    fn hands_out(&self, inner: &Spot, link: &Node) -> bool {
        let slice = self.slice;
        let owner = link
            .used
            .address()
            .map(|it| (it, slice.stack_owner(link.at, it)));
        // A routine that copies as much as it is told to, to where it is told to, only delivers.
        let length = slice
            .library_call(link.at)
            .and_then(|it| it.routine.length)
            .map(|it| slice.register(link.at, it));
        let is_told = |it: Use| {
            self.is_from_parameters(it, inner, 0) && self.is_through_parameter(inner, link)
        };
        match owner {
            Some(_) if inner.level == 0 && length.is_some_and(is_told) => true,
            None if inner.level == 0 => true,
            Some((address, Some(_))) if inner.level == 0 => {
                self.is_shared(inner) || self.returns_in_memory(inner, address)
            }
            // The optimiser keeps an inlined function's fields in registers too.
            None | Some((_, Some(_))) => self
                .has_result(inner)
                .unwrap_or_else(|| self.is_short(inner)),
            Some((_, None)) if inner.level > 0 => {
                self.is_wrapper(inner) && self.has_result(inner) == Some(true)
            }
            Some((_, None)) => self.is_shared(inner) && self.is_through_parameter(inner, link),
        }
    }

    /// A large result goes where the first argument points, and that address is returned.
    fn returns_in_memory(&self, inner: &Spot, address: u64) -> bool {
        const LARGEST_RESULT: u64 = 64;
        let frame = self.slice.frame(inner.frame);
        let given = frame
            .call
            .and_then(|it| self.slice.register(it, Reg::ARGUMENTS[0]).value);
        let is_rust = inner.is_rust();
        let returned = frame.last.and_then(|it| self.slice.result(it, WORD).value);
        let has_result = self.has_result(inner);
        given.is_some_and(|it| address.wrapping_sub(it) < LARGEST_RESULT)
            && has_result.map_or(
                is_rust && (given == returned || self.is_short(inner)),
                |it| it && (given == returned || is_rust),
            )
    }

    fn is_through_parameter(&self, inner: &Spot, link: &Node) -> bool {
        let destination = self.slice.destination(link);
        destination.is_some_and(|it| self.is_parameter(&self.address_of(&it).links, inner))
    }

    /// Whether a value came into a call as an argument, and not out of a field.
    pub fn is_parameter(&self, links: &[Node], spot: &Spot) -> bool {
        self.loads_before_entry(links, spot) == Some(0)
    }

    /// Whether a number was made from nothing but a call's arguments and constants.
    pub fn is_from_parameters(&self, used: Use, spot: &Spot, depth: usize) -> bool {
        let trail = self.trail(used);
        let operands = self.variables(trail.birth());
        let is_made_of_them = || {
            depth < 2
                && operands
                    .iter()
                    .any(|it| self.is_from_parameters(*it, spot, depth + 1))
        };
        self.loads_before_entry(&trail.links, spot)
            .map_or_else(is_made_of_them, |it| it == 0)
    }

    /// How many times a value was loaded from outside the stack since it came into a call. None if
    /// it was made there.
    pub fn loads_before_entry(&self, links: &[Node], spot: &Spot) -> Option<usize> {
        let inside = links.iter().position(|link| !self.is_in(link.at, spot))?;
        let is_load = |link: &&Node| {
            link.used
                .address()
                .is_some_and(|it| !self.is_own_local(link.used, it, spot))
        };
        Some(links[..=inside].iter().filter(is_load).count())
    }

    /// Whether an address is a local of a spot's call, or of one that this made.
    fn is_own_local(&self, used: Use, address: u64, spot: &Spot) -> bool {
        let end = self.slice.frame(spot.frame).return_slot;
        self.slice.stack_owner(used.at, address).is_some() && address < end
    }

    /// Moves out of each helper for which `is_helper` holds. Gives the last helper too.
    pub fn lift(
        &self,
        stack: &[Spot],
        is_helper: impl Fn(&Spot) -> bool,
    ) -> Option<(Spot, Option<Spot>)> {
        let outer = stack.len().checked_sub(1)?;
        let count = stack[..outer].iter().take_while(|it| is_helper(it)).count();
        Some((
            stack[count].clone(),
            count.checked_sub(1).map(|it| stack[it].clone()),
        ))
    }
}
