//! What an analysis finds.

use rootward_diagnose::Explanation;
use rootward_timeline::Moment;

/// A cause, and where its steps are in the recording.
#[derive(Clone, Debug)]
pub struct Traced {
    /// The cause and its evidence.
    pub explanation: Explanation,
    /// Just before each step, where it has a moment. Only a debugger asks for these.
    pub moments: Vec<Option<Moment>>,
    /// When the program failed, if that is before the end because the stack was unwound afterwards.
    pub crash: Option<Moment>,
    /// Whether the run was too long to be played again whole, or for all of its experiments.
    pub partly_replayed: bool,
}
