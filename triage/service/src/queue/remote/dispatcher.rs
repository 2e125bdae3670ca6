//! Hands tickets to whoever carries them to workers, and files the answers many at a time.

use super::recorder::Recorder;
use super::sent_target::SentTarget;
use super::{Answer, Content, RemoteWorkers};
use crate::queue::schedule::Claim;
use crate::queue::supervisor::patience;
use crate::queue::{Queue, Refusal, Shared};
use crate::secrets::Secrets;
use crate::{Crash, Error, TargetName};
use parking_lot::Mutex;
use rootward_store::{Advance, Digest};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// A queue's door to other machines. It can be shared between threads.
pub struct Dispatcher {
    shared: Arc<Shared>,
    sent_targets: Mutex<HashMap<TargetName, Arc<SentTarget>>>,
}

/// One input to examine. Nobody else gets it until this is filed or dropped.
pub struct Assignment {
    claim: Claim,
    crash: Crash,
    sent_target: Arc<SentTarget>,
    input_path: PathBuf,
    only_look: bool,
}

impl Assignment {
    /// Whose input it is.
    pub fn target(&self) -> &TargetName {
        &self.crash.target
    }

    /// The target's [`Bundle`](super::Bundle), as JSON.
    pub fn bundle(&self) -> Content {
        self.sent_target.bundle
    }

    /// The input.
    pub fn input(&self) -> Content {
        Content {
            digest: self.crash.input,
            size: self.crash.size,
        }
    }

    /// Whether to stop at how the crash looks, without tracing it.
    pub fn only_look(&self) -> bool {
        self.only_look
    }

    /// Far longer than the analysis can take.
    pub fn patience(&self) -> Duration {
        patience(&self.sent_target.target.setup)
    }

    /// Takes the target's `--env` values out of a worker's words, which others will read.
    pub fn hide_secrets(&self, text: &mut String) {
        Secrets::of(&self.sent_target.target.setup.options).hide(text);
    }

    /// Where the server has the input, the bundle or one of its contents. Nothing else is given.
    pub fn file(&self, digest: Digest) -> Option<&PathBuf> {
        let input = (digest == self.crash.input).then_some(&self.input_path);
        input.or_else(|| self.sent_target.paths.get(&digest))
    }
}

impl Queue {
    /// Lets workers on other machines share the queue.
    pub fn dispatcher(&self) -> Dispatcher {
        Dispatcher {
            shared: Arc::clone(&self.shared),
            sent_targets: Mutex::default(),
        }
    }

    /// The workers on other machines, if the queue is shared with any.
    pub fn remote_workers(&self) -> Option<RemoteWorkers> {
        self.shared.remote_workers.lock().clone()
    }
}

impl Dispatcher {
    /// Says who the workers are now.
    pub fn set_remote_workers(&self, remote_workers: RemoteWorkers) {
        *self.shared.remote_workers.lock() = Some(remote_workers);
    }

    /// Up to `most` inputs, in the queue's order. If none waits, it returns within a second.
    pub fn take(&self, most: usize) -> Vec<Assignment> {
        let Shared {
            service, schedule, ..
        } = &*self.shared;
        let claims = schedule.claim_for_workers(&service.store, most);
        let claims = claims.inspect_err(|error| tracing::warn!("cannot read the queue: {error}"));
        let mut by_target = BTreeMap::<_, Vec<_>>::new();
        for claim in claims.unwrap_or_default() {
            let name = claim.ticket.target.clone();
            by_target.entry(name).or_default().push(claim);
        }
        let mut assignments = Vec::new();
        for (name, claims) in by_target {
            match self.assign(&name, claims) {
                Ok(assigned) => assignments.extend(assigned),
                Err(problem) => schedule.report(&name, Some(problem.to_string())),
            }
        }
        assignments
    }

