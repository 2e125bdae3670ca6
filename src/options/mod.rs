//! The options that several commands share.

mod nats;
mod values;

pub use nats::{Hidden, NatsArgs};
pub use values::{
    address, bytes, disk_space, input_name, jobs, jobs_or_none, long_time, milliseconds, watch,
};

use crate::failure::Failure;
use clap::builder::{OsStringValueParser, TypedValueParser};
use rootward_feedback::campaign::Settings;
use rootward_service::{Command, Definition, OsText, Program, RunOptions, SourceMap, shell};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, thread};

#[derive(Clone, clap::Args)]
pub struct StoreOption {
    /// Where results are kept [default: $ROOTWARD_STORE, or .rootward]
    #[arg(long, global = true, value_name = "DIR", display_order = 100)]
    pub store: Option<PathBuf>,
}

impl StoreOption {
    /// The store that the user named, in either way.
    pub fn named(&self) -> Option<PathBuf> {
        let variable = || env::var_os("ROOTWARD_STORE").filter(|path| !path.is_empty());
        self.store.clone().or_else(|| variable().map(Into::into))
    }

    pub fn path(&self) -> PathBuf {
        self.named().unwrap_or_else(|| ".rootward".into())
    }

    /// A command to suggest, which reaches the same store.
    pub fn suggest(&self, words: &str) -> String {
        match &self.store {
            Some(path) => format!("rootward {words} --store {}", shell::quote(path)),
            None => format!("rootward {words}"),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Run options")]
pub struct RunArgs {
    /// The same program built with ASan: a second witness, and a fallback
    #[arg(long, value_name = "BIN")]
    asan: Option<OsString>,
    /// Inputs that pass, to compare crashes with; may be repeated [default: an AFL++ folder's queue]
    #[arg(long, value_name = "DIR")]
    clean: Vec<PathBuf>,
    /// The time limit of one run [default: 10]
    #[arg(long, value_name = "SECS", value_parser = values::milliseconds, allow_negative_numbers = true)]
    timeout: Option<u64>,
    /// The time allowed for tracing one crash; past it the report falls back [default: 60]
    #[arg(long, value_name = "SECS", value_parser = values::milliseconds, allow_negative_numbers = true)]
    budget: Option<u64>,
    /// The limit on resident memory, in MiB or with a unit [default: 2G]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes, allow_negative_numbers = true)]
    memory: Option<u64>,
    /// The limit on the files that one run writes, in MiB or with a unit [default: 1G]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes, allow_negative_numbers = true)]
    disk: Option<u64>,
    /// The limit on the processes that one run has at a time [default: 256]
    #[arg(long, value_name = "N", value_parser = values::processes, allow_negative_numbers = true)]
    processes: Option<u64>,
    /// A limit on address space, for crashes that need `malloc` to fail [default: none]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes_or_none, allow_negative_numbers = true)]
    address_space: Option<u64>,
    /// Set a variable for the target, which does not inherit yours
    #[arg(long, value_name = "K=V", value_parser = OsStringValueParser::new().try_map(values::variable))]
    env: Vec<(OsText, OsText)>,
    /// The target's working directory [default: an empty scratch folder]
    #[arg(long, value_name = "DIR", value_parser = OsStringValueParser::new().try_map(values::folder))]
    cwd: Option<OsText>,
    /// End the input's file name with this, for programs that go by extension
    #[arg(long, value_name = "EXT", value_parser = values::suffix)]
    suffix: Option<String>,
    /// Put the input under this name in the working directory, or at this absolute path, for programs that open a fixed file
    #[arg(long, value_name = "NAME", value_parser = OsStringValueParser::new().try_map(values::input_name))]
    input_name: Option<OsText>,
    /// Read source that was compiled under FROM from the folder TO
    #[arg(long, value_name = "FROM=TO", value_parser = OsStringValueParser::new().try_map(values::source_map))]
    source_map: Vec<SourceMap>,
    /// Place no cause in matching functions, source paths or modules
    #[arg(long, value_name = "GLOB", value_parser = values::ignore_pattern)]
    ignore: Vec<String>,
    /// Let the target read this file or folder, if it is not beside the build
    #[arg(long, value_name = "PATH", value_parser = OsStringValueParser::new().try_map(values::existing))]
    allow_read: Vec<OsText>,
    /// Let the target write this file, or in this folder
    #[arg(long, value_name = "PATH", value_parser = OsStringValueParser::new().try_map(values::existing))]
    allow_write: Vec<OsText>,
    /// Let the target use the network
    #[arg(long)]
    allow_network: bool,
    /// Run the target with all your rights
    #[arg(long)]
    no_sandbox: bool,
}

impl RunArgs {
    /// `words` are those after `--`, if any.
    pub fn define(self, words: &[OsString]) -> Result<Definition, Failure> {
        let command = (words.split_first()).map(|(name, args)| command(Program::find(name)?, args));
        Ok(Definition {
            command: command.transpose()?,
            asan: self.asan.as_deref().map(Program::find_file).transpose()?,
            clean: crate::clean::read(&self.clean)?,
            options: RunOptions {
                timeout_ms: self.timeout,
                memory: self.memory,
                disk: self.disk,
                processes: self.processes,
                address_space: self.address_space,
                budget_ms: self.budget,
                env: self.env,
                cwd: self.cwd,
                suffix: self.suffix,
                input_name: self.input_name,
                source_maps: self.source_map,
                ignore: self.ignore,
                allow_read: self.allow_read,
                allow_write: self.allow_write,
                allow_network: self.allow_network,
                no_sandbox: self.no_sandbox,
                clean: None,
            },
        })
    }
}

/// A command whose paths are relative to the current folder.
pub fn command(program: Program, args: &[OsString]) -> Result<Command, Failure> {
    Ok(Command {
        program,
        args: args.to_vec(),
        folder: current_folder()?,
    })
}

/// The default of `--jobs`.
pub fn cpus() -> NonZeroUsize {
    thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

pub fn current_folder() -> Result<PathBuf, Failure> {
    env::current_dir().map_err(|error| {
        Failure::new(format!(
            "cannot find the current folder: {error}; change to another"
        ))
    })
}

#[derive(clap::Args)]
pub struct SwitchArgs {
    /// Have a campaign switch event sets after this long without a new crash
    #[arg(long, value_name = "SECS", value_parser = long_time, allow_negative_numbers = true)]
    #[arg(default_value = DEFAULT_SWITCH_AFTER.as_str())]
    switch_after: Duration,
}

impl SwitchArgs {
    pub fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.switch_after = self.switch_after;
        settings
    }
}

static DEFAULT_SWITCH_AFTER: LazyLock<String> =
    LazyLock::new(|| Settings::default().switch_after.as_secs().to_string());
