//! Tells which bytes that a process reads are the crashing input's.

use super::outputs::Call;
use rootward_tracee::{Tracee, procfs, syscall_failed};
use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

pub(super) struct Input<'a> {
    bytes: &'a [u8],
    identity: (u64, u64),
    /// How much has been read from each pipe that has so far carried the input, as after `cat`.
    piped: HashMap<(u64, u64), Option<usize>>,
}

/// Where the bytes of one read came from.
#[derive(Default)]
pub(super) struct Source {
    /// Their place in the input.
    pub offset: Option<u64>,
    /// They came from a device such as `/dev/urandom`.
    pub varies: bool,
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

impl<'a> Input<'a> {
    pub(super) fn new(path: &Path, bytes: &'a [u8]) -> io::Result<Self> {
        let identity = identity(&fs::metadata(path)?);
        Ok(Self {
            bytes,
            identity,
            piped: HashMap::new(),
        })
    }

    pub(super) fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|metadata| identity(&metadata) == self.identity)
    }

    pub(super) fn source(
        &mut self,
        tracee: Tracee,
        call: &Call,
        result: u64,
        written: &[(u64, Vec<u8>)],
    ) -> Source {
        let position = match call.number {
            _ if result == 0 || syscall_failed(result) => return Source::default(),
            libc::SYS_read | libc::SYS_readv => None,
            libc::SYS_pread64 | libc::SYS_preadv | libc::SYS_preadv2 => {
                Some(call.arguments[3]).filter(|&position| position != u64::MAX)
            }
            _ => return Source::default(),
        };
        let descriptor = call.arguments[0] as i32;
        let Ok(file) = fs::metadata(procfs::path(tracee, &format!("fd/{descriptor}"))) else {
            return Source::default();
        };
        let offset = if identity(&file) == self.identity {
            position.or_else(|| procfs::file_position(tracee, descriptor)?.checked_sub(result))
        } else if file.file_type().is_fifo() {
            self.follow_pipe(identity(&file), written)
        } else {
            None
        };
        Source {
            offset,
            varies: file.file_type().is_char_device(),
        }
    }

    fn follow_pipe(&mut self, pipe: (u64, u64), written: &[(u64, Vec<u8>)]) -> Option<u64> {
        let position = self.piped.entry(pipe).or_insert(Some(0));
        let start = position.take()?;
        let mut rest = &self.bytes[start..];
        for (_, bytes) in written {
            rest = rest.strip_prefix(bytes.as_slice())?;
        }
        *position = Some(self.bytes.len() - rest.len());
        Some(start as u64)
    }
}
