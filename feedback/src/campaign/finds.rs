//! What a campaign's crashes have come to. Triage, merges and splits go on without the campaign, so
//! it stores only which crashes are its own, and the rest is asked of the store.

use super::records::{Find, Saved, Status};
use super::{Error, Journal};
use rootward_service::{Digest, Service, Sketch, Standing, TargetName};
use std::collections::HashMap;

/// So that the status stays one record.
const MOST_FINDS: usize = 1000;
const LONGEST_TITLE: usize = 200;

/// The first crash of each group, since groups stay the same while bugs merge and split.
#[derive(Default)]
pub struct Firsts(HashMap<Digest, Saved>);

impl Firsts {
    /// Those among some finds. A campaign of an earlier release has stored no other crashes.
    pub fn among(service: &Service, found: &[Find]) -> Result<Self, Error> {
        let mut firsts = Self::default();
        for find in found {
            if let Some(Standing::Grouped { group, .. }) = service.standing(find.crash)? {
                let saved = Saved {
                    crash: find.crash,
                    time: find.time,
                    seconds: find.seconds,
                };
                firsts.note(group, saved);
            }
        }
        Ok(firsts)
    }

    pub fn note(&mut self, group: Digest, saved: Saved) {
        let first = self.0.entry(group).or_insert(saved);
        if saved.seconds < first.seconds {
            *first = saved;
        }
    }

    /// The first crash of each bug that was hit. `earlier` saves reading reports again.
    pub fn finds(
        &self,
        service: &Service,
        target: &TargetName,
        bugs: &[Sketch],
        earlier: &[Find],
    ) -> Result<Vec<Find>, Error> {
        let mut finds = Vec::new();
        for bug in bugs {
            let firsts = (bug.groups.iter()).filter_map(|(group, _)| self.0.get(&group.id));
            let Some(first) = firsts.min_by(|a, b| a.seconds.total_cmp(&b.seconds)) else {
                continue;
            };
            let title = match earlier.iter().find(|find| find.id == bug.id) {
                Some(find) => Some(find.title.clone()),
                None => service.headline(target, bug)?.map(|it| it.0),
            };
            finds.extend(title.map(|title| Find {
                id: bug.id,
                title: title.chars().take(LONGEST_TITLE).collect(),
                crash: first.crash,
                time: first.time,
                seconds: first.seconds,
            }));
        }
        finds.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        finds.truncate(MOST_FINDS);
        Ok(finds)
    }
}

/// Replaces what a status says of crashes and bugs with what the store says now.
pub fn recount(service: &Service, status: &mut Status) -> Result<(), Error> {
    let crashes = Journal::of(service, status).crashes()?;
    let mut firsts = Firsts::among(service, &status.found)?;
    let (mut pending, mut unreproduced) = (0, 0);
    for saved in &crashes {
        match service.standing(saved.crash)? {
            Some(Standing::Grouped { group, .. }) => firsts.note(group, *saved),
            Some(Standing::Pending) => pending += 1,
            Some(Standing::Unreproduced { .. }) | None => unreproduced += 1,
        }
    }
    let bugs = service.survey(&status.target)?;
    status.found = firsts.finds(service, &status.target, &bugs, &[])?;
    let (counts, queued) = (&mut status.counts, crashes.len() as u64);
    counts.bugs = status.found.len() as u64;
    if queued > 0 {
        // Any others still wait in the fuzzer's folder.
        counts.crashes = counts.crashes.max(queued);
        counts.pending = pending + (counts.crashes - queued);
        counts.unreproduced = unreproduced;
    }
    Ok(())
}
