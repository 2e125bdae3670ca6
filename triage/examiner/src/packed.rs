//! A crash as rr keeps it.

use crate::observation::Observation;
use rootward_rr::{Packed, Rr};
use rootward_runner::{Launch, Status};
use rootward_timeline::Error;
use std::time::Instant;

/// A crash that needs more recordings than this is too rare to wait for.
const TRIES: usize = 3;

/// Records a known crash with rr, as a trace that outlives the build.
pub fn packed_crash(launch: &Launch, input: &[u8]) -> Result<Packed, Error> {
    let rr = Rr::with_any_counters().map_err(Error::unsupported)?;
    for _ in 0..TRIES {
        let trace = rr.record(launch, input)?;
        let run = Observation::new(trace.status(), trace.output().to_owned(), Instant::now());
        if trace.status().is_cut_off() {
            return Err(Error::unsupported("under rr it passes a limit"));
        }
        // A hook may exit with a status of its own.
        if run.crashed() || trace.status() != Status::Exited(0) {
            return trace.pack();
        }
    }
    Err(Error::unsupported("the crash did not come again"))
}
