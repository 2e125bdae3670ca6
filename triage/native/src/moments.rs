//! The moments that searches have handed out, and what is known of their order.

use crate::rerun::{Likeness, Position};
use rootward_timeline::{Error, Moment};
use std::cmp::Ordering;
use std::collections::HashMap;

pub(crate) const END: Moment = Moment(0);

/// Orders two positions by running the program again.
pub(crate) type Compare<'a> = &'a mut dyn FnMut(&Position, &Position) -> Result<Ordering, Error>;

struct Entry {
    position: Position,
    /// The moment from which a backward search first found it.
    later: Option<Moment>,
}

pub(crate) struct Moments {
    entries: Vec<Entry>,
    /// The moments that look alike, in order of time.
    lookalikes: HashMap<Likeness, Vec<Moment>>,
}

impl Moments {
    pub(crate) fn new(end: Position) -> Self {
        Self {
            entries: vec![Entry {
                position: end,
                later: None,
            }],
            lookalikes: HashMap::new(),
        }
    }

    pub(crate) fn position(&self, moment: Moment) -> Position {
        self.entries[moment.0].position
    }

    /// Takes a name for the same instant that is quicker to reach.
    pub(crate) fn rename(&mut self, moment: Moment, position: Position) {
        self.entries[moment.0].position = position;
    }

    /// Gives one instant one moment, however it was found. That keeps callers' answers from
    /// depending on where checkpoints happened to fall. `later` is known to follow it.
    pub(crate) fn name(
        &mut self,
        position: Position,
        later: Option<Moment>,
        compare: Compare<'_>,
    ) -> Result<Moment, Error> {
        let likeness = position.likeness();
        let known = self
            .lookalikes
            .get(&likeness)
            .map_or(&[][..], Vec::as_slice);
        let first_later = known.iter().position(|&other| self.leads_to(later, other));
        let mut range = 0..first_later.unwrap_or(known.len());
        while !range.is_empty() {
            let at = range.start.midpoint(range.end);
            match compare(&position, &self.position(known[at]))? {
                Ordering::Equal => return Ok(known[at]),
                Ordering::Less => range.end = at,
                Ordering::Greater => range.start = at + 1,
            }
        }
        let moment = Moment(self.entries.len());
        self.entries.push(Entry { position, later });
        self.lookalikes
            .entry(likeness)
            .or_default()
            .insert(range.start, moment);
        Ok(moment)
    }

    /// Whether `to` is `from`, or one of the moments through which searches came back to it.
    fn leads_to(&self, from: Option<Moment>, to: Moment) -> bool {
        let chain = std::iter::successors(from, |moment| self.entries[moment.0].later);
        chain
            .take_while(|moment| moment.0 >= to.0)
            .any(|moment| moment == to)
    }
}
