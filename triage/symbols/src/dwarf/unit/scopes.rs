//! The tree of blocks and inlined calls inside one function.

use super::{Entry, Unit};
use crate::range_map::RangeMap;
use gimli::UnitOffset;
use std::iter::successors;
use std::ops::Range;

/// Deeper entries are passed over. Real inlining stays well below this.
const DEEPEST: usize = 1024;

pub(crate) struct Scope {
    pub offset: UnitOffset,
    /// The function itself or an inlined call, as opposed to a block.
    pub is_frame: bool,
    pub variables: Vec<UnitOffset>,
    parent: Option<usize>,
}

pub(crate) struct Scopes {
    /// Parents come before their children, so the function is first.
    scopes: Vec<Scope>,
    by_address: RangeMap<usize>,
}

impl Scopes {
    pub fn build(unit: &Unit, function: UnitOffset) -> Self {
        let mut scopes = vec![Scope {
            offset: function,
            is_frame: true,
            variables: Vec::new(),
            parent: None,
        }];
        let mut ranges = Vec::new();
        // What was read before any damage is still good.
        let _ = read(unit, function, &mut scopes, &mut ranges);
        Self {
            scopes,
            by_address: ranges.into_iter().collect(),
        }
    }

    /// The scopes around `address`, the innermost first and the function last.
    pub fn around(&self, address: u64) -> impl Iterator<Item = &Scope> {
        let innermost = self
            .by_address
            .holding(address)
            .map(|(_, index)| *index)
            .max()
            .unwrap_or(0);
        successors(self.scopes.get(innermost), |scope| {
            self.scopes.get(scope.parent?)
        })
    }

    /// The inlined calls around `address`, then the function.
    pub fn frames(&self, address: u64) -> impl Iterator<Item = UnitOffset> {
        self.around(address)
            .filter(|scope| scope.is_frame)
            .map(|scope| scope.offset)
    }
}

fn read(
    unit: &Unit,
    function: UnitOffset,
    scopes: &mut Vec<Scope>,
    ranges: &mut Vec<(Range<u64>, usize)>,
) -> gimli::Result<()> {
    let parsed = unit.get();
    let mut entries = parsed.entries_raw(Some(function))?;
    let mut entry = Entry::null();
    entries.read_entry(&mut entry)?;
    // The scope that takes the entries of each depth. There is none inside a local type or a nested function.
    let mut owners = vec![Some(0)];
    while let Ok(depth @ 1..) = usize::try_from(entries.next_depth()) {
        if !entries.read_entry(&mut entry)? {
            continue;
        }
        owners.truncate(depth);
        let owner = owners.last().copied().flatten().filter(|_| depth < DEEPEST);
        let owner_of_children = owner.and_then(|owner| match entry.tag() {
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                scopes[owner].variables.push(entry.offset());
                None
            }
            gimli::DW_TAG_GNU_formal_parameter_pack => Some(owner),
            tag @ (gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine) => {
                let index = scopes.len();
                let is_frame = tag == gimli::DW_TAG_inlined_subroutine;
                scopes.push(Scope {
                    offset: entry.offset(),
                    is_frame,
                    variables: Vec::new(),
                    parent: Some(owner),
                });
                for range in unit.ranges_of(&entry) {
                    ranges.push((range, index));
                }
                Some(index)
            }
            _ => None,
        });
        owners.push(owner_of_children);
    }
    Ok(())
}
