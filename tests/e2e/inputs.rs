//! Inputs that do not simply crash are kept, reported as what they are, and stop nothing.

use crate::support::{Bench, Build, Depth, Outcome, Suite, check_marks, check_wording};

pub fn register(suite: &mut Suite) {
    tests!(suite, "inputs":
        a_clean_exit_is_reported_with_its_status,
        an_empty_input_is_valid,
        hangs_group_by_their_loop,
        a_slow_loop_is_not_called_endless,
        a_long_run_is_traced,
        a_flaky_crash_says_so,
        a_memory_hog_is_stopped,
        endless_output_is_capped,
    );
}

fn a_clean_exit_is_reported_with_its_status(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("null_store.c", Build::GCC_O0)?;
    let report = triage.report()?;
    check_marks(&program, &report, Depth::Groups)?;
    for entry in &report.unreproduced {
        ensure_eq!(
            entry.reason.as_deref(),
            Some("exited with status 0 in 5 of 5 runs")
        );
    }
    Ok(())
}

fn an_empty_input_is_valid(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/empty_input.c", Build::GCC_O0)?;
    check_marks(&program, &triage.report()?, Depth::Traced)
}

fn hangs_group_by_their_loop(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/hang.c", Build::GCC_O0)?;
    let report = triage.option("--timeout", "1").report()?;
    check_marks(&program, &report, Depth::Groups)?;
    for (input, function) in [("skip-1", "skip_padding"), ("search-1", "find_slot")] {
        let bug = report.bug_of(input)?;
        ensure_eq!(bug.cause.place.function.as_deref(), Some(function));
        ensure_eq!(bug.cause.method, "stack");
    }
    Ok(())
}

fn a_slow_loop_is_not_called_endless(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/slow_count.rs", Build::RUSTC_CHECKED)?;
    let report = triage.option("--timeout", "1").store("store").report()?;
    check_marks(&program, &report, Depth::Lines)?;
    check_wording(bench, "store", &program, &report)
}

fn a_long_run_is_traced(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/long_run.c", Build::GCC_O0)?;
    check_marks(&program, &triage.report()?, Depth::Traced)
}

fn a_flaky_crash_says_so(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/flaky.c", Build::GCC_O0)?;
    let report = triage.writing("work/tally")?.report()?;
    check_marks(&program, &report, Depth::Groups)?;
    ensure_eq!(report.only_bug()?.flaky_count, 1);
    Ok(())
}

fn a_memory_hog_is_stopped(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/memory_hog.c", Build::GCC_O0)?;
    check_marks(
        &program,
        &triage.option("--memory", "64M").report()?,
        Depth::Groups,
    )
}

fn endless_output_is_capped(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/chatty.c", Build::GCC_O0)?;
    let report = triage.store("store").report()?;
    check_marks(&program, &report, Depth::Traced)?;
    let shown = bench.rootward(&["show", "--store", "store", "--json", &report.only_bug()?.id])?;
    ensure!(
        shown.contains("last words"),
        "the end of the output was not kept"
    );
    ensure!(shown.len() < 1 << 20, "{} bytes were kept", shown.len());
    Ok(())
}
