//! Several processes on one store.

mod common;

use common::{store, target, triage};
use rootward_store::Store;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, io, thread};

const STORE_VARIABLE: &str = "STORE_TO_HOLD";

fn crash_count(store: &Store) -> u64 {
    let groups = store.groups(&target("app").name).unwrap();
    groups.iter().map(|group| group.count).sum()
}

/// Starts `test` again in another process, where [`hold_if_asked`] takes over.
fn start_holder(test: &str, path: &Path) -> Child {
    let mut child = Command::new(env::current_exe().unwrap())
        .args(["--exact", test])
        .env(STORE_VARIABLE, path)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.take().unwrap())
        .read_line(&mut line)
        .unwrap();
    assert_eq!(line, "holding\n");
    child
}

fn hold_if_asked() {
    if let Some(path) = env::var_os(STORE_VARIABLE) {
        let store = Store::create(path.as_ref()).unwrap();
        store.put_target(&target("app")).unwrap();
        io::stderr().write_all(b"holding\n").unwrap();
        io::stdin().read_line(&mut String::new()).unwrap();
        std::process::exit(0);
    }
}

#[test]
fn a_client_takes_over_from_a_killed_holder_and_loses_nothing() {
    hold_if_asked();
    let folder = tempfile::tempdir().unwrap();
    let mut holder = start_holder(
        "a_client_takes_over_from_a_killed_holder_and_loses_nothing",
        folder.path(),
    );
    let store = Store::open(folder.path()).unwrap();
    let add = |number: u8| triage(&store, &target("app"), &[number], Some(1));
    (0..5).for_each(|number| drop(add(number)));
    thread::scope(|scope| {
        scope.spawn(|| (5..30).for_each(|number| drop(add(number))));
        while crash_count(&store) < 10 {}
        holder.kill().unwrap();
        holder.wait().unwrap();
    });
    assert_eq!(crash_count(&store), 30);
}

#[test]
fn a_client_takes_over_from_a_holder_that_closes() {
    let (folder, holder, app) = store();
    let client = Store::open(folder.path()).unwrap();
    triage(&client, &app, b"a", Some(1));
    assert_eq!(crash_count(&holder), 1);
    drop(holder);
    triage(&client, &app, b"b", Some(1));
    assert_eq!(crash_count(&Store::open(folder.path()).unwrap()), 2);
}

#[test]
fn writers_that_race_from_the_start_count_each_crash_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/store");
    thread::scope(|scope| {
        for writer in 0..4_u8 {
            let path = &path;
            scope.spawn(move || {
                let store = Store::create(path).unwrap();
                store.put_target(&target("app")).unwrap();
                for number in writer * 5..writer * 5 + 10 {
                    triage(&store, &target("app"), &[number], Some(1));
                }
            });
        }
    });
    let store = Store::open(&path).unwrap();
    assert_eq!(crash_count(&store), 25);
    assert_eq!(store.ungrouped_counts(&target("app").name).unwrap(), (0, 0));
}

#[test]
fn a_path_too_long_for_a_socket_address_is_shared_too() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("deep".repeat(40));
    let holder = Store::create(&path).unwrap();
    holder.put_target(&target("app")).unwrap();
    assert_eq!(
        Store::open(&path).unwrap().targets().unwrap(),
        [target("app")]
    );
}
