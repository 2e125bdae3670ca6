//! An access outside its object: a size that wrapped, or else the unchecked length, index or bound.

use super::blame;
use super::reach::{Pointer, Reach};
use super::wording::Subject;
use super::{loops, suspect};
use crate::Result;
use crate::flow::{Birth, Born, Object, Provenance, Purpose, Term};
use crate::run::{Origin, Run};
use crate::story::{Verdict, step};
use rootward_finding::Kind;

/// Where an object's size is not known, an addend is to blame if it outweighs the others.
const MAJORITY: f64 = 0.5;

/// An access, and the object that it missed.
pub struct Miss<'a> {
    pub reach: &'a Reach,
    pub provenance: &'a Provenance,
    pub object: &'a Object,
    pub depth: u32,
}

pub fn explain(
    run: &mut Run<'_>,
    reach: &Reach,
    provenance: &Provenance,
    object: &Object,
    depth: u32,
) -> Result<Verdict> {
    let miss = Miss {
        reach,
        provenance,
        object,
        depth,
    };
    if let Some(block) = &object.block
        && let Some(trail) = run.overflow_in(block.size_factors())?
    {
        let verdict = blame::birth(
            run,
            &Birth {
                trail,
                born: Born::Wrapped,
            },
            Kind::OutOfBounds,
            Subject::Size,
        )?;
        return Ok(verdict.then(step(
            &run.lift_allocation(block.allocation.at),
            "the block is allocated too small",
        )));
    }
    if let Some(verdict) = miss.by_length(run)? {
        return Ok(verdict);
    }
    if let Some(verdict) = miss.by_offset(run)? {
        return Ok(verdict);
    }
    match miss.by_size(run)? {
        Some(verdict) => Ok(verdict),
        None => Ok(miss.here(run)),
    }
}

/// Where an access lies, seen from its object.
pub fn position(reach: &Reach, object: &Object) -> String {
    let noun = if object.block.is_some() {
        "block"
    } else {
        "object"
    };
    match &object.extent {
        Some(extent) => {
            let (offset, size) = (
                reach.address.wrapping_sub(extent.start) as i64,
                extent.end - extent.start,
            );
            format!("at offset {offset} of a {size}-byte {noun}")
        }
        None => format!("at {:#x}, outside its object", reach.address),
    }
}

