//! A fuzzer's process, and its log.
#![allow(unsafe_code)]

use super::StartError;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::unistd::{Pid, getpid, getppid};
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

/// Between two looks at a child.
pub const PAUSE: Duration = Duration::from_millis(50);
const TIME_TO_SAVE: Duration = Duration::from_secs(5);
const MAX_LOG_BYTES: u64 = 4 << 20;

/// Makes the program get SIGTERM when the thread that starts it ends, however that comes about.
/// It blocks no signals, and has a process group of its own, which Ctrl-C does not reach.
pub fn end_with_this_thread(command: &mut Command) {
    let parent = getpid();
    let tie = move || {
        SigSet::empty().thread_set_mask()?;
        prctl::set_pdeathsig(Signal::SIGTERM)?;
        match getppid() == parent {
            true => Ok(()),
            false => Err(io::ErrorKind::BrokenPipe.into()),
        }
    };
    // SAFETY: the closure makes system calls only. It neither allocates nor locks.
    unsafe { command.pre_exec(tie) }.process_group(0);
}

pub struct Child {
    process: process::Child,
    /// A file, because a pipe would stall the fuzzer whenever Rootward stalls.
    log: File,
}

impl Child {
    /// The child gets SIGTERM when the calling thread ends. It inherits `shared`.
    pub fn start(
        mut command: Command,
        log_path: &Path,
        shared: Vec<File>,
    ) -> Result<Self, StartError> {
        let open_log = || {
            File::create(log_path)?;
            let output = OpenOptions::new().append(true).open(log_path)?;
            let log = OpenOptions::new().read(true).write(true).open(log_path)?;
            Ok((output.try_clone()?, output, log))
        };
        let (stdout, stderr, log) = open_log().map_err(StartError::writing(log_path))?;
        command.stdin(Stdio::null()).stdout(stdout).stderr(stderr);
        end_with_this_thread(&mut command);
        for file in shared {
            let inherit = move || Ok(fcntl(&file, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?);
            // SAFETY: the closure makes one system call. It neither allocates nor locks.
            unsafe { command.pre_exec(inherit) };
        }
        let process = command.spawn();
        let process = process.map_err(StartError::Spawn)?;
        Ok(Self { process, log })
    }

    pub fn status(&mut self) -> Result<Option<ExitStatus>, StartError> {
        self.process.try_wait().map_err(StartError::Spawn)
    }

    /// What it has printed since the last call. A log that has grown long is emptied.
    pub fn output(&mut self) -> String {
        let mut bytes = Vec::new();
        let length = self.log.metadata().map_or(0, |metadata| metadata.len());
        let position = self.log.stream_position().unwrap_or(0);
        let start = position.max(length.saturating_sub(MAX_LOG_BYTES));
        let _ = self.log.seek(SeekFrom::Start(start));
        let _ = (&self.log).take(MAX_LOG_BYTES).read_to_end(&mut bytes);
        if length > MAX_LOG_BYTES {
            let _ = self.log.set_len(0).and_then(|()| self.log.rewind());
        }
        String::from_utf8_lossy(&bytes).into()
    }

    /// Asks it to end, and later insists.
    pub fn stop(&mut self) {
        let pid = Pid::from_raw(self.process.id().cast_signed());
        let deadline = Instant::now() + TIME_TO_SAVE;
        if matches!(self.status(), Ok(None)) {
            let _ = kill(pid, Signal::SIGTERM);
        }
        while matches!(self.status(), Ok(None)) {
            if Instant::now() > deadline {
                let _ = killpg(pid, Signal::SIGKILL);
                let _ = self.process.wait();
            }
            thread::sleep(PAUSE / 5);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A line of a fuzzer's output, without colours or anything else that a terminal would act on.
pub fn plain(line: &str) -> String {
    const MAX_LENGTH: usize = 300;
    let mut pieces = line.split('\x1b');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.split_once(|c: char| c.is_ascii_alphabetic());
        text.push_str(end.map_or("", |(_, rest)| rest));
    }
    let shown = text.trim().chars().filter(|c| !c.is_control());
    shown.take(MAX_LENGTH).collect()
}
