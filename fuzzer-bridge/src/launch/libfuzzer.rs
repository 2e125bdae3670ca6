//! One libFuzzer, made to speak the protocol.
//!
//! It has no hook and never forgets an input, so it is steered by what it finds in its corpus
//! folder when it starts. It runs in rounds, each ended by a crash or by a change of verdicts.

mod kept;
mod log;

use super::child::{Child, PAUSE};
use super::{Plan, StartError, make_folder};
use crate::guards::{Preload, format::RETIRED};
use crate::protocol::client::{Client, Dice};
use crate::protocol::report::{Counters, Effort};
use crate::protocol::weights::Weights;
use crate::{PLACEHOLDER, PRELOAD};
use kept::Kept;
use log::Log;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// Bounds the crashes that a shallow bug gives.
const SHORTEST_ROUND: Duration = Duration::from_millis(250);
/// Verdicts end a round only once it is this old, and this many times as old as it took to load.
const STEERED_ROUND: Duration = Duration::from_secs(3);
const ROUND_PER_LOADING: u32 = 20;
/// The floor: at least one entry in so many is loaded.
const FLOOR: usize = 10;
/// libFuzzer counts these in each round, or uses them for something other than fuzzing.
const REFUSED_OPTIONS: [(&str, &str); 7] = [
    ("-fork=", "ask for several instances with --jobs"),
    ("-jobs=", "ask for several instances with --jobs"),
    ("-merge=", "it does not fuzz; run the target by itself"),
    ("-minimize_crash=", "use `rootward minimize`"),
    ("-artifact_prefix=", "crashes go to the output folder"),
    ("-exact_artifact_path=", "crashes go to the output folder"),
    (
        "-max_total_time=",
        "it would start afresh at each crash; use --duration",
    ),
];

pub struct Run {
    plan: Plan,
    instance: PathBuf,
    log: PathBuf,
    kept: Kept,
    guards: Option<Preload>,
    client: Client,
    dice: Dice,
    weights: Option<Weights>,
    counters: Counters,
    efforts: HashMap<u32, Effort>,
}

impl Run {
    pub fn prepare(plan: &Plan, instance: &Path) -> Result<Self, StartError> {
        plan.options.iter().chain(&plan.args).try_for_each(check)?;
        let mut kept = Kept::open(instance);
        let seeds = match plan.seed_files() {
            Err(_) if kept.usable().next().is_some() => Vec::new(),
            seeds => seeds?,
        };
        let log = make_folder(instance)?;
        let opened = kept
            .stock(&seeds)
            .and_then(|()| Client::open(instance, &Counters::default()));
        let client = opened.map_err(StartError::writing(instance))?;
        Ok(Self {
            plan: plan.clone(),
            instance: instance.into(),
            log,
            kept,
            guards: plan.preload(instance)?,
            dice: Dice::new(client.run()),
            client,
            weights: None,
            counters: Counters::default(),
            efforts: HashMap::new(),
        })
    }

    /// Runs it until it ends without a crash, or `stop` is set.
    pub fn keep(mut self, stop: &AtomicBool) -> Result<(), StartError> {
        while !stop.load(Ordering::Relaxed) {
            let started = Instant::now();
            let (log, status) = self.round(stop)?;
            let filed = self.kept.file_finds(log.base_unit.as_deref());
            let filed = filed.map_err(StartError::writing(&self.instance))?;
            // While it loads, only losing the entry that crashed makes the next round differ.
            let can_go_on = filed.has_fault && (log.has_loaded || filed.has_lost_entry);
            match status {
                Some(status) if status.success() => break,
                Some(status) if status.code() == Some(RETIRED.into()) && log.has_loaded => {}
                Some(status) if !can_go_on => return Err(log.explain(status, self.log)),
                _ => thread::sleep(SHORTEST_ROUND.saturating_sub(started.elapsed())),
            }
        }
        Ok(())
    }

