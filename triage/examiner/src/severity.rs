//! Grades a crash by what an attacker might do with it.

use rootward_finding::Access::{self, Execute, Write};
use rootward_finding::Level::{Critical, High, Low, Medium};
use rootward_finding::{Harm, Kind, Severity};

pub(crate) fn grade(kind: Kind, access: Option<Access>) -> Severity {
    let by_access = if access == Some(Write) { High } else { Medium };
    let (level, harm) = match (kind, access) {
        (Kind::NullDereference, _) => (Low, Harm::NearNull(access)),
        (_, Some(Execute)) => (Critical, Harm::WildJump),
        (Kind::StackSmash, _) => (Critical, Harm::SmashedFrame),
        (Kind::DoubleFree, _) => (High, Harm::DoubleFree),
        (Kind::InvalidFree, _) => (High, Harm::InvalidFree),
        (Kind::HeapCorruption, _) => (High, Harm::DamagedHeap),
        (Kind::OutOfBounds, _) => (by_access, Harm::OutsideObject(access)),
        (Kind::UseAfterFree, _) => (by_access, Harm::FreedBlock(access)),
        (Kind::UseAfterScope, _) => (by_access, Harm::GoneVariable(access)),
        (Kind::StackExhaustion, _) => (Low, Harm::StackGuard),
        (Kind::Other, Some(_)) => (Medium, Harm::RejectedAccess),
        (_, Some(_)) | (Kind::WildPointer, None) => (by_access, Harm::BadPointer(access)),
        (Kind::UninitializedValue, None) => (Medium, Harm::UnsetValue),
        (Kind::Assertion | Kind::Abort | Kind::Panic | Kind::UncaughtException, None) => {
            (Low, Harm::StopsItself)
        }
        (Kind::DivisionByZero, None) => (Low, Harm::Division),
        (Kind::UndefinedBehavior, None) => (Low, Harm::UndefinedBehavior),
        (Kind::Leak | Kind::OutOfMemory, None) => (Low, Harm::Memory),
        (Kind::Timeout, None) => (Low, Harm::Time),
        (_, None) => (Low, Harm::Stops),
    };
    Severity { level, harm }
}
