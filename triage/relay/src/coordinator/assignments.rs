//! Which worker has which job. It does no I/O, and its clock is the beats that it is told of.

use crate::protocol::{Id, LEASE_BEATS, Load, PROTOCOL, Presence};
use rootward_service::TargetName;
use rootward_service::remote::{Answer, Member};
use std::collections::{BTreeMap, HashMap};

/// A job that nobody has begun by then may have been lost on its way.
const OFFER_BEATS: u64 = 30;
const MAX_WORKERS: usize = 4096;
const MAX_JOBS_PER_WORKER: u64 = 1024;
const MAX_IN_FLIGHT: usize = 8192;
const MAX_WORD_CHARS: usize = 64;

pub struct Assignments<T> {
    server: Id,
    now: u64,
    jobs: BTreeMap<u64, Entry<T>>,
    workers: HashMap<Id, Seen>,
    capacity: u64,
    /// The workers that have fallen silent, until they are asked for.
    lost: Vec<Member>,
}

struct Entry<T> {
    work: T,
    /// The beats that it may take once it is begun.
    allowance: u64,
    holder: Option<Id>,
    /// When it was offered or begun.
    since: u64,
    /// When its holder last spoke of it.
    heard: u64,
}

#[derive(Default)]
struct Seen {
    member: Member,
    heard: u64,
    declined: BTreeMap<TargetName, String>,
}

impl<T> Assignments<T> {
    pub fn new(server: Id) -> Self {
        Self {
            server,
            now: 0,
            jobs: BTreeMap::new(),
            workers: HashMap::new(),
            capacity: 0,
            lost: Vec::new(),
        }
    }

    /// How many more jobs to offer. One waits for each that runs, so that no worker has to, and
    /// they are taken several at a time, which costs the store less.
    pub fn room(&self) -> usize {
        let window = (self.capacity as usize * 2).min(MAX_IN_FLIGHT);
        let room = window.saturating_sub(self.jobs.len());
        if room * 4 >= window { room } else { 0 }
    }

    pub fn offer(&mut self, number: u64, work: T, allowance: u64) {
        let entry = Entry {
            work,
            allowance,
            holder: None,
            since: self.now,
            heard: self.now,
        };
        self.jobs.insert(number, entry);
    }

    pub fn has_stale_offer(&self) -> bool {
        (self.jobs.values()).any(|job| job.holder.is_none() && self.now - job.since > OFFER_BEATS)
    }

    /// The jobs that nobody has begun, to be offered again.
    pub fn renew_offers(&mut self) -> impl Iterator<Item = &T> {
        let now = self.now;
        let open = self.jobs.values_mut().filter(|job| job.holder.is_none());
        open.map(move |job| {
            job.since = now;
            &job.work
        })
    }

    /// Gives a job to the first worker that asks.
    pub fn start(&mut self, number: u64, worker: Id) -> bool {
        let Some(job) = self.jobs.get_mut(&number) else {
            return false;
        };
        if job.holder.is_none() {
            (job.holder, job.since, job.heard) = (Some(worker), self.now, self.now);
        }
        job.holder == Some(worker)
    }

    pub fn held_by(&self, number: u64, worker: Id) -> Option<&T> {
        let job = self.jobs.get(&number)?;
        (job.holder == Some(worker)).then_some(&job.work)
    }

    /// Ends a job, if it is this worker's.
    pub fn finish(&mut self, number: u64, worker: Id) -> Option<T> {
        self.held_by(number, worker)?;
        self.jobs.remove(&number).map(|job| job.work)
    }

    /// Notes that a worker has been able to run a target.
    pub fn credit(&mut self, worker: Id, target: &TargetName, is_result: bool) {
        if let Some(seen) = self.workers.get_mut(&worker) {
            seen.member.results += u64::from(is_result);
            seen.declined.remove(target);
        }
    }

    /// Notes that a worker cannot run a target. Returns the reason to give if none of them can.
    pub fn decline(&mut self, worker: Id, target: &TargetName, why: &str) -> Option<String> {
        let seen = self.workers.get_mut(&worker)?;
        let why = Answer::one_line(why);
        let reason = format!("the worker {} cannot run it: {why}", seen.member.name);
        seen.declined.insert(target.clone(), why);
        let mut able = (self.workers.values()).filter(|seen| seen.member.problem.is_none());
        (able.all(|seen| seen.declined.contains_key(target))).then_some(reason)
    }