    /// Gives the status only if libFuzzer ended by itself.
    fn round(&mut self, stop: &AtomicBool) -> Result<(Log, Option<ExitStatus>), StartError> {
        self.weights = self.client.weights(self.weights.take());
        let withheld = self.draw();
        let loaded = self.load(&withheld);
        loaded.map_err(StartError::writing(&self.instance))?;

        // A copy has another number, so the command is made after it.
        let guards = self.guards.as_ref().map(Preload::try_clone).transpose();
        let guards = guards.map_err(StartError::Spawn)?;
        let command = self.command(guards.as_ref());
        let mut child = Child::start(command, &self.log, Vec::from_iter(guards.map(|it| it.file)))?;
        let (started, earlier) = (Instant::now(), self.counters.executions);
        let (mut log, mut loading) = (Log::default(), Duration::ZERO);
        loop {
            thread::sleep(PAUSE);
            let status = child.status()?;
            if !log.has_loaded {
                loading = started.elapsed();
            }
            let is_ripe = started.elapsed() > STEERED_ROUND.max(loading * ROUND_PER_LOADING);
            let is_over = status.is_some()
                || stop.load(Ordering::Relaxed)
                || (is_ripe && self.is_outdated(&withheld));
            if is_over {
                child.stop();
            }
            log.read(&child.output());
            self.counters.executions = earlier.saturating_add(log.executions);
            self.client.write_counters(&self.counters);
            if is_over {
                return Ok((log, status));
            }
            let kept = self.kept.keep_new_finds(log.base_unit.as_deref());
            kept.map_err(StartError::writing(&self.instance))?;
        }
    }

    /// Picks the entries to leave out of a round.
    fn draw(&mut self) -> BTreeSet<u32> {
        self.counters.generation = self.weights.as_ref().map_or(0, |w| w.generation);
        let Some(weights) = &self.weights else {
            return BTreeSet::new();
        };
        let all: Vec<_> = self.kept.usable().collect();
        let mut refused = all.clone();
        refused.retain(|&id| weights.of(id) <= self.dice.roll());
        let lacking = all.len().div_ceil(FLOOR);
        let lacking = lacking.saturating_sub(all.len() - refused.len());
        if lacking > 0 {
            refused.sort_by_cached_key(|_| self.dice.roll());
            refused.truncate(refused.len() - lacking);
        }
        self.counters.asked += all.len() as u64;
        self.counters.vetoed += refused.len() as u64;
        self.counters.floor_turns += lacking as u64;
        refused.into_iter().collect()
    }

    fn load(&mut self, withheld: &BTreeSet<u32>) -> io::Result<()> {
        let wanted = Vec::from_iter(self.kept.usable().filter(|id| !withheld.contains(id)));
        for &id in &wanted {
            let effort = self.efforts.entry(id).or_default();
            effort.turns += 1;
            self.client.write_effort(id, *effort);
        }
        self.kept.lay_out(&wanted)
    }

    /// Whether another draw could give another corpus.
    fn is_outdated(&mut self, withheld: &BTreeSet<u32>) -> bool {
        self.weights = self.client.weights(self.weights.take());
        let Some(weights) = &self.weights else {
            self.counters.generation = 0;
            return !withheld.is_empty();
        };
        let settled = |id| if withheld.contains(&id) { 0 } else { u8::MAX };
        let is_outdated = self.kept.usable().any(|id| weights.of(id) != settled(id));
        if !is_outdated {
            self.counters.generation = weights.generation;
        }
        is_outdated
    }

    fn command(&self, guards: Option<&Preload>) -> Command {
        let mut prefix = OsString::from("-artifact_prefix=");
        prefix.push(self.kept.artifacts().join(""));
        let mut command = Command::new(&self.plan.program);
        command.envs(self.plan.env.iter().cloned());
        if let Some(guards) = guards {
            let theirs = self.plan.variable(PRELOAD);
            guards.add_to(&mut command, PRELOAD, theirs.as_deref());
        }
        command.arg(prefix).arg("-print_final_stats=1");
        let words = self.plan.options.iter().chain(&self.plan.args);
        command.arg(self.kept.corpus());
        command.args(words.filter(|word| *word != PLACEHOLDER));
        command
    }
}

fn check(word: &OsString) -> Result<(), StartError> {
    let bytes = word.as_bytes();
    let mut refused = REFUSED_OPTIONS.iter();
    let remedy = match refused.find(|(start, _)| bytes.starts_with(start.as_bytes())) {
        Some((_, remedy)) => remedy,
        None if word == PLACEHOLDER || bytes.starts_with(b"--") => return Ok(()),
        None if bytes.starts_with(b"-") && bytes.contains(&b'=') => return Ok(()),
        None => "the target is a libFuzzer, whose options look like -dict=FILE; give seeds with -i",
    };
    let option = format!("{word:?}");
    Err(StartError::Option { option, remedy })
}
