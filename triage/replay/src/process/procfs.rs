//! What `/proc` says about a tracee.

use super::Tracee;
use crate::Mapping;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub(crate) fn path(tracee: Tracee, entry: &str) -> PathBuf {
    format!("/proc/{}/{entry}", tracee.0).into()
}

pub(crate) fn mappings(tracee: Tracee) -> io::Result<Vec<Mapping>> {
    Ok(Mapping::list(&fs::read(path(tracee, "maps"))?))
}

impl Mapping {
    /// The mappings in the text of a `/proc/PID/maps` file.
    pub fn list(maps: &[u8]) -> Vec<Self> {
        select_mappings(maps, |_| true)
    }
}

/// The mappings that a fork does not copy but shares.
pub(crate) fn shared_mappings(tracee: Tracee) -> io::Result<Vec<Mapping>> {
    let maps = fs::read(path(tracee, "maps"))?;
    Ok(select_mappings(&maps, |access| access.ends_with('s')))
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
            path: OsStr::from_bytes(name).into(),
            file_offset: hex(offset)?,
        })
    };
    maps.split(|&byte| byte == b'\n')
        .filter_map(parse)
        .collect()
}

pub(crate) fn descriptors(tracee: Tracee) -> io::Result<Vec<u64>> {
    let entries = fs::read_dir(path(tracee, "fd"))?.flatten();
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse().ok();
    Ok(entries.filter_map(number).collect())
}

pub(crate) fn file_position(tracee: Tracee, descriptor: i32) -> Option<u64> {
    let info = fs::read_to_string(path(tracee, &format!("fdinfo/{descriptor}"))).ok()?;
    field(&info, "pos:")?.parse().ok()
}

/// What a signal would do to a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Disposition {
    Handled,
    Harmless,
    Fatal,
}

pub(crate) fn disposition(tracee: Tracee, signal: i32) -> io::Result<Disposition> {
    use libc::{SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    let status = fs::read(path(tracee, "status"))?;
    let status = String::from_utf8_lossy(&status);
    let listed = |name| {
        let set = field(&status, name).and_then(|set| u64::from_str_radix(set, 16).ok());
        set.is_some_and(|set| set >> (signal - 1) & 1 == 1)
    };
    Ok(match signal {
        _ if listed("SigCgt:") => Disposition::Handled,
        _ if listed("SigIgn:") => Disposition::Harmless,
        SIGCHLD | SIGCONT | SIGURG | SIGWINCH => Disposition::Harmless,
        SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU => Disposition::Harmless,
        _ => Disposition::Fatal,
    })
}

/// The scheduler's letter for a thread, such as `S` for asleep. `X` if it is gone.
pub(crate) fn state(tracee: Tracee) -> u8 {
    let stat = fs::read(path(tracee, &format!("task/{}/stat", tracee.0))).unwrap_or_default();
    let name_end = stat.iter().rposition(|&byte| byte == b')');
    name_end
        .and_then(|at| stat.get(at + 2).copied())
        .unwrap_or(b'X')
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines()
        .find_map(|line| line.strip_prefix(name))
        .map(str::trim)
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
