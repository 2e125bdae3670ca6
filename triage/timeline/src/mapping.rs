//! The address space of a process.

use bstr::ByteSlice;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// One mapped range of addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// Where it lies.
    pub range: Range<u64>,
    /// Whether it can be read.
    pub readable: bool,
    /// Whether it can be written.
    pub writable: bool,
    /// Whether it can be run.
    pub executable: bool,
    /// Its file, or a name such as `[stack]`. Empty for anonymous memory.
    pub path: PathBuf,
    /// Where in the file it starts.
    pub file_offset: u64,
}

impl Mapping {
    /// The mappings in the text of a `/proc/PID/maps` file.
    pub fn list(maps: &[u8]) -> Vec<Self> {
        select_mappings(maps, |_| true)
    }

    /// Those of them that a fork does not copy but shares.
    pub fn list_shared(maps: &[u8]) -> Vec<Self> {
        select_mappings(maps, |access| access.ends_with('s'))
    }
}

fn select_mappings(maps: &[u8], wanted: impl Fn(&str) -> bool) -> Vec<Mapping> {
    let parse = |line: &[u8]| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || std::str::from_utf8(fields.next()?).ok();
        let (range, access, offset) = (text()?, text().filter(|&it| wanted(it))?, text()?);
        let (start, end) = range.split_once('-')?;
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let name = fields.nth(2).unwrap_or_default().trim_ascii_start();
        Some(Mapping {
            range: hex(start)?..hex(end)?,
            readable: access.contains('r'),
            writable: access.contains('w'),
            executable: access.contains('x'),
            path: path_named(name),
            file_offset: hex(offset)?,
        })
    };
    maps.split(|&byte| byte == b'\n')
        .filter_map(parse)
        .collect()
}

/// The kernel spells a newline as `\012`, and leaves a name that has those four characters as it is.
fn path_named(name: &[u8]) -> PathBuf {
    let spelt = PathBuf::from(OsStr::from_bytes(name));
    if !name.contains(&b'\\') || spelt.exists() {
        return spelt;
    }
    OsStr::from_bytes(&name.replace(br"\012", b"\n")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces_and_odd_bytes() {
        let maps =
            b"1000-3000 r-xp 00002000 fe:00 12      /a b/\xff.so\n4000-5000 rw-s 0 00:00 0 \n";
        let all = select_mappings(maps, |_| true);
        assert_eq!(all[0].path.as_os_str().as_bytes(), b"/a b/\xff.so");
        assert_eq!(
            (&all[0].range, all[0].file_offset),
            (&(0x1000..0x3000), 0x2000)
        );
        assert!(all[0].executable && !all[0].writable);
        assert_eq!(all[1].path, PathBuf::new());
    }
}
