//! Real programs, built in the ways that fuzzers' users build them, and measured.

mod counts;
mod fork_servers;
mod machines;
mod misbehaviour;
mod support;

use libtest_mimic::Arguments;
use std::process::ExitCode;
use support::Suite;

fn main() -> ExitCode {
    let mut suite = Suite::default();
    counts::register(&mut suite);
    fork_servers::register(&mut suite);
    machines::register(&mut suite);
    misbehaviour::register(&mut suite);
    libtest_mimic::run(&Arguments::from_args(), suite.trials).exit_code()
}
