//! What a report says beyond the line: variables, steps, sites, severity and input offsets.

use crate::support::{Bench, Bug, Build, Outcome, Running, Suite};
use std::process::Command;

/// A program, one of its inputs, and the level with a word of the reason.
const SEVERITIES: [(&str, &str, &str, &str); 6] = [
    ("null_store", "cleared-1", "low", "near null"),
    ("division", "rate-1", "low", "division"),
    ("unchecked_index", "colour-1", "medium", "reads"),
    ("unchecked_index", "colour-2", "high", "writes"),
    ("double_free", "rejected-1", "high", "twice"),
    ("bad_call", "forged-1", "critical", "jumps"),
];

/// A program, one of its inputs, and the offsets of the bytes that make the bad value.
const OFFSETS: [(&str, &str, &[u64]); 6] = [
    ("out_parameter", "layer-1", &[1]),
    ("unchecked_index", "colour-1", &[1, 2, 3, 4]),
    ("wild_pointer", "confused-1", &[1, 2, 3, 4]),
    ("division", "rate-1", &[1]),
    ("division", "span-1", &[1, 2]),
    ("null_store", "cleared-1", &[]),
];

pub fn register(suite: &mut Suite) {
    for (program, input, level, word) in SEVERITIES {
        suite.add(
            format!("reports::severity::{program}::{input}"),
            move |bench| {
                let severity = alone(bench, program, input, Build::GCC_O0)?.severity;
                ensure_eq!(severity.level, level);
                ensure!(
                    severity.reason.contains(word),
                    "expected `{word}` in {severity:?}"
                );
                Ok(())
            },
        );
    }
    for (program, input, expected) in OFFSETS {
        for build in [Build::GCC_O0, Build::GCC_O2] {
            let name = format!("reports::offsets::{program}::{input}::{}", build.name);
            suite.add(name, move |bench| {
                let ranges = alone(bench, program, input, build)?.input_offsets;
                let offsets: Vec<_> = ranges.into_iter().flatten().collect();
                ensure_eq!(offsets, expected);
                Ok(())
            });
        }
    }
    tests!(suite, "reports":
        a_bug_is_as_severe_as_its_worst_crash,
        one_stray_write_explains_four_sites,
        steps_lead_from_the_cause_to_the_crash,
        the_text_shows_the_cause_and_a_command_that_crashes,
    );
}

/// The bug that one input makes by itself.
fn alone(bench: &Bench, program: &str, input: &str, build: Build) -> Outcome<Bug> {
    let (_, triage) = bench.prepare(&format!("{program}.c"), build)?;
    let mut report = triage.inputs([format!("inputs/{input}")]).report()?;
    report.only_bug()?;
    Ok(report.bugs.remove(0))
}

fn a_bug_is_as_severe_as_its_worst_crash(bench: &Bench) -> Outcome {
    let report = bench
        .prepare("unchecked_index.c", Build::GCC_O0)?
        .1
        .report()?;
    ensure_eq!(report.bug_of("colour-1")?.severity.level, "high");
    Ok(())
}

fn one_stray_write_explains_four_sites(bench: &Bench) -> Outcome {
    let report = bench.prepare("stray_write.c", Build::GCC_O0)?.1.report()?;
    ensure_eq!(report.only_bug()?.sites.len(), 4);
    Ok(())
}

fn steps_lead_from_the_cause_to_the_crash(bench: &Bench) -> Outcome {
    let bug = alone(bench, "null_through_calls", "detached-1", Build::GCC_O0)?;
    ensure_eq!(bug.cause.variables, ["paragraph->style"]);
    let ends = [bug.steps.first(), bug.steps.last()].map(|step| {
        let step = step?;
        Some((step.place.function.as_deref()?, &*step.evidence))
    });
    ensure_eq!(ends, [Some(("detach", "replay")), Some(("weigh", "fault"))]);
    Ok(())
}

fn the_text_shows_the_cause_and_a_command_that_crashes(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("null_store.c", Build::GCC_O0)?;
    let triage = triage.store("store");
    let (text, report) = (triage.text()?, triage.report()?);
    let bug = report.only_bug()?;
    let place = format!("null_store.c:{}", program.line_of("// cause:")?);
    for part in [
        &bug.title,
        &place,
        "image->pixels = NULL;",
        "3 crashes",
        &bug.reproduce,
    ] {
        ensure!(text.contains(part), "expected `{part}` in\n{text}");
    }
    let script = format!("ulimit -c 0; ({}) >/dev/null; kill -l $?", bug.reproduce);
    let shell = Running::start(bench, Command::new("sh").args(["-c", &script]))?;
    ensure_eq!(shell.finish()?.success()?.trim(), "SEGV");
    Ok(())
}
