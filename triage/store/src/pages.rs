//! Long lists of crashes, a page at a time.

use crate::kv::Scan;
use crate::{Crash, CrashId, Digest, Error, OsText, Store, TargetName, key};
use serde::Deserialize;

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

impl CrashList {
    /// What the keys of its crashes start with, in order.
    fn prefixes(&self, target: &TargetName) -> Vec<String> {
        let mut prefixes = match self {
            Self::All => vec![key::members(target)],
            Self::Pending => vec![key::pending(target)],
            Self::Unreproduced => vec![key::unreproduced(target)],
            Self::Groups(ids) => ids.iter().map(|id| key::members_of(target, *id)).collect(),
        };
        prefixes.sort();
        prefixes
    }
}

/// The fields of a [`Crash`] that a list is searched and sorted by. They never change.
#[derive(Debug, Deserialize)]
pub struct CrashLabel {
    /// Its id.
    pub id: CrashId,
    /// The path or name under which it first came.
    pub name: OsText,
    /// The content's length.
    pub size: u64,
    /// When it first came, in seconds since 1970.
    pub received: u64,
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
    /// Hands over the label of each crash in a list, and holds few at a time.
    pub fn each_label(
        &self,
        target: &TargetName,
        list: &CrashList,
        mut take: impl FnMut(CrashLabel),
    ) -> Result<(), Error> {
        for prefix in list.prefixes(target) {
            let mut after = None;
            loop {
                let page = self.scan_entries(&prefix, after, Scan::MAX_LIMIT)?;
                after = page.get(Scan::MAX_LIMIT - 1).map(|(key, _)| key.clone());
                page.into_iter().for_each(|(_, label)| take(label));
                if after.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Up to `limit` crashes, from where an earlier page ended.
    pub fn crash_page(
        &self,
        target: &TargetName,
        list: &CrashList,
        after: Option<&str>,
        limit: usize,
    ) -> Result<CrashPage, Error> {
        let all = key::members(target);
        let after = after.map(|place| format!("{all}{}", place.replace('.', "/")));
        let mut entries: Vec<(String, Crash)> = Vec::new();
        for prefix in list.prefixes(target) {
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
