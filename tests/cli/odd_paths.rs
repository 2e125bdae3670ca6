//! A project in a folder whose name has a space, a newline and a byte that is not UTF-8.

use crate::desk::{CAUSE, Desk, SOURCE, assert_has, finish};
use serde_json::Value;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

const FOLDER: &[u8] = b"a b\nc\xff";

fn project() -> Desk {
    let desk = Desk::empty();
    let folder = desk.path(OsStr::from_bytes(FOLDER));
    desk.write(folder.join("app.c"), SOURCE);
    desk.write(folder.join("null"), "n");
    desk
}

fn shell(desk: &Desk, script: &str) {
    desk.shell(&format!("cd a*b* && {script}")).ok();
}

fn run(desk: &Desk, line: &str) -> String {
    let mut command = desk.command(line);
    command.current_dir(desk.path(OsStr::from_bytes(FOLDER)));
    finish(&mut command).ok().to_owned()
}

fn bug(desk: &Desk, line: &str) -> Value {
    serde_json::from_str::<Value>(&run(desk, line)).unwrap()["bugs"][0].take()
}

#[test]
fn a_library_there_is_traced_kept_and_exported() {
    let desk = project();
    let library = "cc -g -shared -fPIC -o libapp.so app.c";
    let link = r#"cc -o app -L. -lapp -Wl,--disable-new-dtags,-rpath,"$PWD""#;
    shell(&desk, &format!("{library} && {link}"));
    run(&desk, "target add app -- ./app @@");
    let traced = bug(&desk, "triage --json --target app null");
    assert_eq!(traced["cause"]["function"], "reset");

    let below = run(&desk, "export app --format sarif");
    assert_has(&below, r#""uri": "app.c""#);
    let whole = run(&desk, "export app --format sarif --source-root /");
    assert_has(&whole, "/a%20b%0Ac%FF/app.c");
    let markdown = run(&desk, "export app --format markdown --source-root /");
    assert_has(&markdown, r"/a b\nc\xff/app.c:");
    assert_has(&markdown, CAUSE);

    shell(
        &desk,
        &format!("sed -i 's/= NULL/[0] = 0/' app.c && {library}"),
    );
    let copied = bug(&desk, "triage --json --fresh --target app null");
    assert_eq!(copied["id"], traced["id"]);
    let command = copied["reproduce"].as_str().unwrap();
    let ran = desk.shell(&format!("ulimit -c 0; {command}; kill -l $?"));
    assert_eq!(ran.ok(), "SEGV\n", "{command}");
}

#[test]
fn a_sanitizers_stack_there_is_read() {
    let desk = project();
    let freed = "sed -i 's/image->pixels = NULL/free(image->pixels)/' app.c";
    shell(
        &desk,
        &format!("{freed} && cc -g -fsanitize=address -o app app.c"),
    );
    let bug = bug(&desk, "triage --json --budget 1ms null -- ./app @@");
    assert_eq!(bug["cause"]["function"], "reset", "{bug}");
}
