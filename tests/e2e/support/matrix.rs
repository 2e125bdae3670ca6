//! The builds in which each program of `tests/programs` is tested.

use super::{Build, Compiler, Program, Stop};

pub const C_BUILDS: &[Build] = &[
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

/// Only for the programs that name them.
const OTHER_BUILDS: &[Build] = &[
    Build::new("gcc-O3", Compiler::Gcc, "-O3"),
    Build::new(
        "clang-lines-asan",
        Compiler::Clang,
        "-O1 -gline-tables-only -fsanitize=address",
    ),
    Build::RUSTC_CHECKED,
];

/// The builds that a program names, or else the usual ones for its language.
///
/// Panics on a faulty comment, since the tests cannot even be listed then.
pub fn builds_of(file: &str) -> Vec<Build> {
    let names = match Program::load(file) {
        Ok(program) => program.builds,
        Err(Stop::Fail(why) | Stop::Skip(why)) => panic!("{file}: {why}"),
    };
    if names.is_empty() {
        let is_rust = file.ends_with(".rs");
        return if is_rust { RUST_BUILDS } else { C_BUILDS }.to_vec();
    }
    let known = [C_BUILDS, RUST_BUILDS, OTHER_BUILDS].concat();
    let named = |name: &String| {
        let build = known.iter().find(|build| build.name == name);
        *build.unwrap_or_else(|| panic!("{file} names {name}, which is not a build"))
    };
    names.iter().map(named).collect()
}

/// Those of `wanted` in which a program's comments hold.
pub fn builds_among(file: &str, wanted: &[Build]) -> Vec<Build> {
    let mut builds = builds_of(file);
    builds.retain(|build| wanted.iter().any(|other| other.name == build.name));
    builds
}
