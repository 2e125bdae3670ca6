//! Runs a program's code through a translated copy that logs every value.
//!
//! A single step under ptrace costs microseconds, so a million of them are out of reach. Instead
//! each basic block is copied into an *arena* in the traced process, with a store after each
//! instruction that appends its result to a log:
//!
//! ```text
//! add eax, [rbx]      becomes      log the block's number
//! test eax, eax                    log [rbx]; add eax, [rbx]; log rax
//! je skip                          test eax, eax
//!                                  je (the copy of skip)
//! ```
//!
//! The processor does the work, so every instruction means what it always does. Calls push their
//! original return addresses and the copy never touches the stack or the flags, so the program
//! cannot tell.
//!
//! A [`Run`] drives one process like that. A [`Stage`] is an empty process in which a stretch of any
//! timeline is played again, with its memory fetched as it is touched.

mod arena;
mod code;
mod emit;
pub mod library;
mod pool;
mod run;
mod stage;
mod translation;

pub use arena::Arena;
pub use code::{Code, address_space};
pub use pool::{Layout, Pool};
pub use run::{Halt, Record, Run};
pub use stage::{KernelEffect, Stage};
pub use translation::Surroundings;
pub use translation::{Block, Hook, Logged, Options, Translation};
