//! What `triage` takes in, and what `bugs`, `show`, `demo` and `doctor` then say.

use crate::desk::{CAUSE, Desk, assert_has, each, finish, inputs};
use std::fs::File;

#[test]
fn every_input_is_listed_once_under_the_name_given() {
    let desk = Desk::new();
    desk.write("copy of null", "n");
    desk.write("in/empty", "");
    let mut command = desk.command("triage --json in in/null in");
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
    let desk = Desk::new();
    File::create(desk.path("in/huge"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    let ran = desk.run("triage --json in -- ./app");
    assert_has(
        &ran.stderr,
        "skipped in/huge: it is over the limit of 64 MiB",
    );
    assert_eq!(each(&ran.json()["skipped"], "input"), ["in/huge"]);
    assert_eq!(inputs(&ran.json()).len(), 4);
    assert_eq!(desk.run("triage in/huge -- ./app").code, Some(1));
}

#[test]
fn an_empty_folder_is_a_job_done() {
    let desk = Desk::new();
    desk.shell("mkdir none").ok();
    let ran = desk.run("triage --json none -- ./app");
    assert!(inputs(&ran.json()).is_empty());
    assert_has(&ran.stderr, "none holds no crashing inputs");
}

#[test]
fn a_store_among_the_inputs_is_not_triaged() {
    let desk = Desk::new();
    for _ in 0..2 {
        let report = desk
            .run("triage --json --store in/results in -- ./app")
            .json();
        assert_eq!(inputs(&report).len(), 4);
    }
}

#[test]
fn results_are_reused_until_something_they_depend_on_changes() {
    let desk = Desk::new();
    let reused = |options: &str| {
        let line = format!("triage --json {options} in -- ./app @@ app.conf");
        desk.run(&line).json()["reused_count"].as_u64().unwrap()
    };
    desk.write("app.conf", "one");
    assert_eq!([reused(""), reused("-j3"), reused("--fresh")], [0, 4, 0]);
    assert_eq!([reused("--env A=1"), reused("")], [0, 4]);
    desk.write("app.conf", "two");
    assert_eq!(reused(""), 0);
}

#[test]
fn an_afl_folder_gives_its_command_and_limits() {
    let desk = Desk::new();
    desk.write("out/default/crashes/id:000000,sig:11", "n");
    desk.write("out/default/queue/id:000000,orig:seed", "c");
    desk.write("out/default/cmdline", "./app\n@@\n");
    let stats =
        "exec_timeout      : 3000\ncommand_line      : afl-fuzz -i in -o out -m 200 -- ./app @@\n";
    desk.write("out/default/fuzzer_stats", stats);

    let report = desk.run("triage --json out").json();
    assert_eq!(inputs(&report), ["out/default/crashes/id:000000,sig:11"]);
    let expected = format!(
        "--timeout 3 --address-space 200M -- {} @@",
        desk.path("app").display()
    );
    assert_has(desk.run("target list").ok(), &expected);

    desk.run("triage --timeout 7 --address-space none out").ok();
    assert_has(desk.run("target list").ok(), "--timeout 7 -- ");
    desk.shell("rm app").ok();
    desk.run("triage out")
        .refused(2, "the fuzzer's folder names it");
}

#[test]
fn show_takes_a_prefix_of_a_bug_a_crash_or_a_clean_input() {
    let desk = Desk::new();
    let report = desk.run("triage --json in -- ./app @@").json();
    let bug = &report["bugs"][0];
    for (subject, phrase) in [
        (bug, "in/null-2"),
        (&bug["crashes"][1], CAUSE),
        (&report["unreproduced"][0], "exited with status 0"),
    ] {
        let prefix = &subject["id"].as_str().unwrap()[..8];
        assert_has(desk.run(&format!("show {prefix}")).ok(), phrase);
        assert_eq!(
            desk.run(&format!("show --json {prefix}")).json()["id"],
            subject["id"]
        );
    }
    assert_eq!(desk.run("bugs app --json").json()["bugs"], report["bugs"]);
}

#[test]
fn the_option_beats_the_variable_in_naming_the_store() {
    let desk = Desk::new();
    let run = |line| finish(desk.command(line).env("ROOTWARD_STORE", "variable"));
    run("target add one -- ./app").ok();
    run("target add two --store option -- ./app").ok();
    desk.run("bugs one --store variable").ok();
    desk.run("bugs two --store option").ok();
    assert!(!desk.path(".rootward").exists());
}

#[test]
fn the_demo_traces_its_crashes_each_time() {
    let desk = Desk::empty();
    assert_has(desk.run("demo").ok(), "traced by reverse execution");
    let report = desk.run("demo --json").json();
    assert_eq!(report["reused_count"], 0);
    assert_eq!(desk.run("bugs demo --json").json()["bugs"], report["bugs"]);
}

#[test]
fn the_demo_finds_another_store_where_none_can_be_made() {
    let desk = Desk::empty();
    let mut command = desk.command("demo");
    let ran = finish(command.current_dir("/proc").env("TMPDIR", desk.path("")));
    assert_has(
        ran.ok(),
        &format!("--store {}/rootward-demo-", desk.path("").display()),
    );
}

#[test]
fn the_demo_says_when_there_is_no_compiler() {
    let desk = Desk::empty();
    finish(desk.command("demo").env("PATH", "/nowhere")).refused(1, "C compiler");
}

#[test]
fn doctor_makes_no_store_and_fails_on_what_triage_needs() {
    let desk = Desk::empty();
    let ran = desk.run("doctor");
    for line in ["engine: native", "hardware events", "of 94 can be counted"] {
        assert_has(ran.ok(), line);
    }
    assert!(!desk.path(".rootward").exists());
    let ran = finish(desk.command("doctor").env("TMPDIR", "/nowhere"));
    assert_eq!(ran.code, Some(1));
    assert_has(&ran.stdout, "set TMPDIR");
}

#[test]
fn triage_mends_a_store_that_has_lost_its_files() {
    let desk = Desk::new();
    let before = desk.run("triage --json in -- ./app @@").json();
    desk.shell("rm -rf .rootward/files").ok();
    desk.run("bugs app").refused(1, "the store is damaged");
    assert_eq!(desk.run("triage --json in -- ./app @@").json(), before);
    desk.run("bugs app").ok();
}

#[test]
fn a_crash_that_needs_random_addresses_is_found() {
    let desk = Desk::empty();
    let is_random = desk.shell("cat /proc/sys/kernel/randomize_va_space").ok() == "2\n";
    desk.build(
        "#include <stdlib.h>
        volatile char table[16];
        int main(void) { malloc(1); for (int at = 0; at < 100000; at++) table[at]; }",
    );
    desk.write("input", "");
    let report = desk.run("triage --json input -- ./app").json();
    let kinds = each(&report["bugs"], "kind");
    assert_eq!(kinds, &["out-of-bounds"][..usize::from(is_random)]);
}
