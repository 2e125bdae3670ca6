//! Which folders open as a store, and that those of format 1 always will.

mod common;

use common::{conditions, finding, group, target, triage, unpack_format_1};
use rootward_finding::Outcome;
use rootward_store::{Error, Store};
use std::fs;
use std::path::Path;

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}

#[test]
fn a_store_of_format_1_opens_and_takes_more() {
    let folder = tempfile::tempdir().unwrap();
    unpack_format_1(folder.path());

    let store = Store::open(folder.path()).unwrap();
    let marker = fs::read_to_string(folder.path().join("format")).unwrap();
    assert_eq!(marker, "rootward store 2\n");
    let app = target("app");
    assert_eq!(store.targets().unwrap(), [target("app")]);
    assert_eq!(store.ungrouped_counts(&app.name).unwrap(), (1, 1));
    let crash = store
        .members(&app.name, group(3).id, None, 9)
        .unwrap()
        .remove(0);
    assert_eq!(store.read_file(crash.input).unwrap(), b"crashes");
    let report = store.result(&crash, conditions()).unwrap().unwrap();
    let report = store.report(report).unwrap();
    assert_eq!(report.outcome, Outcome::Crashed(Box::new(finding(3))));
    assert_eq!(store.setup(report.setup).unwrap(), app.setup);

    assert_eq!(triage(&store, &app, b"crashes", Some(3)).id, crash.id);
    triage(&store, &app, b"another", Some(3));
    let groups = store.groups(&app.name).unwrap();
    assert_eq!(
        groups.iter().map(|group| group.count).collect::<Vec<_>>(),
        [2]
    );

    // That release kept no dates. The migration takes them from the crashes.
    let dates = || store.dated_groups(&app.name).unwrap().remove(0).1;
    assert_eq!(dates().first(), Some(crash.received));
    let last = triage(&store, &app, b"a third", Some(3));
    assert_eq!(dates().last(), Some(last.received));
    assert_eq!(dates().counts().iter().map(|it| it.1).sum::<u64>(), 3);
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("format"), "rootward store 3\n").unwrap();
    for opened in [Store::open(folder.path()), Store::create(folder.path())] {
        assert!(matches!(opened, Err(Error::NewerFormat { version: 3, .. })));
    }
    assert_eq!(names_in(folder.path()), ["format"]);
}

#[test]
fn a_folder_with_other_files_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("format"), "A4\n").unwrap();
    for path in [folder.path(), &folder.path().join("format")] {
        assert!(matches!(Store::create(path), Err(Error::NotAStore(_))));
    }
    assert_eq!(names_in(folder.path()), ["format"]);
}

#[test]
fn opening_makes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let opened = Store::open(&folder.path().join("store"));
    assert!(matches!(opened, Err(Error::Missing(_))));
    assert!(names_in(folder.path()).is_empty());
}
