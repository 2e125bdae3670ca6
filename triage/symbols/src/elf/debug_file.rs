//! Finds the files that hold a build's debug info apart from it, where gdb would look.

use super::{Elf, c_string};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(crate) const SYSTEM_ROOT: &str = "/usr/lib/debug";

/// The file made by `objcopy --only-keep-debug` from this very build.
pub(crate) fn separate(elf: &Elf, root: &Path) -> Option<Elf> {
    build_id(elf)
        .and_then(|id| by_build_id(&id, root))
        .or_else(|| by_debug_link(elf, root))
}

/// The file into which dwz moved what several debug files share.
pub(crate) fn supplementary(elf: &Elf, root: &Path) -> Option<Elf> {
    let link = elf.contents_of(".gnu_debugaltlink");
    let name = c_string(&link, 0)?;
    let id = link.get(name.len() + 1..)?;
    let named = folder_of(elf)?.join(path_from(name));
    open_with_id(&named, id).or_else(|| by_build_id(id, root))
}

pub(crate) fn path_from(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn folder_of(elf: &Elf) -> Option<PathBuf> {
    Some(elf.path.canonicalize().ok()?.parent()?.into())
}

fn build_id(elf: &Elf) -> Option<Vec<u8>> {
    // The note's three header words and its owner, "GNU", come first.
    elf.contents_of(".note.gnu.build-id")
        .get(16..)
        .map(Vec::from)
}

fn open_with_id(path: &Path, id: &[u8]) -> Option<Elf> {
    Elf::open(path)
        .ok()
        .filter(|found| build_id(found).as_deref() == Some(id))
}

fn by_build_id(id: &[u8], root: &Path) -> Option<Elf> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    open_with_id(
        &root.join(format!(".build-id/{first:02x}/{rest}.debug")),
        id,
    )
}

fn by_debug_link(elf: &Elf, root: &Path) -> Option<Elf> {
    let link = elf.contents_of(".gnu_debuglink");
    let name = path_from(c_string(&link, 0)?);
    let expected = u32::from_le_bytes(*link.last_chunk()?);
    let folder = folder_of(elf)?;
    let under_root = root.join(folder.strip_prefix("/").ok()?);
    [folder.clone(), folder.join(".debug"), under_root]
        .iter()
        .filter_map(|folder| Elf::open(&folder.join(&name)).ok())
        .find(|found| checksum(found) == Some(expected))
}

fn checksum(elf: &Elf) -> Option<u32> {
    const CHUNK: usize = 1 << 20;
    let mut hasher = crc32fast::Hasher::new();
    for offset in (0..elf.length).step_by(CHUNK) {
        hasher.update(&elf.read(offset, (elf.length - offset).min(CHUNK as u64))?);
    }
    Some(hasher.finalize())
}
