//! A bad access: was its pointer stale, moved out of bounds, or never valid at all?

use super::blame::{self, Subject};
use super::reach::Reach;
use super::{bounds, check, lifetime, suspect};
use crate::flow::{Birth, Born, Provenance, Purpose, Root};
use crate::run::{Link, NULL_PAGES, Origin, Run};
use crate::story::{Verdict, step, without_indexes};
use crate::{Access, Result};
use rootward_finding::{Kind, Step};
use rootward_symbols::Shape;

/// How many of a pointer's loads are looked at for a union.
const MOST_LOADS_NAMED: usize = 24;

pub fn explain(run: &mut Run<'_>, reach: &Reach) -> Result<Verdict> {
    let provenance = reach.provenance(run)?;
    let object = run.object(&provenance.root, reach.at)?;
    let is_moved =
        !provenance.terms.is_empty() || !provenance.trail.turns.is_empty() || reach.bulk.is_some();
    let is_inside = object
        .extent
        .as_ref()
        .is_some_and(|extent| extent.contains(&reach.address));
    let is_forbidden =
        reach.access == Access::Execute || (is_inside && !is_moved && run.report.is_none());
    let (verdict, how) = if let Some(verdict) = lifetime::stale(run, reach, &provenance, &object)? {
        (
            verdict,
            "memory that no longer belongs to the pointer".to_owned(),
        )
    } else if is_forbidden || matches!(provenance.root, Root::Nothing | Root::Unknown) {
        (
            invalid(run, reach, provenance)?,
            format!(
                "{} {:#x}",
                if reach.access == Access::Execute {
                    "address"
                } else {
                    "at address"
                },
                reach.address
            ),
        )
    } else {
        (
            bounds::explain(run, reach, &provenance, &object, 0)?,
            bounds::position(reach, &object),
        )
    };
    Ok(verdict.then(run.fault_step(reach.at, format!("{} {how}", reach.action()))))
}

/// The pointer has pointed to nothing since it was made.
pub fn invalid(run: &mut Run<'_>, reach: &Reach, provenance: Provenance) -> Result<Verdict> {
    let as_pointer = provenance.trail.links.len();
    let birth = match provenance.root {
        Root::Nothing => run.continue_birth(provenance.trail, Purpose::Pointer)?,
        Root::Unknown => Birth {
            trail: provenance.trail,
            born: Born::Unknown,
        },
        _ => Birth {
            trail: provenance.trail,
            born: Born::Constant,
        },
    };
    let links = &birth.trail.links;
    let pointers = links.iter().filter(|link| link.value.is_variable());
    let is_null =
        reach.address < NULL_PAGES || pointers.take(1).any(|link| link.value.known == Some(0));
    let kind = if is_null {
        Kind::NullDereference
    } else {
        Kind::WildPointer
    };
    if !links.iter().any(|link| link.value.is_variable()) {
        // The compiler proved the pointer null, and kept only the branch that leads here.
        return check::explain(run, reach.at, kind);
    }
    if let Some(verdict) = suspect::in_chain(run, links, kind, 0)? {
        return Ok(verdict);
    }
    if let Some(verdict) = confused(run, &links[..as_pointer.min(links.len())], kind)? {
        return Ok(verdict);
    }
    blame::birth(run, &birth, kind, Subject::Pointer)
}

/// A pointer that was taken out of a tagged union which held something else.
///
/// Whoever stored that something did no wrong, so the trail stops at the reader.
fn confused(run: &mut Run<'_>, links: &[Link], kind: Kind) -> Result<Option<Verdict>> {
    let Some(oldest) = links
        .iter()
        .rposition(|link| link.value.address().is_some())
    else {
        return misread(run, links, kind);
    };
    let store = &links[oldest];
    let written = match store.value.address().filter(|_| store.writer.is_none()) {
        Some(address) => run.name_written(store.at, address, store.value.size)?,
        None => None,
    };
    let is_narrow = store.is_partial || store.copied().is_some_and(|it| it.size < store.value.size);
    let may_be_pointer =
        written.is_none_or(|name| name.has_shape(Shape::Pointer) || name.ty.is_none());
    if store.value.known == Some(0) && may_be_pointer && !is_narrow {
        return Ok(None);
    }
    if let Some(verdict) = misread(run, &links[..=oldest], kind)? {
        return Ok(Some(verdict));
    }
    // The field was written as another type, so the object may not be what its reader takes it for.
    let load = Reach::load(run, &store.value).filter(|_| !run.is_local(&store.value));
    let Some(load) = load else { return Ok(None) };
    let container = load.provenance(run)?;
    let verdict = misread(run, &container.trail.links, Kind::WildPointer)?;
    let note = "reads a pointer from a field that was written as something else";
    Ok(verdict.map(|it| {
        it.then(step(&run.user_site(load.at), note))
            .via(&links[..oldest])
    }))
}

/// Blames the most recent read of a pointer from a tagged union.
fn misread(run: &mut Run<'_>, links: &[Link], kind: Kind) -> Result<Option<Verdict>> {
    let may_be_named =
        |link: &Link| link.value.is_variable() && !matches!(link.origin, Origin::Sum(_));
    let candidates = links
        .iter()
        .enumerate()
        .filter(|(_, link)| may_be_named(link));
    for (index, link) in candidates.take(MOST_LOADS_NAMED) {
        let Some(union) = run.name(&link.value)?.and_then(|name| name.tagged_union()) else {
            continue;
        };
        let note = format!(
            "a pointer is taken from `{}`, which holds something else",
            without_indexes(&union)
        );
        let cause = Step {
            variable: Some(union),
            value: link.value.known.map(|number| format!("{number:#x}")),
            ..step(&run.user_site(link.value.at), note)
        };
        return Ok(Some(Verdict::new(kind, cause).via(&links[..index])));
    }
    Ok(None)
}
