//! Decides what is to blame. `judge` sorts a crash by how it ended, and each module has the rule for
//! one kind of fault. Rules call each other: a wild pointer may turn out to be a stray write.

mod blame;
mod bounds;
mod check;
mod confusion;
mod damage;
mod fault;
mod lifetime;
mod loops;
mod pointer;
mod reach;
mod recursion;
mod suspect;
mod unset;
mod wording;

pub use fault::{exhausted_stack, faulting_access};

use crate::library::Role;
use crate::run::{Point, Run};
use crate::story::Verdict;
use crate::{Result, Untraced};
use libc::{SIGBUS, SIGFPE, SIGSEGV};
use rootward_finding::Kind;
use rootward_timeline::End;

/// The verdict, and the point at which the program failed.
pub fn judge(run: &mut Run<'_>) -> Result<(Verdict, Point)> {
    let (end, how) = run.end();
    let report = run.report.filter(|report| !report.is_signal());
    let verdict = match (how, report.map(|report| report.kind)) {
        (End::Timeout | End::OutOfMemory, _) | (_, Some(Kind::Timeout | Kind::OutOfMemory)) => {
            return Err(Untraced::Lost(
                "a run that hits a limit has no bad value to follow",
            ));
        }
        _ if run.has_exhausted_stack() => recursion::explain(run, end)?,
        (
            End::Signal {
                number: SIGSEGV | SIGBUS,
                code: 1..,
                ..
            },
            _,
        ) => fault::explain(run, end)?,
        (
            End::Signal {
                number: SIGFPE,
                code: 1..,
                ..
            },
            _,
        ) => check::division(run, end)?,
        (_, Some(Kind::Other)) if report.is_some_and(|it| it.label.ends_with("param-overlap")) => {
            fault::overlap(run, end)?
        }
        (
            _,
            Some(Kind::Leak | Kind::UndefinedBehavior | Kind::UninitializedValue | Kind::Other),
        ) => {
            return Err(Untraced::Lost("the sanitizer alone can see this fault"));
        }
        (_, kind @ Some(Kind::Panic | Kind::UncaughtException)) => {
            let raised = check::raised_at(run, end, how)?;
            return Ok((
                check::explain(run, raised, kind.unwrap_or(Kind::Abort))?,
                raised,
            ));
        }
        (_, kind) => stopped(run, end, kind)?,
    };
    Ok((verdict, end))
}

/// The program was stopped by a check: its own, the C library's or a sanitizer's.
fn stopped(run: &mut Run<'_>, end: Point, kind: Option<Kind>) -> Result<Verdict> {
    let is_about_memory = !matches!(kind, None | Some(Kind::Assertion | Kind::Abort));
    match run.library_call(end)? {
        Some(call) if call.role().is_some_and(Role::manages_heap) => {
            damage::in_allocator(run, &call, end)
        }
        _ if kind == Some(Kind::StackSmash) => damage::canary(run, end),
        Some(call) if is_about_memory => fault::reported(run, call),
        _ if is_about_memory => Err(Untraced::Lost(
            "the reported access was not found on the stack",
        )),
        _ => check::explain(run, end, kind.unwrap_or(Kind::Abort)),
    }
}
