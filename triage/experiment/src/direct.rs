//! Runs of the program's own code in forks, which stop where a crash begins.
//!
//! A sanitizer takes far longer to start and to print its report than most inputs take to crash.
//! These runs do neither.

use crate::remains::{ASAN_HOOK, Remains};
use crate::template::Template;
use rootward_runner::{Launch, RUST_PANIC_STATUS};
use rootward_symbols::{AddressSpace, Symbols};
use rootward_timeline::Mapping;
use rootward_tracee::{INT3, PAGE, Pin, Resume, Stop, Tracee, is_entering_call, syscall_arguments};
use rootward_x86::{Detour, Test, decode};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

/// Runs are timed by the processor, so that a busy machine does not cut them short.
const TICK: Duration = Duration::from_millis(8);
/// For a run that waits, and so uses no ticks.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// The room for detours beside a module.
const ROOM: u64 = 16 * PAGE;
/// Linux maps nothing below this.
const LOWEST_ADDRESS: u64 = 1 << 20;
const LONGEST_PATH: u64 = 512;

/// So much processor time, as [`Run::ticks`] counts it.
pub fn ticks_in(time: Duration) -> u32 {
    time.div_duration_f32(TICK) as u32
}

/// A test, ready for any process of its build.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    /// The file name of the executable or library.
    pub module: String,
    /// The instructions that it replaces.
    pub original: Vec<u8>,
    /// Its code, with the module's own addresses.
    pub detour: Detour,
}

/// How a run ended.
#[derive(Clone, Debug)]
pub enum End {
    /// The program came to its end.
    Passed,
    /// It was about to crash.
    Crashed(Remains),
    /// It used up its ticks.
    RanOn,
    /// It did something that such a run cannot follow.
    Unknown,
}

/// What a run did.
#[derive(Clone, Debug)]
pub struct Run {
    /// How it ended.
    pub end: End,
    /// Whether any patch met a bad value.
    pub was_changed: bool,
    /// The paths that it used, but for its own files.
    pub paths: BTreeSet<Vec<u8>>,
    /// The processor time that it took.
    pub ticks: u32,
}

/// A build that is ready to be forked for each run. It stays on the thread that opened it.
pub struct Direct {
    template: Template,
    mappings: Vec<Mapping>,
    /// What the addresses of its runs mean.
    pub space: AddressSpace,
    /// Where ASan is stopped, just before it prints.
    hooks: Vec<u64>,
    /// By a module's bias. Forks share them, so their counts can be read afterwards.
    rooms: FxHashMap<u64, u64>,
}

impl Direct {
    /// Starts the program on any input. This fails for one that hands its input on to be read.
    pub fn open(launch: &Launch, symbols: &Symbols, input: &[u8]) -> io::Result<Self> {
        let template = Template::start(launch, input, symbols.has_libfuzzer(&launch.program))?;
        let (mappings, space) = template.address_space(symbols)?;
        let hooks = space.lookup(ASAN_HOOK);
        (template.tracee).patch(hooks.iter().map(|it| (*it, &[INT3][..])))?;
        (template.arena.gadget).set_timer_period(template.tracee, TICK.as_micros() as u64)?;
        Ok(Self {
            template,
            mappings,
            space,
            hooks,
            rooms: FxHashMap::default(),
        })
    }

    /// False once a run has passed a limit, which ends the whole program.
    pub fn is_open(&self) -> bool {
        self.template.process.0.breach().is_none()
    }

    /// What is added to the addresses of the module with this file name.
    pub fn bias(&self, module: &str) -> Option<u64> {
        let is_it = |it: &&Mapping| it.path.file_name().is_some_and(|name| name == module);
        let mut code = self.mappings.iter().filter(|it| it.executable);
        let start = code.find(is_it)?.range.start;
        Some(start.wrapping_sub(self.space.places(start).first()?.offset))
    }

    /// `test` has an address within the module. None if no detour fits there.
    pub fn patch(&self, module: &str, test: &Test) -> Option<Patch> {
        let bias = self.bias(module)?;
        let mut parts = self.space.function(test.address.wrapping_add(bias))?.ranges;
        parts.sort_by_key(|it| it.start);
        let bytes = |range: &std::ops::Range<u64>| {
            let length = (range.end - range.start) as usize;
            self.space.bytes(range.start).get(..length).unwrap_or(&[])
        };
        let function = (parts.iter()).flat_map(|it| decode(bytes(it), it.start.wrapping_sub(bias)));
        let detour = Detour::new(&Vec::from_iter(function), test)?;
        let replaced = &detour.replaced;
        Some(Patch {
            module: module.to_owned(),
            original: bytes(&(replaced.start + bias..replaced.end + bias)).to_vec(),
            detour,
        })
    }

    /// Runs an input, with each patch putting its good value in place of bad ones.
    pub fn run(&mut self, input: &[u8], patches: &[&Patch], most_ticks: u32) -> Run {
        let mut run = Run {
            end: End::Unknown,
            was_changed: false,
            paths: BTreeSet::new(),
            ticks: 0,
        };
        self.template
            .process
            .0
            .allow(LONGEST_WAIT + TICK * most_ticks);
        if let Err(error) = self.try_run(input, patches, most_ticks, &mut run) {
            tracing::debug!("a direct run failed: {error}");
        }
        self.template.process.0.rest();
        run
    }