    pub fn hear(&mut self, presence: Presence) {
        let id = presence.id;
        if self.workers.len() >= MAX_WORKERS && !self.workers.contains_key(&id) {
            return;
        }
        let load = serde_json::from_value::<Load>(presence.details).ok();
        let load = load.filter(|_| presence.protocol == PROTOCOL);
        let seen = self.workers.entry(id).or_default();
        seen.heard = self.now;
        let member = &mut seen.member;
        member.problem = load.is_none().then(|| {
            let theirs = presence.protocol;
            format!("it speaks protocol {theirs} and the server {PROTOCOL}; install the same release on both")
        });
        let load = load.unwrap_or_default();
        member.id = id.to_string();
        member.name = word(&presence.name);
        member.version = word(&presence.version);
        member.engine = word(&load.engine);
        self.capacity -= member.jobs;
        member.jobs = load.jobs.min(MAX_JOBS_PER_WORKER);
        if load.is_leaving {
            self.workers.remove(&id);
            self.jobs.retain(|_, job| job.holder != Some(id));
            return;
        }
        self.capacity += member.jobs;
        for held in load.held.iter().filter(|job| job.server == self.server) {
            let job = self.jobs.get_mut(&held.number);
            if let Some(job) = job.filter(|job| job.holder == Some(id)) {
                job.heard = self.now;
            }
        }
    }

    /// Starts every lease afresh, after a time in which nobody could be heard.
    pub fn forgive_silence(&mut self) {
        self.jobs.values_mut().for_each(|job| job.heard = self.now);
        (self.workers.values_mut()).for_each(|seen| seen.heard = self.now);
    }

    /// Lets a beat pass. Returns the jobs that count as a try, each with what became of it. Those
    /// that are withdrawn through no fault of theirs are dropped.
    pub fn beat(&mut self) -> Vec<(T, String)> {
        self.now += 1;
        let now = self.now;
        let is_silent = |heard: u64| now - heard > LEASE_BEATS.into();
        let silent: HashMap<_, _> = (self.workers)
            .extract_if(|_, seen| is_silent(seen.heard))
            .collect();
        self.capacity -= silent.values().map(|seen| seen.member.jobs).sum::<u64>();
        if !silent.is_empty() {
            self.lost.extend(self.describe(&silent));
        }
        let mut failed = Vec::new();
        for (number, job) in std::mem::take(&mut self.jobs) {
            match job.holder.map(|holder| silent.get(&holder)) {
                None if self.capacity == 0 => {}
                Some(Some(seen)) => {
                    let how = format!("was lost with the worker {}", seen.member.name);
                    failed.push((job.work, how));
                }
                Some(_) if now - job.since > job.allowance => {
                    failed.push((job.work, "did not end in time".to_owned()));
                }
                // Its holder has spoken since, and not of it.
                Some(_) if is_silent(job.heard) => {}
                _ => drop(self.jobs.insert(number, job)),
            }
        }
        failed
    }

    /// The workers that have fallen silent since the last call.
    pub fn take_lost(&mut self) -> Vec<Member> {
        std::mem::take(&mut self.lost)
    }

    pub fn members(&self) -> Vec<Member> {
        self.describe(&self.workers)
    }

    fn describe(&self, workers: &HashMap<Id, Seen>) -> Vec<Member> {
        let mut running = HashMap::new();
        for holder in self.jobs.values().filter_map(|job| job.holder) {
            *running.entry(holder).or_default() += 1;
        }
        let describe = |(id, seen): (&Id, &Seen)| {
            let mut member = seen.member.clone();
            member.running = running.get(id).copied().unwrap_or(0);
            let declined = seen.declined.first_key_value();
            member.declined = declined.map(|(target, why)| format!("{target}: {why}"));
            member
        };
        let mut members: Vec<_> = workers.iter().map(describe).collect();
        members.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
        members
    }
}

