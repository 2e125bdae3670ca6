//! The answer depends on the program and its inputs, and on nothing else.

use crate::support::{Bench, Build, Depth, Outcome, Program, Suite, Triage, check_marks};

/// Between them these follow registers, the stack, the heap and a second thread.
const SUBJECTS: [(&str, Build); 4] = [
    ("one_stack.c", Build::GCC_O0),
    ("use_after_free.c", Build::GCC_O2),
    ("unchecked_index.c", Build::CLANG_ASAN),
    ("dangling_reference.cpp", Build::GCC_O0),
];

type Variation = for<'a> fn(&Program, Triage<'a>) -> Outcome<Vec<Triage<'a>>>;

const VARIATIONS: [(&str, Variation); 4] = [
    ("shuffled", shuffled),
    ("jobs", jobs),
    ("perf_denied", |_, triage| Ok(vec![denied("perf", triage)?])),
    ("container", |_, triage| {
        Ok(vec![denied("container", triage)?])
    }),
];

pub fn register(suite: &mut Suite) {
    tests!(suite, "determinism":
        a_varying_layout_gives_one_answer_ten_times,
        a_varying_layout_is_traced_in_a_container,
    );
    for (name, vary) in VARIATIONS {
        for (file, build) in SUBJECTS {
            let stem = file.split('.').next().unwrap_or(file);
            suite.add(format!("determinism::{name}::{stem}"), move |bench| {
                let (program, triage) = bench.prepare(file, build)?;
                let usual = triage.report()?;
                let is_traced = usual.bugs.iter().any(|bug| bug.is_traced());
                ensure!(is_traced, "expected a traced bug to compare\n{usual}");
                for variant in vary(&program, triage)? {
                    let varied = variant.report()?;
                    let is_same = varied.groups() == usual.groups();
                    ensure!(is_same, "groups or ids changed from\n{usual}\nto\n{varied}");
                }
                Ok(())
            });
        }
    }
}

fn shuffled<'a>(program: &Program, triage: Triage<'a>) -> Outcome<Vec<Triage<'a>>> {
    let paths: Vec<_> = program
        .inputs()
        .map(|input| format!("inputs/{}", input.name))
        .collect();
    let odd_then_even = paths
        .iter()
        .skip(1)
        .step_by(2)
        .chain(paths.iter().step_by(2));
    let triage = triage.option("--jobs", "1");
    Ok(vec![
        triage.clone().inputs(paths.iter().rev()),
        triage.inputs(odd_then_even),
    ])
}

fn jobs<'a>(_: &Program, triage: Triage<'a>) -> Outcome<Vec<Triage<'a>>> {
    Ok(["1", "8"]
        .map(|count| triage.clone().option("--jobs", count))
        .into())
}

/// Runs under a seccomp filter.
fn denied<'a>(what: &str, triage: Triage<'a>) -> Outcome<Triage<'a>> {
    let deny = Build::GCC_O0.of(&Program::load("scenarios/deny.c")?)?;
    Ok(triage.through([deny.as_os_str(), what.as_ref()]))
}

fn a_varying_layout_gives_one_answer_ten_times(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("varying_layout.c", Build::GCC_O0)?;
    let first = triage.report()?;
    check_marks(&program, &first, Depth::Traced)?;
    for _ in 1..10 {
        let again = triage.report()?;
        check_marks(&program, &again, Depth::Traced)?;
        ensure_eq!(again.groups(), first.groups());
        ensure_eq!(again.only_bug()?.cause, first.only_bug()?.cause);
    }
    Ok(())
}

fn a_varying_layout_is_traced_in_a_container(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("varying_layout.c", Build::GCC_O0)?;
    check_marks(
        &program,
        &denied("container", triage)?.report()?,
        Depth::Traced,
    )
}
