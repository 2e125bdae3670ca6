//! `reproduce`, alone and under `git bisect run`.

use crate::workdir::{Ran, Workdir, assert_has, each};

const TABLE: &str = r#"#include <stdio.h>
#include <stdlib.h>
struct table {
    int *rows;
    int count;
};
static void clear(struct table *table) {
    table->count = 0;
    /* clear */
}
static void shrink(struct table *table, int by) {
    if (by > table->count) by = table->count;
    table->count -= by;
    /* shrink */
}
static int first(struct table *table) {
    return table->rows[0];
}
int main(int argc, char **argv) {
    static int rows[4];
    FILE *input = fopen(argv[1], "rb");
    struct table table = {rows, 4};
    for (int command; (command = fgetc(input)) != EOF;) {
        if (command == 'c') clear(&table);
        if (command == 's') shrink(&table, 4);
        if (command == 'd') return 100 / table.count;
    }
    return first(&table);
}
"#;

fn with_bug() -> String {
    TABLE.replace("/* clear */", "table->rows = NULL;")
}

/// It crashes on the same line, from the same stack.
fn with_other_bug() -> String {
    TABLE.replace("/* shrink */", "if (!table->count) table->rows = NULL;")
}

fn triage(work: &Workdir, input: &str) -> String {
    work.write("crash", input);
    let report = work.run("triage --json crash -- ./app @@").json();
    each(&report["bugs"], "id")[0].to_owned()
}

#[track_caller]
fn assert_answer(ran: &Ran, code: i32, phrase: &str) {
    assert_eq!(ran.code, Some(code), "{}{}", ran.stdout, ran.stderr);
    assert_has(&ran.stdout, phrase);
}

#[test]
fn git_bisect_finds_the_commit_past_a_broken_build_and_another_crash() {
    let work = Workdir::empty();
    let git = |line: &str| {
        let settings = "GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1";
        let user = "-c user.name=test -c user.email=test@example.org";
        let ran = work.shell(&format!(
            "env -i PATH=\"$PATH\" {settings} git {user} {line}"
        ));
        ran.ok().to_owned()
    };
    git("init -q");
    work.write(".gitignore", "app\ncrash\n");
    let edited = |source: &str| source.replace("    table->count = 0;", "\ttable->count=0;\n\n");
    let renamed = (with_bug().replace("clear", "wipe"))
        .replace("first", "head")
        .replace("rows", "cells");
    for (name, file, source) in [
        ("start", "old.c", TABLE.to_owned()),
        ("broken", "old.c", format!("{TABLE} syntax error")),
        ("repaired", "old.c", TABLE.to_owned()),
        ("other crash", "old.c", with_other_bug()),
        ("mended", "old.c", edited(TABLE)),
        ("culprit", "old.c", with_bug()),
        (
            "renamed",
            "new.c",
            format!("/* New. */\n\n{}", edited(&renamed)),
        ),
    ] {
        work.shell("rm -f *.c").ok();
        work.write(file, &source);
        git("add -A");
        git(&format!("commit -qm '{name}'"));
    }
    work.shell("cc -g -o app new.c").ok();
    let bug = triage(&work, "cs");
    let stored = || work.shell("find .rootward/files -type f | sort; cat .rootward/journal*");
    let before = stored().ok().to_owned();

    let rootward = env!("CARGO_BIN_EXE_rootward");
    let step = format!("rm -f app; cc -g -o app *.c; \"$0\" reproduce {bug} -- ./app");
    git("bisect start HEAD HEAD~6");
    // It tries this commit first and then the middle one, and so meets both that it has to skip.
    git("checkout -q HEAD~2");
    let said = git(&format!("bisect run sh -c '{step}' '{rootward}'"));
    let log = git("bisect log");
    for (verdict, name) in [
        ("skip", "broken"),
        ("skip", "other crash"),
        ("good", "mended"),
        ("first bad commit", "culprit"),
    ] {
        let is_it = |line: &str| line.starts_with(&format!("# {verdict}:")) && line.ends_with(name);
        assert!(log.lines().any(is_it), "{verdict} {name}:\n{log}\n{said}");
    }
    assert_has(&said, "there is no such file");
    assert_has(
        &said,
        "crashes in another way: null dereference from old.c:14",
    );
    assert_eq!(stored().ok(), before);
    // Its own build has been overwritten, and its source is of another commit.
    assert_answer(&work.run(&format!("reproduce {bug}")), 1, "in wipe");
}

#[test]
fn an_id_that_was_merged_keeps_its_input_and_a_wrong_call_stops_a_bisection() {
    let work = Workdir::empty();
    work.build(&with_bug());
    let [null, zero] = ["c", "cd"].map(|input| triage(&work, input));
    work.run(&format!("merge {zero} {null}")).ok();
    work.build(TABLE);
    let on_new = |id| work.run(&format!("reproduce {id} -- ./app"));
    assert_answer(&on_new(&null), 0, "passes");
    assert_answer(&on_new(&zero), 1, "division by zero");
    let unread = work.run(&format!("reproduce {null} -- ./app /dev/null"));
    assert_answer(&unread, 125, "before it reads the input");

    for (line, phrase) in [
        ("reproduce b-0000 -- ./missing", "no bug or crash"),
        ("reproduce", "<ID>"),
        ("reproduce nonsense", "nonsense"),
        ("--store x reproduce b --timeout soon", "soon"),
        ("--odd reproduce b", "--odd"),
        ("reproduse b", "reproduce"),
        ("reproduce b --store elsewhere", "elsewhere"),
        (&format!("reproduce {null} -- app"), "write ./app"),
    ] {
        let ran = work.run(line);
        assert_eq!((ran.code, &*ran.stdout), (Some(255), ""), "{line}");
        assert_has(&ran.stderr, phrase);
    }
    assert_has(work.run("reproduce --help").ok(), "125");
    assert_eq!(work.run("--store reproduce show").code, Some(2));
}

#[test]
fn a_crash_that_has_become_rare_gets_enough_runs() {
    let work = Workdir::empty();
    // Runs count themselves in a file, so that which of them crash is no matter of chance.
    let counted = |period: u32| {
        let count = r#"FILE *runs = fopen("runs", "a"); fputc(0, runs); fflush(runs);"#;
        let test = format!("if (ftell(runs) % {period} > 1) return 0;");
        let end = "    return first(&table);";
        with_bug().replace(end, &format!("{count} {test}\n{end}"))
    };
    work.build(&counted(4));
    work.write("crash", "c");
    work.write("work/runs", "..");
    let line = "triage --whole --json --cwd work --allow-write work crash -- ./app @@";
    let bug = work.run(line).json()["bugs"][0].take();
    assert_eq!(bug["flaky_count"], 1, "{bug}");
    work.build(&counted(200));
    work.write("work/runs", "..");
    let ran = work.run("reproduce b -- ./app");
    assert_answer(&ran, 1, "in some runs");
}
