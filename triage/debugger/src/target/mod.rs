//! The recording as gdbstub's target. This file has its state, threads and memory.

mod files;
mod monitor;
mod motion;
mod stops;
mod thread_locals;

use crate::x86::{RegisterFile, X86};
use crate::{Error, Guide};
use gdbstub::common::Tid;
use gdbstub::target::ext::auxv::AuxvOps;
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::multithread::{MultiThreadBase, MultiThreadResumeOps};
use gdbstub::target::ext::breakpoints::{BreakpointsOps, WatchKind};
use gdbstub::target::ext::exec_file::ExecFileOps;
use gdbstub::target::ext::host_io::HostIoOps;
use gdbstub::target::ext::monitor_cmd::MonitorCmdOps;
use gdbstub::target::{Target, TargetError, TargetResult};
use motion::{Jump, Request};
use rootward_native::{Playhead, Recording, Stops};
use rootward_timeline::ThreadId;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) struct Debuggee<'a> {
    playhead: Playhead<'a>,
    guide: &'a Guide,
    follow_up: Option<&'a Path>,
    interrupt: Arc<AtomicBool>,
    stops: Stops,
    /// The kind of each watch among the stops.
    watch_kinds: Vec<WatchKind>,
    request: Request,
    /// Where a `monitor` command has said that the next request leads, whatever it is.
    jump: Option<Jump>,
    files: files::Open,
    /// The thread that the client has last looked at, since the last stop.
    examined: Option<ThreadId>,
    /// Whether the packet at hand is a query, such as the one for the list of threads.
    pub is_query: bool,
}

impl<'a> Debuggee<'a> {
    pub(crate) fn new(
        recording: &'a mut Recording,
        guide: &'a Guide,
        follow_up: Option<&'a Path>,
        interrupt: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        let mut playhead = Playhead::new(recording, interrupt.clone());
        playhead.seek(guide.crash)?;
        Ok(Self {
            playhead,
            guide,
            follow_up,
            interrupt,
            stops: Stops::default(),
            watch_kinds: Vec::new(),
            request: Request::default(),
            jump: None,
            files: files::Open::default(),
            examined: None,
            is_query: false,
        })
    }

    /// Reads memory. A Ctrl-C that came too late for one move is kept for the next.
    fn read(&mut self, address: u64, buffer: &mut [u8]) -> usize {
        let was_interrupted = self.interrupt.swap(false, Ordering::Relaxed);
        let count = self.playhead.read(address, buffer).unwrap_or(0);
        self.interrupt.fetch_or(was_interrupted, Ordering::Relaxed);
        count
    }
}

fn tid(thread: ThreadId) -> Tid {
    Tid::MIN.saturating_add(thread.0 as usize)
}

fn thread(tid: Tid) -> ThreadId {
    ThreadId(u32::try_from(tid.get() - 1).unwrap_or(u32::MAX))
}

const READ_ONLY: TargetError<Infallible> = TargetError::Errno(libc::EROFS as u8);

impl Target for Debuggee<'_> {
    type Arch = X86;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, X86, Infallible> {
        BaseOps::MultiThread(self)
    }

    fn use_rle(&self) -> bool {
        false
    }

    fn support_breakpoints(&mut self) -> Option<BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_monitor_cmd(&mut self) -> Option<MonitorCmdOps<'_, Self>> {
        Some(self)
    }

    fn support_host_io(&mut self) -> Option<HostIoOps<'_, Self>> {
        Some(self)
    }

    fn support_exec_file(&mut self) -> Option<ExecFileOps<'_, Self>> {
        Some(self)
    }

    fn support_auxv(&mut self) -> Option<AuxvOps<'_, Self>> {
        Some(self)
    }
}

impl MultiThreadBase for Debuggee<'_> {
    fn read_registers(&mut self, file: &mut RegisterFile, tid: Tid) -> TargetResult<(), Self> {
        self.examined = Some(thread(tid));
        file.general = self.playhead.registers(thread(tid)).ok_or(())?;
        if thread(tid) == self.playhead.thread() {
            file.saved = self.playhead.vector_registers().unwrap_or_default();
        }
        Ok(())
    }

    fn write_registers(&mut self, _: &RegisterFile, _: Tid) -> TargetResult<(), Self> {
        Err(READ_ONLY)
    }

    fn read_addrs(
        &mut self,
        address: u64,
        buffer: &mut [u8],
        tid: Tid,
    ) -> TargetResult<usize, Self> {
        self.examined = Some(thread(tid));
        match self.read(address, buffer) {
            0 => Err(TargetError::Errno(libc::EFAULT as u8)),
            count => Ok(count),
        }
    }

    fn write_addrs(&mut self, _: u64, _: &[u8], _: Tid) -> TargetResult<(), Self> {
        Err(READ_ONLY)
    }

    fn list_active_threads(&mut self, list: &mut dyn FnMut(Tid)) -> Result<(), Infallible> {
        let mut threads = self.playhead.threads();
        // gdb numbers threads as they are listed, but gdbstub takes the first for the present one.
        if !self.is_query {
            threads.sort_by_key(|&thread| thread != self.playhead.thread());
        }
        threads.into_iter().map(tid).for_each(list);
        Ok(())
    }

    fn support_resume(&mut self) -> Option<MultiThreadResumeOps<'_, Self>> {
        Some(self)
    }
}
