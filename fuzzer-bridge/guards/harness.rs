//! Ends a run of libFuzzer's early, as if its harness had returned.

use crate::{format, patches, sys};
use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use core::{ptr, slice};

/// Words from a watched register's place on the stack: up to the program's top, and down to its `rsi`.
const TO_STACK_TOP: usize = 17;
const TO_SECOND_ARGUMENT: usize = 2;
const MOST_BLOCKS: usize = 1 << 18;
/// Skipped runs never free their blocks. A process ends once they have cost this much.
const MOST_GROWTH_KB: u64 = 512 << 10;
const PEAK_MEMORY: usize = 4;
const SIGNAL_ON_PARENTS_DEATH: c_int = 1;
const SIGKILL: usize = 9;

/// The registers that a function must keep: rbx, rbp, and r12 to r15.
#[repr(C)]
pub struct Kept([usize; 6]);

/// Those at the harness's entry, then the stack pointer.
static ENTRY: [AtomicUsize; 7] = [const { AtomicUsize::new(0) }; 7];
static THREAD: AtomicUsize = AtomicUsize::new(0);
static INPUT: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
static OWN_INPUT: AtomicUsize = AtomicUsize::new(0);
/// The hash of the last input, if that was skipped.
static SKIPPED: AtomicU64 = AtomicU64::new(0);
static IS_COPY: AtomicBool = AtomicBool::new(false);
static FIRST_PEAK: AtomicU64 = AtomicU64::new(0);
/// What the run has allocated.
static BLOCKS: [AtomicUsize; MOST_BLOCKS] = [const { AtomicUsize::new(0) }; MOST_BLOCKS];
static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

/// # Safety
/// `data` is where a detour at the harness's entry has put the first argument.
pub unsafe fn enter(data: *mut u64, kept: &Kept) -> bool {
    if IS_COPY.load(Relaxed) {
        sys::_exit(0);
    }
    if THREAD.swap(sys::pthread_self(), Relaxed) == 0 {
        let name = c"__sanitizer_install_malloc_and_free_hooks";
        sys::call_if_present(
            name,
            on_malloc as *const () as usize,
            on_free as *const () as usize,
        );
    }
    // SAFETY: the caller's promise, and libFuzzer's that the input has this size.
    unsafe {
        let (input, size) = (*data as usize, *data.sub(TO_SECOND_ARGUMENT) as usize);
        let registers = kept.0.into_iter().chain([data.add(TO_STACK_TOP) as usize]);
        (ENTRY.iter().zip(registers)).for_each(|(to, from)| to.store(from, Relaxed));
        INPUT[0].store(input, Relaxed);
        INPUT[1].store(size, Relaxed);
        // libFuzzer runs an input again if it seems to leak, and if it still does, searches the heap.
        let skipped = SKIPPED.swap(0, Relaxed);
        if skipped != 0 && skipped == hash_of_input() {
            return_from_harness();
        }
        // A cure may change the input's bytes, which libFuzzer takes for a bug.
        if patches::has_cures() {
            let own = sys::malloc(size);
            sys::free(OWN_INPUT.swap(own as usize, Relaxed) as *mut u8);
            if !own.is_null() {
                ptr::copy_nonoverlapping(input as *const u8, own, size);
                *data = own as u64;
            }
        }
    }
    ALLOCATED.store(0, Relaxed);
    false
}

extern "C" fn on_malloc(block: usize, _size: usize) {
    if let Some(place) = BLOCKS.get(ALLOCATED.fetch_add(1, Relaxed)) {
        place.store(block, Relaxed);
    }
}

extern "C" fn on_free(_block: usize) {}

fn hash_of_input() -> u64 {
    let [address, size] = INPUT.each_ref().map(|it| it.load(Relaxed));
    // SAFETY: the harness has not returned, so its input is still there.
    let input = unsafe { slice::from_raw_parts(address as *const u8, size) };
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    input.iter().fold(size as u64, mix) | 1
}

/// Whether this is the thread that runs the harness.
pub fn is_running() -> bool {
    THREAD.load(Relaxed) == sys::pthread_self()
}

/// True in a copy of the process, which finishes this run and no other. The original waits for it.
pub fn becomes_copy() -> bool {
    let copy = sys::fork();
    // SAFETY: neither call is given a pointer.
    unsafe {
        if copy == 0 {
            IS_COPY.store(true, Relaxed);
            sys::prctl(SIGNAL_ON_PARENTS_DEATH, SIGKILL);
        }
        // libFuzzer's timer interrupts the wait.
        while copy > 0 && sys::waitpid(copy, ptr::null_mut(), 0) < 0 && sys::kill(copy, 0) == 0 {}
    }
    copy == 0
}

pub fn leave() -> ! {
    let mut usage = [0; 18];
    // SAFETY: that is the size of a `rusage`.
    unsafe { sys::getrusage(0, &mut usage) };
    let (peak, allocated) = (usage[PEAK_MEMORY], ALLOCATED.load(Relaxed));
    let _ = FIRST_PEAK.compare_exchange(0, peak, Relaxed, Relaxed);
    if peak > FIRST_PEAK.load(Relaxed) + MOST_GROWTH_KB || allocated > MOST_BLOCKS {
        sys::_exit(format::RETIRED as c_int);
    }
    if let Some(ignore) = sys::function(c"__lsan_ignore_object") {
        (BLOCKS.iter().take(allocated)).for_each(|it| ignore(it.load(Relaxed), 0));
    }
    SKIPPED.store(hash_of_input(), Relaxed);
    sys::call_if_present(c"__asan_handle_no_return", 0, 0);
    return_from_harness()
}

fn return_from_harness() -> ! {
    // SAFETY: these are the registers with which the harness was called, and it has not returned.
    unsafe {
        core::arch::asm!(
            "mov rbx, [rax]; mov rbp, [rax + 8]; mov r12, [rax + 16]; mov r13, [rax + 24]",
            "mov r14, [rax + 32]; mov r15, [rax + 40]; mov rsp, [rax + 48]",
            "xor eax, eax; ret",
            in("rax") ENTRY.as_ptr(),
            options(noreturn),
        )
    }
}
