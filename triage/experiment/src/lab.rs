//! Runs trials on one build.

use crate::meter::Meter;
use crate::profile::Profile;
use crate::template::Template;
use crate::trial::{Trial, Verdict};
use crate::{Aspect, Reading};
use rootward_finding::Place;
use rootward_runner::{Launch, RUST_PANIC_STATUS};
use rootward_symbols::{AddressSpace, Symbols};
use rootward_timeline::Mapping;
use rootward_tracee::{Pin, Stop, Tracee, program_registers, raw_registers};
use rootward_tracer::library::Role;
use rootward_tracer::{Halt, Hook, Layout, Options, Pool, Run, Translation};
use rootward_x86::{Instruction, Reg, WORD, likely_meaning, truncate};
use rustc_hash::FxHashMap;
use std::io;

/// A stop at a hook costs about as much as this many instructions.
const STEPS_A_STOP: u64 = 5_000;
const MOST_HOOK_STOPS: u64 = 20_000;
/// To read the log of so many instructions costs about as much as another fork.
const SHORT_RUN: u64 = 400_000;

/// What a lab is for.
pub struct Setup<'a> {
    /// The build, and how to run it.
    pub launch: &'a Launch,
    /// Loads its symbols.
    pub symbols: &'a Symbols,
    /// Any input, for the program to start up on.
    pub input: &'a [u8],
    /// Whether a place is in the program's own code.
    pub is_user: &'a dyn Fn(&Place) -> bool,
    /// Saves translating a build's code anew for each lab.
    pub equipment: &'a Pool<Equipment>,
}

/// What a lab has built up for its build's code.
#[derive(Default)]
pub struct Equipment {
    translation: Translation,
    meter: Meter,
    /// By its entry, whether a function is measured.
    is_measured: FxHashMap<u64, bool>,
}

/// What is done differently in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Whenever the reading has the first value, it gets the second.
    Value(i64, i64),
    /// The branch goes the other way, once, after it has run this many times.
    Branch(u64),
}

/// What one trial may use.
#[derive(Clone, Copy)]
struct Allowance {
    steps: u64,
    /// Past these the log is dropped, and instructions are counted by its length.
    read_steps: u64,
    bytes: Option<u64>,
}

impl Allowance {
    fn new(steps: u64, read_steps: u64) -> Self {
        Self {
            steps,
            read_steps,
            bytes: None,
        }
    }
}

/// A build that is ready to be forked for each trial. It stays on the thread that opened it.
pub struct Lab<'a> {
    launch: &'a Launch,
    template: Template,
    space: AddressSpace,
    mappings: Vec<Mapping>,
    layout: Option<Layout>,
    equipment: Equipment,
    pool: &'a Pool<Equipment>,
    is_user: &'a dyn Fn(&Place) -> bool,
    /// What all its trials have cost, in instructions.
    pub steps: u64,
}

impl<'a> Lab<'a> {
    /// Starts the program. This fails for one that hands its input to another process or thread to read.
    pub fn open(setup: &Setup<'a>) -> io::Result<Self> {
        let is_libfuzzer = setup.symbols.has_libfuzzer(&setup.launch.program);
        let template = Template::start(setup.launch, setup.input, is_libfuzzer)?;
        let (mappings, space) = template.address_space(setup.symbols)?;
        let layout = Layout::of(&mappings, ());
        let options = Options {
            is_replay: false,
            halts_at: vec![Role::MemoryReport, Role::UndefinedReport],
        };
        let fresh = || Equipment {
            translation: Translation::new(options),
            ..Equipment::default()
        };
        Ok(Self {
            launch: setup.launch,
            space,
            equipment: setup.equipment.take(layout).unwrap_or_else(fresh),
            pool: setup.equipment,
            layout,
            template,
            mappings,
            is_user: setup.is_user,
            steps: 0,
        })
    }

    /// Runs an input for up to so many instructions. If it passes, its values are kept.
    pub fn observe(&mut self, input: &[u8], most_steps: u64) -> Verdict {
        let verdict = self.trial(input, Allowance::new(most_steps, u64::MAX), None);
        self.equipment.meter.finish(verdict == Verdict::Passed);
        verdict
    }

