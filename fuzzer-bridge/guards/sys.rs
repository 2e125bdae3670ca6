//! The C library, as far as the guards need it.

use core::ffi::{CStr, c_char, c_int, c_long, c_void};
use core::ptr::null_mut;
use core::sync::atomic::AtomicU64;

pub const PAGE: usize = 4096;
pub const READ: c_int = 1;
pub const WRITE: c_int = 2;
pub const EXECUTE: c_int = 4;
pub const PRIVATE: c_int = 2;
const SHARED: c_int = 1;
const READ_WRITE: c_int = 2;
const SYS_STAT: c_long = 4;
const SYS_FSTAT: c_long = 5;
const REALTIME_COARSE: c_int = 5;

/// The start of `dl_phdr_info`.
#[repr(C)]
pub struct Object {
    pub bias: usize,
    pub path: *const c_char,
    pub segments: *const Segment,
    pub count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
pub struct Segment {
    pub kind: u32,
    pub flags: u32,
    _offset: usize,
    pub address: usize,
    _physical: usize,
    pub length: usize,
    _rest: [usize; 2],
}

type Visitor = extern "C" fn(&Object, usize, *mut c_void) -> c_int;

#[link(name = "c")]
unsafe extern "C" {
    pub safe fn _exit(status: c_int) -> !;
    pub safe fn close(descriptor: c_int) -> c_int;
    pub safe fn fork() -> c_int;
    pub safe fn getpid() -> c_int;
    pub safe fn kill(process: c_int, signal: c_int) -> c_int;
    pub safe fn malloc(size: usize) -> *mut u8;
    pub safe fn pthread_self() -> usize;
    pub fn dl_iterate_phdr(visit: Visitor, data: *mut c_void) -> c_int;
    pub fn free(block: *mut u8);
    pub fn getrusage(who: c_int, usage: &mut [u64; 18]) -> c_int;
    pub fn mmap(
        at: usize,
        length: usize,
        access: c_int,
        flags: c_int,
        file: c_int,
        from: usize,
    ) -> usize;
    pub fn mprotect(at: usize, length: usize, access: c_int) -> c_int;
    pub fn munmap(at: usize, length: usize) -> c_int;
    pub fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    pub fn prctl(option: c_int, ...) -> c_int;
    pub fn realpath(path: *const c_char, real: *mut c_char) -> *const c_char;
    pub fn waitpid(process: c_int, status: *mut c_int, flags: c_int) -> c_int;
    fn clock_gettime(clock: c_int, time: &mut [u64; 2]) -> c_int;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn getenv(name: *const c_char) -> *mut c_char;
    fn __register_atfork(
        before: extern "C" fn(),
        parent: usize,
        child: usize,
        library: usize,
    ) -> c_int;
    fn syscall(number: c_long, ...) -> c_long;
    fn unsetenv(name: *const c_char) -> c_int;
}

pub fn has_variable(name: &CStr) -> bool {
    // SAFETY: the name ends in a NUL.
    !unsafe { getenv(name.as_ptr()) }.is_null()
}

/// Programs that the target starts do not get it. Its text stays where the kernel put it.
pub fn take_variable(name: &CStr) -> *mut c_char {
    // SAFETY: the name ends in a NUL, and the program has no other thread yet.
    unsafe {
        let value = getenv(name.as_ptr());
        unsetenv(name.as_ptr());
        value
    }
}

pub fn before_fork(handler: extern "C" fn()) {
    // SAFETY: the other handlers are absent, and this library is never unloaded.
    unsafe { __register_atfork(handler, 0, 0, 0) };
}

pub fn symbol(name: &CStr) -> usize {
    // SAFETY: the name ends in a NUL.
    unsafe { dlsym(null_mut(), name.as_ptr()) as usize }
}

/// For a function of a sanitizer's or a fuzzer's that takes no more than these two words.
pub fn call_if_present(name: &CStr, first: usize, second: usize) {
    if let Some(function) = function(name) {
        function(first, second);
    }
}

pub fn function(name: &CStr) -> Option<extern "C" fn(usize, usize)> {
    // SAFETY: zero is `None`, and callers name only such functions.
    unsafe { core::mem::transmute(symbol(name)) }
}

/// Since 1970.
pub fn milliseconds() -> u64 {
    let mut time = [0; 2];
    // SAFETY: that is the size of a `timespec`.
    unsafe { clock_gettime(REALTIME_COARSE, &mut time) };
    time[0] * 1000 + time[1] / 1_000_000
}

/// What the kernel says of a file. All is zero for one that is missing.
pub struct Status([u64; 18]);

impl Status {
    pub fn of_path(path: *const c_char) -> Self {
        Self::of(SYS_STAT, path as usize)
    }

    pub fn of_descriptor(descriptor: c_int) -> Self {
        Self::of(SYS_FSTAT, descriptor as usize)
    }

    fn of(call: c_long, file: usize) -> Self {
        let mut status = [0; 18];
        // SAFETY: that is the size of a `stat`, and the kernel checks the path.
        unsafe { syscall(call, file, status.as_mut_ptr()) };
        Self(status)
    }

    pub fn inode(&self) -> u64 {
        self.0[1]
    }

    pub fn length(&self) -> usize {
        self.0[6] as usize
    }

    /// Since 1970.
    pub fn written_seconds(&self) -> u64 {
        self.0[11]
    }
}

/// The first word of a file, or null.
pub fn shared_count(path: *const c_char) -> *mut AtomicU64 {
    // SAFETY: the kernel checks the path, and chooses the address.
    unsafe {
        let file = open(path, READ_WRITE);
        let has_word = Status::of_descriptor(file).length() >= size_of::<u64>();
        let address = mmap(0, PAGE, READ | WRITE, SHARED, file, 0);
        close(file);
        match has_word && address != usize::MAX {
            true => address as *mut AtomicU64,
            false => null_mut(),
        }
    }
}
