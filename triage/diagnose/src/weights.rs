//! How much each kind of suspect counts before any experiment, and how far evidence moves it.
//!
//! Only their order matters, and how a step of evidence compares with the gaps between them.

/// The fault leaves no other choice.
pub const PROVEN: f32 = 2.0;
/// Arithmetic lost its true result, or a tag was set apart from its payload.
pub const CORRUPT: f32 = 1.25;
/// The usual place for the check that this kind of fault lacks.
pub const USUAL: f32 = 1.0;
/// As good a place, which evidence may prefer.
pub const RIVAL: f32 = 0.8;
/// It contributed, and needs evidence to be more.
pub const MINOR: f32 = 0.6;
/// It is only in the slice.
pub const REMOTE: f32 = 0.35;

/// For each computation between a suspect and the fault.
pub const ONE_STEP_BACK: f32 = 0.85;
/// A call failed, and the failure was taken for a result.
pub const FAILED_CALL: f32 = 1.3;
/// An assertion trusts a number that another function took from the input.
pub const UNCHECKED_PROMISE: f32 = 1.6;
/// What came before the crash was a fault already.
pub const EARLIER_FAULT: f32 = 2.0;
/// The value means different things by a tag that came with it, so only its user can check it.
pub const TAGGED: f32 = 0.55;
/// A fuzzer's harness is seldom what is being tested.
pub const IN_HARNESS: f32 = 0.5;

/// Runs that pass do not have this value here.
pub const ODD: f32 = 1.35;
/// They often do.
pub const COMMON: f32 = 0.6;

/// The cause must outweigh every suspect in another function by this much to be called sure.
pub const CLEAR_LEAD: f32 = 1.3;
/// Or by this much, if it only differs from runs that pass and no change there has cured the crash.
pub const WIDE_LEAD: f32 = 1.75;
/// A suspect with this much of the cause's weight might as well have been the cause.
pub const CLOSE_SECOND: f32 = 0.75;
