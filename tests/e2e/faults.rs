//! Every kind of fault, in every build: the crashes group as marked, on the marked lines.

use crate::support::{
    Bench, Build, Depth, Outcome, Program, Suite, builds_of, check_marks, check_wording,
};

const STORE: &str = "store";

pub fn register(suite: &mut Suite) {
    for file in Program::faults() {
        let stem = file.split('.').next().unwrap_or_default();
        for build in builds_of(&file) {
            let file = file.clone();
            suite.add(format!("faults::{stem}::{}", build.name), move |bench| {
                is_as_marked(bench, &file, build)
            });
        }
    }
}

fn is_as_marked(bench: &Bench, file: &str, build: Build) -> Outcome {
    let (program, triage) = bench.prepare(file, build)?;
    let report = triage.store(STORE).report()?;
    check_marks(&program, &report, Depth::Traced)?;
    check_wording(bench, STORE, &program, &report)
}
