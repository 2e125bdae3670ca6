//! Tells in two plain runs whether a crash repeats one that has been analysed.
//!
//! The first run gives the crash's [`Shape`]: its kind of fault and its top frames. Many bugs can
//! share a shape, so it only says which analysed crashes to try. The second run puts the guard of
//! one of those into the program, and the crash is a repeat if curing that value stops it.

mod fuzzing;
mod proposal;
mod site;

pub use fuzzing::{Beyond, FuzzerGuard};

use crate::printed::Symboliser;
use crate::reproduce::glimpse_time;
use crate::user_code::UserCode;
use rootward_experiment::{Direct, End, Fault, Patch, Remains, Run, ticks_in};
use rootward_finding::{Cure, NULL_PAGES, Operand, Proof, Shape};
use rootward_runner::Launch;
use rootward_symbols::Symbols;
use rootward_x86::{Test, Watched};
use site::{Lines, Site};
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

/// The slowest crashes cost the most to analyse, but each hang costs this much more.
const LONGEST_RUN: Duration = Duration::from_secs(2);
/// A fault this near the stack pointer ends a recursion, at any of its lines.
const NEAR_STACK: u64 = 1 << 20;

/// A target's builds, each held ready to fork.
pub struct Screen<'a> {
    target: Build<'a>,
    asan: Option<Build<'a>>,
}

struct Build<'a> {
    symbols: &'a Symbols,
    launch: Launch,
    lines: Lines<'a>,
    direct: Option<Direct>,
    cannot_start: bool,
    patches: HashMap<Cure, Option<Patch>>,
}

impl<'a> Screen<'a> {
    pub(crate) fn new(
        symbols: &'a Symbols,
        launch: &Launch,
        asan: Option<&Launch>,
        ignore: &[String],
    ) -> Self {
        let build = |launch: &Launch| Build {
            symbols,
            launch: launch.clone(),
            lines: Lines::new(UserCode::new(
                ignore,
                Symboliser::new(symbols, &launch.program),
            )),
            direct: None,
            cannot_start: false,
            patches: HashMap::new(),
        };
        Self {
            target: build(launch),
            asan: asan.map(build),
        }
    }

    /// None if the input passes, or its crash is of a kind that only an analysis can place.
    pub fn shape(&mut self, input: &[u8]) -> Option<Shape> {
        let own = self.target.shape(input)?;
        let Some(asan) = &mut self.asan else {
            return own.map(|it| it.0);
        };
        let witness = asan.shape(input)?;
        let key = hash([own, witness].map(|it| it.map(|(shape, _)| shape.key)));
        // An analysis trusts the builds in this order.
        let is_of_asan_build = own.is_none() || witness.is_some_and(|(_, is_report)| is_report);
        let (shape, _) = if is_of_asan_build { witness } else { own }?;
        Some(Shape {
            key,
            is_of_asan_build,
            ..shape
        })
    }

    /// Whether a crash of this shape shows what a precedent of the same key asks.
    pub fn shows(&mut self, input: &[u8], shape: Shape, proof: &Proof) -> bool {
        self.build(shape).shows(input, shape, proof)
    }

    fn build(&mut self, shape: Shape) -> &mut Build<'a> {
        match &mut self.asan {
            Some(asan) if shape.is_of_asan_build => asan,
            _ => &mut self.target,
        }
    }
}

