//! Plugins and data files: results follow them, and the store's copy of a build has them.

use crate::workdir::{Workdir, assert_has, each};
use serde_json::Value;

const PLUGIN: &str = "app/bin/plugins/pick.so";

/// Has a program that crashes on `p` by its plugin, on `t` by its table, and on `l` by a file that
/// no other input has it read.
fn installed() -> Workdir {
    let work = Workdir::empty();
    work.write("host.c", include_str!("host.c"));
    work.write("app/share/table", "t");
    work.write("app/bin/late", "l");
    work.shell("mkdir app/bin/plugins").ok();
    build(&work, 0);
    build_plugin(&work, 'p');
    work
}

fn build(work: &Workdir, version: u8) {
    let flags = format!("-DVERSION={version} -DPLUGIN=\\\"$PWD/{PLUGIN}\\\"");
    work.shell(&format!("cc -g {flags} -o app/bin/host host.c -ldl"))
        .ok();
}

fn build_plugin(work: &Workdir, picks: char) {
    let line = format!(
        "cc -shared -fPIC -DPICKS={} -o {PLUGIN} host.c",
        picks as u8
    );
    work.shell(&line).ok();
}

fn triage(work: &Workdir, input: &str) -> Value {
    work.write("input", input);
    work.run("triage --json --target host input").json()
}

fn crashes(work: &Workdir, input: &str) -> bool {
    triage(work, input)["unreproduced_count"] == 0
}

fn reason(work: &Workdir, input: &str) -> String {
    each(&triage(work, input)["unreproduced"], "reason").concat()
}

#[test]
fn a_result_is_reused_until_a_file_that_the_run_asked_for_changes() {
    for options in ["", "--no-sandbox"] {
        let work = installed();
        work.run(&format!("target add host {options} -- app/bin/host"))
            .ok();
        let changes: [(&str, &dyn Fn()); 3] = [
            ("x", &|| build_plugin(&work, 'x')),
            ("y", &|| work.write("app/share/table", "y")),
            ("z", &|| work.write("app/bin/optional", "z")),
        ];
        for (input, change) in changes {
            assert!(!crashes(&work, input));
            work.write("app/bin/unrelated", input);
            assert_eq!(triage(&work, input)["reused_count"], 1);
            change();
            assert!(crashes(&work, input), "{input} {options}");
        }
    }
}

#[test]
fn the_stores_copy_runs_with_the_files_that_its_build_had() {
    let work = installed();
    work.run("target add host -- app/bin/host").ok();
    assert!(!crashes(&work, "n"));
    build(&work, 1);
    build_plugin(&work, 'x');
    work.write("app/share/table", "y");
    let crashed = ["p", "t", "l", "x", "y"].map(|input| crashes(&work, input));
    assert_eq!(crashed, [true, true, true, false, false]);

    work.run("check").ok();
    assert!(work.path("app/bin/late").exists());
    work.shell("rm -r app").ok();
    work.run("compact").ok();
    assert!(crashes(&work, "p2") && crashes(&work, "t2"));
    assert_has(
        &reason(&work, "l2"),
        &format!("lacks {}", work.path("app/bin/late").display()),
    );
}

#[test]
fn a_newer_plugin_that_the_copy_cannot_avoid_is_named() {
    let work = installed();
    work.run("target add host --env FIXED=1 -- app/bin/host")
        .ok();
    assert!(crashes(&work, "p"));
    build(&work, 1);
    assert!(!reason(&work, "n").contains("newer"));
    build_plugin(&work, 'x');
    assert_has(&reason(&work, "p2"), "pick.so, which is newer");
}

#[test]
fn kept_files_go_when_their_build_does() {
    let work = installed();
    work.write("app/share/table", "table of the first build");
    let is_kept = || {
        work.run("compact").ok();
        work.shell("grep -rq 'of the first build' .rootward/files")
            .code
            == Some(0)
    };
    work.run("target add host -- app/bin/host").ok();
    triage(&work, "n");
    assert!(is_kept());
    build(&work, 1);
    work.write("app/share/table", "t");
    work.run("target update host").ok();
    triage(&work, "n");
    assert!(!is_kept());
}

#[test]
fn a_cause_in_a_plugin_that_an_argument_names_has_its_source() {
    let work = Workdir::empty();
    work.write(
        "plugin.c",
        "int pick(int parts) {\n  return 7 / parts;\n}\n",
    );
    let host = "#include <dlfcn.h>\n#include <stdio.h>\nint main(int n, char **words) {\n\
                int (*pick)(int) = dlsym(dlopen(words[1], RTLD_NOW), \"pick\");\n\
                return pick(getchar() - '0');\n}\n";
    work.write("host.c", host);
    work.write("zero", "0");
    work.shell("cc -g -shared -fPIC -o plugin.so plugin.c && cc -g -o host host.c -ldl")
        .ok();
    let report = work.run("triage --json zero -- ./host ./plugin.so").json();
    assert_has(&report["bugs"][0]["steps"].to_string(), "return 7 / parts;");
}
