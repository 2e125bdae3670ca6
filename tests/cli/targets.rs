//! Targets kept under a name.

use crate::desk::{Desk, assert_has, inputs};

#[test]
fn a_target_is_added_used_and_removed() {
    let desk = Desk::new();
    assert_eq!(desk.run("target list").ok(), "");
    desk.run("target add viewer -- ./app @@").ok();
    desk.run("target add viewer -- ./app")
        .refused(2, "target update viewer");

    let report = desk.run("triage --json --target viewer in").json();
    assert_eq!(inputs(&report).len(), 4);
    let list = desk.run("target list");
    let row: Vec<_> = list
        .ok()
        .lines()
        .nth(1)
        .unwrap()
        .split_whitespace()
        .collect();
    assert_eq!(
        row,
        ["viewer", "2", "3", desk.path("app").to_str().unwrap(), "@@"]
    );

    assert_has(
        desk.run("target remove viewer").ok(),
        "2 bugs and 3 crashes",
    );
    desk.run("bugs viewer").refused(2, "no target named viewer");
    desk.run("target remove viewer")
        .refused(2, "no target named viewer");
}

#[test]
fn an_update_keeps_what_it_does_not_name() {
    let desk = Desk::new();
    let app = desk.path("app").display().to_string();
    desk.run("target add app --timeout 2 --env A=1 --env B=2 -- ./app @@")
        .ok();
    assert_eq!(
        desk.run("target update app --env A=3 --memory 1G").ok(),
        format!("updated app: --timeout 2 --memory 1G --env B=2 --env A=3 -- {app} @@\n")
    );
    assert_eq!(
        desk.run("target update app --reset -- ./app").ok(),
        format!("updated app: {app}\n")
    );
}

#[test]
fn triage_does_not_change_a_target_that_was_added() {
    let desk = Desk::new();
    desk.run("target add app --timeout 2 -- ./app @@").ok();
    desk.run("triage --timeout 9 in/null -- ./app").ok();
    let expected = format!("--timeout 2 -- {} @@", desk.path("app").display());
    assert_has(desk.run("target list").ok(), &expected);
}

#[test]
fn a_loader_that_a_program_brings_is_confined() {
    let desk = Desk::empty();
    let mark = desk.path("mark").display().to_string();
    let loader = format!("#include <stdio.h>\nint main(void) {{ fopen({mark:?}, \"w\"); }}");
    desk.write("loader.c", &loader);
    desk.write("app.c", "int main(void) {}");
    let build = "cc -static -o loader loader.c && cc -o app app.c -Wl,--dynamic-linker=$PWD/loader";
    desk.shell(build).ok();
    desk.run("target add app -- ./app").ok();
    let is_confined = rootward_runner::check_sandbox().is_ok();
    assert_eq!(desk.path("mark").exists(), !is_confined);
}
