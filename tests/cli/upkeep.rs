//! Backup, restore and compaction.

use crate::life::triaged;
use crate::workdir::{CAUSE, SOURCE, Workdir, assert_has, each, wait};
use std::fs;

const ROOTWARD: &str = env!("CARGO_BIN_EXE_rootward");

fn files(work: &Workdir) -> usize {
    work.shell("find .rootward/files -type f")
        .ok()
        .lines()
        .count()
}

#[test]
fn a_backup_taken_beside_a_triage_restores_everything() {
    let (work, null, zero) = triaged();
    work.run(&format!("mark {zero} ignored --note later")).ok();
    let triage = work.start_lingering("wait");
    let before = work.run("bugs app --json").json();
    work.run("backup all.tar").ok();
    work.release();
    wait(triage).ok();

    work.shell("rm -r .rootward app app.c in").ok();
    work.shell(&format!("'{ROOTWARD}' restore - <all.tar")).ok();
    let after = work.run("bugs app --json").json();
    for bug in 0..2 {
        for field in ["id", "state", "history", "steps", "crashes"] {
            assert_eq!(after["bugs"][bug][field], before["bugs"][bug][field]);
        }
    }
    assert_eq!(after["pending_count"], 1);
    // This runs the restored copy of the build on a restored input.
    assert_has(work.run(&format!("minimize {null}")).ok(), "to 0 bytes");
}

#[test]
fn a_bad_backup_makes_no_store_and_nothing_is_overwritten() {
    let (work, ..) = triaged();
    work.run("backup all.tar").ok();
    work.run("backup all.tar").ok();
    work.run("backup app.c").refused(2, "not a backup");
    work.run("restore all.tar").refused(2, "not empty");

    let whole = fs::read(work.path("all.tar")).unwrap();
    let changed = |from: &[u8], to: &[u8]| {
        let at = whole.windows(from.len()).position(|it| it == from).unwrap();
        [&whole[..at], to, &whole[at + to.len()..]].concat()
    };
    for (bytes, phrase) in [
        (SOURCE.into(), "did not write it"),
        (changed(b"backup 2", b"backup 3"), "later version"),
        (changed(b"target/app", b"target/apq"), "does not hold"),
        (changed(b"/* The first", b"//"), "damaged"),
        (whole[..whole.len() / 2].into(), "cut short"),
        (whole[..whole.len() - 2048].into(), "cut short"),
    ] {
        fs::write(work.path("bad.tar"), bytes).unwrap();
        work.run("restore bad.tar --store new").refused(1, phrase);
        assert_eq!(fs::read_dir(work.path("new")).unwrap().count(), 0);
    }
}

#[test]
fn no_target_is_allowed_to_write_the_store() {
    let add = Workdir::new().run("target add app --allow-write . -- ./app");
    add.refused(2, "would open the store");
}

#[test]
fn compact_drops_old_builds_and_removed_targets_and_no_more() {
    let (work, null, _) = triaged();
    work.run("compact").ok();
    let one_build = files(&work);
    work.build(&format!("\n{SOURCE}"));
    work.run("triage in -- ./app @@").ok();
    assert!(files(&work) > one_build);
    work.run("compact").ok();
    assert_eq!(files(&work), one_build);
    assert_eq!(
        work.run("triage --json in -- ./app @@").json()["reused_count"],
        4
    );

    work.shell("rm app app.c").ok();
    work.run("compact").ok();
    assert_has(work.run(&format!("show {null}")).ok(), CAUSE);
    work.run("target remove app").ok();
    work.run("compact").ok();
    assert_eq!(files(&work), 0);
    assert_eq!(
        work.shell("find .rootward/builds .rootward/inputs -type f")
            .ok(),
        ""
    );
}

#[test]
fn compact_beside_a_triage_spares_what_is_recent() {
    let (work, ..) = triaged();
    work.run("target remove app").ok();
    work.shell("find .rootward/files -type f -exec touch -d '2 days ago' {} +")
        .ok();
    let old = files(&work);
    // The triage finds this input's old file, and is still to name the source file.
    let triage = work.start_lingering("wait in/null");
    while work.run("bugs app --json").json()["pending_count"] != 2 {}
    for _ in 0..2 {
        assert_has(&work.run("compact").stderr, "in use");
    }
    assert!(files(&work) < old);
    work.release();
    wait(triage).ok();
    assert_has(work.run("show b").ok(), CAUSE);
}

/// `scripts/write-store-fixture` wrote each archive once. Never write one again: add another.
fn of_format(number: u32) -> Workdir {
    let work = Workdir::empty();
    let fixture = format!(
        "{}/tests/cli/format-{number}.tar.gz",
        env!("CARGO_MANIFEST_DIR")
    );
    work.shell(&format!("tar -xzf '{fixture}' --no-same-owner"))
        .ok();
    work
}

#[test]
fn bugs_of_format_1_keep_their_words_and_then_their_lives_when_their_causes_move() {
    let work = of_format(1);
    let run = |line: &str| work.run(&format!("{line} --store store"));
    let before = run("bugs app --json").json()["bugs"].take();
    let cause = &before[0]["cause"];
    assert_eq!(
        [&cause["summary"], &cause["confidence"]],
        ["`image->pixels` is set to null", "medium"]
    );

    for input in ["n", "nn", "nnn", "n4"] {
        work.write(format!("in/{input}"), input);
    }
    let report = run("triage --json --target app --ignore reset in").json();
    assert_eq!(report["reused_count"], 0);
    let after = run("bugs app --json").json()["bugs"].take();
    assert_eq!(after[0]["cause"]["function"], "main");
    assert_eq!(each(&after, "id"), each(&before, "id"));
    for bug in 0..3 {
        for field in ["state", "history", "merged", "crash_count"] {
            assert_eq!(after[bug][field], before[bug][field]);
        }
    }
}

#[test]
fn a_store_and_a_backup_of_format_1_open() {
    assert_opens_whole(&of_format(1));
}

#[test]
fn a_store_and_a_backup_of_format_2_open() {
    assert_opens_whole(&of_format(2));
}

fn assert_opens_whole(work: &Workdir) {
    work.run("restore backup.tar --store restored").ok();
    for store in ["store", "restored"] {
        let run = |line: &str| work.run(&format!("{line} --store {store}"));
        run("compact").ok();
        let listed = run("bugs app --json").json();
        let bugs = &listed["bugs"];
        assert_eq!(each(bugs, "state"), ["open", "ignored", "fixed"]);
        assert_eq!(each(&bugs[0]["crashes"], "input"), ["n", "n4"]);
        assert_eq!(
            each(&bugs[1]["history"], "event"),
            ["split", "merge", "ignored", "note"]
        );
        assert_eq!(bugs[1]["crash_count"], 2);
        assert_eq!(
            [&listed["unreproduced_count"], &listed["pending_count"]],
            [1, 1]
        );
        assert_has(run(&format!("show {}", each(bugs, "id")[0])).ok(), CAUSE);
        assert_has(run("target list").ok(), "--env MODE=strict --allow-network");
        assert_has(run("token list").ok(), "fuzzer");
    }
}
