//! All of a target's bugs at a glance, with when their crashes came. No report is read for it.

use crate::grouping::{Grouping, Link, worst_level};
use crate::{BugId, Crash, Error, Service, State, TargetName};
use rootward_finding::{Confidence, Finding, Kind, Level, Method};
use rootward_store::{Dates, Group};
use std::collections::HashMap;

/// One bug, as a list or a chart needs it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sketch {
    /// Its id.
    pub id: BugId,
    /// Where it stands.
    pub state: State,
    /// What went wrong.
    pub kind: Kind,
    /// How dangerous its worst crash looks.
    pub level: Level,
    /// How its cause is known.
    pub method: Method,
    /// How sure its cause is.
    pub confidence: Confidence,
    /// The bug that it was split from by hand.
    pub split_from: Option<BugId>,
    /// Its groups of like crashes, the one that speaks for it first.
    pub groups: Vec<(Group, Dates)>,
    /// What puts each of those groups in it. One that a merge brought has no link.
    pub links: Vec<Option<Link>>,
    /// What stands for a bug that has a history and no crashes left.
    witness: Option<Crash>,
}

impl Sketch {
    /// How many crashes it has.
    pub fn crash_count(&self) -> u64 {
        self.groups.iter().map(|(group, _)| group.count).sum()
    }

    /// When its first crash came, in seconds since 1970.
    pub fn first_seen(&self) -> Option<u64> {
        let firsts = self.groups.iter().filter_map(|(_, dates)| dates.first());
        firsts.min()
    }

    /// When its last crash came.
    pub fn last_seen(&self) -> Option<u64> {
        let lasts = self.groups.iter().filter_map(|(_, dates)| dates.last());
        lasts.max()
    }
}

impl Service {
    /// A target's bugs, by id.
    pub fn survey(&self, target: &TargetName) -> Result<Vec<Sketch>, Error> {
        let (mut groups, mut dates) = (Vec::new(), HashMap::new());
        for (group, its_dates) in self.store.dated_groups(target)? {
            dates.insert(group.id, its_dates);
            groups.push(group);
        }
        let grouping = Grouping::load(&self.store, target, &groups)?;
        let mut sketches = Vec::new();
        for (id, groups) in grouping.bugs_and_remembered(groups) {
            let life = grouping.life(id).filter(|_| groups.is_empty());
            let witness = life.and_then(|life| life.witnesses.first()).cloned();
            let (kind, level, method, confidence) = match groups.first().zip(worst_level(&groups)) {
                Some((Group { traits, .. }, level)) => {
                    (traits.kind, level, traits.method, traits.confidence())
                }
                None => match self.reader().finding(witness.as_ref())? {
                    Some(Finding {
                        kind,
                        severity,
                        cause,
                        ..
                    }) => (kind, severity.level, cause.method, cause.confidence),
                    None => continue,
                },
            };
            let dated = |group: Group| {
                let dates = dates.remove(&group.id).unwrap_or_default();
                (group, dates)
            };
            let link = |group| (!grouping.is_merged_in(group)).then(|| grouping.link(group));
            sketches.push(Sketch {
                id,
                state: grouping.state(id),
                kind,
                level,
                method,
                confidence,
                links: groups.iter().map(link).collect(),
                split_from: grouping.life(id).and_then(|life| life.split_from),
                groups: groups.into_iter().map(dated).collect(),
                witness,
            });
        }
        Ok(sketches)
    }

    /// The title and the finding that speak for a bug. `None` if its crashes have gone since.
    pub fn headline(
        &self,
        target: &TargetName,
        bug: &Sketch,
    ) -> Result<Option<(String, Finding)>, Error> {
        let example = match bug.groups.first() {
            Some((group, _)) => self.store.smallest(target, group.id)?,
            None => bug.witness.clone(),
        };
        let finding = self.reader().finding(example.as_ref())?;
        Ok(finding.map(|finding| (rootward_report::title(&finding), finding)))
    }
}
