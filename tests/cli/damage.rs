//! What the commands say of a damaged store, and who may read a whole one.

use crate::life::triaged;
use crate::workdir::{Workdir, assert_has};
use rootward_store::Digest;
use std::fs;

fn remove_input(work: &Workdir, content: &str) {
    let name = Digest::of(content.as_bytes());
    work.shell(&format!("rm .rootward/files/*/{name}")).ok();
}

#[test]
fn a_backup_that_lacks_a_file_fails_names_it_and_spares_the_earlier_one() {
    let (work, ..) = triaged();
    assert_has(work.run("check").ok(), "nothing is missing");
    work.run("backup all.tar").ok();
    let whole = fs::read(work.path("all.tar")).unwrap();
    remove_input(&work, "nn");

    let backup = work.run("backup all.tar");
    assert_eq!(backup.code, Some(1));
    assert_has(&backup.stderr, "(in/null-2)");
    assert!(fs::read(work.path("all.tar")).unwrap() == whole);
    let restore = work.run("restore all.tar.incomplete --store new");
    restore.ok();
    assert_has(&restore.stderr, "damaged store");
    work.run("compact").refused(1, "nothing was deleted");

    work.run("triage in -- ./app @@").ok();
    work.run("backup all.tar").ok();
}

#[test]
fn lost_records_are_warned_of_until_accepted_and_their_inputs_come_back() {
    let (work, ..) = triaged();
    work.shell("rm -r in .rootward/records .rootward/journal")
        .ok();
    for line in ["target list", "compact", "backup all.tar"] {
        assert_has(&work.run(line).stderr, "has lost");
    }
    let check = work.run("check");
    assert_eq!(check.code, Some(1));
    assert_has(&check.stdout, "kept: 4 files");
    assert_has(&check.stderr, "--accept-loss");

    work.run("check --accept-loss").ok();
    let compact = work.run("compact");
    assert_eq!((compact.code, &*compact.stderr), (Some(0), ""));
    let report = work.run("triage --json .rootward/damaged/inputs -- ./app @@");
    assert_eq!(report.json()["bugs"].as_array().unwrap().len(), 2);
}

#[test]
fn only_the_owner_can_read_a_new_store_its_backup_or_a_restored_one() {
    let work = Workdir::new();
    let rootward = env!("CARGO_BIN_EXE_rootward");
    let script = format!(
        "umask 0 && mkdir given && '{rootward}' triage in -- ./app @@ >/dev/null &&
         '{rootward}' target add app --store given -- ./app >/dev/null &&
         '{rootward}' backup all.tar && '{rootward}' restore all.tar --store restored &&
         stat -c %a .rootward given restored .rootward/files .rootward/journal all.tar"
    );
    assert_eq!(work.shell(&script).ok(), "700\n700\n700\n700\n600\n600\n");
}

#[test]
fn a_token_is_added_only_to_a_store_that_exists() {
    let work = Workdir::empty();
    (work.run("token add admin --scope manage --store typo")).refused(2, "no store at typo");
    assert!(!work.path("typo").exists());
}
