//! The `rootward` command. It wires the crates together, and renders what they return.

mod archives;
mod as_fuzzed;
mod clean;
mod commands;
mod engine;
mod examples;
mod failure;
mod follow;
mod inputs;
mod interrupt;
mod options;
mod owner;
mod persistent;
mod secrets;
mod terminal;
mod traces;

use clap::Parser;
use commands::{Command, reproduce};
use failure::Failure;
use options::StoreOption;
use std::process::ExitCode;
use std::{env, io, panic};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

#[derive(Parser)]
#[command(version, about, after_help = "Start with `rootward demo`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    store: StoreOption,
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            let status = terminal::usage(&error);
            let must_stop_bisection = error.use_stderr() && reproduce::was_meant(&error);
            return if must_stop_bisection {
                reproduce::FAILURE.into()
            } else {
                status
            };
        }
    };
    secrets::blank_arguments();
    match cli.command {
        // A panic's own status would mark a commit as bad.
        Command::Reproduce(_) => (panic::catch_unwind(panic::AssertUnwindSafe(|| run(cli))).ok())
            .and_then(Result::ok)
            .unwrap_or(reproduce::FAILURE.into()),
        _ => run(cli).unwrap_or_else(|failure| failure.exit_code()),
    }
}

fn run(cli: Cli) -> Result<ExitCode, Failure> {
    let done = start_log().and_then(|()| cli.command.run(&cli.store));
    done.inspect_err(|failure| terminal::error(failure))
}

fn start_log() -> Result<(), Failure> {
    let text = env::var("ROOTWARD_LOG").unwrap_or_default();
    let text = if text.is_empty() { "warn" } else { &text };
    let wrong = |error| format!("ROOTWARD_LOG is not a filter ({error}); try `debug`");
    let filter = text.parse::<Targets>().map_err(wrong);
    let filter = filter.map_err(Failure::wrong_call)?;
    let log = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let log = log.log_internal_errors(false);
    // The NATS client's own log holds passwords and whole messages.
    let log = log.with_filter(filter_fn(|it| !it.target().starts_with("async_nats")));
    tracing_subscriber::registry().with(log).with(filter).init();
    Ok(())
}
