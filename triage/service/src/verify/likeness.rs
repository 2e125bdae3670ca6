//! Whether one input's crashes on two builds are one bug, where their ids do not say so.
//!
//! An id holds the names of a file and a function and the text of a line, and any of those may
//! differ between two commits.

use super::lines::same_line;
use crate::identity;
use crate::sources::Source;
use rootward_finding::{Confidence, Finding, Kind, Place};
use std::collections::BTreeMap;
use std::sync::Arc;

/// How alike its surroundings must be for a line in a function of another name to be the same.
const LEAST_SURROUNDINGS: f32 = 0.6;

/// A crash, with the source of its build.
pub(super) struct Sighting<'a> {
    pub finding: &'a Finding,
    pub sources: BTreeMap<&'a str, Arc<Source>>,
}

impl Sighting<'_> {
    pub fn is_same_bug(&self, later: &Self) -> bool {
        let (before, now) = (self.finding, later.finding);
        let ends_alike = identity::end_alike(before, now);
        let is_at = |old: &Place, new: &Place| {
            let by_name = || ends_alike && old.function == new.function;
            self.finds(old, later, new).unwrap_or_else(by_name)
        };
        // Where a run is cut off is a matter of chance.
        let roams = matches!(
            before.kind,
            Kind::Timeout | Kind::OutOfMemory | Kind::StackExhaustion
        );
        let same_site = is_at(&before.ending.site, &now.ending.site) || (roams && ends_alike);
        let (old, new) = (&before.cause, &now.cause);
        let same_cause = is_at(&old.place, &new.place);
        // A cause can move to another suspect with the build. One that is sure holds its ground.
        let has_moved = || {
            let keeps_old = suspects(now).any(|it| is_at(&old.place, it));
            let foresaw_new = suspects(before).any(|it| is_at(it, &new.place));
            match (is_sure(before), is_sure(now)) {
                (true, true) => false,
                (true, false) => keeps_old,
                (false, true) => foresaw_new,
                (false, false) => keeps_old && foresaw_new,
            }
        };
        let is_same = match (same_cause, same_site) {
            (true, true) => true,
            (true, false) => before.kind == now.kind && old.discriminator == new.discriminator,
            (false, true) => !is_located(before) || !is_located(now) || has_moved(),
            (false, false) => false,
        };
        is_same && may_be_one_fault(before.kind, now.kind)
    }

    /// Whether a place of this build is a place of the later one. `None` if nothing can tell.
    fn finds(&self, old: &Place, later: &Self, new: &Place) -> Option<bool> {
        let same_function = old.function.is_some() && old.function == new.function;
        let Some((from, to)) = self.line(old).zip(later.line(new)) else {
            let depth = |it: &Place| it.line?.checked_sub(it.function_line?);
            return (same_function && depth(old)? == depth(new)?).then_some(true);
        };
        Some(same_line(from, to).is_some_and(|it| same_function || it >= LEAST_SURROUNDINGS))
    }

    fn line(&self, place: &Place) -> Option<(&Source, u32)> {
        let source = self.sources.get(place.file.as_deref()?)?;
        Some((source, place.line.filter(|it| *it > 0)?))
    }
}

/// Unless both causes are sure, the same top of stack may be the same bug.
pub(super) fn may_be_same(before: &Finding, now: &Finding) -> bool {
    !(is_sure(before) && is_sure(now)) && identity::end_alike(before, now)
}

fn is_sure(finding: &Finding) -> bool {
    is_located(finding) && finding.cause.confidence == Confidence::High
}

/// Whether its cause is a line that was traced, and no guess.
fn is_located(finding: &Finding) -> bool {
    finding.cause.confidence != Confidence::Low && finding.cause.place.line.is_some()
}

fn suspects(finding: &Finding) -> impl Iterator<Item = &Place> {
    let others = finding.other_causes.iter().map(|it| &it.place);
    let steps = finding.steps.iter().map(|it| &it.place);
    others.chain(steps).chain(&finding.cause.rivals)
}

/// What a bad access looks like depends on the layout of memory, and on the sanitizer.
fn may_be_one_fault(one: Kind, other: Kind) -> bool {
    let is_bad_access = |kind: Kind| {
        kind.is_about_memory() && !matches!(kind, Kind::NullDereference | Kind::StackExhaustion)
    };
    one == other || (is_bad_access(one) && is_bad_access(other))
}
