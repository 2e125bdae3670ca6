//! Preloaded into a program with its own `__AFL_LOOP`, this runs a record's inputs before the real one.
//!
//! Between two turns AFL++'s runtime raises `SIGSTOP`, and the fuzzer changes the input. This library
//! takes the place of `raise`, and changes the file behind the input's descriptor.
#![no_std]

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI32, AtomicPtr};

/// The path of the last recorded input before the real one. The others have lower counts.
const RECORD: &CStr = c"ROOTWARD_RECORD";
/// `argv[N]`, if an argument names the input.
const ARGUMENT: &CStr = c"ROOTWARD_INPUT";
const COUNT: &CStr = c",cnt:";
const COUNT_DIGITS: usize = 6;
/// Descriptors that programs leave alone: one holds the real input, and the argument leads to the other.
const REAL: c_int = 196;
const NAMED: c_int = 197;
const NAMED_PATH: &CStr = c"/proc/self/fd/197";
const SIGSTOP: c_int = 19;
const NOT_STARTED: c_int = 126;

static PATH: AtomicPtr<c_char> = AtomicPtr::new(null_mut());
static DIGITS: AtomicPtr<c_char> = AtomicPtr::new(null_mut());
static LAST: AtomicI32 = AtomicI32::new(0);
static TURN: AtomicI32 = AtomicI32::new(0);
/// Where the program reads its input.
static DESCRIPTOR: AtomicI32 = AtomicI32::new(0);

#[link(name = "c")]
unsafe extern "C" {
    fn _exit(status: c_int) -> !;
    fn atoi(text: *const c_char) -> c_int;
    fn close(descriptor: c_int) -> c_int;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dup2(from: c_int, to: c_int) -> c_int;
    fn getenv(name: *const c_char) -> *mut c_char;
    fn gsignal(signal: c_int) -> c_int;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn perror(text: *const c_char);
    fn putenv(setting: *const c_char) -> c_int;
    fn strrchr(text: *const c_char, character: c_int) -> *mut c_char;
    fn strstr(text: *const c_char, part: *const c_char) -> *mut c_char;
    fn unsetenv(name: *const c_char) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(c_int, *mut *const c_char) = start;

/// The loader calls this before any of the program's own code.
unsafe extern "C" fn start(count: c_int, arguments: *mut *const c_char) {
    // SAFETY: each pointer is checked or the C library's own, and there is one thread as yet.
    unsafe {
        let after = |text: *mut c_char, part: &CStr| {
            let found = (!text.is_null()).then(|| strstr(text, part.as_ptr()));
            Some(found.filter(|it| !it.is_null())?.add(part.count_bytes()))
        };
        let path = getenv(RECORD.as_ptr());
        let name = (!path.is_null()).then(|| strrchr(path, b'/'.into()));
        let digits = name.and_then(|name| after(name, COUNT));
        let is_whole = |it: &*mut c_char| CStr::from_ptr(*it).count_bytes() >= COUNT_DIGITS;
        let Some(digits) = digits.filter(is_whole) else {
            return;
        };
        PATH.store(path, Relaxed);
        DIGITS.store(digits, Relaxed);
        LAST.store(atoi(digits), Relaxed);
        // The programs that it starts keep their own input.
        unsetenv(RECORD.as_ptr());

        // The runtime loops only under a fuzzer. Older versions go by the first sign, and newer by the second.
        putenv(c"__AFL_PERSISTENT=1".as_ptr());
        let connected = dlsym(null_mut(), c"__afl_connected".as_ptr());
        if !connected.is_null() {
            connected.cast::<u32>().write(1);
        }

        let index = after(getenv(ARGUMENT.as_ptr()), c"argv[").map(|it| atoi(it));
        if let Some(index) = index.filter(|it| (1..count).contains(it)) {
            let argument = arguments.add(index as usize);
            open_as(*argument, REAL);
            *argument = NAMED_PATH.as_ptr();
            DESCRIPTOR.store(NAMED, Relaxed);
        } else {
            dup2(0, REAL);
        }
        next_turn();
    }
}

/// # Safety
///
/// None beyond the C library's `raise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn raise(signal: c_int) -> c_int {
    // SAFETY: `start` has set the pointers unless the path is null. `gsignal` is `raise` by another name.
    unsafe {
        if signal != SIGSTOP || PATH.load(Relaxed).is_null() {
            return gsignal(signal);
        }
        next_turn();
    }
    0
}

unsafe fn next_turn() {
    let (turn, last) = (TURN.fetch_add(1, Relaxed), LAST.load(Relaxed));
    // SAFETY: `start` has found room for the digits in the path, which the environment gave up.
    unsafe {
        if turn <= last {
            let mut rest = turn;
            for place in (0..COUNT_DIGITS).rev() {
                *DIGITS.load(Relaxed).add(place) = (b'0' + (rest % 10) as u8) as c_char;
                rest /= 10;
            }
            open_as(PATH.load(Relaxed), DESCRIPTOR.load(Relaxed));
        } else if turn - 1 == last {
            dup2(REAL, DESCRIPTOR.load(Relaxed));
        } else {
            _exit(0);
        }
    }
}

unsafe fn open_as(path: *const c_char, descriptor: c_int) {
    // SAFETY: the caller's path ends in a NUL.
    unsafe {
        let file = open(path, 0);
        if file < 0 || dup2(file, descriptor) < 0 {
            perror(path);
            _exit(NOT_STARTED);
        }
        close(file);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: the call takes no pointer.
    unsafe { _exit(NOT_STARTED) }
}
