//! Follows one run from its birth to its end, and reads its sensors.

use super::layout::{Layout, Site};
use super::server::Server;
use crate::sensors::{
    Accounts, Counter, Edges, Encoding, HIT_COST, MOST_CALLS, Probe, Sampling, Tally,
};
use crate::{Error, Status};
use nix::sys::signal::{Signal, kill};
use rootward_tracee::{Stop, Tracee, Traps};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

/// Later threads and processes get no breakpoints, each of which holds a descriptor.
const MOST_PROBED: usize = 16;
/// The time limit is put off by this many times what the breakpoints should cost at most.
const MARGIN: u32 = 4;

/// What to measure in one run.
#[derive(Debug, Default)]
pub(crate) struct Request {
    pub counters: Vec<Encoding>,
    /// At most four.
    pub probes: Vec<(Site, Sampling)>,
    /// Functions of which to learn only whether they are called.
    pub scouted: Vec<Site>,
    pub accounts: bool,
    pub edges: bool,
    /// Whether the time limit is put off for the breakpoints, as the input is known not to hang.
    pub is_lenient: bool,
}

pub(crate) struct Outcome {
    pub status: Status,
    pub crashed: bool,
    pub reading: Reading,
    /// Those of the scouted functions that may have been called.
    pub called: Vec<Site>,
}

/// The sensors at one moment, in the order of the request.
pub(crate) struct Reading {
    pub counts: Vec<Option<u64>>,
    pub tallies: Vec<Tally>,
    pub accounts: Option<Accounts>,
    pub edges: Option<Edges>,
    pub tasks_started: u64,
}

struct Run<'a> {
    server: &'a mut Server,
    layout: &'a Layout,
    request: &'a Request,
    first: Tracee,
    /// Every thread that has reported, and those of them or of their children that have not ended.
    seen: HashSet<Tracee>,
    live: HashSet<Tracee>,
    traps: Traps,
    /// Whether the libraries are in place, so that their functions can be watched.
    is_ready: bool,
    counters: Vec<Option<Counter>>,
    /// For each thread, a probe for each of the request's.
    probes: Vec<Vec<Option<Probe>>>,
    unreached: HashMap<Site, u64>,
    /// The sensors when a crash began. What follows is only its report.
    at_fault: Option<Reading>,
    /// The sensors when the input was finished with. Only runs that end well tidy up, so counting
    /// that would tell them apart for no reason that lies in the input.
    at_end: Option<Reading>,
    /// Whether a persistent target has finished its input, and has been killed.
    is_done: bool,
}

/// Lets a new process run to its end.
pub(super) fn follow(
    server: &mut Server,
    first: Tracee,
    layout: &Layout,
    request: &Request,
    limit: Duration,
) -> Result<Outcome, Error> {
    let overhead = HIT_COST * MOST_CALLS * MARGIN * request.probes.len() as u32;
    let limit = if request.is_lenient {
        limit.saturating_add(overhead)
    } else {
        limit
    };
    let open = |encoding: &Encoding| Counter::open(*encoding, first.0).ok();
    let mut run = Run {
        server,
        layout,
        request,
        first,
        seen: HashSet::from([first]),
        live: HashSet::from([first]),
        traps: Traps::default(),
        is_ready: false,
        counters: request.counters.iter().map(open).collect(),
        probes: Vec::new(),
        unreached: HashMap::new(),
        at_fault: None,
        at_end: None,
        is_done: false,
    };
    match layout.ready {
        Some(address) => drop(run.traps.plant(first, address)),
        None => run.become_ready(first),
    }
    run.server.time(first, limit);
    first.go_on();
    loop {
        let (task, stop) = run.server.next_stop()?;
        match Server::ending(first, (task, stop)) {
            Some(status) => return Ok(run.conclude(status)),
            None => run.attend(task, stop),
        }
    }
}

