//! Targets kept under a name.

use crate::workdir::{Workdir, assert_has, inputs};

#[test]
fn a_target_is_added_used_and_removed() {
    let work = Workdir::new();
    assert_eq!(work.run("target list").ok(), "");
    work.run("target add viewer -- ./app @@").ok();
    work.run("target add viewer -- ./app")
        .refused(2, "target update viewer");

    let report = work.run("triage --json --target viewer in").json();
    assert_eq!(inputs(&report).len(), 4);
    let list = work.run("target list");
    let row: Vec<_> = list
        .ok()
        .lines()
        .nth(1)
        .unwrap()
        .split_whitespace()
        .collect();
    assert_eq!(
        row,
        ["viewer", "2", "3", work.path("app").to_str().unwrap(), "@@"]
    );

    assert_has(
        work.run("target remove viewer").ok(),
        "2 bugs and 3 crashes",
    );
    work.run("bugs viewer").refused(2, "no target named viewer");
    work.run("target remove viewer")
        .refused(2, "no target named viewer");
}

#[test]
fn an_update_keeps_what_it_does_not_name() {
    let work = Workdir::new();
    let app = work.path("app").display().to_string();
    work.run("target add app --timeout 2 --env A=1 --env B=2 -- ./app @@")
        .ok();
    assert_eq!(
        work.run("target update app --env A=3 --memory 1G").ok(),
        format!("updated app: --timeout 2 --memory 1G --env B=2 --env A=3 -- {app} @@\n")
    );
    assert_eq!(
        work.run("target update app --reset -- ./app").ok(),
        format!("updated app: {app}\n")
    );
}

#[test]
fn triage_does_not_change_a_target_that_was_added() {
    let work = Workdir::new();
    work.run("target add app --timeout 2 -- ./app @@").ok();
    work.run("triage --timeout 9 in/null -- ./app").ok();
    let expected = format!("--timeout 2 -- {} @@", work.path("app").display());
    assert_has(work.run("target list").ok(), &expected);
}

#[test]
fn a_loader_that_a_program_brings_is_confined() {
    let work = Workdir::empty();
    let mark = work.path("mark").display().to_string();
    let loader = format!("#include <stdio.h>\nint main(void) {{ fopen({mark:?}, \"w\"); }}");
    work.write("loader.c", &loader);
    work.write("app.c", "int main(void) {}");
    let build = "cc -static -o loader loader.c && cc -o app app.c -Wl,--dynamic-linker=$PWD/loader";
    work.shell(build).ok();
    work.run("target add app -- ./app").ok();
    let is_confined = rootward_runner::check_sandbox().is_ok();
    assert_eq!(work.path("mark").exists(), !is_confined);
}
