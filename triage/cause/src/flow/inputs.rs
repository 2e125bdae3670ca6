//! Finds the bytes of the input that a value was made from.

use super::Trail;
use crate::Result;
use crate::library::Role;
use crate::run::{Link, Origin, Run, Value};
use std::ops::Range;

/// How many links are followed, over all of a value's sources.
const MOST_LINKS: usize = 96;

impl Run<'_> {
    /// The input offsets that a link's value reaches. They are sorted, and some may be missing.
    pub fn input_offsets(&mut self, link: &Link) -> Result<Vec<Range<u64>>> {
        let offsets = self.if_affordable(|run| run.follow_to_input(link))?;
        Ok(offsets.unwrap_or_default())
    }

    fn follow_to_input(&mut self, link: &Link) -> Result<Vec<Range<u64>>> {
        let mut offsets = Vec::new();
        let mut pending = Vec::new();
        let mut seen = Vec::new();
        let mut current = (Trail::through_digits(), link.clone());
        for _ in 0..MOST_LINKS {
            let (trail, link) = current;
            offsets.extend(read_from_input(&link));
            for source in self.contents(&link)? {
                if !seen.contains(&source) {
                    seen.push(source);
                    pending.push((trail.clone(), source));
                }
            }
            // The last operand first: in `sum = sum * 10 + digit` it is the one that ends soonest.
            let Some((mut trail, value)) = pending.pop() else {
                break;
            };
            let link = trail.extend(self, value)?;
            current = (trail, link);
        }
        offsets.sort_by_key(|range| range.start);
        offsets.dedup_by(|next, merged| {
            let touches = next.start <= merged.end;
            if touches {
                merged.end = merged.end.max(next.end);
            }
            touches
        });
        Ok(offsets)
    }

    /// The sources of a link that may carry the input's content, which addresses do not.
    fn contents(&mut self, link: &Link) -> Result<Vec<Value>> {
        if let Origin::Library(call) = &link.origin
            && let Some(model) = call.callee.model.filter(|model| model.role == Role::Parse)
            && let Some(text) = model.first
        {
            let start = self.register(call.at, text)?;
            return Ok(Vec::from_iter(
                start.map(|start| Value::in_memory(call.at, start, 1)),
            ));
        }
        let mut sources = link.sources();
        if link.copied().is_none() {
            for index in (0..sources.len()).rev() {
                if self
                    .number(&sources[index])?
                    .is_some_and(|number| self.is_address(number))
                {
                    sources.remove(index);
                }
            }
        }
        Ok(sources)
    }
}

pub fn read_from_input(link: &Link) -> Option<Range<u64>> {
    let Origin::Kernel(write) = &link.origin else {
        return None;
    };
    let address = link.value.address()?;
    let first = address.max(write.range.start);
    let end = address
        .saturating_add(link.value.size.into())
        .min(write.range.end);
    let offset = write.input_offset?.checked_add(first - write.range.start)?;
    Some(offset..offset.checked_add(end.checked_sub(first)?)?)
}
