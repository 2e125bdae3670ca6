//! Parses the real reports that `capture.sh` recorded, whole and damaged.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rootward_finding::Kind::{self, *};
use rootward_sanitizer::{Access, Frame, Report, Tool, parse};
use std::fs;
use std::path::Path;

/// Each report's tool, kind and label, and the line of the first frame in the program or else of
/// the message.
#[rustfmt::skip]
const EXPECTED: &[(&str, Tool, Kind, &str, Option<u32>)] = &[
    ("gcc-asan-heap-overflow", Tool::Address, OutOfBounds, "heap-buffer-overflow", Some(25)),
    ("clang-asan-heap-overflow", Tool::Address, OutOfBounds, "heap-buffer-overflow", Some(25)),
    ("gcc-asan-heap-underflow", Tool::Address, OutOfBounds, "heap-buffer-overflow", Some(26)),
    ("clang-asan-heap-underflow", Tool::Address, OutOfBounds, "heap-buffer-overflow", Some(26)),
    ("clang-asan-straddle", Tool::Address, OutOfBounds, "heap-buffer-overflow", Some(27)),
    ("clang-asan-memcpy", Tool::Address, OutOfBounds, "heap-buffer-overflow", Some(28)),
    ("clang-asan-overlap", Tool::Address, Other, "memcpy-param-overlap", Some(29)),
    ("clang-asan-negative-size", Tool::Address, OutOfBounds, "negative-size-param", Some(30)),
    ("gcc-asan-stack-overflow", Tool::Address, OutOfBounds, "stack-buffer-overflow", Some(31)),
    ("gcc-asan-global-overflow", Tool::Address, OutOfBounds, "global-buffer-overflow", Some(32)),
    ("clang-asan-global-overflow", Tool::Address, OutOfBounds, "global-buffer-overflow", Some(32)),
    ("gcc-asan-use-after-free", Tool::Address, UseAfterFree, "heap-use-after-free", Some(33)),
    ("clang-asan-use-after-free", Tool::Address, UseAfterFree, "heap-use-after-free", Some(33)),
    ("gcc-asan-raw", Tool::Address, UseAfterFree, "heap-use-after-free", None),
    ("clang-asan-raw", Tool::Address, UseAfterFree, "heap-use-after-free", None),
    ("gcc-asan-double-free", Tool::Address, DoubleFree, "double-free", Some(13)),
    ("clang-asan-double-free", Tool::Address, DoubleFree, "double-free", Some(13)),
    ("gcc-asan-bad-free", Tool::Address, InvalidFree, "bad-free", Some(13)),
    ("clang-asan-use-after-scope", Tool::Address, UseAfterScope, "stack-use-after-scope", Some(36)),
    ("clang-asan-use-after-return", Tool::Address, UseAfterScope, "stack-use-after-return", Some(37)),
    ("gcc-asan-null", Tool::Address, NullDereference, "SEGV", Some(38)),
    ("clang-asan-null", Tool::Address, NullDereference, "SEGV", Some(38)),
    ("gcc-asan-wild", Tool::Address, WildPointer, "SEGV", Some(39)),
    ("clang-asan-call", Tool::Address, NullDereference, "SEGV", Some(67)),
    ("clang-asan-divide", Tool::Address, DivisionByZero, "FPE", Some(41)),
    ("gcc-asan-recursion", Tool::Address, StackExhaustion, "stack-overflow", Some(14)),
    ("gcc-asan-too-big", Tool::Address, OutOfMemory, "allocation-size-too-big", Some(12)),
    ("clang-asan-too-big", Tool::Address, OutOfMemory, "allocation-size-too-big", Some(12)),
    ("cxx-asan-method", Tool::Address, OutOfBounds, "heap-buffer-overflow", Some(10)),
    ("cxx-asan-mismatch", Tool::Address, InvalidFree, "alloc-dealloc-mismatch", Some(21)),
    ("gcc-asan-leak", Tool::Leak, Leak, "memory-leak", None),
    ("clang-asan-leak", Tool::Leak, Leak, "memory-leak", None),
    ("gcc-ubsan-signed-overflow", Tool::Undefined, UndefinedBehavior, "signed-integer-overflow", Some(46)),
    ("clang-ubsan-signed-overflow", Tool::Undefined, UndefinedBehavior, "signed-integer-overflow", Some(46)),
    ("gcc-ubsan-stack", Tool::Undefined, UndefinedBehavior, "out-of-bounds-index", Some(32)),
    ("clang-ubsan-stack", Tool::Undefined, UndefinedBehavior, "out-of-bounds-index", Some(32)),
    ("clang-ubsan-null", Tool::Undefined, NullDereference, "SEGV", Some(38)),
    ("msan-heap", Tool::Memory, UninitializedValue, "use-of-uninitialized-value", Some(47)),
    ("msan-local", Tool::Memory, UninitializedValue, "use-of-uninitialized-value", Some(48)),
    ("gcc-tsan-race", Tool::Thread, Other, "data-race", Some(15)),
    ("clang-tsan-race", Tool::Thread, Other, "data-race", Some(15)),
    ("clang-tsan-raw", Tool::Thread, Other, "data-race", None),
    ("fuzzer-assert", Tool::Libc, Assertion, "assertion", Some(50)),
    ("fuzzer-big", Tool::LibFuzzer, OutOfMemory, "out-of-memory", Some(12)),
    ("fuzzer-exit", Tool::LibFuzzer, Abort, "fuzz-target-exited", Some(62)),
    ("fuzzer-hang", Tool::LibFuzzer, Timeout, "timeout", Some(53)),
    ("glibc-assert", Tool::Libc, Assertion, "assertion", Some(50)),
    ("glibc-bad-free", Tool::Libc, InvalidFree, "malloc", None),
    ("glibc-double-free", Tool::Libc, DoubleFree, "malloc", None),
    ("glibc-top-size", Tool::Libc, HeapCorruption, "malloc", None),
    ("glibc-smash", Tool::Libc, StackSmash, "stack-protector", None),
    ("fortify-smash", Tool::Libc, OutOfBounds, "fortify", None),
    ("libstdc++-at", Tool::Cxx, UncaughtException, "std::out_of_range", None),
    ("libc++-at", Tool::Cxx, UncaughtException, "std::out_of_range", None),
    ("libstdc++-throw", Tool::Cxx, UncaughtException, "shapes::Error<int>", None),
    ("libc++-throw", Tool::Cxx, UncaughtException, "shapes::Error<int>", None),
    ("libstdc++-terminate", Tool::Cxx, Abort, "terminate", None),
    ("libstdc++-index", Tool::Libc, Assertion, "assertion", Some(1123)),
    ("rust-index", Tool::Rust, Panic, "panic", Some(14)),
    ("rust-backtrace", Tool::Rust, Panic, "panic", Some(14)),
    ("rust-cannot-unwind", Tool::Rust, Panic, "panic", Some(8)),
    ("rust-allocation", Tool::Rust, OutOfMemory, "allocation-failure", None),
    ("rust-recursion", Tool::Rust, StackExhaustion, "stack-overflow", None),
];

