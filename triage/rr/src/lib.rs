//! The rr engine: a run recorded by `rr record`, and searched as a timeline through `rr replay`.
//!
//! [`Rr`] is an installed rr that has been seen to work here. It records a [`Trace`], which gives a
//! [`Replay`] for the analysis, or is packed so that a [`Server`] can show it to gdb later.
//!
//! Below those, `journal` reads what a trace says of itself, `protocol` talks to the server, and
//! `travel` turns questions about the past into runs. `docs/rr.md` describes the engine for users.

mod diagnosis;
mod installation;
mod journal;
mod leases;
mod protocol;
mod replay;
mod server;
#[cfg(test)]
mod tests;
mod tool;
mod trace;
mod travel;

pub use diagnosis::Unusable;
pub use installation::Rr;
pub use replay::Replay;
pub use server::Server;
pub use tool::Counters;
pub use trace::{Packed, Trace};
