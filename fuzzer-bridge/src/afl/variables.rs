//! What AFL++ sets in its target's environment.

use super::notes;
use crate::PRELOAD;
use crate::hook::INHERITED;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// From `fuzzer_setup`. `folders` are the fuzzer's likely working directories.
pub fn of_target(setup: &[u8], folders: &[PathBuf]) -> Vec<(OsString, OsString)> {
    let (mut variables, mut explicit) = (BTreeMap::new(), Vec::new());
    for (name, value) in notes::setup_variables(setup) {
        match name.as_bytes() {
            b"AFL_PRELOAD" => drop(variables.insert(PRELOAD.into(), value)),
            b"AFL_TARGET_ENV" => {
                explicit = shlex::bytes::split(value.as_bytes()).unwrap_or_default();
            }
            bytes if bytes.ends_with(b"SAN_OPTIONS") || is_for_dislocator(bytes) => {
                variables.insert(name, value);
            }
            _ => {}
        }
    }
    variables.extend(explicit.iter().filter_map(|word| notes::assignment(word)));
    if let Some(list) = variables.get_mut(OsStr::new(PRELOAD)) {
        *list = locate_all(list, folders);
    }
    variables.retain(|name, value| !value.is_empty() && !steers_loader(name.as_bytes()));
    variables.into_iter().collect()
}

/// libdislocator is the allocator that comes with AFL++.
fn is_for_dislocator(name: &[u8]) -> bool {
    let rest = name.strip_prefix(b"AFL_LD_");
    name == b"AFL_ALIGNED_ALLOC"
        || matches!(rest, Some(b"LIMIT_MB" | b"HARD_FAIL" | b"NO_CALLOC_OVER"))
}

/// The loader lists a build's libraries outside the sandbox. `LD_AUDIT` would make it run code
/// there, and `LD_DEBUG_OUTPUT` write a file.
fn steers_loader(name: &[u8]) -> bool {
    let is_harmless = name == PRELOAD.as_bytes() || name == b"LD_LIBRARY_PATH";
    (name.starts_with(b"LD_") && !is_harmless) || name == b"GLIBC_TUNABLES"
}

fn locate_all(list: &OsStr, folders: &[PathBuf]) -> OsString {
    let names = list.as_bytes().split(|byte| b": ".contains(byte));
    let locate = |name: &[u8]| {
        let searched = folders.iter().filter(|_| name.contains(&b'/'));
        let name = OsStr::from_bytes(name);
        let found = searched.map(|it| it.join(name)).find(|it| it.is_file());
        found.map_or_else(
            || name.into(),
            |it| PathBuf::from_iter(it.components()).into(),
        )
    };
    // A descriptor, as of the guards' library, ended with the fuzzer.
    let is_lasting = |it: &&[u8]| !it.is_empty() && !it.starts_with(INHERITED.as_bytes());
    let paths: Vec<OsString> = names.filter(is_lasting).map(locate).collect();
    paths.join(OsStr::new(":"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_target_gets_its_own_variables_and_none_that_steer_the_loader() {
        let setup = "# environment variables:\nAFL_NO_UI=1\nAFL_PRELOAD=a.so /b.so:/proc/self/fd/7\n\
                     AFL_TARGET_ENV=MODE='a b' LD_AUDIT=/c.so ASAN_OPTIONS=x=1\n\
                     # command line:\nMSAN_OPTIONS=1\n";
        let expected = [
            ("ASAN_OPTIONS", "x=1"),
            (PRELOAD, "a.so:/b.so"),
            ("MODE", "a b"),
        ];
        let expected = expected.map(|(name, value)| (name.into(), value.into()));
        assert_eq!(of_target(setup.as_bytes(), &[]), expected);
    }
}
