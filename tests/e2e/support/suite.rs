//! Names the tests, gives each a folder, and reports how it ended.

use crate::exceptions;
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use std::cell::{Cell, RefCell};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Why a test ended early.
pub enum Stop {
    /// This machine lacks something that the test needs.
    Skip(String),
    Fail(String),
}

impl<E: std::error::Error> From<E> for Stop {
    #[track_caller]
    fn from(error: E) -> Self {
        Self::Fail(format!("{}: {error}", std::panic::Location::caller()))
    }
}

pub type Outcome<T = ()> = Result<T, Stop>;

#[derive(Default)]
pub struct Suite {
    trials: Vec<Trial>,
}

impl Suite {
    pub fn add(
        &mut self,
        name: impl Into<String>,
        test: impl FnOnce(&Bench) -> Outcome + Send + 'static,
    ) {
        let name = name.into();
        self.trials
            .push(Trial::ignorable_test(name.clone(), move || {
                let bench = Bench::new(&name)?;
                conclude(&name, test(&bench), &bench)
            }));
    }

    /// Leaves the test that was added last to runs with `--include-ignored`.
    pub fn only_on_request(&mut self) {
        let last = self.trials.pop();
        self.trials
            .extend(last.map(|it| it.with_ignored_flag(true)));
    }

    pub fn run(self) -> ExitCode {
        for name in exceptions::names() {
            let exists = self.trials.iter().any(|trial| trial.name() == name);
            assert!(exists, "exceptions.rs names {name}, which is not a test");
        }
        libtest_mimic::run(&Arguments::from_args(), self.trials).exit_code()
    }
}

fn conclude(name: &str, outcome: Outcome, bench: &Bench) -> Result<Completion, Failed> {
    match (outcome, exceptions::reason(name)) {
        (Err(Stop::Skip(reason)), _) => Ok(Completion::ignored_with(reason)),
        (Ok(()), None) => Ok(Completion::Completed),
        (Ok(()), Some(_)) => Err("it passes: remove it from exceptions.rs".into()),
        (Err(Stop::Fail(_)), Some(reason)) => Ok(Completion::ignored_with(format!(
            "known exception: {reason}"
        ))),
        (Err(Stop::Fail(message)), None) => Err(match bench.rerun.take() {
            Some(command) => format!("{message}\nrerun: {command}").into(),
            None => message.into(),
        }),
    }
}

/// One test's folder. It is emptied before the test and kept after it.
pub struct Bench {
    pub folder: PathBuf,
    runs: Cell<usize>,
    rerun: RefCell<Option<String>>,
}

impl Bench {
    fn new(name: &str) -> std::io::Result<Self> {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name.replace("::", "/"));
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        Ok(Self {
            folder,
            runs: Cell::new(0),
            rerun: RefCell::new(None),
        })
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Outcome<PathBuf> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap_or(&self.folder))?;
        fs::write(&path, content)?;
        Ok(path)
    }

    pub fn write_executable(&self, name: &str, content: impl AsRef<[u8]>) -> Outcome<PathBuf> {
        let path = self.write(name, content)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
        Ok(path)
    }

    /// Copies a binary here, so that the test can change it.
    pub fn copy(&self, binary: &Path, name: &str) -> Outcome<PathBuf> {
        self.write_executable(name, fs::read(binary)?)
    }

    /// A number that this test has not had yet, for naming stores and logs.
    pub(super) fn next_run(&self) -> usize {
        self.runs.set(self.runs.get() + 1);
        self.runs.get()
    }

    /// Sets the command that is printed if the test fails.
    pub(super) fn set_rerun(&self, command: String) {
        self.rerun.replace(Some(command));
    }
}
