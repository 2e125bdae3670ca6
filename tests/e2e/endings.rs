//! However a crash is reported, handled or hidden, it keeps its kind, its place and its steadiness.

use crate::support::Compiler::{Clang, Musl, Rustc};
use crate::support::{Bench, Build, Depth, Outcome, Program, Suite, check_marks, run_tool};
use serde_json::Value;
use std::process::Command;

const RUSTC: Build = Build::new("rustc-O0-unwind", Rustc, "-Cpanic=unwind");
const LIBFUZZER: Build = Build::new("libfuzzer-O0", Clang, "-O0 -fsanitize=fuzzer");
const TRAPS: Build = Build::new(
    "clang-traps",
    Clang,
    "-O0 -fsanitize=undefined -fsanitize-trap=undefined",
);

const MARKED: [(&str, Build); 4] = [
    ("bad_harness.c", LIBFUZZER),
    ("handled.cpp", Build::GCC_O0),
    ("hooked.rs", RUSTC),
    ("fails_in_libc.c", Build::new("musl", Musl, "-O0 -static")),
];

pub fn register(suite: &mut Suite) {
    for (file, build) in MARKED {
        let stem = file.split('.').next().unwrap_or_default();
        suite.add(format!("endings::{stem}::{}", build.name), move |bench| {
            let (program, triage) = bench.prepare(&format!("scenarios/{file}"), build)?;
            let report = triage.report()?;
            let is_steady = report.bugs.iter().all(|bug| bug.flaky_count == 0);
            ensure!(is_steady, "a bug is called flaky in\n{report}");
            check_marks(&program, &report, Depth::Traced)
        });
    }
    tests!(suite, "endings":
        a_trap_names_its_check,
        no_option_of_the_sanitizer_hides_its_report,
        sarif_has_a_place_for_a_crash_that_has_none,
        gdb_opens_in_the_users_frame,
    );
}

fn a_trap_names_its_check(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/trapped.c", TRAPS)?;
    let report = triage.store("store").report()?;
    check_marks(&program, &report, Depth::Groups)?;
    for (input, check) in [("product-1", "multiplication"), ("index-1", "index is out")] {
        let shown = bench.rootward(&["show", "--store=store", &report.bug_of(input)?.id])?;
        ensure!(shown.contains(check), "expected `{check}` in\n{shown}");
    }
    Ok(())
}

fn no_option_of_the_sanitizer_hides_its_report(bench: &Bench) -> Outcome {
    let program = Program::load("scenarios/greedy_block.c")?;
    bench.write("inputs/greedy", "g")?;
    bench.write("inputs/overrun", "o")?;
    let options = "ASAN_OPTIONS=log_path=log:exitcode=0:abort_on_error=0:\
                   stack_trace_format=%n:max_allocation_size_mb=8";
    let build = Build::new(
        "gcc-O0-asan",
        crate::support::Compiler::Gcc,
        "-O0 -fsanitize=address",
    );
    let triage = bench.triage(&build.of(&program)?).option("--env", options);
    let report = triage.option("--budget", "1ms").report()?;
    for (input, kind, code) in [
        ("greedy", "out-of-memory", "malloc("),
        ("overrun", "out-of-bounds", "block[8]"),
    ] {
        let bug = report.bug_of(input)?;
        ensure_eq!(bug.kind, kind);
        ensure_eq!(bug.cause.place.line, Some(program.line_of(code)?));
    }
    Ok(())
}

fn sarif_has_a_place_for_a_crash_that_has_none(bench: &Bench) -> Outcome {
    bench.write("inputs/any", "x\n")?;
    let script = bench.write_executable("killed", "#!/bin/sh\nread -r line\nkill -KILL $$\n")?;
    bench.triage(&script).store("store").report()?;
    let log = bench.rootward(&["export", "--store=store", "killed", "--format=sarif"])?;
    let log: Value = serde_json::from_str(&log)?;
    for pointer in [
        "results/0/locations/0/physicalLocation/artifactLocation/uri",
        "results/0/relatedLocations/0/physicalLocation/artifactLocation/uri",
        "results/0/partialFingerprints/primaryLocationLineHash",
        "tool/driver/rules/0/fullDescription/text",
        "tool/driver/rules/0/help/text",
    ] {
        let text = log.pointer(&format!("/runs/0/{pointer}"));
        let is_given = text
            .and_then(Value::as_str)
            .is_some_and(|it| !it.is_empty());
        ensure!(is_given, "expected {pointer} in\n{log:#}");
    }
    Ok(())
}

fn gdb_opens_in_the_users_frame(bench: &Bench) -> Outcome {
    run_tool(Command::new("gdb").arg("--version"))?;
    let (_, triage) = bench.prepare("scenarios/fails_in_libc.c", Build::GCC_O0)?;
    let report = triage.inputs(["inputs/wide-1"]).store("store").report()?;
    let id = &report.only_bug()?.id;
    let gdb = ["-nx", "-batch", "-ex", "print/c command"];
    let said = bench.rootward(&[&["debug", "--store=store", id, "--"], &gdb[..]].concat())?;
    let is_there = said.contains("// cause: wide") && said.contains("$1 = 119 'w'");
    ensure!(is_there, "gdb said\n{said}");
    Ok(())
}
