//! Reads the members of zip and tar archives, within limits.

use super::{Error, Limits};
use flate2::read::MultiGzDecoder;
use std::ffi::OsStr;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const TAR_MAGIC_AT: usize = 257;
/// Allows for a member's header, long name and padding.
const TAR_FRAMING_BYTES: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Zip,
    Tar,
    TarGz,
    /// A compression that is recognised only to say that it is not read.
    Other(&'static str),
}

impl Format {
    /// Leaves the file at its start.
    pub fn of(file: &mut (impl Read + Seek)) -> io::Result<Option<Self>> {
        let mut head = Vec::new();
        file.by_ref().take(512).read_to_end(&mut head)?;
        file.rewind()?;
        let is_tar = head
            .get(TAR_MAGIC_AT..)
            .is_some_and(|it| it.starts_with(b"ustar"));
        Ok(match head.as_slice() {
            _ if is_tar => Some(Self::Tar),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            [0x1f, 0x8b, ..] => Some(Self::TarGz),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(Self::Other("xz")),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Other("zstd")),
            [b'B', b'Z', b'h', ..] => Some(Self::Other("bzip2")),
            _ => None,
        })
    }
}

/// Gets each member but folders: its name as the archive spells it, and if it is a regular file
/// its content.
pub type Visit<'a> = &'a mut dyn FnMut(&Path, Option<&mut dyn Read>) -> Result<(), Error>;

/// Reads an archive's members in order.
pub fn members(mut file: impl Read + Seek, limits: Limits, visit: Visit<'_>) -> Result<(), Error> {
    match Format::of(&mut file)? {
        Some(Format::Zip) => zip(file, limits, visit),
        Some(Format::Tar) => tar(file, limits, visit),
        Some(Format::TarGz) => tar(MultiGzDecoder::new(file), limits, visit),
        Some(Format::Other(compression)) => Err(Error::Unsupported(compression)),
        None => Err(io::Error::other("it is neither zip nor tar").into()),
    }
}

fn zip(file: impl Read + Seek, limits: Limits, visit: Visit<'_>) -> Result<(), Error> {
    let mut archive = zip::ZipArchive::new(file).map_err(io::Error::other)?;
    // The directory has every size, so too large an archive is refused before any is unpacked.
    limits.check(archive.len(), 0)?;
    let mut bytes = 0_u64;
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(io::Error::other)?;
        bytes = bytes.saturating_add(member.size());
        limits.check(0, bytes)?;
    }
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(io::Error::other)?;
        let (name, size) = (member.name_raw().to_vec(), member.size());
        // Some of Windows' tools part folders in its own way.
        let name = Vec::from_iter(name.iter().map(|&it| if it == b'\\' { b'/' } else { it }));
        let path = Path::new(OsStr::from_bytes(&name));
        if member.is_symlink() {
            visit(path, None)?;
        } else if !name.ends_with(b"/") {
            // One byte more reaches the checksum, or shows that the size is false.
            let mut content = member.take(size + 1);
            visit(path, Some(&mut content))?;
            if content.limit() == 0 {
                return Err(io::Error::other("a member is larger than it says").into());
            }
        }
    }
    Ok(())
}

fn tar(file: impl Read, limits: Limits, visit: Visit<'_>) -> Result<(), Error> {
    // Long names are read whole before their member is seen.
    let framing = TAR_FRAMING_BYTES * (limits.entries as u64 + 1);
    let mut archive = tar::Archive::new(file.take(limits.bytes + framing));
    let mut bytes = 0_u64;
    for (index, member) in archive.entries()?.enumerate() {
        let mut member = member?;
        bytes = bytes.saturating_add(member.size());
        limits.check(index + 1, bytes)?;
        let (path, kind) = (member.path()?.into_owned(), member.header().entry_type());
        if kind.is_file() || kind.is_gnu_sparse() {
            visit(&path, Some(&mut member))?;
        } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
            visit(&path, None)?;
        }
    }
    // gzip's checksum comes last.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink())?;
    match rest.limit() {
        0 => Err(Error::TooLarge(limits.bytes)),
        _ => Ok(()),
    }
}
