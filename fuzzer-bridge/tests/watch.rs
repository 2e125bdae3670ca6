//! What a watcher offers as a fuzzer's folder changes.

use rootward_fuzzer_bridge::Watcher;
use std::fs;
use std::io::Write;
use std::path::Path;

fn write(root: &Path, name: &str, content: &str) {
    let path = root.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Looks once, takes what is offered, and returns the contents.
fn take(watcher: &mut Watcher) -> Vec<String> {
    let files = watcher.look().unwrap().settled;
    files.iter().for_each(|file| watcher.take(file));
    let read = files.iter().map(|file| fs::read_to_string(&file.path));
    read.map(Result::unwrap).collect()
}

#[test]
fn a_file_is_offered_once_it_stops_changing() {
    let root = tempfile::tempdir().unwrap();
    let mut watcher = Watcher::new(root.path());
    for content in ["", "half", "half and whole"] {
        write(root.path(), "crash", content);
        assert!(take(&mut watcher).is_empty());
    }
    assert_eq!(take(&mut watcher), ["half and whole"]);
    assert!(take(&mut watcher).is_empty());

    write(root.path(), "crash", "another");
    assert!(take(&mut watcher).is_empty());
    assert_eq!(take(&mut watcher), ["another"]);
}

#[test]
fn a_file_is_left_to_its_writer_but_not_to_a_reader() {
    let root = tempfile::tempdir().unwrap();
    let mut watcher = Watcher::new(root.path());
    let mut settle = || [take(&mut watcher), take(&mut watcher)].concat();
    let mut writer = fs::File::create(root.path().join("crash")).unwrap();
    let _reader = fs::File::open(root.path().join("crash")).unwrap();
    writer.write_all(b"half").unwrap();
    assert!(settle().is_empty());
    writer.write_all(b" and whole").unwrap();
    drop(writer);
    assert_eq!(settle(), ["half and whole"]);
}

#[test]
fn a_file_that_is_not_taken_is_offered_again() {
    let root = tempfile::tempdir().unwrap();
    write(root.path(), "crash", "a");
    let mut watcher = Watcher::new(root.path());
    watcher.look().unwrap();
    watcher.look().unwrap();
    let offered = watcher.look().unwrap().settled;
    assert!(offered[0].is_unchanged());
    write(root.path(), "crash", "ab");
    assert!(!offered[0].is_unchanged());
}

#[test]
fn a_folder_may_come_late_be_renamed_and_start_afresh() {
    let root = tempfile::tempdir().unwrap();
    let out = root.path().join("out");
    let mut watcher = Watcher::new(&out);
    let mut settle = || [take(&mut watcher), take(&mut watcher)].concat();
    assert!(settle().is_empty());

    write(&out, "main/fuzzer_stats", "");
    write(&out, "main/queue/id:000000", "seed");
    write(&out, "main/crashes/id:000000", "first");
    assert_eq!(settle(), ["first"]);

    fs::rename(out.join("main/crashes"), out.join("main/crashes.2026")).unwrap();
    write(&out, "main/crashes/id:000000", "second");
    assert_eq!(settle(), ["second"]);

    fs::remove_dir_all(&out).unwrap();
    write(&out, "main/crashes/id:000000", "third");
    assert_eq!(settle(), ["third"]);
}