    fn try_run(
        &mut self,
        input: &[u8],
        patches: &[&Patch],
        most_ticks: u32,
        run: &mut Run,
    ) -> io::Result<()> {
        let (template, pin) = (self.template.tracee, Pin::new());
        pin.iter().for_each(|pin| template.run_on(&pin.here));
        let (mut jumps, mut counts, mut used) = (Vec::new(), Vec::new(), 0);
        for Patch { module, detour, .. } in patches {
            let unplaced = || io::Error::other("there is no room for a detour");
            let bias = self.bias(module).ok_or_else(unplaced)?;
            let site = detour.replaced.start.wrapping_add(bias);
            let room = self.room(bias, site)? + used;
            used += detour.code.len() as u64;
            let placed = detour.placed(site, room).filter(|_| used <= ROOM);
            let (jump, code) = placed.ok_or_else(unplaced)?;
            template.write(room, &code)?;
            jumps.push((site, jump));
            counts.push(room + Detour::COUNT as u64);
        }
        let fork = self.template.fork(input)?;
        self.template.process.0.follow(fork.tracee.0);
        if !jumps.is_empty() {
            (fork.tracee).patch(jumps.iter().map(|(site, jump)| (*site, &jump[..])))?;
        }
        (self.template.arena.gadget).start_timer(fork.tracee, &self.template.registers)?;
        fork.tracee.jump(&self.template.registers)?;
        run.end = self.follow(fork.tracee, most_ticks, run)?;
        for count in counts {
            run.was_changed |= template.word(count)? > 0;
        }
        Ok(())
    }

    fn follow(&self, tracee: Tracee, most_ticks: u32, run: &mut Run) -> io::Result<End> {
        let mut stop = tracee.run(Resume::ToSyscall)?;
        loop {
            match stop {
                Stop::Syscall => run.paths.extend(self.path_in_call(tracee)?),
                Stop::Signal(libc::SIGPROF) if run.ticks >= most_ticks => return Ok(End::RanOn),
                Stop::Signal(libc::SIGPROF) => run.ticks += 1,
                _ if stop.is_fault() => {
                    return Remains::read(tracee, &self.space, &self.hooks).map(End::Crashed);
                }
                Stop::Signal(_) => {
                    tracee.deliver(Resume::ToSyscall, tracee.signal_info()?)?;
                    stop = tracee.wait()?;
                    continue;
                }
                Stop::Spawned => {
                    tracee.spawned()?.kill_and_reap();
                    return Ok(End::Unknown);
                }
                Stop::Exited(RUST_PANIC_STATUS) | Stop::Killed(_) | Stop::Exec => {
                    return Ok(End::Unknown);
                }
                Stop::Exited(_) => return Ok(End::Passed),
                Stop::Exiting | Stop::Paused => {}
            }
            stop = tracee.run(Resume::ToSyscall)?;
        }
    }

    fn path_in_call(&self, tracee: Tracee) -> io::Result<Option<Vec<u8>>> {
        let registers = tracee.registers()?;
        let [first, second, ..] = syscall_arguments(&registers);
        let address = match registers.orig_rax as i64 {
            _ if !is_entering_call(&registers) => return Ok(None),
            libc::SYS_open | libc::SYS_creat | libc::SYS_access => first,
            libc::SYS_stat | libc::SYS_lstat => first,
            libc::SYS_openat | libc::SYS_openat2 | libc::SYS_newfstatat | libc::SYS_statx => second,
            libc::SYS_faccessat | libc::SYS_faccessat2 => second,
            _ => return Ok(None),
        };
        let mut path = tracee.bytes(address, LONGEST_PATH)?;
        path.truncate(path.iter().position(|it| *it == 0).unwrap_or(path.len()));
        let own = self.template.process.0.directory().as_os_str().as_bytes();
        Ok(Some(path).filter(|it| !it.starts_with(own) && !it.starts_with(b"/proc/")))
    }

    /// Takes the top of the nearest gap below a module, since the heap grows just above one.
    fn room(&mut self, bias: u64, site: u64) -> io::Result<u64> {
        if let Some(room) = self.rooms.get(&bias) {
            return Ok(*room);
        }
        let Template {
            tracee,
            registers,
            arena,
            ..
        } = &self.template;
        let mut room = site;
        for mapping in rootward_tracee::procfs::mappings(*tracee)?.iter().rev() {
            if mapping.range.start < room + ROOM && mapping.range.end > room {
                room = mapping.range.start.saturating_sub(ROOM).max(LOWEST_ADDRESS);
            }
        }
        let access = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        let arguments = [room, ROOM, access as u64, flags as u64, u64::MAX];
        (arena.gadget).call(*tracee, registers, libc::SYS_mmap, &arguments)?;
        self.rooms.insert(bias, room);
        Ok(room)
    }
}
