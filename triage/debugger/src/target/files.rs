//! The files that a client may read: the program's memory map, and what is mapped to be run.

use super::Debuggee;
use gdbstub::common::Pid;
use gdbstub::target::TargetResult;
use gdbstub::target::ext::auxv::Auxv;
use gdbstub::target::ext::exec_file::ExecFile;
use gdbstub::target::ext::host_io::{
    HostIo, HostIoClose, HostIoCloseOps, HostIoErrno, HostIoError, HostIoOpen, HostIoOpenFlags,
    HostIoOpenMode, HostIoOpenOps, HostIoPread, HostIoPreadOps, HostIoResult,
};
use rootward_timeline::Timeline;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// gdb keeps every library open.
const MOST_OPEN: u32 = 900;

/// By descriptor.
pub(super) type Open = BTreeMap<u32, Content>;

pub(super) enum Content {
    Text(Vec<u8>),
    File(File),
}

fn copy_part(all: &[u8], offset: u64, length: usize, buffer: &mut [u8]) -> usize {
    let rest = all.get(offset as usize..).unwrap_or_default();
    let count = rest.len().min(length).min(buffer.len());
    buffer[..count].copy_from_slice(&rest[..count]);
    count
}

impl Auxv for Debuggee<'_> {
    fn get_auxv(&self, offset: u64, length: usize, buffer: &mut [u8]) -> TargetResult<usize, Self> {
        let all = self.playhead.auxiliary_vector().map_err(drop)?;
        Ok(copy_part(&all, offset, length, buffer))
    }
}

impl ExecFile for Debuggee<'_> {
    fn get_exec_file(
        &self,
        _: Option<Pid>,
        offset: u64,
        length: usize,
        buffer: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let path = self.playhead.recording().program().as_os_str();
        Ok(copy_part(path.as_bytes(), offset, length, buffer))
    }
}

impl HostIo for Debuggee<'_> {
    fn support_open(&mut self) -> Option<HostIoOpenOps<'_, Self>> {
        Some(self)
    }

    fn support_pread(&mut self) -> Option<HostIoPreadOps<'_, Self>> {
        Some(self)
    }

    fn support_close(&mut self) -> Option<HostIoCloseOps<'_, Self>> {
        Some(self)
    }
}

impl HostIoOpen for Debuggee<'_> {
    fn open(
        &mut self,
        name: &[u8],
        flags: HostIoOpenFlags,
        _: HostIoOpenMode,
    ) -> HostIoResult<u32, Self> {
        if flags.intersects(HostIoOpenFlags::O_WRONLY | HostIoOpenFlags::O_RDWR) {
            return Err(HostIoError::Errno(HostIoErrno::EROFS));
        }
        let name = Path::new(OsStr::from_bytes(name));
        let content = if name.starts_with("/proc") && name.ends_with("maps") {
            Content::Text(self.playhead.memory_map()?)
        } else {
            let mut mappings = self.playhead.recording().mappings().iter();
            let path = name.canonicalize().ok();
            let path = path.filter(|path| mappings.any(|it| it.executable && it.path == *path));
            Content::File(File::open(
                path.ok_or(HostIoError::Errno(HostIoErrno::ENOENT))?,
            )?)
        };
        let free = (1..=MOST_OPEN).find(|descriptor| !self.files.contains_key(descriptor));
        let descriptor = free.ok_or(HostIoError::Errno(HostIoErrno::EMFILE))?;
        self.files.insert(descriptor, content);
        Ok(descriptor)
    }
}

impl HostIoPread for Debuggee<'_> {
    fn pread(
        &mut self,
        descriptor: u32,
        length: usize,
        offset: u64,
        buffer: &mut [u8],
    ) -> HostIoResult<usize, Self> {
        // Escaping may double the bytes, and they must fit a packet.
        let length = length.min(buffer.len() / 2);
        match self.files.get(&descriptor) {
            Some(Content::Text(text)) => Ok(copy_part(text, offset, length, buffer)),
            Some(Content::File(file)) => Ok(file.read_at(&mut buffer[..length], offset)?),
            None => Err(HostIoError::Errno(HostIoErrno::EBADF)),
        }
    }
}

impl HostIoClose for Debuggee<'_> {
    fn close(&mut self, descriptor: u32) -> HostIoResult<(), Self> {
        let closed = self.files.remove(&descriptor).map(drop);
        closed.ok_or(HostIoError::Errno(HostIoErrno::EBADF))
    }
}
