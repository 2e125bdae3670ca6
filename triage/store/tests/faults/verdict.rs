//! What must hold after a fault.

use crate::child::{input, note};
use crate::common::{PROGRAM, assert_counts_agree, files_below, target, triage};
use crate::fault::Harm;
use rootward_store::{Checked, CrashId, Digest, Error, Loss, Standing, Store};
use std::fs::{self, File};
use std::io;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Whole,
    WholeAfterRefusals,
    Repaired,
    FilesMissing,
    RecordsMissing,
}

pub fn judge(folder: &Path, promised: &[u64], harm: &Harm, is_old: bool) -> Ending {
    let path = folder.join("store");
    let store = Store::create(&path).expect("the store must open");
    let checked = store.check().unwrap();
    assert_nothing_is_made_up(&checked, harm);
    assert_promises_are_kept(&store, &checked, promised, harm);
    assert_counts_agree(&store);
    if is_old && checked.losses.is_empty() {
        let id = CrashId::of(&target("app").name, Digest::of(b"crashes"));
        assert!(store.crash(id).unwrap().is_some(), "the upgrade lost it");
    }
    let backed_up = store.back_up(io::sink()).unwrap();
    assert_eq!(backed_up.missing, checked.missing);
    assert_eq!(backed_up.losses, checked.losses);
    drop(store);

    if !checked.is_whole() {
        let before = files_below(&path.join("files"));
        assert!(matches!(Store::compact(&path), Err(Error::Incomplete)));
        assert_eq!(files_below(&path.join("files")), before);
        Store::open(&path).unwrap().accept_loss(&checked).unwrap();
    }
    Store::compact(&path).unwrap();
    assert!(checked.unclaimed.iter().all(|file| file.exists()));
    assert_works_again(&path);
    assert_backups_restore(folder);
    match checked {
        _ if !checked.losses.is_empty() => Ending::RecordsMissing,
        _ if !checked.missing.is_empty() => Ending::FilesMissing,
        _ if checked.repairs.len() + checked.replaced.len() > 0 => Ending::Repaired,
        _ if harm.was_refused => Ending::WholeAfterRefusals,
        _ => Ending::Whole,
    }
}

fn was_spoilt(harm: &Harm, file: Digest) -> bool {
    (harm.spoilt.iter()).any(|path| path.ends_with(file.to_string()))
}

/// Only damage loses anything, and a closed store survives the loss of either copy.
fn assert_nothing_is_made_up(checked: &Checked, harm: &Harm) {
    let hit = |start| harm.spoilt.iter().any(|path| path.starts_with(start));
    let may_lose = hit("journal") && (hit("records") || hit("acknowledged") || !harm.was_closed);
    let is_in_doubt = hit("acknowledged") && !harm.was_closed;
    assert!(
        checked.losses.is_empty() || may_lose || is_in_doubt,
        "{checked:?} after {harm:?}"
    );
    for file in &checked.missing {
        assert!(was_spoilt(harm, file.digest), "{file:?} after {harm:?}");
    }
}

fn assert_promises_are_kept(store: &Store, checked: &Checked, promised: &[u64], harm: &Harm) {
    let app = target("app").name;
    let mut gone = 0;
    for &step in promised {
        let digest = Digest::of(&input(step));
        let is_readable = store.read_file(digest).is_ok();
        assert!(is_readable || was_spoilt(harm, digest), "input {step} went");
        match store.crash(CrashId::of(&app, digest)).unwrap() {
            Some(crash) => {
                let is_listed = checked.missing.iter().any(|file| file.digest == digest);
                assert_eq!(is_listed, !is_readable, "input {step}: {checked:?}");
                gone += u64::from(crash.standing == Standing::Pending);
            }
            None => {
                let is_copy = |file| fs::read(file).unwrap() == input(step);
                let is_kept = checked.unclaimed.iter().any(is_copy);
                assert_eq!(is_kept, is_readable, "crash {step}: {checked:?} {harm:?}");
                gone += 1;
            }
        }
        match (store
            .collection(&app, "notes")
            .get::<String>(&step.to_string()))
        .unwrap()
        {
            Some(text) => assert!(text == note(step), "note {step} has changed"),
            None => gone += 1,
        }
    }
    let admitted = checked.losses.iter().map(|loss| match *loss {
        Loss::Writes { count, .. } | Loss::Crashes { count } => count,
        // A group's one record stands for all of its crashes.
        Loss::Records { count } => count * promised.len() as u64,
        Loss::Unknown { .. } => u64::MAX,
    });
    let admitted = admitted.fold(0, u64::saturating_add);
    assert!(gone <= admitted, "{gone} are gone: {checked:?} {harm:?}");
}

fn assert_works_again(path: &Path) {
    let (store, app) = (Store::open(path).unwrap(), target("app"));
    store.put_file(PROGRAM).unwrap();
    store.put_target(&app).unwrap();
    triage(&store, &app, b"afterwards", Some(7));
    let checked = store.check().unwrap();
    assert!(checked.is_whole(), "{checked:?}");
    assert_eq!(checked.repairs, []);
    assert_counts_agree(&store);
}

/// A backup that has a name is a finished one.
fn assert_backups_restore(folder: &Path) {
    for name in files_below(&folder.join("backups")) {
        let backup = File::open(folder.join("backups").join(&name)).unwrap();
        let path = folder.join("restored").join(&name);
        Store::restore(&path, backup).unwrap();
        let checked = Store::open(&path).unwrap().check().unwrap();
        assert_eq!(checked.repairs, []);
    }
}
