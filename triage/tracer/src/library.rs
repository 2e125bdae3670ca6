//! Library routines that are understood by what they do, not instruction by instruction.
//!
//! Their code differs with the processor and the release, and says nothing about a bug. These are
//! the standard's names and the compilers'. A program's own helpers are known by behaviour alone.

use rootward_x86::Reg;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// What a routine does. `library.txt` says what its arguments mean for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Copies a counted run of bytes.
    Copy,
    /// Sets one.
    Fill,
    /// Writes an amount that its arguments do not tell.
    Produce,
    /// Reads memory, and returns a number.
    Scan,
    /// Reads memory to send it out.
    Print,
    /// Returns null or a pointer into its argument.
    Find,
    /// Returns the number that a text spells.
    Parse,
    /// Returns a new block.
    Allocate,
    /// Returns a new block of zeros.
    Zeroed,
    /// Gives a block another size, and may move it.
    Resize,
    /// Frees a block.
    Release,
    /// Tells ASan that the program's own pool hands out these bytes.
    Unpoison,
    /// Tells it that the pool has them back.
    Poison,
    /// Never returns.
    Die,
    /// Throws an exception, or starts a panic.
    Raise,
    /// Goes on unwinding.
    Resume,
    /// AddressSanitizer's report. Its first argument, if it has one, is the bad address.
    MemoryReport,
    /// UndefinedBehaviorSanitizer's report. Its second and third arguments are the operands.
    UndefinedReport,
    /// Tells a fuzzer what the program did, and changes nothing in it.
    Coverage,
}

/// A routine, and which arguments play which part in its role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Routine {
    /// Its name as callers write it.
    pub name: &'static str,
    /// What it does.
    pub role: Role,
    /// The destination, or the first thing that it reads.
    pub first: Option<Reg>,
    /// The source, or the second thing that it reads, or a factor of its size.
    pub second: Option<Reg>,
    /// The length or the size.
    pub length: Option<Reg>,
}

static ROUTINES: LazyLock<FxHashMap<&str, Routine>> = LazyLock::new(|| {
    let lines = include_str!("library.txt").lines();
    lines.filter_map(parse).flatten().collect()
});

fn parse(line: &'static str) -> Option<impl Iterator<Item = (&'static str, Routine)>> {
    let mut words = line.split_whitespace();
    let role = match words.next()? {
        "copy" => Role::Copy,
        "fill" => Role::Fill,
        "produce" => Role::Produce,
        "scan" => Role::Scan,
        "print" => Role::Print,
        "find" => Role::Find,
        "parse" => Role::Parse,
        "allocate" => Role::Allocate,
        "zeroed" => Role::Zeroed,
        "resize" => Role::Resize,
        "release" => Role::Release,
        "unpoison" => Role::Unpoison,
        "poison" => Role::Poison,
        "die" => Role::Die,
        "raise" => Role::Raise,
        "resume" => Role::Resume,
        _ => return None,
    };
    let mut argument = || Some(*Reg::ARGUMENTS.get(words.next()?.parse::<usize>().ok()?)?);
    let (first, second, length) = (argument(), argument(), argument());
    Some(words.map(move |symbol| {
        let name = match symbol.get(..2) {
            Some("Zn") => "operator new",
            Some("Zd") => "operator delete",
            _ => symbol,
        };
        let routine = Routine {
            name,
            role,
            first,
            second,
            length,
        };
        (symbol, routine)
    }))
}

fn plain_name(linkage_name: &str) -> &str {
    const PREFIXES: [&str; 8] = [
        "interceptor_trampoline_",
        "interceptor_",
        "asan_",
        "msan_",
        "libc_",
        "isoc99_",
        "isoc23_",
        "GI_",
    ];
    let mut name = linkage_name.trim_start_matches('_');
    while let Some(rest) = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)) {
        name = rest.trim_start_matches('_');
    }
    let suffixes = ["_chk", "_unlocked"].iter();
    let mut shortened = suffixes.filter_map(|suffix| name.strip_suffix(suffix));
    shortened.next().unwrap_or(name)
}

/// The routine with this linkage name.
pub fn routine(linkage_name: &str) -> Option<Routine> {
    let starts = |prefix| linkage_name.starts_with(prefix);
    let (role, first) = if starts("__asan_report_") {
        (Role::MemoryReport, Some(Reg::ARGUMENTS[0]))
    } else if linkage_name == "__asan_on_error" {
        (Role::MemoryReport, None)
    } else if starts("__ubsan_handle_") && !linkage_name.contains("cache_miss") {
        (Role::UndefinedReport, None)
    } else if starts("__sanitizer_cov_trace_") && !linkage_name.ends_with("_init") {
        (Role::Coverage, None)
    } else if starts("_R") && linkage_name.ends_with("rust_begin_unwind") {
        (Role::Raise, None)
    } else if starts("__msan_warning") || (starts("_ZSt") && linkage_name.contains("__throw_")) {
        (Role::Die, None)
    } else {
        return ROUTINES.get(plain_name(linkage_name)).copied();
    };
    Some(Routine {
        name: "the runtime",
        role,
        first,
        second: None,
        length: None,
    })
}

impl Role {
    /// Whether it makes a block.
    pub fn allocates(self) -> bool {
        matches!(self, Self::Allocate | Self::Zeroed | Self::Resize)
    }

    /// Whether it is part of the allocator.
    pub fn manages_heap(self) -> bool {
        self.allocates() || self == Self::Release
    }

    /// Whether its arguments and its result tell all that it did.
    pub fn is_understood(self) -> bool {
        use Role::{Copy, Fill, Find, Parse, Poison, Scan, Unpoison};
        self.manages_heap() || matches!(self, Copy | Fill | Find | Parse | Scan | Poison | Unpoison)
    }

    /// Whether it writes through its first pointer.
    pub fn writes(self) -> bool {
        matches!(self, Self::Copy | Self::Fill | Self::Produce)
    }

    /// Whether a sanitizer calls it on finding a fault.
    pub fn is_report(self) -> bool {
        matches!(self, Self::MemoryReport | Self::UndefinedReport)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_table_is_understood() {
        let lines = include_str!("library.txt").lines();
        for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let has_names = parse(line).is_some_and(|mut names| names.next().is_some());
            assert!(has_names, "{line}");
        }
    }

    #[test]
    fn variants_of_a_routine_share_its_role() {
        let role = |name| routine(name).map(|it| it.role);
        for name in ["memcpy", "__memcpy_chk", "___interceptor_memcpy"] {
            assert_eq!(role(name), Some(Role::Copy), "{name}");
        }
        assert_eq!(role("__stack_chk_fail"), Some(Role::Die));
        assert_eq!(role("list_free"), None);
    }
}
