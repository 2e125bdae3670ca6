//! Makes the records agree again after some writes were lost and later ones were not.
//!
//! The crashes are taken as they are. Their lists, groups, tickets and counts follow from them.

use crate::kv::Batch;
use crate::records::{Records, decode, to_text};
use crate::{Crash, CrashId, Digest, Error, Group, Standing, Store, TargetName, Ticket, key};
use std::collections::BTreeMap;

impl Store {
    /// Returns how many records it changed.
    pub(crate) fn mend(&self) -> Result<u64, Error> {
        loop {
            let before = self.kv.snapshot()?;
            let after = mended(&before)?;
            let mut batch = Batch::default();
            for key in before.keys().chain(after.keys()) {
                let (old, new) = (before.get(key), after.get(key));
                if old != new {
                    batch.expect.insert(key.clone(), old.cloned());
                    batch.write.insert(key.clone(), new.cloned());
                }
            }
            let changed = batch.write.len() as u64;
            if self.kv.apply(batch)? {
                return Ok(changed);
            }
        }
    }
}

fn mended(before: &Records) -> Result<Records, Error> {
    let mut after = Records::new();
    let mut crashes = BTreeMap::<CrashId, Crash>::new();
    let mut tickets = BTreeMap::<CrashId, Ticket>::new();
    let mut counts = BTreeMap::<String, u64>::new();
    for (key, text) in before {
        match key::owner_and_kind(key).map(|(_, kind)| kind) {
            Some(key::MEMBER) => {
                let crash: Crash = decode(key, text.as_bytes())?;
                let is_latest = before.get(&key::crash(crash.id)) == Some(&to_text(key));
                if is_latest || !crashes.contains_key(&crash.id) {
                    crashes.insert(crash.id, crash);
                }
            }
            Some(key::QUEUE) => {
                let ticket: Ticket = decode(key, text.as_bytes())?;
                tickets.insert(ticket.crash, ticket);
            }
            Some(key::COUNT) => drop(counts.insert(key.clone(), 0)),
            Some(key::GROUP | key::PLACE) => {}
            None if key.starts_with(key::CRASHES) => {}
            _ => drop(after.insert(key.clone(), text.clone())),
        }
    }

    let mut groups = BTreeMap::<(TargetName, Digest), u64>::new();
    for mut crash in crashes.into_values() {
        let target = crash.target.clone();
        let mut count = |list| *counts.entry(key::count(&target, list)).or_default() += 1;
        match crash.standing {
            Standing::Grouped { group, .. } if before.contains_key(&key::group(&target, group)) => {
                *groups.entry((target, group)).or_default() += 1;
            }
            Standing::Unreproduced { .. } => count(key::UNREPRODUCED),
            // Its result or its ticket may be among what was lost, so it is queued in any case.
            Standing::Grouped { .. } | Standing::Pending => {
                crash.standing = Standing::Pending;
                let new = Ticket::new(&crash, crash.received.saturating_mul(1_000_000));
                let ticket = tickets.remove(&crash.id).unwrap_or(new);
                let place = key::ticket(&ticket);
                after.insert(key::place_in_queue(&target, crash.id), to_text(&place));
                after.insert(place, to_text(&ticket));
                count(key::PENDING);
                count(key::QUEUED);
            }
        }
        after.insert(key::crash(crash.id), to_text(&key::member(&crash)));
        after.insert(key::member(&crash), to_text(&crash));
    }
    for ((target, id), count) in groups {
        let key = key::group(&target, id);
        let group: Group = decode(&key, before[&key].as_bytes())?;
        let text = match group.count == count {
            true => before[&key].clone(),
            false => to_text(&Group { count, ..group }),
        };
        after.insert(key, text);
    }
    after.extend(counts.into_iter().map(|(key, it)| (key, to_text(&it))));
    crate::dates::complete(&mut after);
    Ok(after)
}
