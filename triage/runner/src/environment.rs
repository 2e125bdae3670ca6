//! The environment of a run: the same every time, whatever Rootward's own is.

use crate::{Launch, Mode};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Defaults that the user may override. ASan also reads the UBSan and LSan variables, after its
/// own, so those hold as little as they can. With colours left to it, ASan asks the kernel about
/// its terminal hundreds of times in one report.
const SANITIZER_DEFAULTS: [(&str, &str); 5] = [
    (
        "ASAN_OPTIONS",
        "symbolize=0:abort_on_error=1:handle_abort=1:allocator_may_return_null=1:color=never",
    ),
    (
        "MSAN_OPTIONS",
        "symbolize=0:abort_on_error=1:allocator_may_return_null=1",
    ),
    ("TSAN_OPTIONS", "symbolize=0:halt_on_error=1"),
    ("UBSAN_OPTIONS", "symbolize=0"),
    ("LSAN_OPTIONS", "symbolize=0"),
];

/// A default that would undo an option of the user's, and what takes its place beside that option.
/// Suppressions match the names of functions, and a limit reports nothing if `malloc` may fail.
const YIELDING: [(&str, &str, &str); 3] = [
    ("suppressions=", "symbolize=0", "symbolize=1"),
    ("max_allocation_size_mb=", MAY_FAIL, MAY_NOT_FAIL),
    ("soft_rss_limit_mb=", MAY_FAIL, MAY_NOT_FAIL),
];
const MAY_FAIL: &str = "allocator_may_return_null=1";
const MAY_NOT_FAIL: &str = "allocator_may_return_null=0";

/// These come last, and beat the program's built-in options too. They decide where a report goes
/// and what it holds, and never whether there is one.
const WHOLE_REPORTS: &str = "log_path=stderr:log_exe_name=0:print_summary=1:\
                             stack_trace_format=DEFAULT:strip_path_prefix=:malloc_context_size=30";

/// The leak checker uses ptrace itself, so it cannot work under a tracer.
const NO_LEAK_CHECK: &str = "detect_leaks=0";

/// With restartable sequences the kernel writes the CPU's number into memory at any time.
const NO_RSEQ: &str = "glibc.pthread.rseq=0";

/// Within a fast `rep movs` or `rep stos`, Intel's watchpoints fire late by a varying amount.
const NO_FAST_STRINGS: &str = "glibc.cpu.x86_rep_movsb_threshold=0x7fffffffffffffff:\
                               glibc.cpu.x86_rep_stosb_threshold=0x7fffffffffffffff";

/// The values that a run gets from Rootward's own environment.
pub(crate) fn inherited_values() -> impl Iterator<Item = OsString> {
    let names = SANITIZER_DEFAULTS.into_iter().map(|(name, _)| name);
    names
        .chain(["LD_LIBRARY_PATH"])
        .filter_map(std::env::var_os)
}

pub(crate) fn build(
    launch: &Launch,
    home: &Path,
    mode: Mode,
    inherited: impl Fn(&str) -> Option<OsString>,
) -> BTreeMap<OsString, OsString> {
    let mut variables = BTreeMap::from([
        ("PATH".into(), PATH.into()),
        ("HOME".into(), home.into()),
        ("TMPDIR".into(), home.into()),
        ("LD_BIND_NOW".into(), "1".into()),
    ]);
    if let Some(libraries) = inherited("LD_LIBRARY_PATH") {
        variables.insert("LD_LIBRARY_PATH".into(), libraries);
    }
    variables.extend(launch.env.clone());

    let given = |name: &str| launch.env.get(OsStr::new(name)).cloned();
    // Separators pad a plain run to the same length, so that its stack lies where a traced one does.
    let leak_check = match mode {
        Mode::Traced => NO_LEAK_CHECK.to_owned(),
        Mode::Plain => ":".repeat(NO_LEAK_CHECK.len()),
    };
    let chosen = SANITIZER_DEFAULTS.map(|(name, _)| join([inherited(name), given(name)]));
    let chosen = join(chosen.map(Some)).to_string_lossy().into_owned();
    for (name, defaults) in SANITIZER_DEFAULTS {
        let defaults = match launch.allocations_may_fail {
            true => defaults.to_owned(),
            // The program's built-in options then decide.
            false => defaults.replace(MAY_FAIL, ""),
        };
        let defaults = (YIELDING
            .iter()
            .filter(|(option, ..)| chosen.contains(option)))
        .fold(defaults, |all, (_, old, new)| all.replace(old, new));
        let own = match name {
            "ASAN_OPTIONS" => Some("sleep_before_dying=0"),
            "UBSAN_OPTIONS" => Some("print_stacktrace=1"),
            "LSAN_OPTIONS" => Some(leak_check.as_str()),
            _ => None,
        };
        let layers = [
            Some(defaults.into()),
            inherited(name),
            given(name),
            Some(WHOLE_REPORTS.into()),
            own.map(OsString::from),
        ];
        variables.insert(name.into(), join(layers));
    }
    let tunables = join([
        Some(NO_FAST_STRINGS.into()),
        given("GLIBC_TUNABLES"),
        Some(NO_RSEQ.into()),
    ]);
    variables.insert("GLIBC_TUNABLES".into(), tunables);
    variables
}

/// Joins lists of options. Their readers let a later option override an earlier one.
fn join(layers: impl IntoIterator<Item = Option<OsString>>) -> OsString {
    let layers: Vec<OsString> = layers.into_iter().flatten().collect();
    layers.join(OsStr::new(":"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(mode: Mode) -> BTreeMap<OsString, OsString> {
        let mut launch = Launch::new("/bin/true");
        launch.env.insert("LSAN_OPTIONS".into(), "given=1".into());
        build(&launch, Path::new("/home"), mode, |_| Some("own=1".into()))
    }

    #[test]
    fn sanitizer_options_are_layered() {
        assert_eq!(
            variables(Mode::Traced)[OsStr::new("LSAN_OPTIONS")],
            *format!("symbolize=0:own=1:given=1:{WHOLE_REPORTS}:detect_leaks=0")
        );
    }

    #[test]
    fn plain_and_traced_environments_have_one_size() {
        let size = |mode| variables(mode).values().map(|v| v.len()).sum::<usize>();
        assert_eq!(size(Mode::Plain), size(Mode::Traced));
    }
}
