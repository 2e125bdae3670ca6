//! The rr engine, wherever an rr can record.

use crate::fuzzer_setups::{has, run};
use crate::lifetime::end_by;
use crate::processes::WRAPPERS;
use crate::support::{
    Bench, Bug, Build, Depth, Outcome, Program, Report, Stop, Suite, Triage, builds_among,
    check_marks, run_tool,
};
use nix::sys::signal::Signal;
use std::path::Path;
use std::process::Command;

/// They crash at the end of a long loop, which rr can leap over only if it counts the branch.
const TIGHT_LOOPS: [&str; 2] = ["loop_bound.c", "size_wrapped.c"];

pub fn register(suite: &mut Suite) {
    for file in Program::faults()
        .into_iter()
        .filter(|file| !file.ends_with(".rs"))
    {
        for build in builds_among(&file, &[Build::GCC_O0, Build::GCC_O2, Build::GCC_ASAN]) {
            let (file, stem) = (file.clone(), file.split('.').next().unwrap_or_default());
            suite.add(
                format!("rr::agrees::{stem}::{}", build.name),
                move |bench| {
                    let is_tight =
                        TIGHT_LOOPS.contains(&&*file) && build.name != Build::GCC_ASAN.name;
                    if require_rr(bench)?.contains("software") && is_tight {
                        let reason = "software counters do not count this program's loop";
                        return Err(Stop::Skip(reason.to_owned()));
                    }
                    agrees_with_native(bench.prepare(&file, build)?.1)
                },
            );
        }
    }
    for name in [
        "forking_parent",
        "late_library",
        "long_loop",
        "much_read",
        "two_threads",
    ] {
        suite.add(format!("rr::traces::{name}"), move |bench| {
            require_rr(bench)?;
            let (program, triage) = bench.prepare(&format!("scenarios/{name}.c"), Build::GCC_O0)?;
            let report = triage.option("--engine", "rr").report()?;
            check_marks(&program, &report, Depth::Traced)?;
            ran_on(&report, "rr")
        });
    }
    for (name, body) in WRAPPERS {
        suite.add(format!("rr::wrapper_script::{name}"), move |bench| {
            require_rr(bench)?;
            let program = Program::load("one_stack.c")?;
            program.write_inputs(bench)?;
            let script = bench.write_executable("wrapper", format!("#!/bin/sh\n{body}\n"))?;
            agrees_with_native(bench.triage(&script).arg(Build::GCC_O0.of(&program)?))
        });
    }
    tests!(suite, "rr":
        auto_loses_nothing_when_rr_dies,
        auto_loses_nothing_when_rr_stalls,
        auto_uses_rr_where_native_diverges,
        a_named_rr_is_not_swapped,
        each_bug_keeps_one_trace,
        nothing_outlives_a_killed_rootward,
    );
}

/// Gives what `doctor` says of an rr that works.
pub fn require_rr(bench: &Bench) -> Outcome<String> {
    let page = bench.rootward(&["doctor"])?;
    let mut rows = page.lines().filter_map(|line| line.split_once("  rr  "));
    match rows.next() {
        Some((verdict, text)) if verdict.trim() == "ok" => Ok(text.to_owned()),
        Some((_, text)) => Err(Stop::Skip(format!("rr cannot record: {}", text.trim()))),
        None => Err(Stop::Fail(format!("doctor says nothing of rr:\n{page}"))),
    }
}

fn agrees_with_native(triage: Triage<'_>) -> Outcome {
    let native = triage.report()?;
    let rr = triage
        .option("--engine", "rr")
        .option("--budget", "100")
        .report()?;
    ensure!(!native.bugs.is_empty(), "expected a bug\n{native}");
    ensure!(
        rr.groups() == native.groups(),
        "native:\n{native}\nrr:\n{rr}"
    );
    for bug in &rr.bugs {
        let verdict = |bug: &Bug| (bug.kind.clone(), bug.cause.place.line, bug.is_traced());
        ensure_eq!(verdict(bug), verdict(native.bug_of(bug.crashes[0].name())?));
    }
    ran_on(&rr, "rr")
}

fn ran_on(report: &Report, engine: &str) -> Outcome {
    for crash in report.bugs.iter().flat_map(|bug| &bug.crashes) {
        ensure_eq!(crash.engine.as_deref(), Some(engine));
    }
    Ok(())
}

