//! End-to-end tests: real programs, real compilers and fuzzers, and the `rootward` binary.
//!
//! `docs/internals/testing.md` says how to run one and how to add one.

#[macro_use]
mod support;

mod bad_targets;
mod debug_info;
mod debugging;
mod demo;
mod determinism;
mod endings;
mod exceptions;
mod false_crashes;
mod faults;
mod fuzzer_setups;
mod fuzzers;
mod habits;
mod inputs;
mod life;
mod lifetime;
mod options;
mod processes;
mod reading;
mod reports;
mod rr;
mod sanitizers;
mod store;

use std::process::ExitCode;
use support::Suite;

fn main() -> ExitCode {
    let mut suite = Suite::default();
    bad_targets::register(&mut suite);
    debug_info::register(&mut suite);
    debugging::register(&mut suite);
    demo::register(&mut suite);
    determinism::register(&mut suite);
    endings::register(&mut suite);
    false_crashes::register(&mut suite);
    faults::register(&mut suite);
    fuzzer_setups::register(&mut suite);
    fuzzers::register(&mut suite);
    habits::register(&mut suite);
    inputs::register(&mut suite);
    life::register(&mut suite);
    lifetime::register(&mut suite);
    options::register(&mut suite);
    processes::register(&mut suite);
    reading::register(&mut suite);
    reports::register(&mut suite);
    rr::register(&mut suite);
    sanitizers::register(&mut suite);
    store::register(&mut suite);
    suite.run()
}
