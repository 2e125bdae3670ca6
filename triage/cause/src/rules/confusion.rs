//! A pointer that was taken out of a tagged union which held something else, or out of an object
//! of another type. Whoever stored that something did no wrong, so the trail stops at the reader.

use super::reach::Reach;
use crate::Result;
use crate::names::Name;
use crate::run::{Link, Origin, Run};
use crate::step::Step;
use crate::story::{Verdict, step, without_indexes};
use crate::x86::WORD;
use rootward_finding::Kind;
use rootward_symbols::Shape;

/// How many of a pointer's loads are looked at for a union.
const MOST_LOADS_NAMED: usize = 24;

/// The links are those over which the bad value was as wide as a pointer.
pub fn explain(run: &mut Run<'_>, links: &[Link], kind: Kind) -> Result<Option<Verdict>> {
    let stores: Vec<usize> = (0..links.len())
        .filter(|&index| links[index].value.address().is_some())
        .collect();
    let Some(&oldest) = stores.last() else {
        return misread(run, links, kind);
    };
    if is_null_pointer(run, &links[oldest])? {
        return Ok(None);
    }
    let mut changed = oldest;
    for &index in stores.iter().take(MOST_LOADS_NAMED) {
        if !run.is_local(&links[index].value) && changes_type(run, &links[index])? {
            changed = index;
            break;
        }
    }
    if let Some(verdict) = misread(run, &links[..=changed], kind)? {
        return Ok(Some(verdict));
    }
    // The field was written as another type, so the object may not be what its reader takes it for.
    let field = &links[changed].value;
    let Some(load) = Reach::load(run, field).filter(|_| !run.is_local(field)) else {
        return Ok(None);
    };
    let container = load.provenance(run)?;
    let verdict = misread(run, &container.trail.links, Kind::WildPointer)?;
    let note = "reads a pointer from a field that was written as something else";
    Ok(verdict.map(|it| {
        it.then(step(&run.user_site(load.at), note))
            .via(&links[..changed])
    }))
}

fn name_written(run: &mut Run<'_>, store: &Link) -> Result<Option<Name>> {
    match store.value.address() {
        Some(address) => run.name_written(store.at, address, store.value.size),
        None => Ok(None),
    }
}

/// Whether a store wrote a null, or cleared a whole object, and not a number that happens to be 0.
fn is_null_pointer(run: &mut Run<'_>, store: &Link) -> Result<bool> {
    let is_narrow = store.is_partial || store.copied().is_some_and(|it| it.size < store.value.size);
    if is_narrow || run.number(&store.value)? != Some(0) {
        return Ok(false);
    }
    if store.writer.is_some() {
        return Ok(true);
    }
    let operand = run.instruction(store.at.pc).ok().and_then(|it| it.store());
    let is_wide = operand.is_some_and(|it| u64::from(it.size) > WORD);
    let is_whole_object = |name: &Name| {
        name.parts
            .first()
            .is_some_and(|it| it.owner.shape() == Shape::Union)
    };
    let written = name_written(run, store)?;
    Ok(is_wide
        || written.is_none_or(|it| {
            it.ty.is_none() || it.has_shape(Shape::Pointer) || is_whole_object(&it)
        }))
}

/// Whether a pointer is read from one kind of struct where a number was written to another.
fn changes_type(run: &mut Run<'_>, link: &Link) -> Result<bool> {
    let (Some(read), Some(written)) = (run.name(&link.value)?, name_written(run, link)?) else {
        return Ok(false);
    };
    let record = |name: &Name| name.parts.first().map(|part| part.owner.name());
    let differs = record(&read)
        .zip(record(&written))
        .is_some_and(|(read, written)| read != written);
    Ok(differs && read.has_shape(Shape::Pointer) && !written.has_shape(Shape::Pointer))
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