/// Makes a worker's text safe in a log, a label or a page.
fn word(text: &str) -> String {
    let tame = |c: char| match c.is_ascii_alphanumeric() || ".+-".contains(c) {
        true => c,
        false => '_',
    };
    text.chars().take(MAX_WORD_CHARS).map(tame).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::JobId;

    const SERVER: Id = Id(1);
    const ANN: Id = Id(2);
    const BOB: Id = Id(3);

    fn presence(id: Id, held: &[u64], is_leaving: bool) -> Presence {
        let job = |&number| JobId {
            server: SERVER,
            number,
        };
        let load = Load {
            engine: "native".into(),
            jobs: 1,
            held: held.iter().map(job).collect(),
            is_leaving,
        };
        Presence {
            protocol: PROTOCOL,
            id,
            name: format!("w\n{}", id.0),
            version: "1.0".into(),
            details: serde_json::to_value(load).unwrap(),
        }
    }

    /// Two workers, of which the first has begun the only job.
    fn begun() -> Assignments<&'static str> {
        let mut assignments = Assignments::new(SERVER);
        assignments.hear(presence(ANN, &[], false));
        assignments.hear(presence(BOB, &[], false));
        assignments.offer(7, "job", 100);
        assert!(assignments.start(7, ANN));
        assignments
    }

    /// The failures of some beats, in each of which the first worker may speak.
    fn pass(assignments: &mut Assignments<&str>, beats: u32, held: Option<&[u64]>) -> Vec<String> {
        let mut failures = Vec::new();
        for _ in 0..beats {
            if let Some(held) = held {
                assignments.hear(presence(ANN, held, false));
            }
            failures.extend(assignments.beat().into_iter().map(|(_, how)| how));
        }
        failures
    }

    #[test]
    fn a_job_is_one_workers_and_ends_once() {
        let mut assignments = begun();
        assert!(assignments.start(7, ANN) && !assignments.start(7, BOB));
        assert_eq!(assignments.finish(7, BOB), None);
        assert_eq!(assignments.finish(7, ANN), Some("job"));
        assert_eq!(assignments.finish(7, ANN), None);
        assert!(!assignments.start(7, BOB));
    }

    #[test]
    fn a_job_is_blamed_for_a_worker_that_falls_silent_or_never_ends() {
        let mut assignments = begun();
        assert!(pass(&mut assignments, 50, Some(&[7])).is_empty());
        assert_eq!(
            pass(&mut assignments, 11, None),
            ["was lost with the worker w_2"]
        );
        assert_eq!((assignments.members().len(), assignments.room()), (0, 0));
        let lost = assignments.take_lost();
        let lost = Vec::from_iter(lost.iter().map(|it| (&*it.name, it.running)));
        assert_eq!(lost, [("w_3", 0), ("w_2", 1)]);
        assert_eq!(pass(&mut begun(), 101, Some(&[7])), ["did not end in time"]);
    }

    #[test]
    fn a_job_is_not_blamed_for_a_worker_that_leaves_or_forgets_it() {
        let mut assignments = begun();
        assignments.hear(presence(ANN, &[7], true));
        assert_eq!((assignments.held_by(7, ANN), assignments.room()), (None, 2));
        pass(&mut assignments, 20, None);
        assert!(assignments.take_lost().iter().all(|it| it.name != "w_2"));

        let mut assignments = begun();
        assert!(pass(&mut assignments, 20, Some(&[])).is_empty());
        assert_eq!(assignments.held_by(7, ANN), None);
    }

    #[test]
    fn an_offer_that_nobody_takes_up_is_renewed() {
        let mut assignments = begun();
        assignments.offer(8, "waiting", 100);
        pass(&mut assignments, 31, Some(&[7]));
        assert!(assignments.has_stale_offer());
        assert_eq!(Vec::from_iter(assignments.renew_offers()), [&"waiting"]);
        assert!(!assignments.has_stale_offer());
    }

    #[test]
    fn a_target_is_kept_back_only_when_every_worker_declines_it() {
        let (mut assignments, target) = (begun(), "app".parse().unwrap());
        assert_eq!(assignments.decline(ANN, &target, "no"), None);
        assert!(assignments.decline(BOB, &target, "no").is_some());
        assignments.credit(ANN, &target, true);
        assert_eq!(assignments.decline(BOB, &target, "no"), None);
    }
}
