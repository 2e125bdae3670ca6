//! System V shared memory, which is what AFL++'s runtime attaches.

use nix::errno::Errno;
use std::ptr;

/// A segment that the kernel removes when the last process that has attached it ends.
#[derive(Debug)]
pub(crate) struct Segment {
    id: i32,
    start: *mut u8,
    length: usize,
}

impl Segment {
    /// It is zeroed, and takes memory only where it is used.
    pub(crate) fn new(length: usize) -> nix::Result<Self> {
        let flags = libc::IPC_CREAT | libc::SHM_NORESERVE | 0o600;
        // SAFETY: the kernel chooses a free address, and removal takes no structure.
        unsafe {
            let id = Errno::result(libc::shmget(libc::IPC_PRIVATE, length, flags))?;
            let start = Errno::result(libc::shmat(id, ptr::null(), 0));
            // Linux still lets others attach it, so not even a SIGKILL can leave it behind.
            libc::shmctl(id, libc::IPC_RMID, ptr::null_mut());
            let start = start?.cast();
            Ok(Self { id, start, length })
        }
    }

    pub(crate) fn id(&self) -> i32 {
        self.id
    }

    pub(crate) fn length(&self) -> usize {
        self.length
    }

    /// A copy of up to `length` bytes from its start. The target may write it at any time, so it is
    /// never lent out.
    pub(crate) fn read(&self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length.min(self.length)];
        // SAFETY: both places hold that many bytes, and any bytes are valid.
        unsafe { ptr::copy_nonoverlapping(self.start, bytes.as_mut_ptr(), bytes.len()) };
        bytes
    }

    /// Writes as much of `bytes` as fits at its start.
    pub(crate) fn write(&mut self, bytes: &[u8]) {
        // SAFETY: no more is copied than both places hold.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.start, bytes.len().min(self.length))
        };
    }

    /// Zeroes up to `length` bytes at its start.
    pub(crate) fn clear(&mut self, length: usize) {
        // SAFETY: no more is written than it holds.
        unsafe { self.start.write_bytes(0, length.min(self.length)) };
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: this is the address that `shmat` gave, and nothing refers to it any more.
        unsafe { libc::shmdt(self.start.cast()) };
    }
}
