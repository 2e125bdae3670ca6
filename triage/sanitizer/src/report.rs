use crate::{Frame, SourceLocation};
use rootward_finding::Kind;
use std::ops::Range;

/// What a sanitizer or a language's runtime said about a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Who said it.
    pub tool: Tool,
    /// What went wrong.
    pub kind: Kind,
    /// The tool's name for it, free of anything that varies with the input: `heap-buffer-overflow`,
    /// `SEGV`, `panic`, or an uncaught exception's type.
    pub label: String,
    /// The tool's own words: the headline, the panic's message, the failed condition or `what()`.
    pub message: String,
    /// The bad access.
    pub access: Option<Access>,
    /// The heap block, global or local variable that the report names.
    pub region: Option<Range<u64>>,
    /// Where it went wrong, innermost first. A leak has none.
    pub stack: Vec<Frame>,
    /// Where the block was allocated, or the uninitialised value was created.
    pub allocated: Vec<Frame>,
    /// Where the block was freed.
    pub freed: Vec<Frame>,
    /// Where the other access of a data race was made.
    pub conflicting: Vec<Frame>,
    /// The line that the message itself names, as UBSan, panics and assertions do.
    pub location: Option<SourceLocation>,
    /// Whether a sanitizer's or a fuzzer's handler went on to report the abort after this message.
    pub is_confirmed: bool,
    /// The report as printed, without colours or the dump of shadow memory.
    pub text: String,
}

/// A bad memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Whether it is a write.
    pub write: bool,
    /// The first bad byte.
    pub address: u64,
    /// The size of the whole access.
    pub size: Option<u64>,
}

/// The author of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    /// AddressSanitizer.
    Address,
    /// LeakSanitizer.
    Leak,
    /// MemorySanitizer.
    Memory,
    /// ThreadSanitizer.
    Thread,
    /// UndefinedBehaviorSanitizer.
    Undefined,
    /// A sanitizer that is none of those.
    Unknown,
    /// libFuzzer's own limits and signal handlers.
    LibFuzzer,
    /// Rust's standard library.
    Rust,
    /// The C++ runtime's `terminate`.
    Cxx,
    /// A failed assertion, or glibc's checks of the heap, the stack and buffer sizes.
    Libc,
}

impl Tool {
    /// The name that the tool goes by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Address => "AddressSanitizer",
            Self::Leak => "LeakSanitizer",
            Self::Memory => "MemorySanitizer",
            Self::Thread => "ThreadSanitizer",
            Self::Undefined => "UndefinedBehaviorSanitizer",
            Self::Unknown => "a sanitizer",
            Self::LibFuzzer => "libFuzzer",
            Self::Rust => "Rust",
            Self::Cxx => "C++",
            Self::Libc => "libc",
        }
    }

    /// Whether it is part of every build in its language, unlike a sanitizer or fuzzer.
    pub fn is_runtime(self) -> bool {
        matches!(self, Self::Rust | Self::Cxx | Self::Libc)
    }
}

impl Report {
    pub(crate) fn new(tool: Tool, kind: Kind, label: &str, message: &str, headline: &str) -> Self {
        Self {
            tool,
            kind,
            label: label.to_owned(),
            message: message.trim().to_owned(),
            access: None,
            region: None,
            stack: Vec::new(),
            allocated: Vec::new(),
            freed: Vec::new(),
            conflicting: Vec::new(),
            location: None,
            is_confirmed: false,
            text: headline.to_owned(),
        }
    }

    /// Whether UBSan, or Rust's own check, found a null pointer.
    pub fn is_about_null(&self) -> bool {
        matches!(
            self.label.as_str(),
            "null-pointer-use" | "invalid-null-argument"
        ) || (self.kind == Kind::Panic && self.message.starts_with("null pointer dereference"))
    }

    /// Which of Rust's checks on arithmetic failed, in the compiler's own fixed words.
    pub fn arithmetic_check(&self) -> Option<&str> {
        let check = self.message.strip_prefix("attempt to ")?;
        let is_fixed = check.ends_with(" with overflow") || check.ends_with(" zero");
        (self.kind == Kind::Panic && is_fixed).then_some(check)
    }

    /// Whether that check is one for overflow.
    pub fn is_overflow(&self) -> bool {
        self.arithmetic_check()
            .is_some_and(|it| it.ends_with(" with overflow"))
    }

    /// Whether the bytes were poisoned by the program itself, as a pool of its own does.
    pub fn is_about_pool(&self) -> bool {
        self.label == "use-after-poison"
    }

    /// Whether libFuzzer found its input changed when the harness returned.
    pub fn is_about_const_input(&self) -> bool {
        self.label == "overwrites-const-input"
    }

    /// Whether it says only that the process ended, by a signal or by a call of `exit`.
    pub fn is_bare_ending(&self) -> bool {
        self.is_signal() || self.label == "fuzz-target-exited"
    }

    /// Whether a handler merely describes a signal that would have ended any build.
    pub fn is_signal(&self) -> bool {
        let signals = ["SEGV", "BUS", "FPE", "ILL", "ABRT", "TRAP"];
        let label = self.label.as_str();
        signals.contains(&label) || matches!(label, "stack-overflow" | "deadly-signal")
    }

    /// Whether a sanitizer caught a bad use of memory that another build might have survived.
    pub fn is_memory_error(&self) -> bool {
        matches!(self.tool, Tool::Address | Tool::Memory)
            && !self.is_signal()
            && self.kind != Kind::OutOfMemory
    }

    /// Whether the program may run on after this report, and even exit with status 0.
    pub fn is_survivable(&self) -> bool {
        matches!(self.tool, Tool::Undefined | Tool::Thread | Tool::Leak)
            && !self.is_signal()
            && self.kind != Kind::OutOfMemory
    }
}