impl Build<'_> {
    fn open(&mut self, input: &[u8]) -> Option<&mut Direct> {
        self.direct.take_if(|it| !it.is_open());
        if self.direct.is_none() && !self.cannot_start {
            let opened = Direct::open(&self.launch, self.symbols, input);
            self.direct = (opened.inspect_err(|why| tracing::debug!("no screening: {why}"))).ok();
            self.cannot_start = self.direct.is_none();
            self.lines.forget();
        }
        self.direct.as_mut()
    }

    fn run(&mut self, input: &[u8], patches: &[&Patch]) -> Option<Run> {
        let most_ticks = ticks_in(glimpse_time(&self.launch).min(LONGEST_RUN));
        Some(self.open(input)?.run(input, patches, most_ticks))
    }

    fn site(&mut self, remains: &Remains) -> Option<Site> {
        self.lines.site(&self.direct.as_ref()?.space, remains)
    }

    /// The unchanged run's crash.
    fn crash(&mut self, input: &[u8]) -> Option<(Remains, Site)> {
        let End::Crashed(remains) = self.run(input, &[])?.end else {
            return None;
        };
        self.site(&remains).map(|site| (remains, site))
    }

    /// With whether ASan reported the crash. The inner `None` is a run that passes.
    fn shape(&mut self, input: &[u8]) -> Option<Option<(Shape, bool)>> {
        let run = self.run(input, &[])?;
        let remains = match &run.end {
            End::Passed => return Some(None),
            End::Crashed(remains) => remains,
            End::RanOn | End::Unknown => return None,
        };
        let (site, null_address) = (self.site(remains)?, null_address(remains));
        let fault = match &remains.fault {
            Fault::Signal {
                address: Some(address),
                stack_pointer,
                ..
            } if address.abs_diff(*stack_pointer) < NEAR_STACK => return None,
            Fault::Signal { number, .. } => hash((number, null_address.is_some())),
            Fault::Reported(label) => hash(label),
        };
        let shape = Shape {
            key: hash((fault, remains.is_write, site.key(), &run.paths)),
            site: site.line(),
            null_address,
            ticks: run.ticks,
            is_of_asan_build: false,
        };
        Some(Some((shape, matches!(remains.fault, Fault::Reported(_)))))
    }

    fn patch(&mut self, input: &[u8], cure: &Cure) -> Option<Patch> {
        if !self.patches.contains_key(cure) {
            let subject = &cure.subject;
            let direct = self.open(input)?;
            let address = subject.offset.wrapping_add(direct.bias(&subject.module)?);
            let file = direct.space.places(address).pop().and_then(|it| it.file);
            let test = Test {
                address: subject.offset,
                watched: match subject.operand {
                    Operand::Loaded => Watched::Loaded,
                    Operand::Result => Watched::Result,
                    Operand::Address => return None,
                },
                size: subject.size,
                bad: cure.bad.clone(),
                good: cure.good,
                may_move_calls: file.is_some_and(|it| it.ends_with(".c")),
            };
            let patch = direct.patch(&subject.module, &test);
            self.patches.insert(cure.clone(), patch);
        }
        self.patches[cure].clone()
    }

    fn shows(&mut self, input: &[u8], shape: Shape, proof: &Proof) -> bool {
        let Some(cure) = proof.cure() else {
            return true;
        };
        // A cured run can be long, and need only get well past the time of its crash.
        let run = (self.patch(input, cure))
            .and_then(|patch| Some(self.open(input)?.run(input, &[&patch], 2 * shape.ticks + 1)));
        let Some(run) = run.filter(|it| it.was_changed) else {
            return false;
        };
        let is_cure = matches!(proof, Proof::Cured(_));
        match run.end {
            End::Passed | End::RanOn => is_cure,
            End::Unknown => false,
            End::Crashed(remains) => self.site(&remains).is_some_and(|site| match proof {
                // Fuzzers' inputs often hold a second bug.
                _ if site.line() != shape.site => is_cure,
                Proof::NullMoved(_) => (shape.null_address)
                    .is_some_and(|it| null_address(&remains) == Some(it + cure.good as u64)),
                _ => matches!(proof, Proof::SameFailure(_)),
            }),
        }
    }
}

fn null_address(remains: &Remains) -> Option<u64> {
    match remains.fault {
        Fault::Signal { address, .. } => address.filter(|it| *it < NULL_PAGES),
        Fault::Reported(_) => None,
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
