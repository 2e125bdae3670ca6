//! A wrong call exits with 2, a failure with 1. Either says why, and leaves nothing behind.

use crate::workdir::{Workdir, assert_has};

#[test]
fn a_wrong_call_gets_one_line_and_makes_no_store() {
    let work = Workdir::new();
    work.shell("cc -c app.c && cc -shared -fPIC -o lib.so app.c && head -c 200 app >cut")
        .ok();
    work.shell("printf '#!/no/such/shell\\n' >script && chmod +x script cut")
        .ok();
    work.shell("cc -o linked app.c -Wl,--no-as-needed -L. -l:lib.so")
        .ok();
    for (line, phrase) in [
        ("triage in", "-- TARGET"),
        ("triage in ./app @@", "put `--` before"),
        ("triage nothing -- ./app", "nothing"),
        ("triage --target other in", "no target named other"),
        ("triage in -- app", "write ./app"),
        ("triage in -- ./in", "folder"),
        ("triage in -- ./app.c", "compiled program"),
        ("triage in -- ./app.o", "linked executable"),
        ("triage in -- ./lib.so", "linked executable"),
        ("triage in -- ./cut", "damaged"),
        ("triage in -- ./script", "/no/such/shell"),
        ("triage --asan ./gone in -- ./app", "no such file"),
        ("triage --store in in -- ./app", "not a Rootward store"),
        ("bugs app", "no store"),
        ("show b-12", "no store"),
        ("target update app", "no store"),
        ("target remove app", "no store"),
    ] {
        work.run(line).refused(2, phrase);
        assert!(!work.path(".rootward").exists(), "{line}");
    }
    work.run("triage in -- ./linked")
        .refused(2, "LD_LIBRARY_PATH");
}

#[test]
fn a_bad_value_says_what_would_be_right() {
    let work = Workdir::empty();
    for (line, phrase) in [
        ("triage in --jobs 0", "from 1 to"),
        ("triage in --timeout -1", "such as 10"),
        ("triage in --memory lots", "512M"),
        ("triage in --env MODE", "NAME=VALUE"),
        ("triage in --cwd nowhere", "no folder"),
        ("triage in --allow-write nowhere", "cannot find"),
        ("triage in --source-map /a", "FROM=TO"),
        ("triage in --suffix a/b", "without `/`"),
        ("triage in --ignore *", "all code"),
        ("triage in --engine gdb", "native"),
        ("bugs ./build/app", "try `app`"),
        ("show 12x", "hex digits"),
        ("", "Usage"),
    ] {
        let ran = work.run(line);
        assert_eq!((ran.code, &*ran.stdout), (Some(2), ""), "{line}");
        assert_has(&ran.stderr, phrase);
    }
}

#[test]
fn rr_is_refused_and_not_swapped() {
    Workdir::new()
        .run("triage --engine rr in -- ./app @@")
        .refused(1, "rr 5.2.0 is too old; install rr 5.6 or later");
}

#[test]
fn a_newer_store_is_refused_by_every_command() {
    let work = Workdir::new();
    work.write(".rootward/format", "rootward store 3\n");
    for line in [
        "triage in -- ./app",
        "bugs app",
        "show b",
        "target list",
        "target add a -- ./app",
    ] {
        work.run(line).refused(1, "upgrade Rootward");
    }
    assert_eq!(work.shell("ls -A .rootward").ok(), "format\n");
}

#[test]
fn an_id_must_name_one_thing() {
    let work = Workdir::new();
    work.run("triage in -- ./app @@").ok();
    work.run("show b-").refused(2, "give more digits");
    work.run("show c-").refused(2, "give more digits");
    work.run("show b-0000000000000000")
        .refused(2, "no bug or crash");
    work.run("bugs other").refused(2, "no target named other");
}
