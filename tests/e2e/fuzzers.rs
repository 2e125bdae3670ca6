//! Real fuzzers run on a harness. The folder that each leaves is triaged with the fuzzed binary.

use crate::support::Compiler::{Afl, Clang};
use crate::support::{
    Bench, Build, Depth, Input, Outcome, Program, Report, Running, Suite, check_marks,
};
use std::fs;
use std::path::Path;
use std::process::Command;

const HARNESS: &str = "scenarios/fuzzed.c";

/// Each with the target's arguments.
const AFL_BUILDS: [(Build, &[&str]); 2] = [
    (Build::new("afl", Afl, "-O2 -DAFL_PLAIN"), &["@@"]),
    (
        Build::new("afl-persistent", Afl, "-O2 -DAFL_PERSISTENT"),
        &[],
    ),
];

const LIBFUZZER_BUILDS: [Build; 2] = [
    Build::new("libfuzzer", Clang, "-O2 -fsanitize=fuzzer"),
    Build::new("libfuzzer-asan", Clang, "-O1 -fsanitize=fuzzer,address"),
];

/// Lets AFL++ start on a busy machine that nobody tuned for it.
const AFL_SETTINGS: [&str; 4] = [
    "AFL_NO_UI",
    "AFL_NO_AFFINITY",
    "AFL_SKIP_CPUFREQ",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
];

pub fn register(suite: &mut Suite) {
    for (build, args) in AFL_BUILDS {
        suite.add(format!("fuzzers::{}", build.name), move |b| {
            afl(b, build, args)
        });
    }
    for build in LIBFUZZER_BUILDS {
        suite.add(format!("fuzzers::{}", build.name), move |b| {
            libfuzzer(b, build)
        });
    }
}

fn afl(bench: &Bench, build: Build, args: &[&str]) -> Outcome {
    let mut program = Program::load(HARNESS)?;
    bench.write("seeds/zero", "0")?;
    let mut fuzzer = Command::new("afl-fuzz");
    fuzzer.args("-i seeds -o out -s 1 -E 500 -t 5000 --".split(' '));
    fuzzer
        .arg(build.of(&program)?)
        .args(args)
        .envs(AFL_SETTINGS.map(|name| (name, "1")));
    Running::start(bench, &mut fuzzer)?.finish()?.success()?;

    relabel(&mut program, &bench.path("out/default/crashes"), "id:")?;
    // The command line comes from the folder.
    check(&program, &bench.triage_folder("out").report()?)
}

fn libfuzzer(bench: &Bench, build: Build) -> Outcome {
    let mut program = Program::load(HARNESS)?;
    let binary = build.of(&program)?;
    bench.write("out/fuzz-0.log", "not an input")?;
    // libFuzzer stops at its first crash, so it takes several runs to find both bugs.
    for seed in 1..=32 {
        let mut fuzzer = Command::new(&binary);
        fuzzer.args([
            "-runs=100000",
            "-artifact_prefix=out/",
            &format!("-seed={seed}"),
        ]);
        Running::start(bench, fuzzer.env("ASAN_OPTIONS", "symbolize=0"))?.finish()?;
        relabel(&mut program, &bench.path("out"), "crash-")?;
        if program.bugs.iter().all(|bug| !bug.inputs.is_empty()) {
            break;
        }
    }
    check(&program, &bench.triage(&binary).inputs(["out"]).report()?)
}

/// Puts the fuzzer's crashes in place of the program's own inputs. The first byte picks the bug.
fn relabel(program: &mut Program, folder: &Path, prefix: &str) -> Outcome {
    program.clean.clear();
    program.bugs.iter_mut().for_each(|bug| bug.inputs.clear());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(prefix) {
            let bytes = fs::read(entry.path())?;
            let bug = usize::from(bytes.first().is_some_and(|byte| byte % 8 == 3));
            program.bugs[bug].inputs.push(Input { name, bytes });
        }
    }
    Ok(())
}

fn check(program: &Program, report: &Report) -> Outcome {
    for bug in &program.bugs {
        ensure!(
            !bug.inputs.is_empty(),
            "the fuzzer did not find `{}`",
            bug.name
        );
    }
    check_marks(program, report, Depth::Traced)
}
