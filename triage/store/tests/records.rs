//! What one process stores and reads back.

mod common;

use common::{PROGRAM, conditions, group, store, target, triage};
use rootward_store::{Advance, Crash, Digest, Error, Standing, Store, Target};
use std::fs;
use std::io::Write;
use std::process::Command;

fn counts(store: &Store, target: &Target) -> Vec<u64> {
    let groups = store.groups(&target.name).unwrap();
    groups.iter().map(|group| group.count).collect()
}

#[test]
fn the_same_content_is_one_crash_of_each_target() {
    let (_folder, store, app) = store();
    store.put_target(&target("other")).unwrap();
    let first = store.add_crash(&app.name, "a".into(), b"").unwrap();
    let again = store.add_crash(&app.name, "b".into(), b"").unwrap();
    let elsewhere = store
        .add_crash(&common::name("other"), "a".into(), b"")
        .unwrap();
    assert_eq!(first, again);
    assert_ne!(first.id, elsewhere.id);
    assert_eq!(first.standing, Standing::Pending);
    assert_eq!(store.pending(&app.name, 10).unwrap(), [first]);
}

#[test]
fn a_repeated_result_changes_nothing() {
    let (_folder, store, app) = store();
    let crash = store.prepare_crash(&app.name, "a".into(), b"a").unwrap();
    store.enqueue(&[&crash]).unwrap();
    let ticket = store.tickets(&app.name, 1).unwrap().remove(0);
    let [first, second] = [1, 2].map(|line| Advance::Settled {
        ticket: ticket.clone(),
        crash: Box::new(Crash {
            standing: triage(&store, &app, &[line as u8], Some(line)).standing,
            ..crash.clone()
        }),
        group: Some(Box::new(group(line))),
        conditions: conditions(),
        look: None,
    });
    let twice = [first.clone(), first];
    assert_eq!(store.advance(&twice).unwrap(), [true, false]);
    let settled = (store.crash(crash.id).unwrap(), counts(&store, &app));
    assert_eq!(settled.1.iter().sum::<u64>(), 3);

    let late = [Advance::Looked(ticket, conditions()), second];
    assert_eq!(store.advance(&late).unwrap(), [false, false]);
    assert_eq!(
        (store.crash(crash.id).unwrap(), counts(&store, &app)),
        settled
    );
    assert_eq!(store.queued_count(&app.name).unwrap(), 0);
}

#[test]
fn a_crash_is_counted_only_where_it_last_went() {
    let (_folder, store, app) = store();
    triage(&store, &app, b"x", Some(1));
    triage(&store, &app, b"x", Some(1));
    assert_eq!(counts(&store, &app), [1]);

    triage(&store, &app, b"x", Some(2));
    assert_eq!(store.groups(&app.name).unwrap()[0].id, group(2).id);
    assert_eq!(counts(&store, &app), [1]);

    let crash = triage(&store, &app, b"x", None);
    assert!(counts(&store, &app).is_empty());
    assert_eq!(store.ungrouped_counts(&app.name).unwrap(), (1, 0));
    assert_eq!(
        store.result(&crash, conditions()).unwrap(),
        crash.standing.report()
    );
    assert_eq!(store.result(&crash, Digest::of(b"others")).unwrap(), None);
}

#[test]
fn members_come_in_pages_smallest_first() {
    let (_folder, store, app) = store();
    for size in [300, 2, 17, 0, 16] {
        triage(&store, &app, &vec![b'x'; size], Some(1));
    }
    let first = store.members(&app.name, group(1).id, None, 3).unwrap();
    let rest = store
        .members(&app.name, group(1).id, first.last(), 3)
        .unwrap();
    let sizes: Vec<_> = first.iter().chain(&rest).map(|crash| crash.size).collect();
    assert_eq!(sizes, [0, 2, 16, 17, 300]);
}

#[test]
fn removing_a_target_spares_one_whose_name_it_starts() {
    let (_folder, store, app) = store();
    let longer = target("app2");
    store.put_target(&longer).unwrap();
    let gone = triage(&store, &app, b"x", Some(1));
    let kept = triage(&store, &longer, b"x", Some(1));

    store.remove_target(&app.name).unwrap();
    assert_eq!(store.targets().unwrap(), [longer]);
    assert_eq!(store.crash(gone.id).unwrap(), None);
    assert_eq!(store.result(&gone, conditions()).unwrap(), None);
    assert!(counts(&store, &app).is_empty());
    assert_eq!(store.read_file(kept.input).unwrap(), b"x");
    assert_eq!(store.crash(kept.id).unwrap(), Some(kept));
    let added = store.add_crash(&app.name, "a".into(), b"y");
    assert!(matches!(added, Err(Error::UnknownTarget(_))));
}

