//! The words for each kind of fault.

use rootward_finding::Kind;

/// What is known to happen at the crash site. None of these claims that the fault began there.
pub(crate) fn symptom(kind: Kind) -> &'static str {
    wording(kind)[0]
}

/// What bugs of this kind have in common, for readers who have no finding at hand.
pub fn meaning(kind: Kind) -> &'static str {
    wording(kind)[1]
}

/// How they are usually fixed.
pub fn remedy(kind: Kind) -> &'static str {
    wording(kind)[2]
}

/// The symptom, the meaning and the remedy.
fn wording(kind: Kind) -> [&'static str; 3] {
    match kind {
        Kind::NullDereference => [
            "a null pointer is used",
            "the program uses a null pointer, or one a little above null",
            "test the pointer before it is used, or handle the failure that left it null",
        ],
        Kind::WildPointer => [
            "a bad pointer is used",
            "the program uses a pointer that leads to no object",
            "find where the pointer got its value, and validate or initialise it there",
        ],
        Kind::OutOfBounds => [
            "an access falls outside its object",
            "the program reads or writes outside the object that a pointer was meant for",
            "check the index or the length against the object's size, and check the size's own arithmetic",
        ],
        Kind::UseAfterFree => [
            "a freed block is used",
            "the program uses a block of memory after it was freed or moved",
            "release the block after its last use, or clear the pointers that outlive it",
        ],
        Kind::DoubleFree => [
            "a block is freed again",
            "the program frees a block of memory twice",
            "give the block one owner, and clear the pointer when it is freed",
        ],
        Kind::InvalidFree => [
            "something is freed that cannot be",
            "the program frees something that the allocator did not hand out in that way",
            "free the pointer that the allocation returned, with the function that matches it",
        ],
        Kind::UseAfterScope => [
            "a variable is used after its scope ended",
            "the program uses a local variable after its scope has ended",
            "copy the value, or give it storage that lasts as long as the pointer does",
        ],
        Kind::HeapCorruption => [
            "the allocator finds its records damaged",
            "the allocator finds that its own records were overwritten",
            "look for an earlier write outside a block or to a freed one. An ASan build stops at that write",
        ],
        Kind::StackSmash => [
            "the function's frame is found overwritten",
            "a function's canary or return address is overwritten",
            "bound the write to the local buffer by that buffer's size",
        ],
        Kind::UninitializedValue => [
            "a value is used that was never set",
            "the program uses a value that was never set",
            "set the value on every path that leads to its use",
        ],
        Kind::Assertion => [
            "an assertion fails",
            "a condition that the program asserts does not hold",
            "refuse the input where it is taken in, or correct the assertion if the input is valid",
        ],
        Kind::Abort => [
            "the program stops itself",
            "the program stops itself, by an abort, a trap or an exit inside a fuzzer's harness",
            "return an error for input that the program cannot handle",
        ],
        Kind::Panic => [
            "the program panics",
            "Rust code panics",
            "use a checked operation and return an error, or refuse the value where it is taken in",
        ],
        Kind::UncaughtException => [
            "an exception is thrown that nothing catches",
            "nothing catches a C++ exception",
            "catch the exception, or check for the condition that throws it",
        ],
        Kind::DivisionByZero => [
            "a division has no result",
            "an integer division has no result: its divisor is zero, or its quotient does not fit",
            "check the operands before the division",
        ],
        Kind::StackExhaustion => [
            "the stack runs out",
            "the stack runs out, through recursion or one large frame",
            "limit the depth of the recursion, or move large data to the heap",
        ],
        Kind::UndefinedBehavior => [
            "an operation has undefined behaviour",
            "an operation has undefined behaviour, which UBSan's check caught",
            "check the operands first, or use a type in which the operation is defined",
        ],
        Kind::Leak => [
            "a block is allocated and never freed",
            "a block of memory is never freed",
            "free the block on every path, those of errors included",
        ],
        Kind::OutOfMemory => [
            "memory runs out",
            "the program passes its memory limit, or asks for more than there is",
            "bound the sizes and counts that come from the input",
        ],
        Kind::Timeout => [
            "time runs out",
            "the program is still running at its time limit",
            "make sure that each turn of the loop makes progress, and bound the work that an input can ask for",
        ],
        Kind::Other => [
            "the program fails",
            "the program ends on a fatal signal or a report of no other kind",
            "read how the run ended, and repeat it in a debugger",
        ],
    }
}
