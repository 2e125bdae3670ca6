//! A started program with everything that holds it in.

use crate::cleaner::Cleanup;
use crate::mode::{Mode, Role};
use crate::sandbox::{self, Broker, Duties};
use crate::scratch::Scratch;
use crate::sys::{self, Command, Sandbox, Spawned, Step};
use crate::usage::Disk;
use crate::watchdog::{Watch, Watchdog};
use crate::{Error, Launch, environment, takes_path, with_path};
use nix::errno::Errno;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

/// A running program. Dropping it kills its process group and removes its scratch directory.
///
/// The caller waits for the program, on the thread that started it.
#[derive(Debug)]
pub struct Confined {
    pid: Pid,
    group: Option<Cleanup>,
    watch: Arc<Watch>,
    watchdog: Option<Watchdog>,
    scratch: Scratch,
    is_brokered: bool,
}

impl Confined {
    /// Starts a program on an input.
    pub fn start(launch: &Launch, input: &[u8], mode: Mode) -> Result<Self, Error> {
        let scratch = Scratch::of(launch, input)?;
        let stdin = standard_input(launch, &scratch)?;
        Self::start_in(scratch, launch, &stdin, Role::Once(mode))
    }

    /// Starts a server that no one else can reach: its first `accept` gives it `client`, and any
    /// other fails. That holds only if it [`Self::is_brokered`].
    pub fn start_server(launch: &Launch, client: BorrowedFd<'_>) -> Result<Self, Error> {
        let scratch = Scratch::of(launch, &[])?;
        let stdin = standard_input(launch, &scratch)?;
        Self::start_in(scratch, launch, &stdin, Role::Server(client))
    }

    pub(crate) fn start_in(
        scratch: Scratch,
        launch: &Launch,
        stdin: &File,
        role: Role<'_>,
    ) -> Result<Self, Error> {
        let input_bytes = scratch.input.metadata()?.len();
        let disk = Disk::new(
            scratch.root().into(),
            launch.access.write.clone(),
            input_bytes,
        );
        let (reader, writer) = io::pipe()?;
        let client = match role {
            Role::Server(client) => Some(client.try_clone_to_owned()?),
            _ => None,
        };
        let segments = match role {
            Role::Resident(Some(channel)) => channel.segments,
            _ => &[],
        };
        let sandbox = Sandbox::prepare(launch, &scratch, segments)?;
        let Spawned { pid, listener } =
            spawn(launch, (&scratch, sandbox.as_ref()), role, stdin, writer)?;
        // A resident's tracer has no use for a run that has passed a limit.
        let mode = match role {
            Role::Once(mode) => mode,
            Role::Surveyed | Role::Server(_) | Role::Resident(_) => Mode::Plain,
        };
        let duties = Duties {
            makes_files: !launch.access.unconfined,
            has_own_tmp: launch.has_own_tmp(),
            notes_files: matches!(role, Role::Surveyed),
            listed: sandbox.map(|it| it.listed).unwrap_or_default(),
            client,
        };
        let broker = listener.map(|it| Broker::new(it, &scratch, duties));
        let mut confined = Self {
            pid,
            group: Some(Cleanup::new(pid.to_string())),
            watch: Arc::default(),
            watchdog: None,
            is_brokered: broker.is_some(),
            scratch,
        };
        match Watchdog::start(
            (pid, disk),
            launch.limits,
            mode,
            reader,
            broker,
            confined.watch.clone(),
        ) {
            Ok(watchdog) => confined.watchdog = Some(watchdog),
            Err(error) => {
                confined.kill();
                sys::wait(pid);
                return Err(error.into());
            }
        }
        Ok(confined)
    }

    /// The first process. Its id is also the group's.
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// Whether the kernel hands Rootward the calls that it answers itself. That takes Linux 5.9.
    pub fn is_brokered(&self) -> bool {
        self.is_brokered
    }

