//! What the store adds to triage: reuse, lasting ids, and answers while it works.

use crate::lifetime::lingering;
use crate::support::{Bench, Build, Depth, Outcome, Program, Report, Suite, check_marks};

pub fn register(suite: &mut Suite) {
    tests!(suite, "store":
        a_second_run_reuses_the_results,
        ids_survive_a_rebuild_that_shifts_lines,
        ids_survive_another_compiler,
        bugs_answers_while_triage_runs,
    );
}

fn a_second_run_reuses_the_results(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("one_stack.c", Build::GCC_O0)?;
    let triage = triage.store("store");
    let (first, second) = (triage.report()?, triage.report()?);
    check_marks(&program, &second, Depth::Groups)?;
    ensure_eq!(
        (first.reused_count, second.reused_count),
        (0, program.inputs().count())
    );
    ensure_eq!(second.bugs, first.bugs);
    Ok(())
}

fn ids_survive_a_rebuild_that_shifts_lines(bench: &Bench) -> Outcome {
    let rebuild = |preface| -> Outcome<Report> {
        let program = Program::copy("one_stack.c", bench, preface)?;
        program.write_inputs(bench)?;
        let binary = Build::GCC_O0.compile(&program, &bench.path("bin"))?;
        let report = bench.triage(&binary).store("store").report()?;
        check_marks(&program, &report, Depth::Traced)?;
        Ok(report)
    };
    let before = rebuild("")?;
    let after = rebuild("int twice(int number) {\n    return 2 * number;\n}\n")?;
    ensure_eq!(after.groups(), before.groups());
    Ok(())
}

fn ids_survive_another_compiler(bench: &Bench) -> Outcome {
    let gcc = bench.prepare("one_stack.c", Build::GCC_O0)?.1.report()?;
    let (program, triage) = bench.prepare("one_stack.c", Build::CLANG_O2)?;
    let clang = triage.report()?;
    check_marks(&program, &clang, Depth::Traced)?;
    ensure_eq!(clang.groups(), gcc.groups());
    Ok(())
}

fn bugs_answers_while_triage_runs(bench: &Bench) -> Outcome {
    let (_, quick) = bench.prepare("one_stack.c", Build::GCC_O0)?;
    let known = quick.store("store").report()?;
    let (_, slow) = lingering(bench)?;
    let mut slow = slow.store("store").option("--timeout", "110").start(&[])?;
    slow.run_until("the target started", || bench.path("work/started").exists())?;

    let listed = bench.rootward(&["bugs", "--store", "store", "--json", "one_stack"])?;
    let listed: Report = serde_json::from_str(&listed)?;
    ensure!(
        !slow.has_ended()?,
        "`bugs` answered only once triage had ended"
    );
    ensure_eq!(listed.groups(), known.groups());
    Ok(())
}
