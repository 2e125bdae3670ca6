//! The sentence for each fact.

use crate::ending::description;
use crate::kind::symptom;
use crate::names::{count, function, value};
use rootward_finding::{Access, Arithmetic, Fact, Kind, Object, Storage};

/// Whether a sentence gives this run's numbers. A bug's title is to hold for all of its crashes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Numbers {
    Given,
    LeftOut,
}

/// `kind` is the finding's.
pub(crate) fn sentence(
    fact: &Fact,
    kind: Kind,
    variable: Option<&str>,
    numbers: Numbers,
) -> String {
    let named = |otherwise: &str| match variable {
        Some(name) => format!("`{name}`"),
        None => otherwise.to_owned(),
    };
    let it = named("a value");
    let numbers = numbers == Numbers::Given;
    match fact {
        Fact::ReadFromInput => format!("{it} is read from the input"),
        Fact::TakenFrom { function: f } => format!("{it} is taken from {}", function(f)),
        Fact::FailureReturned {
            function: f,
            tested,
        } => match tested {
            true => format!("{} fails, and its result is used all the same", function(f)),
            false => format!("{} fails, and its result is used untested", function(f)),
        },
        Fact::ResultIgnored { function: f } => format!("the result of {} is ignored", function(f)),
        Fact::LeftEarly { function: f } => format!(
            "{} returns by a way that passing runs do not take, and the caller goes on",
            function(f)
        ),
        Fact::ParameterUntested { function: f } => {
            let parameter = named("a parameter");
            format!("{} uses {parameter} without having tested it", function(f))
        }
        Fact::LoadedUntested => format!("{} is loaded and used untested", named("a pointer")),
        Fact::Returned { function: f } => format!("{it} is returned by {}", function(f)),
        Fact::Passed { function: f } => format!("{it} is passed to {}", function(f)),
        Fact::Loaded => format!("{it} is loaded"),
        Fact::Stored => format!("a value is stored in {}", named("memory")),
        Fact::Copied { function: f } => format!("{it} is copied by {}", function(f)),
        Fact::SetToConstant => format!("{it} is set to a constant"),
        Fact::SetToNull => format!("{} is set to null", named("a pointer")),
        Fact::Computed => format!("{it} is computed"),
        Fact::Wrapped {
            operation,
            left,
            right,
        } => {
            let (noun, sign) = match operation {
                Arithmetic::Add => ("sum", '+'),
                Arithmetic::Subtract => ("difference", '-'),
                Arithmetic::Multiply => ("product", '*'),
            };
            let what = match numbers {
                true => format!("{} {sign} {}", value(*left), value(*right)),
                false => format!("a {noun}"),
            };
            match variable {
                Some(_) => format!("{what} wraps around, giving {it}"),
                None => format!("{what} wraps around"),
            }
        }
        Fact::MovedOutside => format!("{} is moved out of its object", named("a pointer")),
        Fact::Advanced => format!("{} is moved on", named("a position")),
        Fact::LeftZero => format!(
            "{} starts as zero, and is read before any write",
            named("memory")
        ),
        Fact::LeftUnset => format!(
            "{} is made here, and is read before any write",
            named("memory")
        ),
        Fact::ReadUnset => format!("{} is read before its function writes it", named("a local")),
        Fact::InitialValue => format!("{} still holds its initial value", named("a global")),
        Fact::Allocated { size } if numbers => {
            format!("a block of {} is allocated", count(*size, "byte"))
        }
        Fact::Allocated { .. } | Fact::AllocatedUnsized => "a block is allocated".to_owned(),
        Fact::Requested { size } if numbers => {
            let size = count(*size, "byte");
            format!("an allocation asks for {size}, more than can be had")
        }
        Fact::Requested { .. } => "an allocation asks for more than can be had".to_owned(),
        Fact::SizesBlock => format!("{it} becomes the size of the block that is overrun"),
        Fact::Released => "a block is freed".to_owned(),
        Fact::Poisoned => "a block goes back to its pool".to_owned(),
        Fact::Moved => "a block is moved by `realloc`".to_owned(),
        Fact::AddressKept => "the address of a local is kept beyond its scope".to_owned(),
        Fact::Compared { left, right } if numbers => {
            let (left, right) = (value(*left), value(*right));
            format!("a check compares {left} with {right}, and goes the way of the crash")
        }
        Fact::Compared { .. } => match variable {
            Some(_) => format!("a check of {it} goes the way of the crash"),
            None => "a check goes the way of the crash".to_owned(),
        },
        Fact::LoopGoesOn => "a loop's condition allows the turn that leaves the object".to_owned(),
        Fact::TagSet => format!("{} is set, which says what a union holds", named("a tag")),
        Fact::ReadAsPointer => format!("{} is read as a pointer, but was stored as a number", it),
        Fact::BadAccess {
            access,
            address,
            length,
            object,
            function: by,
        } => {
            let by = by.as_deref().map_or("the program".to_owned(), function);
            let amount = length.filter(|_| numbers && *access != Access::Execute);
            let amount = amount.map(|it| format!(" {}", count(it, "byte")));
            let verb = match access {
                Access::Read => "reads",
                Access::Write => "writes",
                Access::Execute => "jumps",
            };
            let place = whereabouts(*access, *address, object.as_ref(), numbers);
            format!("{by} {verb}{} {place}", amount.unwrap_or_default())
        }
        Fact::BadRelease { repeated: true } => "a block is freed again".to_owned(),
        Fact::BadRelease { repeated: false } => {
            format!("{} is freed, but is no live block", named("a pointer"))
        }
        Fact::DamageFound => "the program runs into bytes that were overwritten".to_owned(),
        Fact::DividesByZero => "the program divides by zero".to_owned(),
        Fact::QuotientOverflows => "the smallest integer is divided by -1".to_owned(),
        Fact::Stops => stop(kind).to_owned(),
        Fact::FailsIn { function: f } => {
            format!("the failure comes in this call of {}", function(f))
        }
        Fact::Recurses { function: f } => {
            format!("the recursion through {} uses up the stack", function(f))
        }
        Fact::CycleGoesThrough { function: f } => {
            format!("the recursion goes through {}", function(f))
        }
        Fact::FrameTooLarge => "one frame is larger than the rest of the stack".to_owned(),
        Fact::StackEnds => symptom(Kind::StackExhaustion).to_owned(),
        Fact::OverwritesInput => "the fuzzer's constant input is overwritten".to_owned(),
        Fact::Races => "two threads race for the same memory".to_owned(),
        Fact::RepeatsOnStack => "this call recurs until the stack runs out".to_owned(),
        Fact::StillLooping => "this loop was still running when the run was stopped".to_owned(),
        Fact::StillRecursing => {
            "this function was still calling itself when the run was stopped".to_owned()
        }
        Fact::StillWaiting => "this call had not returned when the run was stopped".to_owned(),
        Fact::Shows(kind) => symptom(*kind).to_owned(),
        Fact::Ends(manner) => description(manner),
        Fact::Worded { sentence, .. } => sentence.clone(),
    }
}

