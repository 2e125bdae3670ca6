//! Every kind of fault, in every build: the crashes group as marked, on the marked lines.

use crate::support::{
    Bench, Build, C_BUILDS, Depth, Outcome, Program, Suite, builds_of, check_marks, check_wording,
};

const STORE: &str = "store";
/// These add the least to the other usual builds, and CI has no time for all six.
const ON_REQUEST: [&str; 3] = ["clang-O0", "clang-O2", "gcc-asan"];

pub fn register(suite: &mut Suite) {
    for file in Program::faults() {
        let stem = file.split('.').next().unwrap_or_default();
        let builds = builds_of(&file);
        for &build in &builds {
            let file = file.clone();
            suite.add(format!("faults::{stem}::{}", build.name), move |bench| {
                is_as_marked(bench, &file, build)
            });
            if builds.len() >= C_BUILDS.len() && ON_REQUEST.contains(&build.name) {
                suite.only_on_request();
            }
        }
    }
}

fn is_as_marked(bench: &Bench, file: &str, build: Build) -> Outcome {
    let (program, triage) = bench.prepare(file, build)?;
    let report = triage.store(STORE).report()?;
    check_marks(&program, &report, Depth::Traced)?;
    check_wording(bench, STORE, &program, &report)
}
