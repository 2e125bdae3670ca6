//! Archives of crashes, as CI hands them out.

mod formats;

pub use formats::{Visit, members};

use crate::listing::name;
use crate::{Collected, collect, names};
use formats::Format;
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek};
use std::path::{Component, Path, PathBuf};

const ENDINGS: [&str; 7] = [
    ".zip", ".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.zst", ".tar.bz2",
];
const MAX_NAME_BYTES: usize = 1024;

/// How much an archive may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Files and folders.
    pub entries: usize,
    /// Bytes, when it is unpacked.
    pub bytes: u64,
}

impl Limits {
    /// For an archive that the user names.
    pub const LOCAL: Self = Self {
        entries: 100_000,
        bytes: 1 << 30,
    };

    fn check(self, entries: usize, bytes: u64) -> Result<(), Error> {
        match (entries > self.entries, bytes > self.bytes) {
            (true, _) => Err(Error::TooManyEntries(self.entries)),
            (_, true) => Err(Error::TooLarge(self.bytes)),
            _ => Ok(()),
        }
    }
}

/// Why an archive was not unpacked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is over [`Limits::entries`].
    #[error("it holds over the limit of {0} files and folders")]
    TooManyEntries(usize),
    /// It is over [`Limits::bytes`].
    #[error("it unpacks to over the limit of {} MiB", .0 >> 20)]
    TooLarge(u64),
    /// It has a compression other than gzip.
    #[error("it is compressed with {0}, and only zip, tar and tar.gz are read")]
    Unsupported(&'static str),
    /// It is damaged or encrypted, or the disk failed.
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    /// What it holds could not be listed.
    #[error(transparent)]
    Unlisted(#[from] crate::Error),
}

/// An archive that was unpacked.
#[derive(Debug)]
pub struct Unpacked {
    /// The folder that stands for the archive.
    pub folder: PathBuf,
    /// The crashes in it, as in any folder.
    pub found: Collected,
    /// Whether a fuzzer's names show it to be a bundle of crashes. Otherwise it may itself be the
    /// crash of a program that reads archives.
    pub is_surely_a_bundle: bool,
}

impl Unpacked {
    /// The folders that hold its inputs, from which [`corpus`](crate::corpus) finds a queue.
    pub fn places(&self) -> BTreeSet<PathBuf> {
        let folders = self.found.inputs.iter().filter_map(|it| it.parent());
        folders.map(PathBuf::from).collect()
    }
}

/// Whether a file of this name and content is worth unpacking. What a fuzzer saved never is.
pub fn is_archive(path: &Path, file: &mut (impl Read + Seek)) -> bool {
    !names::is_crash(name(path)) && Format::of(file).is_ok_and(|it| it.is_some())
}

/// Unpacks into an empty folder. `None` if neither its name nor its members make it a bundle.
///
/// No member is a link or can be executed, and none lands outside the folder.
pub fn unpack(
    path: &Path,
    file: impl Read + Seek,
    limits: Limits,
    folder: &Path,
) -> Result<Option<Unpacked>, Error> {
    match (unpack_nested(file, limits, folder), has_ending(path)) {
        (Ok(unpacked), is_named) if is_named || unpacked.is_surely_a_bundle => Ok(Some(unpacked)),
        (Err(error), true) => Err(error),
        _ => Ok(None),
    }
}

fn has_ending(path: &Path) -> bool {
    let name = name(path).to_ascii_lowercase();
    ENDINGS.iter().any(|it| name.ends_with(it.as_bytes()))
}

/// GitHub zips every artifact and refuses AFL's names, so people give it a tar archive to zip.
fn unpack_nested(file: impl Read + Seek, limits: Limits, folder: &Path) -> Result<Unpacked, Error> {
    let outer = unpack_into(file, limits, folder.join("outer"))?;
    if let [only] = outer.found.inputs.as_slice()
        && has_ending(only)
        && !outer.is_surely_a_bundle
    {
        let file = BufReader::new(File::open(only)?);
        match unpack_into(file, limits, folder.join("inner")) {
            Err(Error::Unreadable(_)) => {}
            // It may be the one crash of a program that reads archives.
            Ok(mut inner) if !inner.is_surely_a_bundle => {
                let own = inner.folder.join(only.file_name().unwrap_or_default());
                if !own.exists() {
                    fs::rename(only, &own)?;
                    inner.found.inputs.push(own);
                }
                return Ok(inner);
            }
            inner => return inner,
        }
    }
    Ok(outer)
}

fn unpack_into(file: impl Read + Seek, limits: Limits, folder: PathBuf) -> Result<Unpacked, Error> {
    fs::create_dir(&folder)?;
    let (mut made, mut skipped) = (HashSet::new(), Vec::new());
    members(file, limits, &mut |spelt, content| {
        let parts = spelt
            .components()
            .filter(|it| matches!(it, Component::Normal(_)));
        let mut relative = PathBuf::from_iter(parts);
        if relative
            .iter()
            .any(|it| it.as_encoded_bytes().starts_with(b"."))
        {
            return Ok(());
        }
        if relative.as_os_str().len() > MAX_NAME_BYTES {
            return Err(io::Error::other(format!("a name has over {MAX_NAME_BYTES} bytes")).into());
        }
        // tar can hold several files of one name.
        if made.contains(&relative) {
            relative.as_mut_os_string().push(format!("~{}", made.len()));
        }
        let on_the_way = relative.ancestors().filter(|it| !it.as_os_str().is_empty());
        made.extend(on_the_way.map(PathBuf::from));
        limits.check(made.len(), 0)?;
        let path = folder.join(relative);
        match (content, path.parent()) {
            (Some(content), Some(parent)) => {
                match fs::create_dir_all(parent).and_then(|()| File::create_new(&path)) {
                    Ok(mut file) => drop(io::copy(content, &mut file)?),
                    Err(error) => skipped.push((path, error.to_string())),
                }
            }
            _ => skipped.push((path, "it is not a regular file".to_owned())),
        }
        Ok(())
    })?;
    let mut found = collect(&folder)?;
    found.skipped.append(&mut skipped);
    Ok(Unpacked {
        is_surely_a_bundle: found.command.is_some()
            || found.inputs.iter().any(|it| names::is_crash(name(it))),
        found,
        folder,
    })
}
