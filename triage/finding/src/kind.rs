use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What went wrong.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// A null pointer was used.
    NullDereference,
    /// A pointer to nothing was used.
    WildPointer,
    /// An access fell outside its object.
    OutOfBounds,
    /// A block was used after it was freed or moved.
    UseAfterFree,
    /// A block was freed twice.
    DoubleFree,
    /// Something that is no block was freed.
    InvalidFree,
    /// A local variable was used after its scope ended.
    UseAfterScope,
    /// The allocator found its records damaged.
    HeapCorruption,
    /// A canary or return address was overwritten.
    StackSmash,
    /// A value was used before it was set.
    UninitializedValue,
    /// An assertion failed.
    Assertion,
    /// The program aborted or trapped by its own choice.
    Abort,
    /// Rust code panicked.
    Panic,
    /// Nothing caught a C++ exception.
    UncaughtException,
    /// An integer division had no result.
    DivisionByZero,
    /// The stack ran out.
    StackExhaustion,
    /// UBSan reported it.
    UndefinedBehavior,
    /// A block was never freed.
    Leak,
    /// The run went past its memory limit, or asked for more than there is.
    OutOfMemory,
    /// The run went past its time limit.
    Timeout,
    /// Any other fatal signal or report.
    Other,
}

impl Kind {
    /// Kinds by a part of the label that a sanitizer gives an error. The first match counts.
    pub const LABELS: &[(&str, Self)] = &[
        ("stack-use-after-", Self::UseAfterScope),
        ("use-after-", Self::UseAfterFree),
        ("double-free", Self::DoubleFree),
        ("bad-free", Self::InvalidFree),
        ("-mismatch", Self::InvalidFree),
        ("buffer-overflow", Self::OutOfBounds),
        ("buffer-underflow", Self::OutOfBounds),
        ("container-overflow", Self::OutOfBounds),
        ("intra-object-overflow", Self::OutOfBounds),
        ("negative-size-param", Self::OutOfBounds),
        ("unknown-crash", Self::OutOfBounds),
        ("stack-overflow", Self::StackExhaustion),
        ("alloc-overflow", Self::OutOfMemory),
        ("reallocarray-overflow", Self::OutOfMemory),
        ("allocation-size-too-big", Self::OutOfMemory),
        ("out-of-memory", Self::OutOfMemory),
        ("rss-limit-exceeded", Self::OutOfMemory),
        ("use-of-uninitialized-value", Self::UninitializedValue),
        ("memory-leak", Self::Leak),
        ("timeout", Self::Timeout),
        ("SEGV", Self::WildPointer),
        ("BUS", Self::WildPointer),
        ("FPE", Self::DivisionByZero),
        ("ABRT", Self::Abort),
        ("ILL", Self::Abort),
        ("TRAP", Self::Abort),
        ("fuzz-target-exited", Self::Abort),
    ];

    /// Whether it is a bad use of memory, and not a check or a limit that the program fails.
    pub fn is_about_memory(self) -> bool {
        use Kind::*;
        matches!(
            self,
            NullDereference
                | WildPointer
                | OutOfBounds
                | UseAfterFree
                | DoubleFree
                | InvalidFree
                | UseAfterScope
                | HeapCorruption
                | StackSmash
                | UninitializedValue
                | StackExhaustion
        )
    }

    /// The kind's name. Signatures hold it, so it never changes.
    pub fn words(self) -> &'static str {
        match self {
            Self::NullDereference => "null dereference",
            Self::WildPointer => "wild pointer",
            Self::OutOfBounds => "out-of-bounds access",
            Self::UseAfterFree => "use after free",
            Self::DoubleFree => "double free",
            Self::InvalidFree => "invalid free",
            Self::UseAfterScope => "use after scope",
            Self::HeapCorruption => "heap corruption",
            Self::StackSmash => "smashed stack",
            Self::UninitializedValue => "uninitialised value",
            Self::Assertion => "failed assertion",
            Self::Abort => "abort",
            Self::Panic => "panic",
            Self::UncaughtException => "uncaught exception",
            Self::DivisionByZero => "division by zero",
            Self::StackExhaustion => "stack exhaustion",
            Self::UndefinedBehavior => "undefined behaviour",
            Self::Leak => "memory leak",
            Self::OutOfMemory => "out of memory",
            Self::Timeout => "timeout",
            Self::Other => "crash",
        }
    }
}
