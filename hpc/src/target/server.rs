//! The process that each run is forked from.

use super::afl::{Afl, Features};
use super::template::Template;
use crate::sensors::Edges;
use crate::{Error, Status};
use rootward_runner::{Breach, Launch, Resident};
use rootward_tracee::{Stop, Tracee};
use std::io;
use std::time::Duration;

/// Starting may take this much longer than a run may, and so may forking.
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_QUOTE: usize = 200;

/// Dropping it kills and reaps every process of the target.
pub(super) struct Server {
    group: Group,
    kind: Kind,
    patience: Duration,
    is_spoilt: bool,
}

enum Kind {
    Afl(Afl),
    Template(Box<Template>),
}

struct Group(Resident);

impl Server {
    pub(super) fn template(launch: &Launch) -> Result<Self, Error> {
        let group = Group(Resident::start(launch, None)?);
        let process = Tracee(group.0.pid());
        group.0.allow(PATIENCE);
        process.wait()?;
        process.follow_to_exit()?;
        let template = Template::install(process)?;
        Ok(Self::new(group, Kind::Template(Box::new(template)), launch))
    }

    pub(super) fn afl(launch: &Launch, features: &mut Features) -> Result<Self, Error> {
        let (resident, mut afl) = Afl::start(launch, *features)?;
        let mut group = Group(resident);
        let process = Tracee(group.0.pid());
        group.0.allow(launch.limits.time.saturating_add(PATIENCE));
        process.wait()?;
        // A traced process stops at each signal, and nobody would resume it during the handshake.
        process.detach()?;
        if let Err(error) = afl.greet() {
            let failure = group.failure(&error.to_string());
            // Too small a map shows in several ways, a crash among them.
            return match group.0.breach().is_none() && features.enlarge() {
                true => Self::afl(launch, features),
                false => Err(failure),
            };
        }
        process.seize()?;
        Ok(Self::new(group, Kind::Afl(afl), launch))
    }

    fn new(group: Group, kind: Kind, launch: &Launch) -> Self {
        Self {
            group,
            kind,
            patience: launch.limits.time.saturating_add(PATIENCE),
            is_spoilt: false,
        }
    }

    /// Makes a process for an input, stopped before it has done anything.
    pub(super) fn fork(&mut self, input: &[u8]) -> Result<Tracee, Error> {
        let server = self.tracee();
        self.group.0.allow(self.patience);
        self.group.0.load(input)?;
        match &mut self.kind {
            Kind::Afl(afl) => afl.request(input)?,
            Kind::Template(_) => server.go_on(),
        }
        let child = loop {
            match server.wait()? {
                Stop::Spawned => break server.spawned()?,
                stop if stop.is_death() => return Err(self.failure("ended instead of forking")),
                // What an earlier run sent to its whole group is not for the template.
                Stop::Signal(signal) if !self.is_afl() && signal != libc::SIGILL => server.go_on(),
                stop => server.pass(stop),
            }
        };
        if child.wait()?.is_death() {
            return Err(self.failure("was killed as it forked"));
        }
        match &mut self.kind {
            Kind::Afl(afl) => {
                afl.clear_edges();
                server.go_on();
            }
            Kind::Template(template) => template.restore(child)?,
        }
        Ok(child)
    }

    /// Waits for a thread of the run, and meanwhile looks after the server.
    pub(super) fn next_stop(&mut self) -> io::Result<(Tracee, Stop)> {
        loop {
            let (task, stop) = Tracee::wait_in_group(self.group.0.pid())?;
            if task != self.tracee() {
                return Ok((task, stop));
            }
            self.is_spoilt |= stop == Stop::Exiting || stop.is_death();
            task.pass(stop);
        }
    }

    /// How a run has ended, if this is the end of its first process.
    pub(super) fn ending(first: Tracee, (task, stop): (Tracee, Stop)) -> Option<Status> {
        match stop {
            Stop::Exited(status) if task == first => Some(Status::Exited(status)),
            Stop::Killed(signal) if task == first => Some(Status::Signalled(signal)),
            _ => None,
        }
    }

    /// Starts the clock for a run.
    pub(super) fn time(&self, process: Tracee, limit: Duration) {
        self.group.0.allow(limit);
        self.group.0.follow(process.0);
    }

    /// Stops the clock, and tells a kill for passing a limit from any other end.
    pub(super) fn finish(&mut self, status: Status, left_processes: bool) -> Status {
        self.group.0.rest();
        let breach = self.group.0.breach();
        // Only the end of the whole group is sure to catch processes that are still forking.
        self.is_spoilt |= left_processes || breach.is_some();
        match (status, breach) {
            (Status::Signalled(libc::SIGKILL), Some(breach)) => breach.into(),
            _ => status,
        }
    }

    /// Whether it can serve another run.
    pub(super) fn is_sound(&self) -> bool {
        !self.is_spoilt
    }

    pub(super) fn is_afl(&self) -> bool {
        matches!(self.kind, Kind::Afl(_))
    }

    /// Whether a run stops itself at its end, to wait for another input.
    pub(super) fn is_persistent(&self) -> bool {
        matches!(&self.kind, Kind::Afl(afl) if afl.is_persistent)
    }

    pub(super) fn edges(&self) -> Option<Edges> {
        match &self.kind {
            Kind::Afl(afl) => Some(afl.edges()),
            Kind::Template(_) => None,
        }
    }

    /// Ends the target, and makes an error of what it did and printed.
    pub(super) fn failure(&mut self, deed: &str) -> Error {
        self.group.failure(deed)
    }

    fn tracee(&self) -> Tracee {
        Tracee(self.group.0.pid())
    }
}

impl Group {
    fn failure(&mut self, deed: &str) -> Error {
        let output = self.0.end();
        let deed = match self.0.breach() {
            Some(Breach::Time) => "passed its time limit while starting",
            Some(Breach::Memory) => "passed its memory limit while starting",
            Some(Breach::Quota(_)) => "wrote too much or made too many processes while starting",
            None => deed,
        };
        Error::NotReady(match output.lines().rfind(|line| !line.trim().is_empty()) {
            Some(line) => {
                let quote: String = line.chars().take(LONGEST_QUOTE).collect();
                format!("{deed}, and printed {quote:?}")
            }
            None => deed.to_owned(),
        })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.0.end();
        rootward_tracee::reap_group(self.0.pid());
    }
}
