//! What lasts when the program is rebuilt or deleted.

use crate::desk::{CAUSE, Desk, SOURCE, assert_has, each, wait};
use serde_json::Value;

fn fixed() -> String {
    SOURCE.replace(CAUSE, "image->pixels[0] = 0;")
}

#[track_caller]
fn assert_reproduces(desk: &Desk, bug: &Value) {
    let command = bug["reproduce"].as_str().unwrap();
    let ran = desk.shell(&format!("ulimit -c 0; {command}; kill -l $?"));
    assert_eq!(ran.ok(), "SEGV\n", "{command}");
}

#[test]
fn lines_added_inside_the_function_keep_the_id() {
    let desk = Desk::new();
    let triage = || desk.run("triage --json in -- ./app @@").json();
    let before = triage();
    desk.build(&SOURCE.replace(CAUSE, &format!("fflush(stdout);\n\n\t{CAUSE}")));
    let after = triage();
    assert_eq!(after["reused_count"], 0);
    assert_eq!(each(&after["bugs"], "id"), each(&before["bugs"], "id"));
    let line = |report: &Value| report["bugs"][0]["cause"]["line"].as_u64().unwrap();
    assert_eq!(line(&after), line(&before) + 2);
}

#[test]
fn a_bug_still_shows_and_reproduces_after_its_fix() {
    let desk = Desk::new();
    desk.run("triage in/null -- ./app @@").ok();
    desk.build(&fixed());
    desk.shell("rm -r in").ok();
    assert_has(desk.run("show b").ok(), CAUSE);
    assert_reproduces(&desk, &desk.run("show b --json").json());
}

#[test]
fn a_target_keeps_its_build_until_it_is_updated() {
    let desk = Desk::new();
    desk.run("target add app -- ./app @@").ok();
    let first = desk.run("triage --json --target app in/null").json();
    desk.build(&fixed());
    let second = desk.run("triage --json --target app in/null-2");
    assert_has(&second.stderr, "the store's copy was run");
    assert_eq!(
        each(&second.json()["bugs"], "id"),
        each(&first["bugs"], "id")
    );

    desk.run("target update app").ok();
    desk.run("triage --target app in/null in/null-2").ok();
    assert!(each(&desk.run("bugs app --json").json()["bugs"], "id").is_empty());
}

#[test]
fn a_library_is_kept_with_the_build() {
    for tags in ["--enable-new-dtags", "--disable-new-dtags"] {
        let desk = Desk::new();
        let library = "cc -g -shared -fPIC -o libapp.so app.c";
        let link = format!("cc -o app -L. -lapp -Wl,{tags},-rpath,$PWD");
        desk.shell(&format!("{library} && {link}")).ok();
        desk.run("target add app -- ./app @@").ok();
        desk.write("app.c", &fixed());
        desk.shell(library).ok();

        let report = desk.run("triage --json --target app in/null").json();
        assert_eq!(report["bugs"][0]["cause"]["function"], "reset", "{tags}");
        assert_reproduces(&desk, &report["bugs"][0]);
    }
}

#[test]
fn a_batch_ends_on_the_build_that_it_began_on() {
    let desk = Desk::new();
    let triage = desk.start_lingering("wait in/null");
    desk.build(&fixed());
    desk.release();
    assert_eq!(wait(triage).json()["bugs"][0]["crash_count"], 2);
}

#[test]
fn source_that_is_newer_than_the_build_gets_a_warning() {
    let desk = Desk::new();
    desk.shell("touch -d yesterday app").ok();
    assert_has(
        &desk.run("triage in/null -- ./app").stderr,
        "app.c is newer than the build",
    );
}

#[test]
fn code_outside_the_build_is_examined_and_shown_as_it_is_now() {
    const HOST: &str = r#"#include <dlfcn.h>
        int main(int argc, char **argv) {
            int (*run)(int, char **) = dlsym(dlopen(PLUGIN, RTLD_NOW), "main");
            return run(argc, argv);
        }"#;
    for (command, build) in [
        ("./wrapper @@", "cc -g -o app app.c"),
        ("./host @@", "cc -g -shared -fPIC -o plugin.so app.c"),
    ] {
        let desk = Desk::new();
        desk.write(
            "host.c",
            &HOST.replace("PLUGIN", &format!("{:?}", desk.path("plugin.so"))),
        );
        desk.write(
            "wrapper",
            "#!/bin/sh\nexec \"$(dirname \"$0\")/app\" \"$@\"\n",
        );
        desk.shell("cc -o host host.c -ldl && chmod +x wrapper")
            .ok();
        let cause = |source: &str| {
            desk.write("app.c", source);
            desk.shell(build).ok();
            let report = desk
                .run(&format!("triage --json in/null -- {command}"))
                .json();
            let step = &report["bugs"][0]["steps"][0];
            assert_has(step["source"].as_str().unwrap(), CAUSE);
            step["line"].as_u64().unwrap()
        };
        assert_eq!(cause(SOURCE) + 2, cause(&format!("\n\n{SOURCE}")));
    }
}
