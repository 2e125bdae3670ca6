//! A program's state at one point, from which copies can be made.

use super::changed_pages::Layout;
use super::sensors::PERIOD;
use crate::log::{Log, Trigger};
use rootward_tracee::{ARCH_SET_CPUID, Fork, Gadget, PAGE, Parent, RawRegisters, Tracee};
use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::rc::Rc;
use std::time::Duration;

pub(super) type Page = Rc<[u8; PAGE as usize]>;

/// A stopped process, and the pages and registers that have changed since.
pub(super) struct State {
    pub base: Rc<Base>,
    pub pages: BTreeMap<u64, Page>,
    pub registers: RawRegisters,
    pub vectors: Box<[u8]>,
    /// No more than this much of its interval's time has passed.
    pub age: Duration,
}

/// A process that never runs again, and is only forked and read.
pub(super) struct Base {
    fork: Fork,
    /// The parent of its copies, unless it is that itself. It must outlive them to reap them.
    parent: Option<Rc<Base>>,
    /// Whether a write can reach only the page that faults.
    pub has_small_pages: bool,
    layout: OnceCell<Option<Layout>>,
    pages: RefCell<HashMap<u64, Page>>,
}

impl State {
    /// Takes over a copy that was made while recording.
    pub(super) fn of_recorded(
        fork: Fork,
        registers: &RawRegisters,
        gadget: Gadget,
        log: &Log,
    ) -> io::Result<Self> {
        let tracee = fork.tracee;
        let call = |number, arguments: &[u64]| gadget.call(tracee, registers, number, arguments);
        tracee.swap_signal_mask(0)?;
        // Dead copies then vanish at once.
        let ignore = [libc::SIG_IGN as u64, 0, 0, 0].map(u64::to_le_bytes);
        let ignore = gadget.stage(tracee, ignore.as_flattened())?;
        call(
            libc::SYS_rt_sigaction,
            &[libc::SIGCHLD as u64, ignore, 0, 8],
        )?;
        // Trapping these makes every context switch dearer.
        if log.events.iter().all(|it| it.trigger != Trigger::Emulated) {
            let _ = call(
                libc::SYS_prctl,
                &[libc::PR_SET_TSC as u64, libc::PR_TSC_ENABLE as u64],
            );
            let _ = call(libc::SYS_arch_prctl, &[ARCH_SET_CPUID, 1]);
        }
        let small_pages = call(libc::SYS_prctl, &[libc::PR_SET_THP_DISABLE as u64, 1]);
        gadget.set_timer_period(tracee, PERIOD.as_micros() as u64)?;
        Ok(Self {
            vectors: tracee.vector_state()?,
            base: Base::new(fork, None, small_pages.is_ok()),
            pages: BTreeMap::new(),
            registers: *registers,
            age: Duration::ZERO,
        })
    }
}

impl Base {
    fn new(fork: Fork, parent: Option<Rc<Self>>, has_small_pages: bool) -> Rc<Self> {
        Rc::new(Self {
            fork,
            parent,
            has_small_pages,
            layout: OnceCell::new(),
            pages: RefCell::default(),
        })
    }

    /// Makes a base of one of this one's copies.
    pub(super) fn succeeded_by(self: &Rc<Self>, copy: Fork) -> Rc<Self> {
        let parent = self.parent.as_ref().unwrap_or(self).clone();
        Self::new(copy, Some(parent), self.has_small_pages)
    }

    pub(super) fn tracee(&self) -> Tracee {
        self.fork.tracee
    }

    pub(super) fn copy(&self, gadget: Gadget, template: &RawRegisters) -> io::Result<Fork> {
        let parent = match self.parent {
            Some(_) => Parent::Shared,
            None => Parent::Original,
        };
        Fork::of(self.tracee(), gadget, template, parent)
    }

    pub(super) fn layout(&self) -> Option<&Layout> {
        let layout = self.layout.get_or_init(|| Layout::of(self.tracee()));
        layout.as_ref()
    }

    pub(super) fn page(&self, address: u64) -> io::Result<Page> {
        if let Some(known) = self.pages.borrow().get(&address) {
            return Ok(known.clone());
        }
        let page = read_page(self.tracee(), address)?;
        self.pages.borrow_mut().insert(address, page.clone());
        Ok(page)
    }
}

pub(super) fn read_page(tracee: Tracee, address: u64) -> io::Result<Page> {
    let mut page = [0; PAGE as usize];
    match tracee.read(address, &mut page)? {
        0 => Err(io::Error::other("a page of a copy cannot be read")),
        _ => Ok(Rc::new(page)),
    }
}
