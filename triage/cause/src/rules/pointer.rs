//! A bad access: was its pointer stale, moved out of bounds, or never valid at all?

use super::blame;
use super::reach::Reach;
use super::wording::Subject;
use super::{bounds, check, confusion, lifetime, suspect};
use crate::flow::{Birth, Born, Provenance, Purpose, Root};
use crate::run::{NULL_PAGES, Run};
use crate::story::Verdict;
use crate::{Access, Result};
use rootward_finding::Kind;

pub fn explain(run: &mut Run<'_>, reach: &Reach) -> Result<Verdict> {
    let provenance = reach.provenance(run)?;
    let object = run.object(&provenance.root, reach.at)?;

    let is_inside = object
        .extent
        .as_ref()
        .is_some_and(|extent| extent.contains(&reach.address));
    let is_forbidden = reach.access == Access::Execute
        || (is_inside && !reach.is_moved(&provenance) && run.report.is_none());
    let (verdict, how) = if let Some(verdict) = lifetime::stale(run, reach, &provenance, &object)? {
        let gone = "memory that no longer belongs to the pointer";
        match object.extent {
            Some(_) => (
                verdict,
                format!("{gone}, {}", bounds::position(reach, &object)),
            ),
            None => (verdict, gone.to_owned()),
        }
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
    let as_pointer = &links[..as_pointer.min(links.len())];
    let confused = run.if_affordable(|run| confusion::explain(run, as_pointer, kind))?;
    if let Some(verdict) = confused.flatten() {
        return Ok(verdict);
    }
    blame::birth(run, &birth, kind, Subject::Pointer)
}
