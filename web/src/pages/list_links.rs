//! The links by which a list is sorted and paged.

use super::parts;
use super::text::{count, number};
use maud::{Markup, html};
use serde::Serialize;

pub const PAGE_LENGTH: usize = 50;

/// The query of a page that shows a list.
pub trait ListQuery: Clone + Serialize {
    type Column: Copy + Default + PartialEq;

    /// Its `sort`, `reverse` and `page`.
    fn view(&mut self) -> (&mut Option<Self::Column>, &mut bool, &mut Option<usize>);

    /// A column's heading, which sorts by it or turns its order round. `rises` is its usual order.
    fn heading(&self, column: Self::Column, words: &str, class: &str, rises: bool) -> Markup {
        let mut changed = self.clone();
        let (sort, reverse, _) = changed.view();
        let is_sorted = sort.replace(column).unwrap_or_default() == column;
        let order = is_sorted.then_some(match rises != *reverse {
            true => "ascending",
            false => "descending",
        });
        *reverse = is_sorted && !*reverse;
        html! { th class=(class) aria-sort=[order] { a href=(changed.at_page(1)) { (words) } } }
    }

    /// The links on either side of a page of `total` things. Pages are numbered from 1.
    fn pager(&self, noun: &str, total: usize, page: usize) -> Markup {
        let (first, last) = ((page - 1) * PAGE_LENGTH + 1, total.min(page * PAGE_LENGTH));
        let mut words = count(total as u64, noun);
        if total > PAGE_LENGTH {
            let (first, last) = (number(first as u64), number(last as u64));
            words = format!("{first}–{last} of {words}");
        }
        let previous = (page > 1).then(|| self.at_page(page - 1));
        let next = (last < total).then(|| self.at_page(page + 1));
        parts::pager(&words, [("Previous", previous), ("Next", next)])
    }

    fn at_page(&self, page: usize) -> String {
        let mut changed = self.clone();
        *changed.view().2 = (page > 1).then_some(page);
        let query = serde_urlencoded::to_string(changed).unwrap_or_default();
        format!("?{query}")
    }
}
