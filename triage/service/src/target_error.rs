//! Why a program cannot be a target.

use std::io::{self};
use std::path::{Path, PathBuf};

/// Why a program cannot be a target, with the remedy.
#[derive(Debug, thiserror::Error)]
#[error("cannot run {}: {problem}", path.display())]
pub struct TargetError {
    path: PathBuf,
    problem: Problem,
}

impl TargetError {
    pub(super) fn new(path: impl AsRef<Path>, problem: Problem) -> Self {
        Self {
            path: path.as_ref().to_owned(),
            problem,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("there is no such file; check the path, or build it first")]
    Missing,
    #[error("it is not on PATH; give its path")]
    NotOnPath,
    #[error("it is not on PATH; write ./{0} to run the one in this folder")]
    OnlyHere(String),
    #[error("it is a folder; name the program in it")]
    Folder,
    #[error("{0}; name a program that you can read")]
    Unreadable(io::Error),
    #[error("it is not executable; run `chmod +x` on it, or move it off a noexec mount")]
    NotExecutable,
    #[error("it is neither an ELF executable nor a `#!` script; name the compiled program")]
    NotElf,
    #[error("it is an object file, a library or a core dump; name the linked executable")]
    NotAProgram,
    #[error("it is built for {0}; rebuild it for x86-64")]
    Architecture(String),
    #[error("it is damaged ({0}); rebuild it or copy it again")]
    Damaged(String),
    #[error("its interpreter {0:?} is missing; install it, or rebuild the target on this machine")]
    Interpreter(PathBuf),
    #[error("its library {0} is missing; install it, or add --env LD_LIBRARY_PATH=FOLDER")]
    Library(String),
    #[error("the loader refuses it ({0}); rebuild it on this machine")]
    Loader(String),
    #[error("its settings in {0:?} cannot be read: {1}")]
    Options(PathBuf, Flaw),
}

/// What is wrong with such a file.
#[derive(Debug, thiserror::Error)]
pub enum Flaw {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("{0}")]
    Syntax(String),
    #[error("{0:?} is neither a `[section]` nor `name = value`")]
    NoSetting(String),
    #[error("{0} comes before any section; put it under one such as [libfuzzer] or [asan]")]
    NoSection(String),
    #[error("{0} is {1:?}, which is not a whole number")]
    NotANumber(String, String),
}
