//! Copies that are wound back and used again, which is several times cheaper than a fork and an exit.

use super::changed_pages::ChangedPages;
use super::clock::Clock;
use super::reshaping::Reshaping;
use super::state::{Base, Page, State, read_page};
use super::{Backend, Script, Sensors};
use crate::log::{Change, Event};
use rootward_tracee::{Fork, Gadget, Tracee};
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::{Deref, DerefMut, Range};
use std::rc::Rc;
use std::time::Duration;

/// Each holds perf events' rings, which count as locked memory.
const MOST_SPARES: usize = 4;

/// A process that re-runs the program.
pub(super) struct Replica {
    pub sensors: Sensors,
    /// The installed clocks.
    pub clocks: Vec<Rc<Clock>>,
    /// None once it cannot be wound back.
    changed_pages: Option<ChangedPages>,
    reshaping: Reshaping,
    fork: Fork,
    base: Rc<Base>,
}

/// Replicas that are not in use, the most recently used first.
pub(super) type Spares = Rc<RefCell<VecDeque<Replica>>>;

/// A replica that becomes a spare when it is dropped, if it can.
pub(super) struct Lease {
    replica: Option<Replica>,
    spares: Spares,
}

impl Replica {
    fn forked(state: &State, script: &Script) -> io::Result<Self> {
        script.cost.borrow_mut().forks += 1;
        script.draw_near(state.base.tracee());
        let fork = state.base.copy(script.gadget, &state.registers)?;
        let can_track = script.backend == Backend::Perf && state.base.has_small_pages;
        let mut replica = Self {
            sensors: Sensors::new(script.backend, fork.tracee),
            clocks: Vec::new(),
            changed_pages: can_track
                .then(|| ChangedPages::track(fork.tracee).ok())
                .flatten(),
            reshaping: Reshaping::default(),
            fork,
            base: state.base.clone(),
        };
        for (&address, page) in &state.pages {
            replica.tracee().write(address, &page[..])?;
            replica.note_write(address, page.len());
        }
        Ok(replica)
    }

    /// Gives it the memory of a state with the same base. None if it has changed beyond repair.
    fn wound_to(mut self, state: &State, script: &Script) -> Option<Self> {
        let (tracee, base) = (self.tracee(), &state.base);
        let changed = self.changed_pages.as_mut()?.pages(base.layout()?)?;
        changed.extend(state.pages.keys());
        let content = |&address: &u64| match state.pages.get(&address) {
            Some(page) => Some((address, page.clone())),
            None => Some((address, base.page(address).ok()?)),
        };
        let pages: Vec<(u64, Page)> = changed.iter().map(content).collect::<Option<_>>()?;
        script.draw_near(tracee);
        self.sensors.reset().ok()?;
        while let Some(clock) = self.clocks.pop() {
            clock.remove(tracee, script.gadget).ok()?;
        }
        (std::mem::take(&mut self.reshaping).undo(tracee, script.gadget)).ok()?;
        let pages = pages.iter().map(|(address, page)| (*address, &page[..]));
        tracee.write_all(pages).ok().map(|()| self)
    }

    pub(super) fn tracee(&self) -> Tracee {
        self.fork.tracee
    }

    pub(super) fn can_be_wound_back(&self) -> bool {
        self.changed_pages.is_some()
    }

    /// It is about to be changed in a way that winding back would not undo.
    pub(super) fn spoil(&mut self) {
        self.changed_pages = None;
    }

    /// It is about to be given the outcome of an event.
    pub(super) fn note_changes(&mut self, event: &Event, gadget: Gadget) {
        for change in &event.changes {
            match *change {
                _ if self.changed_pages.is_none() => return,
                Change::Bytes { address, ref bytes } => self.note_write(address, bytes.len()),
                Change::Call {
                    number, arguments, ..
                } => {
                    let copy = (self.tracee(), gadget);
                    let layout = self.base.layout();
                    let noted =
                        layout.and_then(|it| self.reshaping.note((number, arguments), it, copy));
                    self.changed_pages.take_if(|_| noted.is_none());
                }
                Change::MapFile { .. } => self.spoil(),
            }
        }
    }

    fn note_write(&mut self, address: u64, length: usize) {
        if !self
            .reshaping
            .covers(address..address.saturating_add(length as u64))
        {
            self.changed_pages
                .take_if(|changed_pages| !changed_pages.note_write(address, length));
        }
    }

    /// The memory that it has certainly not written, if that is known.
    pub(super) fn untouched(&mut self) -> Option<Vec<Range<u64>>> {
        let (changed_pages, layout) = self.changed_pages.as_mut().zip(self.base.layout())?;
        let untouched = changed_pages
            .pages(layout)
            .map(|it| layout.writable_without(it));
        // The faults have been read, so a second look would not see what was wrong with them.
        self.changed_pages.take_if(|_| untouched.is_none());
        untouched
    }

    /// The pages in which it differs from its base, if they are few and that is all.
    fn changed_pages(&mut self) -> Option<BTreeMap<u64, Page>> {
        let tracee = self.tracee();
        let changed_pages = self
            .changed_pages
            .as_mut()
            .filter(|_| self.reshaping.is_empty())?;
        let changed = changed_pages.pages(self.base.layout()?)?;
        let mut pages = BTreeMap::new();
        for &address in changed.iter() {
            let page = read_page(tracee, address).ok()?;
            if page != self.base.page(address).ok()? {
                pages.insert(address, page);
            }
        }
        Some(pages)
    }
}

impl Lease {
    /// A stopped process in this state.
    pub(super) fn new(state: &State, script: &Script) -> io::Result<Self> {
        script.cost.borrow_mut().copies += 1;
        let spare = {
            let mut spares = script.spares.borrow_mut();
            spares.retain(|_| script.backend == Backend::Perf);
            let is_kin = |spare: &Replica| Rc::ptr_eq(&spare.base, &state.base);
            let found = spares.iter().position(is_kin);
            found.and_then(|at| spares.remove(at))
        };
        let mut replica = match spare.and_then(|spare| spare.wound_to(state, script)) {
            Some(replica) => replica,
            None => Replica::forked(state, script)?,
        };
        let tracee = replica.tracee();
        (replica.sensors).start_timer(tracee, script.gadget, &state.registers)?;
        tracee.set_vector_state(&state.vectors)?;
        tracee.jump(&state.registers)?;
        Ok(Self {
            replica: Some(replica),
            spares: script.spares.clone(),
        })
    }

    /// The state that it has come to. It has no clock installed.
    pub(super) fn into_state(mut self, age: Duration) -> io::Result<State> {
        let tracee = self.tracee();
        let (registers, vectors) = (tracee.registers()?, tracee.vector_state()?);
        let pages = self.changed_pages();
        let base = match self.replica.take_if(|_| pages.is_none()) {
            Some(replica) => replica.base.succeeded_by(replica.fork),
            None => self.base.clone(),
        };
        Ok(State {
            base,
            pages: pages.unwrap_or_default(),
            registers,
            vectors,
            age,
        })
    }
}

impl Deref for Lease {
    type Target = Replica;

    fn deref(&self) -> &Replica {
        self.replica.as_ref().expect("only a lease's end takes it")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Replica {
        self.replica.as_mut().expect("only a lease's end takes it")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(replica) = self.replica.take().filter(Replica::can_be_wound_back) {
            let mut spares = self.spares.borrow_mut();
            spares.push_front(replica);
            spares.truncate(MOST_SPARES);
        }
    }
}
