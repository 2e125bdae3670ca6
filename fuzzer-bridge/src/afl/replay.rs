//! The library that runs a record's inputs through a program's own `__AFL_LOOP`.

use crate::hook;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

const NAME: &str = "rootward-replay.so";
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/replay.so"));

/// Writes it into `folder`, for `LD_PRELOAD`.
pub fn install_replay(folder: &Path) -> io::Result<PathBuf> {
    let path = folder.join(NAME);
    fs::create_dir_all(folder)?;
    hook::write_out(&path, LIBRARY)?;
    Ok(path)
}

/// The variables that have it run a record up to `last`, an absolute path. The input is named by
/// the argument at this index of `argv`, or else comes on standard input.
pub fn replay_variables(last: &Path, argument: Option<usize>) -> Vec<(&'static str, OsString)> {
    let input = argument.map(|index| ("ROOTWARD_INPUT", format!("argv[{index}]").into()));
    let record = ("ROOTWARD_RECORD", last.into());
    input.into_iter().chain([record]).collect()
}
