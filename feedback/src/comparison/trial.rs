//! Runs the trials that a comparison lacks, one to a core.

use super::results::{Outcome, Steering};
use super::{Arm, Error, MAX_TRIALS, ResultsFolder, cpu};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rootward_fuzzer_bridge::{Fuzzers, Instance, Plan, end_with_this_thread, queues};
use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

const PAUSE: Duration = Duration::from_millis(100);
/// CPU time is read this long before the end, while all of a trial's processes still live.
const LAST_READING: Duration = Duration::from_millis(200);

/// Prepares a guided trial, given its arm, a folder for a fresh store, and the fuzzer's output
/// folder. Returns the campaign's command, whose last line must be that of `fuzz --json`.
pub type Guide<'a> = &'a (dyn Fn(Arm, &Path, &Path) -> Result<Command, String> + Sync);

/// The trials that a comparison should have.
pub struct Schedule<'a> {
    /// What the unguided arm runs. Its output folder is not used.
    pub plan: &'a Plan,
    /// The arms.
    pub arms: &'a [Arm],
    /// How many trials each should have.
    pub trials: u32,
    /// How many to run at once. By default, one on each core.
    pub jobs: Option<NonZeroUsize>,
    /// How to start the other arms.
    pub guide: Guide<'a>,
    /// Is told of each trial as it starts: its name, and about how long the comparison has to go.
    pub on_start: &'a (dyn Fn(&str, Duration) + Sync),
}

