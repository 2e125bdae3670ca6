//! The best guess at a cause that could not be traced: from a sanitizer's report, or the stack.

use crate::crash::Crash;
use crate::stack::UserFrames;
use crate::stuck::Culprit;
use rootward_finding::{Cause, Evidence, Kind, Method, Place, Step};
use rootward_sanitizer::{Frame, Report};

/// A cause, and the steps from it to the crash.
pub(crate) type Explanation = (Cause, Vec<Step>);

const CREATED_UNSET: &str = "the value is created without being set";

/// Explains a run that hit a limit.
pub(crate) fn blame(crash: &Crash<'_>, culprit: &Culprit) -> Explanation {
    let Culprit { place, summary, .. } = culprit;
    let steps = vec![
        step(place.clone(), summary, culprit.evidence),
        last_step(crash, Evidence::Stack),
    ];
    let discriminator = Some(crash.symptom.kind.words().to_owned());
    (
        cause(place.clone(), Method::Stack, summary, discriminator),
        steps,
    )
}

pub(crate) fn explain(crash: &Crash<'_>) -> Explanation {
    match crash.sanitizer_report() {
        Some(report) => from_report(crash, report),
        None => from_stack(crash),
    }
}

fn from_stack(crash: &Crash<'_>) -> Explanation {
    let last = last_step(crash, Evidence::Stack);
    let is_exhausted = crash.symptom.kind == Kind::StackExhaustion;
    let Some(call) = is_exhausted
        .then(|| crash.user_frames().recursive_call())
        .flatten()
    else {
        return (at_site(crash, Method::Stack), vec![last]);
    };
    let summary = "this call recurs until the stack runs out";
    let steps = vec![step(call.clone(), summary, Evidence::Stack), last];
    (cause(call, Method::Stack, summary, None), steps)
}

fn from_report(crash: &Crash<'_>, report: &Report) -> Explanation {
    // The user's line in one of the report's stacks, and the function that called it.
    let site = |frames: &[Frame]| {
        let stack = crash.symboliser.stack(frames);
        let frames = UserFrames::of(&stack, &crash.user_code);
        (!stack.is_empty()).then(|| (frames.site(), frames.caller()))
    };
    let allocated = site(&report.allocated).filter(|_| report.kind != Kind::Leak);
    let (freed, conflicting) = (site(&report.freed), site(&report.conflicting));
    let created = match report.kind {
        Kind::UninitializedValue => CREATED_UNSET,
        _ => "the block is allocated",
    };
    let earlier = [
        (&allocated, created),
        (&freed, "the block is freed"),
        (&conflicting, "another thread uses the same memory"),
    ];
    let earlier = earlier
        .into_iter()
        .filter_map(|(site, note)| Some(step(site.as_ref()?.0.clone(), note, Evidence::Sanitizer)));
    let steps = earlier
        .chain([last_step(crash, Evidence::Sanitizer)])
        .collect();

    // Allocating and freeing are often left to a helper, whose line all its callers share.
    let at = |(place, caller), summary| cause(place, Method::Sanitizer, summary, caller);
    let cause = match (report.kind, allocated, freed, conflicting) {
        (Kind::UseAfterFree, _, Some(freed), _) => at(freed, "a block is freed, and later used"),
        (Kind::DoubleFree, _, Some(freed), _) => {
            at(freed, "a block is freed, and later freed again")
        }
        (Kind::UninitializedValue, Some(created), ..) => at(created, CREATED_UNSET),
        (.., Some((other, _))) => {
            // Which of the two accesses comes first is chance.
            let position = |place: &Place| (place.file.clone(), place.line, place.offset);
            let place = std::cmp::min_by_key(crash.user_frames().site(), other, position);
            at(
                (place, Some(identity(crash))),
                "two threads race for the same memory",
            )
        }
        _ => at_site(crash, Method::Sanitizer),
    };
    (cause, steps)
}

fn at_site(crash: &Crash<'_>, method: Method) -> Cause {
    let (frames, kind) = (crash.user_frames(), crash.symptom.kind);
    let discriminator = match kind {
        // With no line to go by, the kind is all that keeps crashes apart.
        _ if crash.snapshot.stack.is_empty() => Some(identity(crash)),
        Kind::UndefinedBehavior => Some(identity(crash)),
        // Allocating, freeing and giving up are often left to a helper.
        Kind::Leak | Kind::OutOfMemory | Kind::InvalidFree | Kind::DoubleFree | Kind::Abort => {
            frames.caller()
        }
        _ => None,
    };
    cause(frames.site(), method, summary(kind), discriminator)
}

fn cause(place: Place, method: Method, summary: &str, discriminator: Option<String>) -> Cause {
    Cause {
        place,
        variables: Vec::new(),
        method,
        summary: summary.to_owned(),
        discriminator,
        unnamed_discriminator: None,
    }
}

fn step(place: Place, note: &str, evidence: Evidence) -> Step {
    Step {
        place,
        variable: None,
        value: None,
        note: note.to_owned(),
        evidence,
    }
}

fn last_step(crash: &Crash<'_>, evidence: Evidence) -> Step {
    step(
        crash.user_frames().site(),
        &crash.symptom.description,
        evidence,
    )
}

fn identity(crash: &Crash<'_>) -> String {
    let symptom = &crash.symptom;
    symptom
        .detail
        .as_deref()
        .unwrap_or(symptom.kind.words())
        .to_owned()
}

/// What is known to happen at the crash site. None of these claims that the fault began there.
fn summary(kind: Kind) -> &'static str {
    match kind {
        Kind::NullDereference => "a null pointer is used",
        Kind::WildPointer => "a bad pointer is used",
        Kind::OutOfBounds => "an access falls outside its object",
        Kind::UseAfterFree => "a freed block is used",
        Kind::DoubleFree => "a block is freed again",
        Kind::InvalidFree => "something is freed that cannot be",
        Kind::UseAfterScope => "a variable is used after its scope ended",
        Kind::HeapCorruption => "the allocator finds its records damaged",
        Kind::StackSmash => "the function's frame is found overwritten",
        Kind::UninitializedValue => "a value is used that was never set",
        Kind::Assertion => "an assertion fails",
        Kind::Abort => "the program stops itself",
        Kind::Panic => "the program panics",
        Kind::UncaughtException => "an exception is thrown that nothing catches",
        Kind::DivisionByZero => "a division has no result",
        Kind::StackExhaustion => "the stack runs out",
        Kind::UndefinedBehavior => "an operation has undefined behaviour",
        Kind::Leak => "a block is allocated and never freed",
        Kind::OutOfMemory => "memory runs out",
        Kind::Timeout => "time runs out",
        Kind::Other => "the program fails",
    }
}
