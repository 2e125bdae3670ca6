//! The suspects behind a bad number: where it was taken in, and each computation since.

use crate::suspect::Suspect;
use crate::trail::Trail;
use crate::{Case, weights};
use rootward_finding::Fact;
use rootward_slice::{Node, Operation, Origin, Use, signed};

/// How many computations back suspects are looked for.
const DEEPEST: usize = 3;

/// What a bad value is used as, which decides what is wrong about it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Number,
    /// A length or a loop's bound, which is huge if it goes below zero.
    Count,
    /// Zero is null.
    Pointer,
}

impl Case<'_> {
    pub fn number_suspects(&self, used: Use, weight: f32) -> Vec<Suspect> {
        self.suspects_for(used, Purpose::Number, weight)
    }

    pub fn suspects_for(&self, used: Use, purpose: Purpose, weight: f32) -> Vec<Suspect> {
        let mut suspects = Vec::new();
        self.add_number(&self.trail(used), purpose, weight, 0, &mut suspects);
        // A failure that is taken for a number spoils whatever is computed from it.
        for failed in suspects
            .iter_mut()
            .filter(|it| matches!(it.fact, Fact::FailureReturned { .. }))
        {
            failed.weight = failed.weight.max(weight * weights::FAILED_CALL);
        }
        suspects
    }

    fn add_number(
        &self,
        trail: &Trail,
        purpose: Purpose,
        weight: f32,
        depth: usize,
        suspects: &mut Vec<Suspect>,
    ) {
        let (links, birth) = (&trail.links[..], trail.birth());
        let last = links.len() - 1;
        let wrap = self.wrap(links, purpose);
        suspects.extend(
            wrap.clone().and_then(|(link, fact)| {
                self.made_at(links, link, fact, weight * weights::CORRUPT)
            }),
        );
        let weight = if wrap.is_some() {
            weight * weights::RIVAL
        } else {
            weight
        };
        suspects.extend(
            self.update(trail)
                .and_then(|it| self.made_at(links, it, Fact::Computed, weight * weights::USUAL)),
        );
        if let Some(load) = self.buffer_load(links) {
            return suspects.extend(self.taken_in(links, load, weight));
        }
        match &birth.origin {
            Origin::Input(_) => suspects.extend(self.taken_in(links, last, weight)),
            Origin::Constant if trail.is_counter => {
                let step = links
                    .iter()
                    .position(|it| matches!(it.origin, Origin::Sum(_)));
                suspects.extend(step.and_then(|it| {
                    self.made_at(links, it, Fact::Advanced, weight * weights::RIVAL)
                }));
            }
            Origin::Constant | Origin::Returned => {
                suspects.extend(self.constant(links, purpose, weight))
            }
            Origin::Fresh { .. } | Origin::Filled | Origin::Initial => {
                suspects.extend(self.never_set(links, weight))
            }
            Origin::Sum(_) | Origin::Computed(..) => {
                let operands = self.variables(birth);
                let followed = operands.iter().filter(|_| depth < DEEPEST);
                let trails = Vec::from_iter(followed.map(|it| self.trail(*it)));
                let is_test = matches!(
                    birth.origin,
                    Origin::Computed(Operation::Compare | Operation::Test, _)
                );
                let own = match is_test {
                    true => weights::REMOTE,
                    false if !self.slice.is_user(birth.at) => weights::MINOR,
                    false => weights::USUAL,
                };
                suspects.extend(self.made_at(links, last, Fact::Computed, weight * own));
                for (operand, trail) in operands.iter().zip(trails) {
                    let share = if is_test {
                        weights::MINOR
                    } else {
                        self.share(birth, operand)
                    };
                    let first = suspects.len();
                    let weight = weight * weights::ONE_STEP_BACK * share;
                    self.add_number(&trail, Purpose::Number, weight, depth + 1, suspects);

                    for suspect in &mut suspects[first..] {
                        suspect.links.splice(..0, links.iter().cloned());
                    }
                }
            }
            _ => {}
        }
    }

    /// The newest link that scaled a field in place, in a call of its own.
    fn update(&self, trail: &Trail) -> Option<usize> {
        let links = &trail.links;
        let field = |it: &Node| it.used.address().filter(|_| !self.is_spilled(it));
        let stored = links.iter().position(|it| field(it).is_some())?;
        let loaded = (stored + 1..links.len()).find(|&it| field(&links[it]).is_some())?;
        let frame = self.slice.frame_of(links[stored].at);
        let is_apart = [links[0].used.at, trail.birth().at]
            .iter()
            .all(|it| self.slice.frame_of(*it) != frame);
        let scales = |&it: &usize| matches!(&links[it].origin, Origin::Sum(terms) if terms.iter().filter(|it| it.0.is_variable()).map(|it| it.1).sum::<i64>() > 1);
        (stored..loaded)
            .find(scales)
            .filter(|_| is_apart && field(&links[stored]) == field(&links[loaded]))
    }

    /// How much of a bad result is an operand's doing. An addend far smaller than the other did little.
    fn share(&self, node: &Node, operand: &Use) -> f32 {
        let Origin::Sum(terms) = &node.origin else {
            return weights::USUAL;
        };
        let size = |(used, factor): &(Use, i64)| {
            used.value.map_or(0, |it| {
                signed(it, used.size).saturating_mul(*factor).unsigned_abs()
            })
        };
        let (own, others): (Vec<_>, Vec<_>) = terms.iter().partition(|it| it.0 == *operand);
        let is_pointers = terms.iter().any(|it| self.is_pointer(&it.0));
        match own.into_iter().map(size).max() < others.into_iter().map(|it| size(it) / 4).max() {
            _ if self.is_pointer(operand) => weights::MINOR,
            true if !is_pointers => weights::MINOR,
            _ => weights::USUAL,
        }
    }

    /// A suspect where the value of `links[link]` was made, or where the helper that made it was called.
    fn made_at(&self, links: &[Node], link: usize, fact: Fact, weight: f32) -> Option<Suspect> {
        let mut stack = self.stack(links[link].at);
        stack.truncate(1 + stack.iter().take_while(|it| self.is_shared(it)).count());
        let mut handover = self.handover(&stack, links, link)?;
        // The optimiser may move arithmetic into an inlined helper, but the store keeps its line.
        let stored = links[..link]
            .iter()
            .rev()
            .take(3)
            .find(|it| self.is_kept(it));
        if let Some(spot) = stored
            .filter(|_| handover.helper.as_ref().is_some_and(|it| it.level > 0))
            .and_then(|it| self.spot(it.at))
            && (spot.frame, spot.level) == (handover.spot.frame, handover.spot.level)
            && matches!(fact, Fact::Wrapped { .. })
        {
            handover.spot = spot;
        }
        let fact = match (&handover.helper, fact) {
            (Some(helper), Fact::Computed | Fact::Advanced) => Fact::TakenFrom {
                function: helper.name(),
            },
            (_, fact) => fact,
        };
        Some(self.suspect_at(handover, links, fact, weight))
    }
}
