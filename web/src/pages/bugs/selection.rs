//! Which bugs a list shows, and in what order. All of it is in the URL.

use crate::pages::list_links::ListQuery;
use rootward_finding::{Kind, Level, Method};
use rootward_service::{Sketch, State};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use std::cmp::Ordering;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Selection {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub q: String,
    #[serde(deserialize_with = "unless_blank")]
    pub state: Option<States>,
    #[serde(deserialize_with = "unless_blank")]
    pub kind: Option<Kind>,
    /// The least.
    #[serde(deserialize_with = "unless_blank")]
    pub severity: Option<Level>,
    #[serde(deserialize_with = "unless_blank")]
    pub method: Option<Method>,
    #[serde(deserialize_with = "unless_blank")]
    pub sort: Option<Column>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reverse: bool,
    /// From 1.
    pub page: Option<usize>,
}

/// Without one, the list has the bugs that await a fix.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum States {
    All,
    Open,
    Regressed,
    Fixed,
    Ignored,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Column {
    Kind,
    #[default]
    Severity,
    Crashes,
    FirstSeen,
    LastSeen,
    State,
}

/// A form sends a choice that was not made as an empty one.
fn unless_blank<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    from: D,
) -> Result<Option<T>, D::Error> {
    let text = Some(String::deserialize(from)?).filter(|text| !text.is_empty());
    text.map(|text| T::deserialize(text.into_deserializer()))
        .transpose()
}

impl Selection {
    /// Whether a bug passes all but the search.
    pub fn admits(&self, bug: &Sketch) -> bool {
        let is_in_state = match self.state {
            None => bug.state.is_active(),
            Some(States::All) => true,
            Some(States::Open) => bug.state == State::Open,
            Some(States::Regressed) => bug.state == State::Regressed,
            Some(States::Fixed) => bug.state == State::Fixed,
            Some(States::Ignored) => bug.state == State::Ignored,
        };
        is_in_state
            && self.kind.is_none_or(|kind| kind == bug.kind)
            && self.severity.is_none_or(|least| least <= bug.level)
            && self.method.is_none_or(|method| method == bug.method)
    }

    /// The worst, the most or the latest comes first, and words go from A to Z.
    pub fn compare(&self, a: &Sketch, b: &Sketch) -> Ordering {
        let by_column = match self.sort.unwrap_or_default() {
            Column::Kind => a.kind.words().cmp(b.kind.words()),
            Column::Severity => b.level.cmp(&a.level),
            Column::Crashes => b.crash_count().cmp(&a.crash_count()),
            Column::FirstSeen => b.first_seen().cmp(&a.first_seen()),
            Column::LastSeen => b.last_seen().cmp(&a.last_seen()),
            Column::State => a.state.word().cmp(b.state.word()),
        };
        let weight = |bug: &Sketch| (bug.level, bug.crash_count());
        let order = by_column.then_with(|| weight(b).cmp(&weight(a)));
        if self.reverse { order.reverse() } else { order }
    }

    /// The query of an export. One that names no filter would have the closed bugs too.
    pub fn for_export(&self) -> String {
        let mut query = self.at_page(1).split_off(1);
        if self.state.is_none() {
            query += if query.is_empty() {
                "state="
            } else {
                "&state="
            };
        }
        query
    }
}

impl ListQuery for Selection {
    type Column = Column;

    fn view(&mut self) -> (&mut Option<Column>, &mut bool, &mut Option<usize>) {
        (&mut self.sort, &mut self.reverse, &mut self.page)
    }
}
