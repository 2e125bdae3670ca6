//! The files and folders that a launch names.

use super::places;
use crate::{Launch, environment};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// From the loosest to the tightest: a list, an option's value, and the words of `sh -c`.
const SEPARATORS: [&[u8]; 4] = [b":", b"=", b",", b" \t\n'\";<"];
/// Code that need not be executable, and loads more from its own folder.
const CODE: [&str; 9] = ["jar", "js", "lua", "php", "pl", "py", "rb", "sh", "so"];
/// How much of a `#!` line the kernel reads.
const HEAD_BYTES: u64 = 256;

/// The working directory, and whatever exists of the paths in arguments and variables.
pub fn paths(launch: &Launch) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(launch.cwd.clone());
    let cwd = launch.cwd.as_deref();
    let inherited = Vec::from_iter(environment::inherited_values());
    for word in (launch.args.iter().chain(launch.env.values())).chain(&inherited) {
        find(word.as_bytes(), cwd, &SEPARATORS, &mut found);
    }
    found
}

/// A word is split only if it is no path as a whole, since a name may hold any separator.
fn find(word: &[u8], cwd: Option<&Path>, separators: &[&[u8]], found: &mut Vec<PathBuf>) {
    let after_sign = match word {
        [b'-', _, rest @ ..] | [b'@', rest @ ..] => rest,
        _ => &[],
    };
    let after_equals = word.splitn(2, |byte| *byte == b'=').nth(1);
    let readings = [word, after_sign, after_equals.unwrap_or_default()];
    let path = (readings.iter().filter(|it| !it.is_empty()))
        .map(|it| cwd.unwrap_or(Path::new("")).join(OsStr::from_bytes(it)))
        .find(|it| it.is_absolute() && it.exists());
    match (path, separators) {
        // `/dev/stdin` and its like would lead to Rootward's own files.
        (Some(path), _) => found.extend((!places::is_kernels(&path)).then_some(path)),
        (None, [first, rest @ ..]) => {
            for part in word.split(|byte| first.contains(byte)) {
                find(part, cwd, rest, found);
            }
        }
        (None, []) => {}
    }
}

pub fn is_code(path: &Path) -> bool {
    let by_name = (path.extension()).is_some_and(|end| CODE.iter().any(|it| end == *it));
    // On some file systems every file is executable.
    let starts_as_code = || {
        let head = head(path);
        head.starts_with(b"#!") || head.starts_with(b"\x7fELF")
    };
    let file = path.metadata().ok().filter(|it| it.is_file());
    file.is_some_and(|it| by_name || (it.mode() & 0o111 != 0 && starts_as_code()))
}

/// The program that a script's first line names.
pub fn interpreter(script: &Path) -> Option<PathBuf> {
    let head = head(script);
    let line = head.strip_prefix(b"#!")?.trim_ascii_start();
    let name = line.split(u8::is_ascii_whitespace).next()?;
    Some(PathBuf::from(OsStr::from_bytes(name))).filter(|it| it.is_absolute())
}

fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    if let Some(Ok(file)) = path.is_file().then(|| File::open(path)) {
        let _ = file.take(HEAD_BYTES).read_to_end(&mut head);
    }
    head
}
