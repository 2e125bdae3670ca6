//! Sees one ticket after another through a worker, and files what comes back.

use super::process::Slot;
use super::worker::{Answer, Job, look_of};
use super::{Refusal, Shared};
use crate::batch::{Examined, Filer};
use crate::plan::time_limits;
use crate::{Crash, Error};
use rootward_finding::{Hindrance, Outcome};
use rootward_store::{Digest, Report, Setup, Target, Ticket};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

const MOST_DEATHS: u32 = 3;
/// How soon a worker that rests hears that it need not.
const NAP: Duration = Duration::from_millis(20);

pub fn run(shared: &Shared) {
    let mut slot = Slot::default();
    loop {
        slot.rest();
        match shared.schedule.claim(&shared.service.store) {
            Ok(Some(claim)) => {
                let started = Instant::now();
                let problem = shared.see_through(&claim.ticket, &mut slot).err();
                let problem = problem.map(|problem| problem.to_string());
                shared.schedule.report(&claim.ticket.target, problem);
                drop(claim);
                shared.rest_after(started);
            }
            Ok(None) => {}
            Err(error) => tracing::warn!("cannot read the queue: {error}"),
        }
    }
}

impl Shared {
    /// An error is no fault of the crash, which keeps its place.
    fn see_through(&self, ticket: &Ticket, slot: &mut Slot) -> Result<(), Refusal> {
        let (service, options) = (&self.service, &self.options);
        let store = &service.store;
        self.require_room_to_finish()?;
        let Some(crash) = self.pending(ticket)? else {
            return Ok(store.dequeue(ticket, None)?);
        };
        let target = service.target(&ticket.target)?;
        // A look is worth its cost only while some inputs have to wait.
        let is_crowded = store.queued_count(&target.name)? > options.jobs as u64;
        let job = Job {
            crash,
            only_look: ticket.lookalikes.is_none() && is_crowded,
        };
        let process = slot.process(&options.worker).map_err(Error::Worker)?;
        let answer = process.ask(&job, patience(&target.setup));
        match answer.unwrap_or_else(Answer::Died) {
            Answer::Looked(look) => store.rank_by_look(ticket, look)?,
            Answer::Examined {
                report,
                conditions,
                look,
            } => self.file(ticket, (*report, look), conditions)?,
            Answer::Blocked(problem) => return Err(Error::Start(problem).into()),
            Answer::Died(how) => self.count_death(ticket, &target, &how)?,
        }
        Ok(())
    }

    fn rest_after(&self, started: Instant) {
        let (took, ended) = (started.elapsed(), Instant::now());
        let left = || (took * self.rest.load(Ordering::Relaxed)).checked_sub(ended.elapsed());
        while let Some(left) = left() {
            thread::sleep(left.min(NAP));
        }
    }

    /// The ticket's crash, unless a command or an earlier server has triaged it.
    fn pending(&self, ticket: &Ticket) -> Result<Option<Crash>, Error> {
        let crash = self.service.store.crash(ticket.crash)?;
        Ok(crash.filter(|crash| ticket.awaits(crash)))
    }

    fn file(
        &self,
        ticket: &Ticket,
        (report, look): (Report, Digest),
        conditions: Digest,
    ) -> Result<(), Error> {
        let store = &self.service.store;
        let look = ticket.lookalikes.is_none().then_some(look);
        if let Some(crash) = self.pending(ticket)? {
            let filer = match ticket.supersedes {
                Some(_) => Filer::refiling(store, conditions, &ticket.target)?,
                None => Filer::new(store, conditions),
            };
            for filed in filer.file([Examined::new(crash, report)].into_iter())? {
                (self.on_triaged)(&filed.crash);
            }
        }
        Ok(store.dequeue(ticket, look)?)
    }

    pub(super) fn count_death(
        &self,
        ticket: &Ticket,
        target: &Target,
        how: &str,
    ) -> Result<(), Error> {
        let store = &self.service.store;
        let deaths = ticket.deaths + 1;
        tracing::warn!("the analysis of {} {how}", ticket.crash);
        if deaths < MOST_DEATHS {
            return Ok(store.reissue(&Ticket {
                deaths,
                ..ticket.clone()
            })?);
        }
        if ticket.supersedes.is_some() {
            // What is known of it is worth more than that.
            return Ok(store.dequeue(ticket, None)?);
        }
        let reason =
            format!("set aside after {deaths} tries, in the last of which its analysis {how}");
        let outcome = Outcome::unreproduced(reason, Some(Hindrance::SetAside));
        let report = Report::new(store.put_setup(&target.setup)?, outcome, BTreeMap::new());
        let look = look_of(&report.outcome);
        // No real run has these conditions, so a later triage does not reuse this.
        self.file(ticket, (report, look), Digest::of(b"set aside"))
    }
}

/// Far longer than an analysis that keeps to its limits can take.
pub fn patience(setup: &Setup) -> Duration {
    let (run, budget) = time_limits(setup);
    // The first crash of a build waits for the clean inputs to be run.
    let clean = setup.options.clean.as_ref().map_or(0, |_| 900);
    Duration::from_secs(120 + clean) + run * 50 + budget * 2
}