    /// The file that holds the input.
    pub fn input_path(&self) -> &Path {
        &self.scratch.input
    }

    /// A directory for the caller's own files, which contains the program's scratch directory.
    pub fn directory(&self) -> &Path {
        self.scratch.root()
    }

    /// The state of the limits.
    pub fn watch(&self) -> &Watch {
        &self.watch
    }

    /// Stops enforcing the limits, and gives what the run printed. Later calls give nothing.
    pub fn take_output(&mut self) -> String {
        self.watchdog
            .take()
            .map(Watchdog::finish)
            .unwrap_or_default()
    }

    /// Kills the whole group, once. Call it before the last process is waited for, while the
    /// group's id cannot yet belong to anyone else.
    pub fn kill(&mut self) {
        if let Some(_cleanup) = self.group.take() {
            let _ = killpg(self.pid, Signal::SIGKILL);
        }
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.kill();
        self.take_output();
    }
}

pub(crate) fn standard_input(launch: &Launch, scratch: &Scratch) -> io::Result<File> {
    match takes_path(&launch.args) {
        true => File::open("/dev/null"),
        false => File::open(&scratch.input),
    }
}

fn spawn(
    launch: &Launch,
    (scratch, sandbox): (&Scratch, Option<&Sandbox>),
    role: Role<'_>,
    stdin: &File,
    output: io::PipeWriter,
) -> Result<Spawned, Error> {
    let (mode, channel) = match role {
        Role::Once(mode) => (mode, None),
        Role::Surveyed | Role::Server(_) => (Mode::Plain, None),
        Role::Resident(channel) => (Mode::Traced, channel),
    };
    let program = c_string(launch.program.as_os_str().as_bytes())?;
    let mut arguments = vec![program.clone()];
    for argument in &launch.args {
        arguments.push(c_string(with_path(argument, &scratch.input).as_bytes())?);
    }
    let variables = environment::build(launch, &scratch.home, mode, |name| std::env::var_os(name));
    let environment = variables
        .iter()
        .map(|(name, value)| c_string(&[name.as_bytes(), b"=", value.as_bytes()].concat()))
        .collect::<Result<Vec<_>, _>>()?;
    let directory = launch.cwd.as_deref().unwrap_or(&scratch.home);

    let command = Command {
        program: &program,
        arguments: &arguments,
        environment: &environment,
        directory: &c_string(directory.as_os_str().as_bytes())?,
        stdin: stdin.as_fd(),
        output: output.as_fd(),
        address_space: launch.limits.address_space,
        channel,
        randomises_layout: launch.randomises_layout,
        traced: mode == Mode::Traced,
        traps_rdtsc: matches!(role, Role::Once(Mode::Traced)),
        pretences: sandbox::pretences(launch),
        referrals: sandbox::referrals(launch, role),
        sandbox,
    };
    spawn_when_written(&command).map_err(|(step, errno)| match step {
        Step::Setup => errno.into(),
        Step::Sandbox => Error::Sandbox(errno.into()),
        Step::Trace => Error::PtraceRefused(errno.into()),
        Step::Directory => Error::WorkingDirectory {
            path: directory.to_owned(),
            source: errno.into(),
        },
        Step::Exec => Error::Exec {
            program: launch.program.clone(),
            source: errno.into(),
        },
    })
}

/// A program that was just written stays busy while another thread's child holds its descriptor.
fn spawn_when_written(command: &Command<'_>) -> Result<Spawned, (Step, Errno)> {
    for _ in 0..20 {
        match sys::spawn(command) {
            Err((_, Errno::ETXTBSY)) => std::thread::sleep(std::time::Duration::from_millis(10)),
            result => return result,
        }
    }
    sys::spawn(command)
}

fn c_string(bytes: &[u8]) -> Result<CString, Error> {
    CString::new(bytes).map_err(|_| {
        Error::Invalid("the target's command or environment holds a NUL byte; remove it")
    })
}
