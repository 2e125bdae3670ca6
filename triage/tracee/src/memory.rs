//! A tracee's memory.

use crate::Tracee;
use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::unix::fs::FileExt;

impl Tracee {
    /// Reads as far as the program itself could.
    pub fn read(self, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let remote = [remote(address, buffer.len())];
        match process_vm_readv(self.0, &mut [IoSliceMut::new(buffer)], &remote) {
            Ok(count) => Ok(count),
            Err(Errno::EFAULT | Errno::EINVAL) => Ok(0),
            // Some sandboxes allow ptrace but not this call.
            Err(Errno::EPERM | Errno::ENOSYS) => {
                Ok(self.memory_file()?.read_at(buffer, address).unwrap_or(0))
            }
            Err(errno) => Err(errno.into()),
        }
    }

    /// As many of these bytes as can be read.
    pub fn bytes(self, address: u64, length: u64) -> io::Result<Vec<u8>> {
        const CHUNK: u64 = 1 << 20;
        let mut bytes = Vec::new();
        // The length may be the target's invention, so memory is taken only as it is filled.
        while (bytes.len() as u64) < length {
            let done = bytes.len();
            let wanted = CHUNK.min(length - done as u64) as usize;
            bytes.resize(done + wanted, 0);
            let count = self.read(address.wrapping_add(done as u64), &mut bytes[done..])?;
            if count < wanted {
                bytes.truncate(done + count);
                break;
            }
        }
        Ok(bytes)
    }

    /// Eight bytes, of which the unreadable ones are zero.
    pub fn word(self, address: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Writes data. It falls back on [`Tracee::patch`], which can also grow the stack.
    pub fn write(self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let remote = [remote(address, bytes.len())];
        match process_vm_writev(self.0, &[IoSlice::new(bytes)], &remote) {
            Ok(count) if count == bytes.len() => Ok(()),
            _ => self.patch([(address, bytes)]),
        }
    }

    /// Writes up to 1,024 pieces of writable memory in one call.
    pub fn write_all<'a>(self, pieces: impl Iterator<Item = (u64, &'a [u8])>) -> io::Result<()> {
        let describe =
            |(address, bytes): (u64, &'a [u8])| (IoSlice::new(bytes), remote(address, bytes.len()));
        let (local, remote): (Vec<_>, Vec<_>) = pieces.map(describe).unzip();
        let length: usize = local.iter().map(|piece| piece.len()).sum();
        match process_vm_writev(self.0, &local, &remote)? == length {
            true => Ok(()),
            false => Err(io::ErrorKind::WriteZero.into()),
        }
    }

    /// Writes whatever the protection, as into code.
    pub fn patch<'a>(self, patches: impl IntoIterator<Item = (u64, &'a [u8])>) -> io::Result<()> {
        let file = self.memory_file()?;
        (patches.into_iter()).try_for_each(|(address, bytes)| file.write_all_at(bytes, address))
    }

    fn memory_file(self) -> io::Result<File> {
        let path = format!("/proc/{}/mem", self.0);
        File::options().read(true).write(true).open(path)
    }
}

fn remote(address: u64, len: usize) -> RemoteIoVec {
    let base = address as usize;
    RemoteIoVec { base, len }
}
