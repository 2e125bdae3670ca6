//! Runs one crash on any build, as a bisection needs: with `verify`'s judge, and keeping nothing.

use super::judge::{Doubtful, Judge};
use super::{Evidence, Verdict};
use crate::life::LifeError;
use crate::plan::stamp;
use crate::trial::Trial;
use crate::{Bug, Definition, Error, Examine, Found, Lives};
use rootward_finding::Finding;
use rootward_store::{BugId, Crash, IdPrefix, Target};
use std::path::{Path, PathBuf};

/// A crash to run again.
#[derive(Debug)]
pub struct Subject {
    /// The bug that it is in.
    pub bug: BugId,
    /// The crash.
    pub crash: Crash,
    finding: Finding,
    /// Whether any of the bug's crashes comes only sometimes.
    is_flaky: bool,
}

/// What a crash did on one build.
#[derive(Debug)]
pub struct Reproduced {
    /// [`Verdict::Fixed`] says only that this input passes, on a build that could have shown the bug.
    pub verdict: Verdict,
    /// What it did, unless it passed.
    pub evidence: Option<Evidence>,
    /// A source file of the crash that was written after the build, which may so be a stale one.
    pub newer_source: Option<PathBuf>,
}

impl Lives<'_> {
    /// The crash with this id, or the one that speaks for the bug with this id.
    pub fn subject(&self, id: &IdPrefix) -> Result<Subject, Error> {
        let (bug, named) = match self.service.find(id)? {
            Found::Bug(bug) => {
                let own = self.crash_before_merge(&bug, id)?;
                (bug, own)
            }
            Found::Crash(found, bug) => (self.service.bug_named(&bug.into())?, Some(found.crash)),
            Found::Input(_) => return Err(LifeError::NoBug(id.clone()).into()),
        };
        let (finding, crash) = (self.service.reader().finding(named.as_ref())?.zip(named))
            .unwrap_or((bug.example.finding, bug.example.crash));
        Ok(Subject {
            bug: bug.id,
            crash,
            finding,
            is_flaky: bug.flaky_count > 0,
        })
    }

    /// Whoever names a bug that was merged into another knows it by its own crashes.
    fn crash_before_merge(&self, bug: &Bug, id: &IdPrefix) -> Result<Option<Crash>, Error> {
        let Some(merged) = bug.merged.iter().find(|it| id.matches(*it)) else {
            return Ok(None);
        };
        let (grouping, mut bugs) = self.service.grouped(bug.target())?;
        let mut groups = bugs.remove(&bug.id).unwrap_or_default().into_iter();
        match groups.find(|it| grouping.unmerged(it) == *merged && !id.matches(bug.id)) {
            Some(group) => Ok(self.service.store.smallest(bug.target(), group.id)?),
            None => Ok(None),
        }
    }

    /// Runs a crash as it ran when it was triaged, but for what `new` says. Nothing is stored.
    pub fn reproduce(
        &self,
        subject: &Subject,
        new: Definition,
        examine: Examine<'_>,
    ) -> Result<Reproduced, Error> {
        let targets = crate::Targets {
            keeps_builds: false,
            ..self.service.targets()
        };
        let Subject { bug, crash, .. } = subject;
        let store = &self.service.store;
        let old = Target {
            setup: store.setup_of(crash)?.ok_or(LifeError::NoCrashes(*bug))?,
            ..self.service.target(&crash.target)?
        };
        let (names_build, names_asan) = (new.command.is_some(), new.asan.is_some());
        let mut target = targets.for_verify(&old, new)?;
        let is_own_build = target.setup.build.id() == old.setup.build.id();
        // Nothing says that the ASan build at the old path is of the same commit.
        if !names_asan {
            target.setup.asan = old.setup.asan.filter(|_| is_own_build);
        }
        let judge = Judge {
            trial: Trial::new(store, &target, examine)?.keeping_nothing(),
            groups: store.groups(&crash.target)?,
            doubtful: Doubtful::IsAnotherBug,
        };
        let mut objection = judge.rerun(*bug, crash)?;
        if objection.is_none() {
            objection = judge.insist(*bug, crash, subject.is_flaky)?;
        }
        if objection.is_none() && (names_build || names_asan) {
            objection = judge.doubt(crash)?;
        }
        let (verdict, evidence) = objection.unzip();
        Ok(Reproduced {
            verdict: verdict.unwrap_or(Verdict::Fixed),
            evidence,
            newer_source: newer_source(&target, &subject.finding).filter(|_| names_build),
        })
    }
}

/// A build that fails leaves the last commit's binary in place.
fn newer_source(target: &Target, finding: &Finding) -> Option<PathBuf> {
    let written = |path: &Path| stamp(path).map(|(_, _, seconds, nanos)| (seconds, nanos));
    let files = || target.setup.build.files().map(|it| it.path.path());
    let built = files().filter_map(written).max()?;
    let places = [&finding.cause.place, &finding.ending.site].into_iter();
    let mut sources = places.filter_map(|it| it.file.as_ref());
    let is_compiled = |file| files().any(|it| rootward_symbols::source_files(it).contains(file));
    let newer = sources.find(|it| written(it.as_ref()) > Some(built) && is_compiled(*it));
    newer.map(PathBuf::from)
}
