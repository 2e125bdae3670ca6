//! Guards as a fuzzer's target applies them.

use super::Screen;
use super::proposal::number;
use super::site::line;
use crate::symptom::signal_name;
use rootward_experiment::{End, Fault, Patch};
use rootward_finding::{Condition, Confidence, Finding, Place, Proof};
use rootward_runner::HARNESS;
use rootward_x86::{Test, WORD, Watched, decode};

const CALL_LENGTH: u64 = 5;

/// A bug's guard, tried on one of its crashes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FuzzerGuard {
    /// What tests for it.
    pub patch: Patch,
    /// Whether the patch has a clean value, with which a run can go on.
    pub can_cure: bool,
}

/// How an input crashes once known bugs are cured.
#[derive(Clone, Debug)]
pub struct Beyond {
    /// ASan's name for the error, or the signal's.
    pub label: String,
    /// The user's line.
    pub site: Place,
}

impl Screen<'_> {
    /// None unless the cause is sure, no clean run breaks the guard, and the guard can be placed.
    pub fn fuzzer_guard(&mut self, input: &[u8], finding: &Finding) -> Option<FuzzerGuard> {
        let is_sure = finding.cause.confidence == Confidence::High;
        let guard = (finding.guard.as_ref()).filter(|it| is_sure && it.exceptions == 0)?;
        let build = &mut self.target;
        let (shape, _) = build.shape(input)??;
        let proposal = (build.propose(input, shape, finding)).filter(|it| !it.is_tentative)?;
        let (mut cure, can_cure) = match proposal.proof {
            Proof::Cured(cure) => (cure, true),
            Proof::NullMoved(cure) => (cure, false),
            Proof::SameAccess => return self.at_asan_check(input, finding),
            Proof::SameFailure(_) | Proof::SameRelease => return None,
        };
        // Values up to the limit that was found do pass, and the fuzzer should try them.
        let (low, high) = cure.bad.into_inner();
        cure.bad = match guard.condition {
            Condition::Above(limit) => number(limit).checked_add(1)?.max(low)..=high,
            Condition::Below(limit) => low..=number(limit).checked_sub(1)?.min(high),
            _ => low..=high,
        };
        let patch = build.patch(input, &cure).filter(|_| !cure.bad.is_empty())?;
        Some(FuzzerGuard { patch, can_cure })
    }

    /// Only where the cause is that very line: a helper's check fails for many bugs.
    fn at_asan_check(&mut self, input: &[u8], finding: &Finding) -> Option<FuzzerGuard> {
        let (_, site) = self.target.crash(input)?;
        if !site.is_at_asan_check() || line(site.used.first()?) != line(&finding.cause.place) {
            return None;
        }
        let call = site.pc + 1 - CALL_LENGTH;
        let code = self.target.direct.as_ref()?.space.bytes(call);
        decode(code, call).next().filter(|it| it.is_call())?;
        Some(FuzzerGuard {
            patch: self.always_at(call)?,
            can_cure: false,
        })
    }

    /// What tells the guards that a harness is called, and so where a run that is skipped ends.
    pub fn harness_patch(&mut self) -> Option<Patch> {
        let entry = self.target.open(b"")?.space.lookup(HARNESS).pop()?;
        self.always_at(entry)
    }

    fn always_at(&self, address: u64) -> Option<Patch> {
        let direct = self.target.direct.as_ref()?;
        let place = direct.space.places(address).pop()?;
        let test = Test {
            address: place.offset,
            watched: Watched::Argument,
            size: WORD,
            bad: i64::MIN..=i64::MAX,
            good: 0,
            // It is a sanitizer's report, or a fuzzer's note of coverage.
            may_move_calls: true,
        };
        direct.patch(&place.module, &test)
    }

    /// None if the input passes with these cures, or crashes on the same line without them.
    pub fn beyond(&mut self, input: &[u8], cures: &[&Patch]) -> Option<Beyond> {
        let run = self.target.run(input, cures)?;
        let (End::Crashed(remains), true) = (run.end, run.was_changed) else {
            return None;
        };
        let site = self.target.site(&remains)?;
        if (self.target.crash(input)).is_some_and(|(_, own)| own.line() == site.line()) {
            return None;
        }
        Some(Beyond {
            site: site.used.into_iter().next()?,
            label: match remains.fault {
                Fault::Signal { number, .. } => signal_name(number),
                Fault::Reported(label) => label,
            },
        })
    }
}
