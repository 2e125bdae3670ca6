//! A failed check: an assertion, a panic, a throw, an abort or a division. The operands of the
//! deciding branch or instruction are followed to where they were produced.

use super::blame;
use super::suspect;
use super::wording::Subject;
use crate::flow::{Birth, Born, Purpose, Site, shared_depth};
use crate::run::{Origin, Point, Run, Stretch, Value};
use crate::story::{Verdict, step};
use crate::x86::{self, Operation, Reg};
use crate::{Result, Untraced};
use rootward_finding::Kind;
use rootward_timeline::End;

/// How many frames of a runtime's dying may lie above the check.
const DEEPEST_CHECK: usize = 128;
/// How many comparisons may feed one another, as unoptimised code has them do.
const DEEPEST_COMPARISON: usize = 4;

/// When the exception or panic that ended the run was raised. By the end its stack may be gone.
pub fn raised_at(run: &mut Run<'_>, end: Point, how: End) -> Result<Point> {
    let is_exception = run
        .report
        .is_some_and(|report| report.kind == Kind::UncaughtException);
    let is_second_panic = run
        .report
        .is_some_and(|report| report.text.contains("cannot unwind"));
    let raiser = match how {
        _ if is_exception => "__cxa_throw",
        End::Signal { .. } if !is_second_panic => return Ok(end),
        _ => "_Unwind_RaiseException",
    };
    let entries = run.space.lookup(raiser);
    Ok(run
        .execution(Stretch::Before(end.anchor), &entries, |_, _| true)?
        .unwrap_or(end))
}

pub fn explain(run: &mut Run<'_>, end: Point, kind: Kind) -> Result<Verdict> {
    let lost = Untraced::Lost("no branch decided that the program would stop");
    let (branch, doomed) = deciding_branch(run, end)?.ok_or(lost)?;
    let site = run.user_site(doomed);
    let mut verdict = match inlined_failure(run, branch, doomed) {
        Some((call, helper)) => Verdict::new(
            kind,
            step(&call, format!("the result of `{helper}` is not checked")),
        ),
        None => operand_at_fault(run, branch, kind)?.unwrap_or_else(|| {
            Verdict::new(
                kind,
                step(&site, "a check fails, on no value that can be followed"),
            )
        }),
    };
    let (note, is_its_own_bug) = match kind {
        Kind::Assertion => ("the assertion fails", false),
        Kind::Panic => ("panics", true),
        Kind::UncaughtException => ("throws an exception that nothing catches", true),
        Kind::Abort => ("aborts", true),
        _ => ("uses the pointer", false),
    };
    if is_its_own_bug && verdict.kind == kind {
        let what = run
            .report
            .filter(|report| !report.is_signal())
            .map(|report| report.fixed_message());
        let parts = [
            verdict.discriminator.take(),
            site.place.function.clone(),
            what,
        ];
        verdict.discriminator = Some(parts.into_iter().flatten().collect::<Vec<_>>().join(": "));
    }
    Ok(verdict.then(run.fault_step(doomed, note)))
}

pub fn division(run: &mut Run<'_>, end: Point) -> Result<Verdict> {
    let divisor = run.instruction(end.pc)?.divisor().ok_or(Untraced::Lost(
        "the instruction that faulted is no division",
    ))?;
    let divisor = run.value(end, divisor)?;
    if run.number(&divisor)? != Some(0) {
        // The smallest integer over -1. Neither is wrong by itself.
        let cause = run.fault_step(end, "a quotient does not fit its type");
        return Ok(Verdict::new(Kind::DivisionByZero, cause));
    }
    let birth = run.birth(divisor, Purpose::Checked)?;
    let verdict = conclude(run, &birth, Kind::DivisionByZero, Subject::Divisor)?;
    Ok(verdict.then(run.fault_step(end, "divides by zero")))
}

fn conclude(run: &mut Run<'_>, birth: &Birth, kind: Kind, subject: Subject) -> Result<Verdict> {
    match suspect::in_chain(run, &birth.trail.links, kind, 1)? {
        Some(verdict) => Ok(verdict),
        None => blame::birth(run, birth, kind, subject),
    }
}

/// The last branch that could have avoided the end, and the call or trap that it led to.
pub fn deciding_branch(run: &mut Run<'_>, end: Point) -> Result<Option<(Point, Point)>> {
    let frames = run.frames(end, DEEPEST_CHECK);
    let user = frames
        .iter()
        .position(|frame| run.is_user_pc(frame.instruction()))
        .unwrap_or(0);
    let fatal = (0..frames.len().min(user + 1))
        .rev()
        .find(|&index| run.is_fatal_call(&frames[index]));
    for index in fatal.unwrap_or(user)..frames.len() {
        let doomed = if index == 0 {
            Some(end)
        } else {
            run.call_by(end, &frames, index)?
        };
        let Some(doomed) = doomed else { break };
        let branches = run
            .graph(doomed.pc)
            .map(|graph| graph.deciding_branches(doomed.pc));
        if let Some(branch) = run.last_in_frame(doomed.anchor, &branches.unwrap_or_default())? {
            return Ok(Some((branch, doomed)));
        }
    }
    Ok(None)
}

