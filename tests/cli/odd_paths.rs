//! A project in a folder whose name has a space, a newline and a byte that is not UTF-8.

use crate::workdir::{CAUSE, SOURCE, Workdir, assert_has, finish};
use serde_json::Value;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

const FOLDER: &[u8] = b"a b\nc\xff";

fn project() -> Workdir {
    let work = Workdir::empty();
    let folder = work.path(OsStr::from_bytes(FOLDER));
    work.write(folder.join("app.c"), SOURCE);
    work.write(folder.join("null"), "n");
    work
}

fn shell(work: &Workdir, script: &str) {
    work.shell(&format!("cd a*b* && {script}")).ok();
}

fn run(work: &Workdir, line: &str) -> String {
    let mut command = work.command(line);
    command.current_dir(work.path(OsStr::from_bytes(FOLDER)));
    finish(&mut command).ok().to_owned()
}

fn bug(work: &Workdir, line: &str) -> Value {
    serde_json::from_str::<Value>(&run(work, line)).unwrap()["bugs"][0].take()
}

#[test]
fn a_library_there_is_traced_kept_and_exported() {
    let work = project();
    let library = "cc -g -shared -fPIC -o libapp.so app.c";
    let link = r#"cc -o app -L. -lapp -Wl,--disable-new-dtags,-rpath,"$PWD""#;
    shell(&work, &format!("{library} && {link}"));
    run(&work, "target add app -- ./app @@");
    let traced = bug(&work, "triage --json --target app null");
    assert_eq!(traced["cause"]["function"], "reset");

    let below = run(&work, "export app --format sarif");
    assert_has(&below, r#""uri": "app.c""#);
    let whole = run(&work, "export app --format sarif --source-root /");
    assert_has(&whole, "/a%20b%0Ac%FF/app.c");
    let markdown = run(&work, "export app --format markdown --source-root /");
    assert_has(&markdown, r"/a b\nc\xff/app.c:");
    assert_has(&markdown, CAUSE);

    shell(
        &work,
        &format!("sed -i 's/= NULL/[0] = 0/' app.c && {library}"),
    );
    let copied = bug(&work, "triage --json --fresh --target app null");
    assert_eq!(copied["id"], traced["id"]);
    let command = copied["reproduce"].as_str().unwrap();
    let ran = work.shell(&format!("ulimit -c 0; {command}; kill -l $?"));
    assert_eq!(ran.ok(), "SEGV\n", "{command}");
}

#[test]
fn a_sanitizers_stack_there_is_read() {
    let work = project();
    let freed = "sed -i 's/image->pixels = NULL/free(image->pixels)/' app.c";
    shell(
        &work,
        &format!("{freed} && cc -g -fsanitize=address -o app app.c"),
    );
    let bug = bug(&work, "triage --json --budget 1ms null -- ./app @@");
    assert_eq!(bug["cause"]["function"], "reset", "{bug}");
}