/// Runs the trials that `results` lacks. The first failure ends those still running.
pub fn run(results: &ResultsFolder, schedule: &Schedule<'_>) -> Result<(), Error> {
    let mut cores = cpu::cores()?;
    match schedule.jobs.map(NonZeroUsize::get) {
        Some(jobs) if jobs > cores.len() => return Err(Error::TooFewCores(cores.len())),
        Some(jobs) => cores.truncate(jobs),
        None => cores.truncate(thread::available_parallelism().map_or(1, NonZeroUsize::get)),
    }
    let mut lacking = Vec::new();
    for (arm, number) in order(schedule.arms, schedule.trials.min(MAX_TRIALS)) {
        if results.trial(arm, number)?.is_none() {
            lacking.push((arm, number));
        }
    }
    let duration = Duration::from_secs_f64(results.conditions.seconds);
    let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
    let work = |core| {
        cpu::keep_to(core)?;
        while failure.get().is_none() {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(&(arm, number)) = lacking.get(index) else {
                break;
            };
            let trial = Running {
                name: format!("{arm}.{number}"),
                folder: results.begin(arm, number)?,
                core,
                duration,
                failure: &failure,
            };
            let rounds = (lacking.len() - index).div_ceil(cores.len());
            (schedule.on_start)(&trial.name, duration * rounds as u32);
            let outcome = match arm {
                Arm::Unguided => trial.unguided(schedule.plan)?,
                _ => trial.guided(arm, schedule.guide)?,
            };
            results.finish(&trial.folder, &outcome)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        for &core in &cores {
            let (work, failure) = (&work, &failure);
            scope.spawn(move || drop(work(core).map_err(|error| failure.set(error))));
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

/// Arms take turns, each round starting with the next, so that none keeps a core or a time of day.
fn order(arms: &[Arm], trials: u32) -> impl Iterator<Item = (Arm, u32)> + use<> {
    let mut distinct: Vec<_> = Arm::all().filter(|arm| arms.contains(arm)).collect();
    (1..=trials).flat_map(move |number| {
        let round = Vec::from_iter(distinct.iter().map(|&arm| (arm, number)));
        let step = distinct.len().min(1);
        distinct.rotate_left(step);
        round
    })
}

struct Running<'a> {
    name: String,
    folder: PathBuf,
    core: usize,
    duration: Duration,
    failure: &'a OnceLock<Error>,
}

impl Running<'_> {
    fn output(&self) -> PathBuf {
        self.folder.join("out")
    }

    fn unguided(&self, plan: &Plan) -> Result<Outcome, Error> {
        let mut plan = plan.clone();
        (plan.output, plan.has_hook) = (self.output(), false);
        plan.env.push(("AFL_NO_AFFINITY".into(), "1".into()));
        let started = SystemTime::now();
        let mut fuzzers = Fuzzers::start(&plan)?;
        let cpu_seconds = self.watch(|| Ok(fuzzers.poll()?))?;
        fuzzers.stop();
        self.harvest(started, cpu_seconds, Steering::default())
    }

    fn guided(&self, arm: Arm, guide: Guide<'_>) -> Result<Outcome, Error> {
        let command = guide(arm, &self.folder.join("store"), &self.output());
        let mut command = command.map_err(|reason| self.failed(reason))?;
        let [result, log] = ["campaign.json", "campaign.log"].map(|name| self.folder.join(name));
        command.env("AFL_NO_AFFINITY", "1").stdin(Stdio::null());
        command.stdout(File::create(&result).map_err(Error::at(&result))?);
        command.stderr(File::create(&log).map_err(Error::at(&log))?);
        end_with_this_thread(&mut command);

        let started = SystemTime::now();
        let mut campaign = Campaign(command.spawn().map_err(|error| self.failed(error))?);
        let pid = campaign.0.id();
        let mut is_running = || match campaign.0.try_wait().map_err(|error| self.failed(error))? {
            Some(status) if !status.success() => {
                let said = last_line(&log);
                Err(self.failed(format!("{said} ({status}; see {log:?})")))
            }
            status => Ok(status.is_none()),
        };
        let cpu_seconds = self.watch(&mut is_running)?;
        // Triage of what is left would no longer help it, and keep the core from the next trial.
        let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGTERM);
        while is_running()? {
            self.pause(PAUSE)?;
        }
        let steering = serde_json::from_str(&last_line(&result));
        let steering = steering.map_err(|_| Error::Unreadable(result))?;
        self.harvest(started, cpu_seconds, steering)
    }

    /// Waits out the trial's time, and gives the CPU time that it got.
    fn watch(&self, mut is_running: impl FnMut() -> Result<bool, Error>) -> Result<f64, Error> {
        let started = Instant::now();
        let reading = self.duration.saturating_sub(LAST_READING);
        while let Some(left) = reading.checked_sub(started.elapsed()) {
            self.pause(left.min(PAUSE))?;
            if !is_running()? {
                return Err(
                    self.failed("the fuzzer ended early; leave out its own limits, such as -V")
                );
            }
        }
        let cpu_seconds = cpu::seconds_on(self.core);
        self.pause(self.duration.saturating_sub(started.elapsed()))?;
        Ok(cpu_seconds)
    }

    fn pause(&self, time: Duration) -> Result<(), Error> {
        thread::sleep(time);
        match self.failure.get() {
            Some(_) => Err(self.failed("another trial did")),
            None => Ok(()),
        }
    }

    /// Reads the fuzzer's folder. What came after the trial's time does not count.
    fn harvest(
        &self,
        started: SystemTime,
        cpu_seconds: f64,
        steering: Steering,
    ) -> Result<Outcome, Error> {
        let mut outcome = Outcome {
            cpu_seconds,
            steering,
            ..Outcome::default()
        };
        let in_time = |time: Duration| (time <= self.duration).then_some(time.as_secs_f64());
        for queue in queues(&self.output()).map_err(|error| self.failed(error))? {
            for crash in &queue.crashes {
                // The fuzzer's own clock would leave out whatever ran before it started.
                let written = fs::metadata(&crash.path).and_then(|file| file.modified());
                let written = written.map_err(Error::at(&crash.path))?;
                let time = in_time(written.duration_since(started).unwrap_or_default());
                let path = crash
                    .path
                    .strip_prefix(&self.folder)
                    .ok()
                    .map(PathBuf::from);
                outcome.crashes.extend(path.zip(time));
            }
            // Trimming rewrites an entry, so only its name has the time. A synced one has none,
            // and came just after the entry before it.
            let times = queue.entries.iter().scan(Duration::ZERO, |latest, entry| {
                *latest = entry.found_after.unwrap_or_default().max(*latest);
                in_time(*latest)
            });
            let times: Vec<_> = times.collect();
            if times.len() > outcome.paths.len() {
                outcome.paths = times;
            }
        }
        let instances = fs::read_dir(self.output()).into_iter().flatten().flatten();
        let executions = instances.filter_map(|folder| Instance::new(&folder.path()).executions());
        outcome.executions = executions.sum();
        Ok(outcome)
    }

    fn failed(&self, reason: impl ToString) -> Error {
        Error::Trial {
            trial: self.name.clone(),
            reason: reason.to_string(),
        }
    }
}

/// A trial that is given up has nothing to save. Its fuzzers end with it.
struct Campaign(Child);

impl Drop for Campaign {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn last_line(path: &Path) -> String {
    let text = fs::read(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    text.trim_end().lines().last().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{KnownBugs, Strategy};

    #[test]
    fn each_round_has_every_arm_once_and_starts_with_the_next() {
        let guided = Arm::Guided(Strategy::Similar, KnownBugs::default());
        let trials = order(&[guided, Arm::Unguided, guided], 3);
        let names: Vec<_> = trials.map(|(arm, n)| format!("{arm}.{n}")).collect();
        assert_eq!(
            names.join(" "),
            "unguided.1 1-a.1 1-a.2 unguided.2 unguided.3 1-a.3"
        );
    }
}
