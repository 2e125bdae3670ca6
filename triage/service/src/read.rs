//! Reading files whose names come from outside.

use nix::fcntl::OFlag;
use rootward_store::Digest;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Opens a regular file. A pipe or a device could block, never end, or act on being opened.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let require_regular = |metadata: fs::Metadata| match metadata.is_file() {
        true => Ok(()),
        false => Err(io::Error::other("it is not a regular file")),
    };
    require_regular(fs::metadata(path)?)?;
    let file = File::options()
        .read(true)
        .custom_flags(OFlag::O_NONBLOCK.bits())
        .open(path)?;
    require_regular(file.metadata()?)?;
    Ok(file)
}

/// Reads a regular file of at most `limit` bytes.
pub fn bounded(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it is over the limit of {} MiB", limit >> 20));
    let file = open_regular(path)?;
    if file.metadata()?.len() > limit {
        return Err(too_large());
    }
    let mut content = Vec::new();
    if file.take(limit + 1).read_to_end(&mut content)? as u64 > limit {
        return Err(too_large());
    }
    Ok(content)
}

/// Reads an input, if it is within the limit.
pub fn input(path: &Path) -> io::Result<Vec<u8>> {
    bounded(path, crate::batch::MAX_INPUT_BYTES)
}

/// The hash of what a regular file holds now.
pub fn digest(path: &Path) -> Option<Digest> {
    open_regular(path).and_then(Digest::of_reader).ok()
}
