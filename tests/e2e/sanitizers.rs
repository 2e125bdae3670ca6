//! Each sanitizer's reports, and an ASan build as the plain build's fallback and witness.

use crate::support::{Bench, Build, Compiler, Depth, Outcome, Suite, check_marks};

const GCC_UBSAN: Build = Build::new("gcc-ubsan", Compiler::Gcc, "-O1 -fsanitize=undefined");
const CLANG_UBSAN: Build = Build::new("clang-ubsan", Compiler::Clang, "-O1 -fsanitize=undefined");
const CLANG_MSAN: Build = Build::new("clang-msan", Compiler::Clang, "-O0 -fsanitize=memory");

const CLANG_ORIGINS: Build = Build::new(
    "clang-msan-origins",
    Compiler::Clang,
    "-O0 -fsanitize=memory -fsanitize-memory-track-origins",
);

const REPORTS: &[(&str, Build, Depth)] = &[
    ("wrapped_leak", Build::GCC_ASAN, Depth::Lines),
    ("wrapped_leak", Build::CLANG_ASAN, Depth::Lines),
    ("wrapped_unset", CLANG_ORIGINS, Depth::Lines),
    ("leak", Build::GCC_ASAN, Depth::Lines),
    ("leak", Build::CLANG_ASAN, Depth::Lines),
    ("undefined", GCC_UBSAN, Depth::Groups),
    ("undefined", CLANG_UBSAN, Depth::Groups),
    ("uninitialized", CLANG_MSAN, Depth::Groups),
];

pub fn register(suite: &mut Suite) {
    for &(name, build, depth) in REPORTS {
        suite.add(
            format!("sanitizers::{name}::{}", build.name),
            move |bench| {
                let (program, triage) = bench.prepare(&format!("scenarios/{name}.c"), build)?;
                check_marks(&program, &triage.report()?, depth)
            },
        );
    }
    for asan in [Build::GCC_ASAN, Build::CLANG_ASAN] {
        let name = asan.name;
        suite.add(format!("sanitizers::fallback::{name}"), move |b| {
            fallback(b, asan)
        });
        suite.add(format!("sanitizers::witness::{name}"), move |b| {
            witness(b, asan)
        });
    }
    tests!(suite, "sanitizers": the_fake_stack_changes_no_cause, an_untraced_report_is_labelled, a_cut_off_report_is_still_a_crash);
}

fn fallback(bench: &Bench, asan: Build) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/quiet_overflow.c", Build::GCC_O0)?;
    let alone = triage.report()?;
    ensure!(
        alone.bugs.is_empty(),
        "the plain build was meant to survive\n{alone}"
    );

    let asan = asan.of(&program)?;
    let report = triage.option("--asan", &asan).report()?;
    check_marks(&program, &report, Depth::Traced)?;
    let command = &report.bug_of("write-1")?.reproduce;
    ensure!(
        command.contains(&*asan.to_string_lossy()),
        "`{command}` would not crash"
    );
    Ok(())
}

fn witness(bench: &Bench, asan: Build) -> Outcome {
    let (program, triage) = bench.prepare("use_after_free.c", Build::GCC_O0)?;
    let alone = triage.report()?;
    let report = triage
        .option("--asan", asan.of(&program)?)
        .store("store")
        .report()?;
    check_marks(&program, &report, Depth::Traced)?;
    ensure_eq!(report.groups(), alone.groups());

    let id = &report.bug_of("expired-1")?.id;
    let shown = bench.rootward(&["show", "--store", "store", "--json", id])?;
    let shown: serde_json::Value = serde_json::from_str(&shown)?;
    let text = shown["ending"]["sanitizer_report"]
        .as_str()
        .unwrap_or_default();
    ensure!(
        text.contains("heap-use-after-free"),
        "ASan's report was not kept: {text:?}"
    );
    Ok(())
}

/// Newer compilers turn it on by themselves.
fn the_fake_stack_changes_no_cause(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("stray_write.c", Build::CLANG_ASAN)?;
    let triage = triage.option("--env", "ASAN_OPTIONS=detect_stack_use_after_return=1");
    check_marks(&program, &triage.report()?, Depth::Traced)
}

fn an_untraced_report_is_labelled(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("use_after_free.c", Build::CLANG_ASAN)?;
    let report = triage.option("--budget", "0.001").report()?;
    for input in program.bugs.iter().flat_map(|bug| &bug.inputs) {
        let bug = report.bug_of(&input.name)?;
        ensure_eq!(
            (&*bug.kind, &*bug.cause.method),
            ("use-after-free", "sanitizer")
        );
        ensure!(
            bug.fallback_reason.is_some(),
            "{bug} does not say why it was not traced"
        );
    }
    Ok(())
}

fn a_cut_off_report_is_still_a_crash(bench: &Bench) -> Outcome {
    let (_, triage) = bench.prepare("scenarios/cut_report.c", Build::GCC_O0)?;
    let lengths: Vec<_> = (0..=u8::MAX).step_by(17).collect();
    for &length in &lengths {
        bench.write(&format!("inputs/{length}"), [length])?;
    }
    let report = triage.report()?;
    lengths
        .iter()
        .try_for_each(|length| report.bug_of(&length.to_string()).map(drop))
}
