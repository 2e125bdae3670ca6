//! Preloaded into a fuzzer's target, this applies the guards of known bugs.
//!
//! Rootward writes each guard as a detour (see `triage/x86/src/detour.rs`) to a file. `patches` puts
//! those into the program, and a detour whose guard holds calls [`decide`]. Whatever goes wrong
//! leaves the program as it was built.
#![no_std]

#[allow(dead_code, reason = "Rootward's end is there too")]
#[path = "../src/guards/format.rs"]
mod format;
mod harness;
mod patches;
mod sys;

use core::ffi::{c_char, c_int};
use core::ptr::null_mut;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU64};
use format::Action;

/// A guard can be wrong, and a new bug can lie where it holds. So one in this many of AFL++'s
/// processes runs unguarded, and under libFuzzer one in this many runs that a guard stops.
const UNGUARDED: u64 = 32;
/// Each of libFuzzer's unguarded runs saves a crash, so they come no faster than this.
const BETWEEN_COPIES_MS: u64 = 1000;
/// A process of AFL++'s that is always cured would live for ever, and take every run.
const MOST_CURES: u64 = 2000;
const BETWEEN_LOOKS_MS: u64 = 100;

static PATH: AtomicPtr<c_char> = AtomicPtr::new(null_mut());
static TALLY: AtomicPtr<AtomicU64> = AtomicPtr::new(null_mut());
/// The process that AFL++ started, or 0 under libFuzzer.
static FORK_SERVER: AtomicI32 = AtomicI32::new(0);
static FORKS: AtomicU64 = AtomicU64::new(0);
static HITS: AtomicU64 = AtomicU64::new(0);
static IS_UNGUARDED: AtomicBool = AtomicBool::new(false);
static NEXT_LOOK: AtomicU64 = AtomicU64::new(0);
static NEXT_COPY: AtomicU64 = AtomicU64::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    let path = sys::take_variable(format::GUARDS_VARIABLE);
    if path.is_null() {
        return;
    }
    PATH.store(path, Relaxed);
    TALLY.store(
        sys::shared_count(sys::take_variable(format::TALLY_VARIABLE)),
        Relaxed,
    );
    patches::renew(path);
    if sys::has_variable(c"__AFL_SHM_ID") {
        FORK_SERVER.store(sys::getpid(), Relaxed);
        // Without a fork server, each process is one run.
        IS_UNGUARDED.store(sys::getpid() as u64 % UNGUARDED == 0, Relaxed);
        patches::silence_asan();
        sys::before_fork(before_fork);
    }
}

/// Only the fork server changes code, since it runs none of the program's meanwhile.
extern "C" fn before_fork() {
    if sys::getpid() == FORK_SERVER.load(Relaxed) {
        IS_UNGUARDED.store(FORKS.fetch_add(1, Relaxed) % UNGUARDED == 0, Relaxed);
        if is_due(&NEXT_LOOK, BETWEEN_LOOKS_MS) {
            patches::renew(PATH.load(Relaxed));
        }
    }
}

fn is_due(next: &AtomicU64, pause_ms: u64) -> bool {
    let now = sys::milliseconds();
    let is_due = now >= next.load(Relaxed);
    if is_due {
        next.store(now + pause_ms, Relaxed);
    }
    is_due
}

// A detour's handler must keep every register. It goes on to the detour's own cure if `decide` says so.
core::arch::global_asm!(
    ".globl rootward_guard_holds",
    ".hidden rootward_guard_holds",
    "rootward_guard_holds:",
    "push rcx; push rdx; push rsi; push rdi; push r8; push r9; push r10; push r11",
    "push r15; push r14; push r13; push r12; push rbp; push rbx",
    "mov rdx, rsp; mov rbx, rsp; and rsp, -16; sub rsp, 512; fxsave [rsp]; cld",
    "call {decide}",
    "fxrstor [rsp]; mov rsp, rbx",
    "pop rbx; add rsp, 40",
    "pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; pop rcx",
    "test al, al; jz 2f",
    "lea rax, [rsi + {cure}]; jmp rax",
    "2: ret",
    decide = sym decide,
    cure = const format::CURE,
);

/// Says whether the value is to be cured. A run that is skipped does not return from here.
extern "C" fn decide(value: *mut u64, detour: usize, kept: &harness::Kept) -> bool {
    let action = match patches::action_of(detour) {
        // SAFETY: this detour is at the harness's entry, and watches its first argument.
        Some(Action::EnterHarness) => return unsafe { harness::enter(value, kept) },
        Some(action) => action,
        None => return false,
    };
    // The crash that follows makes way for a process with the guards of the day.
    if is_due(&NEXT_LOOK, BETWEEN_LOOKS_MS) && !patches::are_current(PATH.load(Relaxed)) {
        IS_UNGUARDED.store(true, Relaxed);
    }
    let (is_afl, hits) = (
        FORK_SERVER.load(Relaxed) != 0,
        HITS.fetch_add(1, Relaxed) + 1,
    );
    let goes_on_unguarded = match is_afl {
        true => hits > MOST_CURES,
        false if !harness::is_running() => return false,
        false => {
            !IS_UNGUARDED.load(Relaxed)
                && hits % UNGUARDED == 0
                && is_due(&NEXT_COPY, BETWEEN_COPIES_MS)
                && harness::becomes_copy()
        }
    };
    if IS_UNGUARDED.fetch_or(goes_on_unguarded, Relaxed) || goes_on_unguarded {
        return false;
    }
    // SAFETY: it is null, or a mapping that is never removed.
    if let Some(tally) = unsafe { TALLY.load(Relaxed).as_ref() } {
        tally.fetch_add(1, Relaxed);
    }
    match (action, is_afl) {
        (Action::Skip, true) => {
            // Otherwise AFL++ would keep the input, and mutate it into more of the same.
            sys::call_if_present(c"__afl_coverage_discard", 0, 0);
            sys::_exit(0)
        }
        (Action::Skip, false) => harness::leave(),
        _ => true,
    }
}

// `core` may name this, and a name that nothing defines would keep the target from starting.
core::arch::global_asm!(
    ".weak rust_eh_personality",
    ".hidden rust_eh_personality",
    "rust_eh_personality: ud2",
);

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    sys::_exit(format::RETIRED as c_int)
}