impl Run<'_> {
    fn attend(&mut self, task: Tracee, stop: Stop) {
        let is_new = self.seen.insert(task);
        if is_new && matches!(stop, Stop::Signal(libc::SIGSTOP) | Stop::Paused) {
            self.live.insert(task);
            if self.is_ready {
                self.probe(task);
            }
            return task.go_on();
        }
        if let Some(address) = self.traps.clear_hit(task, stop) {
            self.reach(task, address);
            return task.go_on();
        }
        match stop {
            _ if stop.is_death() => drop(self.live.remove(&task)),
            Stop::Spawned => {
                let child = task.spawned().ok().filter(|it| it.0.as_raw() > 0);
                self.live.extend(child.filter(|it| !self.seen.contains(it)));
            }
            Stop::Exiting if task == self.first => self.note_end(),
            Stop::Signal(libc::SIGSTOP) if self.server.is_persistent() => {
                // Its next input would find what this one left behind.
                self.note_end();
                self.is_done = kill(self.first.0, Signal::SIGKILL).is_ok();
                return;
            }
            _ if stop.is_fault() => self.note_fault(),
            _ => {}
        }
        task.pass(stop);
    }

    fn reach(&mut self, task: Tracee, address: u64) {
        self.unreached.retain(|_, at| *at != address);
        if self.layout.reporters.contains(&address) {
            self.note_fault();
        } else if self.layout.ready == Some(address) && !self.is_ready {
            self.become_ready(task);
        } else if task == self.first && self.is_end(address) {
            self.note_end();
        }
    }

    fn is_end(&self, address: u64) -> bool {
        let stops = || {
            self.first
                .registers()
                .is_ok_and(|it| it.rdi as i32 == libc::SIGSTOP)
        };
        self.layout.ends.contains(&address) || (self.layout.raise == Some(address) && stops())
    }

    fn become_ready(&mut self, task: Tracee) {
        self.is_ready = true;
        let Layout {
            reporters,
            ends,
            raise,
            ..
        } = self.layout;
        for &address in reporters.iter().chain(ends).chain(raise) {
            self.traps.plant(task, address);
        }
        for &site in &self.request.scouted {
            let trapped = self
                .layout
                .address(site)
                .filter(|at| self.traps.plant(task, *at));
            self.unreached
                .extend(trapped.map(|address| (site, address)));
        }
        self.probe(task);
    }

    fn probe(&mut self, task: Tracee) {
        let open = |&(site, sampling): &(Site, Sampling)| {
            Probe::open(
                task.0,
                self.layout.address(site)?,
                site.family.size,
                sampling,
            )
            .ok()
        };
        if self.probes.len() < MOST_PROBED {
            self.probes
                .push(self.request.probes.iter().map(open).collect());
        }
    }

    fn note_end(&mut self) {
        if self.at_end.is_none() {
            self.at_end = Some(self.read());
        }
    }

    fn note_fault(&mut self) {
        if self.at_fault.is_none() {
            self.at_fault = Some(self.read());
        }
    }

    fn read(&mut self) -> Reading {
        let mut tallies = vec![Tally::default(); self.request.probes.len()];
        for thread in &mut self.probes {
            for (tally, probe) in tallies.iter_mut().zip(thread) {
                tally.add(&probe.as_mut().map_or_else(Tally::missing, Probe::read));
            }
        }
        Reading {
            counts: self
                .counters
                .iter_mut()
                .map(|it| it.as_mut()?.read())
                .collect(),
            tallies,
            accounts: self.request.accounts.then(|| Accounts::of(self.first.0)),
            edges: self.request.edges.then(|| self.server.edges()).flatten(),
            tasks_started: self.seen.union(&self.live).count() as u64 - 1,
        }
    }

    fn conclude(mut self, status: Status) -> Outcome {
        let status = if self.is_done {
            Status::Exited(0)
        } else {
            status
        };
        let status = self.server.finish(status, self.live.len() > 1);
        let crashed = match status {
            Status::Signalled(_) => true,
            // A program may handle a fault, and go on to end well.
            Status::Exited(code) => code != 0 && self.at_fault.is_some(),
            Status::Timeout | Status::OutOfMemory | Status::OverQuota(_) => false,
        };
        let reading = self
            .at_fault
            .take()
            .filter(|_| crashed)
            .or(self.at_end.take());
        let scouted = self.request.scouted.iter().copied();
        Outcome {
            status,
            crashed,
            reading: reading.unwrap_or_else(|| self.read()),
            called: scouted
                .filter(|site| !self.unreached.contains_key(site))
                .collect(),
        }
    }
}
