//! A comparison's folder: its conditions, and each trial that has finished.

use super::Error;
use crate::{KnownBugs, Strategy};
use itertools::iproduct;
use nix::fcntl::{Flock, FlockArg};
use rootward_fuzzer_bridge::Plan;
use rootward_service::Definition;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io, iter};
use strum::VariantArray;

/// The most trials in one arm. It keeps the exact rank test quick.
pub const MAX_TRIALS: u32 = 50;
const SCHEMA: u32 = 1;
const CONDITIONS_FILE: &str = "conditions.json";
pub(super) const DRAFT: &str = "draft";
const TRIAL_FILE: &str = "trial.json";

/// One way of fuzzing that is compared with the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arm {
    /// The plain fuzzer, with no hook.
    Unguided,
    /// A campaign that starts knowing nothing.
    Guided(Strategy, KnownBugs),
    /// A campaign that starts with a model, which may have seen the bugs.
    Pretrained(Strategy, KnownBugs),
}

impl Arm {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let ways = iproduct!(Strategy::ALL, KnownBugs::VARIANTS);
        let guided = ways.clone().map(|(it, known)| Self::Guided(*it, *known));
        let pretrained = ways.map(|(it, known)| Self::Pretrained(*it, *known));
        iter::once(Self::Unguided).chain(guided).chain(pretrained)
    }

    /// A name leaves out what the target does about known bugs where that is the `usual`.
    fn name(self, usual: KnownBugs) -> String {
        let (Self::Guided(strategy, known) | Self::Pretrained(strategy, known)) = self else {
            return "unguided".to_owned();
        };
        let mut name = strategy.to_string();
        name.extend((known != usual).then(|| format!("+{known}")));
        name.extend(matches!(self, Self::Pretrained(..)).then_some("+pretrained"));
        name
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name(KnownBugs::default()))
    }
}

/// What all of a comparison's trials have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Conditions {
    pub(super) seconds: f64,
    program: String,
    seeds: String,
    args: Vec<String>,
    fuzzer_options: Vec<String>,
    campaign_options: Vec<String>,
    /// The builds and run options of triage, whose cost guided trials pay.
    triage: Option<String>,
    /// What the names of its trials' folders leave out. A folder that does not say had no guards.
    #[serde(default = "KnownBugs::unguarded")]
    usual_known_bugs: KnownBugs,
}

impl Conditions {
    /// The program and the seeds count by their content, so they may be moved.
    pub fn new(
        plan: &Plan,
        duration: Duration,
        campaign_options: &[String],
    ) -> Result<Self, Error> {
        let text = |word: &dyn AsRef<OsStr>| word.as_ref().to_string_lossy().into_owned();
        Ok(Self {
            seconds: duration.as_secs_f64(),
            program: digest(&[plan.program_file()?])?,
            seeds: digest(&plan.seed_files()?)?,
            args: plan.args.iter().map(|word| text(word)).collect(),
            fuzzer_options: plan.options.iter().map(|word| text(word)).collect(),
            campaign_options: campaign_options.into(),
            triage: None,
            usual_known_bugs: KnownBugs::default(),
        })
    }

    /// Adds how crashes are triaged.
    pub fn triaging(self, target: &Definition) -> Result<Self, Error> {
        let programs = (target.command.iter().map(|it| &it.program)).chain(&target.asan);
        let builds = digest(&Vec::from_iter(programs.map(|it| it.path().into())))?;
        let triage = Some(format!("{builds} {}", serde_json::json!(target.options)));
        Ok(Self { triage, ..self })
    }

    fn difference(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (self.seconds != other.seconds, "--duration"),
            (self.program != other.program, "build of the target"),
            (self.seeds != other.seeds, "set of seeds"),
            (self.args != other.args, "command line of the target"),
            (self.fuzzer_options != other.fuzzer_options, "--afl-arg"),
            (
                self.campaign_options != other.campaign_options,
                "--switch-after",
            ),
            (
                self.triage.is_some() && self.triage != other.triage,
                "--triage-on or run option",
            ),
        ];
        let first = differences.into_iter().find(|(differs, _)| *differs);
        first.map(|(_, what)| what)
    }
}

fn digest(files: &[PathBuf]) -> Result<String, Error> {
    let mut digests = Vec::new();
    for path in files {
        let mut hasher = blake3::Hasher::new();
        let read = File::open(path).and_then(|file| hasher.update_reader(file).map(drop));
        read.map_err(Error::at(path))?;
        digests.push(*hasher.finalize().as_bytes());
    }
    digests.sort_unstable();
    Ok(blake3::hash(digests.as_flattened()).to_string())
}

/// What one trial did in its time. Times are seconds from its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// Paths from the trial's folder.
    pub crashes: Vec<(PathBuf, f64)>,
    /// When each entry of the longest queue was found.
    pub paths: Vec<f64>,
    pub executions: u64,
    pub cpu_seconds: f64,
    #[serde(flatten)]
    pub steering: Steering,
}

/// The part of a campaign's last line that shows whether it steered at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Steering {
    pub trainings: u64,
    pub vetoes: u64,
    pub switches: u64,
}

/// A trial that ran for its whole time.
#[derive(Clone, Debug)]
pub struct Trial {
    pub(super) arm: Arm,
    pub(super) folder: PathBuf,
    pub(super) outcome: Outcome,
}

