//! What a target can read of the user's files, and what the user is told of a refusal.

use crate::support::{Bench, Outcome, Stop, Suite, Triage};

/// Crashes if it can read the file that its input names.
const INCLUDER: &str = "#!/bin/sh\nread -r name\ncat \"$name\" && kill -ABRT $$\n";

pub fn register(suite: &mut Suite) {
    tests!(suite, "reading":
        a_build_in_the_home_folder_does_not_open_it,
        a_build_above_the_home_folder_does_not_open_it,
        a_crash_names_what_was_refused,
    );
}

fn including<'a>(bench: &'a Bench, program: &str, script: &str) -> Outcome<Triage<'a>> {
    rootward_runner::check_sandbox().map_err(Stop::Skip)?;
    let diary = bench.write("home/diary", "private words")?;
    bench.write("inputs/any", format!("{}\n", diary.display()))?;
    let home = format!("HOME={}", bench.path("home").display());
    let triage = bench.triage(&bench.write_executable(program, script)?);
    Ok(triage.option("--budget", "1ms").through(["env", &home]))
}

fn is_refused_until_allowed(triage: Triage<'_>) -> Outcome {
    let report = triage.report()?;
    let reason = report
        .unreproduced
        .first()
        .and_then(|it| it.reason.as_ref());
    ensure!(
        reason.is_some_and(|it| it.contains("home/diary (--allow-read")),
        "the refusal is not named in\n{report}"
    );
    let allowed = triage.option("--allow-read", "home/diary").report()?;
    ensure_eq!(allowed.bugs.len(), 1);
    Ok(())
}

fn a_build_in_the_home_folder_does_not_open_it(bench: &Bench) -> Outcome {
    is_refused_until_allowed(including(bench, "home/includer", INCLUDER)?)
}

fn a_build_above_the_home_folder_does_not_open_it(bench: &Bench) -> Outcome {
    is_refused_until_allowed(including(bench, "includer", INCLUDER)?)
}

fn a_crash_names_what_was_refused(bench: &Bench) -> Outcome {
    let text = including(bench, "app/includer", &INCLUDER.replace("&&", "||"))?.text()?;
    ensure!(text.contains("home/diary (--allow-read"), "{text}");
    Ok(())
}
