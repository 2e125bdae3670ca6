//! Asks a program's own loader which shared libraries it would load. None of their code runs.

use super::program::Program;
use crate::target_error::{Problem, TargetError};
use bstr::ByteSlice;
use rootward_runner::{Launch, Status};
use rootward_store::RunOptions;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output};
use std::{env, io};

pub const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

#[derive(Debug, PartialEq)]
pub struct Library {
    /// The name by which it is asked for.
    pub name: OsString,
    pub path: PathBuf,
}

impl Library {
    pub fn is_system(&self) -> bool {
        let path = self.path.canonicalize();
        let path = path.as_ref().unwrap_or(&self.path);
        SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder))
    }
}

#[derive(Default)]
pub struct Found {
    pub libraries: Vec<Library>,
    /// Rootward's own `LD_LIBRARY_PATH`, if the program needs it to load what it would in the
    /// user's shell.
    pub library_path: Option<OsString>,
}

pub fn find(program: &Program, options: &RunOptions) -> Result<Found, TargetError> {
    let mut env: BTreeMap<_, _> = (options.env.iter())
        .map(|(name, value)| (name.0.clone(), value.0.clone()))
        .collect();
    let cwd = options.cwd.as_ref().map(|cwd| cwd.path());
    let plain = list(program, &env, cwd);
    let inherited = env::var_os(LIBRARY_PATH).and_then(|folders| {
        let here = env::current_dir().ok()?;
        env::join_paths(env::split_paths(&folders).map(|folder| here.join(folder))).ok()
    });
    if let Some(folders) = inherited.filter(|_| !env.contains_key(OsStr::new(LIBRARY_PATH))) {
        env.insert(LIBRARY_PATH.into(), folders.clone());
        let libraries = list(program, &env, cwd)?;
        if plain.as_ref().ok() != Some(&libraries) {
            return Ok(Found {
                libraries,
                library_path: Some(folders),
            });
        }
    }
    Ok(Found {
        libraries: plain?,
        library_path: None,
    })
}

pub fn list(
    program: &Program,
    env: &BTreeMap<OsString, OsString>,
    cwd: Option<&Path>,
) -> Result<Vec<Library>, TargetError> {
    let Some(loader) = program
        .binary()
        .and_then(|binary| binary.interpreter.as_ref())
    else {
        return Ok(Vec::new());
    };
    let refuse = |problem| TargetError::new(program.path(), problem);
    let cwd = cwd.unwrap_or(Path::new("/"));
    // The kernel resolves links before `$ORIGIN` is worked out; the loader, run by hand, does not.
    let path = program.path().canonicalize();
    let has_auditor = program.binary().is_some_and(|it| it.has_auditor);
    let output = path.and_then(|path| match is_system_loader(loader) && !has_auditor {
        true => Command::new(loader)
            .arg("--list")
            .arg(path)
            .env_clear()
            .envs(env)
            .current_dir(cwd)
            .output(),
        false => ask_confined(loader, path, env, cwd),
    });
    let output = output.map_err(|error| refuse(Problem::Loader(error.to_string())))?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    if let Some(problem) = complaint(&complaints, output.status.success()) {
        return Err(refuse(problem));
    }
    let (mut libraries, mut entry) = (Vec::new(), Vec::new());
    // A path may hold a newline, but an entry ends with its address.
    for line in output.stdout.split_inclusive(|&byte| byte == b'\n') {
        entry.extend_from_slice(line);
        if line.ends_with(b")\n") && line.contains_str(" (0x") {
            libraries.extend(parse_line(&std::mem::take(&mut entry), cwd));
        }
    }
    libraries.retain(|library| Path::new(&library.name) != loader);
    Ok(libraries)
}

fn is_system_loader(loader: &Path) -> bool {
    loader.canonicalize().is_ok_and(|path| {
        let is_loader = path
            .file_name()
            .is_some_and(|it| it.as_bytes().starts_with(b"ld-") || it == "libc.so");
        is_loader && SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it))
    })
}

/// A program can name any other as its loader or its auditor, so those get no more rights than the
/// program itself, but for reading.
fn ask_confined(
    loader: &Path,
    program: PathBuf,
    env: &BTreeMap<OsString, OsString>,
    cwd: &Path,
) -> io::Result<Output> {
    let mut launch = Launch::new(cwd.join(loader));
    launch.args = vec!["--list".into(), program.into()];
    (launch.env, launch.cwd) = (env.clone(), Some(cwd.to_owned()));
    launch.access.read.push("/".into());
    let run = rootward_runner::run(&launch, b"").map_err(io::Error::other)?;
    Ok(Output {
        status: ExitStatus::from_raw((run.status != Status::Exited(0)).into()),
        stdout: run.output.clone().into(),
        stderr: run.output.into(),
    })
}

fn complaint(stderr: &str, succeeded: bool) -> Option<Problem> {
    for line in stderr.lines() {
        if let Some((before, _)) = line.split_once(": cannot open shared object file") {
            let name = before.rsplit(": ").next().unwrap_or(before);
            return Some(Problem::Library(name.to_owned()));
        }
        if let Some(at) = line
            .find(": version `")
            .filter(|_| line.contains("' not found"))
        {
            return Some(Problem::Loader(line[at + 2..].to_owned()));
        }
    }
    let last = stderr.lines().last().unwrap_or("it gave no reason");
    (!succeeded).then(|| Problem::Loader(last.to_owned()))
}

/// Reads `name => path (address)`, or `path (address)` for a library that is asked for by path.
fn parse_line(line: &[u8], cwd: &Path) -> Option<Library> {
    let (line, _) = line.trim_ascii_start().rsplit_once_str(" (0x")?;
    let (name, path) = line.split_once_str(" => ").unwrap_or((line, line));
    let path = cwd.join(OsStr::from_bytes(path));
    path.is_file().then(|| Library {
        name: OsStr::from_bytes(name).to_owned(),
        path,
    })
}
