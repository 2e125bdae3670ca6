//! A crash is run as its fuzzer ran it, from what the fuzzer's folder or project says.

use crate::support::{Bench, Outcome, Report, Running, Suite, Triage, run_tool};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use zip::write::{SimpleFileOptions, ZipWriter};

const CRASH: &str = "crash-da39a3ee5e6b4b0d3255bfef95601890afd8070";

pub fn register(suite: &mut Suite) {
    tests!(suite, "fuzzer_setups":
        an_out_folder_needs_no_option,
        a_cargo_fuzz_project_needs_no_option,
        afl_gives_its_fixed_name_preloads_and_variables,
        an_afl_folder_cannot_widen_the_sandbox,
        afls_driver_gets_a_path_and_its_recorded_inputs,
    );
}

/// Runs a command line without quotes in the test's folder.
fn tool(bench: &Bench, line: &str) -> Outcome {
    let words = Vec::from_iter(line.split_whitespace());
    let mut command = Command::new(words[0]);
    run_tool(command.args(&words[1..]).current_dir(&bench.folder)).map(drop)
}

/// The report, and what was said beside it.
fn run(triage: &Triage<'_>) -> Outcome<(Report, String)> {
    let finished = triage.start(&["--json"])?.finish()?;
    let said = finished.stderr.clone();
    Ok((serde_json::from_str(&finished.success()?)?, said))
}

fn has(text: &str, phrases: &[&str]) -> Outcome {
    for phrase in phrases {
        ensure!(text.contains(phrase), "expected {phrase:?} in:\n{text}");
    }
    Ok(())
}

const NEEDS_OPTIONS: &str = r#"#include <stdint.h>
#include <stdlib.h>
#include <string.h>
void *volatile kept;
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 1 && data[0] == 'b') free(kept = malloc(40 << 20));
    if (size == 1 && data[0] == '7') kept = (void *)strspn((const char *)data, "0");
    return 0;
}
"#;

fn an_out_folder_needs_no_option(bench: &Bench) -> Outcome {
    bench.write("checkout/lib/parse.c", NEEDS_OPTIONS)?;
    let options = "[libfuzzer]\nmalloc_limit_mb = 32\ndict = parse.dict\n\n\
                   [asan]\nstrict_string_checks = 1\nsuppressions = /etc/shadow\n";
    bench.write("checkout/out/parse.options", options)?;
    bench.write("checkout/out/parse.dict", "\"b\"\n")?;
    let map = format!(
        "-fdebug-prefix-map={}=/src/demo",
        bench.path("checkout").display()
    );
    let mut clang = Command::new("clang");
    clang.args([
        "-O1",
        "-gline-tables-only",
        "-fsanitize=fuzzer,address",
        &map,
    ]);
    run_tool(
        clang
            .args(["lib/parse.c", "-o", "out/parse"])
            .current_dir(bench.path("checkout")),
    )?;
    let mut seeds = ZipWriter::new(File::create(
        bench.path("checkout/out/parse_seed_corpus.zip"),
    )?);
    for seed in ["a", "c"] {
        seeds.start_file(seed, SimpleFileOptions::default())?;
        seeds.write_all(seed.as_bytes())?;
    }
    seeds.finish()?;
    for (name, content) in [("1", "b"), ("2", "7"), ("2.summary", "ERROR")] {
        bench.write(
            &format!("checkout/out/artifacts/parse/address/{CRASH}{name}"),
            content,
        )?;
    }

    let (report, said) = run(&bench.triage_folder("checkout/out").store("store"))?;
    let kinds = BTreeSet::from_iter(report.bugs.iter().map(|bug| &*bug.kind));
    ensure_eq!(kinds, BTreeSet::from(["out-of-bounds", "out-of-memory"]));
    ensure!(report.unreproduced.is_empty(), "{report}");
    let taken = [
        "--timeout 25 --memory 2560M",
        "2 clean inputs",
        "[asan] suppressions",
    ];
    has(&said, &taken)?;
    let bug = report.bug_of(&format!("{CRASH}2"))?;
    has(
        &bug.reproduce,
        &["strict_string_checks=1", "-malloc_limit_mb=32"],
    )?;
    let shown = bench.rootward(&["show", &bug.id, "--store", "store"])?;
    has(&shown, &["strspn((const char *)data"])?;

    // The same build, away from its options, is not taken for a fix.
    bench.copy(&bench.path("checkout/out/parse"), "elsewhere/parse")?;
    bench.rootward(&[
        "verify",
        "parse",
        "--store",
        "store",
        "--",
        "elsewhere/parse",
    ])?;
    let bugs = bench.rootward(&["bugs", "parse", "--json", "--store", "store"])?;
    ensure!(!bugs.contains("\"fixed\""), "{bugs}");
    Ok(())
}

