//! The two engines, behind one face.

use crate::observation::Observation;
use rootward_rr::{Packed, Rr};
use rootward_runner::{Launch, Status};
use rootward_timeline::{Error, Timeline};
use std::time::Instant;

/// A crash that needs more recordings than this is too rare to wait for.
const TRIES: usize = 3;

/// What records and replays a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// The built-in one.
    #[default]
    Native,
    /// The installed rr, with whichever counters work.
    Rr,
}

impl Engine {
    /// As reports give it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Rr => "rr",
        }
    }

    /// Whether it is worth turning to. The first question about rr tries it out.
    pub(crate) fn is_at_hand(self) -> bool {
        self == Self::Native || Rr::with_any_counters().is_ok()
    }

    /// Whether the other engine may do better. What the native one has no time for, rr has not.
    pub(crate) fn is_to_blame(self, error: &Error) -> bool {
        self == Self::Rr || !matches!(error, Error::OutOfTime)
    }
}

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

pub(crate) trait Recording: Timeline + std::any::Any {
    fn set_deadline(&mut self, deadline: Instant);

    /// Whether another run may well go differently.
    fn may_vary(&self) -> bool;
}

impl Recording for rootward_native::Recording {
    fn set_deadline(&mut self, deadline: Instant) {
        self.set_deadline(deadline);
    }

    fn may_vary(&self) -> bool {
        self.may_vary()
    }
}

impl Recording for rootward_rr::Replay {
    fn set_deadline(&mut self, deadline: Instant) {
        self.set_deadline(deadline);
    }

    fn may_vary(&self) -> bool {
        true
    }
}
