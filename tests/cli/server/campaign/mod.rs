//! Campaigns with real AFL++ and libFuzzer: `fuzz`, `attach`, and what a server shows of them.

mod faults;
mod known_bugs;
mod refusals;
mod resume;
mod rig;
mod whole_loop;
