//! Runs an input until it crashes under the engine, or has had its chances.

use crate::engine::Engine;
use crate::hooks;
use crate::observation::{Observation, Purpose};
use nix::libc::SIGKILL;
use rootward_finding::{Attempts, Hindrance, Obstacle};
use rootward_runner::{Error, Launch, Limits, Quota, Status};
use rootward_symbols::Symbols;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// The runs that an input gets before it counts as unreproduced.
pub(crate) const MOST_RUNS: u32 = 5;

/// The runs that must all crash before a program that may vary counts as steady.
const STEADY_RUNS: u32 = 3;

/// The last recording of an input that has not crashed comes after this many runs.
const RUNS_BEFORE_RANDOM_LAYOUT: u32 = MOST_RUNS - 1;

/// The statuses with which the dynamic loader and shells say that they could not start a program.
const NOT_STARTED: [i32; 2] = [126, 127];

pub(crate) enum Reproduction {
    Crashed(Box<Reproduced>),
    /// What the input did instead.
    Never(String, Option<Hindrance>),
}

pub(crate) struct Reproduced {
    pub observation: Observation,
    pub attempts: Attempts,
    /// Why the crash has no recording, if it has none.
    pub unrecorded: Obstacle,
    /// The engine, if it could run the input at all.
    pub engine: Option<Engine>,
}

pub(crate) fn with_time(launch: &Launch, time: Duration) -> Launch {
    let mut launch = launch.clone();
    launch.limits.time = time;
    launch
}

/// How long the first recording may take. Only a plain run can prove a hang, and a hang should not
/// cost the whole limit twice.
pub(crate) fn glimpse_time(launch: &Launch) -> Duration {
    let limit = launch.limits.time;
    (limit / 4).max(Duration::from_millis(500)).min(limit)
}

pub(crate) struct Trials<'a> {
    engine: Engine,
    purpose: Purpose,
    symbols: &'a Symbols,
    launch: &'a Launch,
    input: &'a [u8],
    started: Instant,
    crashed: u32,
    /// The runs that did not crash, by exit status.
    exits: BTreeMap<i32, u32>,
    /// The last line printed by a run that seems not to have started.
    complaint: Option<String>,
    engine_ran: bool,
    /// Whether the last recording was cut off before the time limit.
    is_owed_recording: bool,
    /// Why there is no use in recording again.
    obstacle: Option<Obstacle>,
}

impl<'a> Trials<'a> {
    pub(crate) fn new(
        (engine, purpose): (Engine, Purpose),
        symbols: &'a Symbols,
        launch: &'a Launch,
        input: &'a [u8],
        obstacle: Option<Obstacle>,
    ) -> Self {
        Self {
            engine,
            purpose,
            symbols,
            launch,
            input,
            started: Instant::now(),
            crashed: 0,
            exits: BTreeMap::new(),
            complaint: None,
            engine_ran: false,
            is_owed_recording: false,
            obstacle,
        }
    }

    /// Takes turns between recorded and plain runs, since each kind shows crashes that the other hides.
    pub(crate) fn reproduce(mut self, most: u32) -> Result<Reproduction, Error> {
        let mut plain_crash = None;
        loop {
            if let Some(observation) = self.record() {
                self.count_repeats(&observation, most);
                return Ok(self.crashed(observation));
            }
            let is_settled = self.obstacle.is_some() && self.is_steady();
            if self.are_spent(most) || is_settled {
                break;
            }
            let plain = Observation::plain(self.launch, self.input)?;
            if let (Status::OverQuota(quota), None) = (plain.status, &plain.report) {
                match plain_crash {
                    Some(_) => break,
                    None => return Ok(self.stopped(quota)),
                }
            }
            if let Some(observation) = self.count(plain) {
                if observation.leaked() || observation.hit_limit() {
                    return Ok(self.crashed(observation));
                }
                plain_crash.get_or_insert(observation);
            }
            if self.are_spent(most) && !(plain_crash.is_some() && self.is_owed_recording) {
                break;
            }
        }
        Ok(match plain_crash {
            Some(observation) => self.crashed(observation),
            None => {
                let never_started = self.exits.keys().all(|it| NOT_STARTED.contains(it));
                Reproduction::Never(
                    self.describe_exits(),
                    never_started.then_some(Hindrance::NotStarted),
                )
            }
        })
    }

    fn is_steady(&self) -> bool {
        self.exits.is_empty() && self.crashed >= STEADY_RUNS
    }

    fn runs(&self) -> u32 {
        self.crashed + self.exits.values().sum::<u32>()
    }

    fn are_spent(&self, most: u32) -> bool {
        let is_slow = self.started.elapsed() / 2 > self.launch.limits.time;
        self.runs() >= most || (self.runs() > 1 && is_slow)
    }

