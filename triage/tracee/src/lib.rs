//! Traced processes behind safe types.

mod affinity;
mod fork;
mod inject;
mod memory;
pub mod procfs;
#[allow(unsafe_code)]
pub mod sys;
mod thread;

pub use affinity::Pin;
pub use fork::{Fork, Parent};
pub use inject::Gadget;
pub use sys::SignalInfo;
pub use thread::{
    RawRegisters, Resume, Stop, Tracee, has_passed_breakpoint, program_registers, raw_registers,
    syscall_arguments, syscall_failed,
};

/// The size of a page.
pub const PAGE: u64 = 4096;
/// The first address that a program cannot map.
pub const USER_SPACE_END: u64 = (1 << 47) - PAGE;
/// More than the stack can grow by.
pub const STACK_ROOM: u64 = 16 << 20;
/// The breakpoint instruction.
pub const INT3: u8 = 0xcc;
/// The `arch_prctl` request that decides whether `cpuid` faults.
pub const ARCH_SET_CPUID: u64 = 0x1012;
