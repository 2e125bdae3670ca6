//! Which engine replays crashes, going by what was asked for and what this machine allows.

use crate::failure::Failure;
use crate::terminal;
use rootward_examiner::Engine::{Native, Rr as ByRr};
use rootward_examiner::Examiner;
use rootward_finding::{Finding, NO_ENGINE, Proof, Proposal, Shape};
use rootward_native::Capabilities;
use rootward_rr::{Counters, Rr, Unusable};
use rootward_service::{Engine, Plan, Screen, Screens, Tried};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    Auto,
    Native,
    Rr,
}

impl Choice {
    /// As the command line spells it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Native => "native",
            Self::Rr => "rr",
        }
    }
}

/// An engine as reports describe it, and an examiner that uses it.
pub struct Chosen {
    pub engine: Engine,
    pub examiner: Examiner,
    pub may_use_rr: bool,
}

impl Chosen {
    pub fn examine(&self, plan: &Plan, input: &[u8]) -> Result<Tried, String> {
        let tried = plan.try_input(input, |plan| self.examiner.examine(&plan.job(input)));
        tried.map_err(|error| error.to_string())
    }

    /// The same, but it never turns to another engine.
    pub fn without_second(&self) -> Self {
        Self {
            engine: self.engine.clone(),
            examiner: self.examiner.without_second(),
            may_use_rr: self.may_use_rr,
        }
    }

    /// Says what this machine cannot do, before any target is run.
    pub fn warn_of_limits(&self) {
        if !self.engine.has_watchpoints {
            terminal::warning("no crash can be run backwards here; `rootward doctor` says why");
        }
        terminal::advice::on_sandbox();
    }
}

impl Screens for Chosen {
    fn screen(&self, plan: &Plan) -> Box<dyn Screen + '_> {
        let screen = (self.examiner).screen(&plan.launch, plan.asan.as_ref(), &plan.ignore);
        Box::new(ExaminersScreen(screen))
    }
}

struct ExaminersScreen<'a>(rootward_examiner::Screen<'a>);

impl Screen for ExaminersScreen<'_> {
    fn shape(&mut self, input: &[u8]) -> Option<Shape> {
        self.0.shape(input)
    }

    fn propose(&mut self, input: &[u8], shape: Shape, finding: &Finding) -> Option<Proposal> {
        self.0.propose(input, shape, finding)
    }

    fn shows(&mut self, input: &[u8], shape: Shape, proof: &Proof) -> bool {
        self.0.shows(input, shape, proof)
    }
}

/// An engine that is asked for by name is used or refused, never swapped.
pub fn choose(choice: Choice) -> Result<Chosen, Failure> {
    choose_on(choice, &rootward_native::capabilities())
}

pub fn choose_on(choice: Choice, machine: &Capabilities) -> Result<Chosen, Failure> {
    let (engine, first, second) = match (choice, native_means(machine)) {
        (Choice::Native, Ok(how)) => (working("native", format!("as asked; {how}")), Native, None),
        (Choice::Native, Err(reason)) => {
            let message = format!("the native engine cannot work here: {reason}");
            return Err(Failure::new(message));
        }
        (Choice::Rr, _) => {
            let rr = Rr::with_any_counters()
                .map_err(|unusable| Failure::new(format!("rr cannot work here: {unusable}")))?;
            let reason = format!("as asked; {}", describe(rr));
            (working("rr", reason), ByRr, None)
        }
        // It is the faster, and rr is not even tried until a crash or a bug needs it.
        (Choice::Auto, Ok(how)) => (working("native", how.to_owned()), Native, Some(ByRr)),
        (Choice::Auto, Err(_)) => match Rr::with_any_counters() {
            Ok(rr) => (working("rr", describe(rr)), ByRr, Some(Native)),
            Err(unusable) => (without_either(unusable, machine), Native, None),
        },
    };
    Ok(Chosen {
        engine,
        examiner: Examiner::with_engines(first, second),
        may_use_rr: choice != Choice::Native,
    })
}

pub fn describe(rr: &Rr) -> String {
    let counters = match rr.counters() {
        Counters::Hardware => "hardware",
        Counters::Software => "software",
    };
    format!("rr {} records with {counters} counters", rr.version())
}

fn working(name: &'static str, reason: String) -> Engine {
    Engine {
        name,
        reason,
        has_watchpoints: true,
    }
}

/// How the native engine sets watchpoints, or why it cannot.
fn native_means(machine: &Capabilities) -> Result<&'static str, &str> {
    match (
        &machine.ptrace,
        &machine.perf_breakpoints,
        &machine.debug_registers,
    ) {
        (Ok(()), Ok(()), _) => Ok("watchpoints through perf events"),
        (Ok(()), Err(_), Ok(())) => Ok("watchpoints through ptrace, as perf events are denied"),
        (Err(reason), ..) | (.., Err(reason)) => Err(reason),
    }
}

fn without_either(rr: &Unusable, machine: &Capabilities) -> Engine {
    let (name, reason) = match &machine.ptrace {
        Ok(()) => (
            "native",
            format!("{}; this machine has no hardware watchpoints", rr.reason),
        ),
        Err(reason) => (NO_ENGINE, reason.clone()),
    };
    Engine {
        name,
        reason,
        has_watchpoints: false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine([ptrace, perf, registers]: [bool; 3]) -> Capabilities {
        let probe = |works: bool| works.then_some(()).ok_or_else(|| "denied".to_owned());
        Capabilities {
            ptrace: probe(ptrace),
            perf_breakpoints: probe(perf),
            debug_registers: probe(registers),
            fixed_layout: Ok(()),
        }
    }

    #[test]
    fn without_rr_auto_makes_do_with_what_there_is() {
        let rr = Unusable {
            reason: "no rr".to_owned(),
            remedy: "install it",
        };
        let chosen = |works| {
            let engine = without_either(&rr, &machine(works));
            (engine.name, engine.has_watchpoints)
        };
        let auto = choose_on(Choice::Auto, &machine([true, false, true])).ok();
        assert_eq!(auto.map(|it| it.engine.name), Some("native"));
        assert_eq!(chosen([true, false, false]), ("native", false));
        assert_eq!(chosen([false, true, false]), ("none", false));
    }

    #[test]
    fn an_engine_asked_for_by_name_works_or_is_refused() {
        let chosen = |works| Some(choose_on(Choice::Native, &machine(works)).ok()?.engine.name);
        assert_eq!(chosen([true, true, false]), Some("native"));
        assert_eq!(chosen([true, false, false]), None);
        assert_eq!(chosen([false, true, true]), None);
    }
}
