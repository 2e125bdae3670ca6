//! Looks for an earlier fault among the loads and stores that carried a bad value.
//!
//! A value that was read from freed memory, or written by an overflow, is only a symptom.

use super::reach::{Pointer, Reach};
use super::{bounds, lifetime, unset};
use crate::flow::{Object, Provenance, Root};
use crate::run::{Link, Origin, Run, Value};
use crate::step::Step;
use crate::story::{Verdict, step};
use crate::{Access, Result};
use rootward_finding::{Evidence, Kind};
use rootward_symbols::{Selector, Shape};

/// How many earlier faults may lie behind one another.
const DEEPEST: u32 = 2;
/// How many of the nearest loads are examined. The oldest always is.
const NEAREST: usize = 3;

pub enum Legality {
    Illegal(Box<Verdict>),
    Legal(Provenance),
    /// The object's size is not known.
    Unknown(Provenance),
}

/// The nearest fault in a chain of links, with the chain from there on added to it.
pub fn in_chain(
    run: &mut Run<'_>,
    links: &[Link],
    kind: Kind,
    depth: u32,
) -> Result<Option<Verdict>> {
    if depth >= DEEPEST {
        return Ok(None);
    }
    let is_shared = |link: &Link| {
        link.value.address().is_some() && (!run.is_local(&link.value) || run.is_shared_store(link))
    };
    let mut suspects: Vec<usize> = (0..links.len())
        .filter(|&index| is_shared(&links[index]))
        .collect();
    if suspects.len() > NEAREST {
        suspects.drain(NEAREST..suspects.len() - 1);
    }
    if let Some(index) = links
        .iter()
        .position(|link| unset::is_unset_local(run, link))
    {
        suspects.retain(|&suspect| suspect < index);
        suspects.push(index);
    }
    for index in suspects {
        let found = run.if_affordable(|run| in_link(run, &links[index], kind, depth + 1))?;
        if let Some(verdict) = found.flatten() {
            return Ok(Some(verdict.via(&links[..index])));
        }
    }
    Ok(None)
}

fn in_link(run: &mut Run<'_>, link: &Link, kind: Kind, depth: u32) -> Result<Option<Verdict>> {
    if unset::is_unset_local(run, link) {
        return unset::local(run, link).map(Some);
    }
    // A sanitizer would have stopped the run at an earlier bad access.
    let is_watched = run
        .report
        .is_some_and(|report| report.tool == rootward_sanitizer::Tool::Address);
    if let Some(load) = Reach::load(run, &link.value).filter(|_| !run.is_local(&link.value))
        && (!is_watched || unset::may_be_stale(link))
    {
        match legality(run, &load, None, depth)? {
            Legality::Illegal(verdict) => return Ok(Some(*verdict)),
            Legality::Legal(container) | Legality::Unknown(container) => {
                if let Some(verdict) = unset::in_block(run, link, &container, kind)? {
                    return Ok(Some(verdict));
                }
            }
        }
    }
    let is_written =
        !matches!(link.origin, Origin::Initial | Origin::Unknown) && run.is_shared_store(link);
    if !is_written {
        return Ok(None);
    }
    Ok(match Reach::store(run, link)? {
        Some(store) => match legality(run, &store, Some(&link.value), depth)? {
            Legality::Illegal(verdict) => Some(*verdict),
            _ => None,
        },
        None => None,
    })
}

/// Whether an access that did not fault was allowed. `victim` is a later load of what it wrote.
pub fn legality(
    run: &mut Run<'_>,
    reach: &Reach,
    victim: Option<&Value>,
    depth: u32,
) -> Result<Legality> {
    let provenance = reach.provenance(run)?;
    let mut object = run.object(&provenance.root, reach.at)?;
    if let Some(verdict) = lifetime::stale(run, reach, &provenance, &object)? {
        return Ok(illegal(
            run,
            verdict,
            reach,
            "memory that no longer belongs to the pointer",
        ));
    }
    let is_outside = object.extent.as_ref().map(|extent| match provenance.root {
        Root::Heap(_) => !extent.contains(&reach.address),
        // An optimiser may address a local or global from just outside it, so only the end is sure.
        Root::Local(_, root) | Root::Static(root) => {
            reach.is_moved(&provenance) && root == extent.start && reach.address >= extent.end
        }
        Root::Nothing | Root::Unknown => false,
    });
    if is_outside != Some(true) {
        if !leaves_its_field(run, reach, victim, &provenance)? {
            return Ok(if is_outside.is_some() {
                Legality::Legal(provenance)
            } else {
                Legality::Unknown(provenance)
            });
        }
        object = Object::default();
    }
    let verdict = bounds::explain(run, reach, &provenance, &object, depth)?;
    Ok(illegal(
        run,
        verdict,
        reach,
        &bounds::position(reach, &object),
    ))
}

fn illegal(run: &mut Run<'_>, verdict: Verdict, reach: &Reach, what: &str) -> Legality {
    Legality::Illegal(Box::new(committed(run, verdict, reach, what)))
}

/// Adds a bad access that went unnoticed to a verdict's chain.
pub fn committed(run: &mut Run<'_>, mut verdict: Verdict, reach: &Reach, what: &str) -> Verdict {
    verdict.access = verdict.access.max(Some(reach.access));
    let told = step(
        &run.user_site(reach.at),
        format!("{} {what}", reach.action()),
    );
    let evidence = if reach.access == Access::Write {
        Evidence::Watchpoint
    } else {
        told.evidence
    };
    verdict.then(Step { evidence, ..told })
}

/// Whether an access that indexes a struct's array, or copies into one, lands in another field.
fn leaves_its_field(
    run: &mut Run<'_>,
    reach: &Reach,
    victim: Option<&Value>,
    provenance: &Provenance,
) -> Result<bool> {
    let start = match reach.pointer {
        Pointer::Value(pointer) if reach.bulk.is_some() => run.number(&pointer)?,
        _ if provenance.terms.is_empty() || reach.access != Access::Write => return Ok(false),
        _ => None,
    };
    let victim = match (reach.name(run)?, victim) {
        (None, Some(load)) => run.name(load)?,
        (named, _) => named,
    };
    let Some(victim) = victim else {
        return Ok(false);
    };
    let Some((record, ty)) = victim
        .through
        .as_ref()
        .filter(|(_, ty)| ty.shape() == Shape::Struct)
    else {
        return Ok(false);
    };
    let array_at = |address: u64| {
        let path = ty.path_to(address.checked_sub(*record)?, 1);
        let array = path.iter().find(|part| part.ty.shape() == Shape::Array)?;
        let elements = path
            .iter()
            .any(|part| matches!(part.selector, Selector::Index(_)));
        elements.then_some(array.offset)
    };
    Ok(match start {
        // A copy that starts at the struct itself may well be meant for all of it.
        Some(start) => {
            start != *record
                && array_at(start).is_some_and(|array| array_at(reach.address) != Some(array))
        }
        None => {
            let is_indexed_within = |link: usize| {
                let sources = provenance.trail.links[link].sources();
                let known = provenance
                    .trail
                    .links
                    .get(link + 1)
                    .and_then(|next| next.value.known);
                known.or(sources.first().and_then(|it| it.known)) == Some(*record)
            };
            let is_in_record = ty
                .size()
                .is_some_and(|size| reach.address.wrapping_sub(*record) < size);
            let is_indexed = provenance
                .terms
                .iter()
                .any(|term| term.distance > 0 && is_indexed_within(term.link));
            is_in_record
                && is_indexed
                && victim.ends_in_field()
                && array_at(reach.address).is_none()
        }
    })
}
