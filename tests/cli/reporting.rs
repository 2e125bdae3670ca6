//! The report on one bug, for someone who has neither the store nor this machine.

use crate::workdir::{Workdir, assert_has, finish};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

const KEY: &str = "made-up-7c41e09b";
const SOURCE: &str = r#"#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv) {
    FILE *input = fopen(argv[3], "rb");
    char *row = malloc(8);
    if (!input || !fopen(argv[1] + strlen("--rules="), "r") || strcmp(argv[2], getenv("KEY")))
        return 2;
    for (int byte; (byte = fgetc(input)) != EOF;) {
        if (byte == 0xff) row[8] = 1;
        if (byte == 'a') {
            fprintf(stderr, "%s cannot use %s with %s for %s\n", argv[0], argv[1], argv[2], argv[3]);
            abort();
        }
    }
    free(row);
}
"#;

fn command_in(report: &str) -> &str {
    let (_, rest) = report.split_once("```sh\n").unwrap();
    rest.split_once("\n```").unwrap().0
}

#[test]
fn a_report_and_its_archive_repeat_the_crash_elsewhere_and_name_nothing_local() {
    let work = Workdir::empty();
    let project = work.path(OsStr::from_bytes(b"top secret\xff/private"));
    work.write(project.join("src/app.c"), SOURCE);
    work.write(project.join("data/my rules"), "");
    work.write(project.join("aborts"), &"a".repeat(9000));
    fs::write(project.join("overflows"), b"..\xff.").unwrap();
    let build = "cc -g -fsanitize=address -o 'the app' src/app.c";
    work.shell(&format!("cd top*/private && {build}")).ok();
    let mut triage = work.command(&format!("triage --json --target app --env KEY={KEY}"));
    triage.args(["overflows", "aborts"].map(|it| project.join(it)));
    triage.arg("--").arg(project.join("the app"));
    let rules = project.join("data/my rules");
    triage.arg([OsStr::new("--rules"), rules.as_os_str()].join(OsStr::new("=")));
    let listed = finish(triage.args([KEY, "@@"])).json();
    let [overflow, abort] = [0, 1].map(|at| listed["bugs"][at]["id"].as_str().unwrap());
    work.run(&format!("minimize {overflow}")).ok();

    // The maintainer's checkout, with its own build.
    let theirs = Workdir::empty();
    theirs.write("src/app.c", SOURCE);
    theirs.write("data/my rules", "");
    theirs.shell(build).ok();
    let export = |bug, format| {
        let line = format!("export app --source-root /none --bug {bug} --format {format}");
        work.run(&line).ok().to_owned()
    };
    let unpack = |bug| {
        export(
            bug,
            format!("archive -o {}", theirs.path("bug.tgz").display()),
        );
        theirs.shell("rm -f c-* && tar xzf bug.tgz").ok();
        fs::read_to_string(theirs.path("report.md")).unwrap()
    };
    let run = |command: &str| theirs.shell(&format!("export KEY=theirs\n{command}"));

    let markdown = export(overflow, "markdown".into());
    assert_has(&run(command_in(&markdown)).stderr, "heap-buffer-overflow");
    for phrase in [
        "**Place:** `src/app.c:11` in `main`, the ",
        "**Confidence:** ",
        "**Build:** `the app`, by `GNU C",
        "with `-fsanitize=address`",
        "1 byte, minimised from 4",
        "not given here:** `data/my rules`",
        "not given here:** `KEY`",
        "ERROR: AddressSanitizer: heap-buffer-overflow",
        "#0 main src/app.c:11",
    ] {
        assert_has(&markdown, phrase);
    }
    let packed = unpack(overflow);
    for command in [command_in(&packed), "./reproduce.sh"] {
        assert_has(&run(command).stderr, "heap-buffer-overflow");
    }

    let large = export(abort, "markdown".into());
    assert_has(&large, "too large to show");
    assert_has(&large, "the app cannot use --rules=");
    let other = unpack(abort);
    assert_has(&run(command_in(&other)).stderr, "my rules with theirs");

    let folder = work.path("").file_name().unwrap().display().to_string();
    for text in [markdown, packed, large, other] {
        for local in [&folder, "/tmp", "secret", "private", "rootward-run", KEY] {
            assert!(!text.contains(local), "{local} in\n{text}");
        }
    }
    work.run("export app --format archive").refused(2, "--bug");
}
