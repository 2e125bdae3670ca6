//! `fuzz --known-bugs`, with real AFL++ and libFuzzer.

use super::rig::{self, Fuzzing, Witness, number};
use crate::desk::{Desk, assert_has};
use crate::server::harness::{children, eventually, text};
use nix::sys::signal::{Signal, kill};
use rootward_fuzzer_bridge::GuardFile;
use std::time::{Duration, Instant};
use std::{fs, thread};

const SOURCE: &str = include_str!("behind.c");
const AFL: &str = "afl-clang-fast -g -O0 -fsanitize=fuzzer";
const LIBFUZZER: &str = "clang -g -O0 -fsanitize=fuzzer,address";

fn desk(compiler: &str) -> Desk {
    let desk = Desk::empty();
    desk.write("behind.c", SOURCE);
    desk.shell(&format!("{compiler} -o maze behind.c")).ok();
    rig::write_inputs(&desk, "seeds", (1..16).map(|it| [it * 12, 0]));
    desk
}

fn tally(desk: &Desk) -> u64 {
    GuardFile::new(&desk.path("out/default")).tally()
}

fn wait_for_tally(desk: &Desk, least: u64) {
    eventually("the guard to act", || (tally(desk) >= least).then_some(()));
}

fn assert_finds_what_is_hidden(desk: &Desk, fuzzing: Fuzzing) {
    eventually("a hidden crash", || {
        let log = fs::read_to_string(desk.path("fuzz.log")).unwrap();
        log.contains("Hidden behind b-").then_some(())
    });
    let ending = fuzzing.interrupt();
    let line = 1 + SOURCE.lines().position(|it| it.contains("HIDDEN")).unwrap();
    let (known, hidden) = (&ending["found"][0]["id"], &ending["hidden"][0]);
    assert_eq!((&hidden["behind"], &hidden["line"]), (known, &line.into()));
    assert_eq!(ending["bugs"], 1, "what is hidden is no bug");

    let listed = desk.run("bugs app --json").json();
    assert_eq!(listed["bugs"].as_array().unwrap().len(), 1);
    assert_eq!(&listed["bugs"][0]["hides"][0], hidden);
    assert_has(
        desk.run(&format!("show {}", text(known))).ok(),
        "unconfirmed",
    );
}

#[test]
fn pass_takes_afl_to_a_bug_behind_another_that_a_plain_build_triages() {
    let desk = desk(AFL);
    let main = "#include <stdio.h>\n#include \"behind.c\"\nint main(void) { unsigned char in[2];
        return LLVMFuzzerTestOneInput(in, fread(in, 1, 2, stdin)); }";
    desk.build(main);
    desk.run("target add app -- ./app").ok();
    let words = "--known-bugs pass --afl-arg -G --afl-arg 2";
    assert_finds_what_is_hidden(&desk, Fuzzing::start_afl(&desk, words));
}

#[test]
fn pass_takes_libfuzzer_there_too() {
    let desk = desk(LIBFUZZER);
    let words = "--known-bugs pass --afl-arg -max_len=2 --json -- ./maze";
    assert_finds_what_is_hidden(&desk, Fuzzing::start(&desk, words));
}

#[test]
fn libfuzzer_runs_on_past_a_known_bug_and_still_saves_some_of_its_crashes() {
    const SET_TIME: Duration = Duration::from_secs(4);
    let desk = desk(LIBFUZZER);
    let fuzzing = Fuzzing::start(
        &desk,
        "--strategy off --afl-arg -max_len=2 --json -- ./maze",
    );
    wait_for_tally(&desk, 100);
    let libfuzzer = || {
        let is_it = |pid: &i32| {
            let words = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            String::from_utf8_lossy(&words).contains("-artifact_prefix")
        };
        children(fuzzing.pid().as_raw()).into_iter().find(is_it)
    };
    let saved = || {
        fs::read_dir(desk.path("out/default/crashes"))
            .unwrap()
            .count()
    };
    let (process, skipped, crashes) = (libfuzzer().unwrap(), tally(&desk), saved());
    thread::sleep(SET_TIME);
    wait_for_tally(&desk, skipped + 100);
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
    let desk = desk(AFL);
    let fuzzing = Fuzzing::start_afl(&desk, "");
    let witness = Witness::of(&desk);
    wait_for_tally(&desk, 10);
    kill(fuzzing.pid(), Signal::SIGSTOP).unwrap();
    let stalled = Instant::now();
    let unguarded = eventually("runs that no guard skips", || {
        let before = tally(&desk);
        witness.vetoes_in_a_while();
        (stalled.elapsed().as_secs() > 5 && tally(&desk) == before).then_some(before)
    });
    kill(fuzzing.pid(), Signal::SIGCONT).unwrap();
    wait_for_tally(&desk, unguarded + 10);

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
    let desk = Desk::empty();
    desk.write(
        "maze.c",
        "int main(void) { char c = 0; return read(0, &c, 1) && c == 7; }",
    );
    desk.shell("afl-clang-fast -include unistd.h -static -o maze maze.c")
        .ok();
    desk.write("seeds/seed", "s");
    let ran = rig::run_afl(&desk, "--duration 1 --json");
    assert_eq!(ran.json()["known_bugs"], "crash");
    assert_has(&ran.stderr, "known bugs are left to crash the target");
}
