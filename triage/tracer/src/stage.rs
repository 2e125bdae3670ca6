//! Plays a stretch of a timeline again, in an empty process.
//!
//! The process starts with a moment's registers and no memory. Each page is fetched from the
//! timeline when it is first touched, and each system call gets the recorded outcome. So any engine
//! that can search and read will do.

use crate::arena::Arena;
use crate::code::Code;
use crate::library::Role;
use crate::pool::{Layout, Pool};
use crate::run::{Halt, Record, Run};
use crate::translation::{Options, Surroundings, Translation};
use rootward_runner::{Launch, Resident};
use rootward_timeline::{End, Error, Mapping, Moment, Registers, Resumed, Timeline};
use rootward_tracee::{
    Gadget, PAGE, Pin, RawRegisters, Stop, Tracee, USER_SPACE_END, raw_registers, syscall_failed,
};
use rootward_x86::Reg;
use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// A fault costs far more than a page does, so its neighbours are fetched with it.
const FETCHED_TOGETHER: u64 = 8 * PAGE;

/// Translated code halts whenever the log is full, so only one stuck instruction can take this long.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);

/// What a system call did to memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KernelEffect {
    /// Nothing.
    None,
    /// It mapped these addresses afresh, as zeros.
    Zeroed(Range<u64>),
    /// It filled these from a file.
    Filled(Range<u64>),
    /// It took these away, or changed what may be done with them.
    Remapped(Range<u64>),
    /// It may have written anywhere.
    Unknown,
}

/// A sandboxed process that runs nothing but what it is given.
pub struct Stage {
    /// The code that it has been through.
    pub translation: Translation,
    pool: Arc<Pool<Translation>>,
    layout: Option<Layout>,
    run: Run,
    memory: Memory,
    process: Resident,
}

/// The stage's side of the address space.
struct Memory {
    tracee: Tracee,
    gadget: Gadget,
    template: RawRegisters,
    /// A moment at which every page that is neither present nor zeroed is as it should be now.
    view: Moment,
    present: BTreeSet<u64>,
    zeroed: Vec<Range<u64>>,
}

struct Scene<'a> {
    memory: &'a mut Memory,
    timeline: &'a mut dyn Timeline,
    code: &'a dyn Code,
    failure: Option<Error>,
}

impl KernelEffect {
    /// From the registers before and after the call.
    pub fn of(before: &Registers, after: &Registers) -> Self {
        let [first, second, _, flags, ..] =
            Reg::KERNEL_ARGUMENTS.map(|reg| before.general[reg.number()]);
        let result = after.general[Reg::RESULT.number()];
        let span = |start: u64, length| start..start.saturating_add(length);
        match before.general[Reg::RESULT.number()] as i64 {
            _ if syscall_failed(result) => Self::None,
            libc::SYS_mmap if flags & libc::MAP_ANONYMOUS as u64 != 0 => {
                Self::Zeroed(span(result, second))
            }
            libc::SYS_mmap => Self::Filled(span(result, second)),
            libc::SYS_read | libc::SYS_pread64 => Self::Filled(span(second, result)),
            libc::SYS_munmap | libc::SYS_mprotect | libc::SYS_madvise => {
                Self::Remapped(span(first, second))
            }
            libc::SYS_write
            | libc::SYS_writev
            | libc::SYS_open
            | libc::SYS_openat
            | libc::SYS_close
            | libc::SYS_lseek
            | libc::SYS_getpid
            | libc::SYS_gettid
            | libc::SYS_sched_yield => Self::None,
            _ => Self::Unknown,
        }
    }
}

