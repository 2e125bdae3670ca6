//! The options that describe a target reach its runs and its reports.

use crate::support::{Bench, Build, Depth, Outcome, Program, Suite, check_marks};
use std::fs;

pub fn register(suite: &mut Suite) {
    tests!(suite, "options":
        environment_folder_and_suffix_reach_the_target,
        an_ignored_function_passes_the_cause_to_its_caller,
        a_source_map_finds_moved_source,
        a_spent_budget_falls_back_to_the_stack,
    );
}

fn environment_folder_and_suffix_reach_the_target(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/particular.c", Build::GCC_O0)?;
    bench.write("home/settings", "")?;
    let options = [
        ("--env", "MODE=strict"),
        ("--cwd", "home"),
        ("--suffix", ".png"),
    ];
    let without = |missing: &str| {
        let kept = options.iter().filter(|(name, _)| *name != missing);
        kept.fold(triage.clone().arg("@@"), |triage, (name, value)| {
            triage.option(name, value)
        })
    };
    for (name, _) in options {
        let report = without(name).report()?;
        ensure!(
            report.bugs.is_empty(),
            "it crashed without {name}\n{report}"
        );
    }
    check_marks(&program, &without("nothing").report()?, Depth::Traced)
}

fn an_ignored_function_passes_the_cause_to_its_caller(bench: &Bench) -> Outcome {
    let (mut program, triage) = bench.prepare("null_store.c", Build::GCC_O0)?;
    program.bugs[0].lines = vec![program.line_of("close_image(&image);")?];
    check_marks(
        &program,
        &triage.option("--ignore", "close_*").report()?,
        Depth::Traced,
    )
}

fn a_source_map_finds_moved_source(bench: &Bench) -> Outcome {
    let program = Program::copy("null_store.c", bench, "")?;
    program.write_inputs(bench)?;
    let triage = bench.triage(&Build::GCC_O0.compile(&program, &bench.path("bin"))?);
    fs::rename(bench.path("src"), bench.path("moved"))?;

    let line = "image->pixels = NULL;";
    ensure!(
        !triage.text()?.contains(line),
        "the source was found with no map"
    );
    let map = format!("{}=moved", bench.path("src").display());
    let text = triage.option("--source-map", map).text()?;
    ensure!(text.contains(line), "expected `{line}` in\n{text}");
    Ok(())
}

fn a_spent_budget_falls_back_to_the_stack(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/distant_cause.c", Build::GCC_O0)?;
    let report = triage.option("--budget", "0.001").report()?;
    let bug = report.only_bug()?;
    ensure_eq!(bug.cause.method, "stack");
    ensure_eq!(bug.cause.place.line, Some(program.line_of("putchar")?));
    ensure!(
        bug.fallback_reason.is_some(),
        "{bug} does not say why it was not traced"
    );
    Ok(())
}
