//! Which engine replays crashes, going by what was asked for and what this machine allows.

use crate::failure::Failure;
use crate::terminal;
use rootward_examiner::Engine::{Native, Rr as ByRr};
use rootward_examiner::{Examiner, Job};
use rootward_native::Capabilities;
use rootward_rr::{Counters, Rr, Unusable};
use rootward_service::{Engine, Plan, Tried};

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
}

impl Chosen {
    pub fn examine(&self, plan: &Plan, input: &[u8]) -> Result<Tried, String> {
        let tried = plan.try_input(input, |plan| {
            self.examiner.examine(&Job {
                launch: &plan.launch,
                asan: plan.asan.as_ref(),
                input,
                clean: &plan.clean,
                ignore: &plan.ignore,
                budget: plan.budget,
            })
        });
        tried.map_err(|error| error.to_string())
    }

    /// Says what this machine cannot do, before any target is run.
    pub fn warn_of_limits(&self) {
        if !self.engine.has_watchpoints {
            terminal::warning("no crash can be run backwards here; `rootward doctor` says why");
        }
        terminal::advice::on_sandbox();
    }
}

/// An engine that is asked for by name is used or refused, never swapped.
pub fn choose(choice: Choice, machine: &Capabilities) -> Result<Chosen, Failure> {
    let rr = match choice {
        Choice::Auto => Rr::with_hardware_counters(),
        Choice::Rr => Rr::with_any_counters(),
        Choice::Native => {
            let how = native_means(machine).map_err(|reason| {
                Failure::new(format!("the native engine cannot work here: {reason}"))
            })?;
            let engine = working("native", format!("as asked; {how}"));
            return Ok(Chosen {
                engine,
                examiner: Examiner::new(),
            });
        }
    };
    let (engine, first, second) = match (choice, rr) {
        (Choice::Rr, Err(unusable)) => {
            return Err(Failure::new(format!("rr cannot work here: {unusable}")));
        }
        (Choice::Rr, Ok(rr)) => (
            working("rr", format!("as asked; {}", describe(rr))),
            ByRr,
            None,
        ),
        (_, Ok(rr)) => (working("rr", describe(rr)), ByRr, Some(Native)),
        (_, Err(unusable)) => (without_rr(unusable, machine), Native, Some(ByRr)),
    };
    Ok(Chosen {
        engine,
        examiner: Examiner::with_engines(first, second),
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

fn without_rr(rr: &Unusable, machine: &Capabilities) -> Engine {
    let native = |how| working("native", format!("{}; {how}", rr.reason));
    let blind = match native_means(machine) {
        Ok(how) => return native(how),
        Err(_) if machine.ptrace.is_ok() => native("this machine has no hardware watchpoints"),
        Err(reason) => working("none", reason.to_owned()),
    };
    Engine {
        has_watchpoints: false,
        ..blind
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
            let engine = without_rr(&rr, &machine(works));
            (engine.name, engine.has_watchpoints)
        };
        assert_eq!(chosen([true, false, true]), ("native", true));
        assert_eq!(chosen([true, false, false]), ("native", false));
        assert_eq!(chosen([false, true, false]), ("none", false));
    }

    #[test]
    fn an_engine_asked_for_by_name_works_or_is_refused() {
        let chosen = |works| Some(choose(Choice::Native, &machine(works)).ok()?.engine.name);
        assert_eq!(chosen([true, true, false]), Some("native"));
        assert_eq!(chosen([true, false, false]), None);
        assert_eq!(chosen([false, true, true]), None);
    }
}
