//! The cause, and how sure it is.

use crate::story::number_value;
use crate::suspect::Suspect;
use crate::{Diagnosis, weights};
use rootward_experiment::Change;
use rootward_finding::{
    Access, Cause, Confidence, Fact, Guard, Kind, Method, OtherCause, Place, Step, Support, Usual,
    Value,
};
use rootward_slice::Time;
use std::ops::Range;

const MOST_OTHER_CAUSES: usize = 4;
/// A comparison with fewer clean runs than this confirms nothing by itself.
const ENOUGH_CLEAN_RUNS: u32 = 5;

/// What the experiments on the likeliest suspect gave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trials {
    /// How many changed inputs were run.
    pub neighbours_tried: u32,
    /// How many of those reached its place and passed.
    pub neighbours_passed: u32,
    /// The change with which the crashing input passed.
    pub cure: Option<Change>,
    /// The value nearest to the crash's with which it passed too, where that was sought.
    pub limit: Option<i64>,
}

/// A cause, and the evidence for it.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// What went wrong, judged at the cause.
    pub kind: Kind,
    /// The most dangerous bad access on the way.
    pub access: Option<Access>,
    /// Where it went wrong.
    pub cause: Cause,
    /// Where else it may have.
    pub other_causes: Vec<OtherCause>,
    /// What tells this crash from runs that pass.
    pub guard: Option<Guard>,
    /// The way from the cause to the crash.
    pub steps: Vec<Step>,
    /// When each of them happened.
    pub times: Vec<Option<Time>>,
    /// The bytes of the input that the bad value came from.
    pub input_offsets: Vec<Range<u64>>,
    /// If there are none: those on which the branches that led to the cause decided.
    pub deciding_offsets: Vec<Range<u64>>,
}

impl Diagnosis<'_> {
    /// Takes the likeliest suspect for the cause.
    pub fn explain(&self, trials: Trials) -> Explanation {
        let (case, best) = (&self.case, &self.suspects[0]);
        let kind = best.kind.unwrap_or(self.fault.kind);
        let mut story = case.story(&self.fault, best);
        if kind == Kind::NullDereference {
            let nulls = story.iter_mut().filter(|it| {
                it.step.value == Some(Value::Unsigned(0))
                    && !matches!(it.step.fact, Fact::ResultIgnored { .. })
            });
            nulls.for_each(|it| it.step.value = Some(Value::Pointer(0)));
        }
        let step = story.iter().position(|it| it.is_cause);
        let own = step.map(|it| &story[it].step);
        let variable = own.and_then(|it| it.variable.clone());
        let shown = own.and_then(|it| it.value);
        let guard = self.guard(variable.clone(), shown, trials.limit);
        let support = self.support(best, self.comparison(shown, guard.as_ref()), trials);
        let other = |it: &Suspect| {
            let step = case.step(&it.spot, it.fact.clone(), it.value);
            OtherCause {
                place: step.place,
                fact: step.fact,
                variable: step.variable,
                value: step.value,
                joins: case.first_dependent(&story, it),
            }
        };
        let input_offsets = case.offsets(&best.sources);
        Explanation {
            kind,
            access: self.fault.access,
            cause: Cause {
                place: best.spot.place.clone(),
                variables: Vec::from_iter(variable),
                method: Method::ReverseExecution,
                confidence: self.confidence(&support),
                fact: best.fact.clone(),
                step,
                support,
                discriminator: best.discriminator.clone(),
                unnamed_discriminator: None,
                origin: best.origin.clone(),
                rivals: self.rivals(),
                fields: self.fields(),
                topics: best.topics.clone(),
                measured: self.measured(),
                is_reworked: case.is_reworked(best),
            },
            other_causes: self.others().map(other).collect(),
            guard,
            deciding_offsets: match input_offsets.is_empty() {
                true => case.deciding_offsets(best),
                false => Vec::new(),
            },
            input_offsets,
            times: story.iter().map(|it| Some(case.spot(it.at)?.at)).collect(),
            steps: story.into_iter().map(|it| it.step).collect(),
        }
    }

    fn rivals(&self) -> Vec<Place> {
        let best = &self.suspects[0];
        let is_open = best.contrast.is_none() && !best.is_proven;
        let is_close = |it: &&Suspect| is_open && it.weight >= best.weight * weights::CLOSE_SECOND;
        let others = self.suspects[1..].iter().take(MOST_OTHER_CAUSES);
        others
            .filter(is_close)
            .map(|it| it.spot.place.clone())
            .collect()
    }

    /// A line next to one that is listed already adds nothing for a reader.
    fn others(&self) -> impl Iterator<Item = &Suspect> {
        let is_beside = |one: &Suspect, other: &Suspect| {
            let (one, other) = (&one.spot.place, &other.spot.place);
            one.file == other.file
                && one
                    .line
                    .zip(other.line)
                    .is_some_and(|(a, b)| a.abs_diff(b) <= 1)
        };
        let all = self.suspects.iter().enumerate().skip(1);
        let apart = all.filter(move |(index, it)| {
            !self.suspects[..*index]
                .iter()
                .any(|other| is_beside(it, other))
        });
        apart.map(|it| it.1).take(MOST_OTHER_CAUSES)
    }

    fn support(&self, best: &Suspect, contrast: Option<Support>, trials: Trials) -> Vec<Support> {
        let mut support = Vec::from_iter(best.is_proven.then_some(Support::Fault));
        support.extend(contrast);
        if trials.neighbours_passed > 0 {
            support.push(Support::InputChanged {
                tried: trials.neighbours_tried,
                passed: trials.neighbours_passed,
            });
        }
        support.extend(trials.cure.map(|it| match it {
            Change::Value(_, good) => Support::Replaced {
                with: number_value(good),
            },
            Change::Branch(_) => Support::OtherBranch,
        }));
        support
    }

    /// An experiment shows that a value matters, but not that no other place would do. So the
    /// cause must also be well ahead of every suspect in another function.
    fn confidence(&self, support: &[Support]) -> Confidence {
        let best = &self.suspects[0];
        let is_elsewhere = |it: &&Suspect| it.spot.place.function != best.spot.place.function;
        let rival = self
            .suspects
            .iter()
            .find(is_elsewhere)
            .map_or(0.0, |it| it.weight);
        let confirms = |it: &Support| match it {
            Support::Fault => true,
            // Under ASan every run that passes is in bounds, whatever the cause.
            Support::Contrast {
                usual: Usual::InBounds,
                ..
            } => false,
            Support::Contrast { runs, .. } => {
                runs.clean >= ENOUGH_CLEAN_RUNS || runs.neighbours > 0
            }
            Support::Replaced { .. } | Support::InputChanged { .. } | Support::OtherBranch => true,
        };
        let is_decisive = |it: &Support| {
            matches!(
                it,
                Support::Fault | Support::Replaced { .. } | Support::OtherBranch
            )
        };
        let lead = match support.iter().any(is_decisive) {
            true => weights::CLEAR_LEAD,
            false => weights::WIDE_LEAD,
        };
        match support.iter().any(confirms) && best.weight >= rival * lead {
            true => Confidence::High,
            false => Confidence::Medium,
        }
    }
}