fn text(name: &str) -> String {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reports");
    fs::read_to_string(folder.join(format!("{name}.txt"))).unwrap()
}

fn report(name: &str) -> Report {
    parse(&text(name)).unwrap_or_else(|| panic!("no report in {name}"))
}

/// The lines of the frames that lie in the test's own programs.
fn lines(stack: &[Frame]) -> Vec<u32> {
    let locations = stack.iter().filter_map(|frame| frame.location.as_ref());
    let own = locations.filter(|location| location.file.contains("faults."));
    own.map(|location| location.line).collect()
}

#[test]
fn every_report_is_classified_and_placed() {
    for &(name, tool, kind, label, line) in EXPECTED {
        let report = report(name);
        let named = report.location.map(|location| location.line);
        let found = lines(&report.stack).first().copied().or(named);
        let found = (report.tool, report.kind, report.label.as_str(), found);
        assert_eq!(found, (tool, kind, label, line), "{name}");
    }
}

#[test]
fn a_blocks_history_is_kept_apart_from_the_access() {
    for name in ["gcc-asan-use-after-free", "clang-asan-use-after-free"] {
        let report = report(name);
        assert_eq!(lines(&report.stack), [33, 67]);
        assert_eq!(lines(&report.freed), [13, 33, 67]);
        assert_eq!(lines(&report.allocated), [12, 22, 67]);
    }
    assert_eq!(lines(&report("gcc-asan-leak").allocated), [12, 45, 67]);
    assert_eq!(lines(&report("msan-heap").allocated), [12, 22, 67]);
    assert_eq!(lines(&report("msan-local").allocated), [19]);
    assert_eq!(lines(&report("gcc-asan-stack-overflow").stack), [31, 67]);
    assert_eq!(lines(&report("gcc-tsan-race").stack).last(), Some(&67));
    let race = report("clang-tsan-raw");
    assert_eq!((race.stack.len(), race.conflicting.len()), (2, 4));
}