impl Stage {
    /// Makes one under a target's sandbox and limits. Replays halt on entering routines of these roles.
    pub fn new(
        launch: &Launch,
        mappings: &[Mapping],
        halts_at: Vec<Role>,
        pool: Arc<Pool<Translation>>,
    ) -> Result<Self, Error> {
        let process = Resident::start(launch, None).map_err(Error::unsupported)?;
        let tracee = Tracee(process.pid());
        let set_up = || {
            tracee.wait()?;
            tracee.follow_descendants()?;
            let template = tracee.registers()?;
            io::Result::Ok((Arena::install(tracee, &template)?, template))
        };
        let (arena, template) = set_up().inspect_err(|_| tracee.kill_and_reap())?;
        let options = Options {
            is_replay: true,
            halts_at,
        };
        let layout = Layout::of(mappings, &options);
        Ok(Self {
            translation: pool
                .take(layout)
                .unwrap_or_else(|| Translation::new(options)),
            pool,
            layout,
            run: Run::new(tracee, arena, None),
            memory: Memory {
                tracee,
                gadget: arena.gadget,
                template,
                view: Moment(0),
                present: BTreeSet::new(),
                zeroed: Vec::new(),
            },
            process,
        })
    }

    /// Takes on the state of a moment.
    pub fn go_to(&mut self, timeline: &mut dyn Timeline, moment: Moment) -> Result<(), Error> {
        if let Some(vectors) = timeline.vectors(moment)? {
            self.run.tracee.set_vector_state(&vectors)?;
        }
        let resumed = Resumed {
            moment,
            was_alone: false,
        };
        self.resume(timeline, resumed, &KernelEffect::Unknown)
    }

    /// Goes on after an event.
    pub fn resume(
        &mut self,
        timeline: &dyn Timeline,
        resumed: Resumed,
        effect: &KernelEffect,
    ) -> Result<(), Error> {
        let memory = &mut self.memory;
        match effect {
            KernelEffect::None if resumed.was_alone => {}
            KernelEffect::Zeroed(range) if resumed.was_alone => {
                memory.forget(range.clone())?;
                memory.zeroed.push(range.clone());
            }
            KernelEffect::Filled(range) | KernelEffect::Remapped(range) if resumed.was_alone => {
                memory.forget(range.clone())?;
                (memory.view, memory.zeroed) = (resumed.moment, Vec::new());
            }
            _ => {
                memory.forget(0..USER_SPACE_END)?;
                (memory.view, memory.zeroed) = (resumed.moment, Vec::new());
            }
        }
        let registers = timeline.registers(resumed.moment);
        Ok(self
            .run
            .go_to(&raw_registers(&registers, &memory.template))?)
    }

    /// Runs to the next halt.
    pub fn advance(&mut self, timeline: &mut dyn Timeline, code: &dyn Code) -> Result<Halt, Error> {
        let pin = Pin::new();
        pin.iter().for_each(|pin| self.run.tracee.run_on(&pin.here));
        let mut scene = Scene {
            memory: &mut self.memory,
            timeline,
            code,
            failure: None,
        };
        self.process.allow(LONGEST_SILENCE);
        let halt = self.run.advance(&mut self.translation, &mut scene);
        self.process.rest();
        scene.failure.map_or(Ok(halt?), Err)
    }

    /// The blocks that ran up to the last halt, in order.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.run.records(&self.translation)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.pool
                .put(self.layout, std::mem::take(&mut self.translation));
        }
        self.process.end();
        while self.run.tracee.wait().is_ok_and(|stop| !stop.is_death()) {}
    }
}

impl Memory {
    fn call(&self, number: i64, arguments: &[u64]) -> io::Result<u64> {
        self.gadget
            .call(self.tracee, &self.template, number, arguments)
    }

    /// Unmaps the pages that a range touches, so that they are fetched again.
    fn forget(&mut self, range: Range<u64>) -> io::Result<()> {
        let start = range.start - range.start % PAGE;
        let end = range.end.min(USER_SPACE_END).next_multiple_of(PAGE);
        let gone: Vec<_> = self.present.range(start..end.max(start)).copied().collect();
        let is_everything = range == (0..USER_SPACE_END);
        self.present
            .retain(|page| gone.binary_search(page).is_err());
        let parts = [
            start..end.min(Arena::EXTENT.start),
            start.max(Arena::EXTENT.end)..end,
        ];
        for part in parts {
            if !part.is_empty() && (is_everything || !gone.is_empty()) {
                self.call(libc::SYS_munmap, &[part.start, part.end - part.start])?;
            }
        }
        Ok(())
    }

