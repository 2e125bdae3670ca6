//! What a file's name says about it. Names are bytes, as they need not be UTF-8.

use bstr::ByteSlice;
use std::str::FromStr;

/// What an instance of AFL++ has in its folder. Rootward lays libFuzzer's finds out likewise.
pub const STATS: &str = "fuzzer_stats";
pub const SETUP: &str = "fuzzer_setup";
pub const QUEUE: &str = "queue";
pub const CRASHES: &str = "crashes";
pub const HANGS: &str = "hangs";

const SHA1_DIGITS: usize = 40;
const LIBFUZZER_PREFIXES: [&[u8]; 5] = [
    b"crash-",
    b"leak-",
    b"oom-",
    b"timeout-",
    b"minimized-from-",
];
/// Endings of the reports that fuzzers and triage tools leave beside an input.
const REPORT_SUFFIXES: [&[u8]; 6] = [
    b".log",
    b".txt",
    b".core",
    b".metadata",
    b".casrep",
    b".summary",
];

/// Whether some fuzzer gives this name to a crash, and to nothing else in a folder of crashes.
pub fn is_crash(name: &[u8]) -> bool {
    is_afl_entry(name)
        || is_libfuzzer_crash(name)
        || is_honggfuzz_crash(name)
        || name.starts_with(b"clusterfuzz-testcase-")
}

/// `id:000012,sig:11,…`, or `id_000012…` where colons are not allowed.
pub fn is_afl_entry(name: &[u8]) -> bool {
    matches!(name, [b'i', b'd', b':' | b'_', digit, ..] if digit.is_ascii_digit())
}

/// `crash-SHA1` and the like, after any `-artifact_prefix`.
pub fn is_libfuzzer_crash(name: &[u8]) -> bool {
    before_sha1(name).is_some_and(|rest| LIBFUZZER_PREFIXES.iter().any(|p| rest.ends_with(p)))
}

/// `SIGSEGV.PC.….fuzz`, where an option can change the extension.
pub fn is_honggfuzz_crash(name: &[u8]) -> bool {
    name.starts_with(b"SIG") && (name.ends_with(b".fuzz") || name.contains_str(".PC."))
}

/// libFuzzer names its corpus this way, and AFL++ can name its crashes so.
pub fn is_sha1(name: &[u8]) -> bool {
    before_sha1(name).is_some_and(<[u8]>::is_empty)
}

/// A log that shows that libFuzzer or honggfuzz worked in the folder.
pub fn is_fuzzer_log(name: &[u8]) -> bool {
    let job = name
        .strip_prefix(b"fuzz-")
        .and_then(|rest| rest.strip_suffix(b".log"));
    name == b"HONGGFUZZ.REPORT.TXT" || job.is_some_and(|n| n.iter().all(u8::is_ascii_digit))
}

/// Whether a fuzzer wrote this file as something other than a crash. `exists` tests a neighbour.
pub fn is_note(name: &[u8], exists: impl Fn(&[u8]) -> bool) -> bool {
    // Only the neighbour tells a report from a crash that was saved with the extension `.txt`.
    let reports_on_neighbour = REPORT_SUFFIXES
        .iter()
        .filter_map(|suffix| name.strip_suffix(*suffix))
        .any(|input| (is_crash(input) || is_sha1(input)) && exists(input));
    reports_on_neighbour
        || is_fuzzer_log(name)
        || name.starts_with(b"RECORD:")
        || name.starts_with(b"RECORD_")
        || name.ends_with(b".honggfuzz.cov")
        || (is_afl_entry(name) && name.ends_with(b".log"))
        || before_sha1(name).is_some_and(|rest| rest.ends_with(b"slow-unit-"))
}

/// A folder in which a fuzzer keeps its crashes. AFL++ adds a date to the name when it resumes.
pub fn is_crash_folder(name: &[u8]) -> bool {
    name.starts_with(CRASHES.as_bytes())
        || matches!(name, b"artifacts" | b"solutions" | b"objectives")
}

/// A folder in which a fuzzer keeps the inputs that it mutates.
pub fn is_queue_folder(name: &[u8]) -> bool {
    name == QUEUE.as_bytes() || name == b"corpus"
}

pub fn number<T: FromStr>(digits: &[u8]) -> Option<T> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn before_sha1(name: &[u8]) -> Option<&[u8]> {
    let (rest, digest) = name.split_at(name.len().checked_sub(SHA1_DIGITS)?);
    digest.iter().all(u8::is_ascii_hexdigit).then_some(rest)
}
