//! What was seen to happen at a step.

use crate::ending::Access;
use crate::{Kind, Manner};
use serde::{Deserialize, Serialize};

/// One thing that a run did. The step that holds it has the place, the variable and the value.
///
/// A variant claims only what its comment says, so words made from it must claim no more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// The value is read from the input's bytes.
    ReadFromInput,
    /// A helper hands the value over, as its result or through a pointer.
    TakenFrom {
        /// The helper.
        function: String,
    },
    /// A call returns null or an error code, and the caller goes on to use it.
    FailureReturned {
        /// The function that was called.
        function: String,
        /// Whether any branch tested the value between the call and the crash.
        tested: bool,
    },
    /// A call returns the value, and nothing ever reads it.
    ResultIgnored {
        /// The function that was called.
        function: String,
    },
    /// A call ends on a branch that runs which pass do not take, and its caller goes on.
    LeftEarly {
        /// The function that was called.
        function: String,
    },
    /// A function uses a parameter, and no branch of its own has tested it.
    ParameterUntested {
        /// The function that has the parameter.
        function: String,
    },
    /// A pointer is loaded and used, and no branch tests it in between.
    LoadedUntested,
    /// The value is a function's result.
    Returned {
        /// That function.
        function: String,
    },
    /// The value is an argument of a call.
    Passed {
        /// The function that is called.
        function: String,
    },
    /// The value is loaded from memory.
    Loaded,
    /// The value is stored in memory.
    Stored,
    /// A library function copies the value.
    Copied {
        /// That function.
        function: String,
    },
    /// The value is a constant of the program's.
    SetToConstant,
    /// That constant is a null pointer.
    SetToNull,
    /// The value is computed from others.
    Computed,
    /// The true result of an operation does not fit, so the value is what is left of it.
    Wrapped {
        /// The operation.
        operation: Arithmetic,
        /// Its first operand.
        left: Value,
        /// Its second operand.
        right: Value,
    },
    /// A pointer or an index is moved on.
    Advanced,
    /// A pointer is moved out of its object, and is used only later.
    MovedOutside,
    /// The memory is zero from the start here, and nothing writes it before it is read.
    LeftZero,
    /// The memory is made here, and nothing writes it before it is read.
    LeftUnset,
    /// A local is read, and its function has not written it.
    ReadUnset,
    /// A global still holds what it held when the program started.
    InitialValue,
    /// A block is allocated.
    Allocated {
        /// Its size in bytes.
        size: u64,
    },
    /// An allocation asks for more than can be had.
    Requested {
        /// The size in bytes.
        size: u64,
    },
    /// The value becomes the size of the block that is later overrun.
    SizesBlock,
    /// A block is freed.
    Released,
    /// The program's own pool takes a block back, and poisons it.
    Poisoned,
    /// `realloc` moves a block.
    Moved,
    /// The address of a local is kept beyond its scope.
    AddressKept,
    /// A branch compares two values, and goes the way that leads to the crash.
    Compared {
        /// The first of them.
        left: Value,
        /// The second.
        right: Value,
    },
    /// A loop's condition lets it take the turn that leaves the object.
    LoopGoesOn,
    /// The tag that says what a union holds is set.
    TagSet,
    /// What was stored as a number is read as a pointer.
    ReadAsPointer,
    /// Memory is used that must not be.
    BadAccess {
        /// How.
        access: Access,
        /// The first bad byte.
        address: u64,
        /// How many bytes the whole access covers.
        length: Option<u64>,
        /// The object that the pointer was meant for.
        object: Option<Object>,
        /// The library function that made the access.
        function: Option<String>,
    },
    /// The allocator is handed a pointer that is no live block.
    BadRelease {
        /// Whether the block had been freed before.
        repeated: bool,
    },
    /// The allocator, the stack protector or a return runs into bytes that were overwritten.
    DamageFound,
    /// A division by zero.
    DividesByZero,
    /// The smallest integer is divided by -1.
    QuotientOverflows,
    /// The program stops itself, in the way that the finding's kind says.
    Stops,
    /// A helper's check fails on what this call handed it.
    FailsIn {
        /// The helper.
        function: String,
    },
    /// A call starts a turn of the recursion that uses up the stack.
    Recurses {
        /// The function by which the cycle is entered.
        function: String,
    },
    /// The recursion goes through this call too.
    CycleGoesThrough {
        /// The function that makes the call.
        function: String,
    },
    /// One frame is larger than the rest of the stack.
    FrameTooLarge,
    /// The stack runs out.
    StackEnds,
    /// A block is allocated, and its size is not known.
    AllocatedUnsized,
    /// Two threads use the same memory with nothing to order them, and this is one of the uses.
    Races,
    /// This call is on the exhausted stack many times over.
    RepeatsOnStack,
    /// The loop was still turning while a run that hit a limit was watched.
    StillLooping,
    /// The function was still calling itself while a run that hit a limit was watched.
    StillRecursing,
    /// The call did not return while a run that hit a limit was watched.
    StillWaiting,
    /// The harness's input, which the fuzzer hands over as constant, is changed.
    OverwritesInput,
    /// The fault shows here. Nothing says that it began here.
    Shows(Kind),
    /// The run ends.
    Ends(Manner),
    /// What a store of format 1 holds in place of a fact.
    Worded {
        /// The sentence.
        sentence: String,
        /// The step's value, as it was printed.
        value: Option<String>,
    },
}

/// An operation whose result can wrap around.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`, or a shift to the left.
    Multiply,
}

/// A number, read as the program's types or its use suggest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Value {
    /// A count, a size or anything else without a sign.
    Unsigned(u64),
    /// A number with a sign.
    Signed(i64),
    /// An address. Zero is null.
    Pointer(u64),
}

/// The object that a bad access was meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    /// Where it lives.
    pub storage: Storage,
    /// Its first byte.
    pub start: u64,
    /// Its size in bytes.
    pub size: u64,
    /// Whether it had been freed, or had gone out of scope.
    pub is_gone: bool,
}

/// Where an object lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Storage {
    /// A block from the allocator.
    Heap,
    /// A block from a pool of the program's own.
    Pool,
    /// A local variable.
    Stack,
    /// A global or static variable.
    Global,
    /// An array within a struct.
    Field,
}
