//! The listing of a finished batch.

use super::Taken;
use super::filing::Filed;
use crate::bug::{Reader, sort_bugs};
use crate::grouping::Grouping;
use crate::{Error, Listing, Skipped};
use rootward_store::{Crash, CrashId, Digest, Group, Store, TargetName};
use std::collections::HashMap;

pub fn list(
    store: &Store,
    target: &TargetName,
    taken: Vec<Taken>,
    filed: &HashMap<CrashId, Filed>,
) -> Result<Listing, Error> {
    let mut listing = Listing::empty(target.clone());
    let mut groups = HashMap::<Digest, Group>::new();
    let mut members = HashMap::<Digest, Vec<Crash>>::new();
    for (path, id) in taken {
        let ours = || "Rootward failed while examining it; please report this".to_owned();
        let done = match id.and_then(|id| filed.get(&id).ok_or_else(ours)) {
            Ok(done) => done,
            Err(reason) => {
                let input = path.into();
                listing.skipped.push(Skipped { input, reason });
                continue;
            }
        };
        let mut crash = done.crash.clone();
        crash.name = path.into();
        listing.reused_count += u64::from(done.reused);
        if let Some(group) = &done.group {
            let counted = groups
                .entry(group.id)
                .or_insert_with(|| Group::clone(group));
            counted.count += 1;
            members.entry(group.id).or_default().push(crash);
        } else {
            listing.unreproduced.push(crash);
            listing.conduct.extend(done.conduct.clone());
        }
    }
    listing.unreproduced_count = listing.unreproduced.len() as u64;
    for list in members.values_mut() {
        list.sort_by(|a, b| (a.size, a.id, &a.name).cmp(&(b.size, b.id, &b.name)));
    }

    // The batch's untraced crashes may join bugs that earlier batches traced.
    let stored = store.groups(target)?;
    let grouping = Grouping::load(store, target, stored.iter().chain(groups.values()))?;
    let mut reader = Reader::new(store);
    for (id, groups) in grouping.bugs(groups.into_values()) {
        let crashes = groups.iter().filter_map(|group| members.remove(&group.id));
        let crashes = crashes.flatten().collect();
        listing
            .bugs
            .extend(reader.bug(&grouping, id, &groups, crashes)?);
    }
    sort_bugs(&mut listing.bugs);
    Ok(listing)
}
