//! A kind of bug in general, for readers who have no finding at hand.

use rootward_finding::Kind;

/// What bugs of this kind have in common.
pub fn meaning(kind: Kind) -> &'static str {
    match kind {
        Kind::NullDereference => "the program uses a null pointer, or one a little above null",
        Kind::WildPointer => "the program uses a pointer that leads to no object",
        Kind::OutOfBounds => {
            "the program reads or writes outside the object that a pointer was meant for"
        }
        Kind::UseAfterFree => "the program uses a block of memory after it was freed or moved",
        Kind::DoubleFree => "the program frees a block of memory twice",
        Kind::InvalidFree => {
            "the program frees something that the allocator did not hand out in that way"
        }
        Kind::UseAfterScope => "the program uses a local variable after its scope has ended",
        Kind::HeapCorruption => "the allocator finds that its own records were overwritten",
        Kind::StackSmash => "a function's canary or return address is overwritten",
        Kind::UninitializedValue => "the program uses a value that was never set",
        Kind::Assertion => "a condition that the program asserts does not hold",
        Kind::Abort => {
            "the program stops itself, by an abort, a trap or an exit inside a fuzzer's harness"
        }
        Kind::Panic => "Rust code panics",
        Kind::UncaughtException => "nothing catches a C++ exception",
        Kind::DivisionByZero => {
            "an integer division has no result: its divisor is zero, or its quotient does not fit"
        }
        Kind::StackExhaustion => "the stack runs out, through recursion or one large frame",
        Kind::UndefinedBehavior => {
            "an operation has undefined behaviour, which UBSan's check caught"
        }
        Kind::Leak => "a block of memory is never freed",
        Kind::OutOfMemory => "the program passes its memory limit, or asks for more than there is",
        Kind::Timeout => "the program is still running at its time limit",
        Kind::Other => "the program ends on a fatal signal or a report of no other kind",
    }
}

/// How they are usually fixed.
pub fn remedy(kind: Kind) -> &'static str {
    match kind {
        Kind::NullDereference => {
            "test the pointer before it is used, or handle the failure that left it null"
        }
        Kind::WildPointer => {
            "find where the pointer got its value, and validate or initialise it there"
        }
        Kind::OutOfBounds => {
            "check the index or the length against the object's size, and check the size's own arithmetic"
        }
        Kind::UseAfterFree => {
            "release the block after its last use, or clear the pointers that outlive it"
        }
        Kind::DoubleFree => "give the block one owner, and clear the pointer when it is freed",
        Kind::InvalidFree => {
            "free the pointer that the allocation returned, with the function that matches it"
        }
        Kind::UseAfterScope => {
            "copy the value, or give it storage that lasts as long as the pointer does"
        }
        Kind::HeapCorruption => {
            "look for an earlier write outside a block or to a freed one. An ASan build stops at that write"
        }
        Kind::StackSmash => "bound the write to the local buffer by that buffer's size",
        Kind::UninitializedValue => "set the value on every path that leads to its use",
        Kind::Assertion => {
            "refuse the input where it is taken in, or correct the assertion if the input is valid"
        }
        Kind::Abort => "return an error for input that the program cannot handle",
        Kind::Panic => {
            "use a checked operation and return an error, or refuse the value where it is taken in"
        }
        Kind::UncaughtException => "catch the exception, or check for the condition that throws it",
        Kind::DivisionByZero => "check the operands before the division",
        Kind::StackExhaustion => "limit the depth of the recursion, or move large data to the heap",
        Kind::UndefinedBehavior => {
            "check the operands first, or use a type in which the operation is defined"
        }
        Kind::Leak => "free the block on every path, those of errors included",
        Kind::OutOfMemory => "bound the sizes and counts that come from the input",
        Kind::Timeout => {
            "make sure that each turn of the loop makes progress, and bound the work that an input can ask for"
        }
        Kind::Other => "read how the run ended, and repeat it in a debugger",
    }
}
