//! Works out where a file was loaded from the mappings of it.

use super::Elf;
use crate::PAGE;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

/// What was added to the file's addresses, for each time it was loaded.
///
/// One mapping cannot tell: lld and mold start several segments in the same page of the file, and a program may map
/// itself as data to print a backtrace. So each mapping votes for every bias under which it lies inside a segment.
pub(crate) fn load_biases(elf: &Elf, mappings: &[(Range<u64>, u64)]) -> Vec<u64> {
    let mut votes = BTreeMap::<u64, Votes>::new();
    for (range, file_offset) in mappings {
        let mapped_end = file_offset.saturating_add(range.end.saturating_sub(range.start));
        for segment in elf.segments.iter().filter(|segment| segment.file_size > 0) {
            let first_page = segment.offset & !(PAGE - 1);
            let pages_end = segment
                .offset
                .saturating_add(segment.file_size)
                .saturating_add(PAGE - 1)
                & !(PAGE - 1);
            let address = segment
                .addresses
                .start
                .wrapping_sub(segment.offset)
                .wrapping_add(*file_offset);
            let bias = range.start.wrapping_sub(address);
            if first_page <= *file_offset
                && mapped_end <= pages_end
                && (elf.is_relocatable || bias == 0)
            {
                let votes = votes.entry(bias).or_default();
                votes.count += 1;
                votes.maps_code |= segment.is_code;
            }
        }
    }
    let has_code = elf.segments.iter().any(|segment| segment.is_code);
    let mut candidates: Vec<_> = votes
        .into_iter()
        .filter(|(_, votes)| votes.maps_code || !has_code)
        .collect();
    candidates.sort_by_key(|(_, votes)| Reverse(votes.count));

    let ends = || {
        elf.segments
            .iter()
            .flat_map(|segment| [segment.addresses.start, segment.addresses.end])
    };
    let extent = ends().max().unwrap_or(0) - ends().min().unwrap_or(0);
    let mut biases: Vec<u64> = Vec::new();
    for (bias, _) in candidates {
        if biases.iter().all(|taken| taken.abs_diff(bias) >= extent) {
            biases.push(bias);
        }
    }
    biases
}

#[derive(Default)]
struct Votes {
    count: usize,
    maps_code: bool,
}
