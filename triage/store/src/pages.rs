//! Long lists of crashes, a page at a time.

use crate::{Crash, Digest, Error, Store, TargetName, key};

/// Which of a target's crashes to list.
#[derive(Clone, Debug)]
pub enum CrashList {
    /// Every one.
    All,
    /// Those that have not been run.
    Pending,
    /// Those that did not crash.
    Unreproduced,
    /// Those in these groups.
    Groups(Vec<Digest>),
}

/// Part of a list of crashes.
#[derive(Debug)]
pub struct CrashPage {
    /// The crashes.
    pub crashes: Vec<Crash>,
    /// Where the next page starts, if there is one. It holds although crashes come and go.
    pub next: Option<String>,
}

impl Store {
    /// Up to `limit` crashes, from where an earlier page ended.
    pub fn crash_page(
        &self,
        target: &TargetName,
        list: &CrashList,
        after: Option<&str>,
        limit: usize,
    ) -> Result<CrashPage, Error> {
        let all = key::members(target);
        let mut prefixes = match list {
            CrashList::All => vec![all.clone()],
            CrashList::Pending => vec![key::pending(target)],
            CrashList::Unreproduced => vec![key::unreproduced(target)],
            CrashList::Groups(ids) => ids.iter().map(|id| key::members_of(target, *id)).collect(),
        };
        prefixes.sort();
        let after = after.map(|place| format!("{all}{}", place.replace('.', "/")));
        let mut entries: Vec<(String, Crash)> = Vec::new();
        for prefix in prefixes {
            // One more than is wanted shows whether there is another page.
            let room = limit.saturating_add(1) - entries.len();
            entries.extend(self.scan_entries(&prefix, after.clone(), room)?);
        }
        let has_more = entries.len() > limit;
        entries.truncate(limit);
        let last = entries.last().filter(|_| has_more);
        Ok(CrashPage {
            next: last.and_then(|(key, _)| Some(key.strip_prefix(&all)?.replace('/', "."))),
            crashes: entries.into_iter().map(|(_, crash)| crash).collect(),
        })
    }
}
