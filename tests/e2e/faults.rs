//! Every kind of fault, in every build: the crashes group as marked, on the marked lines.

use crate::support::{Build, Compiler, Depth, Program, Suite, check_marks};

const C_BUILDS: &[Build] = &[
    Build::GCC_O0,
    Build::GCC_O2,
    Build::GCC_ASAN,
    Build::CLANG_O0,
    Build::CLANG_O2,
    Build::CLANG_ASAN,
];

const RUST_BUILDS: &[Build] = &[
    Build::new("rustc-O0-unwind", Compiler::Rustc, "-Cpanic=unwind"),
    Build::new("rustc-O0-abort", Compiler::Rustc, "-Cpanic=abort"),
    Build::new("rustc-O3-unwind", Compiler::Rustc, "-O -Cpanic=unwind"),
    Build::new("rustc-O3-abort", Compiler::Rustc, "-O -Cpanic=abort"),
];

pub fn register(suite: &mut Suite) {
    for file in Program::faults() {
        let (stem, extension) = file.split_once('.').unwrap_or((&file, ""));
        for &build in if extension == "rs" {
            RUST_BUILDS
        } else {
            C_BUILDS
        } {
            let file = file.clone();
            suite.add(format!("faults::{stem}::{}", build.name), move |bench| {
                let (program, triage) = bench.prepare(&file, build)?;
                check_marks(&program, &triage.report()?, Depth::Traced)
            });
        }
    }
}
