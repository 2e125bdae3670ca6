//! A pointer that outlived its object, and other misuse of the allocator.

use crate::failure::Accusation;
use crate::object::{BadAccess, Target};
use crate::provenance::{Provenance, Root};
use crate::spot::Spot;
use crate::suspect::{Fault, Suspect};
use crate::{Case, weights};
use rootward_finding::{Access, Fact, Kind, Storage};
use rootward_slice::{Frame, Role, Routine, Time, Use};

impl Case<'_> {
    pub fn stale(
        &self,
        access: &BadAccess,
        pointer: &Provenance,
        target: &Target,
        fact: &Fact,
    ) -> Option<(Kind, Vec<Suspect>)> {
        let mut suspects = self.access_suspects(access, pointer, fact, weights::RIVAL);
        if let (Root::Stack(taken, _), None) = (&pointer.root, &target.block) {
            let kept = pointer.links.iter().rposition(|it| self.is_kept(it));
            let spot = self.spot(kept.map_or(*taken, |it| pointer.links[it].at))?;
            suspects.push(Suspect {
                links: pointer.links[..kept.unwrap_or(pointer.links.len())].to_vec(),
                ..Suspect::new(spot, Fact::AddressKept, weights::CORRUPT)
            });
            return Some((Kind::UseAfterScope, suspects));
        }
        let release = target.block.as_ref().and_then(|it| self.slice.release(it));
        suspects.extend(release.and_then(|it| self.releaser(it, pointer)));
        let kind = if self.symptom.kind == Kind::UseAfterScope {
            Kind::UseAfterScope
        } else {
            Kind::UseAfterFree
        };
        Some((kind, suspects))
    }

    /// The call that had a block freed, past the functions that only free what they are handed.
    fn releaser(&self, release: Time, stale: &Provenance) -> Option<Suspect> {
        let routine = self.slice.library_call(release)?.routine;
        let freed = self.provenance(&[(self.slice.register(release, routine.first?), 1)]);
        let stack = self.stack(release);
        let is_helper = |it: &Spot| {
            // The function that poisons is its pool's `free`, whatever else it keeps count of.
            let is_pool = routine.role == Role::Poison && it.is_same_call(&stack[0]);
            (is_pool && self.is_short(it))
                || (self.is_shared(it) || self.is_wrapper(it))
                    && self.is_parameter(&freed.links, it)
                    && self.does_little(it, release)
        };
        let (spot, _) = self.lift(&stack, is_helper)?;
        // Many pointers may go stale at one release, and whoever kept each has a bug of its own.
        let holder = stale
            .links
            .iter()
            .position(|it| self.slice.order(it.at) < self.slice.order(release));
        let keeper = holder.and_then(|it| self.spot(stale.links[it].at));
        let fact = match routine.role {
            Role::Resize => Fact::Moved,
            Role::Poison => Fact::Poisoned,
            _ => Fact::Released,
        };
        Some(Suspect {
            value: holder.map(|it| stale.links[it].used),
            links: stale.links[..holder.unwrap_or(0)].to_vec(),
            discriminator: keeper
                .filter(|_| fact == Fact::Moved)
                .as_ref()
                .map(Spot::name),
            is_proven: true,
            ..Suspect::new(spot, fact, weights::PROVEN)
        })
    }

    /// Whether a function with one caller does nothing but pass the call on.
    fn does_little(&self, spot: &Spot, release: Time) -> bool {
        let last = self
            .slice
            .frame(spot.frame)
            .last
            .filter(|_| !self.is_shared(spot));
        let own = last
            .into_iter()
            .flat_map(|it| self.slice.steps_before(it).take_while(|it| *it != release));
        let mut writes = own
            .take(200)
            .flat_map(|it| self.slice.touches(it))
            .filter(|it| it.is_write && self.slice.is_user(it.at));
        writes.all(|it| {
            self.slice.stack_owner(it.at, it.range.start) == Some(self.slice.frame_of(it.at))
                || self.slice.is_shadow(it.range.start)
        })
    }

    /// The run ended within `malloc`, `free` or their like.
    pub fn in_allocator(&self, frame: &Frame, last: Time) -> Option<(Vec<Use>, Accusation)> {
        let (at, routine) = (frame.call?, frame.routine?);
        let given = routine
            .first
            .filter(|_| matches!(routine.role, Role::Release | Role::Resize));
        if let Some(given) = given
            .map(|it| self.slice.register(at, it))
            .filter(|it| it.value != Some(0))
        {
            let access = BadAccess::through(at, given, Access::Write, 1);
            let pointer = self.provenance(&access.terms);
            let target = self.target(&access, &pointer);
            let is_gone = target
                .as_ref()
                .is_some_and(|it| it.is_gone && it.block.is_some());
            // A harness's input may be a block that was made before the replay began.
            let is_block = target
                .as_ref()
                .is_some_and(|it| it.storage == Storage::Heap && it.range.start == access.address);
            let is_unknown = target.is_none() && matches!(pointer.root, Root::Address(_));
            if is_gone
                || !(is_block || is_unknown)
                || self.symptom.kind == Kind::InvalidFree && self.slice.has_shadow()
            {
                let fact = Fact::BadRelease { repeated: is_gone };
                let (kind, suspects) = match &target {
                    Some(target) if is_gone => (
                        Kind::DoubleFree,
                        self.stale(&access, &pointer, target, &fact)?.1,
                    ),
                    Some(_) => (
                        Kind::InvalidFree,
                        self.access_suspects(&access, &pointer, &fact, weights::USUAL),
                    ),
                    None => (Kind::InvalidFree, self.invalid(&access, &pointer, &fact).1),
                };
                let mut fault = Fault::new(kind, at, fact);
                fault.target = target;
                return Some((vec![given], (fault, suspects)));
            }
        }
        if matches!(
            self.symptom.kind,
            Kind::OutOfMemory | Kind::UncaughtException
        ) && routine.role.allocates()
        {
            return self.huge_allocation(at, routine);
        }
        let fault = Fault::new(Kind::HeapCorruption, at, Fact::DamageFound);
        Some((self.seeds_in_library(last), (fault, Vec::new())))
    }

    /// The arguments whose product is the size that an allocation asks for.
    pub fn size_factors(&self, at: Time, routine: Routine) -> Vec<Use> {
        let registers = routine.second.into_iter().chain(routine.length);
        registers.map(|it| self.slice.register(at, it)).collect()
    }

    pub fn huge_allocation(&self, at: Time, routine: Routine) -> Option<(Vec<Use>, Accusation)> {
        let factors = self.size_factors(at, routine);
        let size = factors
            .iter()
            .fold(1_u64, |size, it| size.saturating_mul(it.value.unwrap_or(1)));
        let fact = Fact::Requested { size };
        let largest = *factors.iter().max_by_key(|it| it.value)?;
        let trail = self.trail(largest);
        let is_helper = |it: &Spot| self.is_shared(it) && self.is_parameter(&trail.links, it);
        let (spot, _) = self.lift(&self.stack(at), is_helper)?;
        let mut suspects = self.number_suspects(largest, weights::USUAL);
        suspects.push(Suspect {
            sources: vec![largest],
            ..Suspect::new(spot, fact.clone(), weights::RIVAL)
        });
        Some((factors, (Fault::new(self.symptom.kind, at, fact), suspects)))
    }
}