/// Triages with an rr that seems to have hardware counters, and passes its trial. In each later
/// replay it is sent a signal as soon as it listens.
fn with_failing_rr<'a>(bench: &'a Bench, signal: &str) -> Outcome<(Program, Triage<'a>)> {
    let mode = if require_rr(bench)?.contains("software") {
        "-W"
    } else {
        ""
    };
    let real = run_tool(Command::new("sh").args(["-c", "command -v rr"]))?;
    let real = real.trim();
    let script = format!(
        r#"#!/bin/sh
case "$*" in record*/much_read*) : >"$5.doomed" ;; esac
if [ "$1" = replay ] && [ -e "$TRACE.doomed" ]; then
    (until grep -q extended-remote "$OUTPUT"; do :; done; kill -{signal} $$) &
fi
exec '{real}' {mode} "$@"
"#
    );
    bench.write_executable("bin/rr", script)?;
    let path = format!(
        "PATH={}:{}",
        bench.path("bin").display(),
        std::env::var("PATH")?
    );
    let (program, triage) = bench.prepare("scenarios/much_read.c", Build::GCC_O0)?;
    // This lets the script into the real rr's folders, wherever it is installed.
    let real = Path::new(real).canonicalize()?;
    let prefix = real.ancestors().nth(2).unwrap_or(&real);
    let opening = format!("LD_LIBRARY_PATH={}", prefix.display());
    Ok((program, triage.through(["env", &path, &opening])))
}

fn auto_loses_nothing_when_rr_dies(bench: &Bench) -> Outcome {
    auto_loses_nothing(bench, "KILL")
}

fn auto_loses_nothing_when_rr_stalls(bench: &Bench) -> Outcome {
    auto_loses_nothing(bench, "STOP")
}

fn auto_loses_nothing(bench: &Bench, signal: &str) -> Outcome {
    let (program, triage) = with_failing_rr(bench, signal)?;
    let (report, said) = run(&triage.option("--engine", "auto"))?;
    check_marks(&program, &report, Depth::Traced)?;
    has(&said, &["1 rr trace for"])?;
    ensure!(!said.contains("same cause"), "a dead rr agrees:\n{said}");
    ran_on(&report, "native")
}

fn auto_uses_rr_where_native_diverges(bench: &Bench) -> Outcome {
    require_rr(bench)?;
    let (program, triage) = bench.prepare("scenarios/shared_memory.c", Build::GCC_O0)?;
    let report = triage.option("--engine", "auto").report()?;
    check_marks(&program, &report, Depth::Traced)?;
    ran_on(&report, "rr")
}

fn a_named_rr_is_not_swapped(bench: &Bench) -> Outcome {
    let (_, triage) = with_failing_rr(bench, "KILL")?;
    let report = triage.option("--engine", "rr").report()?;
    ensure!(!report.bugs.is_empty(), "the crashes were lost\n{report}");
    ensure!(
        !report.bugs.iter().any(Bug::is_traced),
        "another engine ran\n{report}"
    );
    ran_on(&report, "none")
}

fn each_bug_keeps_one_trace(bench: &Bench) -> Outcome {
    require_rr(bench)?;
    let (_, triage) = bench.prepare("null_store.c", Build::GCC_O0)?;
    let without = triage.report()?;
    for engine in ["auto", "rr"] {
        let triage = triage.clone().option("--engine", engine).store(engine);
        let (report, said) = run(&triage)?;
        ensure_eq!(report.groups(), without.groups());
        let traces = bench
            .path(engine)
            .join("traces")
            .join(&report.only_bug()?.id);
        ensure_eq!(traces.read_dir()?.count(), 1);
        if engine == "auto" {
            ran_on(&report, "native")?;
            has(&said, &["rr found the same cause for 1"])?;
            let again = run(&triage)?.1;
            ensure!(!again.contains("Recording"), "it is made anew:\n{again}");
        }
    }
    Ok(())
}

fn nothing_outlives_a_killed_rootward(bench: &Bench) -> Outcome {
    require_rr(bench)?;
    end_by(bench, "rr", |rootward| rootward.signal(Signal::SIGKILL))
}
