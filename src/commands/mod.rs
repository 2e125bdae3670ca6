//! The commands, a file each. Their `--help` is the reference for options.

mod attach;
mod bugs;
mod compare;
mod debug;
mod demo;
mod doctor;
mod export;
mod fuzz;
mod life;
mod manuals;
mod mcp;
mod minimize;
mod profile;
pub mod reproduce;
mod serve;
mod show;
mod target;
mod token;
mod train;
pub mod triage;
mod upkeep;
mod upload;
mod verify;
mod worker;

use crate::failure::Failure;
use crate::options::StoreOption;
use crate::owner::Owner;
use std::os::unix::process::CommandExt;
use std::process::{self, ExitCode};
use std::thread;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Build a small buggy program and triage its crashes
    Demo(demo::Args),
    /// Trace crashing inputs to their causes, and group them into bugs
    Triage(triage::Args),
    /// Keep a program and its run options under a name
    #[command(subcommand)]
    Target(target::Action),
    /// List a target's bugs
    Bugs(bugs::Args),
    /// Show one bug or crash in full
    Show(show::Args),
    /// Open a crash in gdb, which can then run it backwards
    Debug(debug::Args),
    /// Run each bug's crashes on a new build, and say which are fixed
    Verify(verify::Args),
    /// Run a bug's input on a build, with an exit status for `git bisect run`
    Reproduce(reproduce::Args),
    /// Shrink a crash's input while its cause stays the same
    Minimize(minimize::Args),
    #[command(flatten)]
    Life(life::Action),
    /// Write a target's bugs as SARIF, Markdown or JSON, or one as an archive for its maintainer
    Export(export::Args),
    /// Serve bugs and their recordings to a coding agent, over MCP on standard input and output
    Mcp(mcp::Args),
    /// One of that server's workers, which it starts itself
    #[command(hide = true)]
    McpWorker(mcp::Args),
    /// Count the events that inputs cause in a target
    Profile(profile::Args),
    /// Learn which events tell a target's crashes from its clean runs
    Train(train::Args),
    /// Run a fuzzer, triage its crashes as they come, and steer it by what they teach
    Fuzz(fuzz::Args),
    /// Print the variables with which your own afl-fuzz is steered by a server
    Attach(attach::Args),
    /// Compare strategies with unguided fuzzing, on equal CPU
    Compare(compare::Args),
    /// Take in crashes over HTTP and from fuzzers' folders, and triage them as they come
    Serve(serve::Args),
    /// One of a server's workers, which it starts itself
    #[command(hide = true)]
    ServeWorker(serve::WorkerArgs),
    /// Triage inputs for servers on other machines, through NATS
    Worker(worker::Args),
    /// One of a worker's analyses, which it starts itself
    #[command(hide = true)]
    WorkerAnalysis(worker::AnalysisArgs),
    /// Send crashing inputs to a server
    Upload(upload::Args),
    /// Make and withdraw the tokens that a server accepts
    #[command(subcommand)]
    Token(token::Action),
    #[command(flatten)]
    Upkeep(upkeep::Action),
    /// Check what this machine allows, and say how to mend what it does not
    Doctor,
    #[command(flatten)]
    Manuals(manuals::Action),
}

impl Command {
    /// The others open no store, or also have a file of root's to read or write.
    fn runs_as_owner(&self) -> bool {
        use upkeep::Action::{Backup, Restore};
        !matches!(
            self,
            Self::Worker(_)
                | Self::WorkerAnalysis(_)
                | Self::Upload(_)
                | Self::Manuals(_)
                | Self::Upkeep(Backup { .. } | Restore { .. })
        )
    }

    pub fn run(self, store: &StoreOption) -> Result<ExitCode, Failure> {
        if let Some(owner) = Owner::of_store(&store.path()).filter(|_| self.runs_as_owner()) {
            owner.assume()?;
        }
        let done = match self {
            Self::Demo(args) => demo::run(&args, store),
            Self::Triage(args) => triage::run(args, store),
            Self::Target(action) => target::run(action, store),
            Self::Bugs(args) => bugs::run(&args, store),
            Self::Show(args) => show::run(&args, store),
            Self::Debug(args) => debug::run(args, store),
            Self::Verify(args) => verify::run(args, store),
            Self::Reproduce(args) => return reproduce::run(args, store),
            Self::Minimize(args) => minimize::run(&args, store),
            Self::Life(action) => life::run(action, store),
            Self::Export(args) => export::run(&args, store),
            Self::Mcp(args) => mcp::run(&args, store),
            Self::McpWorker(args) => mcp::work(&args, store),
            Self::Profile(args) => profile::run(&args, store),
            Self::Train(args) => train::run(&args, store),
            Self::Fuzz(args) => fuzz::run(args, store),
            Self::Attach(args) => attach::run(&args, store),
            Self::Compare(args) => compare::run(args, store),
            Self::Serve(args) => serve::run(args, store),
            Self::ServeWorker(args) => serve::work(&args, store),
            Self::Worker(args) => worker::run(args),
            Self::WorkerAnalysis(args) => worker::analyse(&args),
            Self::Upload(args) => upload::run(&args, store),
            Self::Token(action) => token::run(action, store),
            Self::Upkeep(action) => upkeep::run(action, store),
            Self::Doctor => doctor::run(store),
            Self::Manuals(action) => manuals::run(action),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}

/// Runs this very binary, even if another has been installed in its place.
fn this_program(words: &[&str]) -> process::Command {
    let mut command = process::Command::new("/proc/self/exe");
    command.arg0("rootward").args(words);
    command
}

/// Starts a thread that nobody waits for. `what` is its name in an error.
fn spawn(what: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Failure> {
    let started = thread::Builder::new().spawn(work).map(drop);
    started.map_err(|error| Failure::new(format!("cannot start a {what}: {error}")))
}
