//! Each kind of damage, and just what the store makes of it.

mod common;

use common::{
    PROGRAM, assert_counts_agree, files_below, group, store, target, triage, unpack_format_1,
};
use rootward_store::{BackupFile, Digest, Error, Loss, Repair, Role, Store};
use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use tempfile::TempDir;

/// A closed store with five crashes in one group.
fn filled() -> TempDir {
    let (folder, store, app) = store();
    for number in 0..5 {
        triage(&store, &app, format!("input {number}").as_bytes(), Some(1));
    }
    folder
}

fn crash_count(store: &Store) -> u64 {
    let groups = store.groups(&target("app").name).unwrap();
    groups.iter().map(|group| group.count).sum()
}

/// Damages each place where the text is.
fn damage(path: &Path, text: &str) {
    let mut bytes = fs::read(path).unwrap();
    let is_text = |at: &usize| bytes[*at..].starts_with(text.as_bytes());
    let places = Vec::from_iter((0..bytes.len()).filter(is_text));
    assert!(!places.is_empty(), "{} lacks {text}", path.display());
    places.into_iter().for_each(|at| bytes[at] = 0xff);
    fs::write(path, bytes).unwrap();
}

fn input_name(number: u8) -> String {
    Digest::of(format!("input {number}").as_bytes()).to_string()
}

#[test]
fn either_copy_of_the_records_mends_the_other() {
    let damages: [(fn(&Path), _); 5] = [
        (
            |it| fs::remove_dir_all(it.join("records")).unwrap(),
            Repair::Index,
        ),
        (
            |it| damage(&it.join("records/db"), &input_name(2)),
            Repair::Index,
        ),
        (
            |it| fs::remove_file(it.join("journal")).unwrap(),
            Repair::Journal,
        ),
        (
            |it| fs::write(it.join("journal"), "").unwrap(),
            Repair::Journal,
        ),
        (
            |it| damage(&it.join("journal"), &input_name(2)),
            Repair::Journal,
        ),
    ];
    for (spoil, repair) in damages {
        let folder = filled();
        // After this sled has the records in its snapshot, and cannot just drop its log's end.
        drop(Store::open(folder.path()).unwrap());
        spoil(folder.path());
        let store = Store::open(folder.path()).unwrap();
        assert_eq!(crash_count(&store), 5);
        let checked = store.check().unwrap();
        assert!(checked.is_whole());
        assert_eq!(checked.repairs, [repair]);
        assert_eq!(store.check().unwrap().repairs, []);
    }
}

#[test]
fn what_an_interruption_leaves_is_no_damage() {
    let folder = filled();
    let mut journal = fs::read(folder.path().join("journal")).unwrap();
    journal.extend(b"0123456789abcdef write 12 17");
    fs::write(folder.path().join("journal"), journal).unwrap();
    let snapshot = "records/snap.00000000000FFFFF.generating";
    fs::write(folder.path().join(snapshot), "").unwrap();

    let store = Store::open(folder.path()).unwrap();
    triage(&store, &target("app"), b"next", Some(1));
    let checked = store.check().unwrap();
    assert!(checked.is_whole() && checked.repairs.is_empty());
    assert_eq!(crash_count(&store), 6);
}

#[test]
fn a_damaged_marker_is_written_again() {
    let folder = filled();
    fs::write(folder.path().join("format"), "rootw").unwrap();
    assert_eq!(crash_count(&Store::open(folder.path()).unwrap()), 5);
    let marker = fs::read_to_string(folder.path().join("format")).unwrap();
    assert_eq!(marker, "rootward store 2\n");
}

#[test]
fn a_journal_deleted_under_its_holder_is_written_again() {
    let folder = filled();
    let store = Store::open(folder.path()).unwrap();
    fs::remove_file(folder.path().join("journal")).unwrap();
    triage(&store, &target("app"), b"next", Some(1));
    drop(store);
    fs::remove_dir_all(folder.path().join("records")).unwrap();
    assert_eq!(crash_count(&Store::open(folder.path()).unwrap()), 6);
}

#[test]
fn a_journal_does_not_grow_without_end() {
    let (folder, store, app) = store();
    let collection = store.collection(&app.name, "status");
    let status = |number: u32| format!("{number:1000}").repeat(1000);
    (0..45).for_each(|number| collection.put("now", &status(number)).unwrap());
    assert!(folder.path().join("journal").metadata().unwrap().len() < 20 << 20);
    drop(store);
    fs::remove_dir_all(folder.path().join("records")).unwrap();
    let store = Store::open(folder.path()).unwrap();
    let kept = store.collection(&app.name, "status").get("now").unwrap();
    assert!(kept == Some(status(44)));
}