    /// Counts a run, and returns it if it crashed.
    fn count(&mut self, observation: Observation) -> Option<Observation> {
        let (Status::Exited(status), false) = (observation.status, observation.crashed()) else {
            self.crashed += 1;
            return Some(observation);
        };
        *self.exits.entry(status).or_default() += 1;
        if NOT_STARTED.contains(&status) {
            let line = observation.output.lines().next_back();
            self.complaint = line.map(|line| line.chars().take(300).collect());
        }
        None
    }

    fn record(&mut self) -> Option<Observation> {
        if self.obstacle.is_some() {
            return None;
        }
        let is_first = self.runs() == 0;
        let time = if is_first {
            glimpse_time(self.launch)
        } else {
            self.launch.limits.time.saturating_mul(2)
        };
        let mut launch = with_time(self.launch, time);
        // With fixed addresses the heap follows the globals, so an overrun of one has no gap to fault in.
        launch.randomises_layout = self.crashed == 0 && self.runs() == RUNS_BEFORE_RANDOM_LAYOUT;
        let recorded = Observation::recorded((self.engine, self.purpose), &launch, self.input);
        // Recording takes time and memory, so only a plain run shows that either runs out. A
        // debugger is given a known crash, and needs its last state.
        let stands = |it: &Observation| match self.purpose {
            Purpose::Triage => !it.ran_out(),
            Purpose::Debugging => it.status != Status::Timeout,
        };
        self.engine_ran |= recorded.is_ok();
        self.is_owed_recording = false;
        match recorded {
            Ok(observation) if observation.status == Status::Signalled(SIGKILL) => {
                self.obstacle = Some(Obstacle::Unrecordable("SIGKILL ends it".to_owned()));
            }
            Ok(mut observation) if stands(&observation) => {
                hooks::see_through(self.symbols, &mut observation);
                return self.count(observation);
            }
            Ok(_) if is_first => self.is_owed_recording = true,
            Ok(_) => self.obstacle = Some(Obstacle::SlowRecording),
            Err(error) => self.obstacle = Some(Obstacle::Unrecordable(error.to_string())),
        }
        None
    }

    /// Finds out with plain runs how often a recorded crash comes, if that is in doubt and cheap.
    fn count_repeats(&mut self, crash: &Observation, most: u32) {
        // Where a handler turns the crash into an exit, that status is all that a plain run shows.
        let disguise = crash
            .exit_status
            .filter(|status| *status != 0 && crash.is_silent());
        self.crashed += disguise.and_then(|it| self.exits.remove(&it)).unwrap_or(0);
        let may_vary = crash.recording.as_ref().is_some_and(|it| it.may_vary());
        let brief = with_time(self.launch, glimpse_time(self.launch));
        let is_cheap = self.started.elapsed() < brief.limits.time;
        if crash.hit_limit() || !is_cheap || (!may_vary && self.exits.is_empty()) {
            return;
        }
        while !self.are_spent(most) && !self.is_steady() {
            let Ok(repeat) = Observation::plain(&brief, self.input) else {
                return;
            };
            match repeat.status {
                status if status.is_cut_off() => return,
                Status::Exited(status) if Some(status) == disguise => self.crashed += 1,
                // The crash ended with this status too, so such a run shows nothing.
                Status::Exited(0) if crash.exit_status == Some(0) && crash.is_silent() => return,
                _ => drop(self.count(repeat)),
            }
        }
    }

    fn crashed(mut self, observation: Observation) -> Reproduction {
        let unrecorded = if observation.leaked() {
            // The recorded runs had no way to see it.
            self.exits.clear();
            Obstacle::LeakCheck
        } else {
            self.obstacle.take().unwrap_or(Obstacle::OnlyPlainRuns)
        };
        Reproduction::Crashed(Box::new(Reproduced {
            observation,
            attempts: Attempts {
                crashed: self.crashed,
                runs: self.runs(),
            },
            unrecorded,
            engine: self.engine_ran.then_some(self.engine),
        }))
    }

    fn stopped(&self, quota: Quota) -> Reproduction {
        let Limits {
            disk, processes, ..
        } = self.launch.limits;
        let reason = match quota {
            Quota::Disk => format!(
                "was stopped for writing over {} MiB; allow more with --disk",
                disk >> 20
            ),
            Quota::Processes => format!(
                "was stopped for having over {processes} processes, or too many threads; \
                 allow more with --processes"
            ),
        };
        Reproduction::Never(reason, Some(Hindrance::Stopped))
    }

    fn describe_exits(&self) -> String {
        let runs = self.runs();
        let describe = |(status, count)| format!("status {status} in {count} of {runs} runs");
        let exits: Vec<_> = self.exits.iter().map(describe).collect();
        let exits = exits.join(" and ");
        match &self.complaint {
            Some(complaint) => format!("exited with {exits}: {complaint}"),
            None => format!("exited with {exits}"),
        }
    }
}
