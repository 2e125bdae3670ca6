//! Finding a program, and saying plainly why it cannot be a target.

use crate::target_error::{Problem, TargetError};
use crate::{TargetName, read};
use nix::unistd::{AccessFlags, access};
use rootward_symbols::{Binary, InspectError};
use std::env;
use std::ffi::OsStr;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How much of a `#!` line the kernel reads.
const HEAD_BYTES: u64 = 256;
/// Where an ELF header says that execution starts. A shared library leaves it zero.
const ENTRY_POINT: Range<usize> = 24..32;

/// An executable or a `#!` script that this machine can start.
#[derive(Clone)]
pub struct Program {
    path: PathBuf,
    binary: Option<Arc<Binary>>,
}

impl Program {
    /// Looks a program up as a shell does, and checks it.
    pub fn find(name: &OsStr) -> Result<Self, TargetError> {
        let path = locate(name).map_err(|problem| TargetError::new(name, problem))?;
        let binary = check(&path).map_err(|problem| TargetError::new(name, problem))?;
        Ok(Self {
            path,
            binary: binary.map(Arc::new),
        })
    }

    /// As [`find`](Self::find), but a bare name may also be a file in the current folder.
    pub fn find_file(name: &OsStr) -> Result<Self, TargetError> {
        match Path::new(name).is_file() {
            true => Self::find(Path::new(".").join(name).as_os_str()),
            false => Self::find(name),
        }
    }

    /// The name for its target, if the user gives none.
    pub fn target_name(&self) -> TargetName {
        TargetName::nearest(&self.path.file_name().unwrap_or_default().to_string_lossy())
    }

    /// Its absolute path. A link keeps its own name, which some programs go by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What it is made of, unless it is a script.
    pub(super) fn binary(&self) -> Option<&Binary> {
        self.binary.as_deref()
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

fn search_path(name: &OsStr) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .find(|path| is_executable(path))
}

fn locate(name: &OsStr) -> Result<PathBuf, Problem> {
    let path = if name.as_bytes().contains(&b'/') {
        PathBuf::from(name)
    } else {
        search_path(name).ok_or_else(|| match Path::new(name).is_file() {
            true => Problem::OnlyHere(name.display().to_string()),
            false => Problem::NotOnPath,
        })?
    };
    std::path::absolute(path).map_err(Problem::Unreadable)
}

fn check(path: &Path) -> Result<Option<Binary>, Problem> {
    if path.is_dir() {
        return Err(Problem::Folder);
    }
    let mut head = Vec::new();
    read::open_regular(path)
        .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Problem::Missing,
            _ => Problem::Unreadable(error),
        })?;
    // Permission comes last, because `chmod` is no remedy for a file that is no program.
    let binary = match head.strip_prefix(b"#!") {
        Some(line) => check_script(line).map(|()| None)?,
        None => Some(check_elf(path, &head)?),
    };
    match is_executable(path) {
        true => Ok(binary),
        false => Err(Problem::NotExecutable),
    }
}

fn check_script(head: &[u8]) -> Result<(), Problem> {
    let line = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut words = line
        .split(|byte| b" \t".contains(byte))
        .filter(|word| !word.is_empty());
    let interpreter = Path::new(OsStr::from_bytes(words.next().unwrap_or_default()));
    if !is_executable(interpreter) {
        return Err(Problem::Interpreter(interpreter.to_owned()));
    }
    match words.next().map(OsStr::from_bytes) {
        Some(name) if interpreter.ends_with("env") && !name.as_bytes().starts_with(b"-") => {
            search_path(name)
                .map(drop)
                .ok_or_else(|| Problem::Interpreter(name.into()))
        }
        _ => Ok(()),
    }
}

fn check_elf(path: &Path, head: &[u8]) -> Result<Binary, Problem> {
    let binary = rootward_symbols::inspect(path).map_err(|error| match error {
        InspectError::Unreadable { source, .. } => Problem::Unreadable(source),
        InspectError::NotElf { .. } => Problem::NotElf,
        InspectError::NotLinked { .. } => Problem::NotAProgram,
        InspectError::WrongArchitecture { architecture, .. } => Problem::Architecture(architecture),
        InspectError::Damaged { reason, .. } => Problem::Damaged(reason),
    })?;
    match &binary.interpreter {
        None if head.get(ENTRY_POINT) == Some(&[0; 8]) => Err(Problem::NotAProgram),
        Some(loader) if !is_executable(loader) => Err(Problem::Interpreter(loader.clone())),
        _ => Ok(binary),
    }
}