impl Miss<'_> {
    pub fn size(&self) -> Option<u64> {
        self.object
            .extent
            .as_ref()
            .map(|extent| extent.end - extent.start)
    }

    /// Blames a number's birth, unless an earlier fault spoilt it on the way.
    pub fn blame(&self, run: &mut Run<'_>, birth: &Birth, subject: Subject) -> Result<Verdict> {
        match suspect::in_chain(run, &birth.trail.links, Kind::OutOfBounds, self.depth + 1)? {
            Some(verdict) => Ok(verdict),
            None => blame::birth(run, birth, Kind::OutOfBounds, subject),
        }
    }

    /// A copy that starts inside the object and runs out of it.
    fn by_length(&self, run: &mut Run<'_>) -> Result<Option<Verdict>> {
        let Some(bulk) = &self.reach.bulk else {
            return Ok(None);
        };
        let start = match self.reach.pointer {
            Pointer::Value(pointer) => run.number(&pointer)?,
            Pointer::Operand(operand) => run.address(self.reach.at, &operand)?,
        };
        let starts_inside = start.is_some_and(|start| match &self.object.extent {
            Some(extent) => (extent.start..=extent.end).contains(&start),
            None => run.mapping(start).is_some(),
        });
        let Some(length) = bulk.length.filter(|_| starts_inside) else {
            return Ok(starts_inside.then(|| self.here(run)));
        };
        let birth = run.birth(length, Purpose::Length)?;
        match birth.born {
            // The length of a string or of the whole input is what it is. The copy is at fault.
            Born::Result | Born::Unknown if !self.sized_the_block(run, &birth)? => {
                Ok(Some(self.here(run)))
            }
            Born::Constant if is_literal(run, &birth) => Ok(None),
            _ if birth.born != Born::Wrapped && self.sized_the_block(run, &birth)? => {
                Ok(self.too_small(run))
            }
            _ => self.blame(run, &birth, Subject::Length).map(Some),
        }
    }

    fn by_offset(&self, run: &mut Run<'_>) -> Result<Option<Verdict>> {
        let trail = &self.provenance.trail;
        let largest = self
            .provenance
            .terms
            .iter()
            .max_by_key(|term| (term.distance.unsigned_abs(), !term.link));
        let is_enough = |term: &Term| {
            term.distance < 0 || self.size().is_some_and(|size| term.distance as u64 >= size)
        };
        let walked = trail
            .last_count(run)
            .filter(|_| !largest.is_some_and(|term| self.outweighs_walk(term, is_enough(term))));
        if let Some(step) = walked {
            let stride = self.provenance.terms.iter().find(|term| term.link == step);
            return loops::explain(
                run,
                self,
                &trail.links[..=step],
                stride.map(|term| term.value),
            )
            .map(Some);
        }
        if let Some(verdict) = loops::in_first_turn(run, self)? {
            return Ok(Some(verdict));
        }
        let Some(term) = largest.filter(|term| term.distance != 0) else {
            return Ok(None);
        };
        let share = match self.size() {
            Some(size) if term.distance > 0 => (size as f64 / term.distance as f64).min(1.0),
            _ => MAJORITY,
        };
        let birth = run.birth(term.value, Purpose::Index(share))?;
        if let Some(step) = birth
            .trail
            .last_count(run)
            .filter(|_| birth.born != Born::Wrapped)
        {
            return loops::explain(run, self, &birth.trail.links[..=step], None).map(Some);
        }
        let others = self
            .provenance
            .terms
            .iter()
            .filter(|other| other.distance != 0)
            .count()
            > 1;
        if others && !is_enough(term) && self.size().is_some() {
            for other in self
                .provenance
                .terms
                .iter()
                .filter(|other| other.distance > 0)
            {
                let trail = run.birth(other.value, Purpose::Index(1.0))?.trail;
                if let Some(step) = trail.last_count(run) {
                    return loops::explain(run, self, &trail.links[..=step], None).map(Some);
                }
            }
            let site = run.user_site(trail.links[self.provenance.terms[0].link].at);
            let cause = step(
                &site,
                "two offsets are added, and their sum is not kept within the buffer",
            );
            return Ok(Some(Verdict::new(Kind::OutOfBounds, cause)));
        }
        match birth.born {
            Born::Unknown => Ok(None),
            // A length that a library measured is what it is. A failure that it returned is not.
            Born::Result if term.distance > 0 && !self.sized_the_block(run, &birth)? => {
                Ok(Some(self.here(run)))
            }
            _ if birth.born != Born::Wrapped && self.sized_the_block(run, &birth)? => {
                Ok(self.too_small(run))
            }
            _ => Ok(Some(
                self.blame(run, &birth, Subject::Index)?
                    .via(&trail.links[..term.link]),
            )),
        }
    }

    /// Whether one offset did more to take a walking pointer out of its object than the walk did.
    fn outweighs_walk(&self, term: &Term, is_enough: bool) -> bool {
        const FAR: u64 = 1 << 20;
        match &self.object.extent {
            Some(extent) if term.distance < 0 => {
                self.reach.address < extent.start
                    && term.distance.unsigned_abs() > extent.end - extent.start
            }
            Some(_) => {
                is_enough
                    && !self
                        .provenance
                        .trail
                        .turns
                        .iter()
                        .any(|turn| turn.end <= term.link)
            }
            None => term.distance.unsigned_abs() > FAR,
        }
    }

    /// A fixed offset misses a block whose size the input's content chose.
    pub fn by_size(&self, run: &mut Run<'_>) -> Result<Option<Verdict>> {
        let Some(block) = &self.object.block else {
            return Ok(None);
        };
        for factor in block.size_factors() {
            let birth = run.birth(factor, Purpose::Length)?;
            if self.is_content(run, &birth)? {
                let verdict = blame::birth(run, &birth, Kind::OutOfBounds, Subject::Size)?;
                let allocated = step(
                    &run.lift_allocation(block.allocation.at),
                    "the block is allocated too small",
                );
                return Ok(Some(verdict.then(allocated)));
            }
        }
        Ok(None)
    }

    /// Whether the block's size was made from this very number, which is then not to blame.
    pub fn sized_the_block(&self, run: &mut Run<'_>, birth: &Birth) -> Result<bool> {
        let Some(own) = birth
            .trail
            .links
            .last()
            .filter(|_| birth.born != Born::Constant)
        else {
            return Ok(false);
        };
        for factor in self
            .object
            .block
            .iter()
            .flat_map(|block| block.size_factors())
        {
            let size = run.birth(factor, Purpose::Length)?.trail;
            let Some(made) = size.links.last().filter(|made| made.at.pc == own.at.pc) else {
                continue;
            };
            if run.moment(made.at)? == run.moment(own.at)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The block was sized for one use of a number, and is put to another.
    fn too_small(&self, run: &mut Run<'_>) -> Option<Verdict> {
        let site = run.lift_allocation(self.object.block.as_ref()?.allocation.at);
        let cause = step(
            &site,
            "a block is too small for the count that it is sized by",
        );
        Some(Verdict::new(Kind::OutOfBounds, cause))
    }

    /// Whether a number was made from what the input says, as opposed to how long it is.
    pub fn is_content(&self, run: &mut Run<'_>, birth: &Birth) -> Result<bool> {
        Ok(match (&birth.born, birth.trail.links.last()) {
            (Born::Read | Born::Wrapped, _) => true,
            (Born::Constant, Some(_)) => {
                birth.trail.last_step().is_some() && birth.trail.last_count(run).is_none()
            }
            (Born::Computed, Some(last)) => !run.input_offsets(last)?.is_empty(),
            _ => false,
        })
    }

    /// Nothing earlier is to blame.
    pub fn here(&self, run: &mut Run<'_>) -> Verdict {
        let note = match &self.reach.bulk {
            Some(bulk) => format!("nothing limits {} to the size of the buffer", bulk.name),
            None => "an access is not kept within its object".to_owned(),
        };
        Verdict::new(Kind::OutOfBounds, step(&run.user_site(self.reach.at), note))
    }
}

/// Whether a constant was written where it is used, and was not returned or kept in a field.
pub fn is_literal(run: &Run<'_>, birth: &Birth) -> bool {
    let travelled = |link| run.is_shared_store(link) || matches!(link.origin, Origin::Returned(_));
    birth.trail.turns.is_empty() && !birth.trail.links.iter().any(travelled)
}