    fn map(&mut self, start: u64, bytes: &[u8]) -> io::Result<()> {
        let access = (libc::PROT_READ | libc::PROT_WRITE) as u64;
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE) as u64;
        let length = bytes.len() as u64;
        self.call(libc::SYS_mmap, &[start, length, access, flags, u64::MAX])?;
        self.present
            .extend((start..start + length).step_by(PAGE as usize));
        match bytes.iter().all(|&byte| byte == 0) {
            true => Ok(()),
            false => self.tracee.write(start, bytes),
        }
    }
}

impl Scene<'_> {
    /// A page's bytes, if the program has the page.
    fn fetch(&mut self, page: u64, into: &mut [u8]) -> Result<bool, Error> {
        if self.memory.zeroed.iter().any(|it| it.contains(&page)) {
            return Ok(true);
        }
        Ok(self.timeline.read(self.memory.view, page, into)? == into.len())
    }

    fn supply(&mut self, pc: u64, address: u64) -> Result<bool, Error> {
        let (end, how) = self.timeline.end();
        let fatal_page = match how {
            End::Signal {
                number: libc::SIGSEGV | libc::SIGBUS,
                code: 1..,
                address,
            } => Some(address - address % PAGE),
            _ => None,
        };
        let page = address - address % PAGE;
        let is_the_end = fatal_page == Some(page) && self.timeline.registers(end).pc == pc;
        if self.memory.present.contains(&page) || page == 0 || Arena::EXTENT.contains(&page) {
            return Ok(false);
        }
        let mapping = |timeline: &dyn Timeline| {
            let mut mappings = timeline.mappings().iter();
            mappings.find(|it| it.range.contains(&page)).cloned()
        };
        let last_mapped = mapping(self.timeline);
        if is_the_end && last_mapped.as_ref().is_none_or(|it| !it.readable) {
            return Ok(false);
        }

        // The run of absent pages around this one. The page of the last fault always comes alone.
        let first = page - page % FETCHED_TOGETHER;
        let mut bytes = vec![0; FETCHED_TOGETHER as usize];
        let mut run = page..page;
        for (next, into) in (first..)
            .step_by(PAGE as usize)
            .zip(bytes.chunks_mut(PAGE as usize))
        {
            let is_wanted = next == page
                || !(self.memory.present.contains(&next)
                    || [Some(next), Some(page)].contains(&fatal_page));
            // A stack grows without a system call.
            let has_grown = next == page && last_mapped.as_ref().is_some_and(|it| it.writable);
            if is_wanted && (self.fetch(next, into)? || has_grown) {
                run = if run.end == next { run.start } else { next }..next + PAGE;
            } else if next >= page {
                break;
            }
        }
        if !run.contains(&page) {
            return Ok(false);
        }
        let part = (run.start - first) as usize..(run.end - first) as usize;
        self.memory.map(run.start, &bytes[part])?;
        if fatal_page == Some(page) && last_mapped.is_some_and(|it| !it.writable) {
            let arguments = [page, PAGE, libc::PROT_READ as u64];
            self.memory.call(libc::SYS_mprotect, &arguments)?;
        }
        Ok(true)
    }
}

impl Surroundings for Scene<'_> {
    fn code(&self) -> &dyn Code {
        self.code
    }

    fn machine_code(&mut self, address: u64, length: usize) -> Vec<u8> {
        let mut mappings = self.timeline.mappings().iter();
        let mapping = mappings.find(|it| it.range.contains(&address));
        let in_file = self.code.bytes(address);
        if mapping.is_some_and(|it| !it.executable) {
            return Vec::new();
        } else if !in_file.is_empty() {
            return in_file[..length.min(in_file.len())].to_vec();
        }
        let mut bytes = vec![0; length];
        let count = self.timeline.read(self.memory.view, address, &mut bytes);
        bytes.truncate(count.unwrap_or(0));
        bytes
    }

    fn wait(&mut self, tracee: Tracee) -> io::Result<Stop> {
        tracee.wait()
    }

    fn supply(&mut self, pc: u64, address: u64) -> io::Result<bool> {
        Ok(Scene::supply(self, pc, address).unwrap_or_else(|error| {
            self.failure = Some(error);
            false
        }))
    }
}
