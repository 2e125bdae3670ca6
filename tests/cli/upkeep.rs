//! Backup, restore and compaction.

use crate::desk::{CAUSE, Desk, SOURCE, assert_has, each, wait};
use crate::life::triaged;
use std::fs;

const ROOTWARD: &str = env!("CARGO_BIN_EXE_rootward");

fn files(desk: &Desk) -> usize {
    desk.shell("find .rootward/files -type f")
        .ok()
        .lines()
        .count()
}

#[test]
fn a_backup_taken_beside_a_triage_restores_everything() {
    let (desk, null, zero) = triaged();
    desk.run(&format!("mark {zero} ignored --note later")).ok();
    let triage = desk.start_lingering("wait");
    let before = desk.run("bugs app --json").json();
    desk.run("backup all.tar").ok();
    desk.release();
    wait(triage).ok();

    desk.shell("rm -r .rootward app app.c in").ok();
    desk.shell(&format!("'{ROOTWARD}' restore - <all.tar")).ok();
    let after = desk.run("bugs app --json").json();
    for bug in 0..2 {
        for field in ["id", "state", "history", "steps", "crashes"] {
            assert_eq!(after["bugs"][bug][field], before["bugs"][bug][field]);
        }
    }
    assert_eq!(after["pending_count"], 1);
    // This runs the restored copy of the build on a restored input.
    assert_has(desk.run(&format!("minimize {null}")).ok(), "to 0 bytes");
}

#[test]
fn a_bad_backup_makes_no_store_and_nothing_is_overwritten() {
    let (desk, ..) = triaged();
    desk.run("backup all.tar").ok();
    desk.run("backup all.tar").ok();
    desk.run("backup app.c").refused(2, "not a backup");
    desk.run("restore all.tar").refused(2, "not empty");

    let whole = fs::read(desk.path("all.tar")).unwrap();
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
        fs::write(desk.path("bad.tar"), bytes).unwrap();
        desk.run("restore bad.tar --store new").refused(1, phrase);
        assert_eq!(fs::read_dir(desk.path("new")).unwrap().count(), 0);
    }
}

#[test]
fn no_target_is_allowed_to_write_the_store() {
    let add = Desk::new().run("target add app --allow-write . -- ./app");
    add.refused(2, "would open the store");
}

#[test]
fn compact_drops_old_builds_and_removed_targets_and_no_more() {
    let (desk, null, _) = triaged();
    desk.run("compact").ok();
    let one_build = files(&desk);
    desk.build(&format!("\n{SOURCE}"));
    desk.run("triage in -- ./app @@").ok();
    assert!(files(&desk) > one_build);
    desk.run("compact").ok();
    assert_eq!(files(&desk), one_build);
    assert_eq!(
        desk.run("triage --json in -- ./app @@").json()["reused_count"],
        4
    );

    desk.shell("rm app app.c").ok();
    desk.run("compact").ok();
    assert_has(desk.run(&format!("show {null}")).ok(), CAUSE);
    desk.run("target remove app").ok();
    desk.run("compact").ok();
    assert_eq!(files(&desk), 0);
    assert_eq!(
        desk.shell("find .rootward/builds .rootward/inputs -type f")
            .ok(),
        ""
    );
}

#[test]
fn compact_beside_a_triage_spares_what_is_recent() {
    let (desk, ..) = triaged();
    desk.run("target remove app").ok();
    desk.shell("find .rootward/files -type f -exec touch -d '2 days ago' {} +")
        .ok();
    let old = files(&desk);
    // The triage finds this input's old file, and is still to name the source file.
    let triage = desk.start_lingering("wait in/null");
    while desk.run("bugs app --json").json()["pending_count"] != 2 {}
    for _ in 0..2 {
        assert_has(&desk.run("compact").stderr, "in use");
    }
    assert!(files(&desk) < old);
    desk.release();
    wait(triage).ok();
    assert_has(desk.run("show b").ok(), CAUSE);
}

/// `scripts/write-store-fixture` wrote each archive once. Never write one again: add another.
fn of_format(number: u32) -> Desk {
    let desk = Desk::empty();
    let fixture = format!(
        "{}/tests/cli/format-{number}.tar.gz",
        env!("CARGO_MANIFEST_DIR")
    );
    desk.shell(&format!("tar -xzf '{fixture}' --no-same-owner"))
        .ok();
    desk
}

#[test]
fn bugs_of_format_1_keep_their_words_and_then_their_lives_when_their_causes_move() {
    let desk = of_format(1);
    let run = |line: &str| desk.run(&format!("{line} --store store"));
    let before = run("bugs app --json").json()["bugs"].take();
    let cause = &before[0]["cause"];
    assert_eq!(
        [&cause["summary"], &cause["confidence"]],
        ["`image->pixels` is set to null", "medium"]
    );

    for input in ["n", "nn", "nnn", "n4"] {
        desk.write(format!("in/{input}"), input);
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

fn assert_opens_whole(desk: &Desk) {
    desk.run("restore backup.tar --store restored").ok();
    for store in ["store", "restored"] {
        let run = |line: &str| desk.run(&format!("{line} --store {store}"));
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
