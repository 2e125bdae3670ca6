//! What the crates above need to run a target themselves, and to keep records of their own.

use crate::{
    BugId, Collection, Crash, CrashId, Digest, Error, Plan, Service, Target, TargetName, read,
};
use rootward_finding::{Finding, Kind};

/// A crash, with what triage made of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Classified {
    /// The crash. [`Service::content`] reads its input.
    pub crash: Crash,
    /// The bug that it belongs to.
    pub bug: BugId,
    /// What went wrong.
    pub kind: Kind,
}

/// The crash that speaks for a bug.
#[derive(Clone, Debug)]
pub struct Example {
    /// Its content.
    pub input: Vec<u8>,
    /// What triage learnt of it.
    pub finding: Finding,
    /// The build whose addresses that has. None if it may have an ASan build's.
    pub build: Option<Digest>,
}

impl Service {
    /// None if the bug has gone, or has no analysed crash.
    pub fn example(&self, target: &TargetName, bug: BugId) -> Result<Option<Example>, Error> {
        let (grouping, mut bugs) = self.grouped(target)?;
        let groups = bugs.remove(&bug).unwrap_or_default();
        let bug = self.stored_bug(&mut self.reader(), &grouping, target, bug, &groups, 1)?;
        let example = bug.map(|it| it.example);
        let Some(example) = example.filter(|it| it.finding.precedent.is_none()) else {
            return Ok(None);
        };
        let setup = self.store.setup_of(&example.crash)?;
        let setup = setup.filter(|it| it.asan.is_none());
        Ok(Some(Example {
            input: self.content(&example.crash)?,
            finding: example.finding,
            build: setup.map(|it| it.build.id()),
        }))
    }

    /// The content of a crash, if there is one with this id.
    pub fn input_of(&self, crash: CrashId) -> Result<Option<Vec<u8>>, Error> {
        let crash = self.store.crash(crash)?;
        crash.map(|it| self.content(&it)).transpose()
    }

    /// As [`Self::plan`], with the clean inputs that an analysis compares with.
    pub fn plan_for_analysis(&self, target: &Target) -> Result<Plan, Error> {
        let target = self.with_corpus(target.clone())?;
        Plan::for_analysis(&self.store, &target.name, &target.setup)
    }

    /// How a target is started: as it was set up, or from the store's copy if the build has gone.
    pub fn plan(&self, target: &Target) -> Result<Plan, Error> {
        Plan::new(&self.store, &target.name, &target.setup)
    }

    /// Identifies all that a run of the target depends on, but for its input and its options.
    /// A wrapper script has none, since what it starts may change unseen.
    pub fn fingerprint(&self, target: &Target) -> Result<Option<Digest>, Error> {
        let build = &target.setup.build;
        if build.script {
            return Ok(None);
        }
        let mut parts = self.plan(target)?.surroundings(&target.setup);
        parts.push(build.id().to_string());
        let beside = self.store.files_beside(&target.name, build)?;
        let digests = beside.iter().filter_map(|it| read::digest(it.path.path()));
        parts.extend(digests.map(|digest| digest.to_string()));
        Ok(Some(Digest::of_parts(parts)))
    }

    /// Up to `most_a_bug` crashes of each of a target's bugs, bug by bug.
    pub fn classified(
        &self,
        target: &TargetName,
        most_a_bug: usize,
    ) -> Result<Vec<Classified>, Error> {
        let mut found = Vec::new();
        for (bug, groups) in self.grouped(target)?.1 {
            let mut room = most_a_bug;
            for group in groups {
                let crashes = self.store.members(target, group.id, None, room)?;
                room -= crashes.len();
                found.extend(crashes.into_iter().map(|crash| Classified {
                    crash,
                    bug,
                    kind: group.traits.kind,
                }));
            }
        }
        Ok(found)
    }

    /// The target's collection of this name, which holds no `/`.
    pub fn collection(&self, target: &TargetName, name: &'static str) -> Collection<'_> {
        self.store.collection(target, name)
    }

    /// A collection whose records only save work. Compacting the store empties it.
    pub fn cache(&self, target: &TargetName, name: &'static str) -> Collection<'_> {
        self.store.cache(target, name)
    }
}
