//! The command line: what it accepts, what it prints, and how it ends.

mod archives;
mod bisecting;
mod clean;
mod compare;
mod damage;
mod evidence;
mod installing;
mod life;
mod limits;
mod odd_paths;
mod output;
mod rebuilds;
mod repeats;
mod reporting;
mod reuse;
mod server;
mod sharing;
mod targets;
mod training;
mod triage;
mod upkeep;
mod verifying;
mod walk_through;
mod workdir;
mod workflow;
mod wrong_calls;