#[test]
fn an_access_is_placed_at_its_first_bad_byte() {
    for (name, write, size, offset, object) in [
        ("gcc-asan-heap-overflow", true, 1, 16, 16),
        ("clang-asan-heap-underflow", false, 1, -4, 16),
        ("clang-asan-straddle", false, 8, 12, 12),
        ("clang-asan-memcpy", true, 20, 16, 16),
        ("gcc-asan-global-overflow", false, 4, 16, 16),
        ("gcc-asan-stack-overflow", true, 4, 16, 16),
        ("clang-asan-raw", false, 1, 4, 16),
    ] {
        let report = report(name);
        let region = report.region.unwrap();
        let expected = Access {
            write,
            address: region.start.wrapping_add_signed(offset),
            size: Some(size),
        };
        assert_eq!(report.access, Some(expected), "{name}");
        assert_eq!(region.end - region.start, object, "{name}");
    }
    let null = report("gcc-asan-null").access.unwrap();
    assert_eq!((null.write, null.address), (true, 16));
    assert_eq!(report("gcc-asan-wild").access, None);
}

#[test]
fn raw_frames_give_module_and_offset() {
    for (name, module) in [
        ("gcc-asan-raw", "/build/gcc-asan"),
        ("clang-asan-raw", "/build/clang-asan"),
        ("clang-tsan-raw", "clang-tsan"),
    ] {
        let report = report(name);
        let frame = &report.stack[0];
        assert_eq!(frame.module.as_deref(), Some(Path::new(module)));
        assert_eq!((&frame.function, &frame.location), (&None, &None));
        let printed = format!("({module}+{:#x})", frame.offset.unwrap());
        assert!(report.text.contains(&printed) && !report.text.contains('\x1b'));
    }
}

#[test]
fn signatures_and_paths_may_hold_spaces() {
    let method = report("cxx-asan-method").stack.remove(0).function.unwrap();
    assert_eq!(method, "shapes::Grid::operator()(int, char const*) const");

    let (_, frame) = Frame::parse("  #1 0x10 in f(int, long) /my files/a b.cc:3:9").unwrap();
    assert_eq!(frame.function.unwrap(), "f(int, long)");
    assert_eq!(frame.location.unwrap().file, "/my files/a b.cc");

    let (_, frame) = Frame::parse("  #1 0x10 in f(int) (/my (old) files/a+b+0x2a)").unwrap();
    assert_eq!(frame.function.unwrap(), "f(int)");
    assert_eq!(frame.module.unwrap(), Path::new("/my (old) files/a+b"));
}

#[test]
fn messages_are_the_runtimes_own_words() {
    for (name, message) in [
        ("glibc-assert", "four < 4 && \"four: too big\""),
        ("libc++-at", "vector"),
        ("rust-cannot-unwind", "first line\nsecond line"),
    ] {
        assert_eq!(report(name).message, message);
    }
    assert!(report("libstdc++-at").message.starts_with("vector::_M_r"));
}

