//! Follows a value over many steps: a pointer to its object, a number to its birth.

mod arithmetic;
mod birth;
mod inputs;
mod lift;
mod object;
mod provenance;
mod trail;
mod wrap;

pub use birth::{Birth, Born, Purpose};
pub use lift::{Lifted, Site, shared_depth};
pub use object::{Block, Object};
pub use provenance::{Provenance, Root, Term};
pub use trail::Trail;
