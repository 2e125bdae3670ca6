//! One attached fuzzing run: its crashes go to triage, and what that teaches goes back as weights.
//! `docs/fuzzing.md` is the manual.
//!
//! One thread [steps](Campaign::step) a campaign, and never runs the target: the `measurer` and
//! training have threads of their own. All that others see of it is in its [`Journal`].

mod background;
mod clock;
mod crash_tracker;
mod error;
mod finds;
mod guards;
mod guide;
mod host;
mod journal;
mod listing;
mod lock;
mod measurer;
mod records;
mod steered;
mod steps;
mod summary;

pub use error::Error;
pub use host::{HostEvent, announcement_folder, host};
pub use journal::Journal;
pub use listing::{find, list, under_way};
pub use records::{
    Counts, EventScore, Find, Lane, ModelSummary, Phase, SetSummary, Status, Switch, Training,
};

use crate::policy::{KnownBugs, Strategy, Switcher, tuning};
use clock::Clock;
use crash_tracker::CrashTracker;
use guards::Guards;
use guide::Guide;
use nix::fcntl::Flock;
use rootward_fuzzer_bridge::Instance;
use rootward_service::{BugId, Command, Hidden, Queue, TargetName};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use steered::Steered;

/// How a campaign is to steer.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Which entries are wanted.
    pub strategy: Strategy,
    /// How long to go without a crash before a switch.
    pub switch_after: Duration,
    /// Anything but `Crash` needs a target that was started with the guards' library.
    pub known_bugs: KnownBugs,
    /// Whether the fuzzers have every core, so that triage must hold back while they run.
    pub lacks_free_core: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            strategy: Strategy::default(),
            switch_after: tuning::SWITCH_AFTER,
            known_bugs: KnownBugs::Crash,
            lacks_free_core: false,
        }
    }
}

/// Something that happened in a step, and is worth a line in a log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The campaign hit a bug for the first time.
    Found(Find),
    /// A crash showed with a known bug cured.
    Hidden(Hidden),
    /// A training ended.
    Trained(Training),
    /// A stored model was put to use.
    Loaded(ModelSummary),
    /// The event set changed.
    Switched(Switch),
    /// Something has begun to go wrong. The campaign goes on as well as it can.
    Problem(String),
}

/// A campaign that this process steers.
pub struct Campaign {
    queue: Arc<Queue>,
    status: Status,
    clock: Clock,
    fuzzers: Vec<Steered>,
    /// The instances as they were stored, for one that is taken on late.
    former_lanes: Vec<Lane>,
    crash_tracker: CrashTracker,
    /// None with `off`, and once the fuzzer has stopped.
    guide: Option<Guide>,
    /// None if known bugs are left to crash.
    guards: Option<Guards>,
    is_pacing: bool,
    switcher: Switcher<BugId>,
    /// What has happened since the last step ended.
    notices: Vec<Notice>,
    /// One that comes and goes is told once.
    last_problem: Option<String>,
    /// When it was resumed, in seconds since 1970.
    resumed: u64,
    saved: Option<Instant>,
    /// The executions at a recent time, for their rate.
    rate_from: Option<(Instant, u64)>,
    pause: Duration,
    _lock: Flock<File>,
}

impl Campaign {
    /// Starts or resumes the campaign of a target in a fuzzer's output folder. `command` is what
    /// the fuzzer runs, if that is known. Its crashes are triaged on the target's own build.
    pub fn open(
        queue: Arc<Queue>,
        target: &TargetName,
        folder: &Path,
        command: Option<Command>,
        settings: Settings,
    ) -> Result<Self, Error> {
        let service = queue.service();
        let folder = (folder.canonicalize()).map_err(|why| Error::Unusable(folder.into(), why))?;
        let id = journal::id_of(target, &folder);
        let _lock =
            lock::take(service.store_path(), &id)?.ok_or_else(|| Error::Taken(folder.clone()))?;
        let (mut fuzzed, is_command_known) = (service.target(target)?, command.is_some());
        if let Some(command) = command {
            fuzzed = service.targets().running(&fuzzed, command)?;
        }
        let program = fuzzed.setup.build.program.path.to_string();
        let guards = (settings.known_bugs != KnownBugs::Crash)
            .then(|| Guards::start(Arc::clone(&queue), fuzzed.clone(), settings.known_bugs));
        if settings.lacks_free_core {
            queue.pace(tuning::REST_PER_TRIAGE);
        }
        // The guide runs it through its fork server, which gives the driver its input in memory.
        fuzzed.setup.build.fuzzing.afl_driver &= !is_command_known;
        let guide = match settings.strategy {
            Strategy::Even | Strategy::Off => None,
            strategy => Some(Guide::new(Arc::clone(&queue), fuzzed, strategy)?),
        };
        let resumed = rootward_service::now();
        let journal = Journal::new(service, target, &id);
        let former = journal.status()?;
        journal.forget_wish()?;
        let mut status = Status {
            id,
            target: target.clone(),
            program,
            folder: folder.to_string_lossy().into_owned(),
            strategy: settings.strategy,
            known_bugs: settings.known_bugs,
            phase: Phase::Fuzzing,
            started: resumed,
            updated: resumed,
            seconds: 0.0,
            counts: Counts::default(),
            found: Vec::new(),
            instances: Vec::new(),
            model: None,
            is_training: false,
            is_switch_asked: false,
            unguided: None,
            problem: None,
            last_switch: None,
        };
        if let Some(former) = former {
            (status.started, status.seconds) = (former.started, former.seconds);
            (status.counts, status.found) = (former.counts, former.found);
            (status.instances, status.last_switch) = (former.instances, former.last_switch);
        }
        let clock = Clock::resume(status.seconds);
        Ok(Self {
            crash_tracker: CrashTracker::new(service, &status)?,
            switcher: Switcher::new(settings.switch_after, clock.now()),
            former_lanes: status.instances.clone(),
            queue,
            status,
            clock,
            fuzzers: Vec::new(),
            guide,
            guards: guards.transpose()?,
            is_pacing: settings.lacks_free_core,
            notices: Vec::new(),
            last_problem: None,
            resumed,
            saved: None,
            rate_from: None,
            pause: Duration::ZERO,
            _lock,
        })
    }

    /// Takes on one of the fuzzer's instances, unless the campaign has it already.
    pub fn add(&mut self, instance: Instance) {
        let is_it = |it: &Steered| it.folder() == instance.folder();
        if !self.fuzzers.iter().any(is_it) {
            let steered = Steered::new(self.fuzzers.len(), instance, &self.former_lanes);
            self.fuzzers.push(steered);
        }
    }

    /// How it stood after the last step.
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// How long to wait before the next step.
    pub fn pause(&self) -> Duration {
        self.pause
    }

    /// Says that the fuzzer has ended. Further steps only see its last crashes through triage.
    pub fn wind_down(&mut self) {
        self.clock.stop();
        self.guide = None;
        if self.is_pacing {
            self.queue.pace(0);
        }
        self.status.stop();
        self.status.phase = Phase::Finishing;
    }

    /// Queues every crash that the fuzzer has saved, and stores how the campaign ended.
    pub fn close(mut self) -> Result<Status, Error> {
        self.wind_down();
        self.look();
        let mut sent = self.follow_triage();
        while sent.is_ok() && self.crash_tracker.has_unsent() {
            sent = self.follow_triage();
        }
        self.status.stop();
        self.take_stock();
        self.save().and(sent)?;
        finds::recount(self.queue.service(), &mut self.status)?;
        Ok(self.status)
    }
}
