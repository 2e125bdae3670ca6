//! Grades a crash by what an attacker might do with it.

use rootward_cause::Access::{self, Execute, Read, Write};
use rootward_finding::Level::{Critical, High, Low, Medium};
use rootward_finding::{Kind, Severity};

pub(crate) fn grade(kind: Kind, access: Option<Access>) -> Severity {
    let (level, reason) = match (kind, access) {
        (Kind::NullDereference, Some(Execute)) => (Low, "calls a null pointer"),
        (Kind::NullDereference, Some(Write)) => (Low, "writes near null, where nothing is mapped"),
        (Kind::NullDereference, Some(Read)) => (Low, "reads near null, where nothing is mapped"),
        (Kind::NullDereference, None) => (Low, "faults near null, where nothing is mapped"),
        (_, Some(Execute)) => (Critical, "jumps to an address that is not code"),
        (Kind::StackSmash, _) => (Critical, "overwrites a return address or its canary"),
        (Kind::DoubleFree, _) => (High, "frees a block twice, which corrupts the heap"),
        (Kind::InvalidFree, _) => (High, "frees what the allocator did not hand out that way"),
        (Kind::HeapCorruption, _) => (High, "overwrites the allocator's records"),
        (Kind::OutOfBounds, Some(Write)) => (High, "writes outside its object"),
        (Kind::OutOfBounds, Some(Read)) => (Medium, "reads outside its object"),
        (Kind::OutOfBounds, None) => (Medium, "reaches outside its object"),
        (Kind::UseAfterFree, Some(Write)) => (High, "writes to a freed block"),
        (Kind::UseAfterFree, Some(Read)) => (Medium, "reads a freed block"),
        (Kind::UseAfterFree, None) => (Medium, "uses a freed block"),
        (Kind::UseAfterScope, Some(Write)) => (High, "writes to a variable that is gone"),
        (Kind::UseAfterScope, _) => (Medium, "uses a variable that is gone"),
        (Kind::StackExhaustion, _) => (Low, "runs into the guard at the end of the stack"),
        (Kind::Other, Some(_)) => (Medium, "makes a memory access that a sanitizer rejects"),
        (_, Some(Write)) => (High, "writes through a bad pointer"),
        (_, Some(Read)) => (Medium, "reads through a bad pointer"),
        (Kind::WildPointer, None) => (Medium, "uses a bad pointer"),
        (Kind::UninitializedValue, None) => (Medium, "uses whatever the memory held before"),
        (Kind::Assertion | Kind::Abort | Kind::Panic | Kind::UncaughtException, None) => {
            (Low, "stops itself, with no bad access seen")
        }
        (Kind::DivisionByZero, None) => (Low, "stops on a division, with no bad access seen"),
        (Kind::UndefinedBehavior, None) => (Low, "breaks a rule of the language"),
        (Kind::Leak | Kind::OutOfMemory, None) => (Low, "uses up memory"),
        (Kind::Timeout, None) => (Low, "uses up time"),
        (Kind::Other, None) => (Low, "stops, with no bad access seen"),
    };
    Severity {
        level,
        reason: reason.to_owned(),
    }
}
