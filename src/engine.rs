//! Which engine replays crashes, going by what was asked for and what this machine allows.

use crate::failure::Failure;
use rootward_replay::Capabilities;
use rootward_service::Engine;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Choice {
    Auto,
    Native,
    Rr,
}

/// An engine that is asked for by name is used or refused, never swapped.
pub fn choose(choice: Choice, machine: &Capabilities) -> Result<Engine, Failure> {
    let why = match choice {
        Choice::Auto => "the only one in this version",
        Choice::Native => "as asked",
        Choice::Rr => {
            return Err(Failure::new(
                "this version of Rootward has no rr engine; use --engine native, or leave the option out",
            ));
        }
    };
    let native = |has_watchpoints, how: &str| Engine {
        name: "native",
        reason: format!("{why}; {how}"),
        has_watchpoints,
    };
    Ok(
        match (
            &machine.ptrace,
            &machine.perf_breakpoints,
            &machine.debug_registers,
        ) {
            (Ok(()), Ok(()), _) => native(true, "watchpoints through perf events"),
            (Ok(()), Err(_), Ok(())) => native(
                true,
                "watchpoints through ptrace, as perf events are denied",
            ),
            (Err(reason), ..) | (.., Err(reason)) if choice == Choice::Native => {
                return Err(Failure::new(format!(
                    "the native engine cannot work here: {reason}"
                )));
            }
            (Ok(()), Err(_), Err(_)) => native(false, "this machine has no hardware watchpoints"),
            (Err(reason), ..) => Engine {
                name: "none",
                reason: reason.clone(),
                has_watchpoints: false,
            },
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(
        choice: Choice,
        [ptrace, perf, registers]: [bool; 3],
    ) -> Option<(&'static str, bool)> {
        let probe = |works: bool| works.then_some(()).ok_or_else(|| "denied".to_owned());
        let machine = Capabilities {
            ptrace: probe(ptrace),
            perf_breakpoints: probe(perf),
            debug_registers: probe(registers),
            fixed_layout: Ok(()),
        };
        let engine = choose(choice, &machine).ok()?;
        Some((engine.name, engine.has_watchpoints))
    }

    #[test]
    fn auto_makes_do_with_what_there_is() {
        assert_eq!(
            chosen(Choice::Auto, [true, false, true]),
            Some(("native", true))
        );
        assert_eq!(
            chosen(Choice::Auto, [true, false, false]),
            Some(("native", false))
        );
        assert_eq!(
            chosen(Choice::Auto, [false, true, false]),
            Some(("none", false))
        );
    }

    #[test]
    fn an_engine_asked_for_by_name_works_or_is_refused() {
        assert_eq!(
            chosen(Choice::Native, [true, true, false]),
            Some(("native", true))
        );
        assert_eq!(chosen(Choice::Native, [true, false, false]), None);
        assert_eq!(chosen(Choice::Native, [false, true, true]), None);
        assert_eq!(chosen(Choice::Rr, [true, true, true]), None);
    }
}
