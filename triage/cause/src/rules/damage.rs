//! Damage that is noticed later: the allocator's records, a canary, a return address. The damaged
//! bytes lead to the stray write, which is then judged like any access out of bounds.

use super::reach::Reach;
use super::suspect::{self, Legality};
use super::{bounds, check, lifetime, pointer};
use crate::flow::{Block, Root, Trail};
use crate::library::Role;
use crate::run::{Call, Link, Location, Origin, Point, Run, Value};
use crate::story::{Verdict, step};
use crate::x86::MemoryOperand;
use crate::{Access, Result, Untraced};
use rootward_finding::Kind;
use std::collections::VecDeque;

/// How many links of the allocator's own reasoning are followed.
const MOST_LINKS: usize = 400;

/// The allocator aborted, or a sanitizer refused the call.
pub fn in_allocator(run: &mut Run<'_>, call: &Call, end: Point) -> Result<Verdict> {
    if let Some(verdict) = misused(run, call)? {
        return Ok(verdict);
    }
    run.enters_allocator = true;
    let branch = check::deciding_branch(run, end)?;
    let seeds = branch
        .map(|(branch, _)| check::compared(run, branch))
        .transpose()?;
    damaged_records(
        run,
        call,
        seeds.map(|(_, operands)| operands).unwrap_or_default(),
    )
}

pub fn fault_in_allocator(
    run: &mut Run<'_>,
    call: &Call,
    end: Point,
    operand: &MemoryOperand,
) -> Result<Verdict> {
    match misused(run, call)? {
        Some(verdict) => Ok(verdict),
        None => damaged_records(run, call, address_parts(end, operand).collect()),
    }
}

/// The verdict, if the call was given something other than a live block.
fn misused(run: &mut Run<'_>, call: &Call) -> Result<Option<Verdict>> {
    let takes_block = matches!(call.role(), Some(Role::Release | Role::Resize));
    let Some(argument) = call
        .callee
        .model
        .and_then(|model| model.first)
        .filter(|_| takes_block)
    else {
        return Ok(None);
    };
    let Some(address) = run
        .register(call.at, argument)?
        .filter(|&address| address != 0)
    else {
        return Ok(None);
    };
    let reach = Reach::through(call.argument(argument), address, Access::Write);
    let provenance = reach.provenance(run)?;
    let object = run.object(&provenance.root, call.at)?;
    let (mut verdict, what) = match (&provenance.root, &object.block) {
        (_, Some(block)) if block.release.is_none() && block.start == address => return Ok(None),
        (Root::Unknown, _) | (Root::Heap(_), None) => return Ok(None),
        (Root::Nothing, _) => (
            pointer::invalid(run, &reach, provenance)?,
            "an invalid pointer",
        ),
        (
            _,
            Some(
                block @ Block {
                    release: Some(release),
                    ..
                },
            ),
        ) => (
            lifetime::released(run, &provenance, block, release, Kind::DoubleFree)?,
            "the block a second time",
        ),
        _ => {
            let cause = step(
                &run.lift_release(call.at, address),
                "a pointer that is not the start of a block is freed",
            );
            (
                Verdict::new(Kind::InvalidFree, cause),
                "a pointer that no allocation returned",
            )
        }
    };
    verdict.access = Some(Access::Write);
    Ok(Some(verdict.then(run.fault_step(
        call.at,
        format!("`{}` is given {what}", call.name()),
    ))))
}

/// Follows what the allocator tripped over back to a write that was not its own.
fn damaged_records(run: &mut Run<'_>, call: &Call, seeds: Vec<Value>) -> Result<Verdict> {
    let mut pending: VecDeque<_> = seeds
        .into_iter()
        .map(|seed| (Trail::default(), seed))
        .collect();
    let mut seen = Vec::new();
    let mut unproven = None;
    let mut verdict = None;
    for _ in 0..MOST_LINKS {
        let Some((mut trail, value)) = pending.pop_front() else {
            break;
        };
        if seen.contains(&(value.at, value.location)) {
            continue;
        }
        seen.push((value.at, value.location));
        run.enters_allocator = true;
        let link = trail.extend(run, value)?;
        run.enters_allocator = false;
        if let Location::Memory(_, Some(operand)) = value.location
            && !run.is_local(&value)
        {
            pending.extend(address_parts(value.at, &operand).map(|part| (trail.clone(), part)));
        }
        let is_foreign = link.writer.is_some() || !run.is_system_pc(link.at.pc);
        if !is_foreign {
            // A copy costs little and leads on, so it goes before the addresses.
            let sources = link
                .sources()
                .into_iter()
                .map(|source| (trail.clone(), source));
            match link.origin {
                Origin::Copy(_) if value.address().is_none() => {
                    sources.for_each(|it| pending.push_front(it))
                }
                _ => pending.extend(sources),
            }
        } else if let Some(store) = Reach::store(run, &link)? {
            match suspect::legality(run, &store, None, 0)? {
                Legality::Illegal(found) => {
                    verdict = Some(*found);
                    break;
                }
                Legality::Unknown(_) => unproven = unproven.or(Some(link)),
                Legality::Legal(_) => {}
            }
        }
    }
    run.enters_allocator = false;
    let verdict = match (verdict, unproven) {
        (Some(verdict), _) => verdict,
        (None, Some(link)) => stray_write(run, &link, "over the allocator's records")?,
        (None, None) => {
            return Err(Untraced::Lost(
                "the write that damaged the heap was not found",
            ));
        }
    };
    Ok(verdict.then(run.fault_step(call.at, format!("`{}` finds the heap damaged", call.name()))))
}

fn address_parts(at: Point, operand: &MemoryOperand) -> impl Iterator<Item = Value> + use<> {
    operand
        .registers()
        .map(move |reg| Value::in_register(at, reg.whole()))
}

pub fn canary(run: &mut Run<'_>, end: Point) -> Result<Verdict> {
    let lost = || Untraced::Lost("the check of the canary was not found");
    let (branch, _) = check::deciding_branch(run, end)?.ok_or_else(lost)?;
    for mut value in check::compared(run, branch)?.1 {
        if value.address().is_none() {
            value = run.link(value)?.copied().unwrap_or(value);
        }
        if run.is_local(&value) {
            let link = run.link(value)?;
            let verdict = stray_write(run, &link, "over the stack's canary")?;
            return Ok(
                verdict.then(run.fault_step(branch, "the function finds its canary changed"))
            );
        }
    }
    Err(lost())
}

pub fn return_address(run: &mut Run<'_>, slot: Value) -> Result<Verdict> {
    let link = run.link(slot)?;
    let mut verdict = stray_write(run, &link, "over a return address")?;
    verdict.access = Some(Access::Execute);
    Ok(verdict.then(run.fault_step(slot.at, "the function returns to the overwritten address")))
}

/// Judges a write that is known to be stray by what it hit.
fn stray_write(run: &mut Run<'_>, link: &Link, what: &str) -> Result<Verdict> {
    let store = Reach::store(run, link)?.filter(|_| run.is_shared_store(link));
    let store = store.ok_or(Untraced::Lost("the stray write was not found"))?;
    let provenance = store.provenance(run)?;
    let object = run.object(&provenance.root, store.at)?;
    let verdict = match lifetime::stale(run, &store, &provenance, &object)? {
        Some(verdict) => verdict,
        None => bounds::explain(run, &store, &provenance, &object, 0)?,
    };
    Ok(suspect::committed(run, verdict, &store, what))
}