/// The comparison that set a branch's flags, and those of its operands that are not constants.
pub fn compared(run: &mut Run<'_>, branch: Point) -> Result<(Vec<Value>, Vec<Value>)> {
    let mut all = Vec::new();
    let mut value = Value::in_register(branch, Reg::FLAGS.whole());
    for _ in 0..DEEPEST_COMPARISON * 4 {
        let link = run.link(value)?;
        let sources = link.sources();
        if let Origin::Computed(Operation::Compare, operands) = &link.origin {
            all.clone_from(operands);
        }
        // A truth value is a single byte, and leads to the comparison that it came from.
        match sources[..] {
            [only] if only.size == 1 || only.is_flags() => value = only,
            _ => break,
        }
    }
    let variables = all.iter().copied().filter(Value::is_variable).collect();
    Ok((all, variables))
}

/// An optimiser that inlines a function may jump from its failing return straight to the doom.
fn inlined_failure(run: &Run<'_>, branch: Point, doomed: Point) -> Option<(Site, String)> {
    let outer_first: Vec<_> = run.places(branch.pc).into_iter().rev().collect();
    let shared = shared_depth(&outer_first, run.places(doomed.pc));
    let helper = outer_first
        .get(shared)
        .filter(|helper| run.is_user(helper))?;
    run.space
        .return_type(branch.pc, outer_first.len() - 1 - shared)?;
    let place = outer_first[shared - 1].clone();
    Some((Site { at: branch, place }, helper.function.clone()?))
}

fn operand_at_fault(run: &mut Run<'_>, branch: Point, kind: Kind) -> Result<Option<Verdict>> {
    let (all, mut operands) = compared(run, branch)?;
    let mut chosen = None;
    for _ in 0..DEEPEST_COMPARISON {
        chosen = likeliest(run, &operands)?;
        match chosen.as_ref().map(|birth| &birth.born) {
            Some(&Born::Compared(left, right)) => operands = vec![left, right],
            _ => break,
        }
    }
    let Some(mut birth) = chosen else {
        return Ok(None);
    };
    if let Some(update) = spoiling_update(run, branch, &all, &birth)? {
        birth.trail.links.truncate(update + 1);
        birth.trail.turns.clear();
        birth.born = Born::Computed;
    }
    conclude(run, &birth, kind, Subject::Checked).map(Some)
}

/// Of two operands, the one that the input chose is at fault, or else the one made last.
fn likeliest(run: &mut Run<'_>, operands: &[Value]) -> Result<Option<Birth>> {
    let mut best: Option<(u8, Birth, Point)> = None;
    for &operand in operands {
        let birth = run.birth(operand, Purpose::Checked)?;
        let Some(last) = birth
            .trail
            .links
            .last()
            .filter(|_| birth.born != Born::Unknown)
        else {
            continue;
        };
        let at = last.at;
        let rank = match birth.born {
            _ if operands.len() == 1 => 0,

            Born::Constant | Born::Unset if birth.trail.turns.is_empty() => 0,
            _ if !run.input_offsets(last)?.is_empty() => 3,
            Born::Result | Born::Read => 1,
            _ => 2,
        };
        let is_better = match &best {
            Some((best_rank, _, best_at)) if *best_rank == rank => run.precedes(*best_at, at)?,
            Some((best_rank, ..)) => *best_rank < rank,
            None => true,
        };
        if is_better {
            best = Some((rank, birth, at));
        }
    }
    Ok(best.map(|(_, birth, _)| birth))
}

/// The index of an update such as `x *= 2`, if the variable would have passed the check before it.
fn spoiling_update(
    run: &mut Run<'_>,
    branch: Point,
    compared: &[Value],
    birth: &Birth,
) -> Result<Option<usize>> {
    let links = &birth.trail.links;
    let Some(update) = links.iter().position(|link| link.copied().is_none()) else {
        return Ok(None);
    };
    let stored = links[..=update]
        .iter()
        .rev()
        .find_map(|link| link.value.address());
    let before = links[update + 1..]
        .iter()
        .map(|link| link.value)
        .find(|value| value.address().is_some());
    let (&[left, right], Some(before)) = (compared, before.filter(|it| it.address() == stored))
    else {
        return Ok(None);
    };
    let numbers = (
        run.number(&left)?,
        run.number(&right)?,
        run.number(&before)?,
    );
    let (Some(left_number), Some(right_number), Some(earlier)) = numbers else {
        return Ok(None);
    };
    let is_left = links[0].value.location == left.location;
    let (would_left, would_right) = if is_left {
        (earlier, right_number)
    } else {
        (left_number, earlier)
    };
    let jump = run.instruction(branch.pc)?;
    let is_taken = |a, b| jump.condition_holds(x86::flags_of_comparing(a, b, left.size));
    Ok(
        (is_taken(would_left, would_right) != is_taken(left_number, right_number))
            .then_some(update),
    )
}
