//! A crash may be only the symptom of an earlier fault that nothing caught. So the loads and stores
//! of its slice are checked too: one that used freed memory, or left its object, is the real fault.

use crate::Case;
use crate::failure::Accusation;
use crate::object::{BadAccess, Target};
use crate::provenance::{Provenance, Root};
use crate::suspect::Fault;
use rootward_finding::{Access, Kind};
use rootward_slice::{Node, Origin, Time, Touch, Use, WORD};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// How many values of the slice are followed, and how many accesses are checked.
const MOST_TRAILS: usize = 80;
const MOST_CHECKS: usize = 300;
/// The allocator's records lie this near a block.
const HEADER: u64 = 16;

const CHECKS_OF_ONE_INSTRUCTION: u8 = 4;

struct Stray {
    access: BadAccess,
    pointer: Provenance,
    target: Option<Target>,
}

/// Whether a fault of this kind is itself a sign that memory was overwritten.
fn suggests_damage(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::OutOfBounds
            | Kind::HeapCorruption
            | Kind::StackSmash
            | Kind::WildPointer
            | Kind::InvalidFree
    )
}

impl Case<'_> {
    /// The first fault that the crash depends on, if there is one before it.
    pub fn earlier_fault(&self, seeds: &[Use], fault: &Fault) -> Option<Accusation> {
        let is_damage = matches!(fault.kind, Kind::HeapCorruption | Kind::StackSmash);
        let mut strays = self.strays_behind(seeds, fault.kind == Kind::StackSmash);
        if !self.slice.has_shadow() {
            // Once a run has gone astray, a later fault may depend on the first by branches alone.
            let has_gone_astray = !strays.is_empty() || suggests_damage(fault.kind);
            let mut all = self.strays_of_run();
            let is_write = |it: &Stray| it.access.access == Access::Write;
            let first = all.next();
            strays.extend(
                first.filter(|it| has_gone_astray || is_write(it) || all.any(|it| is_write(&it))),
            );
        }
        let began = self.slice.order(fault.events.first()?.0);
        strays.retain(|it| is_damage || self.slice.order(it.access.at) < began);
        let stray = strays
            .into_iter()
            .min_by_key(|it| self.slice.order(it.access.at))?;
        let first = self.first_overrun(stray.access.clone());
        match first.at == stray.access.at {
            true => self.judge(&stray.access, &stray.pointer, stray.target),
            false => self.bad_access(&first),
        }
    }

    fn strays_behind(&self, seeds: &[Use], is_smashed: bool) -> Vec<Stray> {
        let (mut strays, mut checked) = (Vec::new(), FxHashSet::default());
        let mut pending = VecDeque::from_iter(seeds.iter().copied());
        let mut followed = FxHashSet::default();
        while let Some(used) = pending
            .pop_front()
            .filter(|_| followed.len() < MOST_TRAILS && checked.len() < MOST_CHECKS)
        {
            if !used.is_variable() || !followed.insert((used.at, used.location, used.size)) {
                continue;
            }
            let trail = self.trail(used);
            // What a dead call left on the stack says nothing about what that call did.
            let leftover = trail.links.iter().position(|it| self.is_leftover(it));
            let live = &trail.links[..leftover.unwrap_or(trail.links.len())];
            for (index, link) in live.iter().enumerate() {
                if let Origin::Parts(parts) = &link.origin {
                    pending.extend(parts);
                    let broken = parts
                        .iter()
                        .map(|it| self.node(*it))
                        .filter(|it| !self.is_leftover(it) && self.breaks_field(it, &link.used));
                    strays.extend(broken.filter_map(|it| self.known_stray(&it)));
                }
                let Some(address) = link.used.address() else {
                    continue;
                };
                let is_frame = is_smashed
                    && seeds.contains(&used)
                    && trail.links[..index]
                        .iter()
                        .all(|it| it.used.address().is_none());
                let is_foreign = is_frame && !self.is_spilled(link) | self.is_moved(link);
                for (at, is_write) in [(link.used.at, false), (link.at, true)] {
                    let touch = self
                        .slice
                        .touches(at)
                        .find(|it| it.is_write == is_write && it.range.contains(&address));
                    let stray = touch
                        .filter(|_| checked.insert((at, is_write)))
                        .and_then(|it| self.stray(&it));
                    let is_broken =
                        || link.used.size == WORD && self.breaks_field(link, &link.used);
                    if stray.is_none() && is_write && (is_foreign || is_broken()) {
                        strays.extend(self.known_stray(link));
                    }
                    strays.extend(stray);
                }
                if !self.is_spilled(link) {
                    let terms = self.slice.address_terms(&link.used);
                    pending.extend(terms.into_iter().map(|it| it.0));
                }
            }
            if leftover.is_none() {
                pending.extend(trail.birth().origin.sources());
            }
        }
        strays
    }

    /// An access that left its object, or that found it gone.
    fn stray(&self, touch: &Touch) -> Option<Stray> {
        let is_libraries_read = !touch.is_write && !self.slice.is_user(touch.at);
        let access = self
            .access_of(touch)
            .filter(|_| !is_libraries_read && self.spot(touch.at).is_some())?;
        let pointer = self.provenance(&access.terms);
        let target = self.target(&access, &pointer);
        let has_left = |it: &Target| match access.access {
            // A compiler may load a little more than it needs.
            Access::Read if access.length.is_none() => !it.range.contains(&access.range.start),
            _ => !it.holds(&access.range),
        };
        let is_moved = access.length.is_some() || pointer.has_moved();
        let is_sure = |it: &Target| match (&pointer.root, it.is_gone) {
            // ASan would have caught these.
            _ if self.slice.has_shadow() && it.storage != rootward_finding::Storage::Field => {
                is_moved && has_left(it) && !self.is_rebased(&access, &pointer)
            }
            (Root::Block(_), _) => {
                (it.is_gone || has_left(it)) && !self.is_rebased(&access, &pointer)
            }
            (_, is_gone) => {
                is_gone
                    || (is_moved
                        && has_left(it)
                        && self.slice.is_user(access.at) | access.routine.is_some())
            }
        };
        // Where steps were dropped the pointer may be another's, so the address must speak for itself.
        let is_nowhere = |it: &Target| {
            let is_beside = (it.range.start.saturating_sub(HEADER)
                ..it.range.end.saturating_add(HEADER))
                .contains(&access.range.start);
            let holder = self.slice.block_at(access.at, access.range.end - 1);
            it.block.is_some()
                && is_beside
                && holder.is_none_or(|it| self.slice.life_at(&it, access.at).1)
        };
        let target = target
            .filter(|it| is_sure(it) && (pointer.is_whole || is_nowhere(it)))
            .or_else(|| self.field(&access, &pointer).filter(has_left))?;
        Some(Stray {
            access,
            pointer,
            target: Some(target),
        })
    }

    /// Whether a pointer was moved into another block by the distance between the two.
    fn is_rebased(&self, access: &BadAccess, pointer: &Provenance) -> bool {
        let is_distance = |used: Use| {
            let sources = self.trail(used).birth().origin.sources();
            sources.iter().chain([&used]).any(|it| self.is_pointer(it))
        };
        let is_live = |it: rootward_slice::Block| !self.slice.life_at(&it, access.at).1;
        self.slice
            .block_at(access.at, access.range.start)
            .is_some_and(is_live)
            && pointer
                .addends
                .iter()
                .any(|it| it.used.is_variable() && is_distance(it.used))
    }

    /// Whether a store went where an index or a length took it.
    fn is_moved(&self, link: &Node) -> bool {
        self.known_stray(link).is_some_and(|it| {
            let moves = |used: Use| !self.is_constant(used);
            it.access.length.is_some_and(moves)
                || it
                    .pointer
                    .addends
                    .iter()
                    .any(|it| it.repeats || moves(it.used))
        })
    }

    /// Whether a store that an index or a length had moved landed on a field, which a plain store had
    /// set and a plain load then read. It takes no types to see that.
    fn breaks_field(&self, link: &Node, field: &Use) -> bool {
        let (slice, is_part) = (self.slice, link.used != *field);
        let Some(address) = field.address().filter(|_| {
            link.at != link.used.at && slice.is_user(link.at) && !slice.only_moves_stack(link.at)
        }) else {
            return false;
        };
        let mut stores = std::iter::successors(Some(link.at), |it| slice.last_store(*it, address))
            .skip(1)
            .take(8);
        let Some(first) = stores.find(|it| slice.pc(*it) != slice.pc(link.at)) else {
            return false;
        };
        let before = Use {
            value: slice.stored(first),
            ..*field
        };
        // A call's part of the stack holds leftovers at first, and those are no fields.
        let owner = slice.stack_owner(link.at, address);
        let was_set = owner.is_none_or(|it| slice.is_within(first, it))
            && slice.written(first) == Some(address..address + u64::from(field.size))
            && before.value.is_some_and(|it| it != 0);
        // A whole word may be meant to change, unless a valid pointer becomes nonsense.
        let is_spoilt = match self.is_pointer(&before) {
            true => is_part || !(field.value == Some(0) || self.is_pointer(field)),
            false => is_part && slice.written(link.at).is_some_and(|it| it.start < address),
        };
        let is_plain = |memory: &Use| {
            self.address_of(memory)
                .addends
                .iter()
                .all(|it| !it.repeats && self.is_constant(it.used))
        };
        was_set
            && is_spoilt
            && self.is_moved(link)
            && is_plain(field)
            && slice
                .accessed(first, true)
                .is_some_and(|it| is_plain(&it.0))
    }

    /// A store that is known to be stray by what it hit.
    fn known_stray(&self, link: &Node) -> Option<Stray> {
        let touch = self.slice.touches(link.at).find(|it| it.is_write)?;
        let access = BadAccess {
            address: link.used.address()?,
            ..self.access_of(&touch)?
        };
        let pointer = self.provenance(&access.terms);
        let target = self
            .target(&access, &pointer)
            .filter(|it| !it.holds(&access.range));
        // The types may know better.
        let array = self.field(&access, &pointer);
        if target.is_none() && array.is_some_and(|it| it.holds(&access.range)) {
            return None;
        }
        Some(Stray {
            access,
            pointer,
            target,
        })
    }

    /// Without a sanitizer a loop runs far past its object before it faults. This is its first step outside.
    pub fn first_overrun(&self, access: BadAccess) -> BadAccess {
        let pointer = self.provenance(&access.terms);
        let target = self
            .target(&access, &pointer)
            .filter(|it| it.is_exact && !it.is_gone && !self.slice.has_shadow());
        let Some(target) = target.filter(|it| !it.range.contains(&access.range.start)) else {
            return access;
        };
        let edge = match access.range.start < target.range.start {
            true => target.range.start.saturating_sub(HEADER)..target.range.start,
            false => target.range.end..target.range.end.saturating_add(HEADER),
        };
        let made = self.allocation(&target);
        let steps = self.slice.steps_between(made, access.at);
        let touches = steps.flat_map(|it| self.slice.touches(it));
        let at_edge = touches.filter(|it| it.range.start < edge.end && edge.start < it.range.end);
        let mut strays = at_edge.take(MOST_CHECKS).filter_map(|it| self.stray(&it));
        let is_same = |it: &Stray| it.target.as_ref().map(|it| &it.range) == Some(&target.range);
        strays.find(is_same).map_or(access, |it| it.access)
    }

    /// The accesses of the whole run that left a block or found it freed, oldest first.
    fn strays_of_run(&self) -> impl Iterator<Item = Stray> {
        let mut turns = FxHashMap::<u64, u8>::default();
        let is_new = move |it: &Touch| {
            let turns = turns.entry(self.slice.pc(it.at)).or_default();
            *turns = turns.saturating_add(1);
            *turns <= CHECKS_OF_ONE_INSTRUCTION
        };
        let suspicious = self.slice.touches_outside_blocks().filter(is_new);
        suspicious
            .take(MOST_CHECKS)
            .filter_map(|it| self.stray(&it))
    }

    /// What a library was looking at when it gave up.
    pub fn seeds_in_library(&self, last: Time) -> Vec<Use> {
        let faulting = [false, true]
            .into_iter()
            .filter_map(|it| self.slice.accessed(last, it));
        let mut seeds = Vec::from_iter(
            faulting
                .flat_map(|it| self.slice.address_terms(&it.0))
                .map(|it| it.0),
        );
        let deciding = self.deciding_branch(last);
        let earlier = deciding
            .iter()
            .flat_map(|it| self.slice.controls(it.at))
            .take(8)
            .take_while(|it| !self.slice.is_user(*it));
        let decisions = Vec::from_iter(earlier.filter_map(|it| self.slice.decision(it)));
        for decision in deciding.into_iter().chain(decisions) {
            seeds.extend(decision.operands);
        }
        seeds
    }
}
