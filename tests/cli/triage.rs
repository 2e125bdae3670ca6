//! What `triage` takes in, and what `bugs`, `show`, `demo` and `doctor` then say.

use crate::workdir::{CAUSE, Workdir, assert_has, each, finish, inputs};
use std::fs::File;

#[test]
fn every_input_is_listed_once_under_the_name_given() {
    let work = Workdir::new();
    work.write("copy of null", "n");
    work.write("in/empty", "");
    let mut command = work.command("triage --json in in/null in");
    let report = finish(command.args(["copy of null", "--", "./app", "@@"])).json();
    let expected = [
        "copy of null",
        "in/clean",
        "in/empty",
        "in/null",
        "in/null-2",
        "in/zero",
    ];
    assert_eq!(inputs(&report), expected);
    assert_eq!(report["bugs"][0]["crash_count"], 4);
}

#[test]
fn an_input_over_the_limit_is_skipped_and_stops_nothing() {
    let work = Workdir::new();
    File::create(work.path("in/huge"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    let ran = work.run("triage --json in -- ./app");
    assert_has(
        &ran.stderr,
        "skipped in/huge: it is over the limit of 64 MiB",
    );
    assert_eq!(each(&ran.json()["skipped"], "input"), ["in/huge"]);
    assert_eq!(inputs(&ran.json()).len(), 4);
    assert_eq!(work.run("triage in/huge -- ./app").code, Some(1));
}

#[test]
fn an_empty_folder_is_a_job_done() {
    let work = Workdir::new();
    work.shell("mkdir none").ok();
    let ran = work.run("triage --json none -- ./app");
    assert!(inputs(&ran.json()).is_empty());
    assert_has(&ran.stderr, "none holds no crashing inputs");
}

#[test]
fn a_store_among_the_inputs_is_not_triaged() {
    let work = Workdir::new();
    for _ in 0..2 {
        let report = work
            .run("triage --json --store in/results in -- ./app")
            .json();
        assert_eq!(inputs(&report).len(), 4);
    }
}

#[test]
fn results_are_reused_until_something_they_depend_on_changes() {
    let work = Workdir::new();
    let reused = |options: &str| {
        let line = format!("triage --json {options} in -- ./app @@ app.conf");
        work.run(&line).json()["reused_count"].as_u64().unwrap()
    };
    work.write("app.conf", "one");
    assert_eq!([reused(""), reused("-j3"), reused("--fresh")], [0, 4, 0]);
    assert_eq!([reused("--env A=1"), reused("")], [0, 4]);
    work.write("app.conf", "two");
    assert_eq!(reused(""), 0);
}

#[test]
fn an_afl_folder_gives_its_command_and_limits() {
    let work = Workdir::new();
    work.write("out/default/crashes/id:000000,sig:11", "n");
    work.write("out/default/queue/id:000000,orig:seed", "c");
    work.write("out/default/cmdline", "./app\n@@\n");
    let stats =
        "exec_timeout      : 3000\ncommand_line      : afl-fuzz -i in -o out -m 200 -- ./app @@\n";
    work.write("out/default/fuzzer_stats", stats);

    let report = work.run("triage --json out").json();
    assert_eq!(inputs(&report), ["out/default/crashes/id:000000,sig:11"]);
    let expected = format!(
        "--timeout 3 --address-space 200M -- {} @@",
        work.path("app").display()
    );
    assert_has(work.run("target list").ok(), &expected);

    work.run("triage --timeout 7 --address-space none out").ok();
    assert_has(work.run("target list").ok(), "--timeout 7 -- ");
    work.shell("rm app").ok();
    work.run("triage out")
        .refused(2, "the fuzzer's folder names it");
}

#[test]
fn show_takes_a_prefix_of_a_bug_a_crash_or_a_clean_input() {
    let work = Workdir::new();
    let report = work.run("triage --json in -- ./app @@").json();
    let bug = &report["bugs"][0];
    for (subject, phrase) in [
        (bug, "in/null-2"),
        (&bug["crashes"][1], CAUSE),
        (&report["unreproduced"][0], "exited with status 0"),
    ] {
        let prefix = &subject["id"].as_str().unwrap()[..8];
        assert_has(work.run(&format!("show {prefix}")).ok(), phrase);
        assert_eq!(
            work.run(&format!("show --json {prefix}")).json()["id"],
            subject["id"]
        );
    }
    assert_eq!(work.run("bugs app --json").json()["bugs"], report["bugs"]);
}

#[test]
fn the_option_beats_the_variable_in_naming_the_store() {
    let work = Workdir::new();
    let run = |line| finish(work.command(line).env("ROOTWARD_STORE", "variable"));
    run("target add one -- ./app").ok();
    run("target add two --store option -- ./app").ok();
    work.run("bugs one --store variable").ok();
    work.run("bugs two --store option").ok();
    assert!(!work.path(".rootward").exists());
}

#[test]
fn the_demo_traces_its_crashes_each_time() {
    let work = Workdir::empty();
    assert_has(work.run("demo").ok(), "traced by reverse execution");
    let report = work.run("demo --json").json();
    assert_eq!(report["reused_count"], 0);
    assert_eq!(work.run("bugs demo --json").json()["bugs"], report["bugs"]);
}

#[test]
fn the_demo_finds_another_store_where_none_can_be_made() {
    let work = Workdir::empty();
    let mut command = work.command("demo");
    let ran = finish(command.current_dir("/proc").env("TMPDIR", work.path("")));
    assert_has(
        ran.ok(),
        &format!("--store {}/rootward-demo-", work.path("").display()),
    );
}

#[test]
fn the_demo_says_when_there_is_no_compiler() {
    let work = Workdir::empty();
    finish(work.command("demo").env("PATH", "/nowhere")).refused(1, "C compiler");
}

#[test]
fn doctor_makes_no_store_and_fails_on_what_triage_needs() {
    let work = Workdir::empty();
    let ran = work.run("doctor");
    for line in ["engine: native", "hardware events", "of 94 can be counted"] {
        assert_has(ran.ok(), line);
    }
    assert!(!work.path(".rootward").exists());
    let ran = finish(work.command("doctor").env("TMPDIR", "/nowhere"));
    assert_eq!(ran.code, Some(1));
    assert_has(&ran.stdout, "set TMPDIR");
}

#[test]
fn triage_mends_a_store_that_has_lost_its_files() {
    let work = Workdir::new();
    let before = work.run("triage --json in -- ./app @@").json();
    work.shell("rm -rf .rootward/files").ok();
    work.run("bugs app").refused(1, "the store is damaged");
    assert_eq!(work.run("triage --json in -- ./app @@").json(), before);
    work.run("bugs app").ok();
}

#[test]
fn a_crash_that_needs_random_addresses_is_found() {
    let work = Workdir::empty();
    let is_random = work.shell("cat /proc/sys/kernel/randomize_va_space").ok() == "2\n";
    work.build(
        "#include <stdlib.h>
        volatile char table[16];
        int main(void) { malloc(1); for (int at = 0; at < 100000; at++) table[at]; }",
    );
    work.write("input", "");
    let report = work.run("triage --json input -- ./app").json();
    let kinds = each(&report["bugs"], "kind");
    assert_eq!(kinds, &["out-of-bounds"][..usize::from(is_random)]);
}