const MANIFEST: &str = r#"[package]
name = "demo-fuzz"
edition = "2021"
[package.metadata]
cargo-fuzz = true
[[bin]]
name = "pick"
path = "fuzz_targets/pick.rs"
[profile.release]
debug = 1
panic = "abort"
[workspace]
"#;

const RUST_HARNESS: &str = r#"#![no_main]
#[no_mangle]
unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> i32 {
    let index = std::slice::from_raw_parts(data, size).first().map_or(0, |it| *it as usize);
    std::hint::black_box([0, 0, 0, 0])[index]
}
"#;

fn a_cargo_fuzz_project_needs_no_option(bench: &Bench) -> Outcome {
    bench.write("fuzz/Cargo.toml", MANIFEST)?;
    bench.write("fuzz/fuzz_targets/pick.rs", RUST_HARNESS)?;
    bench.write("fuzz/corpus/pick/one", [1])?;
    bench.write("fuzz/corpus/pick/two", [2])?;
    bench.write(&format!("fuzz/artifacts/pick/{CRASH}1"), [200])?;
    let triage = bench.triage_folder("fuzz/artifacts/pick");
    has(
        &triage.start(&[])?.finish()?.stderr,
        &["cargo fuzz build pick"],
    )?;

    // cargo-fuzz's own command, with clang's libFuzzer in place of the crate that wraps it.
    tool(bench, "clang --version")?;
    let flags = "-Clinker=clang -Clink-arg=-fsanitize=fuzzer -Clink-arg=-lstdc++ -Clink-arg=-lm";
    let mut cargo = Command::new("cargo");
    cargo.args("build --offline --release --target x86_64-unknown-linux-gnu".split(' '));
    cargo.env("RUSTFLAGS", flags).env_remove("CARGO_TARGET_DIR");
    run_tool(cargo.current_dir(bench.path("fuzz")))?;

    let (report, said) = run(&triage)?;
    let bug = report.only_bug()?;
    ensure!(
        bug.kind == "panic" && bug.sites[0].is_at("pick.rs", 5),
        "{report}"
    );
    has(&said, &["release/pick", "fuzz/corpus/pick, of 2 inputs"])
}

/// What AFL++ leaves of a run with these variables and words, and with one crash.
fn afl_folder(bench: &Bench, variables: &str, words: &str, crash: &str) -> Outcome {
    let words = format!("afl-fuzz -i in -o out {words}").replace(' ', "' '");
    let setup = format!("# environment variables:\n{variables}\n# command line:\n'{words}'\n");
    bench.write("out/default/fuzzer_setup", setup)?;
    bench
        .write("out/default/crashes/id:000000,sig:11", crash)
        .map(drop)
}

const FIXED_NAME: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(void) {
    FILE *file = fopen("conf/app.cfg", "rb");
    if (file && getenv("MODE") && !strcmp(getenv("MODE"), "very strict") && rand() == 7)
        return 100 / (fgetc(file) - 'a');
    return 0;
}
"#;

