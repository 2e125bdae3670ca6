//! A failure to start and a refusal by the sandbox are no bugs, and the user is told what to do.

use crate::support::{
    Bench, Build, Depth, Outcome, Program, Stop, Suite, Triage, check_marks, run_tool,
};
use std::process::Command;

pub fn register(suite: &mut Suite) {
    tests!(suite, "false_crashes":
        a_crash_before_the_input_is_read_is_no_bug,
        a_crash_on_the_inputs_size_is_a_bug,
        a_usage_error_is_shown_once,
        a_crash_on_a_refusal_is_no_bug,
        a_refusal_that_is_survived_hides_no_bug,
        a_fixed_name_in_tmp_is_each_runs_own,
    );
}

fn needing<'a>(bench: &'a Bench, what: &str) -> Outcome<Triage<'a>> {
    bench.write("inputs/bad", "n")?;
    let binary = Build::GCC_O0.of(&Program::load("scenarios/needy.c")?)?;
    let triage = bench.triage(&binary);
    let file = format!("FILE={}", bench.path("out").display());
    Ok((triage.option("--env", file)).option("--env", format!("NEEDS={what}")))
}

/// All that it says, on both streams.
fn said(triage: &Triage<'_>) -> Outcome<String> {
    let run = triage.start(&[])?.finish()?;
    Ok(run.stderr.clone() + &run.success()?)
}

fn expect_once(text: &str, phrases: &[&str]) -> Outcome {
    for phrase in phrases {
        let count = text.matches(phrase).count();
        ensure!(count == 1, "expected `{phrase}` once in\n{text}");
    }
    Ok(())
}

fn a_crash_before_the_input_is_read_is_no_bug(bench: &Bench) -> Outcome {
    bench.write("inputs/other", "x")?;
    let text = said(&needing(bench, "variable")?)?;
    expect_once(
        &text,
        &["0 bugs", "does not start", "MODE is not set", "--env"],
    )?;
    expect_once(
        &said(&needing(bench, "table")?)?,
        &["0 bugs", "does not start"],
    )
}

fn a_crash_on_the_inputs_size_is_a_bug(bench: &Bench) -> Outcome {
    let report = needing(bench, "size")?.report()?;
    ensure_eq!(report.only_bug()?.kind, "assertion");
    Ok(())
}

fn a_usage_error_is_shown_once(bench: &Bench) -> Outcome {
    bench.write("inputs/other", "x")?;
    let triage = needing(bench, "option")?.store("store");
    // The second time, the results are the stored ones.
    for _ in 0..2 {
        let phrases = ["without reading", "no such option", "--option-29", "`@@`"];
        expect_once(&said(&triage)?, &phrases)?;
    }
    Ok(())
}

fn a_crash_on_a_refusal_is_no_bug(bench: &Bench) -> Outcome {
    rootward_runner::check_sandbox().map_err(Stop::Skip)?;
    for what in ["output", "unchecked"] {
        let text = needing(bench, what)?.text()?;
        expect_once(&text, &["0 bugs", "on a refusal", "/out (--allow-write"])?;
    }
    Ok(())
}

fn a_refusal_that_is_survived_hides_no_bug(bench: &Bench) -> Outcome {
    rootward_runner::check_sandbox().map_err(Stop::Skip)?;
    let report = needing(bench, "log")?.report()?;
    ensure_eq!(report.only_bug()?.kind, "abort");
    Ok(())
}

fn a_fixed_name_in_tmp_is_each_runs_own(bench: &Bench) -> Outcome {
    rootward_runner::check_sandbox().map_err(Stop::Skip)?;
    run_tool(Command::new("unshare").args(["-Urm", "true"]))
        .map_err(|_| Stop::Skip("this kernel allows no mount namespace".into()))?;
    // The build lies in /tmp too, and must stay as closed as it is elsewhere.
    let folder = tempfile::tempdir_in("/tmp")?;
    let program = Program::load("scenarios/fixed_name.c")?;
    program.write_inputs(bench)?;
    let binary = Build::GCC_O0.compile(&program, folder.path())?;
    std::fs::write(folder.path().join(".env"), "private")?;
    let copy = folder.path().with_extension("copy");
    let triage = bench.triage(&binary).option("--jobs", "4");
    let triage = triage.option("--env", format!("COPY={}", copy.display()));
    check_marks(&program, &triage.report()?, Depth::Traced)?;
    ensure!(!copy.exists(), "the real /tmp was written");
    Ok(())
}
