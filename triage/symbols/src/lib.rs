//! ELF, DWARF and unwinding: what an address means in a build.
//!
//! [`Symbols`] loads each file once and [`AddressSpace`] answers for one process. Addresses are those of the running
//! process unless typed [`FileAddress`]. Missing or damaged data narrows an answer and never fails it.

mod cache;
mod call_frames;
mod dwarf;
mod elf;
mod error;
mod expression;
mod frame;
mod inspect;
mod items;
mod lazy_module;
mod memo;
mod module;
mod names;
mod range_map;
mod space;
mod toolchain;
mod unwind;

pub use cache::Symbols;
pub use dwarf::{Field, Part, Piece, Selector, Shape, Type, Variable};
pub use error::InspectError;
pub use expression::Storage;
pub use frame::Frame;
pub use inspect::{Binary, inspect, source_files};
pub use items::{DebugInfo, Function};
pub use module::DataObject;
pub use space::{AddressSpace, MappedFile};
pub use toolchain::{Check, checks, compilers};

const PAGE: u64 = 4096;

/// An address as the file's own tables give it, before the loader moved the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileAddress(pub u64);

/// Fills the buffer from the process's memory at an address, and says whether it could.
pub type Memory<'a> = &'a mut dyn FnMut(u64, &mut [u8]) -> bool;

type Reader = gimli::EndianArcSlice<gimli::LittleEndian>;