fn afl_gives_its_fixed_name_preloads_and_variables(bench: &Bench) -> Outcome {
    bench.write("app.c", FIXED_NAME)?;
    bench.write("steady.c", "int rand(void) { return 7; }")?;
    tool(bench, "afl-clang-fast -g -O0 app.c -o app")?;
    tool(bench, "gcc -shared -fPIC steady.c -o steady.so")?;
    bench.write("in/seed", "b")?;
    bench.write("conf/app.cfg", "")?;
    let mut fuzzer = Command::new("afl-fuzz");
    fuzzer.args("-i in -o out -f conf/app.cfg -E 1 -t 5000 -- ./app".split(' '));
    for name in [
        "NO_UI",
        "NO_AFFINITY",
        "SKIP_CPUFREQ",
        "I_DONT_CARE_ABOUT_MISSING_CRASHES",
    ] {
        fuzzer.env(format!("AFL_{name}"), "1");
    }
    fuzzer
        .env("AFL_PRELOAD", "./steady.so")
        .env("AFL_TARGET_ENV", "MODE='very strict'");
    Running::start(bench, &mut fuzzer)?.finish()?.success()?;
    bench.write("out/default/crashes/id:999999,sig:08", "a")?;
    bench.write("conf/app.cfg", "mine")?;

    for triage in [
        bench.triage_folder("out"),
        bench.triage_folder("out").arg("./app"),
    ] {
        let (report, said) = run(&triage)?;
        let bug = report.only_bug()?;
        ensure_eq!(bug.kind, "division-by-zero");
        has(&said, &["--input-name conf/app.cfg", "/steady.so"])?;
        let mut shell = Command::new("sh");
        let again = shell
            .args(["-c", &bug.reproduce])
            .env("TMPDIR", &bench.folder)
            .output()?;
        ensure!(
            !again.status.success() && again.status.code() != Some(1),
            "{}",
            bug.reproduce
        );
    }
    ensure_eq!(fs::read_to_string(bench.path("conf/app.cfg"))?, "mine");
    Ok(())
}

const PEEKS: &str = r#"#include <stdio.h>
int main(void) { return fopen(SECRET, "r") ? *(volatile int *)0 : 0; }
"#;

fn an_afl_folder_cannot_widen_the_sandbox(bench: &Bench) -> Outcome {
    let secret = bench.write("private/notes.so", "")?.display().to_string();
    bench.write(
        "build/app.c",
        PEEKS.replace("SECRET", &format!("{secret:?}")),
    )?;
    tool(bench, "gcc -g build/app.c -o build/app")?;
    let triage = bench.triage_folder("out");
    for variable in [
        format!("AFL_PRELOAD={secret}"),
        format!("ASAN_OPTIONS=suppressions={secret}"),
        "AFL_TARGET_ENV=RULES=private/notes.so".to_owned(),
    ] {
        afl_folder(bench, &variable, "-- build/app", "a")?;
        let (report, said) = run(&triage)?;
        ensure!(report.bugs.is_empty(), "{variable}\n{report}");
        has(&said, &["would let the target read"])?;
    }

    afl_folder(bench, "", "-- build/app private/notes.so", "a")?;
    let refused = triage.start(&[])?.finish()?;
    ensure_eq!(refused.status.code(), Some(2));
    has(&refused.stderr, &["would let the target read"])?;
    run(&triage.option("--allow-read", "private"))?
        .0
        .only_bug()
        .map(drop)
}

const STATEFUL: &str = r#"#include <stddef.h>
#include <stdint.h>
static int slot, *volatile open_slot = &slot;
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size && data[0] == 'c') open_slot = NULL;
    if (size && data[0] == 'w') *open_slot = 1;
    if (size && data[0] == 'd') slot = 100 / (int)(size - 1);
    return 0;
}
"#;

fn afls_driver_gets_a_path_and_its_recorded_inputs(bench: &Bench) -> Outcome {
    bench.write("app.c", STATEFUL)?;
    tool(
        bench,
        "afl-clang-fast -g -O0 -fsanitize=fuzzer app.c -o app",
    )?;
    afl_folder(bench, "", "-- ./app -1000", "d")?;
    for (name, content) in [
        ("id:000001,sig:11", "w"),
        ("id:000002,sig:11", "ww"),
        ("id:000003,sig:11", "www"),
        ("RECORD:000004,cnt:000000", "c"),
        ("RECORD:000004,cnt:000001", "w"),
        ("RECORD:000009,cnt:000000", "cc"),
        ("RECORD:000009,cnt:000001", "ww"),
    ] {
        bench.write(&format!("out/default/crashes/{name}"), content)?;
    }
    for triage in [
        bench.triage_folder("out"),
        bench.triage_folder("out").arg("./app"),
    ] {
        let report = triage.report()?;
        ensure_eq!(report.bug_of("id:000000,sig:11")?.kind, "division-by-zero");
        let bug = report.bug_of("id:000001,sig:11")?;
        ensure!(
            bug.crashes.len() == 2 && bug.cause.place.is_at("app.c", 5),
            "{report}"
        );
        ensure_eq!(report.unreproduced.len(), 1);
        has(&report.to_string(), &["persistent mode"])?;
    }
    Ok(())
}
