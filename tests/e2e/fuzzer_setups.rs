//! A crash is run as its fuzzer ran it, from what the fuzzer's folder or project says.

use crate::support::{Bench, Outcome, Report, Running, Stop, Suite, Triage, run_tool};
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
        cargo_fuzz_itself_leaves_all_that_is_needed,
        afl_gives_its_fixed_name_preloads_and_variables,
        an_absolute_input_name_is_each_runs_own,
        an_afl_folder_cannot_widen_the_sandbox,
        afls_driver_gets_a_path_and_its_recorded_inputs,
        a_programs_own_loop_gets_its_recorded_inputs,
    );
}

/// Runs a command line without quotes in the test's folder.
pub fn tool(bench: &Bench, line: &str) -> Outcome {
    let words = Vec::from_iter(line.split_whitespace());
    let mut command = Command::new(words[0]);
    run_tool(command.args(&words[1..]).current_dir(&bench.folder)).map(drop)
}

/// The report, and what was said beside it.
pub fn run(triage: &Triage<'_>) -> Outcome<(Report, String)> {
    let finished = triage.start(&["--json"])?.finish()?;
    let said = finished.stderr.clone();
    Ok((serde_json::from_str(&finished.success()?)?, said))
}

pub fn has(text: &str, phrases: &[&str]) -> Outcome {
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

const RUST_LIBRARY: &str = r#"pub fn pick(data: &[u8]) -> usize {
    match *data {
        [index, 7, ..] => [1, 2, 3, 4][usize::from(index)],
        [b'B', b'I', b'G', size] => std::hint::black_box(vec![1_u8; usize::from(size) << 48]).len(),
        _ => 0,
    }
}
"#;

/// It downloads and compiles libFuzzer, so `scripts/set-up` leaves cargo-fuzz out.
fn cargo_fuzz_itself_leaves_all_that_is_needed(bench: &Bench) -> Outcome {
    tool(bench, "cargo-fuzz --version")?;
    let manifest = "[package]\nname = \"pick\"\nedition = \"2021\"\n[workspace]\n";
    bench.write("Cargo.toml", manifest)?;
    bench.write("src/lib.rs", RUST_LIBRARY)?;
    tool(
        bench,
        "cargo-fuzz init --target pick --fuzzing-workspace true",
    )?;
    let harness = "#![no_main]\nlibfuzzer_sys::fuzz_target!(|data: &[u8]| { pick::pick(data); });";
    bench.write("fuzz/fuzz_targets/pick.rs", harness)?;
    // It stops at its first crash.
    for seed in [&b"x\x07"[..], b"BIG!"] {
        bench.write("fuzz/corpus/pick/seed", seed)?;
        let mut fuzz = Command::new("cargo-fuzz");
        fuzz.args(["run", "pick", "--", "-runs=0"]);
        fuzz.env("RUSTC_BOOTSTRAP", "1")
            .env_remove("CARGO_TARGET_DIR");
        let output = fuzz.current_dir(&bench.folder).output()?;
        has(&String::from_utf8_lossy(&output.stderr), &["Failing input"])?;
    }
    bench.write("fuzz/corpus/pick/seed", [1, 7])?;

    let report = bench.triage_folder("fuzz/artifacts/pick").report()?;
    let found = report
        .bugs
        .iter()
        .map(|it| (&*it.kind, it.cause.place.line));
    let expected = [("panic", Some(3)), ("out-of-memory", Some(4))];
    ensure_eq!(BTreeSet::from_iter(found), BTreeSet::from(expected));
    Ok(())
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

const ABSOLUTE_NAME: &str = r#"#include <stdio.h>
int main(void) {
    FILE *file = fopen(INPUT, "rb");
    return file ? 100 / (fgetc(file) - 'a') : 0;
}
"#;

fn an_absolute_input_name_is_each_runs_own(bench: &Bench) -> Outcome {
    let shared = format!("/tmp/rootward-absent-{}/job", std::process::id());
    let beside = bench.write("job", "mine")?.display().to_string();
    for name in [&shared, &beside] {
        bench.write(
            "app.c",
            ABSOLUTE_NAME.replace("INPUT", &format!("{name:?}")),
        )?;
        tool(bench, "gcc -g app.c -o app")?;
        afl_folder(bench, "", &format!("-f {name} -- ./app"), "a")?;
        bench.write("out/default/crashes/id:000001,sig:11", "b")?;
        let (report, said) = run(&bench.triage_folder("out"))?;
        if tool(bench, "unshare -Urm true").is_err() && report.bugs.is_empty() {
            has(&said, &["only in its own scratch folder"])?;
            return Err(Stop::Skip("the kernel gives no mount namespace".to_owned()));
        }
        let bug = report.only_bug()?;
        ensure!(
            bug.is_traced() && report.unreproduced.len() == 1,
            "{report}"
        );
        ensure!(!said.contains("refused"), "{said}");

        let again = Command::new("sh").args(["-c", &bug.reproduce]).output()?;
        let by_sigfpe = again.status.code() == Some(128 + 8);
        ensure!(
            by_sigfpe == (*name == shared),
            "{}: {again:?}",
            bug.reproduce
        );
    }
    // This fails unless the folder is empty again.
    fs::remove_dir(shared.trim_end_matches("/job"))?;
    ensure_eq!(fs::read_to_string(beside)?, "mine");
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

const OWN_LOOP: &str = r#"#include <stdio.h>
#include <unistd.h>
__AFL_FUZZ_INIT();
static int slot, *volatile open_slot = &slot;
int main(int argc, char **argv) {
    __AFL_INIT();
    while (__AFL_LOOP(100)) {
        int command = argc > 1 ? fgetc(fopen(argv[1], "rb"))
            : __AFL_FUZZ_TESTCASE_LEN > 0 ? *__AFL_FUZZ_TESTCASE_BUF : 0;
        if (command == 'c') open_slot = NULL;
        if (command == 'w') *open_slot = 1;
    }
}
"#;

fn a_programs_own_loop_gets_its_recorded_inputs(bench: &Bench) -> Outcome {
    bench.write("app.c", OWN_LOOP)?;
    tool(bench, "afl-clang-fast -g -O0 app.c -o app")?;
    for (name, content) in [
        ("id:000001,sig:11", "x"),
        ("RECORD:000004,cnt:000000", "a"),
        ("RECORD:000004,cnt:000001", "c"),
        ("RECORD:000004,cnt:000002", "b"),
        ("RECORD:000004,cnt:000003", "w"),
    ] {
        bench.write(&format!("out/default/crashes/{name}"), content)?;
    }
    let home = format!("HOME={}", bench.path("home").display());
    // A cache that is no absolute path counts as none.
    for (words, cache, used) in [
        ("-- ./app", bench.path("cache"), "cache"),
        ("-- ./app @@", "relative".into(), "home/.cache"),
    ] {
        afl_folder(bench, "", words, "w")?;
        let cache = format!("XDG_CACHE_HOME={}", cache.display());
        let report = bench
            .triage_folder("out")
            .through(["env", &home, &cache])
            .report()?;
        ensure!(bench.path(used).join("rootward").is_dir(), "no {used}");
        let bug = report.only_bug()?;
        ensure!(
            bug.is_traced() && bug.cause.place.is_at("app.c", 10),
            "{report}"
        );
        ensure_eq!((bug.crashes.len(), report.unreproduced.len()), (1, 1));
        let again = Command::new("sh").args(["-c", &bug.reproduce]).output()?;
        ensure!(matches!(again.status.code(), None | Some(139)), "{again:?}");
    }
    Ok(())
}
