//! A target that cannot run gets one line with the cause and the remedy.

use crate::support::{Bench, Build, Outcome, Program, Suite};
use std::fs;
use std::path::Path;

/// Where an ELF header names the processor.
const MACHINE_OFFSET: usize = 18;
const AARCH64: u8 = 183;

pub fn register(suite: &mut Suite) {
    tests!(suite, "bad_targets": missing, not_executable, not_elf, another_architecture);
}

fn missing(bench: &Bench) -> Outcome {
    refused(
        bench,
        &bench.path("app"),
        ["no such file", "check the path"],
    )
}

fn not_executable(bench: &Bench) -> Outcome {
    refused(
        bench,
        &bench.write("app", real_binary()?)?,
        ["not executable", "chmod +x"],
    )
}

fn not_elf(bench: &Bench) -> Outcome {
    let source = bench.write_executable("app", "int main(void) {}")?;
    refused(bench, &source, ["ELF", "compiled program"])
}

fn another_architecture(bench: &Bench) -> Outcome {
    let mut bytes = real_binary()?;
    bytes[MACHINE_OFFSET] = AARCH64;
    refused(
        bench,
        &bench.write_executable("app", bytes)?,
        ["built for", "x86-64"],
    )
}

fn real_binary() -> Outcome<Vec<u8>> {
    Ok(fs::read(
        Build::GCC_O0.of(&Program::load("null_store.c")?)?,
    )?)
}

fn refused(bench: &Bench, target: &Path, phrases: [&str; 2]) -> Outcome {
    bench.write("inputs/any", "x")?;
    let run = bench.triage(target).start(&[])?.finish()?;
    ensure!(
        matches!(run.status.code(), Some(1 | 2)),
        "expected a refusal: {}",
        run.status
    );
    ensure_eq!(run.stdout, "");
    ensure!(
        run.stderr.lines().count() == 1,
        "expected one line:\n{}",
        run.stderr
    );
    for phrase in phrases {
        ensure!(
            run.stderr.contains(phrase),
            "expected `{phrase}` in {}",
            run.stderr
        );
    }
    Ok(())
}
