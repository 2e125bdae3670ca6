//! What an address points into.

use crate::{Inquiry, Point, Site};
use std::ops::Range;

/// An address this near past an object's end, and in no other, is shown against that object.
const STEPS_BACK: [u64; 5] = [0, 1, 8, 16, 32];

/// An object, and where an address lies in it.
#[derive(Clone, Debug)]
pub struct Region {
    /// What it is.
    pub holder: Holder,
    /// Its size in bytes.
    pub size: u64,
    /// The address's distance from its start. It may be past the end.
    pub offset: u64,
}

/// A kind of object.
#[derive(Clone, Debug)]
pub enum Holder {
    /// The buffer in which a harness was given the input.
    Input,
    /// A global or static variable of this name.
    Global(String),
    /// A block from the allocator.
    Block {
        /// Where it was made.
        allocated: Option<Box<Site>>,
        /// Where it was freed, if that has happened by the point in question.
        freed: Option<Box<Site>>,
    },
}

impl Inquiry<'_> {
    pub(crate) fn region(&self, point: Point, address: u64) -> Option<Region> {
        STEPS_BACK.iter().find_map(|distance| {
            let (holder, range) = self.holder(point, address.checked_sub(*distance)?)?;
            Some(Region {
                holder,
                size: range.end - range.start,
                offset: address - range.start,
            })
        })
    }

    fn holder(&self, point: Point, address: u64) -> Option<(Holder, Range<u64>)> {
        if let Some(global) = self.run.space.data_object(address) {
            return Some((Holder::Global(global.name), global.range));
        }
        let (slice, at) = self.time(point).ok()?;
        if let Some(input) = slice.input_buffer().filter(|it| it.contains(&address)) {
            return Some((Holder::Input, input));
        }
        // Of a block that was made before the slice's start, only its release is known.
        let block = slice.block_at(at, address)?;
        let allocated = slice.allocation(&block);
        let is_past = |it: &_| slice.order(*it) < slice.order(at);
        let site = |it| Box::new(self.site_of(slice, it));
        let holder = Holder::Block {
            allocated: allocated.map(site),
            freed: slice.release(&block).filter(is_past).map(site),
        };
        (allocated.is_some() || !block.range.is_empty()).then_some((holder, block.range))
    }
}
