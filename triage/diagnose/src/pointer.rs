//! A pointer that was never valid. The question is who owed the check.

use crate::helpers::Handover;
use crate::number::Purpose;
use crate::object::BadAccess;
use crate::provenance::Provenance;
use crate::spot::Spot;
use crate::suspect::Suspect;
use crate::{Case, weights};
use rootward_finding::{Fact, Kind, NULL_PAGES};
use rootward_slice::{Node, Origin, Use, WORD};

/// How far back from its use a pointer is looked for in a union. A name is slow to work out.
const MOST_NAMED_LINKS: usize = 64;

impl Case<'_> {
    pub fn invalid(
        &self,
        access: &BadAccess,
        pointer: &Provenance,
        fact: &Fact,
    ) -> (Kind, Vec<Suspect>) {
        let mut links = pointer.links.clone();
        let oldest = links.pop().map(|it| self.trail(it.used));
        links.extend(oldest.into_iter().flat_map(|it| it.links));
        let is_null = pointer
            .links
            .last()
            .is_some_and(|it| it.used.value == Some(0))
            || access.address < NULL_PAGES;
        let kind = if is_null {
            Kind::NullDereference
        } else {
            Kind::WildPointer
        };
        let mut suspects = Vec::from_iter(
            self.spot(access.at)
                .map(|it| Suspect::new(it, fact.clone(), weights::MINOR)),
        );
        let Some(birth) = links
            .last()
            .filter(|_| links.iter().any(|it| it.used.is_variable()))
        else {
            // The compiler proved the pointer null, and kept only the branch that leads here.
            let decision = self
                .slice
                .control(access.at)
                .and_then(|it| self.slice.decision(it));
            let operands = decision
                .into_iter()
                .flat_map(|it| it.operands)
                .filter(Use::is_variable);
            suspects.extend(
                operands.flat_map(|it| self.suspects_for(it, Purpose::Pointer, weights::USUAL)),
            );
            return (kind, suspects);
        };
        let confused = self.confusion(&links[..pointer.links.len()], birth);
        let is_plain_null = is_null
            && birth.used.value == Some(0)
            && birth.origin.sources().is_empty()
            && !matches!(birth.origin, Origin::Input(_));
        if is_plain_null && confused.is_empty() {
            suspects.extend(self.null_suspects(access, &links));
        } else if let Some(unset) = self.unset_local(&links) {
            suspects.push(unset);
        } else {
            let number = pointer.links.last().unwrap_or(birth).used;
            for mut suspect in self.number_suspects(number, weights::USUAL) {
                suspect.links.splice(..0, pointer.links.iter().cloned());
                suspects.push(suspect);
            }
            suspects.extend(confused);
        }
        // The pointer may be no pointer, but whatever lay where a bad index led.
        if let Some(load) = links.iter().find(|it| self.is_kept(it)) {
            let weight = if matches!(load.origin, Origin::Parts(_)) {
                weights::CORRUPT
            } else {
                weights::MINOR
            };
            suspects.extend(self.index_suspects(&self.address_of(&load.used), weight));
        }
        if is_null && access.address >= NULL_PAGES {
            suspects.extend(self.index_suspects(pointer, weights::MINOR));
        }
        (kind, suspects)
    }

    fn index_suspects(&self, address: &Provenance, weight: f32) -> Vec<Suspect> {
        let indexes = address
            .addends
            .iter()
            .filter(|it| it.total != 0 && !it.repeats && !self.is_constant(it.used));
        indexes
            .take(2)
            .flat_map(|it| self.number_suspects(it.used, weight))
            .collect()
    }

    pub fn null_suspects(&self, access: &BadAccess, links: &[Node]) -> Vec<Suspect> {
        if let Some(call) = self.null_from_library(links) {
            let receiver = self.receiver(access, links, &call);
            return receiver.into_iter().chain([call]).collect();
        }
        let birth = &links[links.len() - 1];
        let load = links.iter().position(|it| {
            self.is_field(it) || (it.at == it.used.at && it.used.address().is_some())
        });
        let mut suspects = match birth.origin {
            Origin::Constant | Origin::Returned => {
                self.constant(links, Purpose::Pointer, weights::USUAL)
            }
            _ => self.never_set(links, weights::RIVAL),
        };
        let has_failed = suspects
            .iter()
            .any(|it| matches!(it.fact, Fact::FailureReturned { .. }));
        if let Some(load) = load {
            let stack = self.stack(links[load].used.at);
            let handover = self.handover(&stack, links, load.saturating_sub(1));
            let is_tested = self.is_tested(&links[..load]);
            // Every use of one field that was never set is one bug.
            let global = || self.slice.global(birth.used.address()?)?.declared;
            let is_unset = |it: &&Suspect| matches!(it.fact, Fact::LeftZero | Fact::SetToNull);
            let origin = suspects
                .iter()
                .find(is_unset)
                .map(|it| it.spot.place.clone())
                .or_else(global);
            let discriminator = origin
                .as_ref()
                .map(|_| format!("offset {}", self.field_offset(&links[load].used)));
            suspects.extend(handover.map(|handover| {
                let fact = if is_tested {
                    Fact::Loaded
                } else {
                    Fact::LoadedUntested
                };
                let weight = if has_failed {
                    weights::RIVAL
                } else {
                    weights::USUAL
                };
                let suspect = self.suspect_at(handover, links, fact, weight);
                Suspect {
                    probe: self.probe(&links[load]).or(suspect.probe),
                    origin,
                    discriminator,
                    ..suspect
                }
            }));
        }
        let best = suspects.iter().max_by(|a, b| a.weight.total_cmp(&b.weight));
        let receiver = best.and_then(|giver| self.receiver(access, links, giver));
        suspects.extend(receiver);
        suspects
    }

    /// The constant by which a load picks its field.
    fn field_offset(&self, load: &Use) -> i64 {
        let address = self.address_of(load);
        let within_global = load
            .address()
            .and_then(|it| Some(it - self.slice.global(it)?.range.start));
        let constant = address
            .addends
            .first()
            .filter(|it| !it.used.is_variable() && !it.repeats);
        within_global.map_or(constant.map_or(0, |it| it.total), |it| it as i64)
    }

    fn is_field(&self, link: &Node) -> bool {
        self.is_kept(link) && !self.slice.only_moves_stack(link.used.at)
    }

    /// Clearing a pointer is a step in an object's life. A null that it has from the start is no event.
    pub fn cleared(&self, handover: Handover, links: &[Node], weight: f32) -> Suspect {
        let stored = links.iter().rfind(|it| self.is_field(it));
        let is_proven = stored.is_some_and(|it| self.replaces_pointer(it));
        let factor = if is_proven {
            weights::PROVEN
        } else if stored.is_none() && self.is_chosen_on_its_line(&handover.spot, links) {
            weights::USUAL
        } else {
            weights::MINOR
        };
        Suspect {
            is_proven,
            probe: None,
            ..self.suspect_at(handover, links, Fact::SetToNull, weight * factor)
        }
    }

    /// As in `is_ready ? next : NULL`, which is how a macro or an inlined call reports a failure.
    fn is_chosen_on_its_line(&self, spot: &Spot, links: &[Node]) -> bool {
        let branch = self.slice.branch_before(spot.at);
        let moves = links
            .iter()
            .map(|it| it.at)
            .filter(|it| self.slice.decision(*it).is_some());
        moves.chain(branch).any(|it| self.is_at(it, spot))
    }

    /// Whether a store of null overwrote a valid pointer.
    fn replaces_pointer(&self, stored: &Node) -> bool {
        let Some(address) = stored.used.address() else {
            return false;
        };
        let before = self.trail(self.slice.memory(stored.at, address, WORD));
        let birth = before.birth();
        let known = before
            .links
            .iter()
            .find_map(|it| it.used.value)
            .or_else(|| {
                self.slice
                    .stored(birth.at)
                    .filter(|_| birth.at != stored.at)
            });
        let is_valid = |value| {
            self.is_pointer(&Use {
                value: Some(value),
                size: WORD,
                ..stored.used
            })
        };
        let has_no_story = matches!(birth.origin, Origin::Fresh { .. } | Origin::Filled);
        let is_in_file = self
            .slice
            .mapping(birth.used.address().unwrap_or(0))
            .is_some_and(|it| it.path.is_absolute());
        self.unset_local(&before.links).is_none()
            && known.map_or(!has_no_story && is_in_file, is_valid)
    }

    /// The function that was handed the null and used it. It owed the check if its callers rely on
    /// that: the giver passed a call's result straight on, or knew that it was null.
    fn receiver(&self, access: &BadAccess, links: &[Node], giver: &Suspect) -> Option<Suspect> {
        let stack = self.stack(access.at);
        let (user, caller) = (stack.first()?, stack.get(1)?);
        let entry = links
            .iter()
            .position(|it| !self.is_in(it.at, user))
            .filter(|_| self.is_parameter(links, user))?;
        let is_nested = caller.is_on_line(&giver.spot.place)
            && matches!(giver.fact, Fact::FailureReturned { .. });
        let is_known = self.is_tested(&giver.links[entry.min(giver.links.len())..]);
        let is_kept = links[entry..]
            .iter()
            .any(|it| self.is_kept(it) && !self.slice.only_moves_stack(it.at));
        let is_cleanup = is_kept && self.slice.frame(user.frame).call.is_some() && self.frees(user);
        let weight = match is_nested || is_known || is_cleanup {
            true => giver.weight * weights::ODD * weights::CORRUPT,
            false => giver.weight * weights::RIVAL / weights::ODD,
        };
        let fact = match self.is_tested(&links[..entry]) {
            true => Fact::Loaded,
            false => Fact::ParameterUntested {
                function: user.name(),
            },
        };
        let handover = Handover::direct(user.clone(), entry);
        let suspect = self.suspect_at(handover, links, fact, weight);
        let inside = links[..=entry]
            .iter()
            .rev()
            .filter(|it| self.is_in(it.at, user) || it.used.address().is_some());
        Some(Suspect {
            probe: inside.filter_map(|it| self.probe(it)).next(),
            sources: giver.sources.clone(),
            links: Vec::new(),
            ..suspect
        })
    }

    /// Whether a function's code calls the allocator to free something. Those take null by custom.
    fn frees(&self, spot: &Spot) -> bool {
        spot.level == 0 && self.slice.may_release(spot.pc)
    }

    /// Suspects for a pointer that was taken out of a tagged union which held something else.
    fn confusion(&self, links: &[Node], birth: &Node) -> Vec<Suspect> {
        let is_member = |it: &Node| {
            self.slice
                .name(&it.used)
                .is_some_and(|it| it.is_in_tagged_union())
        };
        let Some(load) = links.iter().take(MOST_NAMED_LINKS).position(is_member) else {
            return Vec::new();
        };
        // A move into another register, as at a function's start, does not use it yet.
        let frame = self.slice.frame_of(links[load].used.at);
        let is_use = |&it: &usize| {
            let is_put_aside =
                it > 0 && links[it].used.address().is_none() && !self.is_kept(&links[it - 1]);
            self.slice.frame_of(links[it].used.at) == frame && !is_put_aside
        };
        let used = (0..=load).rev().find(is_use).unwrap_or(load);
        let member = &links[load];
        let written = links[load..]
            .iter()
            .rfind(|it| it.used.address().is_some())
            .and_then(|it| self.slice.destination(it));
        let was_number = written
            .and_then(|it| self.slice.name(&it))
            .is_some_and(|it| it.is_signed().is_some());
        let is_whole_null = birth.used.value == Some(0)
            && birth.used.size == WORD
            && !matches!(birth.origin, Origin::Input(_));
        let Some(spot) = self
            .spot(links[used].used.at)
            .filter(|_| !is_whole_null || was_number)
        else {
            return Vec::new();
        };
        let weight = weights::CORRUPT * weights::ODD * weights::FAILED_CALL;
        let reader = Suspect {
            value: Some(member.used),
            links: links[..used].to_vec(),
            ..Suspect::new(spot, Fact::ReadAsPointer, weight)
        };
        let tag = self.tag(member).and_then(|tag| {
            let weight = reader.weight * weights::CORRUPT;
            Some(Suspect {
                value: self.slice.destination(&tag),
                ..Suspect::new(self.spot(tag.at)?, Fact::TagSet, weight)
            })
        });
        [reader].into_iter().chain(tag).collect()
    }

    /// The load of the tag beside a union, on which a branch decided that this member be read.
    fn tag(&self, member: &Node) -> Option<Node> {
        const NEAR: u64 = 16;
        let address = member.used.address()?;
        let decisions = self.slice.decisions_behind(member.used.at, 2);
        let equalities = decisions
            .filter(|it| it.is_comparison && it.relation == rootward_slice::Relation::Equality);
        let mut loads = equalities
            .flat_map(|it| it.operands)
            .filter_map(|it| self.trail(it).links.into_iter().find(|it| self.is_kept(it)));
        // A tag that was set before its payload was right then.
        let is_later = |tag: &Node| {
            self.slice.order(tag.at) > self.slice.order(member.at)
                || self.slice.frame_of(tag.at) == self.slice.frame_of(member.at)
        };
        loads.find(|it| {
            it.used
                .address()
                .is_some_and(|it| it != address && it.abs_diff(address) <= NEAR)
                && it.at != it.used.at
                && is_later(it)
        })
    }

    /// A local that holds what an earlier call left in that part of the stack.
    pub fn unset_local(&self, links: &[Node]) -> Option<Suspect> {
        let link = links.iter().find(|it| self.is_leftover(it))?;
        Some(Suspect {
            value: Some(link.used),
            kind: Some(Kind::UninitializedValue),
            ..Suspect::new(self.spot(link.used.at)?, Fact::ReadUnset, weights::CORRUPT)
        })
    }
}
