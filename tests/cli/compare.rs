//! `rootward compare`, with real AFL++ and trials of seconds.

use crate::workdir::{Ran, Workdir, assert_has, each, finish};
use std::fs;

/// Almost any mutant of the seed crashes, by one bug.
const SOURCE: &str = "#include <stdio.h>
int main(void) {
    static char cell;
    char *volatile pointer = &cell;
    if (getchar() != 's')
        pointer = NULL;
    return *pointer;
}";

fn workdir() -> Workdir {
    let work = Workdir::empty();
    work.build(SOURCE);
    work.shell("afl-clang-fast -O0 -o app-afl app.c").ok();
    work.write("seeds/seed", "s");
    work
}

fn compare(work: &Workdir, line: &str) -> Ran {
    let mut command = work.command(&format!("compare -i seeds {line}"));
    command.env("AFL_SKIP_CPUFREQ", "1");
    finish(command.env("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1"))
}

#[test]
fn both_arms_find_the_one_bug_and_finished_trials_are_kept() {
    let work = workdir();
    let run = |options: &str| {
        compare(
            &work,
            &format!("-o out --strategy 3-a --triage-on app {options} -- ./app-afl"),
        )
    };
    work.write("out/conditions.draft", "left by a kill");
    let first = run("--trials 1 --duration 4 --json");
    let report = first.json();
    assert_eq!(each(&report["arms"], "name"), ["unguided", "3-a"]);
    assert_eq!(report["bugs"].as_array().unwrap().len(), 1);
    for arm in report["arms"].as_array().unwrap() {
        let mean = |what: &str| arm[what]["mean"].as_f64().unwrap();
        assert_eq!(mean("bugs"), 1.0);
        assert!(mean("executions") > 0.0 && mean("paths") > 0.0, "{arm}");
        assert!(
            0.0 < mean("cpu_seconds") && mean("cpu_seconds") < 8.0,
            "{arm}"
        );
    }
    assert_eq!(report["arms"][1]["against_unguided"]["more_bugs"], 0.0);
    let has_hook = |trial| {
        work.path(format!("out/trials/{trial}/out/default/.rootward/report"))
            .exists()
    };
    assert!(has_hook("3-a.1") && !has_hook("unguided.1"));
    assert_has(
        &fs::read_to_string(work.path("out/plot.svg")).unwrap(),
        "unguided (n = 1)",
    );

    let again = run("--trials 1 --duration 4 --json");
    assert_eq!(again.json(), report);
    assert!(first.stderr.contains("Running") && !again.stderr.contains("Running"));
    let text = run("--trials 0 --duration 4");
    assert_has(text.ok(), "U=0.5 p=1.000");
    let details = text.ok().lines().last().unwrap();
    assert_has(
        work.run(&details["details: rootward ".len()..]).ok(),
        "pointer = NULL",
    );

    work.write("label", "#!/bin/sh\nprintf '%s\\tone,two\\n' \"$1\"/*\n");
    work.shell("chmod +x label").ok();
    let labelled = run("--trials 0 --duration 4 --labeller ./label --json").json();
    assert_eq!(each(&labelled["bugs"], "id"), ["one", "two"]);
    assert_eq!(labelled["arms"][1]["bugs"]["mean"], 2.0);
    work.write("label", "#!/bin/sh\nexit 3\n");
    run("--trials 0 --duration 4 --labeller ./label").refused(1, "the labeller failed");

    run("--duration 5").refused(2, "another --duration");
    run("--duration 4 --timeout 9").refused(2, "another --triage-on or run option");
    work.write("seeds/more", "ss");
    run("--duration 4").refused(2, "another set of seeds");
}

#[test]
fn crashes_reach_the_target_as_the_fuzzer_gave_them() {
    const HARNESS: &str = "int LLVMFuzzerTestOneInput(const char *data, unsigned long size) {
        return size && *data < 0 ? *(volatile char *)0 : 0;
    }";
    let work = Workdir::empty();
    work.write("harness.c", HARNESS);
    let build = "afl-clang-fast -O0 -fsanitize=fuzzer -o harness harness.c";
    work.shell(build).ok();
    work.write("seeds/seed", "s");
    let line = "-o out --strategy off --trials 1 --duration 3 --json -- ./harness";
    let report = compare(&work, line).json();
    assert_eq!(report["bugs"].as_array().unwrap().len(), 1);
    assert_eq!(report["unreproduced"], 0);
}

#[test]
fn what_cannot_be_compared_is_refused_and_leaves_no_result() {
    let work = workdir();
    compare(&work, "-o seeds -- ./app-afl").refused(2, "holds no comparison");
    compare(&work, "-o out --jobs 1024 -- ./app-afl").refused(2, "a core of its own");
    for (words, phrase) in [
        ("-- ./app", "No instrumentation detected"),
        ("--afl-arg -E1 -- ./app-afl", "ended early"),
    ] {
        let failed = compare(&work, &format!("-o out --jobs 1 {words}"));
        assert_eq!(failed.code, Some(1));
        assert_has(&failed.stderr, phrase);
    }
    compare(&work, "-o out --trials 0 -- ./app-afl").refused(2, "no finished trial");
}
