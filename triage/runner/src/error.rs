use std::io;
use std::path::PathBuf;

/// Why a run could not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The kernel would not run the program.
    #[error("cannot run {}: {source}; {}", program.display(), remedy(source))]
    Exec {
        /// The program.
        program: PathBuf,
        /// The kernel's reason.
        source: io::Error,
    },
    /// The working directory cannot be entered.
    #[error("cannot enter {}: {source}; choose another working directory", path.display())]
    WorkingDirectory {
        /// The directory.
        path: PathBuf,
        /// The kernel's reason.
        source: io::Error,
    },
    /// The run's scratch directory or input file could not be made.
    #[error("cannot write in {}: {source}; set TMPDIR to a folder with room", path.display())]
    Scratch {
        /// The folder for temporary files.
        path: PathBuf,
        /// The kernel's reason.
        source: io::Error,
    },
    /// The system forbids ptrace.
    #[error(
        "ptrace is refused: {0}; set kernel.yama.ptrace_scope to 0 or 1, \
         or give the container --cap-add SYS_PTRACE"
    )]
    PtraceRefused(io::Error),
    /// The kernel has what the sandbox needs, and yet refused it.
    #[error("cannot confine the target: {0}; if you trust its inputs, give --no-sandbox")]
    Sandbox(io::Error),
    /// A folder that the run is to write overlaps one that is hidden from it.
    #[error(
        "letting the target write in {} would open {} to it; allow another folder",
        path.display(),
        hidden.display()
    )]
    Exposed {
        /// The folder to write.
        path: PathBuf,
        /// The hidden one.
        hidden: PathBuf,
    },
    /// The launch holds something that cannot be passed to a program.
    #[error("{0}")]
    Invalid(&'static str),
    /// The system is out of processes, descriptors or memory.
    #[error("cannot start a process: {0}")]
    System(#[from] io::Error),
}

impl From<nix::Error> for Error {
    fn from(errno: nix::Error) -> Self {
        Self::System(errno.into())
    }
}

fn remedy(error: &io::Error) -> &'static str {
    match error.raw_os_error() {
        Some(libc::ENOENT) => "check its path, and that its interpreter is installed",
        Some(libc::EACCES) => "make it executable with chmod +x",
        Some(libc::ENOEXEC) => "give an x86-64 ELF program, or a script that starts with #!",
        Some(libc::ETXTBSY) => "wait until it has been written",
        Some(libc::E2BIG) => "shorten its arguments and environment",
        _ => "check that it runs by hand",
    }
}
