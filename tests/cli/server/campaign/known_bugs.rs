//! `fuzz --known-bugs`, with real AFL++ and libFuzzer.

use super::rig::{self, Fuzzing, Witness, number};
use crate::server::harness::{children, eventually, text};
use crate::workdir::{Workdir, assert_has};
use nix::sys::signal::{Signal, kill};
use rootward_fuzzer_bridge::GuardFile;
use std::time::{Duration, Instant};
use std::{fs, thread};

const SOURCE: &str = include_str!("behind.c");
const AFL: &str = "afl-clang-fast -g -O0 -fsanitize=fuzzer";
const LIBFUZZER: &str = "clang -g -O0 -fsanitize=fuzzer,address";

fn work(compiler: &str) -> Workdir {
    let work = Workdir::empty();
    work.write("behind.c", SOURCE);
    work.shell(&format!("{compiler} -o maze behind.c")).ok();
    rig::write_inputs(&work, "seeds", (1..16).map(|it| [it * 12, 0]));
    work
}

fn tally(work: &Workdir) -> u64 {
    GuardFile::new(&work.path("out/default")).tally()
}

fn wait_for_tally(work: &Workdir, least: u64) {
    eventually("the guard to act", || (tally(work) >= least).then_some(()));
}

fn assert_finds_what_is_hidden(work: &Workdir, fuzzing: Fuzzing) {
    eventually("a hidden crash", || {
        let log = fs::read_to_string(work.path("fuzz.log")).unwrap();
        log.contains("Hidden behind b-").then_some(())
    });
    let ending = fuzzing.interrupt();
    let line = 1 + SOURCE.lines().position(|it| it.contains("HIDDEN")).unwrap();
    let (known, hidden) = (&ending["found"][0]["id"], &ending["hidden"][0]);
    assert_eq!((&hidden["behind"], &hidden["line"]), (known, &line.into()));
    assert_eq!(ending["bugs"], 1, "what is hidden is no bug");

    let listed = work.run("bugs app --json").json();
    assert_eq!(listed["bugs"].as_array().unwrap().len(), 1);
    assert_eq!(&listed["bugs"][0]["hides"][0], hidden);
    assert_has(
        work.run(&format!("show {}", text(known))).ok(),
        "unconfirmed",
    );
}

#[test]
fn pass_takes_afl_to_a_bug_behind_another_that_a_plain_build_triages() {
    let work = work(AFL);
    let main = "#include <stdio.h>\n#include \"behind.c\"\nint main(void) { unsigned char in[2];
        return LLVMFuzzerTestOneInput(in, fread(in, 1, 2, stdin)); }";
    work.build(main);
    work.run("target add app -- ./app").ok();
    let words = "--known-bugs pass --afl-arg -G --afl-arg 2";
    assert_finds_what_is_hidden(&work, Fuzzing::start_afl(&work, words));
}

#[test]
fn pass_takes_libfuzzer_there_too() {
    let work = work(LIBFUZZER);
    let words = "--known-bugs pass --afl-arg -max_len=2 --json -- ./maze";
    assert_finds_what_is_hidden(&work, Fuzzing::start(&work, words));
}

#[test]
fn libfuzzer_runs_on_past_a_known_bug_and_still_saves_some_of_its_crashes() {
    const SET_TIME: Duration = Duration::from_secs(4);
    let work = work(LIBFUZZER);
    let fuzzing = Fuzzing::start(
        &work,
        "--strategy off --afl-arg -max_len=2 --json -- ./maze",
    );
    wait_for_tally(&work, 100);
    let libfuzzer = || {
        let is_it = |pid: &i32| {
            let words = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            String::from_utf8_lossy(&words).contains("-artifact_prefix")
        };
        children(fuzzing.pid().as_raw()).into_iter().find(is_it)
    };
    let saved = || {
        fs::read_dir(work.path("out/default/crashes"))
            .unwrap()
            .count()
    };
    let (process, skipped, crashes) = (libfuzzer().unwrap(), tally(&work), saved());
    thread::sleep(SET_TIME);
    wait_for_tally(&work, skipped + 100);
    eventually("an unguarded run's crash", || {
        (saved() > crashes).then_some(())
    });
    assert_eq!(libfuzzer(), Some(process), "it was started again");

    let ending = fuzzing.interrupt();
    assert_eq!((&ending["bugs"], &ending["guards"]), (&1.into(), &1.into()));
    assert_eq!(ending["unreproduced"], 0, "a skipped run is no leak");
    assert!(ending["hidden"][0].is_null());
}

#[test]
fn afl_goes_on_unguarded_while_rootward_is_stalled() {
    let work = work(AFL);
    let fuzzing = Fuzzing::start_afl(&work, "");
    let witness = Witness::of(&work);
    wait_for_tally(&work, 10);
    kill(fuzzing.pid(), Signal::SIGSTOP).unwrap();
    let stalled = Instant::now();
    let unguarded = eventually("runs that no guard skips", || {
        let before = tally(&work);
        witness.vetoes_in_a_while();
        (stalled.elapsed().as_secs() > 5 && tally(&work) == before).then_some(before)
    });
    kill(fuzzing.pid(), Signal::SIGCONT).unwrap();
    wait_for_tally(&work, unguarded + 10);

    let ending = fuzzing.interrupt();
    assert_eq!(ending["known_bugs"], "skip");
    assert!(number(&ending["guarded"]) >= unguarded + 10);
    assert_eq!(
        (&ending["bugs"], &ending["unreproduced"]),
        (&1.into(), &0.into())
    );
}

#[test]
fn a_target_that_cannot_load_the_guards_is_fuzzed_without_them() {
    let work = Workdir::empty();
    work.write(
        "maze.c",
        "int main(void) { char c = 0; return read(0, &c, 1) && c == 7; }",
    );
    work.shell("afl-clang-fast -include unistd.h -static -o maze maze.c")
        .ok();
    work.write("seeds/seed", "s");
    let ran = rig::run_afl(&work, "--duration 1 --json");
    assert_eq!(ran.json()["known_bugs"], "crash");
    assert_has(&ran.stderr, "known bugs are left to crash the target");
}