#[test]
fn panics_before_rust_1_73_are_read() {
    let old = "thread 'main' panicked at 'it's 'a', b\nand c', src/a.rs:3:9\nmore output\n";
    let report = parse(old).unwrap();
    assert_eq!(report.message, "it's 'a', b\nand c");
    assert_eq!(report.location.unwrap().line, 3);
}

#[test]
fn the_report_that_explains_the_end_is_chosen() {
    for (first, second, kind) in [
        (
            "gcc-ubsan-signed-overflow",
            "gcc-asan-null",
            NullDereference,
        ),
        (
            "gcc-ubsan-signed-overflow",
            "gcc-asan-leak",
            UndefinedBehavior,
        ),
        (
            "gcc-asan-heap-overflow",
            "gcc-asan-double-free",
            OutOfBounds,
        ),
        ("gcc-asan-heap-overflow", "glibc-assert", OutOfBounds),
        ("rust-index", "gcc-asan-leak", Panic),
        ("rust-index", "gcc-asan-null", NullDereference),
    ] {
        let output = text(first) + &text(second);
        assert_eq!(parse(&output).unwrap().kind, kind, "{first}, {second}");
    }
}

#[test]
fn a_programs_own_complaints_are_no_report() {
    for output in [
        "",
        "ERROR: bad header\n#1 of 3\n",
        "a.lua:3: runtime error: division by zero\n",
        "==7==WARNING: AddressSanitizer failed to allocate 0x400000000000 bytes\n",
    ] {
        assert_eq!(parse(output), None, "{output}");
    }
}

fn any_report() -> impl Strategy<Value = String> {
    prop::sample::select(EXPECTED).prop_map(|(name, ..)| text(name))
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(500)
    })]

    #[test]
    fn cutting_a_report_off_only_shortens_its_stacks(text in any_report(), cut: prop::sample::Index) {
        let whole = parse(&text).unwrap();
        let Some(part) = parse(&text[..cut.index(text.len())]) else { return Ok(()) };
        for (part, whole) in [
            (part.stack, whole.stack),
            (part.allocated, whole.allocated),
            (part.freed, whole.freed),
        ] {
            let complete = part.split_last().map_or(&[][..], |(_, complete)| complete);
            prop_assert!(whole.starts_with(complete));
        }
    }

    #[test]
    fn other_output_among_a_sanitizers_lines_changes_nothing(
        text in any_report().prop_filter("a sanitizer's", |text| text.contains("Sanitizer:")),
        noise in prop::collection::vec((any::<prop::sample::Index>(), "[a-z0-9 é]{0,30}"), 0..20),
    ) {
        let mut lines: Vec<&str> = text.lines().collect();
        for (at, line) in &noise {
            lines.insert(at.index(lines.len()), line);
        }
        let bare = |text: &str| parse(text).map(|report| Report { text: String::new(), ..report });
        prop_assert_eq!(bare(&lines.join("\n")), bare(&text));
    }

    #[test]
    fn spliced_reports_keep_regions_in_order_and_never_panic(
        first in any_report(),
        second in any_report(),
        splices in prop::collection::vec(
            (any::<[prop::sample::Index; 2]>(), 0..80_usize, "(é|\n|\\(|:|f{16}|9{19}|\x1b\\[)?"),
            1..30,
        ),
    ) {
        let mut bytes = first.into_bytes();
        for ([to, from], length, extra) in splices {
            let piece = second.bytes().skip(from.index(second.len())).take(length);
            let to = to.index(bytes.len());
            bytes.splice(to..to, piece.chain(extra.bytes()));
        }
        let region = parse(&String::from_utf8_lossy(&bytes)).and_then(|report| report.region);
        prop_assert!(region.is_none_or(|region| region.start <= region.end));
    }
}
