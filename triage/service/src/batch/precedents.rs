//! Analysed crashes, as the later ones of their shape are held against them.

use crate::{Error, Plan, reuse};
use rootward_finding::{Attempts, Finding, Outcome, Proof, Proposal, Shape};
use rootward_store::{Collection, CrashId, Digest, Report, Store, TargetName};
use serde::{Deserialize, Serialize};
use std::sync::{Arc, OnceLock};

/// Each costs a run of every crash that it does not take.
const MOST_A_SHAPE: usize = 12;

/// Holds crashes against known bugs in plain runs. It stays on the thread that made it.
pub trait Screen {
    /// How an input crashes. None if it passes, or only an analysis can say.
    fn shape(&mut self, input: &[u8]) -> Option<Shape>;
    /// How to know the repeats of an analysed crash, if there is a way.
    fn propose(&mut self, input: &[u8], shape: Shape, finding: &Finding) -> Option<Proposal>;
    /// Whether a crash shows that it is such a repeat.
    fn shows(&mut self, input: &[u8], shape: Shape, proof: &Proof) -> bool;
}

/// Gives each thread its screen.
pub trait Screens: Sync {
    /// One for a plan's builds.
    fn screen(&self, plan: &Plan) -> Box<dyn Screen + '_>;
}

#[derive(Serialize, Deserialize)]
struct Record {
    crash: CrashId,
    report: Digest,
    proposal: Proposal,
}

pub struct Precedent {
    record: Record,
    /// The report that each of its repeats gets, and its name once it is stored.
    pub shared: Arc<Report>,
    stored: OnceLock<Digest>,
}

impl Precedent {
    /// `own` is the crash's report, which is stored as `name`.
    pub fn new(crash: CrashId, (name, own): (Digest, &Report), proposal: Proposal) -> Self {
        let mut shared = own.clone();
        if let Outcome::Crashed(finding) = &mut shared.outcome {
            finding.precedent = Some(rootward_finding::Precedent {
                crash: crash.to_string(),
                proof: proposal.proof.clone(),
            });
            finding.attempts = Attempts {
                crashed: 1,
                runs: 1,
            };
            // These would be laid over another input's bytes, or quoted as its own words.
            (finding.input_offsets, finding.deciding_offsets) = Default::default();
            (finding.cause.fields, finding.sanitizer_report) = Default::default();
            (finding.ending.registers, finding.ending.output) = Default::default();
        }
        Self {
            record: Record {
                crash,
                report: name,
                proposal,
            },
            shared: Arc::new(shared),
            stored: OnceLock::new(),
        }
    }

    pub fn proof(&self) -> &Proof {
        &self.record.proposal.proof
    }

    /// The name of the repeats' report.
    pub fn store_shared(&self, store: &Store) -> Result<Digest, Error> {
        Ok(match self.stored.get() {
            Some(name) => *name,
            None => {
                let name = store.put_report(&self.shared)?;
                *self.stored.get_or_init(|| name)
            }
        })
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let cause = |it: &'_ Self| match &it.shared.outcome {
            Outcome::Crashed(finding) => {
                let cause = &finding.cause;
                Some((cause.place.to_string(), cause.discriminator.clone()))
            }
            Outcome::Unreproduced { .. } => None,
        };
        self.record.crash != other.record.crash && cause(self) == cause(other)
    }
}

/// The precedents of one shape.
#[derive(Default)]
pub struct Precedents {
    all: Vec<Arc<Precedent>>,
    /// Those that take repeats, in the order in which they are tried. It only grows.
    pub in_force: Vec<Arc<Precedent>>,
}

impl Precedents {
    pub fn extend(&mut self, new: impl IntoIterator<Item = Precedent>) {
        self.all.extend(new.into_iter().map(Arc::new));
        let mut ready = Vec::from_iter(self.all.iter().filter(|it| {
            !it.record.proposal.is_tentative || self.all.iter().any(|other| it.agrees_with(other))
        }));
        // A proof that needs no run takes every crash, so it comes last.
        ready.sort_by_key(|it| it.proof().cure().is_none());
        for precedent in ready {
            let is_new = (self.in_force.iter()).all(|it| it.proof() != precedent.proof());
            if is_new && self.in_force.len() < MOST_A_SHAPE {
                self.in_force.push(Arc::clone(precedent));
            }
        }
    }

    pub fn is_full(&self) -> bool {
        self.all.len() >= 2 * MOST_A_SHAPE
    }
}

/// The precedents that the store has for one way of running a target.
pub struct Stored<'a> {
    store: &'a Store,
    collection: Collection<'a>,
    conditions: Digest,
}

impl<'a> Stored<'a> {
    pub fn new(store: &'a Store, target: &TargetName, conditions: Digest) -> Self {
        Self {
            store,
            collection: store.cache(target, "precedents"),
            conditions,
        }
    }

    fn key(&self, shape: u64) -> String {
        format!("{}/{shape:016x}", self.conditions)
    }

    pub fn load(&self, shape: u64) -> Result<Precedents, Error> {
        let records: Vec<Record> = self.collection.get(&self.key(shape))?.unwrap_or_default();
        let mut precedents = Precedents::default();
        precedents.extend(records.into_iter().filter_map(|it| {
            let own = self.store.report(it.report).ok()?;
            reuse::still_holds(&own)
                .then(|| Precedent::new(it.crash, (it.report, &own), it.proposal))
        }));
        Ok(precedents)
    }

    /// Replaces those of each shape. If two workers race, the loser's costs one more analysis.
    pub fn save<'p>(&self, all: impl Iterator<Item = (u64, &'p Precedents)>) -> Result<(), Error> {
        let records = all.map(|(shape, precedents)| {
            let records = precedents.all.iter().map(|it| &it.record);
            (self.key(shape), Vec::from_iter(records))
        });
        Ok(self.collection.put_all(&Vec::from_iter(records))?)
    }
}
