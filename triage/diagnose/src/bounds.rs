//! An access outside its object. The suspects are what moved the pointer, what let a loop go on, what
//! sized the object, and the access itself.

use crate::number::Purpose;
use crate::object::{BadAccess, Target};
use crate::provenance::{Addend, Provenance};
use crate::spot::Spot;
use crate::suspect::{Suspect, scaled};
use crate::{Case, weights};
use rootward_finding::{Access, Fact};
use rootward_slice::{Origin, Use};
use std::ops::Range;

/// How many of the numbers that were added to a pointer are looked into.
const MOST_ADDENDS: usize = 5;
/// An access this near an object's edge has only just left it.
const EDGE: u64 = 32;

impl Case<'_> {
    pub fn out_of_bounds(
        &self,
        access: &BadAccess,
        pointer: &Provenance,
        target: Option<&Target>,
        fact: &Fact,
    ) -> Vec<Suspect> {
        let extent = target.map(|it| it.range.clone());
        let is_inside = |address: u64| extent.as_ref().is_some_and(|it| it.contains(&address));
        let is_at_edge = extent.as_ref().is_some_and(|it| {
            access.range.start.wrapping_sub(it.start.wrapping_sub(EDGE))
                <= it.end - it.start + 2 * EDGE
        });
        let size = target.and_then(|it| self.size_of(it));
        let is_sized_by = |used: Use| size.is_some_and(|size| self.are_kin(size, used));
        let (mut suspects, mut own) = (Vec::new(), weights::USUAL);
        let (mut for_size, locality) = (weights::REMOTE, self.locality(access, target));

        let starts_inside = is_inside(access.range.start)
            || extent
                .as_ref()
                .is_some_and(|it| it.end == access.range.start);
        if let Some(length) = access
            .length
            .filter(|it| (starts_inside || extent.is_none()) && !self.is_constant(*it))
        {
            let is_too_long = target.is_none_or(|it| length.value > Some(it.size()));
            let weight = if is_too_long && !is_sized_by(length) {
                weights::USUAL
            } else if is_sized_by(length) {
                weights::MINOR
            } else {
                weights::RIVAL
            };
            if weight == weights::USUAL {
                own = weights::RIVAL;
            }
            if is_sized_by(length) {
                for_size = weights::RIVAL;
            }
            suspects.extend(self.suspects_for(length, Purpose::Count, weight * locality));
        }

        let crossing = pointer
            .addends
            .iter()
            .take_while(|it| !it.after.is_some_and(is_inside))
            .count()
            .checked_sub(1);
        // An array's place in its struct may be added after the index, but it is the index that is wrong.
        let leaves_array = self
            .field(access, pointer)
            .is_some_and(|it| !it.holds(&access.range));
        let is_cursor = pointer.addends.iter().any(|it| it.repeats);
        let mut walks = pointer
            .addends
            .iter()
            .take(crossing.map_or(4, |it| it + 2))
            .any(|it| it.repeats && !it.used.is_variable());
        let variables = pointer
            .addends
            .iter()
            .enumerate()
            .filter(|(_, it)| it.used.is_variable() && it.total != 0);
        let largest = variables.clone().map(|it| it.1.total.unsigned_abs()).max();
        for (index, addend) in variables
            .filter(|it| !self.is_constant(it.1.used))
            .take(MOST_ADDENDS)
        {
            if self.is_walk(addend, access) && (is_at_edge || extent.is_none()) {
                walks = true;
                continue;
            }
            let lands_on_end = addend.after == extent.as_ref().map(|it| it.end);
            let is_largest = Some(addend.total.unsigned_abs()) == largest;
            let weight = match crossing {
                _ if (extent.is_none() || leaves_array) && is_largest => weights::USUAL,
                // A cursor may stand at the end. It must only not be read there.
                Some(crossing) if index == crossing && lands_on_end && is_cursor => weights::MINOR,
                Some(crossing) if index == crossing && extent.is_some() => weights::USUAL,
                Some(crossing) if index < crossing && !is_largest => weights::REMOTE,
                _ if is_largest && !is_cursor => weights::MINOR,
                _ => weights::REMOTE,
            };
            if is_at_edge && weight >= weights::MINOR && is_sized_by(addend.used) {
                for_size = if access.access == Access::Write {
                    weights::CORRUPT
                } else {
                    weights::RIVAL
                };
                continue;
            }
            if weight == weights::USUAL {
                own = weights::RIVAL;
            }
            for suspect in self.number_suspects(addend.used, weight * locality) {
                suspects.push(self.then_along(suspect, pointer, addend));
            }
        }

        // Reading on through data of any length takes a check for its end, whatever loop it is in.
        let is_data = access.access == Access::Read
            && target.is_some_and(|it| self.is_sized_by_input(it, size));
        if walks
            && own == weights::USUAL
            && let Some(bound) = self.loop_bound(access)
        {
            let found = self.loop_suspects(
                &bound,
                is_sized_by(bound.limit)
                    || Some(bound.limit.value) == extent.as_ref().map(|it| Some(it.end)),
            );
            let is_blamed = found.iter().any(|it| it.weight >= weights::USUAL);
            if is_blamed && !is_data {
                own = weights::RIVAL;
            }
            let factor = if is_data { weights::MINOR } else { locality };
            suspects.extend(scaled(found, factor));
        }
        if let (Some(size), Some(target)) = (size, target) {
            let is_measured = access.access == Access::Write
                && (walks || is_at_edge)
                && self.is_tally(target, size);
            if is_measured {
                for_size = weights::CORRUPT;
            }
            suspects.extend(self.size_suspects(target, size, for_size));
        }
        if locality < weights::USUAL {
            own = weights::USUAL;
        }
        let overshoot = extent
            .as_ref()
            .and_then(|it| self.overshoot(access, pointer, it));
        if overshoot.is_some() {
            own = own.min(weights::RIVAL);
        }
        suspects.extend(overshoot);
        suspects.extend(self.access_suspects(access, pointer, fact, own));
        let topic = target.and_then(|it| self.access_topic(access, it));
        let is_about_access =
            |it: &&mut Suspect| matches!(it.fact, Fact::BadAccess { .. } | Fact::LoopGoesOn);
        for suspect in suspects.iter_mut().filter(is_about_access) {
            suspect.topics.extend(topic.clone());
        }
        suspects
    }

    /// The statement that moved a cursor beyond its object, if an earlier one than the access did.
    /// A parser checks what is left before it moves on, so that is where the check is missing.
    fn overshoot(
        &self,
        access: &BadAccess,
        pointer: &Provenance,
        extent: &Range<u64>,
    ) -> Option<Suspect> {
        let is_beyond = |it: &&Addend| {
            it.after
                .is_some_and(|it| !(extent.start..=extent.end).contains(&it))
        };
        let addend = pointer.addends.iter().take_while(is_beyond).last();
        // A loop's own step is the business of its condition.
        let addend = addend.filter(|it| !it.repeats || it.used.is_variable())?;
        let links = self.trail(addend.used).links;
        let is_helper = |it: &Spot| {
            self.is_shared(it) && (self.is_parameter(&links, it) || !addend.used.is_variable())
        };
        let (spot, _) = self.lift(&self.stack(addend.used.at), is_helper)?;
        let is_at_access = |it: &Spot| it.is_same_call(&spot) && it.is_on_line(&spot.place);
        (!self.accessors(access, pointer).iter().any(is_at_access)).then(|| Suspect {
            sources: vec![addend.used],
            ..Suspect::new(spot, Fact::MovedOutside, weights::USUAL)
        })
    }

    /// Where both the value and the limit are first known, the check can be made. An object that
    /// the failing call made for itself, with a size of its own choice, is known nowhere else.
    fn locality(&self, access: &BadAccess, target: Option<&Target>) -> f32 {
        let made = target.and_then(|it| self.allocation(it));
        let is_own = made
            .zip(self.spot(access.at))
            .is_some_and(|(made, user)| self.is_in(made, &user));
        let is_fixed = target
            .and_then(|it| self.size_of(it))
            .is_some_and(|it| self.is_constant(it));
        if is_own && is_fixed {
            weights::MINOR
        } else {
            weights::USUAL
        }
    }

    /// Whether an addend is an index that a loop has stepped there.
    fn is_walk(&self, addend: &Addend, access: &BadAccess) -> bool {
        let trail = self.trail(addend.used);
        let starts_known = matches!(trail.birth().origin, Origin::Constant)
            || self.slice.earlier_runs(access.at).next().is_some();
        // Rows and columns: `at[i * 4 + k]`.
        let is_cell = || {
            let operands = self.variables(trail.birth());
            matches!(trail.birth().origin, Origin::Sum(_))
                && operands.iter().any(|it| self.trail(*it).is_counter)
        };
        starts_known && (trail.is_counter || is_cell())
    }

    fn then_along(&self, mut suspect: Suspect, pointer: &Provenance, addend: &Addend) -> Suspect {
        let later = pointer
            .links
            .iter()
            .take_while(|it| self.slice.order(it.at) >= self.slice.order(addend.used.at));
        suspect.links.splice(..0, later.cloned());
        suspect
    }

    /// The argument that gave a block its size.
    pub fn size_of(&self, target: &Target) -> Option<Use> {
        let made = self.allocation(target)?;
        let routine = self.slice.library_call(made)?.routine;
        let factors = self.size_factors(made, routine);
        let variable = factors.iter().find(|it| !self.is_constant(**it));
        variable.or(factors.last()).copied()
    }

    /// Whether a loop added a size up, for the call that then made the block or for its caller.
    fn is_tally(&self, target: &Target, size: Use) -> bool {
        let Some(maker) = self.allocation(target).and_then(|it| self.maker(it)) else {
            return false;
        };
        let around = self.slice.frame(maker.frame).parent.unwrap_or(maker.frame);
        let is_in_loop = |link: &rootward_slice::Node| {
            let mut own = self.slice.own_steps_before(link.at).take(200);
            matches!(link.origin, Origin::Sum(_))
                && self.slice.is_user(link.at)
                && self.slice.is_within(link.at, around)
                && own.any(|it| self.slice.pc(it) == self.slice.pc(link.at))
        };
        self.trail(size).links.iter().any(is_in_loop)
    }

    fn is_sized_by_input(&self, target: &Target, size: Option<Use>) -> bool {
        let is_fixed = |it: Use| self.trail(it).birth().origin == Origin::Constant;
        self.is_input(target) || size.is_some_and(|it| !is_fixed(it))
    }

    fn size_suspects(&self, target: &Target, size: Use, weight: f32) -> Vec<Suspect> {
        let mut suspects = self.number_suspects(size, weights::REMOTE);
        for suspect in &mut suspects {
            // A difference that is negative only on the way does no harm.
            if matches!(suspect.fact, Fact::Wrapped { operation, .. } if operation != rootward_finding::Arithmetic::Subtract)
            {
                suspect.weight = weights::PROVEN;
            }
        }
        let made = self.allocation(target);
        suspects.extend(made.and_then(|it| self.maker(it)).map(|spot| Suspect {
            value: Some(size),
            sources: vec![size],
            ..Suspect::new(spot, Fact::SizesBlock, weight)
        }));
        suspects
    }

    /// The call that made an access, after the helpers that made it for that call. A helper that is
    /// handed a pointer cannot know where its object ends, so the caller owed the check.
    fn accessors(&self, access: &BadAccess, pointer: &Provenance) -> Vec<Spot> {
        let mut stack = self.stack(access.at);
        let is_helper = |it: &&Spot| self.is_shared(it) && self.is_parameter(&pointer.links, it);
        stack.truncate(stack.iter().take_while(is_helper).count() + 1);
        stack
    }

    pub fn access_suspects(
        &self,
        access: &BadAccess,
        pointer: &Provenance,
        fact: &Fact,
        weight: f32,
    ) -> Vec<Suspect> {
        let mut helpers = self.accessors(access, pointer);
        let Some(spot) = helpers.pop() else {
            return Vec::new();
        };
        let addends = pointer.addends.iter().map(|it| it.used);
        let indexes = addends.filter(Use::is_variable).take(2);
        let sources = Vec::from_iter(access.length.into_iter().chain(indexes));
        let suspect = |spot, fact, weight| Suspect {
            sources: sources.clone(),
            ..Suspect::new(spot, fact, weight)
        };
        let Some(helper) = helpers.last() else {
            return vec![suspect(spot, fact.clone(), weight)];
        };
        let mut by_helper = fact.clone();
        if let Fact::BadAccess { function, .. } = &mut by_helper {
            *function = Some(helper.name());
        }
        vec![
            // What the helper returns can be another bug of the same line.
            Suspect {
                discriminator: Some("access".to_owned()),
                ..suspect(spot, by_helper, weight)
            },
            suspect(helpers[0].clone(), fact.clone(), weight * weights::MINOR),
        ]
    }
}
