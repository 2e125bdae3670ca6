//! The best guess at a cause that could not be traced: from a sanitizer's report, or the stack.

use crate::crash::Crash;
use crate::stack::UserFrames;
use crate::stuck::Culprit;
use crate::wrappers::{self, Leeway};
use rootward_finding::{
    Cause, Confidence, Evidence, Fact, Kind, Method, Object, Place, Step, Storage, Support,
};
use rootward_sanitizer::Report;

/// A cause, and the steps from it to the crash.
pub(crate) type Explanation = (Cause, Vec<Step>);

/// Explains a run that hit a limit.
pub(crate) fn blame(crash: &Crash<'_>, culprit: &Culprit) -> Explanation {
    let steps = vec![
        step(
            culprit.place.clone(),
            culprit.fact.clone(),
            culprit.evidence,
        ),
        last_step(crash, Evidence::Stack),
    ];
    let discriminator = Some(crash.symptom.kind.words().to_owned());
    (at_step(&steps, 0, Method::Stack, discriminator), steps)
}

pub(crate) fn explain(crash: &Crash<'_>) -> Explanation {
    match crash.sanitizer_report() {
        Some(report) => from_report(crash, report),
        None => from_stack(crash),
    }
}

fn from_stack(crash: &Crash<'_>) -> Explanation {
    let mut steps = vec![last_step(crash, Evidence::Stack)];
    let is_exhausted = crash.symptom.kind == Kind::StackExhaustion;
    let Some(call) = is_exhausted
        .then(|| crash.user_frames().recursive_call())
        .flatten()
    else {
        return (at_site(crash, &steps, Method::Stack), steps);
    };
    steps.insert(0, step(call, Fact::RepeatsOnStack, Evidence::Stack));
    (at_step(&steps, 0, Method::Stack, None), steps)
}

fn from_report(crash: &Crash<'_>, report: &Report) -> Explanation {
    let mut steps = Vec::new();
    // Gives the step for the user's line in a stack, and the function that called it.
    let mut add = |stack: Vec<Place>, fact| {
        let frames = UserFrames::of(&stack, &crash.user_code);
        stack.first()?;
        steps.push(step(frames.site(), fact, Evidence::Sanitizer));
        Some((steps.len() - 1, frames.caller()))
    };
    let object = object(report);
    let maker = |leeway| wrappers::beyond(crash, &report.allocated, leeway);
    let allocated = match (report.kind, object) {
        (Kind::Leak, _) => add(maker(Leeway::MayFill), Fact::Shows(Kind::Leak)),
        (Kind::UninitializedValue, _) => add(maker(Leeway::MustNotFill), Fact::LeftUnset),
        (_, Some(Object { size, .. })) => add(maker(Leeway::MustNotFill), Fact::Allocated { size }),
        (_, None) => add(maker(Leeway::MustNotFill), Fact::AllocatedUnsized),
    };
    let freed = add(crash.symboliser.stack(&report.freed), Fact::Released);
    let conflicting = add(crash.symboliser.stack(&report.conflicting), Fact::Races);
    let mut last = last_step(crash, Evidence::Sanitizer);
    if let (Some(access), Some(bad), Some(_)) = (crash.symptom.access, report.access, object) {
        last.fact = Fact::BadAccess {
            access,
            address: bad.address,
            length: bad.size,
            object,
            function: None,
        };
    }
    steps.push(last);

    // A helper may free a block, or hand one out through a pointer, and all its callers share its line.
    let at = |(index, caller)| at_step(&steps, index, Method::Sanitizer, caller);
    let cause = match (report.kind, allocated, freed, conflicting) {
        (Kind::UseAfterFree | Kind::DoubleFree, _, Some(freed), _) => Cause {
            confidence: Confidence::High,
            support: vec![Support::Fault],
            ..at(freed)
        },
        (Kind::UninitializedValue | Kind::Leak, Some(created), ..) => at(created),
        (.., Some((other, _))) => {
            // Which of the two accesses comes first is chance.
            let position = |index: &usize| {
                let place = &steps[*index].place;
                (&place.file, place.line, place.offset)
            };
            let first = std::cmp::min_by_key(steps.len() - 1, other, position);
            Cause {
                fact: Fact::Races,
                ..at((first, Some(identity(crash))))
            }
        }
        _ => at_site(crash, &steps, Method::Sanitizer),
    };
    (cause, steps)
}

/// The object that a report of a bad access names.
fn object(report: &Report) -> Option<Object> {
    let region = report.region.as_ref()?;
    let storage = match report.label.split('-').next()? {
        "heap" | "double" => Storage::Heap,
        "stack" => Storage::Stack,
        "global" => Storage::Global,
        _ => return None,
    };
    Some(Object {
        storage,
        start: region.start,
        size: region.end.checked_sub(region.start)?,
        is_gone: report.kind != Kind::OutOfBounds,
    })
}

/// `steps` end at the site.
fn at_site(crash: &Crash<'_>, steps: &[Step], method: Method) -> Cause {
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
    Cause {
        fact: Fact::Shows(kind),
        ..at_step(steps, steps.len() - 1, method, discriminator)
    }
}

pub(crate) fn at_step(
    steps: &[Step],
    index: usize,
    method: Method,
    discriminator: Option<String>,
) -> Cause {
    Cause {
        confidence: Confidence::Low,
        step: Some(index),
        discriminator,
        ..Cause::new(
            steps[index].place.clone(),
            method,
            steps[index].fact.clone(),
        )
    }
}

pub(crate) fn step(place: Place, fact: Fact, evidence: Evidence) -> Step {
    Step {
        place,
        variable: None,
        value: None,
        fact,
        evidence,
    }
}

fn last_step(crash: &Crash<'_>, evidence: Evidence) -> Step {
    let fact = Fact::Ends(crash.symptom.manner.clone());
    step(crash.user_frames().site(), fact, evidence)
}

fn identity(crash: &Crash<'_>) -> String {
    let symptom = &crash.symptom;
    symptom
        .detail
        .as_deref()
        .unwrap_or(symptom.kind.words())
        .to_owned()
}
