//! What a campaign stores, and the API shows. These types are promises: they gain fields with
//! defaults, and never lose one.

use crate::policy::{KnownBugs, Rank, Stance, Strategy};
use itertools::Itertools;
use rootward_service::{BugId, CrashId, TargetName, now};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::time::Duration;

/// A campaign that has not reported for this long is stuck, if it still runs.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);

/// How a campaign stands. Its counts span all the times that it was resumed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Campaign")]
#[non_exhaustive]
pub struct Status {
    /// `f-` and 16 hex digits, which follow from the target and the folder.
    pub id: String,
    /// The target that its crashes are triaged under.
    pub target: TargetName,
    /// The program that is fuzzed.
    pub program: String,
    /// The fuzzer's output folder.
    pub folder: String,
    /// How entries are chosen.
    pub strategy: Strategy,
    /// What the target does when a known bug's guard holds.
    #[serde(default = "KnownBugs::unguarded")]
    pub known_bugs: KnownBugs,
    /// What it is doing.
    pub phase: Phase,
    /// When it first started, in seconds since 1970.
    pub started: u64,
    /// When this was written.
    pub updated: u64,
    /// For how long it has fuzzed. Every other `seconds` is on this clock.
    pub seconds: f64,
    /// The counts, which JSON has beside the other fields.
    #[serde(flatten)]
    pub counts: Counts,
    /// The bugs that its crashes hit, in order of discovery.
    pub found: Vec<Find>,
    /// Each of the fuzzer's instances.
    pub instances: Vec<Lane>,
    /// The model in use.
    pub model: Option<ModelSummary>,
    /// Whether a training is under way.
    pub is_training: bool,
    /// Whether someone has asked for a switch that it has not made yet.
    #[serde(default)]
    pub is_switch_asked: bool,
    /// Why there is no model in use, if the strategy wants one.
    pub unguided: Option<String>,
    /// What keeps it from working as it should.
    pub problem: Option<String>,
    /// The latest switch.
    pub last_switch: Option<Switch>,
}

/// What a campaign is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    /// The fuzzer runs.
    Fuzzing,
    /// The fuzzer has stopped, and its last crashes are being triaged.
    Finishing,
    /// The process that steers it is there, and has not reported for a while.
    Stalled,
    /// Nothing.
    Stopped,
}

/// A campaign in numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// Runs of the target by the fuzzer.
    pub executions: u64,
    /// Their recent rate.
    pub executions_per_second: f64,
    /// Entries in the instances' queues.
    pub queue: u64,
    /// Those that the model in use has scored.
    pub measured: u64,
    /// Different inputs that the fuzzer saved as crashes.
    pub crashes: u64,
    /// Those that wait for triage.
    pub pending: u64,
    /// Those that did not crash the target's own build.
    pub unreproduced: u64,
    /// The bugs that the others hit.
    pub bugs: u64,
    /// Trainings that gave a model, whether or not it was put to use.
    pub trainings: u64,
    /// Times that the fuzzer passed over an entry because it was told to.
    pub vetoes: u64,
    /// Changes of event set.
    pub switches: u64,
    /// The bugs whose guards the target has.
    pub guards: u64,
    /// Times that a guard skipped a run or cured a value.
    pub guarded: u64,
    /// The share of the queue that the gate wants, if the gate is shut.
    pub acceptance: Option<f64>,
}

/// A crash that the fuzzer saved.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Saved {
    pub crash: CrashId,
    /// In seconds since 1970.
    pub time: u64,
    /// On the campaign's clock.
    pub seconds: f64,
}

/// The first crash of a bug.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Find {
    /// The bug.
    pub id: BugId,
    /// What is wrong, in one line.
    pub title: String,
    /// The crash.
    pub crash: CrashId,
    /// When the fuzzer saved it, in seconds since 1970.
    pub time: u64,
    /// When, on the campaign's clock.
    pub seconds: f64,
}

/// One instance of the fuzzer, and its gate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Instance")]
#[non_exhaustive]
pub struct Lane {
    /// Its folder's name.
    pub name: String,
    /// The campaign's strategy, or its share of a portfolio.
    pub strategy: Strategy,
    /// What its gate does. With none the gate is open.
    pub stance: Option<Stance>,
    /// The entries in its queue.
    pub queue: u64,
    /// Those that are unwanted.
    pub vetoed: u64,
    /// Those that only the floor keeps wanted.
    pub floored: u64,
    /// Those that get less effort because their offspring only hit known bugs.
    pub damped: u64,
    /// Whether it reports that it is acting on the gate's verdicts.
    pub is_steered: bool,
    /// Differs each time that it starts.
    pub run: String,
    /// Its executions in this run.
    pub executions: u64,
    /// Those of its earlier runs, by its own count.
    #[serde(default)]
    pub resumed_at: Option<u64>,
    /// Its vetoes in this run.
    pub vetoes: u64,
}

