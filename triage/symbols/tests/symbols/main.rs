//! Asks about real programs, built in each way that users build theirs and held at their fault.

mod damage;
mod formats;
mod functions;
mod harness;
mod inspect;
mod languages;
mod linked;
mod stacks;
mod types;
