//! Which inputs a list shows, and in what order. All of it is in the URL.

use super::index::{Entry, Index, Pile};
use crate::pages::list_links::{ListQuery, PAGE_LENGTH};
use crate::pages::text::file_name;
use rootward_service::{BugId, CrashId, IdPrefix};
use serde::{Deserialize, Serialize};
use std::cmp::Ordering;
use std::collections::HashMap;

/// Each is looked for in every input, so their number bounds what a search costs.
pub const MOST_TERMS: usize = 16;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Selection {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub q: String,
    pub standing: Option<Tab>,
    pub sort: Option<Column>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reverse: bool,
    /// From 1.
    pub page: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tab {
    #[default]
    All,
    Pending,
    Unreproduced,
}

impl Tab {
    pub fn holds(self, pile: Pile) -> bool {
        match self {
            Self::All => true,
            Self::Pending => pile == Pile::Pending,
            Self::Unreproduced => pile == Pile::Unreproduced,
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Column {
    Name,
    Bug,
    Size,
    #[default]
    Received,
}

/// The bug that a pile is part of, and the words of it that a search looks in.
pub type Owners<'a> = HashMap<Pile, (BugId, &'a str)>;

/// One page of what matches.
pub struct Matches {
    pub shown: Vec<(CrashId, Pile)>,
    pub total: usize,
    /// From 1.
    pub page: usize,
}

struct Row<'a> {
    id: CrashId,
    entry: &'a Entry,
    file_name: &'a str,
    bug: Option<BugId>,
}

impl Selection {
    pub fn find(&self, index: &Index, owners: &Owners<'_>) -> Matches {
        let (search, tab) = (self.q.to_lowercase(), self.standing.unwrap_or_default());
        let as_id = |term: &str| {
            term.parse::<IdPrefix>()
                .ok()
                .filter(|_| term.starts_with('c'))
        };
        let terms = Vec::from_iter(search.split_whitespace().map(|it| (it, as_id(it))));
        // For each pile, the terms that its bug leaves to the input.
        let open = |words: &str| Vec::from_iter(terms.iter().filter(|it| !words.contains(it.0)));
        let piles = owners
            .iter()
            .map(|(pile, (bug, words))| (*pile, (Some(*bug), open(words))));
        let (piles, no_bug): (HashMap<_, _>, _) = (piles.collect(), (None, open("")));

        let mut rows = Vec::new();
        for (&id, entry) in index.entries.iter().filter(|(_, it)| tab.holds(it.pile)) {
            let (bug, terms) = piles.get(&entry.pile).unwrap_or(&no_bug);
            if terms.iter().all(|(term, as_id)| {
                entry.name.contains(term) || as_id.as_ref().is_some_and(|it| it.matches(id))
            }) {
                let (file_name, bug) = (file_name(&entry.name), *bug);
                rows.push(Row {
                    id,
                    entry,
                    file_name,
                    bug,
                });
            }
        }
        let total = rows.len();
        let page = (self.page.unwrap_or(1)).clamp(1, total.div_ceil(PAGE_LENGTH).max(1));
        let start = (page - 1) * PAGE_LENGTH;
        let order = |a: &Row<'_>, b: &Row<'_>| self.compare(a, b);
        // Only the page is put in order.
        if total > start + PAGE_LENGTH {
            rows.select_nth_unstable_by(start + PAGE_LENGTH, order);
            rows.truncate(start + PAGE_LENGTH);
        }
        if start > 0 {
            rows.select_nth_unstable_by(start, order);
        }
        rows[start..].sort_unstable_by(order);
        let shown = rows[start..].iter().map(|row| (row.id, row.entry.pile));
        Matches {
            shown: shown.collect(),
            total,
            page,
        }
    }

    /// The latest or the smallest comes first, and names and ids go from A to Z.
    fn compare(&self, a: &Row<'_>, b: &Row<'_>) -> Ordering {
        let by_column = match self.sort.unwrap_or_default() {
            Column::Name => a.file_name.cmp(b.file_name),
            Column::Bug => (a.bug.is_none(), a.bug).cmp(&(b.bug.is_none(), b.bug)),
            Column::Size => a.entry.size.cmp(&b.entry.size),
            Column::Received => b.entry.received.cmp(&a.entry.received),
        };
        let order = by_column.then_with(|| (&a.entry.name, a.id).cmp(&(&b.entry.name, b.id)));
        if self.reverse { order.reverse() } else { order }
    }

    pub fn under(&self, tab: Tab) -> String {
        let changed = Self {
            standing: Some(tab),
            ..self.clone()
        };
        changed.at_page(1)
    }
}

impl ListQuery for Selection {
    type Column = Column;

    fn view(&mut self) -> (&mut Option<Column>, &mut bool, &mut Option<usize>) {
        (&mut self.sort, &mut self.reverse, &mut self.page)
    }
}