/// A model, without its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Model")]
#[non_exhaustive]
pub struct ModelSummary {
    /// When it was trained, in seconds since 1970.
    pub trained: u64,
    /// How many crashes it learnt from.
    pub crashes: u64,
    /// And how many clean inputs.
    pub clean: u64,
    /// Its event sets, the best first.
    pub sets: Vec<SetSummary>,
    /// The events that selection scored highest, the best first.
    pub scores: Vec<EventScore>,
}

/// One event set of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "EventSet")]
#[non_exhaustive]
pub struct SetSummary {
    /// Which it is.
    pub rank: Rank,
    /// Its four events.
    pub events: Vec<EventScore>,
    /// The crashing class's, cross-validated on balanced sets.
    pub f_measure: f64,
    /// Whether that is high enough to steer by.
    pub usable: bool,
}

/// An event, and how well it tells crashes from clean runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct EventScore {
    /// Its name in the catalogue.
    pub name: String,
    /// What counts it. Any source but `hardware` is a stand-in for the CPU's counters.
    pub source: String,
    /// How often selection chose it, from 0 to 1.
    pub score: f64,
}

/// A change of event set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Switch {
    /// Counted from 1.
    pub number: u64,
    /// When, in seconds since 1970.
    pub time: u64,
    /// When, on the campaign's clock.
    pub seconds: f64,
    /// `stalled`, `repeats` or `asked`.
    pub trigger: String,
    /// Why, in words.
    pub reason: String,
    /// What each instance's gate does from then on.
    pub stances: Vec<Option<Stance>>,
}

/// A training, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Training {
    /// Counted from 1.
    pub number: u64,
    /// When it ended, in seconds since 1970.
    pub time: u64,
    /// When it ended, on the campaign's clock.
    pub seconds: f64,
    /// How many seconds it took.
    pub took: f64,
    /// Why it was started.
    pub reason: String,
    /// That of each of the new model's sets.
    pub f_measures: Vec<f64>,
    /// Whether the model was put to use.
    pub adopted: bool,
    /// Why, or why not.
    pub outcome: String,
}

impl Status {
    /// Why it cannot be asked to switch, unless it can.
    pub fn bar_to_switching(&self) -> Option<String> {
        let strategy = self.strategy;
        if self.phase == Phase::Stalled {
            Some("the campaign is stalled; let the process that steers it go on".to_owned())
        } else if self.phase != Phase::Fuzzing {
            Some("the campaign is not fuzzing; resume it first".to_owned())
        } else if !strategy.switches() {
            Some(format!(
                "strategy {strategy} has nothing to switch to; 3-a, 3-b and portfolio do"
            ))
        } else if self.model.is_none() {
            Some("there is no model yet, and so no event set; wait for a training".to_owned())
        } else {
            None
        }
    }

    /// Whoever wrote this may have died or got stuck since, with no chance to say so.
    pub(super) fn correct_phase(&mut self, is_steered: bool) {
        if !is_steered {
            self.stop();
        } else if now() > self.updated.saturating_add(LONGEST_SILENCE.as_secs()) {
            self.stop();
            self.phase = Phase::Stalled;
        }
    }

    pub(super) fn stop(&mut self) {
        self.phase = Phase::Stopped;
        self.is_training = false;
        self.counts.executions_per_second = 0.0;
    }
}

impl SetSummary {
    /// Where its counts come from, such as `software and edge-map stand-ins`.
    pub fn sources(&self) -> String {
        const HARDWARE: &str = "hardware";
        let all = || self.events.iter().map(|event| &*event.source);
        let has_hardware = all().any(|it| it == HARDWARE);
        let sources = Vec::from_iter(all().filter(|it| *it != HARDWARE).sorted().dedup());
        let stand_ins = match &sources[..] {
            [] => return "hardware counters".to_owned(),
            [only] => format!("{only} stand-ins"),
            [others @ .., last] => format!("{} and {last} stand-ins", others.join(", ")),
        };
        match has_hardware {
            true => format!("hardware counters, with {stand_ins}"),
            false => stand_ins,
        }
    }
}

/// A time on a campaign's clock, as records have it.
pub(super) fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_is_never_called_a_hardware_counter() {
        let words = |sources: [&str; 4]| {
            let event = |source: &str| EventScore {
                name: String::new(),
                source: source.to_owned(),
                score: 1.0,
            };
            let set = SetSummary {
                rank: Rank::Best,
                events: sources.map(event).into(),
                f_measure: 1.0,
                usable: true,
            };
            set.sources()
        };
        assert_eq!(words(["hardware"; 4]), "hardware counters");
        assert_eq!(words(["edge-map"; 4]), "edge-map stand-ins");
        assert_eq!(
            words(["software", "edge-map", "breakpoint", "software"]),
            "breakpoint, edge-map and software stand-ins"
        );
        assert_eq!(
            words(["hardware", "software", "hardware", "hardware"]),
            "hardware counters, with software stand-ins"
        );
    }
}
