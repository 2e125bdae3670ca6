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
    ("UBSAN_OPTIONS", "symbolize=0:print_stacktrace=1"),
    ("LSAN_OPTIONS", "symbolize=0"),
];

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
    for (name, defaults) in SANITIZER_DEFAULTS {
        let forced = (name == "LSAN_OPTIONS").then(|| leak_check.as_str().into());
        let layers = [Some(defaults.into()), inherited(name), given(name), forced];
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
            "symbolize=0:own=1:given=1:detect_leaks=0"
        );
    }

    #[test]
    fn plain_and_traced_environments_have_one_size() {
        let size = |mode| variables(mode).values().map(|v| v.len()).sum::<usize>();
        assert_eq!(size(Mode::Plain), size(Mode::Traced));
    }
}
