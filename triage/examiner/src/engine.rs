//! The two engines, behind one face.

use rootward_rr::Rr;
use rootward_timeline::{Error, Timeline};
use std::time::Instant;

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
