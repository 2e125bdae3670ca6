//! The events of the CPU's counters, and how the kernel is asked for each.

pub(crate) mod cores;

use crate::event::{Event, Recipe};
use crate::sensors::Encoding;
use crate::sys::libpfm;
use perf_event::events::{Cache, CacheId, CacheOp, CacheResult, Hardware};

const TABLE: &str = include_str!("events.txt");

pub(crate) fn events() -> impl Iterator<Item = Event> {
    let rows = TABLE.lines().filter(|line| !line.starts_with('#'));
    rows.filter_map(|row| {
        let (class, rest) = row.split_once(' ')?;
        let rest = rest.trim_start();
        let (name, aliases) = rest.split_once(' ').unwrap_or((rest, ""));
        Some(Event::new(
            name,
            class,
            Recipe::Hardware(aliases.trim_start()),
        ))
    })
}

/// The encoding for the CPU at hand, or why it has none.
pub(crate) fn encode(name: &str, aliases: &str) -> Result<Encoding, String> {
    if let Some(encoding) = generic(name) {
        return Ok(encoding);
    }
    let library =
        libpfm::library().ok_or("it takes libpfm4 to name this event; install that package")?;
    let mut names = [name].into_iter().chain(aliases.split_whitespace());
    let known = names.find_map(|name| library.encode(name));
    known.ok_or_else(|| LACKED.to_owned())
}

/// Why an event that has no encoding, or whose encoding the kernel turns down, is not counted.
pub(crate) const LACKED: &str = "this CPU lacks the event";

/// The events that the kernel itself translates for each CPU, by the names that `perf` gives them.
fn generic(name: &str) -> Option<Encoding> {
    let hardware = match name {
        "instructions" => Hardware::INSTRUCTIONS,
        "branches" => Hardware::BRANCH_INSTRUCTIONS,
        "branch-misses" => Hardware::BRANCH_MISSES,
        "cache-references" => Hardware::CACHE_REFERENCES,
        "cache-misses" => Hardware::CACHE_MISSES,
        _ => return generic_cache(name).map(Encoding::of),
    };
    Some(Encoding::of(hardware))
}

fn generic_cache(name: &str) -> Option<Cache> {
    let caches = [
        ("L1-dcache-", CacheId::L1D),
        ("L1-icache-", CacheId::L1I),
        ("dTLB-", CacheId::DTLB),
        ("iTLB-", CacheId::ITLB),
        ("branch-", CacheId::BPU),
    ];
    let (access, which) = caches
        .into_iter()
        .find_map(|(prefix, cache)| Some((name.strip_prefix(prefix)?, cache)))?;
    let (operation, result) = match access {
        "loads" => (CacheOp::READ, CacheResult::ACCESS),
        "load-misses" => (CacheOp::READ, CacheResult::MISS),
        "stores" => (CacheOp::WRITE, CacheResult::ACCESS),
        "store-misses" => (CacheOp::WRITE, CacheResult::MISS),
        _ => return None,
    };
    Some(Cache {
        which,
        operation,
        result,
    })
}

#[cfg(test)]
mod tests;
