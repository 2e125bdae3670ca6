//! The engine against real programs, which say where their variables are.

mod builds;
mod endings;
mod long_runs;
mod playhead;
mod search;
mod support;
mod threads_and_signals;
