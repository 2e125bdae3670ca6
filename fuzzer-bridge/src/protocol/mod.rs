//! The files through which Rootward and a fuzzer talk, as `docs/bridge.md` promises them.
//!
//! The hook is compiled from this module too, so it uses the standard library alone.

pub mod announcement;
pub mod client;
pub mod lock;
pub mod report;
pub mod weights;

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const VERSION: u64 = 1;
const WORD: usize = size_of::<u64>();

/// Entries are numbered below this, which bounds every file.
pub const MAX_ENTRIES: u32 = 1 << 24;

/// Where an instance's files are. It is hidden, so that nothing takes them for inputs.
pub fn folder(instance: &Path) -> PathBuf {
    instance.join(".rootward")
}

/// The number in a name such as `id:000012,src:000003`.
pub fn entry_number(name: &[u8]) -> Option<u32> {
    let [b'i', b'd', b':' | b'_', rest @ ..] = name else {
        return None;
    };
    let digits = rest.split(|byte| !byte.is_ascii_digit()).next()?;
    let number = str::from_utf8(digits).ok()?.parse().ok()?;
    (number < MAX_ENTRIES).then_some(number)
}

/// Puts a whole file in place at once. `prepare` has it before anyone else can.
pub fn replace(
    path: &Path,
    content: &[u8],
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<File> {
    let mut name = std::ffi::OsString::from(format!(".{}.", std::process::id()));
    name.push(path.file_name().unwrap_or_default());
    let draft = path.with_file_name(name);
    let _ = fs::remove_file(&draft);
    let mut file = File::create_new(&draft)?;
    let written = file
        .write_all(content)
        .and_then(|()| prepare(&file))
        .and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written.map(|()| file)
}

/// Opens for reading without waiting, even if someone has put a pipe there.
pub fn open(path: &Path) -> io::Result<File> {
    const O_NONBLOCK: i32 = 0o4000;
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(O_NONBLOCK).open(path)
}

fn to_bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Words beyond the end of `bytes` are zero.
fn to_words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let mut words = bytes.as_chunks().0.iter();
    [(); N].map(|()| words.next().copied().map_or(0, u64::from_le_bytes))
}
