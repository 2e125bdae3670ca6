//! The program, held just before it first touches its input.

use rootward_runner::{Launch, Resident};
use rootward_symbols::{AddressSpace, Symbols};
use rootward_timeline::Mapping;
use rootward_tracee::{
    Fork, Parent, RawRegisters, Resume, Stop, Tracee, before_call, is_entering_call, procfs,
    syscall_arguments,
};
use rootward_tracer::Arena;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

/// How long other threads may take to come to rest, so that a fork finds none of their locks held.
const SETTLING_TIME: Duration = Duration::from_millis(200);

pub(crate) struct Template {
    pub process: Group,
    pub tracee: Tracee,
    /// Those with which it would make the call again.
    pub registers: RawRegisters,
    pub arena: Arena,
}

/// Dropping it kills and reaps every process of the program.
pub(crate) struct Group(pub Resident);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.end();
        rootward_tracee::reap_group(self.0.pid());
    }
}

impl Template {
    /// libFuzzer looks at the file early only to see that it is no folder, and then sets itself up
    /// at length. Any other program may keep the size that it saw.
    pub fn start(launch: &Launch, input: &[u8], is_libfuzzer: bool) -> io::Result<Self> {
        let mut process = Group(Resident::start(launch, None).map_err(io::Error::other)?);
        let tracee = Tracee(process.0.pid());
        process.0.load(input)?;
        process.0.allow(launch.limits.time);
        tracee.wait()?;
        tracee.follow_descendants()?;
        tracee.resume(Resume::ToSyscall)?;
        let mut others = Vec::new();
        let registers = loop {
            match Tracee::wait_in_group(tracee.0)? {
                (stopped, stop) if stopped != tracee => {
                    others.push(stopped);
                    stopped.pass(stop);
                }
                (_, Stop::Spawned) => {
                    others.push(tracee.spawned()?);
                    tracee.resume(Resume::ToSyscall)?;
                }
                (_, Stop::Syscall) => match tracee.registers()? {
                    at if touches_input(
                        tracee,
                        &at,
                        &process.0,
                        launch.input_name.as_deref(),
                        is_libfuzzer,
                    ) =>
                    {
                        break before_call(&at);
                    }
                    _ => tracee.resume(Resume::ToSyscall)?,
                },
                (_, stop) if stop.is_death() => {
                    return Err(io::Error::other("its first thread does not read the input"));
                }
                (_, stop) => tracee.pass_until(stop, Resume::ToSyscall),
            }
        };
        settle(&others)?;

        let arena = Arena::install(tracee, &registers)?;
        process.0.rest();
        Ok(Self {
            process,
            tracee,
            registers,
            arena,
        })
    }

    /// A copy that finds this input. Its registers are yet to be set.
    pub fn fork(&mut self, input: &[u8]) -> io::Result<Fork> {
        self.process.0.load(input)?;
        Fork::of(
            self.tracee,
            self.arena.gadget,
            &self.registers,
            Parent::Shared,
        )
    }

    /// Its mappings, and what their addresses mean.
    pub fn address_space(&self, symbols: &Symbols) -> io::Result<(Vec<Mapping>, AddressSpace)> {
        let mappings = procfs::mappings(self.tracee)?;
        let space = rootward_tracer::address_space(symbols, &mappings);
        Ok((mappings, space))
    }
}

fn settle(threads: &[Tracee]) -> io::Result<()> {
    let started = Instant::now();
    for &thread in threads {
        while !matches!(procfs::state(thread), b'S' | b'X' | b'Z')
            && started.elapsed() < SETTLING_TIME
        {
            match thread.poll()? {
                Some(stop) => thread.pass(stop),
                None => std::thread::yield_now(),
            }
        }
    }
    Ok(())
}

fn touches_input(
    tracee: Tracee,
    registers: &RawRegisters,
    process: &Resident,
    fixed_name: Option<&Path>,
    is_libfuzzer: bool,
) -> bool {
    let path = process.input_path();
    let [first, second, _, _, fifth, _] = syscall_arguments(registers);
    // A program that opens a fixed name spells it from its own folder.
    let spellings = fixed_name
        .into_iter()
        .flat_map(|it| [it.to_owned(), Path::new(".").join(it)]);
    let spellings = Vec::from_iter(spellings.chain([path.to_owned()]));
    let names_it = |address| {
        spellings.iter().any(|path| {
            let wanted = [path.as_os_str().as_bytes(), b"\0"].concat();
            tracee
                .bytes(address, wanted.len() as u64)
                .is_ok_and(|it| it == wanted)
        })
    };
    let is_open_on_it = |descriptor: u64| {
        let identity = |path| std::fs::metadata(path).map(|it| (it.dev(), it.ino())).ok();
        descriptor as i32 == 0 && identity(procfs::path(tracee, "fd/0")) == identity(path.into())
    };
    is_entering_call(registers)
        && match registers.orig_rax as i64 {
            libc::SYS_open => names_it(first),
            libc::SYS_openat => names_it(second),
            libc::SYS_stat | libc::SYS_lstat => !is_libfuzzer && names_it(first),
            libc::SYS_newfstatat | libc::SYS_statx => {
                (!is_libfuzzer && names_it(second)) || is_open_on_it(first)
            }
            libc::SYS_mmap => is_open_on_it(fifth),
            libc::SYS_read
            | libc::SYS_readv
            | libc::SYS_pread64
            | libc::SYS_fstat
            | libc::SYS_lseek
            | libc::SYS_dup
            | libc::SYS_dup2 => is_open_on_it(first),
            _ => false,
        }
}
