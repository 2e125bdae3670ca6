//! A pointer that outlived its object. The cause is the release, and whatever held the pointer at
//! that time tells one such bug from the next.

use super::reach::Reach;
use crate::Result;
use crate::flow::{Block, Object, Provenance, Root};
use crate::library::Role;
use crate::run::{Call, Link, Run, Value};
use crate::step::Step;
use crate::story::{Verdict, quoted, step};
use rootward_finding::Kind;

/// The verdict on an access, if its object was gone.
pub fn stale(
    run: &mut Run<'_>,
    reach: &Reach,
    provenance: &Provenance,
    object: &Object,
) -> Result<Option<Verdict>> {
    if let Some(
        block @ Block {
            release: Some(release),
            ..
        },
    ) = &object.block
    {
        return released(run, provenance, block, release, Kind::UseAfterFree).map(Some);
    }
    let is_reported = run.report.is_some_and(|report| {
        report.kind == Kind::UseAfterScope
            && report
                .access
                .is_some_and(|bad| bad.address == reach.address)
    });
    let (&Root::Local(taken, address), true) =
        (&provenance.root, object.is_out_of_scope || is_reported)
    else {
        return Ok(None);
    };
    let links = &provenance.trail.links;
    let escape = links.iter().rposition(|link| run.is_shared_store(link));
    let local = run.name(&Value::in_memory(taken, address, 1))?;
    let variable = local.map(|name| {
        name.text
            .split(['.', '['])
            .next()
            .unwrap_or_default()
            .to_owned()
    });
    let what = variable
        .as_ref()
        .map_or_else(|| "a local variable".to_owned(), |name| format!("`{name}`"));
    let site = run.user_site(escape.map_or(taken, |index| links[index].at));
    let cause = Step {
        variable,
        ..step(
            &site,
            format!("the address of {what} is kept beyond its scope"),
        )
    };
    Ok(Some(
        Verdict::new(Kind::UseAfterScope, cause).via(&links[..escape.unwrap_or(links.len())]),
    ))
}

pub fn released(
    run: &mut Run<'_>,
    provenance: &Provenance,
    block: &Block,
    release: &Call,
    kind: Kind,
) -> Result<Verdict> {
    let links = &provenance.trail.links;
    let index = holder(run, links, release)?;
    let (mut name, mut field, mut stand_in) = (None, None, None);
    if let Some(holder) = links.get(index) {
        name = run.name(&holder.value)?;
        let is_shared = holder.value.address().is_some() && !run.is_local(&holder.value);
        let global = name
            .as_ref()
            .filter(|_| is_shared)
            .map(|name| root_of(&name.text));
        field = name.as_ref().and_then(|name| name.field()).or(global);
        stand_in = Some(run.function_name(if is_shared {
            holder.at.pc
        } else {
            holder.value.at.pc
        }));
    }
    let verb = if release.role() == Some(Role::Resize) {
        "moved"
    } else {
        "freed"
    };
    let note = format!(
        "a block is {verb} while {} still points to it",
        quoted(name.as_ref(), "a pointer")
    );
    let cause = Step {
        variable: name.map(|name| name.text),
        value: Some(format!("{:#x}", block.start)),
        ..step(&run.lift_release(release.at, block.start), note)
    };
    let mut verdict = Verdict::new(kind, cause).told_apart_by(field, stand_in);
    if let Some(holder) = links.get(index).filter(|link| run.is_user_pc(link.at.pc)) {
        verdict = verdict.after(Step {
            evidence: holder.evidence,
            ..step(
                &run.user_site(holder.at),
                "the pointer that will go stale is kept",
            )
        });
    }
    let allocated = step(
        &run.lift_allocation(block.allocation.at),
        "the block is allocated",
    );
    Ok(verdict.after(allocated).via(&links[..index]))
}

/// The index of the link that was made before the release and used after it.
fn holder(run: &mut Run<'_>, links: &[Link], release: &Call) -> Result<usize> {
    let (mut newer, mut older) = (0, links.len());
    while newer < older {
        let middle = newer.midpoint(older);
        if run.precedes(release.at, links[middle].at)? {
            newer = middle + 1;
        } else {
            older = middle;
        }
    }
    Ok(newer)
}

/// A name without its indexes, which vary with the input.
fn root_of(name: &str) -> String {
    name.split('[')
        .next()
        .unwrap_or(name)
        .trim_start_matches('*')
        .to_owned()
}