    fn assign(&self, name: &TargetName, claims: Vec<Claim>) -> Result<Vec<Assignment>, Refusal> {
        let shared = &self.shared;
        let store = &shared.service.store;
        shared.require_room_to_finish()?;
        let Some(sent_target) = self.sent_target(name)? else {
            return Ok(Vec::new());
        };
        let workers = (shared.remote_workers.lock().as_ref()).map_or(0, RemoteWorkers::capacity);
        let is_crowded = store.queued_count(name)? > workers + shared.options.jobs as u64;
        let ids: Vec<_> = claims.iter().map(|claim| claim.ticket.crash).collect();
        let mut assignments = Vec::new();
        for (claim, crash) in claims.into_iter().zip(store.crashes(&ids)?) {
            match crash.filter(|crash| claim.ticket.awaits(crash)) {
                None => store.dequeue(&claim.ticket, None)?,
                Some(crash) => assignments.push(Assignment {
                    only_look: claim.ticket.lookalikes.is_none() && is_crowded,
                    input_path: store.file_path(crash.input),
                    sent_target: Arc::clone(&sent_target),
                    claim,
                    crash,
                }),
            }
        }
        Ok(assignments)
    }

    /// `None` if the target cannot travel.
    fn sent_target(&self, name: &TargetName) -> Result<Option<Arc<SentTarget>>, Error> {
        let Shared {
            service, schedule, ..
        } = &*self.shared;
        let target = service.intake().target_to_examine(name)?;
        let mut sent_targets = self.sent_targets.lock();
        let known = sent_targets.remove(name);
        let sent_target = match known.filter(|known| known.is_current(&service.store, &target)) {
            Some(sent_target) => Ok(sent_target),
            None => SentTarget::new(&service.store, target).map(Arc::new),
        };
        match &sent_target {
            Ok(sent_target) => drop(sent_targets.insert(name.clone(), Arc::clone(sent_target))),
            Err(why) => schedule.keep_back(name, format!("it cannot travel to a worker: {why}")),
        }
        Ok(sent_target.ok())
    }

    /// Returns once the answers are on disk. One that cannot be stored leaves its input queued.
    /// [`Answer::Declined`] keeps the whole target from all workers for a while.
    pub fn file(&self, answers: Vec<(Assignment, Answer)>) {
        let mut by_target = HashMap::<_, Vec<_>>::new();
        for (assignment, answer) in answers {
            let answer = answer.checked(assignment.only_look, assignment.crash.size);
            let sent_target = Arc::as_ptr(&assignment.sent_target);
            (by_target.entry(sent_target).or_default()).push((assignment, answer));
        }
        let schedule = &self.shared.schedule;
        for answers in by_target.into_values() {
            let (assignments, answers): (Vec<_>, Vec<_>) = answers.into_iter().unzip();
            let sent_target = &assignments[0].sent_target;
            let filed = self.file_together(sent_target, assignments.iter().zip(answers));
            let problem = filed.err().map(|problem| problem.to_string());
            schedule.report(&sent_target.target.name, problem);
        }
        // What has only been looked at is free again.
        schedule.wake();
    }

    fn file_together<'a>(
        &self,
        sent_target: &SentTarget,
        answers: impl Iterator<Item = (&'a Assignment, Answer)>,
    ) -> Result<(), Error> {
        let shared = &self.shared;
        let (store, target) = (&shared.service.store, &sent_target.target);
        let mut recorder = None;
        let mut advances = Vec::new();
        for (assignment, answer) in answers {
            let ticket = &assignment.claim.ticket;
            match answer {
                Answer::Declined(why) => shared.schedule.keep_back(&target.name, why),
                Answer::Died(how) => shared.count_death(ticket, target, &how)?,
                Answer::Looked(look) => advances.push(Advance::Looked(ticket.clone(), look)),
                Answer::Examined(outcome) | Answer::ExaminedWith(outcome, _) => {
                    let recorder =
                        recorder.get_or_insert_with(|| Recorder::new(store, sent_target));
                    advances.push(recorder.prepare(ticket, &assignment.crash, outcome)?);
                }
            }
        }
        if !advances.is_empty() {
            shared.schedule.let_go(&target.name);
        }
        for (advance, is_news) in advances.iter().zip(store.advance(&advances)?) {
            if let (Advance::Settled { crash, .. }, true) = (advance, is_news) {
                (shared.on_triaged)(crash);
            }
        }
        Ok(())
    }
}
