//! What it takes for `verify` to say "fixed".

use crate::workdir::{Workdir, assert_has, each};
use serde_json::Value;

/// Each test changes it through the macros at its top.
const PARSER: &str = r#"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#ifndef REFUSED
#define REFUSED 0
#endif
static int counts[10];
static int *counter(int kind) { return kind < 10 ? &counts[kind] : NULL; }
int main(int argc, char **argv) {
#ifdef NEEDS_SETTING
  if (!getenv("MODE")) return 1;
#endif
  FILE *input = argc > 1 ? fopen(argv[1], "rb") : stdin;
  int command = fgetc(input), kind = fgetc(input);
  if (REFUSED) return 1;
  assert(command != 'a');
  if (command == 'd') return 100 / (kind - '0');
  if (command == 's') return (1 << kind) == 3;
  if (command == 'l') return !malloc(kind + 8);
  if (command == 'c') ++*counter(kind);
}
"#;

/// A folder whose target `app` has these inputs triaged.
fn triaged(flags: &str, options: &str, inputs: &[&str]) -> Workdir {
    let work = Workdir::empty();
    work.write("app.c", PARSER);
    work.write("clean/1", "c\x01");
    work.shell(&format!("cc -g {flags} -o app app.c")).ok();
    for (number, input) in inputs.iter().enumerate() {
        work.write(format!("in/{number}"), input);
    }
    work.run(&format!("triage {options} in -- ./app @@")).ok();
    work
}

fn verify(work: &Workdir, flags: &str, rest: &str) -> Value {
    work.shell(&format!("cc -g {flags} -o new app.c")).ok();
    work.run(&format!("verify app --json {rest}")).json()
}

#[track_caller]
fn assert_unchecked(report: &Value, why: &str) {
    let bug = &report["bugs"][0];
    assert_eq!([&bug["verdict"], &bug["state"]], ["unchecked", "open"]);
    assert_has(bug["reason"].as_str().unwrap(), why);
}

#[test]
fn a_variant_that_gets_past_a_narrow_patch_is_kept() {
    let work = triaged("", "", &["cA"]);
    for (patch, inputs) in [("kind==65", 1), ("kind>10", 2)] {
        let report = verify(&work, &format!("'-DREFUSED={patch}'"), "-- ./new");
        let bug = &report["bugs"][0];
        assert_eq!(bug["verdict"], "still-crashing", "{patch}");
        assert_eq!([&bug["passed_count"], &bug["checked_count"]], [inputs; 2]);
    }
    let listed = work.run("bugs app --json").json();
    assert_eq!(listed["bugs"][0]["crash_count"], 3);

    let report = verify(&work, "'-DREFUSED=(unsigned)kind>=10'", "-- ./new");
    assert_eq!(report["bugs"][0]["verdict"], "fixed");
    assert!(report["bugs"][0]["variant_count"].as_u64() > Some(100));
}

#[test]
fn a_build_that_takes_no_input_fixes_nothing() {
    let work = triaged("", "--clean clean", &["cA"]);
    let unread = "before it reads the input";
    assert_unchecked(&verify(&work, "-DNEEDS_SETTING", "-- ./new"), unread);
    assert_unchecked(&verify(&work, "", "-- ./new /dev/null"), unread);
    assert_unchecked(&verify(&work, "-DREFUSED", "-- ./new"), "clean inputs");
}

#[test]
fn a_build_without_the_check_that_failed_fixes_nothing() {
    let work = triaged("", "", &["a"]);
    assert_unchecked(&verify(&work, "-DNDEBUG", "-- ./new"), "not compiled");

    let work = triaged("-fsanitize=undefined", "", &["s@"]);
    let report = verify(&work, "-fsanitize=address", "-- ./new");
    assert_unchecked(&report, "undefined sanitizer");
}

#[test]
fn options_that_hide_a_bug_fix_nothing() {
    let work = triaged("-fsanitize=address", "", &["l1"]);
    let rest = "--env ASAN_OPTIONS=detect_leaks=0 -- ./new";
    assert_unchecked(&verify(&work, "-fsanitize=address", rest), "these options");
}

#[test]
fn a_partial_cure_offers_a_split_and_a_double_one_a_merge() {
    let work = triaged("", "", &["cA", "cB", "cz", "d0"]);
    let report = verify(&work, "'-DREFUSED=kind==65||kind==66'", "-- ./new");
    let mut bugs = report["bugs"].as_array().unwrap().iter();
    let cured = bugs.find(|it| it["crash_count"] == 3).unwrap()["cured"]
        .as_array()
        .unwrap();
    let cured = Vec::from_iter(cured.iter().filter_map(Value::as_str));
    let said = work.run("verify app -- ./new");
    assert_has(said.ok(), "2 of 3 inputs pass now");
    assert_has(
        said.ok(),
        &format!("rootward split {} {}\n", cured[0], cured[1]),
    );

    work.shell("cc -g '-DREFUSED=(unsigned)kind>=10' -o new app.c")
        .ok();
    let ids = each(&report["bugs"], "id").join(" ");
    assert_has(
        work.run("verify app -- ./new").ok(),
        &format!("rootward merge {ids}\n"),
    );
    let again = work.run("verify app --json -- ./new").json();
    assert_eq!(again["newly_fixed"], Value::Array(Vec::new()));
}

#[test]
fn a_build_that_has_lost_ubsans_check_fixes_nothing() {
    let shifts = "-fsanitize=shift,null";
    for (compiler, mode) in [
        ("clang", "-fsanitize-trap=all"),
        ("gcc", "-fsanitize-undefined-trap-on-error"),
        ("clang", "-fno-sanitize-recover=all"),
    ] {
        let work = Workdir::empty();
        work.write("app.c", PARSER);
        work.write("crash", "s@");
        let build = |name, flags: &str| {
            work.shell(&format!("{compiler} -g {mode} {flags} -o {name} app.c"))
                .ok();
        };
        build("app", shifts);
        work.run("triage crash -- ./app @@").ok();
        let verify = |flags: &str| {
            build("new", flags);
            work.run("verify app --json --budget 0.5 -- ./new").json()
        };
        assert_unchecked(&verify("-fsanitize=null"), "lacks that check");
        if mode.contains("trap") {
            assert_unchecked(&verify(""), "lacks that check");
            assert_eq!(work.run("reproduce b -- ./new").code, Some(125));
        }
        let report = verify(&format!("{shifts} '-DREFUSED=(unsigned)kind>30'"));
        assert_eq!(report["bugs"][0]["verdict"], "fixed", "{compiler} {mode}");
    }
}
