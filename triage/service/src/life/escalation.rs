//! Reopens an ignored bug that triage makes more severe. Whoever ignored it judged a milder one.

use super::enter;
use crate::Error;
use crate::bug::Reader;
use crate::grouping::{Grouping, worst_level};
use rootward_finding::Level;
use rootward_store::{BugId, Crash, Group, Life, Standing, State, Store};
use std::collections::BTreeMap;

/// Call it before `crash` moves to `group`. The worse crash may be this one, or another that this
/// one's evidence brings along.
pub(super) fn notice(
    store: &Store,
    lives: &BTreeMap<BugId, Life>,
    crash: &Crash,
    group: &Group,
) -> Result<(), Error> {
    if lives.values().all(|life| life.state != State::Ignored) {
        return Ok(());
    }
    let old_groups = store.groups(&crash.target)?;
    let mut groups = old_groups.clone();
    if let Standing::Grouped { group: left, .. } = crash.standing {
        groups.retain(|it| it.id != left || it.count > 1);
    }
    if groups.iter().all(|it| it.id != group.id) {
        groups.push(group.clone());
    }
    if groups == old_groups {
        return Ok(());
    }
    let before = Grouping::new(lives.clone(), &old_groups);
    let now = Grouping::new(lives.clone(), &groups);
    let mut judged = BTreeMap::<_, Option<Level>>::new();
    for (bug, groups) in before.bugs_and_remembered(old_groups) {
        if let Some(life) = before
            .governing_life(bug)
            .filter(|it| it.state == State::Ignored)
        {
            let witness = life.witnesses.first().filter(|_| groups.is_empty());
            let remembered = Reader::new(store).finding(witness)?;
            let level = worst_level(&groups).or(remembered.map(|it| it.severity.level));
            let worst = judged.entry(now.follow(bug)).or_default();
            *worst = level.max(*worst);
        }
    }
    for (bug, groups) in now.bugs(groups) {
        if now.state(bug) != State::Ignored
            || worst_level(&groups) <= judged.get(&bug).copied().flatten()
        {
            continue;
        }
        let reason = format!("it became more severe when {} was triaged", crash.id);
        store.revise(&crash.target, |revision| {
            let life = revision.life(bug, State::Ignored)?;
            if life.witnesses.is_empty() {
                let inherited = now.governing_life(bug).map(|it| it.witnesses.clone());
                life.witnesses = inherited.unwrap_or_default();
            }
            match life.state {
                State::Ignored => enter(revision, bug, State::Open, &reason),
                _ => Ok(()),
            }
        })?;
    }
    Ok(())
}
