//! A field or variable that was never set. The cause is the object's creation, and the field tells
//! one such bug from the next.

use super::reach::Reach;
use crate::Result;
use crate::flow::{Provenance, Root, Site};
use crate::library::Role;
use crate::names::Name;
use crate::run::{Link, Location, Origin, Run};
use crate::step::Step;
use crate::story::{Verdict, quoted, step, written};
use crate::x86::{Reg, WORD};
use rootward_finding::Kind;
use rootward_symbols::Shape;

/// Whether a link's write may be older than the block that it is now part of, judging by it alone.
pub fn may_be_stale(link: &Link) -> bool {
    is_by_allocator(link) || matches!(link.origin, Origin::Kernel(_) | Origin::Initial)
}

fn is_by_allocator(link: &Link) -> bool {
    let role = link.writer.as_ref().and_then(|call| call.role());
    role.is_some_and(Role::manages_heap)
}

/// Nothing has written the value since its block was allocated.
pub fn in_block(
    run: &mut Run<'_>,
    link: &Link,
    container: &Provenance,
    kind: Kind,
) -> Result<Option<Verdict>> {
    let Root::Heap(allocation) = &container.root else {
        return Ok(None);
    };
    let is_resized = allocation.role() == Some(Role::Resize)
        && run.register(allocation.at, Reg::ARGUMENTS[0])? != Some(0);
    let is_unset = match link.origin {
        Origin::Initial => true,
        // `realloc` and `strdup` carry values over, and so does a block that grows in place.
        Origin::Copy(_) if is_by_allocator(link) => false,
        _ if is_resized => is_by_allocator(link),
        _ => is_by_allocator(link) || run.precedes(link.at, allocation.at)?,
    };
    if !is_unset {
        return Ok(None);
    }
    let is_zeroed = allocation.role() == Some(Role::Zeroed) || link.value.known == Some(0);
    let site = run.lift_allocation(allocation.at);
    created(
        run,
        link,
        &site,
        if is_zeroed {
            kind
        } else {
            Kind::UninitializedValue
        },
    )
    .map(Some)
}

/// The value is what a fill, an allocator or the loader left.
pub fn filled(run: &mut Run<'_>, link: &Link, kind: Kind) -> Result<Verdict> {
    if matches!(link.origin, Origin::Initial) {
        let name = run.name(&link.value)?;
        let note = format!(
            "{} still has its initial value",
            quoted(name.as_ref(), "a global")
        );
        let declared = link
            .value
            .address()
            .and_then(|address| run.space.data_object(address)?.declared);
        let mut site = run.user_site(link.value.at);
        site.place = declared
            .filter(|place| run.is_user(place))
            .unwrap_or(site.place);
        let mut verdict = Verdict::new(kind, named(step(&site, note), link, name.as_ref()));
        verdict.discriminator = name.and_then(|name| name.field());
        return Ok(verdict);
    }
    let site = match is_by_allocator(link) || fills_new_block(run, link)? {
        true => run.lift_allocation(link.at),
        false => run.user_site(link.at),
    };
    created(run, link, &site, kind)
}

/// Whether a write went to a block straight from the allocator, and not to one out of a pool.
fn fills_new_block(run: &mut Run<'_>, link: &Link) -> Result<bool> {
    let Some(store) = Reach::store(run, link)? else {
        return Ok(false);
    };
    let provenance = store.provenance(run)?;
    let was_kept = |link: &Link| link.value.address().is_some() && !run.is_local(&link.value);
    Ok(matches!(provenance.root, Root::Heap(_)) && !provenance.trail.links.iter().any(was_kept))
}

fn created(run: &mut Run<'_>, link: &Link, site: &Site, kind: Kind) -> Result<Verdict> {
    let name = run.name(&link.value)?;
    let field = name.as_ref().and_then(|name| name.field());
    let note = match &field {
        Some(field) => {
            let (owner, field) = field.split_once('.').unwrap_or_default();
            format!("field `{field}` of the `{owner}` that is made here is never set")
        }
        None => "part of the memory that is made ready here is never set".to_owned(),
    };
    let verdict = Verdict::new(kind, named(step(site, note), link, name.as_ref()));
    let note = format!("{} is read", quoted(name.as_ref(), "it"));
    let read = named(
        step(&run.user_site(link.value.at), note),
        link,
        name.as_ref(),
    );
    let stand_in = displacement(link).map(|offset| format!("offset {offset}"));
    Ok(verdict.told_apart_by(field, stand_in).then(read))
}

/// Stands in for a field's name where there is no debug info.
fn displacement(link: &Link) -> Option<i64> {
    match link.value.location {
        Location::Memory(_, Some(operand)) if operand.index.is_none() => {
            Some(operand.displacement as i64)
        }
        _ => None,
    }
}

fn named(step: Step, link: &Link, name: Option<&Name>) -> Step {
    Step {
        variable: name.map(|name| name.text.clone()),
        value: link
            .value
            .known
            .map(|number| written(number, link.value.size, name)),
        ..step
    }
}

/// Whether a local holds what an earlier call left in that part of the stack.
pub fn is_unset_local(run: &Run<'_>, link: &Link) -> bool {
    let Some(address) = link.value.address().filter(|_| run.is_local(&link.value)) else {
        return false;
    };
    let is_argument = run
        .frame_address(link.value.at)
        .is_none_or(|frame| address >= frame);
    let is_foreign_slot =
        !run.is_shared_store(link) && run.entry(link.at.pc) != run.entry(link.value.at.pc);
    !is_argument && is_foreign_slot
}

pub fn local(run: &mut Run<'_>, link: &Link) -> Result<Verdict> {
    let name = run.name(&link.value)?;
    let note = format!(
        "{} is read before it is set",
        quoted(name.as_ref(), "a local variable")
    );
    let cause = named(
        step(&run.user_site(link.value.at), note),
        link,
        name.as_ref(),
    );
    Ok(Verdict::new(Kind::UninitializedValue, cause))
}

/// Whether a constant's store was meant for a whole struct, and not for the field that was read.
pub fn clears_a_record(run: &mut Run<'_>, links: &[Link]) -> Result<bool> {
    let store = links
        .iter()
        .rev()
        .take(2)
        .find(|link| link.value.address().is_some());
    let Some(store) =
        store.filter(|store| store.value.known == Some(0) && run.is_shared_store(store))
    else {
        return Ok(false);
    };
    let in_allocator = run
        .activations(store.at, 1)
        .first()
        .is_some_and(|it| run.is_allocator(it));
    let Some(address) = store.value.address().filter(|_| in_allocator) else {
        return Ok(false);
    };
    let is_wide = run
        .instruction(store.at.pc)?
        .store()
        .is_some_and(|it| u64::from(it.size) > WORD);
    let written = run.name_written(store.at, address, store.value.size)?;
    let read = run.name(&store.value)?;
    let is_meant = written.is_some_and(|written| match read {
        Some(read) => written.field() == read.field(),
        None => written.has_shape(Shape::Pointer),
    });
    Ok(is_wide || !is_meant)
}
