//! A counter or pointer that walked out of its object. Its loop's bound is to blame, not the counter.

use super::bounds::{Miss, is_literal};
use super::check;
use super::wording::Subject;
use crate::Result;
use crate::code::Loop;
use crate::flow::{Birth, Born, Purpose, Trail};
use crate::run::{Link, Location, Origin, Point, Run, Value};
use crate::step::Step;
use crate::story::{Verdict, quoted, step};
use crate::x86::WORD;
use rootward_finding::Kind;

/// How many of a loop's exits are tried as its condition.
const MOST_EXITS: usize = 3;

/// The last link is the counter's most recent step, and `stride` is what that step added.
pub fn explain(
    run: &mut Run<'_>,
    miss: &Miss<'_>,
    links: &[Link],
    stride: Option<Value>,
) -> Result<Verdict> {
    let Some((advance, later)) = links.split_last() else {
        return Ok(miss.here(run));
    };
    let around = run
        .graph(advance.at.pc)
        .and_then(|graph| graph.innermost_loop(advance.at.pc));
    if let Some(stride) = stride {
        let birth = run.birth(stride, Purpose::Length)?;
        let is_fresh = |link: &Link| around.as_ref().is_none_or(|it| it.contains(link.at.pc));
        let lifted = run.lift_by_returns(&birth.trail.links)?;
        if lifted.is_some_and(|it| is_fresh(&birth.trail.links[it.link]))
            && miss.is_content(run, &birth)?
        {
            return miss.blame(run, &birth, Subject::Length);
        }
    }
    let condition = match &around {
        Some(around) => condition(run, around, advance.at)?,
        None => None,
    };
    let Some((branch, bound)) = condition else {
        let name = later
            .iter()
            .rev()
            .take(2)
            .chain([advance])
            .find(|link| link.value.address().is_some());
        let name = run.name_of_result(name.unwrap_or(advance))?;
        let note = format!(
            "{} advances without a check against the end",
            quoted(name.as_ref(), "a position")
        );
        let cause = Step {
            variable: name.map(|name| name.text),
            ..step(&run.user_site(advance.at), note)
        };
        return Ok(Verdict::new(Kind::OutOfBounds, cause).via(later));
    };
    by_bound(run, miss, branch, bound)
}

/// The pointer starts at its object's very end, and the access is the first turn of a loop that moves it.
pub fn in_first_turn(run: &mut Run<'_>, miss: &Miss<'_>) -> Result<Option<Verdict>> {
    let at = miss.reach.at;
    let starts_at_end = miss
        .object
        .extent
        .as_ref()
        .is_some_and(|it| miss.reach.address.abs_diff(it.end) < 2 * WORD);
    let Some(around) = run
        .graph(at.pc)
        .and_then(|graph| graph.innermost_loop(at.pc))
        .filter(|_| starts_at_end)
    else {
        return Ok(None);
    };
    let mut is_moved = is_yet_to_count(run, &miss.provenance.trail, &around);
    for term in miss
        .provenance
        .terms
        .iter()
        .filter(|term| term.distance == 0)
    {
        let index = run.birth(term.value, Purpose::Index(1.0))?;
        is_moved |= is_yet_to_count(run, &index.trail, &around);
    }
    if !is_moved {
        return Ok(None);
    }
    match condition(run, &around, at)? {
        Some((branch, bound @ Some(_))) => by_bound(run, miss, branch, bound).map(Some),
        _ => Ok(None),
    }
}

fn by_bound(
    run: &mut Run<'_>,
    miss: &Miss<'_>,
    branch: Point,
    bound: Option<Birth>,
) -> Result<Verdict> {
    let site = run.user_site(branch);
    let verdict = match bound {
        Some(bound) if bound.born == Born::Constant && is_literal(run, &bound) => {
            miss.by_size(run)?
        }
        Some(bound) if is_to_blame(run, miss, &bound)? => {
            Some(miss.blame(run, &bound, Subject::Bound)?)
        }
        _ => None,
    };
    Ok(match verdict {
        Some(verdict) => verdict.then(step(&site, "this loop runs on past the end")),
        None => Verdict::new(
            Kind::OutOfBounds,
            step(
                &site,
                "a loop's condition does not keep it within the buffer",
            ),
        ),
    })
}

/// A bound that also sized the buffer is right, and it is the loop that is off.
fn is_to_blame(run: &mut Run<'_>, miss: &Miss<'_>, bound: &Birth) -> Result<bool> {
    let is_failure = bound.born == Born::Constant && bound.trail.turns.is_empty();
    if !is_failure && !miss.is_content(run, bound)? && bound.born != Born::Computed {
        return Ok(false);
    }
    Ok(!miss.sized_the_block(run, bound)?)
}

/// The branch that kept a loop going, and the birth of the number that it counts to or from.
fn condition(
    run: &mut Run<'_>,
    around: &Loop,
    within: Point,
) -> Result<Option<(Point, Option<Birth>)>> {
    let mut first = None;
    let from = run.moment(within)?;
    for &exit in around.exits.iter().take(MOST_EXITS) {
        let Some(branch) = run.last_in_frame(from, &[exit])? else {
            continue;
        };
        first = first.or(Some(branch));
        let mut births = Vec::new();
        for operand in check::compared(run, branch)?.1 {
            births.push(run.birth(operand, Purpose::Bound)?);
        }
        // In a loop's first turn the counter is still what it started as.
        let counter = births
            .iter()
            .position(|birth| counts_in(&birth.trail, around));
        let Some(counter) = counter.or_else(|| {
            births
                .iter()
                .position(|it| is_yet_to_count(run, &it.trail, around))
        }) else {
            continue;
        };
        let counter = births.remove(counter);
        // A count down to a fixed end is bounded by where it starts.
        let is_fixed = |birth: &Birth| birth.born == Born::Constant && is_literal(run, birth);
        let bound = match births.pop() {
            Some(limit) if !is_fixed(&limit) || counter.born == Born::Constant => limit,
            _ => counter,
        };
        return Ok(Some((branch, Some(bound))));
    }
    Ok(first.map(|branch| (branch, None)))
}

/// Whether a value has been changed by a loop.
fn counts_in(trail: &Trail, around: &Loop) -> bool {
    let is_step =
        |link: &Link| matches!(link.origin, Origin::Sum(_)) && around.contains(link.at.pc);
    let walks = trail
        .turns
        .iter()
        .any(|turn| trail.links[turn.clone()].iter().any(is_step));
    let is_fresh = trail
        .links
        .last()
        .is_some_and(|birth| around.contains(birth.at.pc));
    walks || (trail.links.iter().any(is_step) && !is_fresh)
}

/// Whether a value was set before a loop, in a variable which the loop goes on to change.
fn is_yet_to_count(run: &mut Run<'_>, trail: &Trail, around: &Loop) -> bool {
    let enters = |link: &&Link| around.contains(link.value.at.pc) && !around.contains(link.at.pc);
    let Some(value) = trail.links.iter().find(enters).map(|link| link.value) else {
        return false;
    };
    let graph = run.graph(value.at.pc);
    let mut body = graph
        .iter()
        .flat_map(|graph| graph.instructions())
        .filter(|it| around.contains(it.address()));
    body.any(|instruction| match value.location {
        Location::Register(slice) => instruction.defines(slice),
        Location::Memory(_, Some(slot)) => instruction
            .store()
            .is_some_and(|it| (it.base, it.displacement) == (slot.base, slot.displacement)),
        _ => false,
    })
}
