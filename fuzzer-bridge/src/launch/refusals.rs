//! What to do about each reason for which afl-fuzz gives up.

use super::StartError;
use super::child::plain;
use std::path::PathBuf;
use std::process::ExitStatus;

const REBUILD: &str =
    "build the target with afl-clang-fast or afl-gcc-fast, or with clang -fsanitize=fuzzer";
const RUN_BY_HAND: &str =
    "check that the target runs by itself on a seed, and was built by this release of AFL++";

/// Part of AFL++'s message, and the remedy. The first that matches counts.
const REMEDIES: &[(&str, &str)] = &[
    ("No instrumentation detected", REBUILD),
    ("is a shell script", REBUILD),
    ("is not an ELF binary", REBUILD),
    (
        "Pipe at the beginning of 'core_pattern'",
        "the system hands crashes to another program, which makes them look like hangs; as root, run `echo core >/proc/sys/kernel/core_pattern`, or accept that with AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1",
    ),
    (
        "Suboptimal CPU scaling governor",
        "as root, run `cpupower frequency-set -g performance`, or accept some loss of speed with AFL_SKIP_CPUFREQ=1",
    ),
    (
        "No more free CPU cores",
        "run fewer instances, or share cores with AFL_NO_AFFINITY=1",
    ),
    (
        "No usable test cases",
        "put at least one input that is not empty in the folder of seeds",
    ),
    (
        "at least one valid input seed",
        "add a seed that neither crashes nor hangs the target",
    ),
    (
        "All test cases time out",
        "add a seed that neither crashes nor hangs the target",
    ),
    (
        "results in a timeout",
        "remove that seed, or raise the limit with AFL++'s option -t",
    ),
    (
        "' is in use",
        "stop the other afl-fuzz, or choose another output folder",
    ),
    (
        "SAN_OPTIONS set without",
        "unset that variable, or add what AFL++ asks for",
    ),
    ("AFL_MAP_SIZE", "set AFL_MAP_SIZE to the size that it names"),
    ("Fork server", RUN_BY_HAND),
    ("Timeout while initializing fork server", RUN_BY_HAND),
];

pub fn explain(output: &str, status: ExitStatus, log: PathBuf) -> StartError {
    let reason = output.lines().map(plain).find_map(|line| {
        let marks = ["PROGRAM ABORT :", "SYSTEM ERROR :", "afl-fuzz: "];
        let (_, reason) = marks.iter().find_map(|mark| line.split_once(mark))?;
        Some(reason.trim().trim_end_matches(['!', '.']).to_owned())
    });
    let said = reason.unwrap_or_else(|| status.to_string());
    let known = REMEDIES.iter().find(|(words, _)| said.contains(words));
    StartError::Stopped {
        fuzzer: "afl-fuzz",
        remedy: known.map_or("check the options given to it", |(_, remedy)| remedy),
        said,
        log,
    }
}

#[cfg(test)]
mod tests {
    use super::super::{contains, find_program};
    use super::*;

    /// Some of them take a change to the system to provoke.
    #[test]
    fn every_refusal_is_one_that_afl_fuzz_can_print() {
        let afl_fuzz = find_program("afl-fuzz".as_ref()).expect("scripts/set-up installs AFL++");
        for (words, _) in REMEDIES {
            assert!(contains(&afl_fuzz, words.as_bytes()).unwrap(), "{words}");
        }
    }

    #[test]
    fn a_piped_core_pattern_gets_both_remedies_and_no_colours() {
        let output = "\x0f\x1b)B\x1b[?25h\x1b[0m\x1b[1;91m\n[-] PROGRAM ABORT : \x1b[0mPipe at the beginning of 'core_pattern'\x1b[1;91m\n";
        let message = explain(output, ExitStatus::default(), "log".into()).to_string();
        assert!(message.starts_with("afl-fuzz stopped: Pipe at the beginning of 'core_pattern'; "));
        assert!(message.contains("echo core >") && message.contains("MISSING_CRASHES=1"));
    }
}
