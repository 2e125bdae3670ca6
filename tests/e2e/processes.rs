//! Crashes in threads and in processes other than the one that was started.

use crate::support::{Bench, Build, Depth, Outcome, Program, Suite, check_marks};

/// The target is `$1`.
pub const WRAPPERS: [(&str, &str); 3] = [
    ("exec", r#"exec "$1""#),
    ("child", "date >/dev/null\n\"$1\"\nexit $?"),
    ("pipeline", r#"cat | "$1""#),
];

pub fn register(suite: &mut Suite) {
    for (name, body) in WRAPPERS {
        suite.add(format!("processes::wrapper_script::{name}"), move |bench| {
            let program = Program::load("one_stack.c")?;
            program.write_inputs(bench)?;
            let script = bench.write_executable("wrapper", format!("#!/bin/sh\n{body}\n"))?;
            let triage = bench.triage(&script).arg(Build::GCC_O0.of(&program)?);
            check_marks(&program, &triage.report()?, Depth::Traced)
        });
    }
    tests!(suite, "processes": a_forking_parent_is_followed, a_race_is_traced_or_says_why_not);
}

fn a_forking_parent_is_followed(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/forking_parent.c", Build::GCC_O0)?;
    check_marks(&program, &triage.report()?, Depth::Traced)
}

fn a_race_is_traced_or_says_why_not(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/race.c", Build::GCC_O0)?;
    let report = triage.option("--budget", "10").report()?;
    let bug = report.only_bug()?;
    if bug.is_traced() {
        return check_marks(&program, &report, Depth::Traced);
    }
    ensure!(
        bug.fallback_reason.is_some(),
        "{bug} does not say why it was not traced"
    );
    Ok(())
}