#[test]
fn writes_that_both_copies_lack_are_counted_and_their_input_is_kept() {
    let folder = filled();
    let path = folder.path();
    damage(&path.join("journal"), &input_name(2));
    fs::remove_dir_all(path.join("records")).unwrap();
    let damaged = fs::read(path.join("journal")).unwrap();
    assert!(matches!(Store::compact(path), Err(Error::Incomplete)));

    let store = Store::open(path).unwrap();
    let checked = store.check().unwrap();
    assert!(matches!(
        checked.losses[..],
        [Loss::Writes { count: 2, .. }]
    ));
    assert_eq!(crash_count(&store), 4);
    assert_counts_agree(&store);
    store.accept_loss(&checked).unwrap();
    drop(store);
    Store::compact(path).unwrap();
    let [kept] = &checked.unclaimed[..] else {
        panic!("{checked:?}");
    };
    assert_eq!(fs::read(kept).unwrap(), b"input 2");
    let aside = files_below(&path.join("damaged"));
    let is_journal = |it| fs::read(path.join("damaged").join(it)).unwrap() == damaged;
    assert!(aside.iter().any(is_journal));
}

#[test]
fn a_journal_cut_between_two_writes_is_noticed_without_the_index() {
    let folder = filled();
    let journal = fs::read_to_string(folder.path().join("journal")).unwrap();
    let lines = Vec::from_iter(journal.split_inclusive('\n'));
    let cut = lines[..lines.len() - 3].concat();
    fs::write(folder.path().join("journal"), cut).unwrap();
    fs::remove_dir_all(folder.path().join("records")).unwrap();
    let losses = Store::open(folder.path()).unwrap().losses().unwrap();
    assert!(matches!(losses[..], [Loss::Writes { count: 3, .. }]));
}

#[test]
fn a_missing_file_is_put_back_from_a_copy_or_else_named() {
    let folder = filled();
    let (store, app) = (Store::open(folder.path()).unwrap(), target("app"));
    let crashes = store.members(&app.name, group(1).id, None, 2).unwrap();
    store.input_path(&crashes[0], "").unwrap();
    store.build_folder(&app.setup.build).unwrap();
    for file in [crashes[0].input, crashes[1].input, Digest::of(PROGRAM)] {
        fs::remove_file(store.file_path(file)).unwrap();
    }
    let checked = store.check().unwrap();
    assert_eq!(checked.replaced.len(), 2);
    let roles = Vec::from_iter(checked.missing.iter().map(|file| &file.role));
    assert_eq!(roles, [&Role::Input(crashes[1].id, "input".into())]);
    assert_eq!(store.read_file(Digest::of(PROGRAM)).unwrap(), PROGRAM);
}

#[test]
fn an_unfinished_backup_has_no_name() {
    let (folder, out) = (filled(), tempfile::tempdir().unwrap());
    let draft = BackupFile::create(&out.path().join("store.tar")).unwrap();
    let store = Store::open(folder.path()).unwrap();
    let done = store.back_up(draft.file()).unwrap();
    assert!(files_below(out.path()).is_empty());
    draft.finish(&done).unwrap();
    assert_eq!(files_below(out.path()), [Path::new("store.tar")]);
}

#[test]
fn a_restore_that_was_killed_as_it_ended_can_be_run_again() {
    let (folder, new) = (filled(), tempfile::tempdir().unwrap());
    let mut backup = Vec::new();
    (Store::open(folder.path()).unwrap().back_up(&mut backup)).unwrap();
    Store::restore(new.path(), backup.as_slice()).unwrap();
    let draft = new.path().join(".rootward-format-restore");
    fs::create_dir(&draft).unwrap();
    for name in ["journal", "format", ".gitignore"] {
        fs::rename(new.path().join(name), draft.join(name)).unwrap();
    }
    Store::restore(new.path(), backup.as_slice()).unwrap();
    assert_eq!(crash_count(&Store::open(new.path()).unwrap()), 5);
}

#[test]
fn a_store_of_format_1_that_a_kill_made_corrupt_opens_whole_and_private() {
    let folder = tempfile::tempdir().unwrap();
    unpack_format_1(folder.path());
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let snapshot = "records/snap.00000000000FFFFF.generating";
    fs::write(folder.path().join(snapshot), "").unwrap();
    let store = Store::open(folder.path()).unwrap();
    assert!(store.check().unwrap().is_whole());
    assert_eq!(crash_count(&store), 1);
    assert_eq!(folder.path().metadata().unwrap().mode() & 0o777, 0o700);
}

#[test]
fn a_damaged_store_of_format_1_says_so_and_loses_no_file() {
    let damages: [fn(&Path); 5] = [
        |records| damage(&records.join("db"), "grouped"),
        |records| {
            let log = fs::File::options().write(true).open(records.join("db"));
            log.unwrap().write_all_at(b"oops", 0).unwrap();
        },
        |records| fs::remove_dir_all(records).unwrap(),
        |records| fs::write(records.join("db"), "").unwrap(),
        |records| damage(&records.join("db"), &Digest::of(b"crashes").to_string()),
    ];
    for spoil in damages {
        let folder = tempfile::tempdir().unwrap();
        unpack_format_1(folder.path());
        let files = files_below(&folder.path().join("files"));
        spoil(&folder.path().join("records"));
        let compacted = Store::compact(folder.path());
        assert!(matches!(compacted, Err(Error::Incomplete)));
        assert_ne!(Store::open(folder.path()).unwrap().losses().unwrap(), []);
        assert_eq!(files_below(&folder.path().join("files")), files);
    }
}
