//! Keeps an rr trace for each bug that rr found, for `rootward debug`.

use crate::failure::Failure;
use crate::terminal;
use rootward_examiner::Engine;
use rootward_rr::{Packed, Rr};
use rootward_runner::{Launch, Status};
use rootward_service::{Listing, Service};

/// A crash that needs more tries than this is too rare to wait for.
const TRIES: usize = 3;

pub fn keep(service: &Service, listing: &Listing) -> Result<(), Failure> {
    for bug in &listing.bugs {
        let finding = &bug.example.finding;
        if finding.engine != Engine::Rr.name() || !finding.setbacks.is_empty() {
            continue;
        }
        let is_kept = service.keep_trace(bug, |plan, input| {
            let asan = plan.asan.as_ref().filter(|_| finding.needs_asan);
            (0..TRIES).find_map(|_| record_crash(asan.unwrap_or(&plan.launch), input))
        })?;
        if !is_kept {
            terminal::warning(format!(
                "{} has no rr trace: it is too large, or the crash did not come again",
                bug.id
            ));
        }
    }
    Ok(())
}

fn record_crash(launch: &Launch, input: &[u8]) -> Option<Packed> {
    let trace = Rr::with_any_counters().ok()?.record(launch, input).ok()?;
    match trace.status() {
        Status::Signalled(_) | Status::Exited(1..) => trace.pack().ok(),
        _ => None,
    }
}
