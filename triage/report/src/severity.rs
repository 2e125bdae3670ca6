//! What a severity rests on.

use rootward_finding::Access::{Execute, Read, Write};
use rootward_finding::Harm;

/// What the program does, such as "writes outside its object".
pub fn harm(harm: &Harm) -> &str {
    match harm {
        Harm::NearNull(Some(Execute)) => "calls a null pointer",
        Harm::NearNull(Some(Write)) => "writes near null, where nothing is mapped",
        Harm::NearNull(Some(Read)) => "reads near null, where nothing is mapped",
        Harm::NearNull(None) => "faults near null, where nothing is mapped",
        Harm::WildJump => "jumps to an address that is not code",
        Harm::SmashedFrame => "overwrites a return address or its canary",
        Harm::DoubleFree => "frees a block twice, which corrupts the heap",
        Harm::InvalidFree => "frees what the allocator did not hand out that way",
        Harm::DamagedHeap => "overwrites the allocator's records",
        Harm::OutsideObject(Some(Write)) => "writes outside its object",
        Harm::OutsideObject(Some(Read)) => "reads outside its object",
        Harm::OutsideObject(_) => "reaches outside its object",
        Harm::FreedBlock(Some(Write)) => "writes to a freed block",
        Harm::FreedBlock(Some(Read)) => "reads a freed block",
        Harm::FreedBlock(_) => "uses a freed block",
        Harm::GoneVariable(Some(Write)) => "writes to a variable that is gone",
        Harm::GoneVariable(_) => "uses a variable that is gone",
        Harm::BadPointer(Some(Write)) => "writes through a bad pointer",
        Harm::BadPointer(Some(Read)) => "reads through a bad pointer",
        Harm::BadPointer(_) => "uses a bad pointer",
        Harm::StackGuard => "runs into the guard at the end of the stack",
        Harm::RejectedAccess => "makes a memory access that a sanitizer rejects",
        Harm::UnsetValue => "uses whatever the memory held before",
        Harm::StopsItself => "stops itself, with no bad access seen",
        Harm::Division => "stops on a division, with no bad access seen",
        Harm::UndefinedBehavior => "breaks a rule of the language",
        Harm::Memory => "uses up memory",
        Harm::Time => "uses up time",
        Harm::Stops => "stops, with no bad access seen",
        Harm::Worded(sentence) => sentence,
    }
}
