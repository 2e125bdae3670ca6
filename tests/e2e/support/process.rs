//! Starts other programs, and never waits for one for ever.

use super::{Bench, Outcome, Stop};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Far longer than any step takes, so that only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn wait_until(what: &str, mut happened: impl FnMut() -> Outcome<bool>) -> Outcome {
    let deadline = Instant::now() + PATIENCE;
    while !happened()? {
        ensure!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(10));
    }
    Ok(())
}

/// Runs a compiler or the like, and gives what it printed. Skips the test if it is not installed.
pub fn run_tool(command: &mut Command) -> Outcome<String> {
    let output = command
        .output()
        .map_err(|error| not_started(command, error))?;
    let complaints = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{complaints}");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn not_started(command: &Command, error: io::Error) -> Stop {
    let program = command.get_program().to_string_lossy();
    if error.kind() == ErrorKind::NotFound && !program.contains('/') {
        Stop::Skip(format!("{program} is not installed"))
    } else {
        Stop::Fail(format!("cannot start {program}: {error}"))
    }
}

/// A process that leads its own group, as a shell's job does. Dropping it kills it.
pub struct Running {
    child: Child,
    log: PathBuf,
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    /// Starts in the test's folder, where the output goes to `N.stdout` and `N.stderr`.
    pub fn start(bench: &Bench, command: &mut Command) -> Outcome<Self> {
        let log = bench.path(bench.next_run().to_string());
        let child = command
            .current_dir(&bench.folder)
            .stdin(Stdio::null())
            .stdout(File::create(log.with_extension("stdout"))?)
            .stderr(File::create(log.with_extension("stderr"))?)
            .process_group(0)
            .spawn();
        let child = child.map_err(|error| not_started(command, error))?;
        Ok(Self { child, log })
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn signal(&self, signal: Signal) -> Outcome {
        Ok(kill(self.pid(), signal)?)
    }

    /// Signals the whole job, as a terminal does.
    pub fn signal_group(&self, signal: Signal) -> Outcome {
        Ok(killpg(self.pid(), signal)?)
    }

    pub fn has_ended(&mut self) -> Outcome<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    /// Waits for the process to do something, and fails if it ends first.
    pub fn run_until(&mut self, what: &str, mut happened: impl FnMut() -> bool) -> Outcome {
        wait_until(what, || {
            ensure!(
                !self.has_ended()?,
                "it ended before {what}:\n{}",
                self.read("stderr")?
            );
            Ok(happened())
        })
    }

    pub fn finish(mut self) -> Outcome<Finished> {
        wait_until("the process ends", || self.has_ended())?;
        Ok(Finished {
            status: self.child.wait()?,
            stdout: self.read("stdout")?,
            stderr: self.read("stderr")?,
        })
    }

    pub fn read(&self, stream: &str) -> Outcome<String> {
        let bytes = fs::read(self.log.with_extension(stream))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Finished {
    /// The standard output of a process that must have succeeded without a panic on any thread.
    pub fn success(self) -> Outcome<String> {
        let is_sound = self.status.success() && !self.stderr.contains("panicked at");
        ensure!(is_sound, "{}:\n{}", self.status, self.stderr.trim_end());
        Ok(self.stdout)
    }
}
