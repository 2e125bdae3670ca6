//! What the commands say of a damaged store, and who may read a whole one.

use crate::desk::{Desk, assert_has};
use crate::life::triaged;
use rootward_store::Digest;
use std::fs;

fn remove_input(desk: &Desk, content: &str) {
    let name = Digest::of(content.as_bytes());
    desk.shell(&format!("rm .rootward/files/*/{name}")).ok();
}

#[test]
fn a_backup_that_lacks_a_file_fails_names_it_and_spares_the_earlier_one() {
    let (desk, ..) = triaged();
    assert_has(desk.run("check").ok(), "nothing is missing");
    desk.run("backup all.tar").ok();
    let whole = fs::read(desk.path("all.tar")).unwrap();
    remove_input(&desk, "nn");

    let backup = desk.run("backup all.tar");
    assert_eq!(backup.code, Some(1));
    assert_has(&backup.stderr, "(in/null-2)");
    assert!(fs::read(desk.path("all.tar")).unwrap() == whole);
    let restore = desk.run("restore all.tar.incomplete --store new");
    restore.ok();
    assert_has(&restore.stderr, "damaged store");
    desk.run("compact").refused(1, "nothing was deleted");

    desk.run("triage in -- ./app @@").ok();
    desk.run("backup all.tar").ok();
}

#[test]
fn lost_records_are_warned_of_until_accepted_and_their_inputs_come_back() {
    let (desk, ..) = triaged();
    desk.shell("rm -r in .rootward/records .rootward/journal")
        .ok();
    for line in ["target list", "compact", "backup all.tar"] {
        assert_has(&desk.run(line).stderr, "has lost");
    }
    let check = desk.run("check");
    assert_eq!(check.code, Some(1));
    assert_has(&check.stdout, "kept: 4 files");
    assert_has(&check.stderr, "--accept-loss");

    desk.run("check --accept-loss").ok();
    let compact = desk.run("compact");
    assert_eq!((compact.code, &*compact.stderr), (Some(0), ""));
    let report = desk.run("triage --json .rootward/damaged/inputs -- ./app @@");
    assert_eq!(report.json()["bugs"].as_array().unwrap().len(), 2);
}

#[test]
fn only_the_owner_can_read_a_new_store_its_backup_or_a_restored_one() {
    let desk = Desk::new();
    let rootward = env!("CARGO_BIN_EXE_rootward");
    let script = format!(
        "umask 0 && mkdir given && '{rootward}' triage in -- ./app @@ >/dev/null &&
         '{rootward}' target add app --store given -- ./app >/dev/null &&
         '{rootward}' backup all.tar && '{rootward}' restore all.tar --store restored &&
         stat -c %a .rootward given restored .rootward/files .rootward/journal all.tar"
    );
    assert_eq!(desk.shell(&script).ok(), "700\n700\n700\n700\n600\n600\n");
}

#[test]
fn a_token_is_added_only_to_a_store_that_exists() {
    let desk = Desk::empty();
    (desk.run("token add admin --scope manage --store typo")).refused(2, "no store at typo");
    assert!(!desk.path("typo").exists());
}
