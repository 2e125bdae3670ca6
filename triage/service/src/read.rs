//! Reading files whose names come from outside.

use nix::fcntl::OFlag;
use parking_lot::Mutex;
use rootward_store::Digest;
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::SystemTime;

const LARGE_BYTES: u64 = 1 << 20;
const REMEMBERED_HASHES: usize = 256;
/// A file that has changed this lately could change again and show the same time.
const CLOCK_GRAIN_SECONDS: i64 = 2;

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

pub fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}

/// Reads an input, if it is within the limit.
pub fn input(path: &Path) -> io::Result<Vec<u8>> {
    bounded(path, crate::batch::MAX_INPUT_BYTES)
}

/// The hash of what a regular file holds now.
///
/// A server asks this of a target's build at each request, so the hashes of large files are
/// remembered. No program can write a file and keep its time of last change.
pub fn digest(path: &Path) -> Option<Digest> {
    type Version = (u64, u64, u64, i64, i64);
    static KNOWN: Mutex<VecDeque<(Version, Digest)>> = Mutex::new(VecDeque::new());

    let file = open_regular(path).ok()?;
    let it = file.metadata().ok()?;
    let version = (it.dev(), it.ino(), it.len(), it.ctime(), it.ctime_nsec());
    if let Some((_, digest)) = KNOWN.lock().iter().find(|(known, _)| *known == version) {
        return Some(*digest);
    }
    let now = rootward_store::now().cast_signed();
    let digest = Digest::of_reader(file).ok()?;
    if it.len() >= LARGE_BYTES && now.saturating_sub(it.ctime()) > CLOCK_GRAIN_SECONDS {
        let mut known = KNOWN.lock();
        known.push_front((version, digest));
        known.truncate(REMEMBERED_HASHES);
    }
    Some(digest)
}

pub fn is_packaged(path: &Path) -> bool {
    let trees = ["/usr", "/bin", "/sbin", "/lib", "/lib64"];
    trees.iter().any(|it| path.starts_with(it)) && !path.starts_with("/usr/local")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::FileExt;
    use std::time::Duration;

    #[test]
    fn a_remembered_hash_does_not_outlive_a_write_that_keeps_length_and_date() {
        let mut content = vec![0; LARGE_BYTES as usize];
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &content).unwrap();
        let date = fs::metadata(&file).unwrap().modified().unwrap();
        std::thread::sleep(Duration::from_secs(CLOCK_GRAIN_SECONDS as u64 + 1));
        assert_eq!(digest(file.path()), Some(Digest::of(&content)));

        content[0] = 1;
        file.as_file().write_all_at(&[1], 0).unwrap();
        file.as_file().set_modified(date).unwrap();
        assert_eq!(digest(file.path()), Some(Digest::of(&content)));
    }
}
