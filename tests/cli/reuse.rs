//! Plugins and data files: results follow them, and the store's copy of a build has them.

use crate::desk::{Desk, assert_has, each};
use serde_json::Value;

const PLUGIN: &str = "app/bin/plugins/pick.so";

/// Has a program that crashes on `p` by its plugin, on `t` by its table, and on `l` by a file that
/// no other input has it read.
fn installed() -> Desk {
    let desk = Desk::empty();
    desk.write("host.c", include_str!("host.c"));
    desk.write("app/share/table", "t");
    desk.write("app/bin/late", "l");
    desk.shell("mkdir app/bin/plugins").ok();
    build(&desk, 0);
    build_plugin(&desk, 'p');
    desk
}

fn build(desk: &Desk, version: u8) {
    let flags = format!("-DVERSION={version} -DPLUGIN=\\\"$PWD/{PLUGIN}\\\"");
    desk.shell(&format!("cc -g {flags} -o app/bin/host host.c -ldl"))
        .ok();
}

fn build_plugin(desk: &Desk, picks: char) {
    let line = format!(
        "cc -shared -fPIC -DPICKS={} -o {PLUGIN} host.c",
        picks as u8
    );
    desk.shell(&line).ok();
}

fn triage(desk: &Desk, input: &str) -> Value {
    desk.write("input", input);
    desk.run("triage --json --target host input").json()
}

fn crashes(desk: &Desk, input: &str) -> bool {
    triage(desk, input)["unreproduced_count"] == 0
}

fn reason(desk: &Desk, input: &str) -> String {
    each(&triage(desk, input)["unreproduced"], "reason").concat()
}

#[test]
fn a_result_is_reused_until_a_file_that_the_run_asked_for_changes() {
    for options in ["", "--no-sandbox"] {
        let desk = installed();
        desk.run(&format!("target add host {options} -- app/bin/host"))
            .ok();
        let changes: [(&str, &dyn Fn()); 3] = [
            ("x", &|| build_plugin(&desk, 'x')),
            ("y", &|| desk.write("app/share/table", "y")),
            ("z", &|| desk.write("app/bin/optional", "z")),
        ];
        for (input, change) in changes {
            assert!(!crashes(&desk, input));
            desk.write("app/bin/unrelated", input);
            assert_eq!(triage(&desk, input)["reused_count"], 1);
            change();
            assert!(crashes(&desk, input), "{input} {options}");
        }
    }
}

#[test]
fn the_stores_copy_runs_with_the_files_that_its_build_had() {
    let desk = installed();
    desk.run("target add host -- app/bin/host").ok();
    assert!(!crashes(&desk, "n"));
    build(&desk, 1);
    build_plugin(&desk, 'x');
    desk.write("app/share/table", "y");
    let crashed = ["p", "t", "l", "x", "y"].map(|input| crashes(&desk, input));
    assert_eq!(crashed, [true, true, true, false, false]);

    desk.run("check").ok();
    assert!(desk.path("app/bin/late").exists());
    desk.shell("rm -r app").ok();
    desk.run("compact").ok();
    assert!(crashes(&desk, "p2") && crashes(&desk, "t2"));
    assert_has(
        &reason(&desk, "l2"),
        &format!("lacks {}", desk.path("app/bin/late").display()),
    );
}

#[test]
fn a_newer_plugin_that_the_copy_cannot_avoid_is_named() {
    let desk = installed();
    desk.run("target add host --env FIXED=1 -- app/bin/host")
        .ok();
    assert!(crashes(&desk, "p"));
    build(&desk, 1);
    assert!(!reason(&desk, "n").contains("newer"));
    build_plugin(&desk, 'x');
    assert_has(&reason(&desk, "p2"), "pick.so, which is newer");
}

#[test]
fn kept_files_go_when_their_build_does() {
    let desk = installed();
    desk.write("app/share/table", "table of the first build");
    let is_kept = || {
        desk.run("compact").ok();
        desk.shell("grep -rq 'of the first build' .rootward/files")
            .code
            == Some(0)
    };
    desk.run("target add host -- app/bin/host").ok();
    triage(&desk, "n");
    assert!(is_kept());
    build(&desk, 1);
    desk.write("app/share/table", "t");
    desk.run("target update host").ok();
    triage(&desk, "n");
    assert!(!is_kept());
}
