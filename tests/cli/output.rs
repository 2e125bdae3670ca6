//! The shape of what is printed, and where it goes.

use crate::workdir::{CAUSE, Workdir, assert_has, finish, inputs};
use serde_json::Value;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;

/// Each path into the JSON with the type found there, a line each.
fn shape(json: &Value) -> String {
    fn walk(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
        let kind = match value {
            Value::Object(fields) => {
                let mut walk = |(name, field)| walk(&format!("{path}.{name}"), field, lines);
                return fields.iter().for_each(&mut walk);
            }
            Value::Array(items) => {
                items
                    .iter()
                    .for_each(|item| walk(&format!("{path}[]"), item, lines));
                "list"
            }
            Value::String(_) => "string",
            Value::Number(_) => "number",
            Value::Bool(_) => "boolean",
            // What is unknown depends on the compiler, so only the field's presence is promised.
            Value::Null => "",
        };
        lines.insert(format!("{path} {kind}").trim_end().to_owned());
    }
    let mut lines = BTreeSet::new();
    walk("", json, &mut lines);
    let is_implied = |line: &String| {
        lines
            .iter()
            .any(|other| other.starts_with(&format!("{line} ")))
    };
    lines
        .iter()
        .filter(|line| !is_implied(line))
        .map(|line| format!("{line}\n"))
        .collect()
}

/// Scripts are written against this. Fields may be added, and never renamed or removed.
#[test]
fn the_json_keeps_its_shape() {
    let work = Workdir::new();
    work.shell("ln -s nowhere in/dangling").ok();
    let report = work.run("triage --json in -- ./app @@").json();
    insta::assert_snapshot!("triage", shape(&report));

    let crash = report["bugs"][0]["crashes"][0]["id"].as_str().unwrap();
    let mut shown = work.run(&format!("show --json {crash}")).json();
    shown["ending"]["stack"].as_array_mut().unwrap().truncate(1);
    insta::assert_snapshot!("show", shape(&shown));
}

#[test]
fn a_bug_reads_like_a_diagnostic() {
    let work = Workdir::new();
    let ran = work.run("triage in -- ./app @@");
    for phrase in [
        "]: null dereference: ",
        "  --> app.c:11",
        "\n11 |     image->pixels = NULL;\n   |     ^^^^^^^^^^^^^^^^^^^^^ the ",
        "cause\n   |    app.c:11 in reset:",
        "= explains: 2 crashes at 1 site: app.c:33\n",
        "= severity: low",
        "= input: in/zero (2 bytes; the bad value comes from byte 1)\n",
        "not reproduced: exited with status 0",
        "app: 2 bugs in 3 crashes; 1 input did not crash\nengine: native (",
    ] {
        assert_has(ran.ok(), phrase);
    }
    assert!(ran.stderr.starts_with("Triaging 4 inputs of app\nnote: "));
}

#[test]
fn a_guess_is_never_shown_as_a_traced_cause() {
    let work = Workdir::new();
    work.write("wait", "w");
    let ran = work.run("triage --timeout 0.3 wait -- ./app @@");
    assert_has(ran.ok(), "a guess from the stack");
    assert_has(ran.ok(), "= not traced: ");
    assert!(!ran.ok().contains("the cause"), "{}", ran.ok());
    assert_has(work.run("bugs app").ok(), "low: a guess");
}

#[test]
fn names_and_output_cannot_drive_the_terminal() {
    let work = Workdir::new();
    let names: [&[u8]; 3] = [b"odd/\x1b[2J\n\xc2\x9b", b"odd/caf\xe9", b"odd/caf\xe8"];
    names
        .iter()
        .for_each(|name| work.write(OsStr::from_bytes(name), "e"));
    let report = work.run("triage --json odd -- ./app @@").json();
    assert_eq!(
        inputs(&report),
        ["odd/\x1b[2J\n\u{9b}", r"odd/caf\xe8", r"odd/caf\xe9"]
    );

    for (line, phrase) in [
        ("triage odd -- ./app @@", r"odd/\x1b[2J\n\u{9b}"),
        ("show c", r"\x1b[2J\u{9b}1m"),
        ("show c --json", r"\u001b[2J\u009b1m"),
        ("triage odd -- ./\x1b[2J", r"./\x1b[2J"),
        ("triage --\x1b[2J", "unexpected argument"),
    ] {
        // In colour, nothing further on would strip an escape that got through.
        let ran = finish(work.command(line).env("CLICOLOR_FORCE", "1"));
        let text = ran.stdout + &ran.stderr;
        assert_has(&text, phrase);
        assert!(
            !text.contains("\x1b[2J") && !text.contains('\u{9b}'),
            "{text:?}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is_one() {
    let work = Workdir::new();
    let closed = || std::io::pipe().unwrap().1;
    for line in [
        "triage in -- ./app",
        "bugs app --json",
        "target list",
        "--help",
    ] {
        finish(work.command(line).stdout(closed()).stderr(closed())).ok();
    }
    let full = File::create("/dev/full").unwrap();
    finish(work.command("bugs app").stdout(full)).refused(1, "cannot write to standard output");
}

#[test]
fn a_project_in_a_folder_whose_name_is_not_utf8_works() {
    let work = Workdir::new();
    work.shell(r#"d=$(printf 'caf\351'); mkdir $d; mv app.c $d; cd $d; cc -g -o app app.c"#)
        .ok();
    let mut command = work.command("triage ../in/null -- ./app @@");
    command.current_dir(work.path(OsStr::from_bytes(b"caf\xe9")));
    assert_has(finish(&mut command).ok(), CAUSE);
}

#[test]
fn a_build_without_debug_info_gets_offsets_and_advice() {
    let work = Workdir::new();
    work.shell("cc -s -o app app.c").ok();
    let ran = work.run("triage in/null -- ./app @@");
    assert_has(ran.ok(), "--> app+0x");
    assert_has(&ran.stderr, "app has no debug info");
}
