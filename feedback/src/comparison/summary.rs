//! What the trials show. These types are the JSON of `rootward compare`.

use super::{Arm, RankTest, Trial};
use serde::Serialize;
use std::collections::HashSet;
use std::path::PathBuf;

/// A ratio of two times below this would be of start-up and luck, so they count as this.
const SHORTEST_SECONDS: f64 = 1.0;

/// A bug, as triage of all the trials' crashes together found it, or as a labeller names it.
#[derive(Clone, Debug)]
pub struct Bug {
    /// Its id.
    pub id: String,
    /// Its title.
    pub title: String,
    /// Whether its cause was traced, and not guessed.
    pub is_traced: bool,
    /// Its crashes, as [`Trial::crashes`] names them.
    pub crashes: Vec<PathBuf>,
}

/// A whole comparison.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The version of this shape.
    pub schema: u32,
    /// The length of each trial.
    pub seconds: f64,
    /// Those with a finished trial, unguided first.
    pub arms: Vec<ArmSummary>,
    /// Every bug that any trial found, the earliest found first.
    pub bugs: Vec<BugSummary>,
    /// Crashes that belong to no bug, because they did not come again or have no label.
    pub unreproduced: usize,
}

/// One measure over an arm's trials.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Spread {
    /// Their mean.
    pub mean: f64,
    /// The least.
    pub min: f64,
    /// The greatest.
    pub max: f64,
    /// Trial by trial.
    pub each: Vec<f64>,
}

/// One arm's trials.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ArmSummary {
    /// `unguided`, or a strategy.
    pub name: String,
    /// Whether it began with a model, which may have seen the bugs that it is credited with.
    pub pretrained: bool,
    /// How many there were.
    pub trials: usize,
    /// Bugs found in a trial.
    pub bugs: Spread,
    /// Bugs found in any trial.
    pub bugs_in_any: usize,
    /// Bugs found in every trial.
    pub bugs_in_all: usize,
    /// Entries in the queue.
    pub paths: Spread,
    /// Runs of the target by the fuzzer.
    pub executions: Spread,
    /// The CPU time of all of a trial's processes.
    pub cpu_seconds: Spread,
    /// Models trained.
    pub trainings: Spread,
    /// Turns refused.
    pub vetoes: Spread,
    /// Switches of event set.
    pub switches: Spread,
    /// Absent for unguided itself, and without it.
    pub against_unguided: Option<Advantage>,
    #[serde(skip)]
    pub(super) path_times: Vec<f64>,
}

/// How an arm compares with unguided.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advantage {
    /// How many more bugs a trial finds on average: 0.31 is 31%. Absent if unguided found none.
    pub more_bugs: Option<f64>,
    /// The same for the bugs found in any trial. Absent too if the arms' trials differ in number.
    pub more_bugs_in_any: Option<f64>,
    /// How many times as fast it finds the bugs that both found: the geometric mean over them.
    pub speedup: Option<f64>,
    /// How many bugs that is.
    pub common_bugs: usize,
    /// On bugs a trial.
    pub bugs_test: Option<RankTest>,
    /// On paths a trial.
    pub paths_test: Option<RankTest>,
}

/// One bug, across the arms.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BugSummary {
    /// Its id in the comparison's store.
    pub id: String,
    /// Its title.
    pub title: String,
    /// Whether its cause was traced, and not guessed.
    pub traced: bool,
    /// In the order of the arms.
    pub arms: Vec<Finding>,
}

/// How one arm found one bug.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The arm's name.
    pub arm: String,
    /// In how many trials.
    pub found: usize,
    /// When, trial by trial.
    pub seconds: Vec<Option<f64>>,
    /// Absent unless more than half of the trials found it.
    pub median_seconds: Option<f64>,
    /// Unguided's mean time over this arm's, if both found it. A miss counts as the trial's length.
    pub speedup: Option<f64>,
    /// On the times, with unguided's first, so that an `a12` above 0.5 favours this arm. Misses tie for last.
    pub test: Option<RankTest>,
}

impl Summary {
    /// `trials` took `seconds` each, and come arm by arm, as their folder gives them.
    pub fn new(seconds: f64, trials: &[Trial], bugs: &[Bug]) -> Self {
        let by_arm: Vec<_> = trials.chunk_by(|a, b| a.arm == b.arm).collect();
        let summarise = |bug| BugSummary::new(bug, &by_arm, seconds);
        let mut summaries: Vec<_> = bugs.iter().map(summarise).collect();
        summaries.sort_by(|a, b| a.earliest().total_cmp(&b.earliest()));

        let mut arms = Vec::new();
        for (index, trials) in by_arm.iter().enumerate() {
            let findings = findings(&summaries, index);
            let mut arm = ArmSummary::new(trials, &findings);
            let base = arms.first().filter(|_| has_base(&by_arm));
            arm.against_unguided = base.map(|base| Advantage::new(&arm, base, &findings));
            arms.push(arm);
        }
        let in_bugs: HashSet<_> = bugs.iter().flat_map(|bug| &bug.crashes).collect();
        let crashes = trials.iter().flat_map(Trial::crashes);
        Self {
            schema: 1,
            seconds,
            arms,
            bugs: summaries,
            unreproduced: crashes.filter(|(path, _)| !in_bugs.contains(path)).count(),
        }
    }
}