fn whereabouts(access: Access, address: u64, object: Option<&Object>, numbers: bool) -> String {
    let at = if access == Access::Execute {
        "to"
    } else {
        "at"
    };
    let Some(object) = object else {
        return match numbers {
            true => format!("{at} {address:#x}"),
            false => format!("{at} a bad address"),
        };
    };
    let (noun, gone) = match object.storage {
        Storage::Heap => ("block", " that was freed"),
        Storage::Pool => ("pooled block", " that was given back"),
        Storage::Stack => ("local", " whose scope has ended"),
        Storage::Global => ("global", " that is gone"),
        Storage::Field => ("field", " that is gone"),
    };
    let gone = if object.is_gone { gone } else { "" };
    let offset = address.wrapping_sub(object.start) as i64;
    match (numbers, object.is_gone) {
        (true, _) => format!(
            "{at} offset {offset} of a {}-byte {noun}{gone}",
            object.size
        ),
        (false, true) => format!("in a {noun}{gone}"),
        (false, false) => format!("outside a {noun}"),
    }
}

/// The kind is judged at the cause, so it need not be a way of stopping.
fn stop(kind: Kind) -> &'static str {
    let is_earlier =
        kind.is_about_memory() || matches!(kind, Kind::DivisionByZero | Kind::OutOfMemory);
    symptom(if is_earlier { Kind::Abort } else { kind })
}
