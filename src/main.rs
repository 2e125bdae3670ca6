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
use commands::Command;
use failure::Failure;
use options::StoreOption;
use std::process::ExitCode;
use std::{env, io};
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
        Err(error) => return terminal::usage(&error),
    };
    secrets::blank_arguments();
    match start_log().and_then(|()| cli.command.run(&cli.store)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            terminal::error(&failure);
            failure.exit_code()
        }
    }
}

fn start_log() -> Result<(), Failure> {
    let filter = env::var("ROOTWARD_LOG")
        .ok()
        .filter(|text| !text.is_empty());
    let filter: Targets = filter
        .as_deref()
        .unwrap_or("warn")
        .parse()
        .map_err(|error| {
            Failure::wrong_call(format!(
                "ROOTWARD_LOG is not a filter ({error}); try `debug`"
            ))
        })?;
    let log = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    let log = log.log_internal_errors(false);
    // The NATS client's own log holds passwords and whole messages.
    let log = log.with_filter(filter_fn(|it| !it.target().starts_with("async_nats")));
    tracing_subscriber::registry().with(log).with(filter).init();
    Ok(())
}
