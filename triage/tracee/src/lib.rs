//! Traced processes behind safe types. Every crate that drives a process by ptrace does it here.
//!
//! The runner starts a program stopped, and a [`Tracee`] is one of its threads. A tracer waits for
//! the thread's next [`Stop`], reads or changes it, and resumes it. A [`Gadget`] has it make a system
//! call, which is how a [`Fork`] copies it. Linux answers only the thread that started the program,
//! so a tracee must stay on that thread.

mod affinity;
mod fork;
mod inject;
mod memory;
pub mod procfs;
#[allow(unsafe_code)]
pub mod sys;
mod thread;
mod traps;

pub use affinity::Pin;
pub use fork::{Fork, Parent, reap_group};
pub use inject::Gadget;
pub use rootward_timeline::PAGE;
pub use rootward_x86::INT3;
pub use sys::SignalInfo;
pub use thread::{
    RawRegisters, Resume, Stop, Tracee, before_call, has_passed_breakpoint, is_entering_call,
    program_registers, raw_registers, syscall_arguments, syscall_failed,
};
pub use traps::Traps;

/// The first address that a program cannot map.
pub const USER_SPACE_END: u64 = (1 << 47) - PAGE;
/// More than the stack can grow by.
pub const STACK_ROOM: u64 = 16 << 20;
/// The `arch_prctl` request that decides whether `cpuid` faults.
pub const ARCH_SET_CPUID: u64 = 0x1012;
