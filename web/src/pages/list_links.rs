//! The links by which a list is sorted and paged.

use serde::Serialize;

pub const PAGE_LENGTH: usize = 50;

/// The query of a page that shows a list.
pub trait ListQuery: Clone + Serialize {
    type Column: Copy + Default + PartialEq;

    /// Its `sort`, `reverse` and `page`.
    fn view(&mut self) -> (&mut Option<Self::Column>, &mut bool, &mut Option<usize>);

    /// The link that sorts by a column, or turns its order round.
    fn sorted_by(&self, column: Self::Column) -> String {
        let mut changed = self.clone();
        let (sort, reverse, _) = changed.view();
        *reverse = sort.replace(column).unwrap_or_default() == column && !*reverse;
        changed.at_page(1)
    }

    fn at_page(&self, page: usize) -> String {
        let mut changed = self.clone();
        *changed.view().2 = (page > 1).then_some(page);
        format!(
            "?{}",
            serde_urlencoded::to_string(changed).unwrap_or_default()
        )
    }
}