impl Trial {
    /// Each crash that came in time, and after how many seconds.
    pub fn crashes(&self) -> impl Iterator<Item = (PathBuf, f64)> {
        let crashes = self.outcome.crashes.iter();
        crashes.map(|(path, seconds)| (self.folder.join(path), *seconds))
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    schema: u32,
    #[serde(flatten)]
    record: T,
}

/// A comparison's folder, which one process has at a time.
#[derive(Debug)]
pub struct ResultsFolder {
    folder: PathBuf,
    pub(super) conditions: Conditions,
    _lock: Flock<File>,
}

impl ResultsFolder {
    /// Makes the folder, or takes it up again. Conditions are fixed once a trial has finished.
    pub fn open(folder: &Path, conditions: Conditions) -> Result<Self, Error> {
        let opened = fs::create_dir_all(folder).and_then(|()| File::open(folder));
        let lock = Flock::lock(
            opened.map_err(Error::at(folder))?,
            FlockArg::LockExclusiveNonblock,
        );
        let mut results = Self {
            folder: folder.into(),
            conditions,
            _lock: lock.map_err(|_| Error::InUse(folder.into()))?,
        };
        let path = folder.join(CONDITIONS_FILE);
        let _ = fs::remove_file(path.with_extension(DRAFT));
        let old = read::<Conditions>(&path)?;
        if let Some(old) = &old {
            results.conditions.usual_known_bugs = old.usual_known_bugs;
        }
        match old {
            None if fs::read_dir(folder).is_ok_and(|mut files| files.next().is_some()) => {
                return Err(Error::NotAComparison(folder.into()));
            }
            Some(old) if !results.trials()?.is_empty() => {
                if let Some(what) = old.difference(&results.conditions) {
                    return Err(Error::OtherConditions(folder.into(), what));
                }
            }
            _ => write(&path, &results.conditions)?,
        }
        Ok(results)
    }

    /// Every finished trial, arm by arm, with unguided first.
    pub fn trials(&self) -> Result<Vec<Trial>, Error> {
        let all = Arm::all().flat_map(|arm| (1..=MAX_TRIALS).map(move |number| (arm, number)));
        let trials = all.map(|(arm, number)| self.trial(arm, number));
        trials.filter_map(Result::transpose).collect()
    }

    pub(super) fn trial(&self, arm: Arm, number: u32) -> Result<Option<Trial>, Error> {
        let folder = self.trial_folder(arm, number);
        let outcome = read(&folder.join(TRIAL_FILE))?;
        Ok(outcome.map(|outcome| Trial {
            arm,
            folder,
            outcome,
        }))
    }

    pub(super) fn trial_folder(&self, arm: Arm, number: u32) -> PathBuf {
        let name = arm.name(self.conditions.usual_known_bugs);
        self.folder.join(format!("trials/{name}.{number}"))
    }

    /// Empties the folder of a trial that has not finished, since half a trial cannot be resumed fairly.
    pub(super) fn begin(&self, arm: Arm, number: u32) -> Result<PathBuf, Error> {
        let folder = self.trial_folder(arm, number);
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(Error::at(&folder))?;
        }
        fs::create_dir_all(&folder).map_err(Error::at(&folder))?;
        Ok(folder)
    }

    pub(super) fn finish(&self, folder: &Path, outcome: &Outcome) -> Result<(), Error> {
        write(&folder.join(TRIAL_FILE), outcome)
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Error> {
    let text = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.map_err(Error::at(path))?,
    };
    match serde_json::from_slice(&text) {
        Ok(Versioned {
            schema: SCHEMA,
            record,
        }) => Ok(Some(record)),
        _ => Err(Error::Unreadable(path.into())),
    }
}

fn write(path: &Path, record: &impl Serialize) -> Result<(), Error> {
    let draft = path.with_extension(DRAFT);
    let write = || {
        let mut text = serde_json::to_vec(&Versioned {
            schema: SCHEMA,
            record,
        })?;
        text.push(b'\n');
        fs::write(&draft, text)?;
        File::open(&draft)?.sync_all()?;
        fs::rename(&draft, path)
    };
    write().map_err(Error::at(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trials_that_were_stored_without_guards_are_not_taken_for_guarded_ones() {
        let folder = tempfile::tempdir().unwrap();
        let stored = r#"{"schema":1,"seconds":1.0,"program":"p","seeds":"s","args":[],
            "fuzzer_options":[],"campaign_options":[],"triage":null}"#;
        fs::write(folder.path().join(CONDITIONS_FILE), stored).unwrap();
        let trial = folder.path().join("trials/even.1");
        fs::create_dir_all(&trial).unwrap();
        write(&trial.join(TRIAL_FILE), &Outcome::default()).unwrap();

        let conditions = Conditions {
            usual_known_bugs: KnownBugs::Skip,
            ..serde_json::from_str(stored).unwrap()
        };
        let results = ResultsFolder::open(folder.path(), conditions).unwrap();
        let arms = Vec::from_iter(results.trials().unwrap().iter().map(|it| it.arm));
        assert_eq!(arms, [Arm::Guided(Strategy::Even, KnownBugs::Crash)]);
        let guarded = results.trial_folder(Arm::Guided(Strategy::Even, KnownBugs::Skip), 1);
        assert!(guarded.ends_with("even+skip.1"));
    }
}