fn has_base(by_arm: &[&[Trial]]) -> bool {
    by_arm
        .first()
        .is_some_and(|arm| arm[0].arm == Arm::Unguided)
}

/// One arm's finding of each bug.
pub(super) fn findings(bugs: &[BugSummary], arm: usize) -> Vec<&Finding> {
    bugs.iter().map(|bug| &bug.arms[arm]).collect()
}

impl ArmSummary {
    fn new(trials: &[Trial], findings: &[&Finding]) -> Self {
        let spread = |of: fn(&Trial) -> f64| Spread::new(trials.iter().map(of).collect());
        let bugs_in = |trial: usize| {
            let found = findings.iter().filter(|f| f.seconds[trial].is_some());
            found.count() as f64
        };
        let found_in = |least| findings.iter().filter(|f| f.found >= least).count();
        Self {
            name: trials[0].arm.to_string(),
            pretrained: matches!(trials[0].arm, Arm::Pretrained(..)),
            trials: trials.len(),
            bugs: Spread::new((0..trials.len()).map(bugs_in).collect()),
            bugs_in_any: found_in(1),
            bugs_in_all: found_in(trials.len()),
            paths: spread(|trial| trial.outcome.paths.len() as f64),
            executions: spread(|trial| trial.outcome.executions as f64),
            cpu_seconds: spread(|trial| trial.outcome.cpu_seconds),
            trainings: spread(|trial| trial.outcome.steering.trainings as f64),
            vetoes: spread(|trial| trial.outcome.steering.vetoes as f64),
            switches: spread(|trial| trial.outcome.steering.switches as f64),
            against_unguided: None,
            path_times: trials
                .iter()
                .flat_map(|t| t.outcome.paths.clone())
                .collect(),
        }
    }
}

impl Advantage {
    fn new(arm: &ArmSummary, base: &ArmSummary, findings: &[&Finding]) -> Self {
        let gain = |own: f64, base: f64| (base > 0.0).then(|| own / base - 1.0);
        let logs: Vec<_> = findings
            .iter()
            .filter_map(|f| f.speedup.map(f64::ln))
            .collect();
        let in_any = gain(arm.bugs_in_any as f64, base.bugs_in_any as f64);
        Self {
            more_bugs: gain(arm.bugs.mean, base.bugs.mean),
            more_bugs_in_any: in_any.filter(|_| arm.trials == base.trials),
            speedup: (!logs.is_empty()).then(|| mean(&logs).exp()),
            common_bugs: logs.len(),
            bugs_test: RankTest::of(&arm.bugs.each, &base.bugs.each),
            paths_test: RankTest::of(&arm.paths.each, &base.paths.each),
        }
    }
}

impl BugSummary {
    fn new(bug: &Bug, by_arm: &[&[Trial]], trial_seconds: f64) -> Self {
        let crashes: HashSet<_> = bug.crashes.iter().collect();
        let first_time = |trial: &Trial| {
            let own = trial.crashes().filter(|(path, _)| crashes.contains(path));
            own.map(|(_, time)| time).reduce(f64::min)
        };
        let finding =
            |arm: &&[Trial]| Finding::new(arm[0].arm, arm.iter().map(first_time).collect());
        let mut arms: Vec<_> = by_arm.iter().map(finding).collect();
        if let Some((base, others)) = arms.split_first_mut().filter(|_| has_base(by_arm)) {
            for finding in others {
                finding.compare(base, trial_seconds);
            }
        }
        Self {
            id: bug.id.clone(),
            title: bug.title.clone(),
            traced: bug.is_traced,
            arms,
        }
    }

    fn earliest(&self) -> f64 {
        let times = self.arms.iter().flat_map(|arm| arm.times(f64::INFINITY));
        times.fold(f64::INFINITY, f64::min)
    }
}

impl Finding {
    fn new(arm: Arm, seconds: Vec<Option<f64>>) -> Self {
        let mut found: Vec<_> = seconds.iter().flatten().copied().collect();
        found.sort_by(f64::total_cmp);
        let middle = found.get((seconds.len() - 1) / 2..=seconds.len() / 2);
        Self {
            arm: arm.to_string(),
            found: found.len(),
            median_seconds: middle.map(mean),
            seconds,
            speedup: None,
            test: None,
        }
    }

    fn times(&self, miss: f64) -> Vec<f64> {
        self.seconds
            .iter()
            .map(|time| time.unwrap_or(miss))
            .collect()
    }

    fn compare(&mut self, base: &Self, trial_seconds: f64) {
        let typical = |finding: &Self| mean(&finding.times(trial_seconds)).max(SHORTEST_SECONDS);
        let is_common = self.found > 0 && base.found > 0;
        self.speedup = is_common.then(|| typical(base) / typical(self));
        self.test = RankTest::of(&base.times(f64::INFINITY), &self.times(f64::INFINITY));
    }
}

impl Spread {
    fn new(each: Vec<f64>) -> Self {
        Self {
            mean: mean(&each),
            min: each.iter().copied().fold(f64::INFINITY, f64::min),
            max: each.iter().copied().fold(0.0, f64::max),
            each,
        }
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[cfg(test)]
mod tests;