    /// As [`Self::observe`], for an input that may well fail. Reading values is most of a long
    /// run's cost, so such a run must pass before it is run again for them.
    pub fn explore(&mut self, input: &[u8], most_steps: u64, most_bytes: Option<u64>) -> Verdict {
        let first_step = self.steps;
        let allowance = Allowance {
            bytes: most_bytes,
            ..Allowance::new(most_steps, SHORT_RUN)
        };
        let verdict = self.trial(input, allowance, None);
        let has_passed = verdict == Verdict::Passed;
        let was_read = self.steps - first_step <= SHORT_RUN;
        self.equipment.meter.finish(has_passed && was_read);
        if has_passed && !was_read {
            self.steps = first_step;
            return self.observe(input, most_steps);
        }
        verdict
    }

    /// Whether the values that have been kept include a reading.
    pub fn has_met(&self, reading: Reading) -> bool {
        self.equipment.meter.has_met(reading)
    }

    /// Hands over the values that have been kept since the last call.
    pub fn add_to(&mut self, profile: &mut Profile) {
        self.equipment.meter.add_to(profile);
    }

    /// Runs an input with one thing changed. `Unknown` if the run never came to that thing.
    pub fn change(
        &mut self,
        input: &[u8],
        most_steps: u64,
        reading: Reading,
        change: Change,
    ) -> Verdict {
        let allowance = Allowance::new(most_steps, SHORT_RUN);
        self.trial(input, allowance, Some((reading, change)))
    }

    /// False once a trial has passed the limit on time or memory, which ends the whole program.
    pub fn is_open(&self) -> bool {
        self.template.process.0.breach().is_none()
    }

    fn trial(
        &mut self,
        input: &[u8],
        allowance: Allowance,
        change: Option<(Reading, Change)>,
    ) -> Verdict {
        self.template.process.0.allow(self.launch.limits.time);
        let verdict = self.try_trial(input, allowance, change);
        self.template.process.0.rest();
        let failed = |error: &_| tracing::debug!("a trial failed: {error}");
        verdict.inspect_err(failed).unwrap_or(Verdict::Unknown)
    }

    fn try_trial(
        &mut self,
        input: &[u8],
        allowance: Allowance,
        change: Option<(Reading, Change)>,
    ) -> io::Result<Verdict> {
        let pin = Pin::new();
        pin.iter()
            .for_each(|pin| self.template.tracee.run_on(&pin.here));
        (self.template.arena).update(self.template.tracee, &self.equipment.translation)?;
        let fork = self.template.fork(input)?;
        self.template.process.0.follow(fork.tracee.0);
        let armed = change.and_then(|(reading, _)| hook(reading, &self.mappings));
        let mut run = Run::new(fork.tracee, self.template.arena, armed);
        let mut trial = Trial {
            first: fork.tracee,
            group: self.template.process.0.pid(),
            space: &self.space,
            mappings: &mut self.mappings,
            others: Vec::new(),
            unclaimed: Vec::new(),
            is_first_alive: true,
            has_other_crashed: false,
            room: allowance.bytes,
            calls: 0,
        };
        run.go_to(&self.template.registers)?;
        let (first_step, mut stops, mut is_changed) = (self.steps, 0, false);
        let (mut counted_steps, mut counted_bytes) = (0, 0);
        let verdict = loop {
            run.resume = trial.resume();
            let halt = run.advance(&mut self.equipment.translation, &mut trial)?;
            // A library's template has source, and the user's code may be inlined into it.
            let may_be_users = |entry| {
                self.space
                    .places(entry)
                    .iter()
                    .any(|it| it.file.is_some() || (self.is_user)(it))
            };
            let mut is_wanted = |block: &rootward_tracer::Block| {
                *self
                    .equipment
                    .is_measured
                    .entry(block.function)
                    .or_insert_with(|| block.function == 0 || may_be_users(block.function))
            };
            self.equipment.meter.keep_up(
                &self.equipment.translation,
                trial.mappings,
                &mut is_wanted,
            );
            for record in run.records(&self.equipment.translation) {
                counted_steps += record.instructions.len() as u64;
                if change.is_none() {
                    self.equipment.meter.add(record);
                }
            }
            let steps = if run.drops_log {
                counted_steps * run.logged / counted_bytes
            } else {
                (counted_bytes, run.drops_log) = (run.logged, counted_steps > allowance.read_steps);
                counted_steps
            };
            self.steps = first_step + steps;
            match (halt, change) {
                _ if trial.has_other_crashed => break Verdict::Crashed,
                _ if steps > allowance.steps || stops > MOST_HOOK_STOPS => break Verdict::Unknown,
                (Halt::Routine | Halt::Fault(_) | Halt::BadJump(_), _) => break Verdict::Crashed,
                (Halt::Hook(instruction), Some((reading, change))) => {
                    is_changed |= apply(fork.tracee, &instruction, reading.aspect, change, stops)?;
                    stops += 1;
                }
                (Halt::Other(Stop::Exited(RUST_PANIC_STATUS)), _) => break Verdict::Crashed,
                (Halt::Other(Stop::Exited(_)), _) => break Verdict::Passed,
                (Halt::Other(stop), _) if stop.is_fault() => {
                    break Verdict::Crashed;
                }
                (Halt::Other(Stop::Syscall), _) => break Verdict::TooLarge,
                (Halt::Other(Stop::Signal(_)), _) => run.pass_on(fork.tracee.signal_info()?),
                (Halt::Other(Stop::Spawned), _) => {
                    trial.release_child(fork.tracee, Some(&self.equipment.translation))?
                }
                (Halt::Other(Stop::Killed(_) | Stop::Exec), _) => break Verdict::Unknown,
                _ => {}
            }
        };
        self.steps += stops * STEPS_A_STOP;
        Ok(if change.is_some() && !is_changed {
            Verdict::Unknown
        } else {
            verdict
        })
    }
}

