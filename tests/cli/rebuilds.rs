//! What lasts when the program is rebuilt or deleted.

use crate::workdir::{CAUSE, SOURCE, Workdir, assert_has, each, wait};
use serde_json::Value;

fn fixed() -> String {
    SOURCE.replace(CAUSE, "image->pixels[0] = 0;")
}

#[track_caller]
fn assert_reproduces(work: &Workdir, bug: &Value) {
    let command = bug["reproduce"].as_str().unwrap();
    let ran = work.shell(&format!("ulimit -c 0; {command}; kill -l $?"));
    assert_eq!(ran.ok(), "SEGV\n", "{command}");
}

#[test]
fn lines_added_inside_the_function_keep_the_id() {
    let work = Workdir::new();
    let triage = || work.run("triage --json in -- ./app @@").json();
    let before = triage();
    work.build(&SOURCE.replace(CAUSE, &format!("fflush(stdout);\n\n\t{CAUSE}")));
    let after = triage();
    assert_eq!(after["reused_count"], 0);
    assert_eq!(each(&after["bugs"], "id"), each(&before["bugs"], "id"));
    let line = |report: &Value| report["bugs"][0]["cause"]["line"].as_u64().unwrap();
    assert_eq!(line(&after), line(&before) + 2);
}

#[test]
fn a_bug_still_shows_and_reproduces_after_its_fix() {
    let work = Workdir::new();
    work.run("triage in/null -- ./app @@").ok();
    work.build(&fixed());
    work.shell("rm -r in").ok();
    assert_has(work.run("show b").ok(), CAUSE);
    assert_reproduces(&work, &work.run("show b --json").json());
}

#[test]
fn a_target_keeps_its_build_until_it_is_updated() {
    let work = Workdir::new();
    work.run("target add app -- ./app @@").ok();
    let first = work.run("triage --json --target app in/null").json();
    work.build(&fixed());
    let second = work.run("triage --json --target app in/null-2");
    assert_has(&second.stderr, "the store's copy was run");
    assert_eq!(
        each(&second.json()["bugs"], "id"),
        each(&first["bugs"], "id")
    );

    work.run("target update app").ok();
    work.run("triage --target app in/null in/null-2").ok();
    assert!(each(&work.run("bugs app --json").json()["bugs"], "id").is_empty());
}

#[test]
fn a_library_is_kept_with_the_build() {
    for tags in ["--enable-new-dtags", "--disable-new-dtags"] {
        let work = Workdir::new();
        let library = "cc -g -shared -fPIC -o libapp.so app.c";
        let link = format!("cc -o app -L. -lapp -Wl,{tags},-rpath,$PWD");
        work.shell(&format!("{library} && {link}")).ok();
        work.run("target add app -- ./app @@").ok();
        work.write("app.c", &fixed());
        work.shell(library).ok();

        let report = work.run("triage --json --target app in/null").json();
        assert_eq!(report["bugs"][0]["cause"]["function"], "reset", "{tags}");
        assert_reproduces(&work, &report["bugs"][0]);
    }
}

#[test]
fn a_batch_ends_on_the_build_that_it_began_on() {
    let work = Workdir::new();
    let triage = work.start_lingering("wait in/null");
    work.build(&fixed());
    work.release();
    assert_eq!(wait(triage).json()["bugs"][0]["crash_count"], 2);
}

#[test]
fn source_that_is_newer_than_the_build_gets_a_warning() {
    let work = Workdir::new();
    work.shell("touch -d yesterday app").ok();
    assert_has(
        &work.run("triage in/null -- ./app").stderr,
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
        let work = Workdir::new();
        work.write(
            "host.c",
            &HOST.replace("PLUGIN", &format!("{:?}", work.path("plugin.so"))),
        );
        work.write(
            "wrapper",
            "#!/bin/sh\nexec \"$(dirname \"$0\")/app\" \"$@\"\n",
        );
        work.shell("cc -o host host.c -ldl && chmod +x wrapper")
            .ok();
        let cause = |source: &str| {
            work.write("app.c", source);
            work.shell(build).ok();
            let report = work
                .run(&format!("triage --json in/null -- {command}"))
                .json();
            let step = &report["bugs"][0]["steps"][0];
            assert_has(step["source"].as_str().unwrap(), CAUSE);
            step["line"].as_u64().unwrap()
        };
        assert_eq!(cause(SOURCE) + 2, cause(&format!("\n\n{SOURCE}")));
    }
}
