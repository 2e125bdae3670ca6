//! Traced processes behind safe types.

mod affinity;
mod fork;
mod inject;
mod memory;
pub(crate) mod procfs;
#[allow(unsafe_code)]
pub(crate) mod sys;
mod tracee;

pub(crate) use affinity::Pin;
pub(crate) use fork::{Fork, Parent};
pub(crate) use inject::Gadget;
pub(crate) use sys::SignalInfo;
pub(crate) use tracee::{
    RawRegisters, Resume, Stop, Tracee, has_passed_breakpoint, syscall_arguments, syscall_failed,
};

pub(crate) const PAGE: u64 = 4096;
pub(crate) const USER_SPACE_END: u64 = (1 << 47) - PAGE;
/// More than the stack can grow by.
pub(crate) const STACK_ROOM: u64 = 16 << 20;
pub(crate) const INT3: u8 = 0xcc;
pub(crate) const ARCH_SET_CPUID: u64 = 0x1012;
