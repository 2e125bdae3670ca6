//! The library that stock AFL++ loads as a custom mutator. It mutates nothing: it answers whether
//! an entry is worth a turn, and counts executions.
//!
//! This file is the C interface. Nothing behind it waits for Rootward, starts a thread or panics.
#![allow(unsafe_code)]
#![cfg_attr(not(test), deny(clippy::indexing_slicing, clippy::unwrap_used))]

mod gate;
#[allow(dead_code, reason = "Rootward's end of the protocol is there too")]
#[path = "../src/protocol/mod.rs"]
mod protocol;
mod session;

use session::Session;
use std::ffi::{CStr, c_char, c_void};

const SIGUSR1: i32 = 10;

// SAFETY: this is the C library's signature, and it takes no pointer.
unsafe extern "C" {
    safe fn raise(signal: i32) -> i32;
}

/// Makes the state that AFL++ passes to every other function.
#[unsafe(no_mangle)]
extern "C" fn afl_custom_init(_afl: *mut c_void, seed: u32) -> Box<Session> {
    Box::new(Session::new(seed))
}

/// Ends the run.
#[unsafe(no_mangle)]
extern "C" fn afl_custom_deinit(session: Box<Session>) {
    session.end();
}

/// Whether AFL++ may give a turn to the entry at `path`.
///
/// # Safety
/// `path` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn afl_custom_queue_get(session: &mut Session, path: *const c_char) -> u8 {
    // SAFETY: the caller's promise.
    let path = unsafe { CStr::from_ptr(path) };
    session.offer(path.to_bytes()).into()
}

/// Comes before each execution, and hands the input back as it is.
#[unsafe(no_mangle)]
extern "C" fn afl_custom_post_process(
    session: &mut Session,
    input: *mut u8,
    length: usize,
    output: &mut *mut u8,
) -> usize {
    // Without a length, the user's own mutator has called the execution off.
    if length > 0 && session.execution() == gate::Turn::Cut {
        // AFL++'s own "skip this entry".
        raise(SIGUSR1);
    }
    *output = input;
    length
}
