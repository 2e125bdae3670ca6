//! Memory at the moments that were last read.

use crate::rerun::Cursor;
use rootward_timeline::Moment;
use rootward_tracee::PAGE;
use std::collections::{HashMap, VecDeque};
use std::io;

/// How many moments keep a live process.
const MOST_COPIES: usize = 12;
const MOST_PAGES: usize = 1024;

#[derive(Default)]
pub(crate) struct Views {
    /// Copies stopped at moments, the most recently read first.
    copies: VecDeque<(Moment, Cursor)>,
    /// The pages that were read from them. One that is not mapped is empty.
    pages: HashMap<(Moment, u64), Vec<u8>>,
}

impl Views {
    /// None if it takes a copy at that moment, and there is none.
    pub(crate) fn read(
        &mut self,
        at: Moment,
        address: u64,
        buffer: &mut [u8],
    ) -> io::Result<Option<usize>> {
        if let Some(index) = self.copies.iter().position(|(moment, _)| *moment == at) {
            self.copies.make_contiguous()[..=index].rotate_right(1);
        }
        let copy = self.copies.front().filter(|(moment, _)| *moment == at);
        let (page, offset) = (address - address % PAGE, (address % PAGE) as usize);
        let is_in_one_page = offset + buffer.len() <= PAGE as usize;
        let bytes = match (self.pages.get(&(at, page)), copy) {
            (Some(bytes), _) if is_in_one_page => bytes,
            (_, None) => return Ok(None),
            (_, Some((_, copy))) if !is_in_one_page => {
                return copy.tracee().read(address, buffer).map(Some);
            }
            (_, Some((_, copy))) => {
                let bytes = copy.tracee().bytes(page, PAGE)?;
                if self.pages.len() >= MOST_PAGES {
                    self.pages.clear();
                }
                self.pages.entry((at, page)).or_insert(bytes)
            }
        };
        let found = bytes.get(offset..offset + buffer.len()).unwrap_or_default();
        buffer[..found.len()].copy_from_slice(found);
        Ok(Some(found.len()))
    }

    pub(crate) fn add(&mut self, at: Moment, copy: Cursor) {
        self.copies.push_front((at, copy));
        self.copies.truncate(MOST_COPIES);
    }

    /// Frees the copies that are quicker to bring back here than another is to fork.
    pub(crate) fn release_cheap(&mut self) {
        self.copies.retain(|(_, copy)| !copy.is_cheap());
    }
}