#[test]
fn a_changed_file_is_noticed_and_mended_by_the_next_copy() {
    let (folder, store, app) = store();
    let crash = store.add_crash(&app.name, "a".into(), b"whole").unwrap();
    let hex = crash.input.to_string();
    let path = folder.path().join("files").join(&hex[..2]).join(&hex);
    fs::remove_file(&path).unwrap();
    fs::write(&path, b"who").unwrap();
    assert!(matches!(
        store.read_file(crash.input),
        Err(Error::Damaged(_))
    ));

    store.add_crash(&app.name, "a".into(), b"whole").unwrap();
    assert_eq!(store.read_file(crash.input).unwrap(), b"whole");
}

#[test]
fn a_kept_build_runs_after_the_original_is_gone() {
    let (_folder, store, app) = store();
    let mut original = tempfile::tempfile().unwrap();
    original.write_all(PROGRAM).unwrap();
    store.copy_file(&mut original).unwrap();
    drop(original);
    let copy = store.build_folder(&app.setup.build).unwrap().join("app");
    assert_eq!(Command::new(copy).status().unwrap().code(), Some(7));
}

#[test]
fn the_first_copy_of_a_source_file_stays() {
    let (_folder, store, app) = store();
    let keep = |content| store.keep_source(&app.name, app.setup.build.id(), "a.c", content);
    assert_eq!(keep(b"built").unwrap(), Digest::of(b"built"));
    assert_eq!(keep(b"edited").unwrap(), Digest::of(b"built"));
}

#[test]
fn a_file_torn_before_it_was_queued_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (store, app) = (Store::create(folder.path()).unwrap(), target("app"));
    store.put_target(&app).unwrap();
    let prepare = || {
        store
            .prepare_crash(&app.name, "a".into(), b"whole")
            .unwrap()
    };
    let hex = prepare().input.to_string();
    let path = folder.path().join("files").join(&hex[..2]).join(&hex);
    std::fs::remove_file(&path).unwrap();
    std::fs::write(&path, "wh").unwrap();

    let crash = prepare();
    assert!(store.enqueue(&[&crash]).unwrap()[0].is_new);
    assert_eq!(store.read_file(crash.input).unwrap(), b"whole");
}

#[test]
fn a_collection_lists_its_own_records_by_prefix() {
    let (_folder, store, app) = store();
    let collection = store.collection(&app.name, "notes");
    let many: Vec<_> = (0..100).map(|n| (format!("a/{n:03}"), n)).collect();
    collection.put_all(&many).unwrap();
    collection.put("b", &-1).unwrap();
    store
        .collection(&app.name, "notes2")
        .put("a/x", &0)
        .unwrap();
    store.cache(&app.name, "notes").put("a/y", &0).unwrap();
    assert_eq!(collection.list::<i32>("a/").unwrap(), many);
    assert_eq!(collection.list::<i32>("").unwrap().len(), 101);

    assert_eq!(collection.get("b").unwrap(), Some(-1));
    collection.delete("b").unwrap();
    assert_eq!(collection.get::<i32>("b").unwrap(), None);
    let error = collection.put("big", &"x".repeat(1 << 20)).unwrap_err();
    assert!(error.to_string().contains("1 MiB"), "{error}");
}

#[test]
fn collections_are_backed_up_and_go_with_their_target_and_caches_go_at_compaction() {
    let (folder, store, app) = store();
    store.collection(&app.name, "notes").put("a", &1).unwrap();
    store.cache(&app.name, "sums").put("a", &2).unwrap();
    let read = |store: &Store| {
        let collections = [
            store.collection(&app.name, "notes"),
            store.cache(&app.name, "sums"),
        ];
        collections.map(|collection| collection.get::<u8>("a").unwrap())
    };
    let mut backup = Vec::new();
    store.back_up(&mut backup).unwrap();
    drop(store);
    Store::compact(folder.path()).unwrap();
    assert_eq!(read(&Store::open(folder.path()).unwrap()), [Some(1), None]);

    let elsewhere = tempfile::tempdir().unwrap();
    let path = elsewhere.path().join("store");
    Store::restore(&path, backup.as_slice()).unwrap();
    let store = Store::open(&path).unwrap();
    assert_eq!(read(&store), [Some(1), Some(2)]);

    store.remove_target(&app.name).unwrap();
    assert_eq!(read(&store), [None, None]);
    let late = store.collection(&app.name, "notes").put("a", &1);
    assert!(matches!(late, Err(Error::UnknownTarget(_))));
}