impl Drop for Lab<'_> {
    fn drop(&mut self) {
        self.add_to(&mut Profile::default());
        if !std::thread::panicking() {
            self.pool
                .put(self.layout, std::mem::take(&mut self.equipment));
        }
    }
}

fn hook(reading: Reading, mappings: &[Mapping]) -> Option<Hook> {
    let address = reading.site.address(mappings)?;
    Some(match reading.aspect {
        Aspect::Result => Hook::After(address),
        _ => Hook::Before(address),
    })
}

/// Makes a change at a hook that has been passed `earlier` times, if it is due.
fn apply(
    tracee: Tracee,
    instruction: &Instruction,
    aspect: Aspect,
    change: Change,
    earlier: u64,
) -> io::Result<bool> {
    let raw = tracee.registers()?;
    let mut registers = program_registers(&raw);
    let (bad, good) = match change {
        Change::Value(bad, good) => (bad, good),
        Change::Branch(runs) => {
            let opposite = instruction
                .opposite_flags(registers.flags)
                .filter(|_| runs == earlier);
            registers.flags = opposite.unwrap_or(registers.flags);
            return tracee
                .set_registers(&raw_registers(&registers, &raw))
                .map(|()| opposite.is_some());
        }
    };
    // Other instructions may load it again, so a value in memory is changed there.
    if let (Aspect::Loaded, Some(load)) = (aspect, instruction.load) {
        let (address, size) = (load.address(&registers).unwrap_or(0), load.size.min(WORD));
        let is_due = likely_meaning(tracee.word(address)?, size) == bad;
        if is_due {
            tracee.write(address, &good.to_le_bytes()[..size.into()])?;
        }
        return Ok(is_due);
    }
    let places = match aspect {
        Aspect::Result => Vec::from_iter(instruction.result()),
        _ => [WORD, 4, 1].map(|size| Reg::RESULT.low(size)).into(),
    };
    let holds_it = |it: &&rootward_x86::Slice| {
        likely_meaning(registers.general[it.reg.number()], it.size) == bad
    };
    let Some(place) = places.iter().find(holds_it).copied() else {
        return Ok(false);
    };
    registers.general[place.reg.number()] = truncate(good as u64, place.size);
    tracee
        .set_registers(&raw_registers(&registers, &raw))
        .map(|()| true)
}
